"""Where a dataset's systems stand, and what each single choice changes."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np
import polars as pl

from icds_core.base.hashing import digest
from icds_core.base.store import LostWorkError, Store
from icds_core.results.labels import AXES, IS_CONTROL, label_of, setup_label
from icds_core.results.tables import Row
from icds_core.stats.names import PairedTest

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


STAGE = "standings"
STAGE_VERSION = 1
_FILE, _HEAD_TO_HEAD = "standing.json", "head-to-head.json"

Mark = Literal["best", "tied", "worse", "better"]


@dataclass(frozen=True)
class Entrant:
    """Configurations that give the same predictions. The first stands for them all."""

    ids: list[str]
    mark: Mark | None = None  # beside the best system, after Holm's correction; None if untested
    behind: list[float] | None = None  # the best system's score less its own, and the ends of that interval


@dataclass(frozen=True)
class Standing:
    entrants: list[Entrant]  # the highest score first
    changes: list[Change]
    head_to_head: dict[str, Any] = field(default_factory=dict)  # only the report needs it

    @classmethod
    def untested(cls, rows: Sequence[Row]) -> "Standing":
        """From the scores alone."""
        return cls([Entrant([row["config_id"]]) for row in rows], [each for each, _ in changes_among(systems(rows))])

    def save(self, key: str, store: Store) -> None:
        with store.put(STAGE, key) as draft:
            parts = {"entrants": [*map(asdict, self.entrants)], "changes": [*map(asdict, self.changes)]}
            (draft.folder / _FILE).write_text(json.dumps(parts))
            (draft.folder / _HEAD_TO_HEAD).write_text(json.dumps(self.head_to_head))

    @classmethod
    def stored(cls, key: str, store: Store, *, whole: bool) -> "Standing | None":
        if (stored := store.get(STAGE, key)) is None:
            return None
        try:
            parts = json.loads(stored.file(_FILE).read_bytes())
            head_to_head = json.loads(stored.file(_HEAD_TO_HEAD).read_bytes()) if whole else {}
        except LostWorkError:
            return None
        entrants, changes = [Entrant(**each) for each in parts["entrants"]], parts["changes"]
        return cls(entrants, [Change(**each) for each in changes], head_to_head)


def in_order(scores: pl.DataFrame) -> list[Row]:
    """The prepared rows of one figure, the highest first. Nothing else about their order shows in a standing."""
    marked = scores.with_columns(is_control=IS_CONTROL)
    return list(marked.sort("value", "config_id", descending=[True, False], nulls_last=True).to_dicts())


def systems(rows: Sequence[Row]) -> list[Row]:
    """Those that have a score, and are no control."""
    return [row for row in rows if row["value"] is not None and not row["is_control"]]


IS_CHOSEN = pl.col("selection").fill_null("").str.starts_with("chosen")


def is_chosen(row: Row) -> bool:
    return str(row["selection"]).startswith("chosen")


def plainest(rows: Sequence[Row]) -> list[Row]:
    """Of configurations with the same predictions, the one that a reader would expect comes first."""

    def oddness(row: Row) -> tuple[object, ...]:
        unusual = sum(
            choice_of(row, axis) not in ("", *usual) for axis, usual in USUAL.items() if axis != "composition"
        )
        return row["is_control"], not is_chosen(row), unusual, len(label := setup_label(row)), label, row["config_id"]

    return sorted(rows, key=oddness)


def standing_key(rows: Sequence[Row], test: PairedTest) -> str:
    names = ("dataset_id", "subset", "metric", "config_id", "sources", "value", "n", "selection", *map(label_of, AXES))
    return digest(STAGE_VERSION, test, [[row[name] for name in names] for row in rows])
