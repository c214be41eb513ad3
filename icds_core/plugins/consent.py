"""The code and the pickles that this user has run. A results folder may name those without `trust_code`."""

import os
from collections.abc import Mapping
from pathlib import Path

from icds_core.base.errors import IcdsError
from icds_core.base.hashing import digest
from icds_core.cache import open_store
from icds_core.io.checksums import checksum

STAGE = "consent"


class UntrustedError(IcdsError):
    """Someone else's settings name code that this user has not agreed to run."""

    @classmethod
    def of(cls, what: str) -> "UntrustedError":
        return cls(f"This system {what}. If you trust its code, give trust_code=True or --trust-code.")


def _key(content: str) -> str:
    """A store may be shared, and a colleague's run is no consent."""
    return digest(os.getuid(), os.path.expanduser("~"), content)  # noqa: PTH111 (Path.home fails where there is none)


def note_run(content: str, modules: Mapping[str, str] | None = None) -> None:
    """`modules` are the other files that it loads: each one's path from its own folder, and its checksum."""
    store, key = open_store(), _key(content)
    earlier = store.get(STAGE, key)
    known = {tuple(each) for each in earlier.facts["modules"]} if earlier else set()
    if earlier is None or not known >= set((modules or {}).items()):
        if earlier:
            store.remove(STAGE, key)
        with store.put(STAGE, key) as draft:
            draft.facts["modules"] = sorted(known | set((modules or {}).items()))


def has_run(content: str, folder: Path = Path()) -> bool:
    """And whatever stands in `folder` where it has loaded a module before."""
    if (stored := open_store().get(STAGE, _key(content))) is None:
        return False
    known = {tuple(each) for each in stored.facts["modules"]}
    in_place = {(name, checksum(folder / name)) for name, _ in known if (folder / name).is_file()}
    return known >= in_place
