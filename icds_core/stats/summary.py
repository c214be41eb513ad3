"""All the scores that a dataset's task gives to some predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats, Ints
from icds_core.base.errors import unknown_name
from icds_core.datasets.dataset import CHANGE, POOLED, RANKING, Dataset
from icds_core.stats.bootstrap import draws, percentile_interval, usable
from icds_core.stats.estimators import Estimator, Mean, Scorer, estimator_of, measure
from icds_core.stats.intervals import RESAMPLES, once_for_these_items, unit_of, widen, widening_of
from icds_core.stats.metric import Measured, Metric
from icds_core.stats.metrics import METRICS
from icds_core.stats.names import (
    AGREEMENT,
    BOOTSTRAP,
    FISHER_MEAN,
    INTERVAL_FLAGS,
    INTERVAL_NOTE,
    ON_RATINGS,
    method_of,
)
from icds_core.syntax.texts import FIT, IDIOM

_GRADED = ("pearson", "spearman", "harmonic_mean")


@dataclass(frozen=True)
class Task:
    fits: Callable[[Dataset], bool]
    of_pairs: tuple[str, ...]  # the first is the main metric, unless there is one `of_groups`
    of_groups: tuple[str, ...] = ()  # these need whole groups, and so all the subsets together

    def metrics(self, *, pooled: bool) -> tuple[Metric, ...]:
        return tuple(METRICS[name] for name in (*(self.of_groups if pooled else ()), *self.of_pairs))


PHRASES = Task(lambda data: data.roles is not None, ("harmonic_mean", "pearson", "spearman"))
GRADED = Task(lambda data: True, _GRADED)
# The first that fits a dataset is its task.
TASKS = [
    Task(lambda data: data.has_questions, ("accuracy",)),
    Task(lambda data: data.task == RANKING, ("roc_auc",), ("map",)),
    Task(lambda data: data.task == CHANGE, _GRADED, ("change",)),
    Task(lambda data: data.task in (FIT, IDIOM), ("spearman", "pearson")),
    Task(lambda data: data.binary, ("roc_auc",)),
    PHRASES,
    GRADED,
]


def task_of(dataset: Dataset, *, on_ratings: bool = False) -> Task:
    """Single ratings are graded, whatever their means are."""
    return next(task for task in ((PHRASES, GRADED) if on_ratings else TASKS) if task.fits(dataset))


def estimate_score(estimator: Estimator, metric: Metric) -> Measured:
    """The metric with its interval."""
    measured = estimator.measured(metric)
    if measured.value is None:
        return measured
    resampled, (widening, note) = estimator.resampled(metric, RESAMPLES), widening_of(estimator, metric)
    found = replace(measured, note=note or measured.note, resampled=resampled, widening=widening)
    return _with_interval(found, unit_of(estimator.dataset), estimator.distinct_units, metric.lowest)


def _with_interval(found: Measured, unit: str, units: int, lowest: float | None) -> Measured:
    """The metric runs from `lowest` to 1, if its range is known."""
    assert found.value is not None and found.resampled is not None
    values = usable(found.resampled, units)
    if values is None and lowest is None:
        return replace(found, widening=None, flag="too_few", note=INTERVAL_FLAGS["too_few"])
    low, high = (lowest or 0.0, 1.0) if values is None else percentile_interval(values, units).tolist()
    flag = "whole_range" if values is None else "no_spread" if high - low < 1e-9 else None
    low, high, widening = min(low, found.value), max(high, found.value), None if values is None else found.widening
    if widening:
        low, high = widen(low, found.value, high, widening, lowest)
    notes = found.note, flag and INTERVAL_FLAGS[flag], INTERVAL_NOTE + method_of(unit, [widening])
    note = "; ".join(filter(None, notes))
    return replace(found, low=low, high=high, unit=unit, widening=widening, flag=flag, note=note)


@once_for_these_items
def rater_agreement(dataset: Dataset, items: Ints) -> tuple[Measured, int]:
    """The mean, over raters, of Spearman's correlation between their ratings and the others' mean of those pairs.

    Also gives how many raters have such a correlation. The interval resamples them.
    """
    rating = pl.col("ratings")
    rows = dataset.items[items].select("item_id", "ratings", "raters").explode("ratings", "raters", empty_as_null=False)
    total, count = (value.over("item_id") - value.over("item_id", "raters") for value in (rating.sum(), rating.len()))
    rows = rows.with_columns(others=pl.when(count > 0).then((total / count).round(9))).drop_nulls("others")
    each = [
        measure("spearman", rater["ratings"].to_numpy(), rater["others"].to_numpy()).value
        for rater in rows.partition_by("raters")
    ]
    values = np.array([value for value in each if value is not None])
    if not len(values):
        return Measured(None, "no rater shares three differently rated pairs with others"), 0
    means = np.concatenate([values @ block / len(values) for block in draws(len(values), RESAMPLES)])
    return _with_interval(Measured(float(values.mean()), resampled=means), "raters", len(values), -1.0), len(values)


Predictions = Mapping[str, tuple[Ints, Floats]]  # the items that were scored, and theirs: `POOLED`, then each subset
Resampled = dict[tuple[str, str], Floats]  # by subset and metric


@dataclass(frozen=True)
class Score:
    subset: str
    metric: str
    measured: Measured
    n: int
    is_main: bool
    signs_differ: bool  # so that a harmonic mean is a plain one

    def columns(self) -> dict[str, Any]:
        """As the table of scores names them, and the resamples."""
        found = self.measured
        return {
            **{name: getattr(self, name) for name in ("subset", "metric", "n", "is_main", "signs_differ")},
            **{name: getattr(found, name) for name in ("value", "null_reason", "resampled")},
            **{f"ci_{name}": getattr(found, name) for name in ("low", "high", "unit", "widening", "flag")},
            "ci_method": found.unit and BOOTSTRAP,
        }


# A score to work out: its subset, its name, what gives it, and its metric, or None for the raters' agreement.
_Wanted = tuple[str, str, Estimator, Metric | None]


def scores_of(
    dataset: Dataset,
    predicted: Predictions,
    asked: Sequence[Metric] = (),
    main: str | None = None,
    resampled: Resampled | None = None,
) -> list[Score]:
    """The pooled main metric comes first: `main`, or else the task's. Those `asked` for follow the task's own."""
    scores: list[Score] = []
    for subset, name, estimator, metric in _wanted(dataset, predicted, asked, main):
        if metric is None:
            found, count = rater_agreement(dataset, estimator.items)
        else:
            if resampled and (subset, name) in resampled:
                estimator.kept[metric.name, RESAMPLES] = resampled[subset, name]
            found, count = estimate_score(estimator, metric), estimator.count(metric)
        is_main = not scores or name == scores[0].metric
        signs_differ = bool(metric and metric.parts and not dataset.mean and estimator.measured(metric).note)
        scores.append(Score(subset, name, found, count, is_main, signs_differ))
    return scores


def resamplers(
    dataset: Dataset, predicted: Predictions, asked: Sequence[Metric], main: str | None
) -> dict[tuple[str, str], Callable[[range], Floats]]:
    """For the slow part of `scores_of`: each gives a score in some of the resamples."""
    return {
        (subset, name): partial(estimator.resampled, metric)
        for subset, name, estimator, metric in _wanted(dataset, predicted, asked, main)
        if metric and estimator.measured(metric).value is not None
    }


def _wanted(dataset: Dataset, predicted: Predictions, asked: Sequence[Metric], main: str | None) -> Iterator[_Wanted]:
    first = [main_metric(main, asked)] if main else []
    if dataset.mean:
        whole = estimator_of(str(main), dataset, *predicted[POOLED])
        yield from ((POOLED, each.name, whole, each) for each in dict.fromkeys([*first, *asked]))
        return
    parts: dict[str, Scorer] = {}
    for subset, (items, predictions) in predicted.items():
        scorers = {"": Scorer(dataset, items, predictions)}
        scorers |= {ON_RATINGS: Scorer(dataset, items, predictions, on_ratings=True)} if dataset.has_raters else {}
        for ending, scorer in scorers.items():
            usual = task_of(dataset, on_ratings=bool(ending)).metrics(pooled=subset == POOLED)
            leading = [each for each in first if each in usual or (subset == POOLED and not ending)]
            for metric in dict.fromkeys([*leading, *usual, *(() if ending else asked)]):
                yield subset, metric.name + ending, scorer, metric
        if subset != POOLED:
            parts[subset] = scorers[""]
        if dataset.has_raters:
            yield subset, AGREEMENT, scorers[""], None
    if len(parts) > 1:
        mean, metrics = Mean(parts), {*task_of(dataset).metrics(pooled=False), *asked}
        for metric in (each for each in METRICS.values() if each in metrics and each.is_correlation):
            yield POOLED, metric.name + FISHER_MEAN, mean, metric


def main_metric(name: str, asked: Sequence[Metric]) -> Metric:
    """One of ours, or one that was `asked` for."""
    known = METRICS | {each.name: each for each in asked}
    if name not in known:
        raise unknown_name("main metric", name, known, "Your own must stand in `metrics` too.")
    return known[name]
