"""Word spaces: sparse ones, weighted by an association measure, and dense ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl
from numba import njit
from numba.extending import register_jitable
from scipy import sparse
from scipy.special import xlog1py

from icds_core.base.arrays import Floats, Ints, Mask, offsets_of, places_in, runs_of
from icds_core.preferences.slots import MISSING, Lemma, Slots, append, map_array, slot_key
from icds_core.vectors.table import UNKNOWN, StaticTable

if TYPE_CHECKING:
    from icds_core.preferences.windows import Reduced

Rows: TypeAlias = Any  # a sparse.csr_array of doubles, one vector in each row

VALUES_AT_A_TIME = 4_000_000
ENDS, CONTEXTS, WEIGHTS = "ends.int64", "contexts.int32", "weights.float32"


@register_jitable
def ppmi(excess: Any, expected: Any) -> Any:
    return np.log1p(excess / expected) / np.log(2)


def association(measure: str, joint: Ints, word: Ints, context: Ints | int, total: int) -> Floats:
    """Zero for a pair seen no more often than chance would have it, except under `count`."""
    seen, words, contexts = (np.asarray(counts, np.float64) for counts in (joint, word, context))
    if measure == "count":
        return seen
    expected = words * contexts / total
    excess = np.maximum(seen - expected, 0)
    if measure == "ppmi":
        return np.asarray(ppmi(excess, expected))
    # Dunning's G². Each cell is off by the same excess, and log1p keeps that exact beside a total of billions.
    cells = ((seen, 1), (words - seen, -1), (contexts - seen, -1), (total - words - contexts + seen, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = sum(xlog1py(cell, np.maximum(sign * excess / (cell - sign * excess), -1)) for cell, sign in cells)
    return np.where(excess > 0, np.maximum(2 * terms, 0), 0.0)


@njit(cache=True, nogil=True)
def support_of(wanted: Mask, slots: Ints, links: Floats, index: Any, totals: Any, is_weighted: bool) -> Floats:
    """For each wanted word: how many of the slots it fills, or the sum of their `links` times its PPMI with each."""
    (offsets, fillers, counts), (word_totals, slot_totals, total) = index, totals
    support = np.zeros(len(wanted))
    for place, slot in enumerate(slots):
        for at in range(offsets[slot], offsets[slot + 1]):
            filler = fillers[at]
            if not is_weighted:
                support[filler] += wanted[filler]
            elif wanted[filler]:
                expected = float(word_totals[filler]) * slot_totals[slot] / total
                if counts[at] > expected:
                    support[filler] += links[place] * ppmi(counts[at] - expected, expected)
    return support


@njit(cache=True, nogil=True)
def sums_within(words: Any, asking: Any, weights: Any, space: Any, width: int, unit_fillers: bool) -> Any:
    """Each row of `weights` sums some rows of the `space`; each word that asks for it gets the sum in its own columns.

    All four are compressed rows. Gives the values for those of `words`, and which sums had a filler with a vector.
    """
    (word_ends, columns), (asking_ends, askers) = words, asking
    (weight_ends, fillers, factors), (ends, contexts, values) = weights, space
    found, seen, total = np.zeros(len(columns)), np.zeros(len(weight_ends) - 1, np.bool_), np.zeros(width)
    for row in range(len(seen)):
        own = askers[asking_ends[row] : asking_ends[row + 1]]
        for word in own:  # the other columns are never read, and need not be cleared
            for at in range(word_ends[word], word_ends[word + 1]):
                total[columns[at]] = 0
        for place in range(weight_ends[row], weight_ends[row + 1]):
            start, stop, factor = ends[fillers[place]], ends[fillers[place] + 1], factors[place]
            if stop > start:
                seen[row] = True
                if unit_fillers:
                    squares = 0.0
                    for at in range(start, stop):
                        squares += np.float64(values[at]) ** 2
                    factor /= np.sqrt(squares)
                for at in range(start, stop):
                    total[contexts[at]] += factor * values[at]
        for word in own:
            for at in range(word_ends[word], word_ends[word + 1]):
                found[at] = total[columns[at]]
    return found, seen


def lengths(rows: Rows) -> Floats:
    return np.asarray(np.sqrt(rows.multiply(rows).sum(axis=1)))


def scale_rows(rows: Rows, factors: Floats) -> Rows:
    return sparse.csr_array(
        (rows.data * np.repeat(factors, np.diff(rows.indptr)), rows.indices, rows.indptr), rows.shape
    )


def unit(rows: Rows) -> Rows:
    sizes = lengths(rows)
    return scale_rows(rows, np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0))


def place_rows(rows: Rows, places: Ints, count: int) -> Rows:
    """At rising places among `count` rows, of which the others are empty."""
    sizes = np.zeros(count, np.int64)
    sizes[places] = np.diff(rows.indptr)
    return sparse.csr_array((rows.data, rows.indices, offsets_of(sizes)), (count, rows.shape[1]))


def weighted_sums(space: "Space", weights: Rows, *, unit_fillers: bool) -> tuple[Rows, Mask]:
    """Of the words' vectors, by each row of weights; and which sums had a word with a vector."""
    fillers, columns = np.unique(weights.indices.astype(np.int64), return_inverse=True)
    weights = sparse.csr_array((weights.data, columns, weights.indptr), (weights.shape[0], len(fillers))).tocsc()
    total, seen = sparse.csr_array((weights.shape[0], space.width)), np.zeros(weights.shape[0], bool)
    for run in runs_of(space.sizes(fillers), VALUES_AT_A_TIME):
        rows, in_run = space.rows(fillers[run]), weights[:, run].tocsr()
        seen |= in_run @ lengths(rows) > 0
        total += in_run @ (unit(rows) if unit_fillers else rows)
    total.sort_indices()
    return total, seen


@dataclass(frozen=True)
class ExplicitSpace:
    """A word's vector holds its association with each of its strongest contexts."""

    slots: Slots
    folder: Path

    @cached_property
    def _arrays(self) -> tuple[Ints, Ints, Floats]:
        return map_array(self.folder, ENDS), map_array(self.folder, CONTEXTS), map_array(self.folder, WEIGHTS)

    @property
    def width(self) -> int:
        return len(self.slots.keys)

    def sizes(self, words: Ints) -> Ints:
        """How many values the rows of these words hold."""
        offsets = self._arrays[0]
        return np.where(words == MISSING, 0, offsets[words + 1] - offsets[words])

    def rows(self, words: Ints) -> Rows:
        """The vectors of words by their numbers in the index; zero for a word that has none."""
        (offsets, contexts, weights), sizes = self._arrays, self.sizes(words)
        places = places_in(offsets[words], offsets[words] + sizes)
        parts = weights[places].astype(np.float64), contexts[places], offsets_of(sizes)
        return sparse.csr_array(parts, (len(words), self.width))

    def vectors(self, words: Sequence[Lemma]) -> Rows:
        return self.rows(self.slots.numbers(words))

    def contexts(self, columns: Ints) -> pl.DataFrame:
        """As `word`, `pos`, `relation` and `side`."""
        return self.slots.describe(columns)

    def combine(self, words: Rows, preferences: Sequence[Rows]) -> Rows:
        """The operator ⊙, applied with each preference in turn."""
        for preference in preferences:
            words = words.multiply(preference).tocsr()
        return words

    def neutral(self, words: Rows) -> Rows:
        """For each word, the preference that leaves it as it is."""
        return words.sign()

    def sums_for(self, words: Rows, weights: Rows, places: Ints, *, unit_fillers: bool) -> tuple[Rows, Mask]:
        """For each word, the `weighted_sums` at its place, in its own columns: the rest would meet zeros."""
        asking = offsets_of(np.bincount(places, minlength=weights.shape[0])), np.argsort(places)
        wanted, fillers = ((each.indptr.astype(np.int64), each.indices.astype(np.int64)) for each in (words, weights))
        values, seen = sums_within(wanted, asking, (*fillers, weights.data), self._arrays, self.width, unit_fillers)
        return sparse.csr_array((values, words.indices, words.indptr), words.shape), seen[places]

    def mean(self, one: Rows, other: Rows) -> Rows:
        """Each is scaled to unit length first, or the longest product would decide alone."""
        return (unit(one) + unit(other)) / 2


def write_explicit_space(
    slots: Slots, folder: Path, *, measure: str, contexts: int | None, dimensions: int | None
) -> None:
    """A run of words at a time. Of equally strong contexts, the commoner is kept.

    Only the `dimensions` commonest contexts take part, with any that tie. Unlike a floor, that suits any corpus size.
    """
    floor = np.partition(slots.totals, -dimensions)[-dimensions] if dimensions and dimensions < len(slots.keys) else 0
    first_slots = np.searchsorted(slots.keys, slot_key(np.arange(slots.words.height + 1), 0, 0, len(slots.relations)))
    append(folder, {ENDS: [0]})
    written = 0
    for run in runs_of(np.diff(slots.filled[0][first_slots]), VALUES_AT_A_TIME):
        in_run = np.arange(first_slots[run.start], first_slots[run.stop])
        entries = slots.entries(in_run)
        words, relations, sides = (part[entries.owner] for part in slots.parts(in_run))
        columns = slots.of(entries.fillers, relations, 1 - sides)
        totals = slots.totals[columns]
        weights = association(measure, entries.counts, slots.word_totals[words], totals, slots.total)
        kept = np.flatnonzero((weights > 0) & (totals >= floor))
        kept = kept[strongest(words[kept], weights[kept], totals[kept], contexts)]
        kept = kept[np.argsort(words[kept] * len(slots.keys) + columns[kept])]
        sizes = np.bincount(words[kept] - run.start, minlength=run.stop - run.start)
        append(folder, {ENDS: written + np.cumsum(sizes), CONTEXTS: columns[kept], WEIGHTS: weights[kept]})
        written += len(kept)


def strongest(owners: Ints, strengths: Floats, tie_breaks: Ints, most: int | None) -> Ints:
    """The places, in order, of each owner's `most` strongest entries. `owners` is sorted."""
    keep = np.ones(len(owners), bool)
    if most is not None:
        offsets = offsets_of(np.bincount(owners))
        for owner in np.flatnonzero(np.diff(offsets) > most).tolist():
            run = slice(offsets[owner], offsets[owner + 1])
            rivals = run.start + np.flatnonzero(strengths[run] >= np.partition(strengths[run], -most)[-most])
            keep[run] = False
            keep[rivals[np.lexsort((-tie_breaks[rivals], -strengths[rivals]))[:most]]] = True
    return np.flatnonzero(keep)


@dataclass(frozen=True)
class DenseSpace:
    """A word has length 1 when a preference of `preference_length` is added."""

    slots: Slots
    table: "ByLemma | Reduced"
    preference_length: float

    @property
    def width(self) -> int:
        return self.table.width

    def sizes(self, words: Ints) -> Ints:
        return np.full(len(words), self.width)

    def rows(self, words: Ints) -> Rows:
        return self.vectors(self.slots.words.select("lemma", "pos")[words].rows())

    def vectors(self, words: Sequence[Lemma]) -> Rows:
        is_known = (values := self.table.vectors(words)).any(axis=1)
        values, ends = values[is_known].astype(np.float64), offsets_of(is_known * self.width)
        return sparse.csr_array(
            (values.ravel(), np.tile(np.arange(self.width), len(values)), ends), (len(words), self.width)
        )

    def combine(self, words: Rows, preferences: Sequence[Rows]) -> Rows:
        known = (lengths(words) > 0) * self.preference_length
        return sum((scale_rows(unit(preference), known) for preference in preferences), unit(words))

    def neutral(self, words: Rows) -> Rows:
        return sparse.csr_array(words.shape)

    def sums_for(self, words: Rows, weights: Rows, places: Ints, *, unit_fillers: bool) -> tuple[Rows, Mask]:
        vectors, seen = weighted_sums(self, weights, unit_fillers=unit_fillers)
        return vectors[places], seen[places]

    def mean(self, one: Rows, other: Rows) -> Rows:
        return (one + other) / 2


@dataclass(frozen=True)
class ByLemma:
    """A static table, which knows no part of speech."""

    table: StaticTable

    @property
    def width(self) -> int:
        return int(self.table.facts["width"])

    def vectors(self, words: Sequence[Lemma]) -> Floats:
        rows = self.table.rows_of([lemma for lemma, _ in words])
        return np.where((rows != UNKNOWN)[:, None], self.table.vectors[rows], 0)


Space: TypeAlias = ExplicitSpace | DenseSpace
