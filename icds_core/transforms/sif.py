"""Smooth inverse frequency, and its unsupervised form."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Annotated, cast

import numpy as np
from pydantic import Field

from icds_core.base.arrays import Arrays, Floats, offsets_of, unit_rows
from icds_core.base.errors import IcdsError
from icds_core.base.settings import Axis, Count
from icds_core.catalog.wordlists import WORDFREQ
from icds_core.syntax.texts import DEFAULT_TEXT
from icds_core.transforms.base import EmbeddedSample, Method
from icds_core.transforms.linear import (
    added_up,
    enough_moments,
    linear,
    mapped_linearly,
    principal_axes,
    sums_of,
)
from icds_core.transforms.probabilities import Frequencies, ProbabilitySource


class Smoothed(Method):
    """Weighs words by their probability, and is fitted on the weighted means of sentences."""

    composition = "mean"
    is_summed = True
    components: Count = 1
    fit_on: Axis[str] = (DEFAULT_TEXT,)
    fit_size: Count | None = None
    p: str | None = None

    @abstractmethod
    def smoothing(self, frequencies: Frequencies, sentence_length: float) -> float:
        """Its `a`."""

    def scaled(self, vectors: Floats) -> Floats:
        return vectors

    def shares_removed(self, variances: Floats) -> Floats:
        return np.ones(len(variances))

    @property
    def uses_p(self) -> bool:
        return True

    def completed(self) -> Method:
        if WORDFREQ in (self.fit_on or ()):
            raise IcdsError(f"The transform `{self.name}` is fitted on sentences, and {WORDFREQ} has only words.")
        return self

    def statistic(self, p: ProbabilitySource | None) -> Hashable:
        assert p is not None
        if p.is_model:
            raise IcdsError(
                f"The transform `{self.name}` needs each word's frequency, and {p.name} is a language model."
            )
        return self.name, self.model_dump_json(exclude=set(Smoothed.model_fields)), p.key

    def gather(self, total: Arrays | None, batch: EmbeddedSample, p: ProbabilitySource | None) -> Arrays:
        frequencies = cast("Frequencies", p and batch.probabilities(p))
        a = {"a": total["a"] if total else np.array(self.smoothing(frequencies, batch.sentence_length))}
        weights = self.word_weights(frequencies.surprisals((), batch.words)[0], a)[batch.word, None]
        sizes = np.unique(batch.words.texts[batch.word], return_counts=True)[1]
        sums = np.add.reduceat(self.scaled(batch.vectors) * weights, offsets_of(sizes)[:-1])
        return added_up([total, sums_of(sums / sizes[:, None], np.ones(len(sizes))) | a])

    def fit(self, statistics: Sequence[Arrays], fit_on: str) -> Arrays:
        moments = enough_moments(self.name, statistics, fit_on, self.components)
        values, top = (part[..., : self.components] for part in principal_axes(moments.second))
        matrix = np.eye(len(top)) - (top * self.shares_removed(values)) @ top.T
        return linear(np.zeros(len(top)), matrix) | {"a": statistics[0]["a"]}

    def apply(self, vectors: Floats, parameters: Arrays) -> Floats:
        return mapped_linearly(self.scaled(vectors), parameters)


class Sif(Smoothed):
    name = "sif"
    a: Annotated[float, Field(gt=0)] = 1e-3

    def smoothing(self, frequencies: Frequencies, sentence_length: float) -> float:
        return self.a

    def word_weights(self, surprisals: Floats, parameters: Arrays) -> Floats:
        return self.a / (np.exp(-surprisals) + self.a)


class Usif(Smoothed):
    name = "usif"
    components: Count = 5

    def smoothing(self, frequencies: Frequencies, sentence_length: float) -> float:
        """From the share of the vocabulary that is commoner than a walk of one sentence's length would make it."""
        size = len(frequencies.listed)
        common = float(np.mean(frequencies.listed > 1 - (1 - 1 / size) ** sentence_length))
        if not common:
            raise IcdsError("`usif` finds no word that is commoner than chance. Its `p` needs a larger vocabulary.")
        return (1 - common) / (common * size / 2)

    def scaled(self, vectors: Floats) -> Floats:
        return unit_rows(vectors)

    def shares_removed(self, variances: Floats) -> Floats:
        return variances / float(variances.sum())

    def word_weights(self, surprisals: Floats, parameters: Arrays) -> Floats:
        a = float(parameters["a"])
        return a / (np.exp(-surprisals) + a / 2)
