"""The metrics, and which one a name stands for: one of ours, or a user's."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import njit

from icds_core.base.arrays import Floats, Ints
from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.plugins import Plugin, installed_names
from icds_core.stats.bootstrap import Resamples, over_draws
from icds_core.stats.metric import Correlation, Metric, Observations, centred, tie_levels, weight_below
from icds_core.stats.names import AGREEMENT, FISHER_MEAN, IN_BOUND, ON_RATINGS

if TYPE_CHECKING:
    from icds_core.catalog.finder import Finder


def pearson(x: Floats, y: Floats) -> float:
    """SciPy's takes a second to import."""
    return _cosine(centred(x), centred(y))


def _cosine(x: Floats, y: Floats) -> float:
    return min(max(float(x @ y) / math.sqrt(float(x @ x) * float(y @ y)), -1.0), 1.0)


def _influence_on_cosine(x: Floats, y: Floats) -> Floats:
    x, y = x / np.linalg.norm(x), y / np.linalg.norm(y)
    return np.asarray(x * y - (x @ y) * (x * x + y * y) / 2)


def _correlation_of_sums(total: Any, x: Any, y: Any, xx: Floats, yy: Floats, xy: Floats) -> Floats:
    """NaN where a resample is constant."""
    with np.errstate(all="ignore"):
        spreads = xx - x * x / total, yy - y * y / total
        varies = (spreads[0] > 1e-11 * xx) & (spreads[1] > 1e-11 * yy)
        return np.where(varies, np.clip((xy - x * y / total) / np.sqrt(spreads[0] * spreads[1]), -1, 1), np.nan)


class Pearson(Correlation):
    name, title = "pearson", "Pearson"

    def value(self, rows: Observations) -> float:
        return _cosine(*rows.centred)

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        return _correlation_of_sums(*_resampled_moments(*rows.centred, rows.units, rows, resamples))

    def influence(self, rows: Observations) -> Floats:
        return _influence_on_cosine(*rows.centred)


def _resampled_moments(x: Floats, y: Floats, units: Ints, rows: Observations, resamples: Resamples) -> Floats:
    """Σ1, Σx, Σy, Σx², Σy² and Σxy in each resample."""
    return over_draws(partial(_moments, x, y, units.astype(np.int64, copy=False)), rows.unit_count, resamples)


@njit(cache=True, nogil=True)
def _moments(x: Floats, y: Floats, units: Ints, counts: Any) -> Any:
    """A matrix product would do, but its last digits depend on how the resamples are shared among workers."""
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
        return pearson(*map(weight_below, rows.levels))

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        total, xx, yy, xy = _run_by_prediction(_rank_sums, rows, resamples)
        return _correlation_of_sums(total, total * total / 2, total * total / 2, xx, yy, xy)

    def influence(self, rows: Observations) -> Floats:
        """Pearson's on the ranks, and then a row also lifts the rank of every row above it."""
        of_gold, of_predictions = rows.levels
        x, y = (weight_below(levels) - len(levels) / 2 for levels in (of_gold, of_predictions))
        # How the correlation moves with each rank. These add up to zero, so the sum above a row is minus that below.
        by_x, by_y = y - x * (x @ y) / (x @ x), x - y * (x @ y) / (y @ y)
        lifts = (weight_below(of_gold, by_x) + weight_below(of_predictions, by_y)) / math.sqrt((x @ x) * (y @ y))
        return _influence_on_cosine(x, y) - lifts


def _run_by_prediction(kernel: Any, rows: Observations, resamples: Resamples) -> Floats:
    """Gives a kernel each block of counts, and the rest of `by_prediction`."""
    (_, levels, units, ends), places = rows.by_prediction, np.arange(len(rows.gold))

    def of_block(counts: Any) -> Any:
        if len(units) <= 2 * rows.unit_count:  # the counts too are put in order, or the loops would wait for the memory
            return kernel(counts.take(units, axis=0), levels, places, ends)
        return kernel(counts, levels, units, ends)

    return over_draws(of_block, rows.unit_count, resamples, int(levels.max()) + 1)


def _rank_sums(counts: Any, levels: Ints, units: Ints, ends: Ints) -> Any:
    """Σ1, Σx², Σy² and Σxy of the ranks within each resample. As one kernel, it takes half as long again."""
    midranks, xx = _midranks(levels, int(levels.max()) + 1, units, counts)
    total, yy, xy = _sums_of_runs(levels, units, ends, counts, midranks)
    return total, xx, yy, xy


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
def _sums_of_runs(level: Ints, units: Ints, ends: Ints, counts: Any, ranks: Any) -> Any:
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


def harmonic_mean(linear: Any, ranked: Any) -> Floats:
    """Or the plain mean, where the signs differ."""
    total, product = np.asarray(linear + ranked, np.float64), linear * ranked
    return np.asarray(np.divide(2 * product, total, out=np.array(total / 2), where=(product >= 0) & (total != 0)))


class HarmonicMean(Correlation):
    name, title, long_title = "harmonic_mean", "harmonic", "harmonic mean"
    parts = (Pearson(), Spearman())

    def value(self, rows: Observations) -> float:
        return float(harmonic_mean(*(part.value(rows) for part in self.parts)))


class Change(Correlation):
    name, title, long_title = "change", "change", "correlation of the change"

    def why_undefined(self, rows: Observations) -> str | None:
        if np.bincount(rows.units).max() > 2:
            return "a group has more than two pairs"
        *_, rated, predicted = _changes(rows)
        return None if rated.any() and predicted.any() else super().why_undefined(rows) or "no change is predicted"

    def value(self, rows: Observations) -> float:
        *_, x, y = _changes(rows)
        return _cosine(x, y)

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        _, after, x, y = _changes(rows)
        sums = _resampled_moments(x, y, rows.units[after], rows, resamples)
        return _correlation_of_sums(1, 0, 0, *sums[3:])  # it is not centred

    def influence(self, rows: Observations) -> Floats:
        (before, after, x, y), influence = _changes(rows), np.zeros(len(rows.gold))
        influence[before] = influence[after] = _influence_on_cosine(x, y) / 2
        return influence


def _changes(rows: Observations) -> tuple[Ints, Ints, Floats, Floats]:
    """Each unit's two rows, and the rated and the predicted change between them."""
    gold, predictions, units = rows.gold, rows.predictions, rows.units
    order = np.argsort(units, kind="stable")
    second = np.flatnonzero(np.diff(units[order]) == 0) + 1
    before, after = order[second - 1], order[second]
    x, y = gold[after] - gold[before], predictions[after] - predictions[before]
    y[np.abs(y) <= 8 * np.finfo(np.float32).eps * np.abs(predictions).max(initial=0)] = 0  # rounding is no change
    return before, after, x, y


def _why_not_labels(gold: Floats) -> str | None:
    if not np.isin(gold, (0, 1)).all():
        return "the gold scores are not all 0 or 1"
    return "only one class" if gold.min() == gold.max() else None


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)


class RocAuc(Metric):
    name, title = "roc_auc", "ROC-AUC"
    lowest, chance = 0.0, 0.5

    def why_undefined(self, rows: Observations) -> str | None:
        return _why_not_labels(rows.gold)  # all ties have a true AUC of 0.5

    def value(self, rows: Observations) -> float:
        positive = rows.gold == 1
        wins = weight_below(rows.levels[1], 1 - rows.gold)[positive].sum()
        return float(wins / (positive.sum() * (~positive).sum()))

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        wins, positives, negatives = _run_by_prediction(_wins, rows, resamples)
        return _ratio(wins, positives * negatives)

    def influence(self, rows: Observations) -> Floats:
        levels, positive, negative = rows.levels[1], rows.gold == 1, rows.gold == 0
        beats = weight_below(levels, negative / negative.sum())
        beaten_by = 1 - weight_below(levels, positive / positive.sum())
        auc = beats[positive].mean()
        return np.where(positive, (beats - auc) / positive.sum(), (beaten_by - auc) / negative.sum())


@njit(cache=True, nogil=True)
def _wins(counts: Any, positive: Ints, units: Ints, ends: Ints) -> Any:
    """How often a positive outranks a negative, a tie counting a half; and how many there are of each."""
    width, start = counts.shape[1], 0
    wins, positives, below = np.zeros(width), np.zeros(width), np.zeros(width, np.int32)
    for end in ends:
        for step in range(3):  # a run's positives meet the negatives before and after its own join them
            for row in range(start, end):
                drawn = counts[units[row]]
                if step == 1 and not positive[row]:
                    for at in range(width):
                        below[at] += drawn[at]
                elif step != 1 and positive[row]:
                    for at in range(width):
                        wins[at] += 0.5 * drawn[at] * below[at]
                        positives[at] += 0.5 * drawn[at]
        start = end
    return wins, positives, below


class _MeanOverGroups(Metric):
    """The mean of a score that each unit gets, over the units that have a right pair."""

    lowest = 0.0

    @abstractmethod
    def scores(self, rows: Observations) -> Floats:
        """Of each unit; zero for one with no right pair."""

    def why_undefined(self, rows: Observations) -> str | None:
        return _why_not_labels(rows.gold) or ("the pairs have no groups" if np.bincount(rows.units).max() < 2 else None)

    def value(self, rows: Observations) -> float:
        return float(self.scores(rows)[_right_pairs(rows) > 0].mean())

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        asked = np.flatnonzero(_right_pairs(rows))
        scores = self.scores(rows)[asked]
        count, total, *_ = _resampled_moments(scores, scores, asked, rows, resamples)
        return _ratio(total, count)


def _right_pairs(rows: Observations) -> Floats:
    return np.bincount(rows.units, rows.gold, rows.unit_count).astype(float)


class Accuracy(_MeanOverGroups):
    name, title = "accuracy", "accuracy"
    chance, counts = 0.5, "question"

    def scores(self, rows: Observations) -> Floats:
        gold, predictions, units, count = rows.gold, rows.predictions, rows.units, rows.unit_count
        highest = np.full(count, -np.inf)
        np.maximum.at(highest, units, predictions)
        on_top = predictions == highest[units]
        return np.bincount(units, gold * on_top, count) / np.maximum(np.bincount(units, on_top, count), 1)

    def influence(self, rows: Observations) -> Floats:
        """A question's own is shared among its pairs."""
        scores, asked = self.scores(rows), _right_pairs(rows) > 0
        of_units = asked * (scores - scores[asked].mean()) / asked.sum()
        return np.asarray(of_units[rows.units] / np.bincount(rows.units)[rows.units])


class MeanAveragePrecision(_MeanOverGroups):
    name, title = "map", "MAP"

    def scores(self, rows: Observations) -> Floats:
        return _average_precisions(rows)[0]

    def influence(self, rows: Observations) -> Floats:
        """A unit's own is put down to its relevant pairs."""
        (precisions, influence), relevant = _average_precisions(rows), _right_pairs(rows)
        size = np.count_nonzero(relevant)
        influence += rows.gold * ((precisions - precisions.sum() / size) / np.maximum(relevant, 1))[rows.units]
        return influence / size


def _average_precisions(rows: Observations) -> tuple[Floats, Floats]:
    """Of each unit, and each pair's influence on it. Ties all take the last of their ranks, so they never flatter."""
    gold, predictions, units, count = rows.gold, rows.predictions, rows.units, rows.unit_count
    values, influence, order = np.zeros(count), np.zeros(len(gold)), np.argsort(units, kind="stable")
    for pairs in np.split(order, np.flatnonzero(np.diff(units[order])) + 1):
        if not (relevant := gold[pairs]).any():
            continue
        level = tie_levels(-predictions[pairs])
        hits, places = np.bincount(level, relevant), np.cumsum(np.bincount(level))
        precisions = np.cumsum(hits) / places
        values[units[pairs[0]]] = value = precisions @ hits / hits.sum()
        # A pair is counted in the precision of every relevant pair from its own rank down.
        gain, loss = (np.cumsum((hits * terms / places)[::-1])[::-1][level] for terms in (1, precisions))
        influence[pairs] = (relevant * (precisions[level] - value + gain) - loss) / hits.sum()
    return values, influence


class PluginMetric(Metric):
    plugin: Plugin

    def __init__(self, plugin: Plugin) -> None:
        self.name = self.title = plugin.label
        self.plugin = plugin

    def value(self, rows: Observations) -> float:
        with self.plugin.running(), np.errstate(all="ignore"):
            value = np.asarray(self.plugin.function()(rows.gold.copy(), rows.predictions.copy()), np.float64)
        if value.size != 1:
            raise IcdsError(f"The metric {self.name} must return one number, not shape {value.shape}.")
        return value.item() if np.isfinite(value.item()) else np.nan


METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (Pearson(), Spearman(), HarmonicMean(), RocAuc(), MeanAveragePrecision(), Change(), Accuracy())
}
_ENDINGS = {ON_RATINGS: " on single ratings", FISHER_MEAN: ", Fisher mean of the subsets"}


def find_metrics(names: Iterable[str], finder: "Finder") -> tuple[Metric, ...]:
    def find(name: str) -> Metric:
        if name in METRICS:
            return METRICS[name]
        if plugin := finder.plugin(name, "metrics"):
            return PluginMetric(plugin.loaded())
        raise unknown_name("metric", name, [*METRICS, *installed_names("metrics")], "Your own is written file.py:name.")

    return tuple(map(find, dict.fromkeys(names)))


def without_ending(name: str) -> str:
    """The metric behind a name in the tables."""
    return name.removesuffix(ON_RATINGS).removesuffix(FISHER_MEAN)


def is_score(name: str) -> bool:
    """Whether it says how good a system is, and so can be chosen by."""
    return name not in (AGREEMENT, IN_BOUND)


def is_correlation(name: str) -> bool:
    return name == AGREEMENT or getattr(METRICS.get(without_ending(name)), "is_correlation", False)


def counted_by(name: str) -> str:
    """What the `n` of its rows counts."""
    return METRICS[name].counts if name in METRICS else "pair"


def column_title(name: str) -> str:
    return METRICS[name].title if name in METRICS else name


def metric_title(name: str) -> str:
    bare = without_ending(name)
    if metric := METRICS.get(bare):
        return (metric.long_title or metric.title) + _ENDINGS.get(name.removeprefix(bare), "")
    return name if is_score(name) else name.replace("_", " ")


def is_plain_score(name: str) -> bool:
    return is_score(name) and without_ending(name) == name
