"""Whether two systems differ on the same items, and correcting for many such questions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from icds_core.base.arrays import Floats
from icds_core.stats import bootstrap
from icds_core.stats.estimators import Estimator
from icds_core.stats.intervals import influences_on, unit_of
from icds_core.stats.metrics.base import Metric, is_constant
from icds_core.stats.shared_texts import shared_texts, t_quantile


@dataclass(frozen=True)
class Verdict:
    test: str  # `williams`, `bootstrap` or `identical`; else the reason why there is none
    p: float | None = None
    statistic: float | None = None
    low: float | None = None  # of the difference
    high: float | None = None
    unit: str | None = None  # what the bootstrap drew
    widening: float | None = None  # None where no text is shared


def identical(one: Floats, other: Floats) -> bool:
    """Equal within single precision's rounding, but for a shift and a positive scale, which move no metric."""
    if is_constant(one, np.float32) or is_constant(other, np.float32):
        return is_constant(one, np.float32) and is_constant(other, np.float32)
    standard, rounding = zip(_standardised(one), _standardised(other), strict=True)
    return bool(np.all(np.abs(standard[0] - standard[1]) <= 8 * (rounding[0] + rounding[1])))


def _standardised(values: Floats) -> tuple[Floats, Floats]:
    """By the median and the quartiles, so that one outlier hides nothing; and how far rounding could move each."""
    values = values.astype(np.float64)
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    size = max(abs(low), abs(high))
    scale = high - low if high - low > 1e-4 * size else values.std()
    standard = (values - middle) / scale
    return standard, np.finfo(np.float32).eps * (np.abs(values) + size * (1 + np.abs(standard))) / scale


def williams(r1: float, r2: float, r12: float, n: int) -> tuple[float, float]:
    """Williams's t for two correlations with the same gold scores (Steiger 1980), and its two-tailed p."""
    determinant = max(0.0, 1 - r1**2 - r2**2 - r12**2 + 2 * r1 * r2 * r12)
    spread = 2 * (n - 1) / (n - 3) * determinant + ((r1 + r2) / 2) ** 2 * (1 - r12) ** 3
    with np.errstate(all="ignore"):
        t = float((r1 - r2) * np.sqrt(np.float64((n - 1) * (1 + r12)) / spread))
    return t, float(2 * special.stdtr(n - 3, -abs(t)))


def paired_bootstrap(one: Estimator, other: Estimator, metric: Metric, resamples: int) -> Verdict:
    """Two systems' values of a metric, on the same items."""
    return contrasts([one, other], np.array([[1.0, -1.0]]), metric, resamples)[0]


def contrasts(systems: Sequence[Estimator], weights: Floats, metric: Metric, resamples: int) -> list[Verdict]:
    """For each row of `weights`, whether that sum of the systems' values differs from zero. All have the same items."""
    first, units = systems[0], systems[0].distinct_units
    resampled, unit = np.stack([each.resampled(metric, resamples) for each in systems]), unit_of(first.dataset)
    differences = weights @ np.nan_to_num(resampled)
    if (is_undefined := ~np.isfinite(resampled)).any():
        differences[np.abs(weights) @ is_undefined > 0] = np.nan
    widenings, freedom = [None] * len(weights), units - 1.0
    if shared := shared_texts(first.dataset, first.items):
        factors = shared.widenings(np.stack(influences_on(metric, *systems)[0]), weights)
        observed = (weights @ [each.measured(metric).value or 0.0 for each in systems])[:, None]
        widenings, freedom = factors.tolist(), min(freedom, shared.degrees_of_freedom)
        differences = observed + factors[:, None] * (differences - observed)

    def judged(values: Floats) -> Floats:
        # The widening holds the larger quantile of t already, so that must not count twice.
        distance = bootstrap.distance_from_zero(values, units) * t_quantile(freedom) / t_quantile(units - 1)
        return np.stack([2 * special.stdtr(freedom, -distance), *bootstrap.percentile_intervals(values, units)], -1)

    figures = np.full((len(weights), 3), np.nan)
    is_whole = np.isfinite(differences).all(axis=1) & (units >= bootstrap.FEWEST_UNITS)
    if is_whole.any():
        figures[is_whole] = judged(differences[is_whole])
    for at in np.flatnonzero(~is_whole):
        if (usable := bootstrap.usable(differences[at], units)) is not None:
            figures[at] = judged(usable)
    return [
        Verdict("too few independent rows") if math.isnan(p) else Verdict("bootstrap", p, None, low, high, unit, factor)
        for (p, low, high), factor in zip(figures.tolist(), widenings, strict=True)
    ]


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return list(np.minimum(corrected, 1).tolist())
