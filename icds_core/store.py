"""Finished work, kept under content keys: the cache and the resume point of every stage."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from icds_core.errors import IcdsError
from icds_core.hashing import REMEMBER_FROM_BYTES, read_checksum
from icds_core.paths import home, written_aside
from icds_core.progress import log

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


@dataclass
class Stored:
    """One piece of work: a folder of files, and small JSON facts about them."""

    folder: Path
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Store:
    root: Path = field(default_factory=lambda: home() / "store")

    def _folder(self, stage: str, key: str) -> Path:
        return self.root / f"v{FORMAT_VERSION}" / stage / key

    def get(self, stage: str, key: str) -> Stored | None:
        """The entry, if it is there and whole. A damaged one is removed, so that it is made again."""
        folder = self._folder(stage, key)
        if not folder.exists():
            return None
        try:
            manifest = json.loads((folder / MANIFEST).read_text())
            if all(_intact(folder / name, record) for name, record in manifest["files"].items()):
                return Stored(folder, manifest["facts"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            pass
        log.warning("The stored work in %s is damaged and will be made again.", folder)
        self.remove(stage, key)
        return None

    def require(self, stage: str, key: str) -> Stored:
        """An entry that this run has made or seen."""
        stored = self.get(stage, key)
        if stored is None:
            raise IcdsError(f"Work that this run stored in {self.root} is gone. Run it again.")
        return stored

    def remove(self, stage: str, key: str) -> None:
        shutil.rmtree(self._folder(stage, key), ignore_errors=True)

    def keys(self, stage: str) -> list[str]:
        return sorted(path.name for path in self._folder(stage, "").glob("[!.]*"))

    @contextmanager
    def put(self, stage: str, key: str) -> Iterator[Stored]:
        """Yields an entry to fill. Others see it only once the block has succeeded."""
        entry = Stored(self._folder(stage, key))
        target = entry.folder
        with written_aside(target) as entry.folder:
            entry.folder.mkdir()
            yield entry
            files = {path.name: _record(path) for path in entry.folder.iterdir()}
            (entry.folder / MANIFEST).write_text(json.dumps({"files": files, "facts": entry.facts}))
        entry.folder = target


def _record(path: Path) -> dict[str, Any]:
    stat = path.stat()
    return {"size": stat.st_size, "modified": stat.st_mtime_ns, "sha256": read_checksum(path)}


def _intact(path: Path, record: dict[str, Any]) -> bool:
    stat = path.stat()
    if stat.st_size != record["size"]:
        return False
    if stat.st_size >= REMEMBER_FROM_BYTES and stat.st_mtime_ns == record["modified"]:
        return True  # a table of gigabytes must open at once
    return bool(read_checksum(path) == record["sha256"])
