"""Picking the best configuration, on development data or on the test data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from icds_core.base.errors import IcdsError, counted, unknown_name
from icds_core.datasets.dataset import FEWEST_PAIRS, POOLED, Dataset, shared_pairs
from icds_core.results.labels import AXES, IS_SCRAMBLED, label_of, setup_label
from icds_core.results.tables import Evidence, Row
from icds_core.stats.metrics.registry import METRICS, is_score, metric_title, without_ending
from icds_core.stats.names import FISHER_MEAN, ON_RATINGS

ON_TEST = "best on the test data"
FIGURE = ("dataset_label", "subset", "metric")  # scores can be ranked only where these are equal

_value = pl.col("value")
# Of each metric that runs up to 1. Any other has no Fisher z, and is taken as it is.
_CHANCES = {
    name + ending: each.chance
    for name, each in METRICS.items()
    if each.lowest is not None
    for ending in ("", ON_RATINGS, FISHER_MEAN)
}
_chance = pl.col("metric").replace_strict(_CHANCES, default=None, return_dtype=pl.Float64)
_MERIT = pl.coalesce(((_value - _chance) / (1 - _chance)).clip(-1 + 1e-12, 1 - 1e-12).arctanh(), _value).mean()


def merit(rows: Sequence[Row]) -> float:
    """Of one configuration's scores on the development sets; NaN if one is null."""
    if not rows or any(row["value"] is None for row in rows):
        return np.nan
    return float(
        pl.DataFrame({name: [row[name] for row in rows] for name in ("metric", "value")}).select(_MERIT).item()
    )


def label_columns(per: Sequence[str]) -> list[str]:
    if unknown := [axis for axis in per if axis not in AXES]:
        raise unknown_name("axis", unknown[0], AXES)
    return list(map(label_of, per))


def best_on_test(scores: pl.DataFrame, per: Sequence[str]) -> pl.DataFrame:
    """The highest score for each value of the axes. It is labelled as chosen wherever there was a choice."""
    keys = [*FIGURE, *label_columns(per)]
    scores = scores if "embedder" in per else scores.filter(~IS_SCRAMBLED | IS_SCRAMBLED.all())
    ranked = scores.with_columns(selection=pl.when(pl.len().over(keys) > 1).then(pl.lit(ON_TEST)))
    return ranked.filter(_value.fill_null(-np.inf).rank("ordinal", descending=True).over(keys) == 1)


@dataclass(frozen=True)
class Criterion:
    """What a choice goes by."""

    dev_sets: Sequence[str]
    metric: str | None = None  # by default, each set's main metric

    @property
    def label(self) -> str:
        """For the column `selection`."""
        return f"chosen on {', '.join(self.dev_sets)}" + (f" by {self.metric}" if self.metric else "")

    def rows(self, scores: pl.DataFrame) -> pl.DataFrame:
        """The prepared scores that it goes by."""
        if unknown := [name for name in self.dev_sets if name not in scores["dataset"]]:
            raise unknown_name("dataset to choose on", unknown[0], scores["dataset"].unique())
        pooled = scores.filter(pl.col("dataset").is_in(self.dev_sets), subset=POOLED)
        for name in self.dev_sets:
            self.require_among(pooled.filter(dataset=name)["metric"].unique(maintain_order=True), name)
        return pooled.filter(pl.col("metric") == self.metric if self.metric else "is_main")

    def require_among(self, metrics: Iterable[str], dataset: str) -> None:
        usable = [name for name in metrics if is_score(name)]
        if self.metric and self.metric not in usable:
            raise IcdsError(f"{dataset} has no {self.metric} to choose by. It has: {', '.join(usable)}.")

    def caption(self, scores: pl.DataFrame) -> str:
        metrics = dict(self.rows(scores).select("dataset", "metric").unique().rows())
        titles = {name: metric_title(metrics[name]) for name in self.dev_sets}
        each = len(set(titles.values())) > 1
        by = " and ".join(f"{title} on {name}" for name, title in titles.items()) if each else titles[self.dev_sets[0]]
        return f"Each configuration was chosen on {', '.join(self.dev_sets)}, by {by}."


def chosen_setups(scores: pl.DataFrame, criterion: Criterion, per: Sequence[str]) -> pl.DataFrame:
    """For each value of the axes, a row of the configuration with the highest mean on the development sets.

    The mean is of each set's pooled score, through Fisher's z. A configuration needs a score on every set.
    """
    rows, dev_sets = criterion.rows(scores.filter(~IS_SCRAMBLED)).drop_nulls("value"), criterion.dev_sets
    if rows["dataset_id"].n_unique() > rows["dataset"].n_unique():
        raise IcdsError("The folders hold different versions of a dataset to choose on.")
    rows = rows.unique(["setup", "dataset"], maintain_order=True)
    rows = rows.filter(pl.len().over("setup") == len(set(dev_sets))).with_columns(merit=_MERIT.over("setup"))
    if not rows.height:
        raise IcdsError(f"No configuration has a score on each of {', '.join(dev_sets)}.")
    ranked = rows.sort("merit", descending=True, maintain_order=True)
    return ranked.unique(label_columns(per), keep="first", maintain_order=True) if per else ranked.head(1)


def unchosen_notes(scores: pl.DataFrame, criterion: Criterion) -> list[str]:
    """On the configurations that could not compete, for want of a score on a development set."""
    rows, dev_sets = criterion.rows(scores).drop_nulls("value"), criterion.dev_sets
    complete = rows.filter(pl.col("dataset").n_unique().over("setup") == len(set(dev_sets)))
    lacking = scores.filter(~pl.col("setup").is_in(complete["setup"].implode()))
    names = ", ".join(lacking["embedder_label"].unique(maintain_order=True).head(8))
    count = counted(lacking["setup"].n_unique(), "configuration")
    return [f"Left out, with no score on {', '.join(dev_sets)}: {count} of {names}."] if lacking.height else []


def chosen_on_dev(scores: pl.DataFrame, chosen: pl.DataFrame, criterion: Criterion) -> tuple[pl.DataFrame, list[str]]:
    """The chosen configurations' rows on the other datasets, and notes on those that have none."""
    others = scores.filter(~pl.col("dataset").is_in(criterion.dev_sets))
    if not others.height:
        raise IcdsError("There is no dataset to report on, beside those to choose on.")
    kept = others.filter(pl.col("setup").is_in(chosen["setup"].implode()))
    present = set(kept.select("setup", "dataset").rows())
    notes = [
        f"{setup_label(row)} was chosen, but has no score on {', '.join(lacking)}."
        for row in chosen.to_dicts()
        if (
            lacking := [
                name for name in others["dataset"].unique(maintain_order=True) if (row["setup"], name) not in present
            ]
        )
    ]
    return kept.with_columns(selection=pl.lit(criterion.label)), notes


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
