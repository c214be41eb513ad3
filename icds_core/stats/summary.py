"""Every score of one system on one dataset: pooled, by subset and averaged, each with its interval."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl

from icds_core.base.arrays import Floats, Ints
from icds_core.base.errors import unknown_name
from icds_core.datasets.dataset import POOLED, Dataset
from icds_core.stats.estimators import FisherMean, Scorer, estimator_of
from icds_core.stats.intervals import RESAMPLES, estimated
from icds_core.stats.metrics.base import Measured, Metric
from icds_core.stats.metrics.registry import METRICS
from icds_core.stats.names import AGREEMENT, FISHER_MEAN, ON_RATINGS
from icds_core.stats.raters import rater_agreement
from icds_core.stats.tasks import task_of


@dataclass(frozen=True)
class Score:
    subset: str
    metric: str
    measured: Measured
    n: int


def scores_of(
    dataset: Dataset,
    predicted: Mapping[str, tuple[Ints, Floats]],
    asked: Sequence[Metric] = (),
    main: str | None = None,
) -> list[Score]:
    """`predicted` has the items that were scored, and their predictions, for `POOLED` and then each subset.

    The pooled main metric comes first: `main`, or else the task's. Those `asked` for follow the task's own.
    """
    first = [main_metric(main, asked)] if main else []
    if dataset.mean:
        whole = estimator_of(str(main), dataset, *predicted[POOLED])
        wanted = dict.fromkeys([*first, *asked])
        return [Score(POOLED, each.name, estimated(whole, each), whole.count(each)) for each in wanted]
    scores: list[Score] = []
    parts: dict[str, Scorer] = {}
    for subset, (items, predictions) in predicted.items():
        scorers = {"": Scorer(dataset, items, predictions)}
        scorers |= {ON_RATINGS: Scorer(dataset, items, predictions, on_ratings=True)} if dataset.has_raters else {}
        for ending, scorer in scorers.items():
            usual = task_of(dataset, on_ratings=bool(ending)).metrics(pooled=subset == POOLED)
            leading = [each for each in first if each in usual or (subset == POOLED and not ending)]
            for metric in dict.fromkeys([*leading, *usual, *(() if ending else asked)]):
                scores.append(Score(subset, metric.name + ending, estimated(scorer, metric), scorer.count(metric)))
        if subset != POOLED:
            parts[subset] = scorers[""]
        if dataset.has_raters:
            scores.append(
                Score(subset, AGREEMENT, *_agreement(_Rated(dataset.id, items.tobytes(), dataset.items[items])))
            )
    if len(parts) > 1:
        mean, metrics = FisherMean(parts), {*task_of(dataset).metrics(pooled=False), *asked}
        for metric in (each for each in METRICS.values() if each in metrics and each.is_correlation):
            scores.append(Score(POOLED, metric.name + FISHER_MEAN, estimated(mean, metric), mean.size))
    return scores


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
