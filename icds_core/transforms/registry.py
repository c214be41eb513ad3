"""Which transform a name stands for: one of ours, or a user's."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, InstanceOf, model_validator

from icds_core.base.arrays import Arrays, Floats, are_alike
from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.plugins import MayBePlugin, Plugin, installed_names
from icds_core.base.settings import require_keys, validate
from icds_core.catalog.finder import Finder
from icds_core.catalog.wordlists import WORDFREQ
from icds_core.syntax.texts import Texts
from icds_core.transforms.base import (
    SCORED,
    WORDS_TO_FIT_ON,
    EmbeddedSample,
    FitSample,
    Method,
    Norm,
    SetsNorms,
    Transform,
)
from icds_core.transforms.linear import Centre, FittedOnWords, RemoveTop, Standardise, Whiten
from icds_core.transforms.probabilities import ProbabilitySource, find_probabilities, wordfreq_source
from icds_core.transforms.sif import Sif, Usif

MOST_VECTORS = 500_000  # that `fit` is given at once


@lru_cache(maxsize=8)
def _instance(plugin: Plugin) -> Any:
    return plugin.instance()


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
    """The user's `fit` runs once and is stored, so that all workers agree even if it draws random numbers."""

    def completed(self) -> Method:
        if len(set(self.fit_on or ())) > 1:
            raise IcdsError(f"The transform {self.plugin.label} takes one source in `fit_on`.")
        return super().completed()

    def statistic(self, p: ProbabilitySource | None) -> Hashable:
        return self.plugin.key, self.weighted

    def gather(self, total: Any, batch: EmbeddedSample, p: ProbabilitySource | None) -> list[tuple[Floats, Floats]]:
        batches = [*(total or ()), (batch.vectors, batch.weights[bool(self.weighted)][batch.word])]
        if sum(len(weights) for _, weights in batches) > MOST_VECTORS:
            raise IcdsError(f"{self.plugin.label} would be fitted on over {MOST_VECTORS:,} vectors. Give a `fit_size`.")
        return batches

    def finish(self, total: list[tuple[Floats, Floats]]) -> Arrays:
        return self.plugin.fitted(*map(np.concatenate, zip(*total, strict=True)))

    def fit(self, statistics: Sequence[Arrays], fit_on: str) -> Arrays:
        return statistics[0]


TRANSFORMS: list[type[Method]] = [
    Norm,
    Centre,
    Standardise,
    RemoveTop,
    Whiten,
    Sif,
    Usif,
]
NONE = "none"


class TransformSpec(MayBePlugin):
    model_config = ConfigDict(extra="allow")  # the options, which its method checks

    name: str = "norm"
    optional: bool = False

    @model_validator(mode="after")
    def _known_keys(self) -> Self:
        keys = {*TransformSpec.model_fields, *(key for each in TRANSFORMS for key in each.model_fields)}
        require_keys(self.model_extra or (), keys)
        return self


def find_transform(
    spec: TransformSpec, language: str, finder: Finder, texts_named: Callable[[str], Texts] | None
) -> Transform | None:
    """None for `none`. Without `texts_named`, what it is fitted on is not looked for."""
    if spec.name == NONE:
        if foreign := [*spec.options, *spec.of_plugin]:
            raise IcdsError(f"The transform `none` has no option `{foreign[0]}`. To set norms alone, use `norm`.")
        return None
    method, plugin = _method(spec, finder)
    p = find_probabilities(getattr(method, "p", None) or WORDFREQ, language, finder) if method.uses_p else None
    transform = Transform(plugin.label if plugin else method.name, method, p=p, plugin=plugin)
    if not (transform.is_fitted and texts_named):
        return transform
    names, size = sorted(set(getattr(method, "fit_on", ()))), getattr(method, "fit_size", None)
    samples = tuple(
        FitSample(wordfreq_source(language), size or WORDS_TO_FIT_ON)
        if each == WORDFREQ
        else FitSample(texts_named(each), size)
        for each in names
    )
    shown = (each if each == SCORED else sample.source.name for each, sample in zip(names, samples, strict=True))
    return replace(transform, samples=samples, fit_on="+".join(shown))


def spelled_out(spec: TransformSpec, transform: Transform) -> TransformSpec:
    options = transform.method.model_dump()
    if transform.method.uses_p:
        options["p"] = options.get("p") or WORDFREQ
    if set(options.get("fit_on", ())) == {WORDFREQ}:
        options["fit_size"] = options["fit_size"] or WORDS_TO_FIT_ON
    return spec.model_copy(update={**options, "optional": False})


def _method(spec: TransformSpec, finder: Finder) -> tuple[Method, Plugin | None]:
    kind, plugin = next((each for each in TRANSFORMS if each.name == spec.name), None), None
    if kind is None:
        if (plugin := finder.plugin(spec.name, "transforms", spec.arguments, spec.version)) is None:
            names = [NONE, *(each.name for each in TRANSFORMS), *installed_names("transforms")]
            raise unknown_name("transform", spec.name, names, "Your own is written file.py:name.")
        kind = FittedPluginMethod if (plugin := plugin.loaded()).has_fit else PluginMethod
    valid = [key for key in kind.model_fields if key != "plugin"]
    if foreign := sorted({*spec.options, *([] if plugin else spec.of_plugin)} - {*valid}):
        raise IcdsError(f"The transform `{spec.name}` has no option `{foreign[0]}`. It has {', '.join(valid)}.")
    options = spec.options | ({"plugin": plugin} if plugin else {})
    return validate(kind, options, f"The transform `{spec.name}`").completed(), plugin
