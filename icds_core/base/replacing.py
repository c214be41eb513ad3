"""Replacing a file or a folder that ICDS wrote, and never one of the user's own."""

import ctypes
import json
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from icds_core.base.errors import IcdsError, full_disk_named
from icds_core.base.folders import address_of, home, place_name, require_disk
from icds_core.base.s3 import remote_files
from icds_core.base.store import checksum, digest, open_store, visible_files

LISTING_FILE = "icds-files.json"
FORMAT_VERSION = 1
_SCRATCH = ".icds-partial"
_NOBODYS = (_SCRATCH, "__pycache__", "lost+found")
_AT_FDCWD, _EXCHANGE = -100, 2


def write_listing(folder: Path) -> None:
    files = {name: checksum(folder / name) for name in visible_files(folder) if name != LISTING_FILE}
    (folder / LISTING_FILE).write_text(json.dumps({"format_version": FORMAT_VERSION, "files": files}, indent=2) + "\n")


def listed_files(folder: Path) -> dict[str, str] | None:
    """The checksum of each file as it was written. None for a folder without a sound listing."""
    try:
        return dict(json.loads((folder / LISTING_FILE).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def require_replaceable(target: Path) -> None:
    require_disk(target)
    if target.exists() and not target.is_dir():
        raise IcdsError(f"{target} is a file, which would be lost. Choose a folder.")
    ours = listed_files(target)
    for path in target.rglob("*"):
        name = path.relative_to(target).as_posix()
        if set(_NOBODYS) & set(name.split("/")):
            continue
        if ours is None or path.is_symlink():
            is_ours = False
        elif path.is_dir():
            is_ours = any(each.startswith(f"{name}/") for each in ours)
        else:
            is_ours = name == LISTING_FILE or (name in ours and checksum(path) == ours[name])
        if not is_ours:
            raise IcdsError(
                f"{target} holds other files, or edited ones, which would be lost: {name} is not listed as it is in "
                f"{LISTING_FILE}. Choose another folder, or remove this one."
            )
    if target.resolve() == Path.cwd():
        raise IcdsError("The working folder cannot be replaced. Name a folder inside it.")


@contextmanager
def folder_replaced(target: Path) -> Iterator[Path]:
    """Yields an empty folder, which becomes `target` if the block succeeds."""
    require_replaceable(target)
    real = target.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    with full_disk_named(target), FileLock(home() / "locks" / digest(str(real))):
        scratch = _scratch_for(real)
        shutil.rmtree(scratch, ignore_errors=True)  # left by a writer that was killed
        scratch.mkdir(parents=True)
        try:
            yield scratch
            write_listing(scratch)
            require_replaceable(target)  # an export takes minutes
            if not real.exists():
                shutil.move(scratch, real)
            elif not _exchange(scratch, real):
                _refill(real, scratch)
        finally:
            for folder in (scratch, real / _SCRATCH):
                shutil.rmtree(folder, ignore_errors=True)


def _scratch_for(target: Path) -> Path:
    """On the target's file system; and out of sight where that is possible, so that a kill leaves nothing to see."""
    if target.exists() and (target.is_mount() or not os.access(target.parent, os.W_OK)):
        return target / _SCRATCH / "new"
    parent = target.parent.stat()
    if parent.st_dev == home().stat().st_dev and not parent.st_mode & stat.S_ISGID:  # a shared folder gives its group
        return home() / "staging" / digest(str(target))
    return target.with_name(f".{target.name}.{digest(str(home()))[:8]}.partial")


def _exchange(one: Path, other: Path) -> bool:
    """Python has no call that swaps two folders. False where the system cannot, as at a mount point or on NFS."""
    libc, paths = ctypes.CDLL(None), (bytes(one), bytes(other))
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(_AT_FDCWD, paths[0], _AT_FDCWD, paths[1], _EXCHANGE) == 0)
    return hasattr(libc, "renamex_np") and libc.renamex_np(*paths, _EXCHANGE) == 0


def _refill(target: Path, scratch: Path) -> None:
    """Old and new files never stand together. A folder that a kill leaves does not load, and can be written again."""
    old, new = target / _SCRATCH / "old", target / _SCRATCH / "new"
    if scratch != new:
        shutil.rmtree(target / _SCRATCH, ignore_errors=True)
        new.parent.mkdir()
        shutil.move(scratch, new)
    shutil.rmtree(old, ignore_errors=True)
    old.mkdir()
    for name in reversed(_listing_first(target)):
        (target / name).rename(old / name)
    for name in _listing_first(new):
        (new / name).rename(target / name)


def _listing_first(folder: Path) -> list[str]:
    """Last come the files without which no library loads it."""
    names = {path.name for path in folder.iterdir()} - {_SCRATCH, "lost+found"}
    return sorted(names, key=lambda name: (name != LISTING_FILE, name.endswith((".safetensors", ".bin")), name))


STAGE = "written"


def _content_key(file: Path) -> str | None:
    """None where there is nothing to lose."""
    if address := address_of(file):
        return next((each.checksum for each in remote_files(address) if str(each) == address), None)
    if file.is_symlink() or file.is_dir():
        return digest(None)
    return checksum(file) if file.exists() and file.stat().st_size else None


def require_ours(*files: Path) -> None:
    for file in files:
        if (key := _content_key(file)) and open_store().get(STAGE, key) is None:
            raise IcdsError(
                f"{place_name(file)} would be lost: the store does not show that ICDS wrote it as it is now. "
                "Choose another name, or remove it."
            )


@contextmanager
def replacing(*files: Path) -> Iterator[None]:
    """For a block that writes these files."""
    require_ours(*files)
    yield
    for key in filter(None, map(_content_key, files)):
        with open_store().put(STAGE, key):
            pass
