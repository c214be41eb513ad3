"""Local paths and s3:// addresses, the home folder, and writing a file aside."""

import os
import posixpath
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from icds_core.base.errors import IcdsError


def home() -> Path:
    """The folder for downloads, the store and the local Prefect database."""
    if chosen := os.environ.get("ICDS_HOME"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "icds"


def mirror() -> Path | None:
    chosen = os.environ.get("ICDS_MIRROR")
    return Path(chosen).expanduser().absolute() if chosen else None


Location = str | Path  # a path, or an s3:// address

_ADDRESS = re.compile(r"([A-Za-z][\w+]+):/+(.*)", re.DOTALL)  # a Path keeps only one of the two slashes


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
