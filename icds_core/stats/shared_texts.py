"""How much more doubt a score has because its pairs share texts.

The bootstrap takes its units to be independent. The dyadic variance (Aronow, Samii and Assenova 2015) also adds up the
products of the influences of all pairs that share a text. Intervals and tests are widened by the ratio of the two.
"""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numba import njit
from scipy import sparse, special

from icds_core.base.arrays import Floats, Ints, renumbered
from icds_core.datasets.dataset import Dataset
from icds_core.stats.bootstrap import LEVEL

MOST_LINKS = 20_000_000  # between questions, that are listed one by one


def t_quantile(degrees_of_freedom: float) -> float:
    return float(special.stdtrit(degrees_of_freedom, (1 + LEVEL) / 2))


def _numbered(*keys: Ints) -> Ints:
    """Rows that are equal in all the keys get one number."""
    numbers: Ints = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        size = int((joined := numbers * (int(key.max(initial=0)) + 1) + key).max(initial=0)) + 1
        numbers = (renumbered(joined, size) if size <= 8 * len(key) else np.unique(joined, return_inverse=True))[1]
    return numbers.astype(np.int32)


@njit(cache=True, nogil=True)
def _sums(members: Ints, values: Floats, rows: Ints | None = None) -> Floats:
    """Of each series of `values`, within each set. `members` has the set of each of `rows`, or else of every row."""
    sums = np.zeros((len(values), members.max() + 1 if len(members) else 0))
    for series in range(len(values)):
        for at in range(len(members)):
            sums[series, members[at]] += values[series, at if rows is None else rows[at]]
    return sums


def _products(members: Ints, values: Floats, rows: Ints | None = None) -> Floats:
    return (sums := _sums(members, values, rows)) @ sums.T


class SharedTexts:
    """The links among some pairs. `pairs` has the numbers of each one's two texts, and `units` that of its unit."""

    def __init__(self, pairs: Ints, units: Ints) -> None:
        low, high = pairs.min(axis=1), pairs.max(axis=1)
        rows = np.concatenate([np.arange(len(pairs)), np.flatnonzero(low != high)]).astype(np.int32)
        texts = np.concatenate([low, high[low != high]])
        # A text that nearly all pairs hold is part of the question, as a query is. Nothing shows how another would do.
        is_drawn = np.bincount(texts)[texts] < 0.9 * len(pairs)
        rows, texts = rows[is_drawn], texts[is_drawn]
        twice = np.flatnonzero(np.bincount(rows, minlength=len(pairs)) == 2).astype(np.int32)
        self._units = _numbered(units)
        # Sets of linked rows. Two rows that share both texts are linked only once, and those of one unit not at all.
        self._sets = [
            (1, rows, _numbered(texts)),
            (-1, twice, _numbered(low[twice], high[twice])),
            (-1, rows, _numbered(texts, units[rows])),
            (1, twice, _numbered(low[twice], high[twice], units[twice])),
        ]
        ones = np.ones((1, len(pairs)))
        self._links_within, self.links = self._within_units(ones).item(), self._across_units(ones).item()

    def _within_units(self, values: Floats) -> Floats:
        return _products(self._units, values)

    def _across_units(self, values: Floats) -> Floats:
        """For each two series a and b, the sum of `a[i] * b[j]` over the rows that share a text and not a unit."""
        return np.asarray(sum(sign * _products(members, values, rows) for sign, rows, members in self._sets))

    @property
    def degrees_of_freedom(self) -> float:
        """As for the number of equal, separate clusters that would link as many couples of rows."""
        return max(1.0, len(self._units) ** 2 / (self._links_within + self.links) - 1)

    def widening(self, influence: Floats) -> float:
        return float(self.widenings(influence[None], np.ones((1, 1)))[0])

    def widenings(self, influences: Floats, weights: Floats) -> Floats:
        """Of an interval: that of the standard error, times that of Student's t. One for each row of `weights`, which
        combines the systems whose `influences` these are.

        It is never a narrowing, since on few texts the dyadic variance is noisy, and can even be negative.
        """
        within, across = (
            ((weights @ each) * weights).sum(axis=1)
            for each in (self._within_units(influences), self._across_units(influences))
        )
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


@lru_cache(maxsize=64)
def _shared_texts(items: _Items) -> SharedTexts | None:
    places = np.frombuffer(items.places, np.int64)
    if np.bincount(items.dataset.pairs[places].ravel()).max(initial=0) < 2:
        return None
    kind = SharedQuestions if items.dataset.has_questions else SharedTexts
    shared = kind(items.dataset.pairs[places], items.dataset.units[places])
    return shared if shared.links else None


def shared_texts(dataset: Dataset, items: Ints) -> SharedTexts | None:
    """None if no text stands in two units. It is the same for every system that scores the same pairs."""
    return _shared_texts(_Items(dataset.id, items.astype(np.int64).tobytes(), dataset))
