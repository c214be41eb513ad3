"""The metrics of right and wrong answers."""

from typing import Any

import numpy as np
from numba import njit

from icds_core.base.arrays import Floats, Ints
from icds_core.stats.bootstrap import Resamples, by_prediction, draws, draws_in_order
from icds_core.stats.metrics.base import Metric, Observations, ranks, ratio, tie_levels, weight_below, why_not_labels


class Accuracy(Metric):
    name, title = "accuracy", "accuracy"
    lowest, chance = 0.0, 0.5
    counts = "question"

    def why_undefined(self, rows: Observations) -> str | None:
        return why_not_labels(rows.gold) or ("the pairs have no groups" if np.bincount(rows.units).max() < 2 else None)

    def value(self, rows: Observations) -> float:
        credits, asked = _right_by_unit(rows)
        return float(credits.sum() / asked.sum())

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        credits, asked = _right_by_unit(rows)
        return np.concatenate([ratio(credits @ block, asked @ block) for block in draws(rows.unit_count, resamples)])

    def influence(self, rows: Observations) -> Floats:
        """A question's own is shared among its pairs."""
        credits, asked = _right_by_unit(rows)
        of_units = asked * (credits - credits.sum() / asked.sum()) / asked.sum()
        return of_units[rows.units] / np.bincount(rows.units)[rows.units]


def _right_by_unit(rows: Observations) -> tuple[Floats, Floats]:
    """Each unit's credit, and 1 where it has a right pair."""
    gold, predictions, units, count = rows
    highest = np.full(count, -np.inf)
    np.maximum.at(highest, units, predictions)
    on_top = predictions == highest[units]
    credits = np.bincount(units, gold * on_top, count) / np.maximum(np.bincount(units, on_top, count), 1)
    return credits, (np.bincount(units, gold, count) > 0).astype(float)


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


class RocAuc(Metric):
    name, title = "roc_auc", "ROC-AUC"
    lowest, chance = 0.0, 0.5

    def why_undefined(self, rows: Observations) -> str | None:
        return why_not_labels(rows.gold)  # all ties have a true AUC of 0.5

    def value(self, rows: Observations) -> float:
        positive = rows.gold == 1
        positives, negatives = int(positive.sum()), int((~positive).sum())
        wins = ranks(rows.predictions)[positive].sum() - positives * (positives + 1) / 2
        return float(wins / (positives * negatives))

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        order, ends = by_prediction(rows.predictions)
        is_positive = rows.gold[order] == 1
        blocks = draws_in_order(rows.units[order].astype(np.int64), rows.unit_count, resamples)
        wins, positives, negatives = np.hstack([_wins(is_positive, places, ends, block) for places, block in blocks])
        return ratio(wins, positives * negatives)

    def influence(self, rows: Observations) -> Floats:
        labels, predictions = rows.gold, rows.predictions
        levels, positive = tie_levels(predictions), labels == 1
        beats, beaten_by = (
            weight_below(levels, ~positive / (~positive).sum()),
            1 - weight_below(levels, positive / positive.sum()),
        )
        auc = beats[positive].mean()
        return np.where(positive, (beats - auc) / positive.sum(), (beaten_by - auc) / (~positive).sum())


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
