"""Telling s3://bucket/key from a path."""

import posixpath
import re
from pathlib import Path

from icds_core.base.errors import IcdsError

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
