"""Whether two systems differ on the same items, and correcting for many such questions."""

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
    units = one.distinct_units
    differences = bootstrap.usable(one.resampled(metric, resamples) - other.resampled(metric, resamples), units)
    if differences is None:
        return Verdict("too few independent rows")
    widening, freedom = None, units - 1.0
    if shared := shared_texts(one.dataset, one.items):
        widening = shared.widening(np.subtract(*influences_on(metric, one, other)[0]))
        observed = (one.measured(metric).value or 0.0) - (other.measured(metric).value or 0.0)
        freedom = min(freedom, shared.degrees_of_freedom)
        differences = observed + widening * (differences - observed)
    # The widening holds the larger quantile of t already, so that must not count twice.
    distance = bootstrap.distance_from_zero(differences, units) * t_quantile(freedom) / t_quantile(units - 1)
    low, high = bootstrap.percentile_interval(differences, units)
    p = float(2 * special.stdtr(freedom, -distance))
    return Verdict("bootstrap", p, None, low, high, unit_of(one.dataset), widening)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return list(np.minimum(corrected, 1).tolist())
