"""Keys made from settings, and checksums of files and folders."""

import hashlib
import inspect
import json
import os
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from icds_core.base.paths import home, written_aside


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


def source_checksum(extension: object) -> str:
    """Of the module that defines an extension. It is part of the store's keys, so an edit gives new results."""
    return _source_checksum(inspect.getfile(type(extension)))


@cache
def _source_checksum(file: str) -> str:
    return digest(Path(file).read_text("utf-8"))


REMEMBER_FROM_BYTES = 16 * 2**20


def read_checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest()


def checksum(path: Path, algorithm: str = "sha256") -> str:
    """A file's checksum. That of a big file is remembered until the file is touched."""
    stat = path.stat()
    if stat.st_size < REMEMBER_FROM_BYTES:
        return read_checksum(path, algorithm)
    # The change time catches a rewrite that puts the modification time back, as `cp -p` does.
    stamp = digest(str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, algorithm)
    note = home() / "checksums" / stamp
    if note.exists() and (value := note.read_text()):
        return value
    value = read_checksum(path, algorithm)
    with written_aside(note) as scratch:
        scratch.write_text(value)
    return value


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
