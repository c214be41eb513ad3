"""Every score of one system on one dataset: pooled, by subset and averaged, each with its interval."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import polars as pl

from icds_core.arrays import Floats, Ints
from icds_core.datasets.dataset import POOLED, Dataset
from icds_core.stats.metrics import Measured, fisher_mean, harmonic_mean, harmonic_means
from icds_core.stats.names import AGREEMENT, FISHER_MEAN, ON_RATINGS
from icds_core.stats.raters import rater_agreement
from icds_core.stats.samples import Sample, with_interval

RESAMPLES = 1_000


@dataclass(frozen=True)
class Score:
    subset: str
    metric: str
    measured: Measured
    n: int


def scores_of(dataset: Dataset, predicted: Mapping[str, tuple[Ints, Floats]]) -> list[Score]:
    """`predicted` has the items that were scored, and their predictions, for `POOLED` and then each subset.

    The pooled main metric comes first: a task's own, for phrase sets the harmonic mean, else Pearson or ROC-AUC.
    """
    scores: list[Score] = []
    parts: dict[str, tuple[Sample, dict[str, Floats]]] = {}
    for subset, (items, predictions) in predicted.items():
        for ending in ("", ON_RATINGS) if dataset.has_raters else ("",):
            sample = Sample.of(dataset, items, predictions, on_ratings=bool(ending), pooled=subset == POOLED)
            resampled, lowest = sample.resampled(RESAMPLES), 0.0 if sample.binary else -1.0
            for name in sorted(resampled, key=lambda name: dataset.roles is not None and name != "harmonic_mean"):
                measured = with_interval(sample.measured[name], resampled[name], sample.distinct_units, lowest)
                scores.append(Score(subset, name + ending, measured, len(sample.gold)))
            if subset != POOLED and not ending:
                parts[subset] = sample, resampled
        if dataset.has_raters:
            scores.append(
                Score(subset, AGREEMENT, *_agreement(_Rated(dataset.id, items.tobytes(), dataset.items[items])))
            )
    return [*scores, *_fisher_means(parts)] if len(parts) > 1 and not dataset.binary else scores


def _fisher_means(parts: Mapping[str, tuple[Sample, dict[str, Floats]]]) -> Iterator[Score]:
    """Each subset counts alike, whatever its size."""
    samples = {subset: sample for subset, (sample, _) in parts.items()}
    size, units = (
        sum(len(each.gold) for each in samples.values()),
        min(each.distinct_units for each in samples.values()),
    )
    values = {name: [each.measured[name].value for each in samples.values()] for name in ("pearson", "spearman")}
    odd = [
        subset
        for subset, *own in zip(parts, *values.values(), strict=True)
        if any(v is None or abs(v) > 1 - 1e-12 for v in own)
    ]
    if odd:
        lacking = Measured(None, f"the subset {odd[0]} has no correlation, or a perfect one, and so no Fisher z")
        yield from (Score(POOLED, name + FISHER_MEAN, lacking, size) for name in (*values, "harmonic_mean"))
        return
    means = {name: float(fisher_mean(np.array(own))) for name, own in values.items()}
    resampled = {name: fisher_mean(np.stack([own[name] for _, own in parts.values()])) for name in values}
    resampled["harmonic_mean"] = harmonic_means(*resampled.values())
    measured = {name: Measured(value) for name, value in means.items()} | {
        "harmonic_mean": harmonic_mean(*means.values())
    }
    for name, each in measured.items():
        yield Score(POOLED, name + FISHER_MEAN, with_interval(each, resampled[name], units), size)


@dataclass(frozen=True)
class _Rated:
    dataset: str
    places: bytes
    items: pl.DataFrame = field(compare=False)


@lru_cache(maxsize=64)
def _agreement(rated: _Rated) -> tuple[Measured, int]:
    """The same for every system that scores the same pairs."""
    return rater_agreement(rated.items, RESAMPLES)
