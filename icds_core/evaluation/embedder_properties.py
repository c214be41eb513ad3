"""Properties 1 and 2 of the 2022 article, which are measured as correlations for an embedder."""

from dataclasses import dataclass

import numpy as np

from icds_core.algebra.composition import COMPOSITIONS
from icds_core.algebra.kernel import inner_products
from icds_core.algebra.similarity import from_products
from icds_core.arrays import Floats, Mask
from icds_core.datasets.dataset import Dataset
from icds_core.embedding.embedders import Embedder
from icds_core.embedding.encoding import Encoder
from icds_core.embedding.transforms.frequencies import WordFreq
from icds_core.errors import IcdsError
from icds_core.evaluation.cells import make_recipe, needs_words
from icds_core.evaluation.composer import COVERAGE, Batch, compose_batch
from icds_core.stats.metrics import Measured, measure
from icds_core.syntax.parsers import RELEASED
from icds_core.syntax.sentences import tree_column
from icds_core.syntax.trees import Tree

_WORDS_AT_A_TIME = 4_000


@dataclass(frozen=True)
class Correlation:
    pearson: Measured
    spearman: Measured
    used: int
    unknown: int  # words or pairs left out, since the embedder lacks a word


def information_measurability(embedder: Embedder, encoder: Encoder, language: str, count: int) -> Correlation:
    """Squared norm against −log p, over the language's commonest words, with wordfreq's frequencies."""
    frequencies = WordFreq(language).commonest(count)
    words = list(frequencies)
    vectors, known = _word_vectors(embedder, encoder, words)
    information = -np.log([frequencies[word] for word in words])
    return _correlation(information, (vectors.astype(np.float64) ** 2).sum(axis=1), known)


def angular_isometry(embedder: Embedder, encoder: Encoder, pairs: Dataset) -> Correlation:
    """The angle between two words, with its sign turned so that agreement is positive, against their rating."""
    if pairs.binary:
        raise IcdsError("Angular isometry needs graded ratings, not 0/1 labels.")
    vectors, known = _word_vectors(embedder, encoder, pairs.texts.to_list())
    cosines = from_products("cosine", inner_products(vectors, pairs.pairs[:, 0], vectors, pairs.pairs[:, 1]))
    return _correlation(pairs.items["gold"].to_numpy(), -np.arccos(cosines), np.logical_and(*known[pairs.pairs].T))


def _correlation(reference: Floats, measured: Floats, known: Mask) -> Correlation:
    metrics = measure(reference[known], measured[known], binary=False)
    return Correlation(metrics["pearson"], metrics["spearman"], int(known.sum()), int((~known).sum()))


def _word_vectors(embedder: Embedder, encoder: Encoder, words: list[str]) -> tuple[Floats, Mask]:
    """Each word by itself; under a transformer, the mean of its pieces."""
    mean = COMPOSITIONS["mean"]
    if embedder.view.is_sparse or embedder.view.preferences:
        raise IcdsError(f"{embedder.name} has no dense vector for a word by itself.")
    recipe = make_recipe(
        embedder, mean, RELEASED if needs_words(embedder, mean, "sequence") else None, "sequence", "l2r"
    )
    parts, known = [], []
    for start in range(0, len(words), _WORDS_AT_A_TIME):
        batch = words[start : start + _WORDS_AT_A_TIME]
        trees = tree_column("sequence", [Tree([word], [(0, len(word))], [0]) for word in batch]).to_frame()
        _, vectors, coverage = next(compose_batch(encoder, Batch(batch, {RELEASED.id: trees}), [recipe]))
        parts.append(vectors)
        known.append(coverage[:, COVERAGE.index("empty")] == 0)
    width = max(part.shape[1] for part in parts)
    return np.concatenate([np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts]), np.concatenate(known)
