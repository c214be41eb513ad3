"""Finished work, kept under content keys: the cache and the resume point of every stage."""

import os

from icds_core.base.home import home
from icds_core.cache.entries import LostWorkError, Store, Stored
from icds_core.io.addresses import address_of
from icds_core.io.folders import open_folder

__all__ = ["LostWorkError", "Store", "Stored", "open_store"]


def open_store() -> Store:
    """The one that ICDS_STORE names, or else the one in ICDS_HOME."""
    place = os.environ.get("ICDS_STORE") or home() / "store"
    if address_of(place):
        from icds_core.cache.in_bucket import BucketStore

        return BucketStore(open_folder(place))
    return Store(open_folder(place))
