"""How a dataset's systems stand to each other. The terminal and the report both show this."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import polars as pl

from icds_core.base.hashing import digest
from icds_core.cache import LostWorkError, Store
from icds_core.results.answer.changes import USUAL, Change, changes_among, choice_of
from icds_core.results.labels import AXES, IS_CONTROL, label_of, setup_label
from icds_core.results.tables import Row
from icds_core.stats.names import PairedTest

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
