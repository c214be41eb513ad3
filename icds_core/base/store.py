"""Keys and checksums, and the store: each expensive result under a key made from its inputs."""

import hashlib
import inspect
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

from icds_core.base.errors import StorageError, full_disk_named
from icds_core.base.folders import Folder, LocalFolder, address_of, home, open_folder, written_aside
from icds_core.base.progress import log

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
LOCK = ".in-use"
PROBES = "probes"  # the folder in which a cluster's nodes show that they see the store
REMEMBER_FROM_BYTES = 16 * 2**20  # a file of this size is not read again for its checksum

T = TypeVar("T")
Records = dict[str, dict[str, Any]]  # by file name


def _as_json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def digest(*parts: object) -> str:
    """A key for JSON-like values; the order of a mapping's keys does not matter."""
    return hashlib.sha256(_as_json(parts)).hexdigest()[:32]


def digest_of_list(slices: Iterable[list[Any]]) -> str:
    """The `digest` of the list that these make up, which is then never in memory as a whole."""
    found = hashlib.sha256(b"[[")
    for number, some in enumerate(filter(None, slices)):
        found.update(b"," * bool(number) + _as_json(some)[1:-1])
    found.update(b"]]")
    return found.hexdigest()[:32]


@cache
def package_versions(*names: str) -> dict[str, str | None]:
    """Installed versions, read without importing the packages."""
    versions: dict[str, str | None] = {}
    for name in names:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = None
    return versions


def source_checksum(extension: Any) -> str:
    """Of the module that defines an extension. It is part of the store's keys, so an edit gives new results."""
    is_code = isinstance(extension, type | FunctionType)
    return _source_checksum(inspect.getfile(extension if is_code else type(extension)))


@cache
def _source_checksum(file: str) -> str:
    return digest(Path(file).read_text("utf-8"))


def read_checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest()


def checksum(path: Path, algorithm: str = "sha256") -> str:
    """A file's checksum. That of a big file is remembered until the file is touched."""
    if path.stat().st_size < REMEMBER_FROM_BYTES:
        return read_checksum(path, algorithm)
    note = home() / "checksums" / digest(str(path.resolve()), *stamp_of(path), algorithm)
    if note.exists() and (value := note.read_text()):
        return value
    value = read_checksum(path, algorithm)
    with written_aside(note) as scratch:
        scratch.write_text(value)
    return value


def stamp_of(file: Path) -> tuple[int, ...]:
    """It changes whenever the file is touched, even if the modification time is put back, as `cp -p` does."""
    try:
        stat = file.stat()
    except OSError:
        return (-1,)
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def files_checksum(folder: Path, names: Iterable[str]) -> str:
    return digest({name: checksum(folder / name) for name in names})


def content_checksum(path: Path) -> str:
    """The checksum of a file, or of a folder's visible files."""
    return files_checksum(path, visible_files(path)) if path.is_dir() else checksum(path)


def visible_files(path: Path) -> list[str]:
    names, seen = [], set()
    for folder, folders, files in os.walk(path, followlinks=True):
        looped = (real := os.path.realpath(folder)) in seen
        seen.add(real)
        folders[:] = sorted(name for name in folders if not (looped or name.startswith((".", "__pycache__"))))
        names += [Path(folder, name).relative_to(path).as_posix() for name in files if not name.startswith(".")]
    return sorted(names)


class LostWorkError(StorageError):
    """An entry was damaged or removed after a run had counted on it."""


@dataclass
class Draft:
    """An entry that is being made."""

    folder: Path
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Stored:
    """One piece of work: files, and small JSON facts about them. A file is fetched and checked when it is asked for."""

    store: "Store"
    stage: str
    key: str
    records: Records
    facts: dict[str, Any]

    @property
    def name(self) -> str:
        return entry_name(self.stage, self.key)

    def file(self, name: str) -> Path:
        return self.store.checked(self, [name]) / name

    @cached_property
    def folder(self) -> Path:
        return self.store.checked(self, self.records)

    def reference(self, name: str) -> str:
        """What `Store.file` takes, on any node."""
        return f"{self.stage}/{self.key}/{name}"


def entry_name(stage: str, key: str) -> str:
    return f"v{FORMAT_VERSION}/{stage}/{key}".rstrip("/")


@dataclass(frozen=True)
class Store:
    """In a folder on disk. `BucketStore` is the same in S3."""

    place: Folder = field(default_factory=lambda: LocalFolder(home() / "store"))

    def get(self, stage: str, key: str) -> Stored | None:
        """The entry, if it is there and looks whole. A damaged one is removed, so that it is made again."""
        content = self.place.read(f"{entry_name(stage, key)}/{MANIFEST}")
        if content is None:
            return None
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            manifest = json.loads(content)
            stored = Stored(self, stage, key, manifest["files"], manifest["facts"])
            if self._is_whole(stored):
                return stored
        self._discard(stage, key)
        return None

    def each(self, action: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """Maps an action that reads the store, several at a time where that pays."""
        return list(map(action, items))

    def entries(self, stage: str) -> list[Stored]:
        return list(filter(None, self.each(lambda key: self.get(stage, key), self.keys(stage))))

    def require(self, stage: str, key: str) -> Stored:
        """An entry that this run has made or seen."""
        stored = self.get(stage, key)
        if stored is None:
            raise self.lost(f"{stage}/{key}")
        return stored

    def file(self, reference: str) -> Path:
        stage, key, name = reference.rsplit("/", 2)
        return self.require(stage, key).file(name)

    def address(self, reference: str) -> str:
        """Where another program finds a file."""
        return f"{self.place}/v{FORMAT_VERSION}/{reference}"

    def lost(self, what: str) -> LostWorkError:
        return LostWorkError(f"Work that this run stored in {self.place} is gone ({what}). Run it again.")

    def remove(self, stage: str, key: str) -> None:
        self.place.delete([f"{entry_name(stage, key)}/{MANIFEST}"])  # first, so that no half of an entry is left
        self.place.clear(entry_name(stage, key))

    def keys(self, stage: str) -> list[str]:
        return sorted(path.name for path in self.place.local(entry_name(stage, "")).glob("[!.]*"))

    @contextmanager
    def put(self, stage: str, key: str) -> Iterator[Draft]:
        """Yields an entry to fill. Others see it only once the block has succeeded."""
        target = self.place.local(entry_name(stage, key))
        with full_disk_named(self.place), written_aside(target) as scratch:
            scratch.mkdir()
            yield (draft := Draft(scratch))
            (scratch / MANIFEST).write_text(json.dumps({"files": records_of(scratch), "facts": draft.facts}))
            if target.exists() and not (target / MANIFEST).exists():
                self._discard(stage, key)

    def checked(self, stored: Stored, names: Collection[str]) -> Path:
        """The folder that holds these files of an entry. This finds what `get` cannot: a disk's silent decay."""
        if (folder := self.sound_copy(stored, names, in_full=False)) is None:
            self._discard(stored.stage, stored.key)
            raise self.lost(f"{stored.stage}/{stored.key}")
        return folder

    def sound_copy(self, stored: Stored, names: Collection[str], *, in_full: bool) -> Path | None:
        """None if a checksum is wrong. A table of gigabytes must open at once, and is read only `in_full`."""
        folder = self.place.local(stored.name)
        with suppress(FileNotFoundError):
            small = (name for name in names if in_full or stored.records[name]["size"] < REMEMBER_FROM_BYTES)
            if all(read_checksum(folder / name) == stored.records[name]["sha256"] for name in small):
                return folder
        return None

    def _is_whole(self, stored: Stored) -> bool:
        """Reads only the files that are not of the version in the manifest, as after damage or in a copied store."""
        records, versions = stored.records, self._versions(stored)
        if touched := [name for name in records if records[name].get("version") != versions[name]]:
            if self.sound_copy(stored, touched, in_full=True) is None:
                return False
            with suppress(OSError, StorageError):  # a store may be read-only
                self._publish(stored, versions)
        if isinstance(self.place, LocalFolder):
            with suppress(OSError):
                os.utime(self.place.local(f"{stored.name}/{MANIFEST}"))  # `prune` goes by the last use
        return True

    def _versions(self, stored: Stored) -> dict[str, str]:
        folder = self.place.local(stored.name)
        return {name: version_of(folder / name) for name in stored.records}

    def _publish(self, stored: Stored, versions: dict[str, str]) -> None:
        records = {name: record | {"version": versions[name]} for name, record in stored.records.items()}
        self.place.write(f"{stored.name}/{MANIFEST}", json.dumps({"files": records, "facts": stored.facts}).encode())

    def _discard(self, stage: str, key: str) -> None:
        log.warning("The stored work in %s/%s is damaged and will be made again.", self.place, entry_name(stage, key))
        self.remove(stage, key)

    def in_use(self) -> AbstractContextManager[object]:
        """Keeps `prune` away during the block."""
        return self.place.lock(LOCK, shared=True)


def version_of(file: Path) -> str:
    """By the time of its last change, which no program can set back as it can the modification time."""
    stat = file.stat()
    return f"{stat.st_size}-{stat.st_ctime_ns}"


def records_of(folder: Path) -> Records:
    return {
        file.name: {"size": file.stat().st_size, "version": version_of(file), "sha256": read_checksum(file)}
        for file in folder.iterdir()
    }


def open_store() -> Store:
    """The one that ICDS_STORE names, or else the one in ICDS_HOME."""
    place = os.environ.get("ICDS_STORE") or home() / "store"
    if address := address_of(place):
        from icds_core.base.s3 import Bucket, BucketStore

        return BucketStore(Bucket.at(address))
    return Store(open_folder(place))
