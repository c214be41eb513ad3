"""The harmonic mean of Pearson's and Spearman's correlations, or their plain mean where the signs differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from icds_core.base.arrays import Floats
from icds_core.stats.metrics.base import Correlation
from icds_core.stats.metrics.pearson import Pearson
from icds_core.stats.metrics.spearman import Spearman


class HarmonicMean(Correlation):
    name, title, long_title = "harmonic_mean", "harmonic", "harmonic mean"
    parts = (Pearson(), Spearman())

    def combined(self, *values: Any) -> Floats:
        linear, ranked = values
        total, product = np.asarray(linear + ranked, np.float64), linear * ranked
        return np.asarray(np.divide(2 * product, total, out=np.array(total / 2), where=(product >= 0) & (total != 0)))

    def combined_influence(self, values: Sequence[float], influences: Sequence[Floats]) -> Floats:
        (linear, ranked), (on_linear, on_ranked) = values, influences
        if linear * ranked <= 0:
            return (on_linear + on_ranked) / 2
        return 2 * (ranked**2 * on_linear + linear**2 * on_ranked) / (linear + ranked) ** 2

    def note(self, *values: float) -> str | None:
        return "Pearson and Spearman differ in sign, so this is their plain mean" if values[0] * values[1] < 0 else None
