"""What the store holds, and removing from it what can be spared."""

import json
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.folders import BusyError, File, LocalFolder, copies_folder
from icds_core.base.store import LOCK, MANIFEST, PROBES, Store, Stored, entry_name

# Parsing takes days, and no run could repeat the others exactly. They go only when they are named.
PRECIOUS = ("corpus-parses", "corpus-word2vec", "consent", "written")
LEFTOVERS, COPIES = "leftovers", "copies"
_STAGES_BY_PARSER = ("parses", "corpus-parses")


@dataclass
class Item:
    """An entry, or what a killed run left."""

    stage: str
    folder: str
    files: list[File] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def last_used(self) -> float:
        return max(file.modified for file in self.files)


def contents(store: Store) -> list[Item]:
    """Only what ICDS has put there: the folder may hold other things too."""
    items: dict[str, Item] = {}
    for file in (*store.place.files(entry_name("", "")), *store.place.files(PROBES)):
        parts = file.name.split("/")
        depth = 2 if parts[0] == PROBES else 4 if parts[1] in _STAGES_BY_PARSER else 3
        if len(parts) > depth:
            folder = "/".join(parts[:depth])
            items.setdefault(folder, Item(parts[1], folder)).files.append(file)
    for item in items.values():
        is_aside = item.folder.rpartition("/")[2].startswith(".")
        if is_aside or f"{item.folder}/{MANIFEST}" not in {file.name for file in item.files}:
            item.stage = LEFTOVERS
    return list(items.values())


def prune(store: Store, *, days: float, stages: Collection[str], dry_run: bool) -> list[Item]:
    """Leftovers, and the entries of `stages` (by default, all but the precious) that are older than `days`."""
    with ExitStack() as stack:
        try:
            stack.enter_context(store.place.lock(LOCK, wait=False))
        except BusyError:
            raise IcdsError(
                f"A run is using the store {store.place}, so nothing was removed. Try again after it."
            ) from None
        copies = LocalFolder(copies_folder())
        items = [*contents(store), *([Item(COPIES, "", copies.files())] if COPIES in stages else [])]
        known = {COPIES, LEFTOVERS, *PRECIOUS, *(item.stage for item in items)}
        for stage in set(stages) - known:
            raise unknown_name("stage", stage, known)
        wanted, before = stages or known - set(PRECIOUS), time.time() - days * 86_400
        unwanted = [
            item
            for item in items
            if item.files and (item.stage in (LEFTOVERS, COPIES) or (item.stage in wanted and item.last_used <= before))
        ]
        for item in () if dry_run else unwanted:
            if item.stage == COPIES:
                copies.clear("")
            else:
                store.place.delete([f"{item.folder}/{MANIFEST}"])
                store.place.clear(item.folder)
    return unwanted


def verify(store: Store) -> tuple[int, int]:
    """Reads every entry in full, and removes the damaged. Gives how many were sound, and how many not."""
    with store.place.lock(LOCK, shared=True):
        entries = [item for item in contents(store) if item.stage != LEFTOVERS]
        sound = sum(store.each(lambda item: _is_sound(store, item), entries))
    return sound, len(entries) - sound


def _is_sound(store: Store, item: Item) -> bool:
    stage, _, key = item.folder.partition("/")[2].rpartition("/")
    with suppress(ValueError, KeyError, TypeError):
        manifest = json.loads(store.place.read(f"{item.folder}/{MANIFEST}") or b"")  # `get` would count as a use
        if store.sound_copy(Stored(store, stage, key, manifest["files"], {}), manifest["files"], in_full=True):
            return True
    store.remove(stage, key)
    return False
