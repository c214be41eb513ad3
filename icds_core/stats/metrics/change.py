"""The uncentred correlation of the predicted with the rated change, over the units that have both their pairs."""

import numpy as np

from icds_core.base.arrays import Floats, Ints
from icds_core.stats.bootstrap import Resamples, draws
from icds_core.stats.metrics.base import Correlation, Observations, ratio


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
