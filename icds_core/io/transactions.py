"""Changing several files of an output at once: staged aside, written in a journal, then swapped in.

Until the journal is written, nothing has changed. After that, whoever comes next finishes the swaps.
"""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from icds_core.base.errors import IcdsError, StorageError, full_disk_named
from icds_core.io.folders import Folder, LocalFolder, StillHeld

_STAGING = ".staging"
_JOURNAL = f"{_STAGING}/journal.json"


def require_writable(folder: Folder, name: object) -> None:
    """Before hours of work are spent."""
    if not isinstance(folder, LocalFolder):
        with folder.lock(".probe", shared=True):
            return
    existing = next(path for path in (folder.root, *folder.root.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise IcdsError(f"{name} cannot be written: {existing} is not a folder that you may write to.")


class Changes:
    def __init__(self, folder: Folder, scratch: Path) -> None:
        self.folder, self._scratch = folder, scratch
        self._files: dict[str, Path | None] = {}

    def new_file(self) -> Path:
        return self._scratch / f"{uuid.uuid4().hex}.partial"  # a writer that has lost its lock can overwrite nothing

    def replace(self, name: str, file: Path | None) -> None:
        """`file` is one of `new_file`; None removes."""
        self._files[name] = file

    def commit(self, still_held: StillHeld) -> None:
        """All that can fail comes before the journal, and an interrupt waits for the last swap."""
        folder = self.folder
        if isinstance(folder, LocalFolder):
            for parent in {(folder.root / name).parent for name in self._files}:
                parent.mkdir(parents=True, exist_ok=True)
                require_writable(LocalFolder(parent), folder)
        for file in filter(None, self._files.values()):
            with file.open("rb") as stream:
                os.fsync(stream.fileno())
            folder.take(f"{_STAGING}/{file.name}", file)
        if not still_held():
            raise StorageError(f"The lock on {folder} lapsed while this run was stalled, so it wrote nothing.")
        try:
            folder.write(
                _JOURNAL, json.dumps({name: file and file.name for name, file in self._files.items()}).encode()
            )
            _swap(folder)
        finally:
            _swap(folder)


@contextmanager
def transaction(folder: Folder, lock: str) -> Iterator[Changes]:
    """One writer at a time."""
    with full_disk_named(folder), folder.lock(lock) as still_held:
        _swap(folder)
        folder.delete(each.name for each in folder.files(_STAGING))  # left by a writer that was killed
        scratch = folder.root / _STAGING if isinstance(folder, LocalFolder) else Path(tempfile.mkdtemp())
        scratch.mkdir(exist_ok=True)
        try:
            yield (changes := Changes(folder, scratch))
            changes.commit(still_held)
        finally:
            if not (isinstance(folder, LocalFolder) and folder.read(_JOURNAL)):
                shutil.rmtree(scratch, ignore_errors=True)


def settle(folder: Folder, lock: str) -> None:
    """For a reader: waits for a writer that is between two swaps, or finishes for one that was killed there."""
    if folder.read(_JOURNAL) is not None:
        with suppress(OSError, StorageError), folder.lock(lock):
            _swap(folder)
            return
        raise IcdsError(f"A run was stopped while it wrote {folder}. Any run that may write there will finish it.")


def _swap(folder: Folder) -> None:
    if (journal := folder.read(_JOURNAL)) is None:
        return
    for name, staged in json.loads(journal).items():
        if staged is None:
            folder.delete([name])
        else:
            folder.move(f"{_STAGING}/{staged}", name)
    folder.delete([_JOURNAL])
