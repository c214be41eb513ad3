"""What every transform offers, and the setting of a word's norm."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from icds_core.base.arrays import Arrays, Floats, Ints
from icds_core.base.errors import IcdsError
from icds_core.base.plugins import Plugin
from icds_core.base.settings import Settings
from icds_core.base.store import package_versions, source_checksum
from icds_core.catalog.fetch import Resource
from icds_core.syntax.texts import Texts
from icds_core.syntax.trees import Words
from icds_core.transforms.probabilities import WORDFREQ, Probabilities, ProbabilitySource

SCORED = "scored"  # as `fit_on`: the texts of whichever dataset is being scored
WORDS_TO_FIT_ON = 20_000  # of wordfreq's
_FIRST_OPTIONS = ("weighted", "components", "strength", "a", "alpha")  # the tables' `options` have these at their top


@dataclass(frozen=True)
class EmbeddedSample:
    """A batch of the sentences that a transform is fitted on."""

    vectors: Floats  # those that a composition would meet, in double precision
    word: Ints  # of each vector
    words: Words
    weights: Mapping[bool, Floats]  # of each word: as often as it occurs, or else each form once
    probabilities: Callable[[ProbabilitySource], Probabilities]
    sentence_length: float  # the mean, over the whole sample


class Method(Settings):
    """A transform's options and its mathematics. A transform is a subclass, listed in TRANSFORMS."""

    name: ClassVar[str]
    composition: ClassVar[str | None] = None  # where none is named
    is_summed: ClassVar[bool] = False  # `gather` gives `sums_of` its sample, so that several workers can share that

    @property
    def uses_p(self) -> bool:
        return False

    @property
    def sets_norms(self) -> bool:
        """Whether the mapped vectors are scaled to length 1 before they are weighed."""
        return False

    def completed(self) -> "Method":
        """With the defaults that depend on other options. Raises IcdsError."""
        return self

    def statistic(self, p: ProbabilitySource | None) -> Hashable | None:
        """A key of the settings that `gather` depends on; None if it needs no fit. Equal keys share the work."""
        return None

    def gather(self, total: Any, batch: EmbeddedSample, p: ProbabilitySource | None) -> Any:
        """Adds a batch of the sample to the statistic. `total` is None at first."""

    def finish(self, total: Any) -> Arrays:
        """The statistic of one source, as the store keeps it."""
        return dict(total)

    def fit(self, statistics: Sequence[Arrays], fit_on: str) -> Arrays:
        """Its parameters, from the statistic of each source in `fit_on`. They are what a saved system holds."""
        return {}

    def apply(self, vectors: Floats, parameters: Arrays) -> Floats:
        """From (words, width) to (words, any width). A row may depend on no other."""
        return vectors

    def word_weights(self, surprisals: Floats, parameters: Arrays) -> Floats:
        """From each word's −log p, if it `uses_p`. By default all weigh alike."""
        return np.ones(len(surprisals))


@dataclass(frozen=True)
class FitSample:
    """Part of what a transform is fitted on: at most `size` of wordfreq's commonest words, or of a text's sentences."""

    source: Texts | ProbabilitySource
    size: int | None


@dataclass(frozen=True)
class Transform:
    """A method, with what its options name."""

    name: str = field(compare=False)
    method: Method
    samples: tuple[FitSample, ...] = ()
    p: ProbabilitySource | None = None
    plugin: Plugin | None = None
    fit_on: str | None = field(default=None, compare=False)  # as the tables show it
    parameters: Arrays | None = field(default=None, compare=False)  # where they are at hand, and not in the store

    @cached_property
    def statistic(self) -> Hashable | None:
        return self.method.statistic(self.p)

    @property
    def is_fitted(self) -> bool:
        return self.statistic is not None

    @property
    def language_model(self) -> Resource | None:
        return self.p.resource if self.p and self.p.is_model else None

    @property
    def inputs(self) -> list[Texts | ProbabilitySource]:
        return [*(sample.source for sample in self.samples), *([self.p] if self.p else [])]

    @cached_property
    def _settings(self) -> dict[str, Any]:
        settings = self.method.model_dump(exclude={"fit_on", "fit_size", "p"}, exclude_none=True)
        first = {name: settings.pop(name, None) for name in _FIRST_OPTIONS}
        return first | ({"transform_options": settings} if settings else {})

    @cached_property
    def identity(self) -> dict[str, Any]:
        samples = [(sample.source.id, sample.size) for sample in self.samples]
        name = self.plugin.id if self.plugin else self.name
        return {"name": name, "samples": samples, "p": self.p and self.p.id, **self._settings}

    @property
    def versions(self) -> list[object]:
        """For the store's keys."""
        libraries = package_versions("torch", "transformers") if self.language_model else None
        return [source_checksum(self.method), self.p and self.p.key, self.plugin and self.plugin.key, libraries]

    @property
    def options(self) -> dict[str, Any]:
        size = getattr(self.method, "fit_size", None)
        size = None if (self.fit_on, size) == (WORDFREQ, WORDS_TO_FIT_ON) else size
        return {**self._settings, "fit_on": self.fit_on, "fit_size": size, "p": self.p and self.p.name}

    @property
    def sources(self) -> dict[str, str]:
        """The version behind each name."""
        return {f"{'text' if isinstance(each, Texts) else 'p'} {each.name}": each.id for each in self.inputs}


Alpha = Annotated[float, Field(ge=0, le=8)]


class SetsNorms(Method):
    """For a transform that sets the norms last, if it is given `alpha`."""

    alpha: Alpha | None = None
    p: str | None = None

    @property
    def uses_p(self) -> bool:
        return bool(self.alpha)

    @property
    def sets_norms(self) -> bool:
        return self.alpha is not None

    def completed(self) -> Method:
        if self.p and self.alpha is None:
            raise IcdsError(f"The transform `{self.name}` uses `p` only to set norms, so it needs `alpha` too.")
        return self

    def word_weights(self, surprisals: Floats, parameters: Arrays) -> Floats:
        return np.maximum(surprisals, 0) ** float(self.alpha or 0)


class Norm(SetsNorms):
    name = "norm"
    alpha: Alpha = 0.5
