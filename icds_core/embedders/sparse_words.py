"""Sparse word vectors for the dense kernel: each text is composed over the few columns that its own words use."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from icds_core.base.arrays import Floats, Ints
from icds_core.embedders.encoding import WordVectors
from icds_core.preferences.spaces import Rows


@dataclass(frozen=True)
class TextColumns:
    """Text `t` has the columns `columns[offsets[t]:offsets[t + 1]]` of the whole space."""

    columns: Ints
    offsets: Ints
    width: int

    def spread(self, vectors: Floats) -> Rows:
        """The texts' composed vectors, back in the whole space."""
        used = np.arange(vectors.shape[1]) < np.diff(self.offsets)[:, None]
        parts = vectors[used].astype(np.float64), self.columns, self.offsets
        return sparse.csr_array(parts, (len(vectors), self.width))


def sparse_word_vectors(rows: Rows, offsets: Ints) -> WordVectors:
    """`rows` has one for each word, and text `t` has the words `offsets[t]:offsets[t + 1]`. An empty row is unknown."""
    sizes, texts, width = np.diff(rows.indptr), np.arange(len(offsets), dtype=np.int64), rows.shape[1]
    owners = np.repeat(np.repeat(texts[:-1], np.diff(offsets)), sizes)
    keys, places = np.unique(owners * width + rows.indices, return_inverse=True)
    starts, known = np.searchsorted(keys, texts * width), sizes > 0
    first = np.maximum(np.cumsum(known) - 1, 0)
    table = np.zeros((int(known.sum()), max(1, int(np.diff(starts).max(initial=0)))), np.float32)
    table[np.repeat(first, sizes), places - starts[owners]] = rows.data
    return WordVectors(table, first, first + known, ~known, columns=TextColumns(keys % width, starts, width))


def without_empty_columns(rows: Rows) -> Rows:
    used, columns = np.unique(rows.indices, return_inverse=True)
    return sparse.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], max(1, len(used))))
