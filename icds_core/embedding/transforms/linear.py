"""The linear part of a transform, worked out from the moments of the vectors that it is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from icds_core.arrays import Floats
from icds_core.embedding.transforms.transform import OF_SENTENCES, Transform
from icds_core.errors import IcdsError

# A direction whose spread is this small, beside the vectors' own size, holds only single precision's rounding.
_ROUNDING = 2e-6


@dataclass
class Moments:
    """Weighted sums of 1, x and x xᵀ."""

    count: int = 0
    weight: float = 0.0
    first: Any = 0.0
    second: Any = 0.0

    def add(self, vectors: Floats, weights: Floats) -> None:
        if len(vectors):
            roots = np.sqrt(weights)
            scaled = vectors * roots[:, None]
            self.count, self.weight = self.count + len(vectors), self.weight + float(weights.sum())
            self.first, self.second = self.first + roots @ scaled, self.second + scaled.T @ scaled

    @classmethod
    def mixed(cls, parts: Sequence["Moments"]) -> "Moments":
        """Each part counts alike, whatever its size."""
        first, second = (sum(getattr(each, name) / each.weight for each in parts) for name in ("first", "second"))
        return cls(sum(each.count for each in parts), len(parts), first, second)

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.first / self.weight)

    @cached_property
    def covariance(self) -> Floats:
        return np.asarray(self.second / self.weight - np.outer(self.mean, self.mean))

    @cached_property
    def axes(self) -> tuple[Floats, Floats]:
        """The variances, largest first, and their directions as columns."""
        return _descending(self.covariance)

    @property
    def noise(self) -> float:
        """The variance that rounding alone could give."""
        return float(_ROUNDING**2 * np.trace(self.second) / self.weight / len(self.mean))


def _descending(matrix: Floats) -> tuple[Floats, Floats]:
    values, directions = np.linalg.eigh(matrix)
    return values[::-1], directions[:, ::-1]


@dataclass(frozen=True)
class LinearMap:
    """x ↦ (x − centre) · matrix, where a matrix of one dimension stands for its diagonal."""

    centre: Floats
    matrix: Floats

    def __call__(self, vectors: Floats) -> Floats:
        """A zero vector stands for no word, and stays zero."""
        moved = (vectors - self.centre) * vectors.any(axis=1, keepdims=True)
        return moved @ self.matrix if self.matrix.ndim == 2 else moved * self.matrix


def linear_map(transform: Transform, moments: Moments) -> LinearMap:
    """A direction in which the sample does not vary is dropped, rather than blown up."""
    width, name, components = len(moments.mean), transform.name, transform.components or 0
    needed = width + 1 if name == "whiten" else components + 2
    if components >= width:
        raise IcdsError(f"`{name}` cannot remove {components} components from vectors of {width} dimensions.")
    if moments.count < needed:
        raise IcdsError(
            f"`{name}` needs at least {needed:,} vectors to be fitted on, and {transform.fit_on} gives "
            f"{moments.count:,}. Name more text in `fit_on`."
        )
    if name == "centre":
        return LinearMap(moments.mean, np.ones(width))
    if name == "standardise":
        return LinearMap(moments.mean, _powers(np.diag(moments.covariance), -0.5, moments.noise))
    if name in OF_SENTENCES:
        values, directions = (part[..., :components] for part in _descending(moments.second))
        shares = values / values.sum() if name == "usif" else 1
        return LinearMap(np.zeros(width), np.eye(width) - (directions * shares) @ directions.T)
    values, directions = moments.axes
    if name == "remove_top":
        return LinearMap(moments.mean, np.eye(width) - directions[:, :components] @ directions[:, :components].T)
    scales = _powers(values, -(transform.strength or 1) / 2, moments.noise)
    return LinearMap(moments.mean, (directions * scales) @ directions.T)  # turned back, so that `max` keeps its axes


def _powers(variances: Floats, power: float, noise: float) -> Floats:
    return np.power(variances, power, out=np.zeros(len(variances)), where=variances > noise)
