"""Bootstrap intervals and paired tests, widened where pairs share texts.

The bootstrap takes its units to be independent. The dyadic variance (Aronow, Samii and Assenova 2015) also adds up the
products of the influences of all pairs that share a text. Intervals and tests are widened by the ratio of the two.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TypeVar

import numpy as np
from scipy import sparse, special

from icds_core.base.arrays import Floats, Ints, renumber
from icds_core.datasets.dataset import Dataset
from icds_core.stats import bootstrap
from icds_core.stats.bootstrap import LEVEL
from icds_core.stats.estimators import Estimator, Scorer
from icds_core.stats.metric import Metric, is_constant
from icds_core.stats.metrics import METRICS, pearson

T = TypeVar("T")
RESAMPLES = 1_000
MOST_LINKS = 20_000_000  # between questions, that are listed one by one
_INSIDE = 1 - 1e-12
_ROUNDING = 1e-5  # of a score: as far as predictions in single precision may move it


def t_quantile(degrees_of_freedom: float) -> float:
    return float(special.stdtrit(degrees_of_freedom, (1 + LEVEL) / 2))


def _numbered(*keys: Ints) -> Ints:
    """Rows that are equal in all the keys get one number."""
    numbers: Ints = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        numbers = numbers * (int(key.max(initial=0)) + 1) + key
        numbers = renumber(numbers, int(numbers.max(initial=0)) + 1)[1]
    return numbers.astype(np.int32)


def _sums(members: Ints, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
    """Of each series of `values`, within each set. `members` has the set of each of `rows`."""
    return np.stack([np.bincount(members, series[rows]) for series in values])


def _products(members: Ints, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
    return (sums := _sums(members, values, rows)) @ sums.T


class SharedTexts:
    """The links among some pairs. `pairs` has the numbers of each one's two texts, and `units` that of its unit."""

    def __init__(self, pairs: Ints, units: Ints) -> None:
        low, high = np.minimum(*pairs.T), np.maximum(*pairs.T)
        rows = np.concatenate([np.arange(len(pairs)), np.flatnonzero(low != high)]).astype(np.int32)
        texts = np.concatenate([low, high[low != high]])
        # A text that nearly all pairs hold is part of the question, as a query is. Nothing shows how another would do.
        is_drawn = np.bincount(texts)[texts] < 0.9 * len(pairs)
        rows, texts = rows[is_drawn], texts[is_drawn]
        twice = np.flatnonzero(np.bincount(rows, minlength=len(pairs)) == 2).astype(np.int32)
        self._units = _numbered(units)
        # Sets of linked rows. Two rows that share both texts are linked only once, and those of one unit not at all.
        self._sets = [(1, rows, _numbered(texts)), (-1, twice, both := _numbered(low[twice], high[twice]))]
        if self._units.max() + 1 < len(units):
            self._sets += [(-1, rows, _numbered(texts, units[rows])), (1, twice, _numbered(both, units[twice]))]
        else:  # the same sums, where each row is a unit
            once = np.flatnonzero(np.bincount(rows)).astype(np.int32)
            self._sets += [(-1, once, np.arange(len(once)))]
        ones = np.ones((1, len(pairs)))
        self._links_within, self.links = _products(self._units, ones).item(), self._across_units(ones).item()

    def _across_units(self, values: Floats) -> Floats:
        """For each two series a and b, the sum of `a[i] * b[j]` over the rows that share a text and not a unit."""
        return np.asarray(sum(sign * _products(members, values, rows) for sign, rows, members in self._sets))

    @property
    def degrees_of_freedom(self) -> float:
        """As for the number of equal, separate clusters that would link as many couples of rows."""
        return max(1.0, len(self._units) ** 2 / (self._links_within + self.links) - 1)

    def widenings(self, influences: Floats, weights: Floats) -> Floats:
        """Of an interval: that of the standard error, times that of Student's t. One for each row of `weights`, which
        combines the systems whose `influences` these are.

        It is never a narrowing, since on few texts the dyadic variance is noisy, and can even be negative.
        """
        products = _products(self._units, influences), self._across_units(influences)
        within, across = (((weights @ each) * weights).sum(axis=1) for each in products)
        couples = influences.shape[1] ** 2
        # Influences add up to zero, which hides a share of the variance: that of the links among all couples of rows.
        unhidden = (couples - self._links_within) / max(couples - self._links_within - self.links, couples / 10)
        variance = np.divide(unhidden * (within + across), within, out=np.ones(len(within)), where=within > 0)
        return np.sqrt(variance.clip(1)) * t_quantile(self.degrees_of_freedom) / t_quantile(int(self._units.max()))


class SharedQuestions(SharedTexts):
    """A question is won or lost as a whole. So two that share any text are linked in all their pairs."""

    def __init__(self, pairs: Ints, units: Ints) -> None:
        questions = _numbered(units)
        holds = sparse.csr_array((np.ones(pairs.size, bool), (np.repeat(questions, 2), pairs.ravel())))
        standing = holds.sum(axis=0)
        is_drawn = standing < 0.9 * holds.shape[0]
        is_small = np.square(standing[is_drawn].astype(float)).sum() <= MOST_LINKS  # else only their pairs are linked
        self._linked = sparse.triu(holds[:, is_drawn] @ holds[:, is_drawn].T, 1, "csr") if is_small else None
        super().__init__(pairs, units)

    def _across_units(self, values: Floats) -> Floats:
        if self._linked is None:
            return super()._across_units(values)
        of_questions = _sums(self._units, values)
        one_way = of_questions @ (self._linked @ of_questions.T)
        return np.asarray(one_way + one_way.T)


@dataclass(frozen=True)
class _Items:
    dataset_id: str
    places: bytes
    dataset: Dataset = field(compare=False)


def once_for_these_items(work: Callable[[Dataset, Ints], T]) -> Callable[[Dataset, Ints], T]:
    """For what is the same for every system that scores the same pairs."""
    known = lru_cache(maxsize=64)(lambda key: work(key.dataset, np.frombuffer(key.places, np.int64)))
    return lambda dataset, items: known(_Items(dataset.id, items.astype(np.int64).tobytes(), dataset))


@once_for_these_items
def shared_texts(dataset: Dataset, items: Ints) -> SharedTexts | None:
    """None if no text stands in two units."""
    if np.bincount(dataset.pairs[items].ravel()).max(initial=0) < 2:
        return None
    shared = (SharedQuestions if dataset.has_questions else SharedTexts)(dataset.pairs[items], dataset.units[items])
    return shared if shared.links else None


def unit_of(dataset: Dataset) -> str:
    """What the bootstrap draws."""
    return "questions" if dataset.has_questions else "groups" if dataset.items["group"].count() else "pairs"


def _influences(metric: Metric, estimators: Sequence[Estimator]) -> tuple[Floats, str | None]:
    """Where the metric's own cannot be told, those on Pearson's correlation stand in; and then a note that says so."""
    if all(each.influence(metric) is not None for each in estimators):
        return np.array([each.influence(metric) for each in estimators]), None
    stand_in, none = METRICS["pearson"], np.zeros(len(estimators[0].items))
    found = [none if each.measured(stand_in).value is None else each.influence(stand_in) for each in estimators]
    return np.array(found), "the widening is that of Pearson's correlation"


def widening_of(estimator: Estimator, metric: Metric) -> tuple[float | None, str | None]:
    """None where no text is shared; and a note."""
    if not (shared := shared_texts(estimator.dataset, estimator.items)):
        return None, None
    influences, note = _influences(metric, [estimator])
    return shared.widenings(influences, np.ones((1, 1))).item(), note


def widen(low: float, value: float, high: float, factor: float, lowest: float | None) -> tuple[float, float]:
    """On the scale of Fisher's z, so that the ends stay within the metric's range."""
    if lowest is None:
        return value + factor * (low - value), value + factor * (high - value)
    middle, half = (1 + lowest) / 2, (1 - lowest) / 2
    z = np.arctanh(np.clip((np.array([low, value, high]) - middle) / half, -_INSIDE, _INSIDE))
    ends = middle + half * np.tanh(z[1] + factor * (z - z[1]))
    return min(low, float(ends[0])), max(high, float(ends[2]))


@dataclass(frozen=True)
class Verdict:
    test: str  # `williams`, `bootstrap` or `identical`; else the reason why there is none
    p: float | None = None
    statistic: float | None = None
    low: float | None = None  # of the difference
    high: float | None = None
    unit: str | None = None  # what the bootstrap drew
    widening: float | None = None  # None where no text is shared
    williams_t: float | None = None  # of two Pearson correlations, whichever test gave `p`
    williams_p: float | None = None


def identical(one: Floats, other: Floats) -> bool:
    """Equal within single precision's rounding, but for a shift and a positive scale, which move no metric."""
    if is_constant(one, np.float32) or is_constant(other, np.float32):
        return is_constant(one, np.float32) and is_constant(other, np.float32)
    standard, rounding = zip(_standardised(one), _standardised(other), strict=True)
    return bool(np.all(np.abs(standard[0] - standard[1]) <= 8 * (rounding[0] + rounding[1])))


def _standardised(values: Floats) -> tuple[Floats, Floats]:
    """By the median and the quartiles, so that one outlier hides nothing; and how far rounding could move each."""
    values = values.astype(np.float64)
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    size = max(abs(low), abs(high))
    scale = high - low if high - low > 1e-4 * size else values.std()
    standard = (values - middle) / scale
    return standard, np.finfo(np.float32).eps * (np.abs(values) + size * (1 + np.abs(standard))) / scale


def _williams_error(r1: float, r2: float, r12: float, n: int) -> float:
    """The standard error of r1 − r2, two correlations with the same gold scores (Steiger 1980)."""
    determinant = max(0.0, 1 - r1**2 - r2**2 - r12**2 + 2 * r1 * r2 * r12)
    spread = 2 * (n - 1) / (n - 3) * determinant + ((r1 + r2) / 2) ** 2 * (1 - r12) ** 3
    return math.sqrt(spread / ((n - 1) * (1 + r12))) if r12 > -1 else 0.0


def williams(r1: float, r2: float, r12: float, n: int) -> tuple[float, float]:
    """Williams's t, and its two-tailed p."""
    t = (r1 - r2) / _williams_error(r1, r2, r12, n)
    return t, float(2 * special.stdtr(n - 3, -abs(t)))


def paired_williams(one: Estimator, other: Estimator) -> Verdict | None:
    """For Pearson's correlation, with the interval of the same t. None for a mean of them, or for single ratings."""
    if not (isinstance(one, Scorer) and isinstance(other, Scorer)) or one.on_ratings or one.size <= 3:
        return None
    r1, r2 = (each.measured(METRICS["pearson"]).value or 0.0 for each in (one, other))
    given = r1, r2, pearson(one.rows.predictions, other.rows.predictions), one.size
    if not (margin := t_quantile(one.size - 3) * _williams_error(*given)):
        return None
    t, p = williams(*given)
    return Verdict("williams", p, t, r1 - r2 - margin, r1 - r2 + margin, williams_t=t, williams_p=p)


def with_williams(verdict: Verdict, one: Estimator, other: Estimator, metric: Metric) -> Verdict:
    """Sets his t beside the bootstrap's verdict, where it serves."""
    his = paired_williams(one, other) if metric.name == "pearson" else None
    return replace(verdict, williams_t=his.statistic, williams_p=his.p) if his else verdict


def paired_bootstrap(one: Estimator, other: Estimator, metric: Metric, resamples: int) -> Verdict:
    """Two systems' values of a metric, on the same items."""
    (verdict,) = contrasts([one, other], [[(0, 1)]], metric, resamples)
    return with_williams(verdict, one, other, metric)


def contrasts(
    systems: Sequence[Estimator], questions: Sequence[Sequence[tuple[int, int]]], metric: Metric, resamples: int
) -> list[Verdict]:
    """For each question, whether the median of some differences is other than zero. Most have only one.

    A difference is given as the places of two systems. All the systems have the same items.
    """
    first, units = systems[0], systems[0].distinct_units
    resampled, unit = np.stack([each.resampled(metric, resamples) for each in systems]), unit_of(first.dataset)
    values = np.array([each.measured(metric).value or 0.0 for each in systems])
    a, b = np.array([couple for couples in questions for couple in couples]).T
    observed, differences = values[a] - values[b], np.subtract(resampled[a], resampled[b], dtype=np.float64)
    sizes, widenings, freedom = np.array(list(map(len, questions))), [None] * len(questions), units - 1.0
    if shared := shared_texts(first.dataset, first.items):
        factors = shared.widenings(_influences(metric, systems)[0], np.eye(len(systems))[a] - np.eye(len(systems))[b])
        widenings, freedom = _medians(factors, sizes).tolist(), min(freedom, shared.degrees_of_freedom)
        differences = observed[:, None] + factors[:, None] * (differences - observed[:, None])
    observed, differences = _medians(observed, sizes), _medians(differences, sizes)
    # Where two systems differ on a few pairs, many resamples miss them all. Rounding must not break those ties.
    differences[np.abs(differences) <= _ROUNDING * np.abs(values).max()] = 0
    return [
        Verdict("too few independent rows") if math.isnan(p) else Verdict("bootstrap", p, None, low, high, unit, factor)
        for (p, low, high), factor in zip(_judge(observed, differences, units, freedom), widenings, strict=True)
    ]


def _medians(rows: Floats, sizes: Ints) -> Floats:
    """Of each run of rows."""
    starts = np.cumsum(sizes) - sizes
    medians = rows[starts]
    for at in np.flatnonzero(sizes > 1):
        medians[at] = np.median(rows[starts[at] : starts[at] + sizes[at]], axis=0)
    return medians


def _judge(observed: Floats, differences: Floats, units: int, freedom: float) -> list[list[float]]:
    """The p and the interval's ends for each row of resamples; NaN where too few of them have a value."""
    figures = np.full((len(observed), 3), np.nan)

    def fill(rows: Ints, values: Floats) -> None:
        low, high, distance = bootstrap.difference_interval(observed[rows], values, units)
        # The widening holds the larger quantile of t already, so that must not count twice.
        p = 2 * special.stdtr(freedom, -distance * t_quantile(freedom) / t_quantile(units - 1))
        figures[rows] = np.column_stack([p, low, high])

    is_whole = np.isfinite(differences).all(axis=1) & (units >= bootstrap.FEWEST_UNITS)
    if is_whole.any():
        fill(np.flatnonzero(is_whole), differences[is_whole])
    for at in np.flatnonzero(~is_whole):
        if (usable := bootstrap.usable(differences[at], units)) is not None:
            fill(np.array([at]), usable[None])
    return list(figures.tolist())


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return list(np.minimum(corrected, 1).tolist())
