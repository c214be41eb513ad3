"""Spearman's correlation."""

from typing import Any

import numpy as np
from numba import njit

from icds_core.base.arrays import Floats, Ints
from icds_core.stats.bootstrap import Resamples, by_prediction, correlation_of_sums, draws_in_order
from icds_core.stats.influence import standardised, tie_levels, weight_below
from icds_core.stats.metrics.base import Correlation, Observations, ranks
from icds_core.stats.metrics.pearson import on_pearson, pearson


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
