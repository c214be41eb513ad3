"""Accuracy: how often a group's right pair has its highest prediction. If k pairs tie for that, each earns 1/k."""

import numpy as np

from icds_core.base.arrays import Floats
from icds_core.stats.bootstrap import Resamples, draws
from icds_core.stats.metrics.base import Metric, Observations, ratio, why_not_labels


class Accuracy(Metric):
    name, title = "accuracy", "accuracy"
    lowest, chance = 0.0, 0.5
    counts = "question"

    def why_undefined(self, rows: Observations) -> str | None:
        return why_not_labels(rows.gold) or ("the pairs have no groups" if np.bincount(rows.units).max() < 2 else None)

    def value(self, rows: Observations) -> float:
        credits, asked = _by_unit(rows)
        return float(credits.sum() / asked.sum())

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        credits, asked = _by_unit(rows)
        return np.concatenate([ratio(credits @ block, asked @ block) for block in draws(rows.unit_count, resamples)])

    def influence(self, rows: Observations) -> Floats:
        """A question's own is shared among its pairs."""
        credits, asked = _by_unit(rows)
        of_units = asked * (credits - credits.sum() / asked.sum()) / asked.sum()
        return of_units[rows.units] / np.bincount(rows.units)[rows.units]


def _by_unit(rows: Observations) -> tuple[Floats, Floats]:
    """Each unit's credit, and 1 where it has a right pair."""
    gold, predictions, units, count = rows
    highest = np.full(count, -np.inf)
    np.maximum.at(highest, units, predictions)
    on_top = predictions == highest[units]
    credits = np.bincount(units, gold * on_top, count) / np.maximum(np.bincount(units, on_top, count), 1)
    return credits, (np.bincount(units, gold, count) > 0).astype(float)
