"""The metrics of tasks whose pairs belong together. Each takes a count for each unit, as a resample gives."""

from collections.abc import Callable
from typing import Any

import numpy as np

from icds_core.arrays import Floats, Ints

OfCounts = Callable[[Any], Floats]  # from (units, resamples) to a value for each resample, or NaN


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)


def average_precision(relevant: Floats, predictions: Floats) -> float:
    """Pairs that tie all take the last of their ranks, so a tie never flatters."""
    _, level = np.unique(-predictions, return_inverse=True)
    precisions = np.cumsum(np.bincount(level, relevant)) / np.cumsum(np.bincount(level))
    return float(precisions[level] @ relevant / relevant.sum())


def mean_average_precision(gold: Floats, predictions: Floats, units: Ints, count: int) -> OfCounts:
    """Over the units that have a relevant pair."""
    precisions, present, order = np.zeros(count), np.zeros(count), np.argsort(units, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(units[order])) + 1):
        if gold[rows].any():
            precisions[units[rows[0]]], present[units[rows[0]]] = average_precision(gold[rows], predictions[rows]), 1
    return lambda counts: _ratio(precisions @ counts, present @ counts)


def change(gold: Floats, predictions: Floats, units: Ints, count: int) -> OfCounts:
    """The uncentred correlation of the predicted with the rated change, over the units that have both their pairs."""
    order = np.argsort(units, kind="stable")
    second = np.flatnonzero(np.diff(units[order]) == 0) + 1
    before, after = order[second - 1], order[second]
    x, y = gold[after] - gold[before], predictions[after] - predictions[before]
    y[np.abs(y) <= 8 * np.finfo(np.float32).eps * np.abs(predictions).max(initial=0)] = 0  # rounding is no change
    xy, xx, yy = (np.bincount(units[after], terms, count) for terms in (x * y, x * x, y * y))
    return lambda counts: _ratio(xy @ counts, np.sqrt((xx @ counts) * (yy @ counts)))
