"""What the transforms share that are a linear map, fitted on the moments of word vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import StrictBool

from icds_core.base.arrays import Arrays, Floats
from icds_core.base.errors import IcdsError
from icds_core.base.settings import Axis, Count
from icds_core.catalog.wordlists import WORDFREQ
from icds_core.transforms.base import EmbeddedSample, Method, Statistic
from icds_core.transforms.moments import Moments, summed_moments
from icds_core.transforms.norm import SetsNorms
from icds_core.transforms.probabilities import ProbabilitySource


def linear(centre: Floats, matrix: Floats) -> Arrays:
    """x ↦ (x − centre) · matrix, where a matrix of one dimension stands for its diagonal."""
    return {"centre": centre, "matrix": matrix}


def mapped_linearly(vectors: Floats, parameters: Arrays) -> Floats:
    """A zero vector stands for no word, and stays zero."""
    moved, matrix = vectors - parameters["centre"], parameters["matrix"]
    moved[~vectors.any(axis=1)] = 0
    return moved @ matrix if matrix.ndim == 2 else moved * matrix


def enough_moments(name: str, statistics: Sequence[Arrays], fit_on: str, components: int | None) -> Moments:
    """Enough to find that many `components`; or, given None, all."""
    moments = Moments.mixed(list(map(Moments.of, statistics)))
    width = len(moments.mean)
    if components and components >= width:
        raise IcdsError(f"`{name}` cannot remove {components} components from vectors of {width} dimensions.")
    if moments.count < (needed := width + 1 if components is None else components + 2):
        raise IcdsError(
            f"`{name}` needs at least {needed:,} vectors to be fitted on, and {fit_on} gives "
            f"{moments.count:,}. Name more text in `fit_on`."
        )
    return moments


@dataclass(frozen=True)
class WordMoments:
    weighted: bool

    @property
    def key(self) -> object:
        return self.weighted

    def add(self, total: Moments | None, batch: EmbeddedSample) -> Moments:
        (total := total or Moments()).add(batch.vectors, batch.weights[self.weighted][batch.word])
        return total

    def finish(self, total: Moments) -> Arrays:
        return total.as_arrays()

    def merged(self, parts: Sequence[Arrays]) -> Arrays:
        return summed_moments(parts)


class FittedOnWords(SetsNorms):
    fit_on: Axis[str] = None
    fit_size: Count | None = None
    weighted: StrictBool | None = None

    def completed(self) -> Method:
        super().completed()
        fit_on = self.fit_on or (WORDFREQ,)
        # As the source stands: a list has each word once.
        weighted = set(fit_on) != {WORDFREQ} if self.weighted is None else self.weighted
        return self.model_copy(update={"fit_on": fit_on, "weighted": weighted})


class Linear(FittedOnWords):
    """A subclass gives `linear_map`."""

    def linear_map(self, moments: Moments) -> Arrays:
        raise NotImplementedError

    @property
    def components_needed(self) -> int | None:
        """How many principal components it takes; None for all."""
        return 0

    def statistic(self, p: ProbabilitySource | None) -> Statistic:
        return WordMoments(bool(self.weighted))

    def fit(self, statistics: Sequence[Arrays], fit_on: str) -> Arrays:
        return self.linear_map(enough_moments(self.name, statistics, fit_on, self.components_needed))

    def apply(self, vectors: Floats, parameters: Arrays) -> Floats:
        return mapped_linearly(vectors, parameters)
