"""A corpus seen in an embedder's space: the vectors of its words, and the observed vectors of its phrases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import linalg, sparse

from icds_core.base.arrays import Floats, Ints, runs_of, unit_rows
from icds_core.base.errors import IcdsError
from icds_core.corpus.contexts import Contexts
from icds_core.corpus.folder import PHRASES_FILE, WINDOWS_FILE
from icds_core.preferences.selection import Preferences
from icds_core.preferences.slots import Lemma, Slots
from icds_core.preferences.spaces import Rows
from icds_core.preferences.thematic_fit import Embed, ThematicFit

CONTEXT_WORDS, WORDS_TO_MAP_BY = 50_000, 10_000  # the commonest
_SMOOTHING = 1e-4  # a context word weighs this, over this plus its probability
_RIDGE = 1e-3  # of the centroids' mean variance
_OCCURRENCES_AT_A_TIME = 4_000_000


def ridge(inputs: Floats, targets: Floats, strength: float) -> Floats:
    """The W that minimises ‖inputs W − targets‖² + strength ‖W‖²."""
    inputs = inputs.astype(np.float64)
    products = inputs.T @ inputs + strength * np.eye(inputs.shape[1])
    return np.asarray(linalg.solve(products, inputs.T @ targets, assume_a="pos"))


@dataclass(frozen=True, eq=False)
class CorpusSpace:
    contexts: Contexts
    embed: Embed
    open_index: Callable[[], Slots]  # of the counts alone
    preferences: Preferences | None = None  # the embedder's, if it has any
    of_counts: Callable[[Rows], Floats] | None = None  # in a space that is itself made of window counts

    @cached_property
    def slots(self) -> Slots:
        return self.preferences.slots if self.preferences else self.open_index()

    @cached_property
    def thematic_fit(self) -> ThematicFit:
        return ThematicFit(self.slots, self.embed)

    def distinct_vectors(self, words: Sequence[Lemma]) -> tuple[Any, Ints]:
        """Of each word once, and the row of each of the words."""
        rows = {word: row for row, word in enumerate(dict.fromkeys(words))}
        return self.embed(list(rows)), np.array([rows[word] for word in words], np.int64)

    def words_of(self, phrases: pl.DataFrame) -> list[Lemma]:
        """All the heads, and then all the dependents."""
        return [word for side in ("head", "dependent") for word in phrases.select(side, f"{side}_pos").rows()]

    @cached_property
    def _context_vectors(self) -> tuple[Floats, Floats]:
        """Less the corpus's own centroid; and their weights, which are 0 for those that the embedder lacks."""
        words = self.contexts.words[:CONTEXT_WORDS]
        vectors, counts = self.embed(words.select("lemma", "pos").rows()), words["count"].to_numpy()
        weights = _SMOOTHING / (_SMOOTHING + counts / self.contexts.lemmas["count"].sum()) * vectors.any(axis=1)
        if not weights.any():
            raise IcdsError(f"The embedder knows no word of the corpus {self.contexts.corpus.name}.")
        centred = vectors - np.average(vectors, axis=0, weights=weights * counts)
        return centred.astype(np.float32), weights.astype(np.float32)

    def centroids(self, counts: Rows, components: int = 0) -> Floats:
        """The weighted sum of each row's context words, less so many leading directions of the common words'."""
        vectors, weights = self._context_vectors
        sums = np.asarray((counts[:, : len(weights)] * weights).tocsr() @ vectors)
        leading = self._directions[:components] if components else np.zeros((0, sums.shape[1]), sums.dtype)
        return np.asarray(sums - sums @ leading.T @ leading)

    @cached_property
    def _common(self) -> Floats:
        """The commonest words' centroids, at length 1."""
        runs = runs_of(self.contexts.words["count"].to_numpy()[:WORDS_TO_MAP_BY], _OCCURRENCES_AT_A_TIME)
        parts = (self.contexts.around(WINDOWS_FILE, np.arange(run.start, run.stop)) for run in runs)
        return unit_rows(np.vstack(list(map(self.centroids, parts)), dtype=np.float64))

    @cached_property
    def _directions(self) -> Floats:
        return np.linalg.eigh(self._common.T @ self._common)[1].T[::-1].astype(np.float32)

    @cached_property
    def _mapping(self) -> Floats:
        """The matrix that best takes a single word's centroid to its vector (Khodak et al. 2018)."""
        wanted = unit_rows(self.embed(self.contexts.words[:WORDS_TO_MAP_BY].select("lemma", "pos").rows()))
        given = self._common * wanted.any(axis=1, keepdims=True)
        strength = _RIDGE * max(float(np.square(given).sum()), 1) / given.shape[1]
        return ridge(given, wanted, strength).astype(np.float32)

    def observed(self, counts: Rows) -> Floats:
        """The direction, among the words' vectors, of whatever has these contexts."""
        return unit_rows(self.of_counts(counts) if self.of_counts else self.centroids(counts) @ self._mapping)

    def phrase_counts(self, rows: Ints, owners: Ints, count: int) -> Rows:
        """For each of `count` owners, the contexts of all the corpus's phrases that are its rows."""
        adding = sparse.csr_array((np.ones(len(rows), np.float32), (owners, np.arange(len(rows)))), (count, len(rows)))
        return adding @ self.contexts.around(PHRASES_FILE, rows)
