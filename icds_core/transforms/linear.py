"""The transforms that are a shift and a matrix: `centre`, `standardise`, `remove_top` and `whiten`."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, StrictBool

from icds_core.base.arrays import Arrays, Floats
from icds_core.base.errors import IcdsError
from icds_core.base.settings import Axis, Count
from icds_core.catalog.wordlists import WORDFREQ
from icds_core.transforms.base import EmbeddedSample, Method, SetsNorms
from icds_core.transforms.probabilities import ProbabilitySource

# A direction whose spread is this small, beside the vectors' own size, holds only single precision's rounding.
_ROUNDING = 2e-6
_SUMS = ("count", "weight", "first", "second")


def sums_of(vectors: Floats, weights: Floats) -> Arrays:
    """How many vectors there are, and their weighted sums of 1, x and x xᵀ."""
    roots = np.sqrt(weights)
    scaled = vectors * roots[:, None]
    sums = len(vectors), weights.sum(), roots @ scaled, scaled.T @ scaled
    return dict(zip(_SUMS, map(np.asarray, sums), strict=True))


def added_up(parts: Sequence[Arrays | None]) -> Arrays:
    """What `sums_of` would give for all the parts together."""
    present = [part for part in parts if part]
    return present[0] | {name: np.asarray(sum(part[name] for part in present)) for name in _SUMS}


class Moments:
    """Of a sample, from the sums of each of its sources. Each source counts alike, whatever its size."""

    def __init__(self, sources: Sequence[Arrays]) -> None:
        self.mean, self.second = (np.mean([each[name] / each["weight"] for each in sources], 0) for name in _SUMS[2:])
        self.covariance: Floats = self.second - np.outer(self.mean, self.mean)
        self.noise = float(_ROUNDING**2 * np.trace(self.second) / len(self.mean))  # the variance that rounding gives

    @property
    def axes(self) -> tuple[Floats, Floats]:
        """The variances, largest first, and their directions as columns."""
        return principal_axes(self.covariance)


def principal_axes(matrix: Floats) -> tuple[Floats, Floats]:
    values, directions = np.linalg.eigh(matrix)
    return values[::-1], directions[:, ::-1]


def powers_of(variances: Floats, power: float, noise: float) -> Floats:
    """A direction in which the sample does not vary is dropped, rather than blown up."""
    return np.power(variances, power, out=np.zeros(len(variances)), where=variances > noise)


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
    moments, count = Moments(statistics), sum(int(each["count"]) for each in statistics)
    width = len(moments.mean)
    if components and components >= width:
        raise IcdsError(f"`{name}` cannot remove {components} components from vectors of {width} dimensions.")
    if count < (needed := width + 1 if components is None else components + 2):
        raise IcdsError(
            f"`{name}` needs at least {needed:,} vectors to be fitted on, and {fit_on} gives {count:,}. "
            "Name more text in `fit_on`."
        )
    return moments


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

    is_summed = True

    @abstractmethod
    def linear_map(self, moments: Moments) -> Arrays: ...

    @property
    def components_needed(self) -> int | None:
        """How many principal components it takes; None for all."""
        return 0

    def statistic(self, p: ProbabilitySource | None) -> Hashable:
        return "moments of words", self.weighted

    def gather(self, total: Arrays | None, batch: EmbeddedSample, p: ProbabilitySource | None) -> Arrays:
        return added_up([total, sums_of(batch.vectors, batch.weights[bool(self.weighted)][batch.word])])

    def fit(self, statistics: Sequence[Arrays], fit_on: str) -> Arrays:
        return self.linear_map(enough_moments(self.name, statistics, fit_on, self.components_needed))

    def apply(self, vectors: Floats, parameters: Arrays) -> Floats:
        return mapped_linearly(vectors, parameters)


class Centre(Linear):
    name = "centre"

    def linear_map(self, moments: Moments) -> Arrays:
        return linear(moments.mean, np.ones(len(moments.mean)))


class Standardise(Linear):
    name = "standardise"

    def linear_map(self, moments: Moments) -> Arrays:
        return linear(moments.mean, powers_of(np.diag(moments.covariance), -0.5, moments.noise))


class RemoveTop(Linear):
    name = "remove_top"
    components: Count = 1

    @property
    def components_needed(self) -> int:
        return self.components

    def linear_map(self, moments: Moments) -> Arrays:
        top = moments.axes[1][:, : self.components]
        return linear(moments.mean, np.eye(len(top)) - top @ top.T)


class Whiten(Linear):
    name = "whiten"
    strength: Annotated[float, Field(gt=0, le=1)] = 1.0

    @property
    def components_needed(self) -> None:
        return None

    def linear_map(self, moments: Moments) -> Arrays:
        values, directions = moments.axes
        scales = powers_of(values, -self.strength / 2, moments.noise)
        return linear(moments.mean, (directions * scales) @ directions.T)  # turned back, so that `max` keeps its axes
