"""Every score of one system on one dataset: pooled, by subset and averaged, each with its interval."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl

from icds_core.base.arrays import Floats, Ints
from icds_core.base.errors import unknown_name
from icds_core.datasets.dataset import POOLED, Dataset
from icds_core.stats.estimators import Estimator, FisherMean, Scorer, estimator_of
from icds_core.stats.intervals import RESAMPLES, estimated
from icds_core.stats.metrics.base import Measured, Metric
from icds_core.stats.metrics.registry import METRICS
from icds_core.stats.names import AGREEMENT, FISHER_MEAN, ON_RATINGS
from icds_core.stats.raters import rater_agreement
from icds_core.stats.tasks import task_of

Predictions = Mapping[str, tuple[Ints, Floats]]  # the items that were scored, and theirs: `POOLED`, then each subset
Resampled = dict[tuple[str, str], Floats]  # by subset and metric


@dataclass(frozen=True)
class Score:
    subset: str
    metric: str
    measured: Measured
    n: int


@dataclass(frozen=True)
class _Wanted:
    subset: str
    name: str
    estimator: Estimator
    metric: Metric | None  # None for the raters' agreement


def scores_of(
    dataset: Dataset,
    predicted: Predictions,
    asked: Sequence[Metric] = (),
    main: str | None = None,
    resampled: Resampled | None = None,
) -> list[Score]:
    """The pooled main metric comes first: `main`, or else the task's. Those `asked` for follow the task's own."""
    scores = []
    for each in _wanted(dataset, predicted, asked, main):
        estimator, metric, items = each.estimator, each.metric, each.estimator.items
        if metric is None:
            found, count = _agreement(_Rated(dataset.id, items.tobytes(), dataset.items[items]))
        else:
            if resampled and (each.subset, each.name) in resampled:
                estimator.kept[metric.name, RESAMPLES] = resampled[each.subset, each.name]
            found = estimated(estimator, metric)
            count = estimator.size if isinstance(estimator, FisherMean) else estimator.count(metric)
        scores.append(Score(each.subset, each.name, found, count))
    return scores


def resampled_scores(
    dataset: Dataset, predicted: Predictions, asked: Sequence[Metric], main: str | None, part: range
) -> Resampled:
    """The slow part of `scores_of`, for some of the resamples."""
    return {
        (each.subset, each.name): each.estimator.resampled(each.metric, part)
        for each in _wanted(dataset, predicted, asked, main)
        if each.metric and each.estimator.can_resample(each.metric)
    }


def _wanted(dataset: Dataset, predicted: Predictions, asked: Sequence[Metric], main: str | None) -> Iterator[_Wanted]:
    first = [main_metric(main, asked)] if main else []
    if dataset.mean:
        whole = estimator_of(str(main), dataset, *predicted[POOLED])
        yield from (_Wanted(POOLED, each.name, whole, each) for each in dict.fromkeys([*first, *asked]))
        return
    parts: dict[str, Scorer] = {}
    for subset, (items, predictions) in predicted.items():
        scorers = {"": Scorer(dataset, items, predictions)}
        scorers |= {ON_RATINGS: Scorer(dataset, items, predictions, on_ratings=True)} if dataset.has_raters else {}
        for ending, scorer in scorers.items():
            usual = task_of(dataset, on_ratings=bool(ending)).metrics(pooled=subset == POOLED)
            leading = [each for each in first if each in usual or (subset == POOLED and not ending)]
            for metric in dict.fromkeys([*leading, *usual, *(() if ending else asked)]):
                yield _Wanted(subset, metric.name + ending, scorer, metric)
        if subset != POOLED:
            parts[subset] = scorers[""]
        if dataset.has_raters:
            yield _Wanted(subset, AGREEMENT, scorers[""], None)
    if len(parts) > 1:
        mean, metrics = FisherMean(parts), {*task_of(dataset).metrics(pooled=False), *asked}
        for metric in (each for each in METRICS.values() if each in metrics and each.is_correlation):
            yield _Wanted(POOLED, metric.name + FISHER_MEAN, mean, metric)


def main_metric(name: str, asked: Sequence[Metric]) -> Metric:
    """One of ours, or one that was `asked` for."""
    known = METRICS | {each.name: each for each in asked}
    if name not in known:
        raise unknown_name("main metric", name, known, "Your own must stand in `metrics` too.")
    return known[name]


@dataclass(frozen=True)
class _Rated:
    dataset: str
    places: bytes
    items: pl.DataFrame = field(compare=False)


@lru_cache(maxsize=64)
def _agreement(rated: _Rated) -> tuple[Measured, int]:
    """The same for every system that scores the same pairs."""
    return rater_agreement(rated.items, RESAMPLES)
