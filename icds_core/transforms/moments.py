"""The moments of the vectors that a transform is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from icds_core.base.arrays import Arrays, Floats

# A direction whose spread is this small, beside the vectors' own size, holds only single precision's rounding.
_ROUNDING = 2e-6
_SUMS = ("count", "weight", "first", "second")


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

    def as_arrays(self) -> Arrays:
        return {name: np.asarray(getattr(self, name)) for name in _SUMS}

    @classmethod
    def of(cls, arrays: Arrays) -> "Moments":
        return cls(int(arrays["count"]), float(arrays["weight"]), arrays["first"], arrays["second"])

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
        return principal_axes(self.covariance)

    @property
    def noise(self) -> float:
        """The variance that rounding alone could give."""
        return float(_ROUNDING**2 * np.trace(self.second) / self.weight / len(self.mean))


def summed_moments(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.asarray(sum(part[name] for part in parts)) for name in _SUMS}


def principal_axes(matrix: Floats) -> tuple[Floats, Floats]:
    values, directions = np.linalg.eigh(matrix)
    return values[::-1], directions[:, ::-1]


def powers_of(variances: Floats, power: float, noise: float) -> Floats:
    """A direction in which the sample does not vary is dropped, rather than blown up."""
    return np.power(variances, power, out=np.zeros(len(variances)), where=variances > noise)
