"""A system's predictions beside the gold scores, with what is known of their dependence."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from icds_core.arrays import Floats, Ints
from icds_core.datasets.dataset import RANKING, Dataset
from icds_core.stats import bootstrap, tasks
from icds_core.stats.metrics import Measured, harmonic_means, measure
from icds_core.stats.names import CHANGE, MAP


@dataclass(frozen=True)
class Sample:
    gold: Floats
    predictions: Floats
    units: Ints  # rows of one unit are drawn together
    units_in_dataset: int
    binary: bool
    task: str | None = None

    @classmethod
    def of(
        cls, dataset: Dataset, items: Ints, predictions: Floats, *, on_ratings: bool = False, pooled: bool = True
    ) -> "Sample":
        """With `on_ratings`, a pair's prediction stands once for each of its ratings. A task needs them `pooled`."""
        gold, units, count = dataset.items["gold"].to_numpy()[items], dataset.units[items], int(dataset.units.max()) + 1
        if not on_ratings:
            return cls(gold, predictions, units, count, dataset.binary, dataset.task if pooled else None)
        ratings = dataset.items["ratings"].gather(items)
        sizes, single = ratings.list.len().to_numpy(), ratings.explode(empty_as_null=False).to_numpy()
        return cls(single, np.repeat(predictions, sizes), np.repeat(units, sizes), count, False)

    @cached_property
    def distinct_units(self) -> int:
        return len(np.unique(self.units))

    @cached_property
    def _of_pairs(self) -> dict[str, Measured]:
        return measure(self.gold, self.predictions, binary=self.binary)

    @cached_property
    def _of_task(self) -> dict[str, tasks.OfCounts]:
        if self.task is None:
            return {}
        name, make = (MAP, tasks.mean_average_precision) if self.task == RANKING else (CHANGE, tasks.change)
        usable = len(self.gold) and np.isfinite(self.predictions).all()
        rows = self.gold, self.predictions.astype(np.float64), self.units, self.units_in_dataset
        return {name: make(*rows) if usable else lambda counts: np.full(counts.shape[1], np.nan)}

    @cached_property
    def measured(self) -> dict[str, Measured]:
        """A task's own metric comes first."""
        reason = next(iter(self._of_pairs.values())).null_reason or "no change is predicted"
        values = {name: float(of(np.ones((self.units_in_dataset, 1)))[0]) for name, of in self._of_task.items()}
        own = {name: Measured(None, reason) if np.isnan(value) else Measured(value) for name, value in values.items()}
        return own | self._of_pairs

    def resampled(self, resamples: int, *, only: str | None = None) -> dict[str, Floats]:
        """Each metric in each resample; NaN where it has no value. `only` names the one that is needed."""
        own = {
            name: np.concatenate([of(block) for block in bootstrap.draws(self.units_in_dataset, resamples)])
            for name, of in self._of_task.items()
        }
        return own if only in own else own | self._pairs_resampled(resamples, only)

    def _pairs_resampled(self, resamples: int, only: str | None) -> dict[str, Floats]:
        if any(each.value is None for each in self._of_pairs.values()):
            return dict.fromkeys(self._of_pairs, np.full(resamples, np.nan))
        rows = self.gold, self.predictions.astype(np.float64), self.units, self.units_in_dataset, resamples
        if only == "pearson":
            return {only: bootstrap.pearson(*rows)}
        if self.binary:
            return {"roc_auc": bootstrap.roc_auc(*rows)}
        pearson, ranked = bootstrap.pearson(*rows), bootstrap.spearman(*rows)
        return {"pearson": pearson, "spearman": ranked, "harmonic_mean": harmonic_means(pearson, ranked)}


def with_interval(measured: Measured, resampled: Floats, units: int, lowest: float = -1.0) -> Measured:
    if measured.value is None:
        return measured
    values, note = bootstrap.usable(resampled, units), None
    low, high = (lowest, 1.0) if values is None else bootstrap.percentile_interval(values, units)
    if values is None:
        note = "too few independent rows to resample, so the interval is the whole range"
    elif high - low < 1e-9:
        note = "every resample gives this value, so the interval understates the doubt"
    notes = "; ".join(filter(None, (measured.note, note))) or None
    return replace(measured, low=min(low, measured.value), high=max(high, measured.value), note=notes)
