"""The effect of changing one choice, between configurations that are alike in all the others."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from icds_core.results.labels import AXES, label_of
from icds_core.results.tables import Row

# Where a change starts. It is fixed beforehand, since starting from the best would flatter every change away from it.
USUAL = {
    "transform": ("none",),
    "composition": ("sum", "mean"),
    "structure": ("sequence",),
    "direction": ("l2r",),
    "readout": ("text",),
    "similarity": ("cosine",),
}
MOST_PER_AXIS = 60
# A system may lack these, as `sum` lacks a direction. It is then like another that has any.
_OPTIONAL = frozenset({"composition", "structure", "direction", "parser"})


@dataclass(frozen=True)
class Change:
    axis: str
    before: str
    after: str
    settings: int  # of the other choices, over which it is the mean
    difference: float
    least: float  # in any one of them
    most: float
    low: float | None = None  # of the mean's interval
    high: float | None = None


def choice_of(row: Row, axis: str) -> str:
    return str(row[label_of(axis)] or "none" * (axis == "transform"))


def changes_among(rows: Sequence[Row]) -> Iterator[tuple[Change, dict[int, float]]]:
    """Each with the weights on the rows that give its difference. Of a long sweep, only the two ends are kept."""
    choices = [{axis: choice_of(row, axis) for axis in AXES} for row in rows]
    for axis in AXES:
        counts = Counter(each[axis] for each in choices if each[axis])
        if len(counts) < 2:
            continue
        usual = (name for name in USUAL.get(axis, ()) if name in counts)
        before = next(usual, None) or min(counts, key=lambda name: (-counts[name], len(name), name))
        by_choice: dict[str, dict[int, list[int]]] = {}
        for at, partners in _partners(rows, choices, axis, before):
            by_choice.setdefault(choices[at][axis], {})[at] = partners
        found = []
        for after, couples in by_choice.items():
            # Under the other similarities, a composition is judged mostly by the lengths that it happens to give.
            by_cosine = {at: each for at, each in couples.items() if choices[at]["similarity"] == "cosine"}
            found.append(_change(rows, axis, before, after, by_cosine or couples))
        found.sort(key=lambda each: (-each[0].difference, each[0].after))
        half = MOST_PER_AXIS // 2
        yield from found if len(found) <= MOST_PER_AXIS else found[:half] + found[-half:]


def _partners(
    rows: Sequence[Row], choices: Sequence[dict[str, str]], axis: str, before: str
) -> Iterator[tuple[int, list[int]]]:
    """For each row that has another choice than `before`, those that have it and are otherwise like it."""
    lacking = [frozenset(name for name in _OPTIONAL if not each[name]) for each in choices]
    starts: dict[frozenset[str], list[int]] = {}
    for at in (at for at, each in enumerate(choices) if each[axis] == before):
        starts.setdefault(lacking[at], []).append(at)

    def others(at: int, ignored: frozenset[str]) -> tuple[object, ...]:
        return rows[at]["n"], *(choices[at][name] for name in AXES if name != axis and name not in ignored)

    @cache
    def index(kind: frozenset[str], ignored: frozenset[str]) -> dict[object, list[int]]:
        found: dict[object, list[int]] = {}
        for at in starts.get(kind, ()):
            found.setdefault(others(at, ignored), []).append(at)
        return found

    def alike(at: int, kind: frozenset[str]) -> list[int]:
        return index(kind, ignored := kind | lacking[at]).get(others(at, ignored), [])

    for at in (at for at, each in enumerate(choices) if each[axis] not in ("", before)):
        if found := alike(at, lacking[at]) or [each for kind in starts for each in alike(at, kind)]:
            yield at, found


def _change(
    rows: Sequence[Row], axis: str, before: str, after: str, couples: dict[int, list[int]]
) -> tuple[Change, dict[int, float]]:
    weights, gains = dict.fromkeys(couples, 1 / len(couples)), []
    for at, partners in couples.items():
        gains.append(rows[at]["value"] - sum(rows[each]["value"] for each in partners) / len(partners))
        for each in partners:
            weights[each] = weights.get(each, 0) - 1 / len(couples) / len(partners)
    return Change(axis, before, after, len(gains), float(np.mean(gains)), min(gains), max(gains)), weights
