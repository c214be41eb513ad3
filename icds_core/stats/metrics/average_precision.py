"""Mean average precision, over the groups that have a relevant pair."""

import numpy as np

from icds_core.base.arrays import Floats
from icds_core.stats.bootstrap import Resamples, draws
from icds_core.stats.metrics.base import Metric, Observations, ratio, why_not_labels


def average_precision(relevant: Floats, predictions: Floats) -> tuple[float, Floats]:
    """Pairs that tie all take the last of their ranks, so a tie never flatters. Also gives each pair's influence."""
    _, level = np.unique(-predictions, return_inverse=True)
    hits, ranks = np.bincount(level, relevant), np.cumsum(np.bincount(level))
    precisions = np.cumsum(hits) / ranks
    value = float(precisions @ hits / hits.sum())
    # A pair is counted in the precision of every relevant pair from its own rank down.
    gain, loss = (np.cumsum((hits * terms / ranks)[::-1])[::-1][level] for terms in (1, precisions))
    return value, (relevant * (precisions[level] - value + gain) - loss) / hits.sum()


class MeanAveragePrecision(Metric):
    name, title = "map", "MAP"
    lowest = 0.0

    def why_undefined(self, rows: Observations) -> str | None:
        return why_not_labels(rows.gold) or ("the pairs have no groups" if np.bincount(rows.units).max() < 2 else None)

    def value(self, rows: Observations) -> float:
        precisions, relevant, _ = _by_unit(rows)
        return float(precisions[relevant > 0].mean())

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        precisions, relevant, _ = _by_unit(rows)
        present = (relevant > 0).astype(float)
        return np.concatenate(
            [ratio(precisions @ block, present @ block) for block in draws(rows.unit_count, resamples)]
        )

    def influence(self, rows: Observations) -> Floats:
        """A unit's own is put down to its relevant pairs."""
        precisions, relevant, influence = _by_unit(rows)
        size = np.count_nonzero(relevant)
        influence += rows.gold * ((precisions - precisions.sum() / size) / np.maximum(relevant, 1))[rows.units]
        return influence / size


def _by_unit(rows: Observations) -> tuple[Floats, Floats, Floats]:
    """Each unit's average precision and number of relevant pairs; and each pair's influence on the former."""
    gold, predictions, units, count = rows
    precisions, influence, order = np.zeros(count), np.zeros(len(gold)), np.argsort(units, kind="stable")
    for unit in np.split(order, np.flatnonzero(np.diff(units[order])) + 1):
        if gold[unit].any():
            precisions[units[unit[0]]], influence[unit] = average_precision(gold[unit], predictions[unit])
    return precisions, np.bincount(units, gold, count).astype(float), influence
