"""Properties 1 and 2 of the 2022 article, which are measured as correlations for an embedder."""

from dataclasses import dataclass

import numpy as np

from icds_core.algebra.compositions.registry import COMPOSITIONS
from icds_core.algebra.kernel import inner_products
from icds_core.algebra.similarity import from_products
from icds_core.base.arrays import Floats, Mask
from icds_core.base.errors import IcdsError
from icds_core.datasets.dataset import Dataset
from icds_core.embedders.base import Embedder
from icds_core.stats.estimators import measure
from icds_core.stats.metric import Measured
from icds_core.syntax.parsers.base import RELEASED
from icds_core.systems.batch import Batch
from icds_core.systems.coverage import COVERAGE
from icds_core.systems.pipeline import Pipeline
from icds_core.systems.recipe import Recipe
from icds_core.transforms.probabilities import WordFreq


@dataclass(frozen=True)
class Agreement:
    pearson: Measured
    spearman: Measured
    used: int
    unknown: int  # words or pairs left out, since the embedder lacks a word


def information_measurability(embedder: Embedder, pipeline: Pipeline, language: str, count: int) -> Agreement:
    """Squared norm against −log p, over the language's commonest words, with wordfreq's frequencies."""
    frequencies = WordFreq(language).commonest(count)
    words = list(frequencies)
    vectors, known = _word_vectors(embedder, pipeline, words)
    information = -np.log([frequencies[word] for word in words])
    return _correlation(information, (vectors.astype(np.float64) ** 2).sum(axis=1), known)


def angular_isometry(embedder: Embedder, pipeline: Pipeline, pairs: Dataset) -> Agreement:
    """The angle between two words, with its sign turned so that agreement is positive, against their rating."""
    if pairs.binary:
        raise IcdsError("Angular isometry needs graded ratings, not 0/1 labels.")
    vectors, known = _word_vectors(embedder, pipeline, pairs.texts.to_list())
    cosines = from_products("cosine", inner_products(vectors, pairs.pairs[:, 0], vectors, pairs.pairs[:, 1]))
    return _correlation(pairs.items["gold"].to_numpy(), -np.arccos(cosines), np.logical_and(*known[pairs.pairs].T))


def _correlation(reference: Floats, measured: Floats, known: Mask) -> Agreement:
    linear, ranked = (measure(name, reference[known], measured[known]) for name in ("pearson", "spearman"))
    return Agreement(linear, ranked, int(known.sum()), int((~known).sum()))


def _word_vectors(embedder: Embedder, pipeline: Pipeline, words: list[str]) -> tuple[Floats, Mask]:
    """Each word by itself; under a transformer, the mean of its pieces."""
    if embedder.view.is_sparse or embedder.view.preferences:
        raise IcdsError(f"{embedder.name} has no dense vector for a word by itself.")
    recipe = Recipe(embedder.view, COMPOSITIONS["mean"], None if embedder.view.words == "pieces" else RELEASED)
    pipeline.prepare(embedder, recipe)
    vectors, coverage = pipeline.vectors(Batch.of_words(words), recipe)
    return vectors, coverage[:, COVERAGE.index("empty")] == 0
