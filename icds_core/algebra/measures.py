"""What a corpus says of a pair of words: how well the second fits a slot of the first, or how literal their phrase is.

Each stands where a similarity would, and gives NaN for an item that it cannot score.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from icds_core.algebra.compositions.base import Composition
from icds_core.algebra.compositions.trees import Pairs, TreeComposition, Trees
from icds_core.algebra.kernel import compile_groups
from icds_core.algebra.similarity import CompositionalityOptions, Similarity
from icds_core.base.arrays import Floats, unit_rows
from icds_core.preferences.observed import CorpusSpace
from icds_core.preferences.selection import Preferences
from icds_core.preferences.thematic_fit import Item, preference_prototype
from icds_core.syntax.texts import FIT

_PHRASES_AT_A_TIME = 50_000


def measure(
    similarity: Similarity,
    composition: Composition,
    space: CorpusSpace,
    preferences: Preferences | None,
    items: Sequence[Item],
) -> Floats:
    """A phrase is an item with no relations. `preferences` are the embedder's, if it has any."""
    if similarity.name == "preference":
        assert preferences is not None
        return preference_prototype(preferences, items)
    if similarity.task == FIT:
        return np.asarray(getattr(space.thematic_fit, similarity.name)(items, *filter(None, [similarity.options])))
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
    found = found.filter(pl.col("count").sum().over("item") >= options.min_count)
    for part in found.with_columns(part=pl.col("item") // _PHRASES_AT_A_TIME).partition_by("part"):
        items, first, owners = np.unique(part["item"].to_numpy(), return_index=True, return_inverse=True)
        phrases, counts = part[first], space.phrase_counts(part["row"].to_numpy(), owners, len(items))
        words = [word for side in ("head", "dependent") for word in space.words_of(phrases, side)]
        if options.words == "vectors":
            observed, (table, rows) = space.observed(counts), space.distinct_vectors(words)
        else:
            numbers, rows = np.unique(space.contexts.word_numbers(words), return_inverse=True)
            observed, table = unit_rows(space.centroids(counts)), unit_rows(space.word_centroids(numbers))
        labels = (phrases[name].to_numpy() for name in ("relation", "head", "dependent"))
        pairs = Pairs(*np.split(table[rows], 2), *labels)
        cosines = np.sum(observed * unit_rows(_composed(composition, pairs)), axis=1)
        is_known = observed.any(axis=1) & pairs.heads.any(axis=1) & pairs.dependents.any(axis=1)
        scores[items[is_known]] = cosines[is_known]
    return scores


def _composed(composition: Composition, pairs: Pairs) -> Floats:
    if isinstance(composition, TreeComposition):
        return composition.fold(Trees.of_pairs(pairs)).vectors
    table, rows = np.hstack([pairs.dependents, pairs.heads]).reshape(2 * len(pairs), -1), np.arange(2 * len(pairs))
    return composition.apply(table, compile_groups(2 * np.arange(len(pairs) + 1), rows, rows + 1))
