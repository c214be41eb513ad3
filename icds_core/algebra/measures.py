"""What a corpus says of a pair of words: how well the second fits a slot of the first, or how literal their phrase is.

Each stands where a similarity would, and gives NaN for an item that it cannot score.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
import polars as pl
from scipy import sparse

from icds_core.algebra.compositions.base import Composition
from icds_core.algebra.compositions.trees import Pairs, TreeComposition, Trees
from icds_core.algebra.kernel import compile_groups
from icds_core.algebra.similarity import CompositionalityOptions, Similarity
from icds_core.base.arrays import Floats, Mask, unit_rows
from icds_core.corpus.folder import WINDOWS_FILE
from icds_core.preferences.observed import CorpusSpace
from icds_core.preferences.selection import Preferences
from icds_core.preferences.slots import Lemma
from icds_core.preferences.spaces import Rows
from icds_core.preferences.thematic_fit import Item, SmoothedOptions, prototype
from icds_core.syntax.texts import FIT

_PHRASES_AT_A_TIME = 50_000


def measure(similarity: Similarity, composition: Composition, space: CorpusSpace, items: Sequence[Item]) -> Floats:
    """A phrase is an item with no relations."""
    if similarity.name == "prototype":
        return prototype(cast("Preferences", space.preferences), items)
    if similarity.task == FIT:
        fit, options = space.thematic_fit, similarity.options
        return fit.smoothed(items, options) if isinstance(options, SmoothedOptions) else fit.probability(items)
    phrases = [f"{first} {rest}" for first, _, rest in items]
    if isinstance(similarity.options, CompositionalityOptions):
        return compositionality(space.contexts.find(phrases), len(items), composition, space, similarity.options)
    return space.contexts.counts(phrases).astype(np.float64)


def compositionality(
    found: pl.DataFrame, count: int, composition: Composition, space: CorpusSpace, options: CompositionalityOptions
) -> Floats:
    """The cosine of each phrase's observed vector with its composed one.

    `found` has the corpus's phrases, each with the `item` that it belongs to, and an item's commonest first.
    """
    scores = np.full(count, np.nan)
    for part in found.with_columns(part=pl.col("item") // _PHRASES_AT_A_TIME).partition_by("part"):
        items, first, owners = np.unique(part["item"].to_numpy(), return_index=True, return_inverse=True)
        phrases, counts = part[first], space.phrase_counts(part["row"].to_numpy(), owners, len(items))
        words = space.words_of(phrases)
        if by_vectors := options.words == "vectors":
            table, rows = space.distinct_vectors(words)
            observed, vectors = space.observed(counts), table[rows]
        else:
            observed = unit_rows(space.centroids(counts, options.components))
            vectors = _word_centroids(space, words, counts, options)
        composed = _composed(composition, pairs := Pairs.of(phrases, vectors), phrases["is_head_first"].to_numpy())
        cosines = np.sum(observed * (unit_rows(composed) if by_vectors or options.normalise else composed), axis=1)
        is_known = observed.any(axis=1) & pairs.are_known
        scores[items[is_known]] = cosines[is_known]
    return scores


def _word_centroids(space: CorpusSpace, words: list[Lemma], phrases: Rows, options: CompositionalityOptions) -> Floats:
    """Of each phrase's head, and then of each one's dependent. `phrases` has the counts of their own contexts."""
    numbers, rows = np.unique(space.contexts.word_numbers(words), return_inverse=True)
    counts = space.contexts.around(WINDOWS_FILE, numbers)
    whole = rest = space.centroids(counts, options.components)[rows]
    if options.apart:  # the partner goes, and as many of the phrase's contexts as the word has
        partners = np.full(len(rows), np.inf), numbers[np.roll(rows, len(rows) // 2)], np.arange(len(rows) + 1)
        own = (sparse.vstack([phrases] * 2) + sparse.csr_array(partners, (len(rows), counts.shape[1]))).tocoo()
        own.data = np.minimum(own.data, counts[rows[own.row], own.col], dtype=np.float32)
        rest = whole - space.centroids(own.tocsr(), options.components)
    is_left = np.linalg.norm(rest, axis=1) > 1e-4 * np.linalg.norm(whole, axis=1)  # and more than rounding
    return unit_rows(rest * is_left[:, None])


def _composed(composition: Composition, pairs: Pairs, is_head_first: Mask) -> Floats:
    if isinstance(composition, TreeComposition):
        return composition.fold(Trees.of_pairs(pairs)).vectors
    table = np.hstack([pairs.dependents, pairs.heads]).reshape(2 * len(pairs), -1)
    rows = np.arange(len(table)) ^ np.repeat(is_head_first, 2)  # as the two words are written
    return composition.apply(table, compile_groups(2 * np.arange(len(pairs) + 1), rows, rows + 1))
