"""A system's predictions beside the gold scores: their metrics, and all that an interval or a test needs of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from icds_core.base.arrays import Floats, Ints
from icds_core.datasets.dataset import FEWEST_PAIRS, POOLED, Dataset
from icds_core.stats.bootstrap import Resamples
from icds_core.stats.metric import Measured, Metric, Observations
from icds_core.stats.metrics import METRICS, harmonic_mean
from icds_core.stats.names import FISHER_MEAN, ON_RATINGS

_BELOW_ONE = 1 - 1e-12  # a correlation beyond this is perfect, and has no Fisher z


def _measured_harmonic(linear: Measured, ranked: Measured) -> Measured:
    if linear.value is None or ranked.value is None:
        return linear if linear.value is None else ranked
    note = (
        "Pearson and Spearman differ in sign, so this is their plain mean" if linear.value * ranked.value < 0 else None
    )
    return Measured(float(harmonic_mean(linear.value, ranked.value)), note=note)


class Estimator(ABC):
    """Gives a metric's value, its values in resamples, and each item's influence on it. Each is worked out once."""

    joins_parts = True  # whether a harmonic mean is that of its own two correlations

    def __init__(self, dataset: Dataset, items: Ints, size: int, distinct_units: int) -> None:
        self.dataset, self.items, self.size, self.distinct_units = dataset, items, size, distinct_units
        self.kept: dict[tuple[str, Resamples], Floats] = {}  # what `resampled` gave, here or when it was scored
        self._values: dict[Metric, Measured] = {}
        self._influences: dict[Metric, Floats | None] = {}

    def measured(self, metric: Metric) -> Measured:
        if metric.parts and self.joins_parts:
            return _measured_harmonic(*map(self.measured, metric.parts))
        if metric not in self._values:
            self._values[metric] = self._measured(metric)
        return self._values[metric]

    def resampled(self, metric: Metric, resamples: Resamples) -> Floats:
        """Of a metric that has a value; NaN in a resample where it has none."""
        if (key := (metric.name, resamples)) not in self.kept:
            if metric.parts and self.joins_parts:
                return harmonic_mean(*(self.resampled(part, resamples) for part in metric.parts))
            self.kept[key] = self._resampled(metric, resamples)
        return self.kept[key]

    def influence(self, metric: Metric) -> Floats | None:
        if metric.parts and self.joins_parts:
            a, b = (self.measured(part).value or 0.0 for part in metric.parts)
            slopes = (0.5, 0.5) if a * b <= 0 else (2 * (b / (a + b)) ** 2, 2 * (a / (a + b)) ** 2)
            return np.asarray(np.dot(slopes, np.array(list(map(self.influence, metric.parts)))))
        if metric not in self._influences:
            self._influences[metric] = self._influence(metric)
        return self._influences[metric]

    def count(self, metric: Metric) -> int:
        """The `n` of a score."""
        return self.size if metric.counts == "pair" else len(np.unique(self.dataset.units[self.items]))

    @abstractmethod
    def _measured(self, metric: Metric) -> Measured: ...

    @abstractmethod
    def _resampled(self, metric: Metric, resamples: Resamples) -> Floats: ...

    @abstractmethod
    def _influence(self, metric: Metric) -> Floats | None: ...


class Scorer(Estimator):
    """Over some items of a dataset. With `on_ratings`, a pair's prediction stands once for each of its ratings."""

    def __init__(self, dataset: Dataset, items: Ints, predictions: Floats, *, on_ratings: bool = False) -> None:
        self.on_ratings = on_ratings
        self._owners, gold = np.arange(len(items)), dataset.items["gold"].to_numpy()[items]
        if on_ratings:
            ratings = dataset.items["ratings"].gather(items)
            self._owners = np.repeat(self._owners, ratings.list.len().to_numpy())
            gold = ratings.explode(empty_as_null=False).to_numpy()
        units, unit_count = dataset.units[items][self._owners], int(dataset.units.max()) + 1
        self.rows = Observations(gold, predictions[self._owners].astype(np.float64), units, unit_count)
        super().__init__(dataset, items, len(gold), int(np.count_nonzero(np.bincount(units))))

    def _measured(self, metric: Metric) -> Measured:
        return _measured(metric, self.rows)

    def _resampled(self, metric: Metric, resamples: Resamples) -> Floats:
        return metric.resampled(self.rows, resamples)

    def _influence(self, metric: Metric) -> Floats | None:
        of_rows = metric.influence(self.rows)
        return None if of_rows is None else np.bincount(self._owners, of_rows, len(self.items)).astype(float)


class Mean(Estimator):
    """Of a metric over a dataset's subsets, each of which counts alike, whatever its size.

    Where the dataset is a mean, its subsets are datasets, and this is the mean of the very scores that they get.
    Else it goes through Fisher's z, and a harmonic mean is that of the two correlations' means.
    """

    def __init__(self, parts: Mapping[str, Scorer]) -> None:
        self._parts, scorers = parts, list(parts.values())
        items = np.concatenate([each.items for each in scorers])
        super().__init__(scorers[0].dataset, items, len(items), min(each.distinct_units for each in scorers))
        self.joins_parts = not self.dataset.mean
        self._is_fisher = self.joins_parts or self.dataset.mean == "fisher"

    def _mean(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(np.tanh(np.arctanh(values).mean(axis=0)) if self._is_fisher else values.mean(axis=0))

    def _of_parts(self, metric: Metric) -> Floats:
        return np.array([part.measured(metric).value for part in self._parts.values()], float)

    def _measured(self, metric: Metric) -> Measured:
        if self._is_fisher and not metric.is_correlation:
            return Measured(None, "only a correlation has a Fisher z")
        for name, part in self._parts.items():
            found = part.measured(metric)
            if found.value is None or (self._is_fisher and abs(found.value) > _BELOW_ONE):
                of_subset = f"the subset {name} has no correlation, or a perfect one, and so no Fisher z"
                of_dataset = f"{name}: {found.null_reason or 'a perfect correlation has no Fisher z'}"
                return Measured(None, of_dataset if self.dataset.mean else of_subset)
        how = "mean through Fisher's z" if self._is_fisher else "plain mean"
        note = f"the {how} of {len(self._parts)} datasets" if self.dataset.mean else None
        return Measured(float(self._mean(self._of_parts(metric))), note=note)

    def _resampled(self, metric: Metric, resamples: Resamples) -> Floats:
        return self._mean(np.stack([part.resampled(metric, resamples) for part in self._parts.values()]))

    def _influence(self, metric: Metric) -> Floats | None:
        values, influences = self._of_parts(metric), [part.influence(metric) for part in self._parts.values()]
        if any(each is None for each in influences):
            return None
        slopes = (1 - self._mean(values) ** 2) / (1 - values**2) if self._is_fisher else np.ones(len(values))
        return np.concatenate([slope * each for slope, each in zip(slopes / len(values), influences, strict=True)])


def _measured(metric: Metric, rows: Observations) -> Measured:
    if metric.parts:
        return _measured_harmonic(*(_measured(part, rows) for part in metric.parts))
    if len(rows.gold) < FEWEST_PAIRS:
        return Measured(None, f"fewer than {FEWEST_PAIRS} pairs")
    if overflowed := int((~np.isfinite(rows.predictions)).sum()):
        return Measured(None, f"{overflowed} predictions overflow single precision")
    if reason := metric.why_undefined(rows):
        return Measured(None, reason)
    return Measured(None, "the metric gave no number") if np.isnan(value := metric.value(rows)) else Measured(value)


def measure(name: str, gold: Floats, predictions: Floats) -> Measured:
    """One metric of independent pairs, with no interval."""
    return _measured(METRICS[name], Observations(gold, predictions.astype(np.float64), np.arange(len(gold)), len(gold)))


def estimator_of(name: str, dataset: Dataset, items: Ints, predictions: Floats) -> Estimator:
    """What gives the rows of the scores that have this name as their metric, from the predictions of `items`."""
    if not (dataset.mean or name.endswith(FISHER_MEAN)):
        return Scorer(dataset, items, predictions, on_ratings=name.endswith(ON_RATINGS))
    within = {subset: np.isin(items, members) for subset, members in dataset.subsets.items() if subset != POOLED}
    return Mean({subset: Scorer(dataset, items[mask], predictions[mask]) for subset, mask in within.items()})
