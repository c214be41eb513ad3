"""ROC-AUC: the chance that a positive outranks a negative, ties counting a half."""

from typing import Any

import numpy as np
from numba import njit

from icds_core.base.arrays import Floats, Ints
from icds_core.stats.bootstrap import Resamples, by_prediction, draws_in_order
from icds_core.stats.influence import tie_levels, weight_below
from icds_core.stats.metrics.base import Metric, Observations, ranks, ratio, why_not_labels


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
