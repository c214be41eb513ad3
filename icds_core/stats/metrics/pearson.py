"""Pearson's correlation."""

import math
from typing import Any

import numpy as np
from numba import njit

from icds_core.base.arrays import Floats, Ints
from icds_core.stats.bootstrap import Resamples, correlation_of_sums, draws
from icds_core.stats.influence import standardised
from icds_core.stats.metrics.base import Correlation, Observations


def pearson(x: Floats, y: Floats) -> float:
    """SciPy's takes a second to import, and NumPy's differs from released scores in the last digit."""
    x, y = x / np.abs(x).max(), y / np.abs(y).max()
    x, y = x - x.mean(), y - y.mean()
    return min(max(float(x @ y) / math.sqrt(float(x @ x) * float(y @ y)), -1.0), 1.0)


def on_pearson(gold: Floats, predictions: Floats) -> Floats:
    (x, _), (y, _) = standardised(gold), standardised(predictions)
    return (x * y - (x * y).mean() * (x * x + y * y) / 2) / len(x)


class Pearson(Correlation):
    name, title = "pearson", "Pearson"

    def value(self, rows: Observations) -> float:
        return pearson(rows.gold, rows.predictions)

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        x, y = (
            values - values.mean() for values in (side / np.abs(side).max() for side in (rows.gold, rows.predictions))
        )
        units = rows.units.astype(np.int64)
        sums = [_moments(x, y, units, block) for block in draws(rows.unit_count, resamples)]
        return correlation_of_sums(*np.hstack(sums))

    def influence(self, rows: Observations) -> Floats:
        return on_pearson(rows.gold, rows.predictions)


@njit(cache=True, nogil=True)
def _moments(x: Floats, y: Floats, units: Ints, counts: Any) -> Any:
    """Σ1, Σx, Σy, Σx², Σy² and Σxy in each resample."""
    width = counts.shape[1]
    sums, drawn = np.zeros((6, width)), np.zeros(width)
    for row in range(len(x)):
        times, a, b = counts[units[row]], x[row], y[row]
        for at in range(width):
            drawn[at] = times[at]
        for place, term in enumerate((1.0, a, b, a * a, b * b, a * b)):
            total = sums[place]
            for at in range(width):
                total[at] += term * drawn[at]
    return sums
