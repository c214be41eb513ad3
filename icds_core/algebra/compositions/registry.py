"""Which composition a name stands for."""

from dataclasses import replace
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from icds_core.algebra.compositions.base import INCREMENTAL, Composition, ModelPooling
from icds_core.algebra.compositions.general import General
from icds_core.algebra.compositions.plugin import plugin_composition
from icds_core.algebra.compositions.pooling import Pooling, Product
from icds_core.algebra.compositions.roles import RoleBinding
from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.settings import require_keys, validated
from icds_core.catalog.finder import Finder
from icds_core.plugins import MayBePlugin, installed_names, names_plugin

COMPOSITIONS: dict[str, Composition] = {
    composition.name: composition
    for composition in (
        Pooling("sum", 1.0, -2.0),
        General("avg", 0.25, -0.5),
        General("ind", 1.0, 0.0),
        General("joint", 1.0, 1.0),
        General("inf", 1.0, ratio_power=1),
        General("inf_squared", 1.0, ratio_power=2),
        Pooling("mean"),
        Pooling("max"),
        Product("product"),
        RoleBinding("roles"),
        ModelPooling("cls"),
        ModelPooling("model"),
        Composition(INCREMENTAL),  # by selectional preferences, which the embedder computes
    )
}


class CompositionSpec(MayBePlugin):
    model_config = ConfigDict(extra="allow")  # the composition's own options

    name: str | None = None
    lambda_: float | None = Field(None, alias="lambda")
    mu: float | None = None

    @model_validator(mode="after")
    def _name_or_pair(self) -> Self:
        usual = COMPOSITIONS[self.name].options if self.name in COMPOSITIONS else None
        if self.name is None or self.name in COMPOSITIONS or names_plugin(self.name):
            require_keys(
                self.options, ["name", "lambda", "mu", "arguments", "version", *(dict(usual) if usual else ())]
            )
        if (self.name is None) != (self.lambda_ is not None) or (self.lambda_ is None) != (self.mu is None):
            raise ValueError("a composition is either a name, or both `lambda` and `mu`.")
        return self


def find_composition(spec: CompositionSpec, finder: Finder) -> Composition:
    if spec.name and spec.name not in COMPOSITIONS:
        if plugin := finder.plugin(spec.name, "compositions", spec.arguments, spec.version):
            if spec.options:
                raise IcdsError(f"The composition {spec.name} is a plug-in, and takes its options in `arguments`.")
            return plugin_composition(plugin.loaded())
        hint = "Others are written {lambda: 1, mu: 0.3} or file.py:function."
        raise unknown_name("composition", spec.name, [*COMPOSITIONS, *installed_names("compositions")], hint)
    if spec.of_plugin:
        raise IcdsError(f"Only a composition that is a plug-in takes `{spec.of_plugin[0]}`.")
    found = COMPOSITIONS[spec.name] if spec.name else composition_with(spec.lambda_ or 0.0, spec.mu or 0.0)
    if found.options and spec.options:
        return replace(found, options=validated(type(found.options), spec.options, f"Composition '{spec.name}'"))
    return found


def composition_with(lambda_: float, mu: float) -> Composition:
    """F for any (λ, μ). A pair that has a name gets it, so that it is one cell and not two."""
    named = (known for known in COMPOSITIONS.values() if (known.lambda_, known.mu) == (lambda_, mu))
    return next(named, General("lambda_mu", lambda_ + 0.0, mu + 0.0))
