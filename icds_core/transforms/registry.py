"""Which transform a name stands for, and finding what its options name."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

from pydantic import ConfigDict, model_validator

from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.settings import require_keys, validated
from icds_core.catalog.finder import Finder
from icds_core.catalog.wordlists import WORDFREQ
from icds_core.datasets.texts import Texts
from icds_core.plugins import MayBePlugin, Plugin, installed_names
from icds_core.transforms.base import SCORED, FitSample, Method, Transform
from icds_core.transforms.centre import Centre
from icds_core.transforms.norm import Norm
from icds_core.transforms.plugin import FittedPluginMethod, PluginMethod, has_fit
from icds_core.transforms.probabilities import find_probabilities, wordfreq_source
from icds_core.transforms.remove_top import RemoveTop
from icds_core.transforms.sif import Sif
from icds_core.transforms.standardise import Standardise
from icds_core.transforms.usif import Usif
from icds_core.transforms.whiten import Whiten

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
WORDS_TO_FIT_ON = 20_000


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


def _method(spec: TransformSpec, finder: Finder) -> tuple[Method, Plugin | None]:
    kind, plugin = next((each for each in TRANSFORMS if each.name == spec.name), None), None
    if kind is None:
        if (plugin := finder.plugin(spec.name, "transforms", spec.arguments, spec.version)) is None:
            names = [NONE, *(each.name for each in TRANSFORMS), *installed_names("transforms")]
            raise unknown_name("transform", spec.name, names, "Your own is written file.py:name.")
        kind = FittedPluginMethod if has_fit(plugin := plugin.loaded()) else PluginMethod
    valid = [key for key in kind.model_fields if key != "plugin"]
    if foreign := sorted({*spec.options, *([] if plugin else spec.of_plugin)} - {*valid}):
        raise IcdsError(f"The transform `{spec.name}` has no option `{foreign[0]}`. It has {', '.join(valid)}.")
    options = spec.options | ({"plugin": plugin} if plugin else {})
    return validated(kind, options, f"The transform `{spec.name}`").completed(), plugin
