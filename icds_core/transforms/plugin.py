"""A user's own transform: a function of a matrix of word vectors, or a class that may also have `fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import Field, InstanceOf

from icds_core.base.arrays import Arrays, Floats, are_alike
from icds_core.base.errors import IcdsError
from icds_core.plugins import Plugin
from icds_core.transforms.base import EmbeddedSample, Method, Statistic
from icds_core.transforms.linear import FittedOnWords
from icds_core.transforms.norm import SetsNorms
from icds_core.transforms.probabilities import ProbabilitySource

MOST_VECTORS = 500_000  # that `fit` is given at once


@lru_cache(maxsize=8)
def _instance(plugin: Plugin) -> Any:
    return plugin.instance()


def has_fit(plugin: Plugin) -> bool:
    return isinstance(plugin.load(), type) and hasattr(plugin.load(), "fit")


class PluginMethod(SetsNorms):
    name = "plug-in"
    plugin: InstanceOf[Plugin] = Field(exclude=True)

    def apply(self, vectors: Floats, parameters: Arrays) -> Floats:
        mapped = self._mapped(vectors, parameters)
        if len(vectors) > 1 and not are_alike(self._mapped(vectors[-1:], parameters)[0], mapped[-1], 1e-4):
            raise IcdsError(
                f"The transform {self.plugin.label} gives a word another vector when it is alone, so a text's vector "
                "would depend on the other texts. What is learnt from many words belongs in `fit`."
            )
        return mapped

    def _mapped(self, vectors: Floats, parameters: Arrays) -> Floats:
        present = vectors.any(axis=1, keepdims=True)
        with self.plugin.running(), np.errstate(all="ignore"):
            copies = {name: value.copy() for name, value in parameters.items()}
            mapped = np.asarray(_instance(self.plugin)(vectors.copy(), **copies), np.float64)
        if mapped.ndim != 2 or len(mapped) != len(vectors) or not mapped.size:
            raise IcdsError(
                f"The transform {self.plugin.label} must return a row for each of {len(vectors):,} words, "
                f"not the shape {mapped.shape}."
            )
        if not np.isfinite(mapped := np.where(present, mapped, 0)).all():
            raise IcdsError(f"The transform {self.plugin.label} returned NaN or infinity.")
        return mapped


class FittedPluginMethod(PluginMethod, FittedOnWords):
    def completed(self) -> Method:
        if len(set(self.fit_on or ())) > 1:
            raise IcdsError(f"The transform {self.plugin.label} takes one source in `fit_on`.")
        return super().completed()

    def statistic(self, p: ProbabilitySource | None) -> Statistic:
        return _Fitting(self.plugin, bool(self.weighted))

    def fit(self, statistics: Sequence[Arrays], fit_on: str) -> Arrays:
        return statistics[0]


@dataclass(frozen=True)
class _Fitting:
    """The user's `fit` runs once and is stored, so that all workers agree even if it draws random numbers."""

    plugin: Plugin
    weighted: bool

    @property
    def key(self) -> object:
        return self.plugin.key, self.weighted

    def add(self, total: list[tuple[Floats, Floats]] | None, batch: EmbeddedSample) -> list[tuple[Floats, Floats]]:
        total = [*(total or ()), (batch.vectors, batch.weights[self.weighted][batch.word])]
        if sum(len(weights) for _, weights in total) > MOST_VECTORS:
            raise IcdsError(f"{self.plugin.label} would be fitted on over {MOST_VECTORS:,} vectors. Give a `fit_size`.")
        return total

    def finish(self, total: list[tuple[Floats, Floats]]) -> Arrays:
        with self.plugin.running():
            fitted = self.plugin.instance().fit(*map(np.concatenate, zip(*total, strict=True)))
            arrays = (
                {str(key): np.asarray(value) for key, value in fitted.items()} if isinstance(fitted, Mapping) else {}
            )
        if not arrays or any(each.dtype.kind not in "biuf" or not np.isfinite(each).all() for each in arrays.values()):
            raise IcdsError(
                f"`fit` of {self.plugin.label} must return a dictionary with at least one array, all finite."
            )
        return arrays
