"""The window space, and the reduction of a sparse space by SVD."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from icds_core.base.arrays import Floats, Ints, offsets_of, runs_of
from icds_core.base.errors import IcdsError
from icds_core.corpus.contexts import Contexts
from icds_core.corpus.folder import WINDOWS_FILE
from icds_core.preferences.slots import Lemma, Slots, append
from icds_core.preferences.spaces import (
    CONTEXTS,
    ENDS,
    WEIGHTS,
    ExplicitSpace,
    Rows,
    association,
    place_rows,
    strongest,
    unit,
)

_COLUMNS, _BASIS = "columns.parquet", "basis.npz"
_OCCURRENCES_AT_A_TIME = 8_000_000
WORDS_TO_REDUCE_BY, MOST_COLUMNS = 30_000, 30_000  # the commonest words, and the contexts that most of them have


class WindowSpace(ExplicitSpace):
    """A word's contexts are the commonest words, wherever they stand near it."""

    @cached_property
    def _columns(self) -> pl.DataFrame:
        return pl.read_parquet(self.folder / _COLUMNS, glob=False)

    @property
    def width(self) -> int:
        return self._columns.height

    def contexts(self, columns: Ints) -> pl.DataFrame:
        nothing = pl.lit(None, pl.String)
        return self._columns[columns].select(word="lemma", pos="pos", relation=nothing, side=nothing)

    def of_counts(self, counts: Rows, measure: str, contexts: int | None) -> Rows:
        """The vectors of anything whose contexts were counted as a word's are."""
        return _weighted(counts, self._columns["total"].to_numpy(), measure, contexts)


def _weighted(counts: Rows, totals: Ints, measure: str, contexts: int | None) -> Rows:
    """The table of words by contexts has only the space's own columns, with these totals."""
    found = counts[:, : len(totals)].astype(np.float64).tocoo()
    weights = association(measure, found.data, found.sum(axis=1)[found.row], totals[found.col], int(totals.sum()))
    kept = np.flatnonzero(weights > 0)
    kept = kept[strongest(found.row[kept], weights[kept], totals[found.col[kept]], contexts)]
    return sparse.csr_array((weights[kept], (found.row[kept], found.col[kept])), found.shape)


def write_window_space(slots: Slots, corpus: Contexts, folder: Path, weighting: dict[str, Any]) -> None:
    """With a row for each word of the index. A proper noun has the vector of its noun."""
    columns = corpus.words[: weighting["dimensions"]]
    runs = runs_of(corpus.words["count"].to_numpy(), _OCCURRENCES_AT_A_TIME)
    parts = [corpus.around(WINDOWS_FILE, np.arange(run.start, run.stop))[:, : columns.height] for run in runs]
    totals = np.array([part.sum(axis=0, dtype=np.float64) for part in parts], np.int64).sum(axis=0)
    columns.with_columns(total=totals).write_parquet(folder / _COLUMNS)
    vectors = sparse.vstack([_weighted(part, totals, weighting["measure"], weighting["contexts"]) for part in parts])
    numbers = corpus.word_numbers(slots.words.select("lemma", "pos").rows())
    rows = place_rows(vectors.tocsr()[numbers[numbers >= 0]], np.flatnonzero(numbers >= 0), len(numbers))
    append(folder, {ENDS: offsets_of(np.diff(rows.indptr)), CONTEXTS: rows.indices, WEIGHTS: rows.data})


def write_reduction(space: ExplicitSpace, folder: Path, dimensions: int) -> None:
    """The leading right singular vectors of the commonest words' vectors, each scaled to length 1."""
    from sklearn.utils.extmath import randomized_svd

    words = np.argsort(-space.slots.word_totals, kind="stable")[:WORDS_TO_REDUCE_BY]
    rows = unit(space.rows(words))
    columns, uses = np.unique(rows.indices, return_counts=True)
    columns = np.sort(columns[np.argsort(-uses, kind="stable")[:MOST_COLUMNS]])
    if not len(columns):
        raise IcdsError(f"No word of {space.slots.corpus} has a context, so its space cannot be reduced.")
    _, strengths, basis = randomized_svd(rows[:, columns], dimensions, random_state=0)
    np.savez(folder / _BASIS, columns=columns, basis=basis[strengths > 1e-9 * strengths[0]].T.astype(np.float32))


@dataclass(frozen=True)
class Reduced:
    """A sparse space, projected on what `write_reduction` found."""

    space: ExplicitSpace
    folder: Path

    @cached_property
    def _projection(self) -> tuple[Ints, Floats]:
        with np.load(self.folder / _BASIS) as found:
            return found["columns"], np.ascontiguousarray(found["basis"])

    @property
    def width(self) -> int:
        return int(self._projection[1].shape[1])

    def project(self, rows: Rows) -> Floats:
        columns, basis = self._projection
        return np.asarray(rows[:, columns].astype(np.float32) @ basis)

    def vectors(self, words: Sequence[Lemma]) -> Floats:
        return self.project(self.space.vectors(words))
