"""Composing phrases one dependency at a time: each word is combined with what its partner expects of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from icds_core.base.arrays import Ints, Mask
from icds_core.preferences.selection import Preferences
from icds_core.preferences.slots import DEPENDENT, HEAD
from icds_core.preferences.spaces import Rows, lengths, placed, scaled
from icds_core.syntax.phrases import POS_OF, RELATION_OF, Phrase

# From the numbers of some words, to distinct rows of weights and each word's row.
Choice = Callable[[Ints], tuple[Rows, Ints]]


@dataclass(frozen=True)
class Composed:
    vectors: Rows
    backed_off: Mask  # a slot was never seen filled, so a more general preference, or none, stood in


class Composer:
    """Phrases that all have the same roles. What several read-outs need is worked out once."""

    def __init__(self, preferences: Preferences, phrases: Sequence[Phrase]) -> None:
        self._preferences, self._space, self._pattern = preferences, preferences.space, phrases[0]
        self._words = [
            [(preferences.slots.as_lemma(phrase.words[place]), POS_OF[role]) for phrase in phrases]
            for place, role in enumerate(self._pattern.roles)
        ]
        self.bare = [self._space.vectors(words) for words in self._words]
        self._done: dict[tuple[int, int | None], Composed] = {}

    @cached_property
    def _numbers(self) -> list[Ints]:
        return [np.array([self._preferences.slots.word(*word) for word in words], np.int64) for words in self._words]

    @cached_property
    def unknown(self) -> Mask:
        """For each phrase and word, whether it has no vector."""
        return np.stack([lengths(rows) == 0 for rows in self.bare], axis=1)

    def read(self, readout: str, direction: str) -> Composed:
        if direction == "both":
            return self._mean(self.read(readout, "l2r"), self.read(readout, "r2l"))
        if readout == "text":
            return self._mean(self.read("head", direction), self.read("dependent", direction))
        return self.word(self._pattern.place_of(readout, direction), direction)

    def word(self, place: int, direction: str) -> Composed:
        """The word at a place of the phrase, in context."""
        first = self._pattern.dependents(direction)[0]
        earlier = first if place != first and self._pattern.parent(place) == self._pattern.head else None
        if (place, earlier) not in self._done:
            is_head = place == self._pattern.head
            self._done[place, earlier] = (
                self._with_dependents(place, []) if is_head else self._dependent(place, earlier)
            )
        return self._done[place, earlier]

    def _mean(self, one: Composed, other: Composed) -> Composed:
        return Composed(self._space.mean(one.vectors, other.vectors), one.backed_off | other.backed_off)

    def _relation(self, place: int) -> str:
        return RELATION_OF[self._pattern.roles[place]]

    def _with_dependents(self, place: int, of_its_head: list[Composed]) -> Composed:
        """A word with what its head and its dependents expect of it. ⊙ commutes, so the direction plays no part."""
        bare = self.bare[place]
        found = of_its_head + [
            expected(self._preferences, bare, [self._of_slot(below, self._relation(below), DEPENDENT)])
            for below in range(len(self.bare))
            if self._pattern.parent(below) == place
        ]
        backed_off = np.logical_or.reduce([each.backed_off for each in found])
        return Composed(self._space.combine(bare, [each.vectors for each in found]), backed_off)

    def _dependent(self, place: int, earlier: int | None) -> Composed:
        head, bare = self._pattern.parent(place), self.bare[place]
        choices = [self._of_slot(head, self._relation(place), HEAD)]
        if earlier is not None:
            choices.insert(0, partial(self._in_context, place, earlier))
        return self._with_dependents(place, [expected(self._preferences, bare, choices)])

    def _of_slot(self, place: int, relation: str, side: int) -> Choice:
        def weights(phrases: Ints) -> tuple[Rows, Ints]:
            words, places = np.unique(self._numbers[place][phrases], return_inverse=True)
            return self._preferences.weights(self._preferences.slots.find(words, relation, side)), places

        return weights

    def _in_context(self, place: int, earlier: int, phrases: Ints) -> tuple[Rows, Ints]:
        pairs = np.stack([self._numbers[self._pattern.head][phrases], self._numbers[earlier][phrases]])
        (verbs, others), places = np.unique(pairs, axis=1, return_inverse=True)
        weights = self._preferences.weights_in_context(verbs, self._relation(place), others, self._relation(earlier))
        return weights, places.ravel()


def expected(preferences: Preferences, words: Rows, choices: Sequence[Choice], first: Ints | int = 0) -> Composed:
    """For each word, the earliest choice from its `first` on that has fillers, or else the neutral preference."""
    space, count = preferences.space, words.shape[0]
    total, lacking, backed_off = sparse.csr_array(words.shape), np.ones(count, bool), np.zeros(count, bool)
    unit_fillers = bool(preferences.options.unit_fillers)
    for turn, choice in enumerate(choices):
        if len(asking := np.flatnonzero(lacking & (first <= turn))):
            vectors, seen = space.sums_for(words[asking], *choice(asking), unit_fillers=unit_fillers)
            total += placed(vectors, asking, count)
            lacking[asking] = ~seen
            backed_off[asking] |= lacking[asking]
    return Composed(total + scaled(space.neutral(words), lacking.astype(np.float64)), backed_off)
