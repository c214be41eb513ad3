"""Sweeps: a list or a range of numbers where a setting takes one."""

import math
from collections.abc import Collection, Mapping
from itertools import product
from typing import Any

from icds_core.base.settings import range_of, values_of

LARGEST_GRID = 1_000_000
# Of each axis that may be swept, the settings that may not.
NOT_SWEPT = {
    "transforms": ("name", "optional", "arguments", "version", "fit_on"),
    "compositions": ("name", "arguments", "version", "negators"),
    "similarities": ("name", "arguments", "version"),
}


# A sweep runs in this order, however it is written. Of equally good configurations, a study takes the first.
_OUTERMOST = ("components", "strength", "weighted", "alpha", "p", "a", "lambda", "mu")


def swept(items: Any, axis: str) -> Any:
    """An axis in which each mapping stands once for every combination of the values of its settings."""
    if items is None:
        return None
    found = []
    for item in items if isinstance(items, list | tuple) else [items]:
        axes = {key: values_of(item[key]) for key in _swept_keys(axis, item)}
        found += (
            [{**item, **dict(zip(axes, values, strict=True))} for values in product(*axes.values())] if axes else [item]
        )
    return found


def _swept_keys(axis: str, item: Any) -> list[Any]:
    if not (isinstance(item, Mapping) and axis in NOT_SWEPT):
        return []
    return [key for key in dict.fromkeys([*_OUTERMOST, *item]) if key in item and key not in NOT_SWEPT[axis]]


def _listed(value: Any) -> Collection[Any]:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _count(setting: Any) -> int:
    try:
        return range_of(setting)[2] if isinstance(setting, Mapping) else len(_listed(setting)) or 1
    except ValueError:
        return 1  # it is refused when it is expanded


def _axis_size(axis: str, items: Any) -> int:
    def size(item: Mapping[str, Any]) -> int:
        if axis == "embedders":  # a list under `layer` is one embedder
            return _count(item["layer"] if isinstance(item.get("layer"), Mapping) else item.get("layers"))
        return math.prod(_count(item[key]) for key in _swept_keys(axis, item))

    return sum(size(item) if isinstance(item, Mapping) else 1 for item in _listed(items))


def cells_asked(written: Mapping[str, Any], axes: Collection[str], outer: Mapping[str, int]) -> int:
    """How many cells a suite, a study or a grid asks for, counted as it is written and without expanding it."""
    named = {axis: _axis_size(axis, written[axis]) for axis in axes if written.get(axis)}
    sizes = {**outer, **named}
    on_test = {"datasets": sizes.get("datasets", 1)}
    if "name" in written and outer:  # a study, whose grids are scored on its development sets too
        sizes["datasets"] = on_test["datasets"] + len(_listed(written.get("choose_on"))) + bool(written.get("keep"))

    def within(key: str, inherited: Mapping[str, int]) -> int:
        blocks = (block for block in _listed(written.get(key)) if isinstance(block, Mapping))
        return sum(cells_asked(block, axes, {"datasets": 1, **inherited}) for block in blocks)

    cells = (within("grids", sizes) + within("studies", sizes)) or math.prod(sizes.values())
    return max([cells, *named.values()]) + within("against", on_test)  # an axis is expanded even if no grid takes it
