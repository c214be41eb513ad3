"""Getting a user's files to a node that lacks them: models, plug-ins, counts. They travel through the store."""

import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from icds_core.base.errors import IcdsError, full_disk_named
from icds_core.base.hashing import digest
from icds_core.cache.entries import Store
from icds_core.io.atomic import written_aside
from icds_core.io.checksums import checksum, visible_files
from icds_core.io.copies import copies_folder

STAGE = "inputs"

Paths = tuple[Path, ...]

_received: dict[Paths, Path] = {}  # each bundle that this process lacked, and the folder that stands in for `/`


class NotHereError(Exception):
    """The node lacks a bundle, and so does the store. The driver can send it."""


def located(path: Path, bundle: Paths = ()) -> Path:
    """Where this node has a path of the driver's, which is a bundle of its own unless one is named."""
    root = _received.get(bundle or (path,))
    return root / path.relative_to(path.anchor) if root and path.is_absolute() else path


@dataclass(frozen=True)
class _File:
    path: Path
    stamp: tuple[int, ...]
    checksum: str

    def is_here(self) -> bool:
        """Equal times of change mean one file on a shared mount, which spares every node from reading it."""
        stamp = _stamp(self.path)
        return stamp == self.stamp or (stamp[0] == self.stamp[0] and checksum(self.path) == self.checksum)


@dataclass(frozen=True)
class FileBundle:
    """Files and folders that belong together, and keep their places relative to each other."""

    paths: Paths
    files: tuple[_File, ...]

    @classmethod
    def of(cls, paths: Paths) -> "FileBundle":
        files = (file for path in paths for file in ([path / name for name in visible_files(path)] or [path]))
        return cls(paths, tuple(_File(file, _stamp(file), checksum(file)) for file in files if file.is_file()))

    @cached_property
    def key(self) -> str:
        return digest([(str(file.path), file.checksum) for file in self.files])

    def _is_here(self) -> bool:
        return all(file.is_here() for file in self.files)

    def send(self, store: Store) -> None:
        if store.get(STAGE, self.key):
            return
        with store.put(STAGE, self.key) as draft:
            for number, file in enumerate(each.path for each in self.files):
                shutil.copyfile(file, draft.folder / str(number))
            if not self._is_here():
                raise IcdsError(f"{self.paths[0]} was changed while the run was going. Run it again.")

    def receive(self, store: Store) -> None:
        """Afterwards `located` knows the paths. On a shared mount nothing is copied."""
        if self.paths in _received or self._is_here():
            return
        stored = store.get(STAGE, self.key)
        if stored is None:
            raise NotHereError
        root = copies_folder() / "bundles" / self.key
        for number, file in enumerate(each.path for each in self.files):
            copy = Path(os.path.normpath(root / file.relative_to(file.anchor)))
            (root / file.parent.relative_to(file.anchor)).mkdir(parents=True, exist_ok=True)  # for a `..` in it
            if not (copy.exists() and checksum(copy) == stored.records[str(number)]["sha256"]):
                with full_disk_named(copies_folder()), written_aside(copy) as scratch:
                    shutil.copyfile(stored.file(str(number)), scratch)
        _received[self.paths] = root


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        stat = file.stat()
    except OSError:
        return (-1,)
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
