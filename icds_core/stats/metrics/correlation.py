"""The metrics of graded ratings."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from icds_core.base.arrays import Floats, Ints
from icds_core.stats.bootstrap import Resamples, by_prediction, correlation_of_sums, draws, draws_in_order
from icds_core.stats.metrics.base import Correlation, Observations, ranks, ratio, standardised, tie_levels, weight_below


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


class Spearman(Correlation):
    name, title = "spearman", "Spearman"

    def value(self, rows: Observations) -> float:
        return pearson(ranks(rows.gold), ranks(rows.predictions))

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        """Each resample is ranked anew."""
        gold, predictions, units, count = rows
        order, ends = by_prediction(predictions)
        levels, level = np.unique(gold[order], return_inverse=True)
        values = []
        for places, block in draws_in_order(units[order].astype(np.int64), count, resamples, len(levels)):
            midranks, xx = _midranks(level, len(levels), places, block)
            total, yy, xy = _rank_sums(level, places, ends, block, midranks)
            values.append(correlation_of_sums(total, total * total / 2, total * total / 2, xx, yy, xy))
        return np.concatenate(values)

    def influence(self, rows: Observations) -> Floats:
        """Pearson's on the ranks, and then a row also lifts the rank of every row above it."""
        gold, predictions = rows.gold, rows.predictions
        levels = tie_levels(gold), tie_levels(predictions)
        ranked = [weight_below(side, np.ones(len(gold))) for side in levels]
        (x, x_spread), (y, y_spread) = map(standardised, ranked)
        r = (x * y).mean()
        by_rank = (y - r * x) / x_spread, (x - r * y) / y_spread  # each adds up to zero, so above is minus below
        return on_pearson(*ranked) - (weight_below(levels[0], by_rank[0]) + weight_below(levels[1], by_rank[1])) / len(
            x
        )


@njit(cache=True, nogil=True)
def _midranks(level: Ints, levels: int, units: Ints, counts: Any) -> Any:
    """The middle of each level's run in each resample, where the first row runs from 0 to 1; and Σx² of those ranks."""
    width = counts.shape[1]
    table, below, xx = np.zeros((levels, width)), np.zeros(width), np.zeros(width)
    for row in range(len(level)):
        sums, drawn = table[level[row]], counts[units[row]]
        for at in range(width):
            sums[at] += drawn[at]
    for place in range(levels):
        sums = table[place]
        for at in range(width):
            size = sums[at]
            sums[at] = rank = below[at] + size / 2
            xx[at] += size * rank * rank
            below[at] += size
    return table, xx


@njit(cache=True, nogil=True)
def _rank_sums(level: Ints, units: Ints, ends: Ints, counts: Any, ranks: Any) -> Any:
    """Σ1, Σy² and Σxy, where x is the rank of a row's level, and y the middle of the row's own run."""
    width, start = counts.shape[1], 0
    total, yy, xy, size, run = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    for end in ends:
        for row in range(start, end):
            drawn, rank_of = counts[units[row]], ranks[level[row]]
            for at in range(width):
                size[at] += drawn[at]
                run[at] += drawn[at] * rank_of[at]
        for at in range(width):
            rank = total[at] + size[at] / 2
            yy[at] += size[at] * rank * rank
            xy[at] += run[at] * rank
            total[at] += size[at]
            size[at] = run[at] = 0
        start = end
    return total, yy, xy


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


class Change(Correlation):
    name, title, long_title = "change", "change", "correlation of the change"

    def why_undefined(self, rows: Observations) -> str | None:
        if np.bincount(rows.units).max() > 2:
            return "a group has more than two pairs"
        *_, rated, predicted = _changes(rows)
        return None if rated.any() and predicted.any() else super().why_undefined(rows) or "no change is predicted"

    def value(self, rows: Observations) -> float:
        *_, x, y = _changes(rows)
        return float(x @ y / np.sqrt((x @ x) * (y @ y)))

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        _, after, x, y = _changes(rows)
        xy, xx, yy = (np.bincount(rows.units[after], terms, rows.unit_count) for terms in (x * y, x * x, y * y))
        return np.concatenate(
            [ratio(xy @ each, np.sqrt((xx @ each) * (yy @ each))) for each in draws(rows.unit_count, resamples)]
        )

    def influence(self, rows: Observations) -> Floats:
        before, after, x, y = _changes(rows)
        x, y, influence = x / np.linalg.norm(x), y / np.linalg.norm(y), np.zeros(len(rows.gold))
        influence[before] = influence[after] = (x * y - (x @ y) * (x * x + y * y) / 2) / 2
        return influence


def _changes(rows: Observations) -> tuple[Ints, Ints, Floats, Floats]:
    """Each unit's two rows, and the rated and the predicted change between them."""
    gold, predictions, units, _ = rows
    order = np.argsort(units, kind="stable")
    second = np.flatnonzero(np.diff(units[order]) == 0) + 1
    before, after = order[second - 1], order[second]
    x, y = gold[after] - gold[before], predictions[after] - predictions[before]
    y[np.abs(y) <= 8 * np.finfo(np.float32).eps * np.abs(predictions).max(initial=0)] = 0  # rounding is no change
    return before, after, x, y
