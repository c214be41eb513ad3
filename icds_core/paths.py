"""Where things are kept, and how paths are named and written."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from icds_core.errors import IcdsError
from icds_core.storage.addresses import address_from


def home() -> Path:
    """The folder for downloads, the store and the local Prefect database."""
    if chosen := os.environ.get("ICDS_HOME"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "icds"


def mirror() -> Path | None:
    chosen = os.environ.get("ICDS_MIRROR")
    return Path(chosen).expanduser().absolute() if chosen else None


def anchored(name: str, base: Path) -> Path:
    """A path that the user wrote, read from the folder of the file that it was written in.

    For an s3:// address it is that of a copy, which is brought up to date.
    """
    if address := address_from(name, base):
        from icds_core.storage.buckets import Bucket

        return Bucket.at(address).local()
    return (base / os.path.expanduser(name)).absolute()  # noqa: PTH111 (Path.expanduser fails on Excel's ~$name)


def path_label(name: str, base: Path) -> str:
    """What result tables call a file: its path from the working folder, so `a/vectors.bin` is not `b/vectors.bin`."""
    if address := address_from(name, base):
        return address
    full = os.path.normpath(anchored(name, base))
    return min(os.path.relpath(full), full, key=len)


def companions(path: Path) -> list[Path]:
    """The arrays that gensim saves beside a large model."""
    beside = (file for file in path.parent.iterdir() if file.name.startswith(path.name + "."))
    return sorted(file for file in beside if file.suffix in (".npy", ".npz"))


def looks_like_path(name: str) -> bool:
    return "/" in name or re.search(r"\.[A-Za-z]\w*$", name) is not None


@contextmanager
def written_aside(target: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or folder, which becomes `target` only if the block succeeds."""
    if address := address_from(str(target), Path()):
        raise IcdsError(f"This command writes to a disk, and not to an address such as {address}.")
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
