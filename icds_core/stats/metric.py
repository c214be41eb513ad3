"""What every metric offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from icds_core.base.arrays import Floats, Ints
from icds_core.base.plugins import Plugin
from icds_core.datasets.dataset import FEWEST_PAIRS
from icds_core.stats.bootstrap import Resamples, draws

MOST_LEFT_OUT = 10_000  # rows, one at a time, for a metric that has no formula for their influence


@dataclass(frozen=True)
class Measured:
    value: float | None
    null_reason: str | None = None
    note: str | None = None
    low: float | None = None  # of the interval
    high: float | None = None
    resampled: Floats | None = field(default=None, compare=False, repr=False)  # the values that it rests on
    unit: str | None = None  # what was resampled
    widening: float | None = None  # None where no text is shared
    flag: str | None = None  # one of INTERVAL_FLAGS


@dataclass(frozen=True)
class Observations:
    """A system's predictions beside the gold scores. Their resamples may be asked for a few at a time."""

    gold: Floats
    predictions: Floats  # in double precision
    units: Ints  # the number of what each row is resampled with
    unit_count: int  # in the whole dataset

    @cached_property
    def centred(self) -> tuple[Floats, Floats]:
        return centred(self.gold), centred(self.predictions)

    @cached_property
    def by_prediction(self) -> tuple[Ints, Ints, Ints, Ints]:
        """The rows in order, with the levels of their gold scores and their units; and where each run of ties ends."""
        order = np.argsort(self.predictions)
        ends = np.append(np.flatnonzero(np.diff(self.predictions[order])) + 1, len(order))
        return order, tie_levels(self.gold)[order], self.units[order].astype(np.int64, copy=False), ends

    @cached_property
    def levels(self) -> Ints:
        """The `tie_levels` of the gold scores, and those of the predictions."""
        order, of_gold, _, ends = self.by_prediction
        levels = np.empty((2, len(order)), np.int64)
        levels[0, order], levels[1, order] = of_gold, np.arange(len(ends)).repeat(np.diff(ends, prepend=0))
        return levels


class Metric(ABC):
    """Higher is better. A metric is an instance of a subclass that gives `value`, listed in METRICS.

    That is enough for its intervals and tests. Giving `resampled` and `influence` too makes them quicker.
    """

    name: str  # in the tables
    title: str  # over a column
    long_title: str | None = None  # in a sentence
    lowest: float | None = None  # if it runs from there to 1
    chance = 0.0
    counts = "pair"  # what its `n` counts: pairs, or the questions that they make up
    is_correlation = False  # so that means go through Fisher's z
    parts: tuple["Metric", ...] = ()  # of a harmonic mean, whose resamples and influences are worked out from theirs
    plugin: Plugin | None = None

    def __eq__(self, other: object) -> bool:
        """A copy that has travelled to a worker is still the metric that is listed there."""
        return type(other) is type(self) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    @abstractmethod
    def value(self, rows: Observations) -> float:
        """NaN where it has none."""

    def why_undefined(self, rows: Observations) -> str | None:
        """Beside too few pairs, and predictions that are not finite."""
        return None

    def resampled(self, rows: Observations, resamples: Resamples) -> Floats:
        """Its value in each resample of the units."""
        counts = (column[rows.units] for block in draws(rows.unit_count, resamples) for column in block.T)
        return np.array([self._of(rows, np.repeat(np.arange(len(drawn)), drawn)) for drawn in counts])

    def influence(self, rows: Observations) -> Floats | None:
        """How fast it moves with each row's weight; these add up to zero. None if that cannot be told."""
        if len(every := np.arange(len(rows.gold))) > MOST_LEFT_OUT:
            return None
        without = np.array([self._of(rows, np.delete(every, row)) for row in every])
        return np.nan_to_num(np.nanmean(without) - without) if np.isfinite(without).any() else None

    def _of(self, rows: Observations, places: Ints) -> float:
        some = Observations(rows.gold[places], rows.predictions[places], rows.units[places], rows.unit_count)
        return np.nan if len(places) < FEWEST_PAIRS or self.why_undefined(some) else self.value(some)


class Correlation(Metric):
    lowest = -1.0
    is_correlation = True

    def why_undefined(self, rows: Observations) -> str | None:
        if is_constant(rows.gold, np.float64):
            return "constant gold"
        return "constant predictions" if is_constant(rows.predictions, np.float32) else None


def centred(values: Floats) -> Floats:
    """And scaled, so that no square overflows."""
    scaled = values / np.abs(values).max()
    return np.asarray(scaled - scaled.mean())


def tie_levels(values: Floats) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def weight_below(levels: Ints, weights: Floats | None = None) -> Floats:
    """For each row, the weight of the rows below it, and half that of its own level. By default each row weighs 1."""
    totals = np.bincount(levels, weights)
    return (np.cumsum(totals) - totals / 2)[levels]


def ranks(values: Floats) -> Floats:
    """From 1, with ties sharing their mean."""
    return weight_below(tie_levels(values)) + 0.5


def is_constant(values: Floats, precision: type[np.floating]) -> bool:
    """Equal to within rounding: a correlation with rounding errors would look like a result."""
    values = values.astype(np.float64)
    return bool(np.ptp(values) <= 4 * np.finfo(precision).eps * np.abs(values).max())
