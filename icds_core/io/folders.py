"""What the store and the outputs need of a place, and how a folder on a disk provides it."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from icds_core.base.errors import IcdsError
from icds_core.base.progress import log
from icds_core.io.addresses import Location, address_of
from icds_core.io.atomic import written_aside

StillHeld = Callable[[], bool]


class BusyError(IcdsError):
    """Another process holds the lock."""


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
        from icds_core.io.buckets import Bucket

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
            try:
                fcntl.flock(file, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                if not wait:
                    raise BusyError(f"{self} is in use.") from None
                log.info("Waiting for another run that is using %s.", self)
                fcntl.flock(file, kind)
            except OSError as error:
                if not shared:  # a shared lock only keeps `prune` away, which needs a lock itself
                    raise IcdsError(f"The file system of {self} offers no locks ({error.strerror}).") from error
            yield lambda: True
