"""Sweeps: a list or a range of numbers where a setting takes one."""

from collections.abc import Mapping
from decimal import Decimal
from itertools import product
from typing import Any

MOST_VALUES = 1_000


def values_of(setting: Any) -> list[Any]:
    """A range `{from, to, step}` includes both ends. Raises ValueError."""
    if isinstance(setting, list | tuple):
        if not setting:
            raise ValueError("the list is empty.")
        return list(setting)
    if not isinstance(setting, Mapping):
        return [setting]
    ends = [setting.get("from"), setting.get("to"), setting.get("step", 1)]
    if setting.keys() - {"from", "to", "step"} or any(type(end) not in (int, float) for end in ends):
        raise ValueError(f"a range is written {{from: 0, to: 1, step: 0.25}}, not {dict(setting)}.")
    start, stop, step = (Decimal(str(end)) for end in ends)  # so that 0.1 + 0.2 is 0.3
    if not (all(end.is_finite() for end in (start, stop, step)) and step > 0 and start <= stop):
        raise ValueError("a range runs upwards, by a `step` above 0.")
    if (stop - start) / step >= MOST_VALUES:
        raise ValueError(f"a range may have {MOST_VALUES:,} values.")
    if (stop - start) % step:
        raise ValueError(f"steps of {step} from {start} miss {stop}. Give a `step` that reaches it.")
    number = int if all(type(end) is int for end in ends) else float
    return [number(start + count * step) for count in range(int((stop - start) / step) + 1)]


def swept(items: Any, keys: tuple[str, ...]) -> Any:
    """An axis in which each mapping stands once for every combination of the values of its `keys`."""
    if items is None:
        return None
    found = []
    for item in items if isinstance(items, list | tuple) else [items]:
        axes = {key: values_of(item[key]) for key in keys if isinstance(item, Mapping) and key in item}
        found += [{**item, **dict(zip(axes, own, strict=True))} for own in product(*axes.values())] if axes else [item]
    return found
