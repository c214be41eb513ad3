"""A system's predictions beside the gold scores: their metrics, and all that an interval or a test needs of them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

import numpy as np

from icds_core.base.arrays import Floats, Ints
from icds_core.datasets.dataset import FEWEST_PAIRS, POOLED, Dataset
from icds_core.stats.bootstrap import Resamples
from icds_core.stats.metrics.base import Measured, Metric, Observations, fisher_mean
from icds_core.stats.metrics.registry import METRICS
from icds_core.stats.names import FISHER_MEAN, ON_RATINGS


class Estimator:
    """Gives a metric's value, its values in resamples, and each item's influence on it. Each is worked out once."""

    dataset: Dataset
    items: Ints
    size: int
    distinct_units: int

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], Any] = {}
        self.kept: dict[tuple[str, Resamples], Floats] = {}  # what `resampled` gave when the system was scored

    def _once(self, find: Callable[..., Any], metric: Metric, *settings: Resamples) -> Any:
        if (key := (find.__name__, metric.name, *settings)) not in self._known:
            self._known[key] = find(metric, *settings)
        return self._known[key]

    def measured(self, metric: Metric) -> Measured:
        return _from_parts(metric, partial(self._once, self._measured))

    def can_resample(self, metric: Metric) -> bool:
        """Always so for a metric that has a value."""
        return self.measured(metric).value is not None

    def resampled(self, metric: Metric, resamples: Resamples) -> Floats:
        """Of a metric that has a value; NaN in a resample where it has none."""
        if (kept := self.kept.get((metric.name, resamples))) is not None:
            return kept
        if metric.parts:
            return metric.combined(*(self.resampled(part, resamples) for part in metric.parts))
        return cast("Floats", self._once(self._resampled, metric, resamples))

    def influence(self, metric: Metric) -> Floats | None:
        if not metric.parts:
            return cast("Floats | None", self._once(self._influence, metric))
        influences = [each for each in map(self.influence, metric.parts) if each is not None]
        values = [self.measured(part).value or 0.0 for part in metric.parts]
        return metric.combined_influence(values, influences) if len(influences) == len(values) else None

    def count(self, metric: Metric) -> int:
        """The `n` of a score."""
        return self.size if metric.counts == "pair" else len(np.unique(self.dataset.units[self.items]))

    def _measured(self, metric: Metric) -> Measured:
        raise NotImplementedError

    def _resampled(self, metric: Metric, resamples: Resamples) -> Floats:
        raise NotImplementedError

    def _influence(self, metric: Metric) -> Floats | None:
        raise NotImplementedError


class Scorer(Estimator):
    """Over some items of a dataset. With `on_ratings`, a pair's prediction stands once for each of its ratings."""

    def __init__(self, dataset: Dataset, items: Ints, predictions: Floats, *, on_ratings: bool = False) -> None:
        super().__init__()
        self.dataset, self.items = dataset, items
        ratings = dataset.items["ratings"].gather(items) if on_ratings else None
        self._owners = np.arange(len(items))
        if ratings is not None:
            self._owners = np.repeat(self._owners, ratings.list.len().to_numpy())
        gold = (
            dataset.items["gold"].to_numpy()[items]
            if ratings is None
            else ratings.explode(empty_as_null=False).to_numpy()
        )
        units = dataset.units[items][self._owners]
        self.rows = Observations(
            gold, predictions[self._owners].astype(np.float64), units, int(dataset.units.max()) + 1
        )
        self.size, self.distinct_units = len(gold), int(np.count_nonzero(np.bincount(units)))

    def can_resample(self, metric: Metric) -> bool:
        return not any(_why_undefined(part, self.rows) for part in metric.parts or [metric])

    def _measured(self, metric: Metric) -> Measured:
        return measured(metric, self.rows)

    def _resampled(self, metric: Metric, resamples: Resamples) -> Floats:
        return metric.resampled(self.rows, resamples)

    def _influence(self, metric: Metric) -> Floats | None:
        of_rows = metric.influence(self.rows)
        return None if of_rows is None else np.bincount(self._owners, of_rows, len(self.items)).astype(float)


class _Mean(Estimator):
    """Of a metric over a dataset's subsets, each of which counts alike, whatever its size."""

    def __init__(self, parts: Mapping[str, Scorer], *, is_fisher: bool = True) -> None:
        super().__init__()
        self._parts, self._is_fisher, self.dataset = parts, is_fisher, next(iter(parts.values())).dataset
        self.items = np.concatenate([part.items for part in parts.values()])
        self.size, self.distinct_units = len(self.items), min(part.distinct_units for part in parts.values())

    def _mean(self, values: Floats) -> Floats:
        return fisher_mean(values) if self._is_fisher else np.asarray(values.mean(axis=0))

    def _values(self, metric: Metric) -> Floats:
        return np.array([part.measured(metric).value for part in self._parts.values()], float)

    def _resampled(self, metric: Metric, resamples: Resamples) -> Floats:
        return self._mean(np.stack([part.resampled(metric, resamples) for part in self._parts.values()]))

    def _influence(self, metric: Metric) -> Floats | None:
        values, influences = self._values(metric), [part.influence(metric) for part in self._parts.values()]
        slopes = (1 - self._mean(values) ** 2) / (1 - values**2) if self._is_fisher else np.ones(len(values))
        scaled = [
            slope * each for slope, each in zip(slopes / len(values), influences, strict=True) if each is not None
        ]
        return np.concatenate(scaled) if len(scaled) == len(influences) else None


class FisherMean(_Mean):
    """Of a correlation over the subsets. The harmonic mean is that of the two correlations' means."""

    def _measured(self, metric: Metric) -> Measured:
        if (has_z := np.abs(self._values(metric)) <= 1 - 1e-12).all():
            return Measured(float(fisher_mean(self._values(metric))))
        odd = list(self._parts)[int(has_z.argmin())]
        return Measured(None, f"the subset {odd} has no correlation, or a perfect one, and so no Fisher z")


class DatasetMean(_Mean):
    """Of the very scores that some datasets get. They are the subsets of one that joins them."""

    def measured(self, metric: Metric) -> Measured:
        if self._is_fisher and not metric.is_correlation:
            return Measured(None, "only a correlation has a Fisher z")
        for name, part in self._parts.items():
            found = part.measured(metric)
            if found.value is None or (self._is_fisher and abs(found.value) > 1 - 1e-12):
                return Measured(None, f"{name}: {found.null_reason or 'a perfect correlation has no Fisher z'}")
        how = "mean through Fisher's z" if self._is_fisher else "plain mean"
        return Measured(float(self._mean(self._values(metric))), note=f"the {how} of {len(self._parts)} datasets")

    def resampled(self, metric: Metric, resamples: Resamples) -> Floats:
        kept = self.kept.get((metric.name, resamples))
        return self._resampled(metric, resamples) if kept is None else kept

    def influence(self, metric: Metric) -> Floats | None:
        return self._influence(metric)


def _why_undefined(metric: Metric, rows: Observations) -> str | None:
    if len(rows.gold) < FEWEST_PAIRS:
        return f"fewer than {FEWEST_PAIRS} pairs"
    if overflowed := int((~np.isfinite(rows.predictions)).sum()):
        return f"{overflowed} predictions overflow single precision"
    return metric.why_undefined(rows)


def measured(metric: Metric, rows: Observations) -> Measured:
    if reason := _why_undefined(metric, rows):
        return Measured(None, reason)
    return Measured(None, "the metric gave no number") if np.isnan(value := metric.value(rows)) else Measured(value)


def measure(name: str, gold: Floats, predictions: Floats) -> Measured:
    """One metric of independent pairs, with no interval."""
    rows = Observations(gold, predictions.astype(np.float64), np.arange(len(gold)), len(gold))
    return _from_parts(METRICS[name], partial(measured, rows=rows))


def _from_parts(metric: Metric, measuring: Callable[[Metric], Measured]) -> Measured:
    if not metric.parts:
        return measuring(metric)
    parts = list(map(measuring, metric.parts))
    values = [part.value for part in parts if part.value is not None]
    if len(values) < len(parts):
        return next(part for part in parts if part.value is None)
    return Measured(float(metric.combined(*values)), note=metric.note(*values))


def estimator_of(name: str, dataset: Dataset, items: Ints, predictions: Floats) -> Estimator:
    """What gives the rows of the scores that have this name as their metric, from the predictions of `items`."""
    if not (dataset.mean or name.endswith(FISHER_MEAN)):
        return Scorer(dataset, items, predictions, on_ratings=name.endswith(ON_RATINGS))
    within = {subset: np.isin(items, members) for subset, members in dataset.subsets.items() if subset != POOLED}
    parts = {subset: Scorer(dataset, items[mask], predictions[mask]) for subset, mask in within.items()}
    return DatasetMean(parts, is_fisher=dataset.mean == "fisher") if dataset.mean else FisherMean(parts)
