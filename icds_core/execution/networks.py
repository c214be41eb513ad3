"""A Ray worker keeps the network that it loaded last, since a model's fit is followed by its embedding."""

import gc
import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")

_kept: dict[Hashable, Any] = {}
_is_worker = False


def keep_networks() -> None:
    global _is_worker
    _is_worker = True


def network(key: Hashable, load: Callable[[], T]) -> T:
    if not _is_worker:
        return load()
    if key not in _kept:
        drop_network()
        _kept[key] = load()
    return cast("T", _kept[key])


def drop_network() -> None:
    if _kept:
        _kept.clear()
        gc.unfreeze()  # it may have been frozen with the libraries that were imported for it
        gc.collect()
        gc.freeze()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.empty_cache()
