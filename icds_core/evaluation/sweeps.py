"""A list or a range in place of a setting stands for each of its values."""

import math
import os
from collections.abc import Collection, Iterator, Mapping
from itertools import product
from typing import Any

from icds_core.base.secrets import as_stored
from icds_core.base.settings import range_of, values_of

# Of each axis whose options may be swept, those that may not. A plug-in's `arguments` may be on every axis.
_NOT_SWEPT = {
    "transforms": ("name", "label", "optional", "arguments", "version", "fit_on"),
    "compositions": ("name", "label", "arguments", "version", "negators"),
    "similarities": ("name", "label", "arguments", "version"),
}
# A sweep runs in this order, however it is written. Of equally good configurations, a study takes the first.
_OUTERMOST = ("components", "strength", "weighted", "alpha", "p", "a", "lambda", "mu")


def swept(items: Any, axis: str) -> Any:
    """An axis in which each mapping stands once for every combination of the values of its settings."""
    if items is None:
        return None
    return [
        each for item in items_of(items) for each in (_each_of(item, axis) if isinstance(item, Mapping) else [item])
    ]


def _each_of(item: Mapping[str, Any], axis: str) -> Iterator[dict[str, Any]]:
    for options, arguments in product(*map(_combinations, (_swept_options(item, axis), _swept_arguments(item)))):
        found = {**item, **options} | ({"arguments": {**item["arguments"], **arguments}} if arguments else {})
        if arguments and axis == "embedders" and item.get("label"):  # that is its name, which no two may share
            shown = as_stored({"name": item.get("name"), "arguments": arguments}, os.path.exists)["arguments"]
            found["label"] = " ".join([str(item["label"]), *(f"{key}={value}" for key, value in shown.items())])
        yield found


def _combinations(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(settings, values, strict=True)) for values in product(*map(values_of, settings.values()))]


def _swept_options(item: Mapping[str, Any], axis: str) -> dict[str, Any]:
    return {key: item[key] for key in (*_OUTERMOST, *item) if key in item and key not in _NOT_SWEPT.get(axis, item)}


def _swept_arguments(item: Mapping[str, Any]) -> dict[str, Any]:
    """An empty list, and a mapping that is no range of numbers, are values."""

    def is_swept(value: Any) -> bool:
        if isinstance(value, Mapping):
            return {"from", "to"} <= value.keys() and all(type(end) in (int, float) for end in value.values())
        return isinstance(value, list | tuple) and bool(value)

    arguments = item.get("arguments")
    return {key: value for key, value in arguments.items() if is_swept(value)} if isinstance(arguments, Mapping) else {}


def items_of(value: Any) -> Collection[Any]:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _count(setting: Any) -> int:
    try:
        return range_of(setting)[2] if isinstance(setting, Mapping) else len(items_of(setting)) or 1
    except ValueError:
        return 1  # it is refused when it is expanded


def axis_size(axis: str, items: Any) -> int:
    """Without expanding it."""

    def size(item: Mapping[str, Any]) -> int:
        layers = item["layer"] if isinstance(item.get("layer"), Mapping) else item.get("layers")  # a list is one
        return math.prod(map(_count, (layers, *_swept_options(item, axis).values(), *_swept_arguments(item).values())))

    return sum(size(item) if isinstance(item, Mapping) else 1 for item in items_of(items))
