"""The similarity of composed vectors, or of texts word by word: row by row, or each with each."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from icds_core.algebra.similarity import Similarity, sparse_products
from icds_core.algebra.word_matching import CHARACTERS_TO_ALIGN, align_all, align_pairs
from icds_core.base.arrays import Floats, Ints, runs_of
from icds_core.base.errors import IcdsError, excerpt, plural
from icds_core.base.progress import log
from icds_core.embedders.base import without_empty_columns
from icds_core.systems.coverage import warn_of_gaps
from icds_core.systems.pipeline import Vectors
from icds_core.systems.system import System

_SMALLEST, _LARGEST = 1e-15, 1e15  # of a vector's largest element, so that its squares fit single precision too


def in_single_precision(vectors: Vectors, texts: Sequence[str]) -> Vectors:
    """`product` gives doubles of any size."""
    if sparse.issparse(vectors):
        return vectors.astype(np.float32)
    require_finite(vectors, texts)
    if vectors.dtype == np.float32:
        return vectors
    largest = np.abs(vectors).max(axis=1, initial=0)
    factors = np.divide(largest.clip(_SMALLEST, _LARGEST), largest, out=np.ones(len(largest)), where=largest > 0)
    if scaled := int((factors != 1).sum()):
        log.warning("%s would not fit single precision, and kept only their direction.", plural(scaled, "vector"))
    return (vectors * factors[:, None]).astype(np.float32)


def require_finite(vectors: Floats, texts: Sequence[str]) -> None:
    if not np.isfinite(vectors.sum(axis=1)).all() and not (finite := np.isfinite(vectors).all(axis=1)).all():
        raise IcdsError(f"The composed vector of {excerpt(texts[int(finite.argmin())])} overflows single precision.")


MOST_ALIGNED_PAIRS = 10_000_000  # of each with each; they take some minutes
_PAIRS_AT_A_TIME = 2**20


def require_fixed_beta(similarity: Similarity) -> None:
    if isinstance(similarity.beta, str):
        raise IcdsError(
            'Only `score` estimates ICM\'s β, over a whole dataset. Fix it: similarity={"name": "icm", "beta": 1.5}.'
        )


def _check(similarity: Similarity, left: Vectors, right: Vectors) -> None:
    require_fixed_beta(similarity)
    if left.ndim != 2 or right.ndim != 2 or left.shape[1] != right.shape[1]:
        raise IcdsError(f"Vectors of one length are needed, not the shapes {left.shape} and {right.shape}.")
    if sparse.issparse(left) != sparse.issparse(right):
        raise IcdsError("Sparse vectors cannot be compared with dense ones.")
    if not all(np.isfinite(side.data if sparse.issparse(side) else side).all() for side in (left, right)):
        raise IcdsError("A vector holds NaN or infinity.")


def require_one_length(left: int, right: int) -> None:
    if left != right:
        raise IcdsError(f"Pairs need two sides of one length, not {left:,} and {right:,}.")


def row_by_row(similarity: Similarity, left: Vectors, right: Vectors) -> Floats:
    _check(similarity, left, right)
    require_one_length(count := left.shape[0], right.shape[0])
    rows = np.arange(count)
    if sparse.issparse(left) and count:
        both = sparse.vstack([left, right], format="csr", dtype=np.float64)
        return similarity.of_products(sparse_products(both, np.column_stack([rows, rows + count])))
    return similarity.of_rows(left, rows, right, rows) if count else np.zeros(0)


def each_with_each(similarity: Similarity, left: Vectors, right: Vectors) -> Floats:
    """In single precision, and a few rows at a time."""
    _check(similarity, left, right)
    try:
        out = np.empty((left.shape[0], right.shape[0]), np.float32)
    except MemoryError:
        raise IcdsError(f"{left.shape[0]:,} by {right.shape[0]:,} similarities do not fit in memory.") from None
    if sparse.issparse(left):
        both = without_empty_columns(sparse.vstack([left, right], format="csr"))
        left, right = both[: len(out)], both[len(out) :]
    left, right = left.astype(np.float64), right.astype(np.float64)
    ic_left, ic_right = ((side * side).sum(axis=1) for side in (left, right))
    for run in runs_of(np.full(len(out), out.shape[1]), _PAIRS_AT_A_TIME) if out.size else ():
        rows, columns = np.indices(out[run].shape).reshape(2, -1)
        if similarity.plugin:
            values = similarity.of_rows(left[run], rows, right, columns)
        else:
            dots = left[run] @ right.T
            dots = dots.toarray() if sparse.issparse(dots) else dots
            values = similarity.of_products(np.column_stack([ic_left[run][rows], ic_right[columns], dots.ravel()]))
        out[run] = values.reshape(-1, out.shape[1])
    return out


def _lengths(texts: list[str]) -> Ints:
    return np.fromiter(map(len, texts), np.int64, len(texts)) + 1


def aligned_row_by_row(system: System, left: list[str], right: list[str]) -> Floats:
    require_one_length(len(left), len(right))
    out, options, totals = np.zeros(len(left), np.float32), system.similarity.alignment, []
    assert options is not None
    for run in runs_of(_lengths(left) + _lengths(right), CHARACTERS_TO_ALIGN) if left else ():
        (words, coverage), rows = system.of_texts([*left[run], *right[run]]), np.arange(len(out[run]))
        out[run] = align_pairs(words, rows, rows + len(rows), options)
        totals.append(coverage)
    if totals:
        warn_of_gaps(system.embedder.name, np.sum(totals, axis=0), 2 * len(left))
    return out


def aligned_each_with_each(system: System, left: list[str], right: list[str]) -> Floats:
    similarity, totals = system.similarity, []
    assert similarity.alignment is not None
    if len(left) * len(right) > MOST_ALIGNED_PAIRS:
        raise IcdsError(
            f"`{similarity.name}` would align {len(left):,} texts with {len(right):,}; the limit is "
            f"{MOST_ALIGNED_PAIRS:,} pairs. Find candidates by the cosine, and give those to `similarity_pairwise`."
        )
    if not (out := np.zeros((len(left), len(right)), np.float32)).size:
        return out
    for rows in runs_of(_lengths(left), CHARACTERS_TO_ALIGN):
        of_left, coverage = system.of_texts(left[rows])
        totals.append(coverage)
        for columns in runs_of(_lengths(right), CHARACTERS_TO_ALIGN):
            of_right, coverage = system.of_texts(right[columns])
            totals += [] if rows.start else [coverage]
            out[rows, columns] = align_all(of_left, of_right, similarity.alignment)
    warn_of_gaps(system.embedder.name, np.sum(totals, axis=0), len(left) + len(right))
    return out
