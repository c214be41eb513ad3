"""How much more doubt a score has because its pairs share texts.

The bootstrap takes its units to be independent. The dyadic variance (Aronow, Samii and Assenova 2015) also adds up the
products of the influences of all pairs that share a text. Intervals and tests are widened by the ratio of the two.
"""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy import sparse, special

from icds_core.base.arrays import Floats, Ints
from icds_core.datasets.dataset import Dataset
from icds_core.stats.bootstrap import LEVEL

MOST_LINKS = 20_000_000  # between questions, that are listed one by one


def t_quantile(degrees_of_freedom: float) -> float:
    return float(special.stdtrit(degrees_of_freedom, (1 + LEVEL) / 2))


def _numbered(*keys: Ints) -> Ints:
    """Rows that are equal in all the keys get one number."""
    numbers = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        numbers = np.unique(numbers * (int(key.max(initial=0)) + 1) + key, return_inverse=True)[1]
    return numbers.astype(np.int32)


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
        ones = np.ones(len(pairs))
        self._links_within, self.links = self._within_units(ones), self._across_units(ones)

    def _within_units(self, values: Floats) -> float:
        return float(np.square(np.bincount(self._units, values)).sum())

    def _across_units(self, values: Floats) -> float:
        """The sum of `values[i] * values[j]` over the rows i and j that share a text and not a unit."""
        return float(
            sum(sign * np.square(np.bincount(members, values[rows])).sum() for sign, rows, members in self._sets)
        )

    @property
    def degrees_of_freedom(self) -> float:
        """As for the number of equal, separate clusters that would link as many couples of rows."""
        return max(1.0, len(self._units) ** 2 / (self._links_within + self.links) - 1)

    def widening(self, influence: Floats) -> float:
        """Of an interval: that of the standard error, times that of Student's t.

        It is never a narrowing, since on few texts the dyadic variance is noisy, and can even be negative.
        """
        within, couples = self._within_units(influence), len(influence) ** 2
        # Influences add up to zero, which hides a share of the variance: that of the links among all couples of rows.
        unhidden = (couples - self._links_within) / max(couples - self._links_within - self.links, couples / 10)
        variance = max(1.0, unhidden * (1 + self._across_units(influence) / within)) if within else 1.0
        return float(np.sqrt(variance)) * t_quantile(self.degrees_of_freedom) / t_quantile(int(self._units.max()))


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

    def _across_units(self, values: Floats) -> float:
        if self._linked is None:
            return super()._across_units(values)
        of_questions = np.bincount(self._units, values)
        return float(2 * of_questions @ (self._linked @ of_questions))


@dataclass(frozen=True)
class _Items:
    dataset_id: str
    places: bytes
    dataset: Dataset = field(compare=False)


@lru_cache(maxsize=64)
def _shared_texts(items: _Items) -> SharedTexts | None:
    places = np.frombuffer(items.places, np.int64)
    kind = SharedQuestions if items.dataset.has_questions else SharedTexts
    shared = kind(items.dataset.pairs[places], items.dataset.units[places])
    return shared if shared.links else None


def shared_texts(dataset: Dataset, items: Ints) -> SharedTexts | None:
    """None if no text stands in two units. It is the same for every system that scores the same pairs."""
    return _shared_texts(_Items(dataset.id, items.astype(np.int64).tobytes(), dataset))
