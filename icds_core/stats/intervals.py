"""A score's 95% interval, with a note of what it rests on."""

from dataclasses import replace
from typing import cast

import numpy as np

from icds_core.base.arrays import Floats
from icds_core.datasets.dataset import Dataset
from icds_core.stats import bootstrap
from icds_core.stats.estimators import Estimator
from icds_core.stats.metrics.base import Measured, Metric
from icds_core.stats.metrics.registry import METRICS
from icds_core.stats.names import INTERVAL_NOTE, method_of
from icds_core.stats.shared_texts import shared_texts

RESAMPLES = 1_000
_INSIDE = 1 - 1e-12


def unit_of(dataset: Dataset) -> str:
    """What the bootstrap draws."""
    return "questions" if dataset.has_questions else "groups" if dataset.items["group"].count() else "pairs"


def influences_on(metric: Metric, *estimators: Estimator) -> tuple[list[Floats], str | None]:
    """Where the metric's own cannot be told, those on Pearson's correlation stand in; and then a note that says so."""
    found = [each for each in (estimator.influence(metric) for estimator in estimators) if each is not None]
    if len(found) == len(estimators):
        return found, None
    stand_in = METRICS["pearson"]
    found = [
        np.zeros(len(each.items)) if each.measured(stand_in).value is None else cast("Floats", each.influence(stand_in))
        for each in estimators
    ]
    return found, "the widening is that of Pearson's correlation"


def widening_of(estimator: Estimator, metric: Metric) -> tuple[float | None, str | None]:
    """None where no text is shared; and a note."""
    if not (shared := shared_texts(estimator.dataset, estimator.items)):
        return None, None
    (influence,), note = influences_on(metric, estimator)
    return shared.widening(influence), note


def estimated(estimator: Estimator, metric: Metric) -> Measured:
    """The metric with its interval."""
    measured = estimator.measured(metric)
    if measured.value is None:
        return measured
    resampled, (widening, note) = estimator.resampled(metric, RESAMPLES), widening_of(estimator, metric)
    units, unit = estimator.distinct_units, unit_of(estimator.dataset)
    measured = replace(measured, note=note or measured.note, resampled=resampled)
    return with_interval(measured, resampled, units, unit, widening, metric.lowest)


def with_interval(
    measured: Measured, resampled: Floats, units: int, unit: str, widening: float | None, lowest: float | None
) -> Measured:
    """The metric runs from `lowest` to 1, if its range is known."""
    assert measured.value is not None
    values, flag = bootstrap.usable(resampled, units), None
    if values is None and lowest is None:
        return replace(measured, note="too few independent rows to resample, so there is no interval")
    low, high = (lowest or 0.0, 1.0) if values is None else bootstrap.percentile_interval(values, units)
    if values is None:
        flag, widening = "too few independent rows to resample, so the interval is the whole range", None
    elif high - low < 1e-9:
        flag = "every resample gives this value, so the interval understates the doubt"
    low, high = min(low, measured.value), max(high, measured.value)
    if widening:
        low, high = widened(low, measured.value, high, widening, lowest)
    note = "; ".join(filter(None, (measured.note, flag, INTERVAL_NOTE + method_of(unit, [widening]))))
    return replace(measured, low=low, high=high, note=note)


def widened(low: float, value: float, high: float, factor: float, lowest: float | None) -> tuple[float, float]:
    """On the scale of Fisher's z, so that the ends stay within the metric's range."""
    if lowest is None:
        return value + factor * (low - value), value + factor * (high - value)
    middle, half = (1 + lowest) / 2, (1 - lowest) / 2
    z = np.arctanh(np.clip((np.array([low, value, high]) - middle) / half, -_INSIDE, _INSIDE))
    ends = middle + half * np.tanh(z[1] + factor * (z - z[1]))
    return min(low, float(ends[0])), max(high, float(ends[2]))
