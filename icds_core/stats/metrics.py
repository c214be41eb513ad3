"""How well predictions agree with gold scores. A figure that does not exist is None, with the reason."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from icds_core.arrays import Floats
from icds_core.datasets.dataset import FEWEST_PAIRS
from icds_core.stats.names import BINARY_METRICS, GRADED_METRICS


@dataclass(frozen=True)
class Measured:
    value: float | None
    null_reason: str | None = None
    note: str | None = None
    low: float | None = None  # of the interval
    high: float | None = None


def metric_names(*, binary: bool) -> tuple[str, ...]:
    """The main metric comes first."""
    return BINARY_METRICS if binary else GRADED_METRICS


def measure(gold: Floats, predictions: Floats, *, binary: bool) -> dict[str, Measured]:
    if reason := _why_undefined(gold, predictions, binary):
        return dict.fromkeys(metric_names(binary=binary), Measured(None, reason))
    predictions = predictions.astype(np.float64)
    if binary:
        return {"roc_auc": Measured(roc_auc(gold, predictions))}
    linear, ranked = pearson(gold, predictions), pearson(ranks(gold), ranks(predictions))
    return {"pearson": Measured(linear), "spearman": Measured(ranked), "harmonic_mean": harmonic_mean(linear, ranked)}


def pearson(x: Floats, y: Floats) -> float:
    x, y = x / np.abs(x).max(), y / np.abs(y).max()
    x, y = x - x.mean(), y - y.mean()
    return min(max(float(x @ y) / math.sqrt(float(x @ x) * float(y @ y)), -1.0), 1.0)


def ranks(values: Floats) -> Floats:
    """From 1, with ties sharing their mean. SciPy's would cost a second to import."""
    _, places, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[places]


def roc_auc(labels: Floats, predictions: Floats) -> float:
    """The chance that a positive outranks a negative, ties counting a half."""
    positive = labels == 1
    positives, negatives = int(positive.sum()), int((~positive).sum())
    return float((ranks(predictions)[positive].sum() - positives * (positives + 1) / 2) / (positives * negatives))


def harmonic_means(pearson: Any, spearman: Any) -> Floats:
    """The plain mean where the signs differ."""
    total = np.asarray(pearson + spearman, np.float64)
    return np.asarray(
        np.divide(
            2 * pearson * spearman, total, out=np.array(total / 2), where=(pearson * spearman >= 0) & (total != 0)
        )
    )


def harmonic_mean(pearson: float, spearman: float) -> Measured:
    note = "Pearson and Spearman differ in sign, so this is their plain mean" if pearson * spearman < 0 else None
    return Measured(float(harmonic_means(pearson, spearman)), note=note)


def fisher_mean(correlations: Floats) -> Floats:
    """The mean along the first axis, through Fisher's z."""
    with np.errstate(all="ignore"):
        return np.asarray(np.tanh(np.arctanh(correlations).mean(axis=0)))


def _why_undefined(gold: Floats, predictions: Floats, binary: bool) -> str | None:
    if len(gold) < FEWEST_PAIRS:
        return f"fewer than {FEWEST_PAIRS} pairs"
    if overflowed := int((~np.isfinite(predictions)).sum()):
        return f"{overflowed} predictions overflow single precision"
    if is_constant(gold, np.float64):
        return "only one class" if binary else "constant gold"
    # All ties have a true AUC of 0.5, but no correlation.
    if not binary and is_constant(predictions, np.float32):
        return "constant predictions"
    return None


def is_constant(values: Floats, precision: type[np.floating]) -> bool:
    """Equal to within rounding: a correlation with rounding errors would look like a result."""
    values = values.astype(np.float64)
    return bool(np.ptp(values) <= 4 * np.finfo(precision).eps * np.abs(values).max())
