"""What `icds results` asks of the scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from icds_core.results.filters import Condition, filtered, prepared
from icds_core.results.selection import (
    best_on_test,
    chosen_on,
    chosen_on_dev,
    chosen_setups,
    unchosen_notes,
    with_average,
)
from icds_core.results.tables import scan

_OF_THE_FIGURE = ("dataset", "dataset_id", "subset", "metric")


@dataclass(frozen=True)
class Query:
    conditions: list[Condition] = field(default_factory=list)
    best_per: list[str] = field(default_factory=list)
    choose_on: list[str] = field(default_factory=list)
    average: bool = False

    @property
    def rows_by(self) -> list[str] | None:
        """The axes that name a row, where its configuration may differ from one dataset to the next."""
        return self.best_per if self.best_per and not self.choose_on else None


def answer(query: Query, folders: Sequence[Path]) -> tuple[pl.DataFrame, list[str]]:
    """The rows, and notes on them."""
    whole = prepared(scan("scores", *folders).collect())
    scores, notes = filtered(whole, query.conditions), list[str]()
    if query.choose_on:
        # The conditions on settings narrow the choice. Those on datasets and metrics say only what is shown.
        rivals = filtered(whole, [each for each in query.conditions if each.key not in _OF_THE_FIGURE])
        scores, notes = chosen_on_dev(scores, chosen_setups(rivals, query.choose_on, query.best_per), query.choose_on)
        notes += [f"Each configuration was {chosen_on(query.choose_on)}.", *unchosen_notes(rivals, query.choose_on)]
    elif query.best_per:
        scores = best_on_test(scores, query.best_per)
    if query.average:
        scores, more = with_average(scores, query.rows_by)
        notes += more
    return scores, notes
