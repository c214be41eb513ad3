"""Checksums of files and folders."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from icds_core.base.hashing import digest
from icds_core.base.home import home
from icds_core.io.atomic import written_aside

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
