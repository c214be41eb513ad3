"""The bootstrap. A resample is a count for each unit, so nothing is copied or sorted again, and many go at once.

The counts depend only on the number of units. So all systems meet the same resamples, and their differences are paired.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numba import njit
from scipy import special

from icds_core.arrays import Floats, Ints

SEED = 0
LEVEL = 0.95
FEWEST_UNITS = 10  # with fewer, resampling says too little
_VALUES_AT_A_TIME = 4_000_000


@lru_cache(maxsize=48)
def _block(units: int, number: int) -> Any:
    """How often each unit is drawn, in each of some resamples: shape (units, resamples)."""
    random, width = np.random.default_rng([SEED, number]), int(np.clip(_VALUES_AT_A_TIME // units, 8, 250))
    return np.stack(
        [np.bincount(random.integers(units, size=units), minlength=units).astype(np.uint8) for _ in range(width)], 1
    )


def draws(units: int, resamples: int, rows: int = 1) -> Iterator[Any]:
    """The counts, in blocks that are narrow enough for a table of `rows` by their width."""
    number, most = 0, max(8, _VALUES_AT_A_TIME // rows)
    while resamples > 0:
        block = _block(units, number)[:, :resamples]
        yield from (np.ascontiguousarray(block[:, start : start + most]) for start in range(0, block.shape[1], most))
        number, resamples = number + 1, resamples - block.shape[1]


def _correlation(total: Floats, x: Floats, y: Floats, xx: Floats, yy: Floats, xy: Floats) -> Floats:
    """From weighted sums; NaN where a resample is constant."""
    with np.errstate(all="ignore"):
        spreads = xx - x * x / total, yy - y * y / total
        varies = (spreads[0] > 1e-11 * xx) & (spreads[1] > 1e-11 * yy)
        return np.where(varies, np.clip((xy - x * y / total) / np.sqrt(spreads[0] * spreads[1]), -1, 1), np.nan)


def pearson(gold: Floats, predictions: Floats, units: Ints, count: int, resamples: int) -> Floats:
    """One value for each resample. Row `i` belongs to unit `units[i]`, of `count` in all."""
    x, y = (values - values.mean() for values in (gold / np.abs(gold).max(), predictions / np.abs(predictions).max()))
    sums = np.stack([np.bincount(units, terms, count) for terms in (np.ones(len(x)), x, y, x * x, y * y, x * y)])
    return np.concatenate([_correlation(*(sums @ block.astype(np.float64))) for block in draws(count, resamples)])


def _by_prediction(predictions: Floats) -> tuple[Ints, Ints]:
    """The rows in order, and where each run of ties ends."""
    order = np.argsort(predictions, kind="stable")
    return order, np.append(np.flatnonzero(np.diff(predictions[order])) + 1, len(order))


def spearman(gold: Floats, predictions: Floats, units: Ints, count: int, resamples: int) -> Floats:
    """Each resample is ranked anew."""
    order, ends = _by_prediction(predictions)
    levels, level = np.unique(gold[order], return_inverse=True)
    units, values = units[order].astype(np.int64), []
    for block in draws(count, resamples, len(levels)):
        ranks, xx = _midranks(level, len(levels), units, block)
        total, yy, xy = _rank_sums(level, units, ends, block, ranks)
        values.append(_correlation(total, total * total / 2, total * total / 2, xx, yy, xy))
    return np.concatenate(values)


def roc_auc(labels: Floats, predictions: Floats, units: Ints, count: int, resamples: int) -> Floats:
    order, ends = _by_prediction(predictions)
    rows = labels[order] == 1, units[order].astype(np.int64), ends
    wins, positives, negatives = np.hstack([_wins(*rows, block) for block in draws(count, resamples)])
    return np.divide(wins, positives * negatives, out=np.full(resamples, np.nan), where=positives * negatives > 0)


@njit(cache=True, nogil=True)
def _midranks(level: Ints, levels: int, units: Ints, counts: Any) -> Any:
    """The middle of each level's run in each resample, where the first row runs from 0 to 1; and Σx² of those ranks."""
    width = counts.shape[1]
    table, below, xx = np.zeros((levels, width)), np.zeros(width), np.zeros(width)
    for row in range(len(level)):
        own, drawn = table[level[row]], counts[units[row]]
        for at in range(width):
            own[at] += drawn[at]
    for place in range(levels):
        own = table[place]
        for at in range(width):
            size = own[at]
            own[at] = rank = below[at] + size / 2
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
            drawn, own = counts[units[row]], ranks[level[row]]
            for at in range(width):
                size[at] += drawn[at]
                run[at] += drawn[at] * own[at]
        for at in range(width):
            rank = total[at] + size[at] / 2
            yy[at] += size[at] * rank * rank
            xy[at] += run[at] * rank
            total[at] += size[at]
            size[at] = run[at] = 0
        start = end
    return total, yy, xy


@njit(cache=True, nogil=True)
def _wins(positive: Any, units: Ints, ends: Ints, counts: Any) -> Any:
    """How often a positive outranks a negative, a tie counting a half; and how many there are of each."""
    width, start = counts.shape[1], 0
    sums, below = np.zeros((3, width)), np.zeros(width, np.int32)
    for end in ends:
        for step in range(3):  # a run's positives meet the negatives before and after its own join them
            for row in range(start, end):
                if positive[row] != (step == 1):
                    drawn = counts[units[row]]
                    if step == 1:
                        for at in range(width):
                            below[at] += drawn[at]
                    else:
                        for at in range(width):
                            sums[0, at] += 0.5 * drawn[at] * below[at]
                            sums[1, at] += 0.5 * drawn[at]
        start = end
    sums[2] = below
    return sums


def usable(values: Floats, units: int) -> Floats | None:
    """The resamples that have a value, or None if there are too few of them or of the units."""
    finite = values[np.isfinite(values)]
    return finite if units >= FEWEST_UNITS and 2 * len(finite) > len(values) else None


def percentile_interval(values: Floats, units: int) -> tuple[float, float]:
    """Hesterberg's expanded percentile interval: the plain one is too narrow for few units, as z is beside t."""
    tail = special.ndtr(np.sqrt(units / (units - 1)) * special.stdtrit(units - 1, (1 - LEVEL) / 2))
    low, high = np.quantile(values, [tail, 1 - tail])
    return float(low), float(high)


def p_value(differences: Floats, units: int) -> float:
    """Two-tailed: the level at which `percentile_interval` would just reach zero.

    If no resample reaches zero, their mean and spread say how far off it is. Else the number of resamples would set a
    floor, at which a correction for many tests could find nothing.
    """
    beyond = min((differences <= 0).sum(), (differences >= 0).sum())
    z = special.ndtri(min((beyond + 1) / (len(differences) + 1), 0.5))
    if not beyond:
        z = min(z, -abs(differences.mean()) / max(differences.std(), 1e-12))
    return float(2 * special.stdtr(units - 1, z * np.sqrt((units - 1) / units)))
