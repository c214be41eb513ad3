"""Paths and s3:// addresses, a folder at either, and writing one file aside or several at once.

A folder may come from anyone, so no name in it is believed to stay inside it.
"""

import fcntl
import json
import os
import posixpath
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Protocol

from icds_core.base.errors import IcdsError, StorageError, full_disk_named
from icds_core.base.progress import log

Location = str | Path  # a path, or an s3:// address
StillHeld = Callable[[], bool]

_ADDRESS = re.compile(r"([A-Za-z][\w+]+):/+(.*)", re.DOTALL)  # a Path keeps only one of the two slashes
_STAGING = ".staging"
_JOURNAL = f"{_STAGING}/journal.json"


def home() -> Path:
    """The folder for downloads, the store and the local Prefect database."""
    if chosen := os.environ.get("ICDS_HOME"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "icds"


def mirror() -> Path | None:
    chosen = os.environ.get("ICDS_MIRROR")
    return Path(chosen).expanduser().absolute() if chosen else None


def copies_folder() -> Path:
    """Holds all that is only a copy of something in a bucket, or on another node."""
    return home() / "copies"


def address_of(place: Location) -> str | None:
    """The address in its plain form, or None for a path."""
    found = _ADDRESS.fullmatch(str(place))
    if found is None:
        return None
    inside = posixpath.normpath(found[2])
    if found[1].lower() != "s3" or not re.fullmatch(r"\w[\w.-]*(/.*)?", inside):
        raise IcdsError(f"'{found[1]}://{found[2]}' is neither a path nor an address of the form s3://bucket/key.")
    return f"s3://{inside}"


def address_from(name: str, base: Path) -> str | None:
    """The address that a name stands for, in a file that may itself lie in a bucket."""
    if re.match(r"(?i)s3:/", name):
        return address_of(name)
    is_relative = not name.startswith(("/", "~"))
    return address_of(f"{base}/{name}") if is_relative and str(base).startswith("s3:/") else None


def place_name(place: Location) -> str:
    return address_of(place) or str(Path(place))


def absolute_place(place: Location) -> str:
    return address_of(place) or str(Path(place).expanduser().absolute())


def require_disk(target: Path) -> None:
    if address := address_from(str(target), Path()):
        raise IcdsError(f"This command writes to a disk, and not to an address such as {address}.")


@contextmanager
def written_aside(target: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or folder, which becomes `target` only if the block succeeds."""
    require_disk(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        try:
            scratch.replace(target)
        except OSError:
            if not (scratch.is_dir() and target.is_dir()):  # else another process made the same folder first
                raise
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        else:
            scratch.unlink(missing_ok=True)


class BusyError(IcdsError):
    """Another process holds the lock."""


def await_turn(folder: object, seconds: float, *, may_wait: bool, is_first: bool) -> None:
    """Between two tries for a lock."""
    if not may_wait:
        raise BusyError(f"{folder} is in use.") from None
    if is_first:
        log.info("Waiting for another run that is using %s.", folder)
    time.sleep(seconds)


@dataclass(frozen=True)
class File:
    name: str  # from the folder that was listed
    size: int
    modified: float
    version: str = ""


class Folder(Protocol):
    """Names are relative, with `/`. A file is seen whole or not at all."""

    def files(self, under: str = "") -> list[File]: ...

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None: ...

    def take(self, name: str, file: Path) -> None:
        """Stores a local file, which may be gone afterwards."""

    def move(self, name: str, target: str) -> None:
        """Does nothing if `name` is gone, so that it can be repeated."""

    def delete(self, names: Iterable[str]) -> None: ...

    def clear(self, under: str) -> None: ...

    def local(self, under: str = "") -> Path:
        """A path at which that file or folder can be read as it is now."""

    def lock(self, name: str, *, shared: bool = False, wait: bool = True) -> AbstractContextManager[StillHeld]:
        """Raises BusyError if it is not to wait. The lock of a killed process lapses."""


def open_folder(place: Location) -> Folder:
    if address := address_of(place):
        from icds_core.base.s3 import Bucket

        return Bucket.at(address)
    return LocalFolder(Path(place).expanduser().absolute())


@dataclass(frozen=True)
class LocalFolder:
    root: Path

    def __str__(self) -> str:
        return str(self.root)

    def files(self, under: str = "") -> list[File]:
        found = []
        for folder, _, names in os.walk(self.root / under):
            inside = os.path.relpath(folder, self.root)
            for name in names:
                with suppress(FileNotFoundError):
                    stat = os.lstat(f"{folder}/{name}")
                    found.append(File(f"{inside}/{name}".removeprefix("./"), stat.st_size, stat.st_mtime))
        return found

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, content: bytes) -> None:
        with written_aside(self.root / name) as scratch, scratch.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())

    def take(self, name: str, file: Path) -> None:
        file.replace(self.root / name)

    def move(self, name: str, target: str) -> None:
        if (self.root / name).exists():
            (self.root / name).replace(self.root / target)

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            (self.root / name).unlink(missing_ok=True)

    def clear(self, under: str) -> None:
        shutil.rmtree(self.root / under, ignore_errors=True)

    def local(self, under: str = "") -> Path:
        return self.root / under

    @contextmanager
    def lock(self, name: str, *, shared: bool = False, wait: bool = True) -> Iterator[StillHeld]:
        self.root.mkdir(parents=True, exist_ok=True)
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        if (self.root / name).is_symlink():  # opening it would make a file wherever it points
            raise IcdsError(f"The folder {self} is damaged: its {name} is a link. Remove that.")
        with (self.root / name).open("a+b") as file:
            for tries in count():  # once Polars is loaded, Ctrl-C would not end a call that waits for the lock
                try:
                    fcntl.flock(file, kind | fcntl.LOCK_NB)
                except BlockingIOError:
                    await_turn(self, 0.05, may_wait=wait, is_first=not tries)
                    continue
                except OSError as error:
                    if not shared:  # a shared lock only keeps `prune` away, which needs a lock itself
                        raise IcdsError(f"The file system of {self} offers no locks ({error.strerror}).") from error
                break
            yield lambda: True


def require_writable(folder: Folder, name: object) -> None:
    """Before hours of work are spent."""
    if not isinstance(folder, LocalFolder):
        with folder.lock(".probe", shared=True):
            return
    existing = next(path for path in (folder.root, *folder.root.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise IcdsError(f"{name} cannot be written: {existing} is not a folder that you may write to.")


class Changes:
    """The files that a transaction replaces."""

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
        require_inside(folder, self._files)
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
        journal = {name: file and file.name for name, file in self._files.items()}
        try:
            folder.write(_JOURNAL, json.dumps(journal).encode())
            _swap(folder)
        finally:
            _swap(folder)


@contextmanager
def transaction(folder: Folder, lock: str) -> Iterator[Changes]:
    """One writer at a time. Until the journal is written, nothing has changed.

    After that, the next writer finishes the swaps, and a reader looks up what they will give.
    """
    with full_disk_named(folder), folder.lock(lock) as still_held:
        require_inside(folder, [_JOURNAL])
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
    """For a writer that looks before it works: finishes for one that was killed between two swaps."""
    if pending_swaps(folder):
        with folder.lock(lock):
            _swap(folder)


def require_inside(folder: Folder, names: Iterable[str]) -> None:
    """A name that is itself a link is safe, since only the link would be replaced."""
    for name in names:
        is_inside = "\0" not in name and not {"", ".", ".."} & set(name.split("/"))
        if is_inside and isinstance(folder, LocalFolder):
            is_inside = Path(os.path.realpath((folder.root / name).parent)).is_relative_to(folder.root.resolve())
        if not is_inside:
            raise IcdsError(f"The folder {folder} is damaged: the path to {name!r} leads outside it.")


def pending_swaps(folder: Folder) -> dict[str, str | None]:
    """Each file that an unfinished transaction changes, with its staged copy, or None if it is removed."""
    if (written := folder.read(_JOURNAL)) is None:
        return {}
    try:
        swaps = {name: staged and f"{_STAGING}/{staged}" for name, staged in json.loads(written).items()}
        is_sound = all(staged is None or _is_staged_file(folder, staged) for staged in swaps.values())
    except (ValueError, AttributeError, TypeError):
        is_sound = False
    if not is_sound:
        raise IcdsError(f"The folder {folder} is damaged: ICDS did not write its {_JOURNAL}.")
    require_inside(folder, [_JOURNAL, *swaps])
    return swaps


def _is_staged_file(folder: Folder, name: str) -> bool:
    """One swap must not bring in a link for the next to follow."""
    if not re.fullmatch(rf"{_STAGING}/\w+\.partial", name):
        return False
    return not isinstance(folder, LocalFolder) or not ((file := folder.root / name).is_symlink() or file.is_dir())


def committed_files(folder: Folder, under: str) -> list[Path]:
    """The Parquet files below `under`, as they will be once any pending swaps are made. It writes nothing."""
    swaps = {name: staged for name, staged in pending_swaps(folder).items() if name.startswith(f"{under}/")}
    # Before the listing, so that a file which is swapped in meanwhile is in one of the two.
    waiting = {name: file for name, staged in swaps.items() if staged and (file := folder.local(staged)).exists()}
    root = folder.local(under)
    files = {f"{under}/{file.relative_to(root)}": file for file in root.rglob("[!.]*.parquet")} | waiting
    return [files[name] for name in sorted(files, key=Path) if swaps.get(name, name)]


def _swap(folder: Folder) -> None:
    if not (swaps := pending_swaps(folder)):
        return
    for name, staged in swaps.items():
        if staged is None:
            folder.delete([name])
        else:
            folder.move(staged, name)
    folder.delete([_JOURNAL])
