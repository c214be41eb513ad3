"""Content keys."""

import hashlib
import inspect
import json
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any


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
