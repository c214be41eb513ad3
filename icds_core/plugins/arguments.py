"""A plug-in's arguments, among which the names of files stand for the files."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from icds_core.base.errors import IcdsError
from icds_core.plugins.secrets import Secret

T = TypeVar("T")


def _mapped(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(value[key], convert) for key in sorted(value, key=str)}
    return [_mapped(item, convert) for item in value] if isinstance(value, list | tuple) else convert(value)


def paths_found(arguments: Mapping[str, Any], locate: Callable[[str], Path | None]) -> Any:
    def found(value: Any) -> Any:
        if isinstance(value, str | Path) and re.search(r"\w", str(value)):  # "." and "/" are more likely separators
            return locate(str(value)) or str(value)
        if not isinstance(value, str | int | float | Secret | None):
            raise IcdsError(
                f"A plug-in's arguments are texts, numbers, lists and mappings, not {type(value).__name__}."
            )
        return value

    return _mapped(dict(arguments), found)


def converted(arguments: dict[str, Any], kind: type[T], convert: Callable[[T], Any]) -> Any:
    return _mapped(arguments, lambda value: convert(value) if isinstance(value, kind) else value)


def all_of(arguments: dict[str, Any], kind: type[T]) -> list[T]:
    found: list[T] = []
    converted(arguments, kind, found.append)
    return found
