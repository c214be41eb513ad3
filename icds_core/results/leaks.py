"""Choosing on development data, without the pairs that it shares with a set that is reported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from icds_core.base.errors import counted
from icds_core.datasets.combining import shared_pairs
from icds_core.datasets.dataset import FEWEST_PAIRS, Dataset
from icds_core.results.evidence import Evidence
from icds_core.results.selection import Criterion
from icds_core.results.tables import Row
from icds_core.stats.metrics.registry import without_ending


@dataclass(frozen=True)
class Unseen:
    values: list[float | None] | None  # None if too few pairs are left to choose on
    note: str | None = None


def unseen_scores(rows: Sequence[Row], reported: Mapping[str, Dataset], evidence: Evidence) -> Unseen:
    """`rows` are pooled scores of one metric on one development set."""
    name, metric, dataset = rows[0]["dataset"], rows[0]["metric"], evidence.dataset(rows[0])
    masks = {other: shared_pairs(dataset, [each]) for other, each in reported.items()}
    shared, stored = (
        np.any([np.zeros(dataset.items.height, bool), *masks.values()], axis=0),
        [row["value"] for row in rows],
    )
    if not shared.any():
        return Unseen(stored)
    holders = [other for other, mask in masks.items() if mask.any()]
    holders = [other for other in holders if not reported[other].mean] or holders
    fact = f"{shared.sum():,} of the {counted(len(shared), 'pair')} of {name} stand in {', '.join(holders)} too"
    if (~shared).sum() < FEWEST_PAIRS:
        return Unseen(None, f"{fact}, so nothing is chosen on it.")
    from icds_core.stats.estimators import estimator_of

    values: list[float | None] = []
    for row in rows:
        predictions, known = evidence.predictions(row), evidence.metrics.get(without_ending(metric))
        if predictions is None or known is None:
            why = "its predictions were not kept" if known else f"{metric} is a plug-in"
            return Unseen(stored, f"{fact}, and COULD NOT be left out of the choice, since {why}. Choose in a run.")
        items = np.flatnonzero(~shared & ~np.isnan(predictions))
        found = estimator_of(metric, dataset, items, predictions[items]).measured(known)
        values.append(None if row["value"] is None else found.value)
    if values.count(None) == len(values) > stored.count(None):  # as where a mean has lost a whole dataset
        return Unseen(None, f"{fact}, and the rest give no {metric}, so nothing is chosen on it.")
    return Unseen(values, f"{fact}, and are left out of the choice.")


def without_leaks(
    scores: pl.DataFrame, criterion: Criterion, reported: pl.DataFrame, evidence: Evidence
) -> tuple[pl.DataFrame, Criterion, list[str]]:
    """The scores to choose by, what they are then chosen on, and notes. `reported` has rows of the sets to report."""
    others = {
        row["dataset_label"]: evidence.dataset(row)
        for row in reported.unique("dataset_label", maintain_order=True).to_dicts()
    }
    parts, notes = [], list[str]()
    for rows in criterion.rows(scores).partition_by("dataset_label", maintain_order=True):
        unseen = unseen_scores(rows.to_dicts(), others, evidence)
        parts += [] if unseen.values is None else [rows.with_columns(value=pl.Series(unseen.values, dtype=pl.Float64))]
        notes += filter(None, [unseen.note])
    kept = pl.concat([scores.clear(), *parts])
    return kept, replace(criterion, dev_sets=[name for name in criterion.dev_sets if name in kept["dataset"]]), notes
