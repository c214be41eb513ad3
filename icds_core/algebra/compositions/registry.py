"""Which composition a name stands for: one of ours, or a user's."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from inspect import signature
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from icds_core.algebra.compositions.base import Composition, General, Incremental, ModelPooling, OfWordBatch, Pooling
from icds_core.algebra.compositions.learnt import (
    FitOptions,
    Fitted,
    FullAdditive,
    LexicalFunction,
    Observed,
    TransWeight,
)
from icds_core.algebra.compositions.roles import RoleBinding
from icds_core.algebra.compositions.tensors import Kronecker, Relational
from icds_core.algebra.compositions.trees import Convolution, Dilation, Head, Pairs, Weighted
from icds_core.algebra.kernel import MERGE, Program
from icds_core.algebra.words import WordBatch
from icds_core.base.arrays import Arrays, Floats, Ints, VectorTable, on_host
from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.plugins import MayBePlugin, Plugin, installed_names, names_plugin
from icds_core.base.settings import require_keys, validate
from icds_core.catalog.finder import Finder


def plugin_composition(plugin: Plugin) -> Composition:
    if plugin.has_fit:
        return FittedPlugin(plugin.label, plugin=plugin)
    try:
        parameters = list(signature(partial(plugin.load(), **plugin.arguments)).parameters.values())
    except ValueError:  # as for a compiled function
        parameters = []
    required = [each.name for each in parameters if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
    if len(parameters) == len(required) == 1 and required != ["batch"]:
        raise IcdsError(f"The composition {plugin.label} must take two vectors, or one parameter called `batch`.")
    return (BatchPlugin if required == ["batch"] else PairPlugin)(plugin.label, plugin=plugin)


@dataclass(frozen=True)
class BatchPlugin(OfWordBatch):
    plugin: Plugin = field(kw_only=True)

    def compose(self, batch: WordBatch) -> Floats:
        with self.plugin.running():
            return np.array(self.plugin.function()(batch), np.float64)


@dataclass(frozen=True)
class FittedPlugin(Fitted):
    """A class with `fit(phrases)`, whose instance is called as `(pairs, **what_fit_returned)`."""

    plugin: Plugin = field(kw_only=True)

    needs_checking = True

    @cached_property
    def _instance(self) -> Any:
        return self.plugin.instance()

    def fit(self, phrases: Pairs) -> Arrays:
        return self.plugin.fitted(phrases)

    def merge(self, pairs: Pairs) -> Floats:
        with self.plugin.running():
            merged = np.asarray(self._instance(pairs, **self.learnt), np.float64)
        if merged.shape != pairs.heads.shape or not np.isfinite(merged).all():
            raise IcdsError(f"The composition {self.name} must return finite vectors of the shape {pairs.heads.shape}.")
        return merged


@dataclass(frozen=True)
class PairPlugin(Composition):
    """One call per merge: a function written for two vectors would be silently wrong on two matrices."""

    plugin: Plugin = field(kw_only=True)

    takes_sparse = False

    def apply(self, table: VectorTable, program: Program, bounded: Ints | None = None) -> Floats:
        rows = np.asarray(on_host(table))
        out = np.zeros((len(program.offsets) - 1, rows.shape[1]), rows.dtype)
        with self.plugin.running():
            function = self.plugin.function()
            for text in range(len(out)):
                stack: list[Floats] = []
                for step in program.steps[program.offsets[text] : program.offsets[text + 1]].tolist():
                    if step != MERGE:
                        stack.append(rows[step].astype(np.float64))
                        continue
                    top, below = stack.pop(), stack.pop()
                    stack.append(self._merge(function, *((top, below) if program.backwards else (below, top))))
                with np.errstate(over="ignore"):  # an overflow is reported with the score
                    out[text] = stack[0] if stack else 0
        return out

    def _merge(self, function: Callable[..., Any], a: Floats, b: Floats) -> Floats:
        merged = np.array(function(a, b), np.float64)
        if merged.shape != a.shape:
            raise IcdsError(f"The composition {self.name} must return a vector of shape {a.shape}, not {merged.shape}.")
        if not np.isfinite(merged).all():
            raise IcdsError(
                f"The composition {self.name} returned NaN or infinity for vectors of norm "
                f"{np.linalg.norm(a):.3g} and {np.linalg.norm(b):.3g}."
            )
        return merged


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
        Pooling("product"),
        RoleBinding("roles"),
        Head("head"),
        Weighted("weighted"),
        Dilation("dilation"),
        Convolution("convolution"),
        Kronecker("kronecker"),
        Relational("relational"),
        Relational("copy_subject", copied="subject"),
        Relational("copy_object", copied="object"),
        FullAdditive("full_additive"),
        LexicalFunction("lexical_function"),
        LexicalFunction("plf", keeps_functor=True),
        TransWeight("transweight"),
        Observed("observed"),
        ModelPooling("cls"),
        ModelPooling("model"),
        Incremental("incremental"),
    )
}


class CompositionSpec(MayBePlugin):
    model_config = ConfigDict(extra="allow")  # the composition's own options

    name: str | None = None
    lambda_: float | None = Field(None, alias="lambda")
    mu: float | None = None

    @model_validator(mode="after")
    def _name_or_pair(self) -> Self:
        usual = COMPOSITIONS[self.name].options if self.name in COMPOSITIONS else FitOptions() if self.name else None
        if self.name is None or self.name in COMPOSITIONS or names_plugin(self.name):
            require_keys(
                self.options, ["name", "lambda", "mu", "arguments", "version", *(dict(usual) if usual else ())]
            )
        if (self.name is None) != (self.lambda_ is not None) or (self.lambda_ is None) != (self.mu is None):
            raise ValueError("a composition is either a name, or both `lambda` and `mu`.")
        return self


def find_composition(spec: CompositionSpec, finder: Finder) -> Composition:
    if spec.name and spec.name not in COMPOSITIONS:
        if not (plugin := finder.plugin(spec.name, "compositions", spec.arguments, spec.version)):
            hint = "Others are written {lambda: 1, mu: 0.3} or file.py:function."
            raise unknown_name("composition", spec.name, [*COMPOSITIONS, *installed_names("compositions")], hint)
        found = plugin_composition(plugin.loaded())
        if spec.options.keys() - dict(found.options or ()).keys():
            raise IcdsError(f"The composition {spec.name} is a plug-in, and takes its options in `arguments`.")
    elif spec.of_plugin:
        raise IcdsError(f"Only a composition that is a plug-in takes `{spec.of_plugin[0]}`.")
    else:
        found = COMPOSITIONS[spec.name] if spec.name else composition_with(spec.lambda_ or 0.0, spec.mu or 0.0)
    if found.options and spec.options:
        return replace(found, options=validate(type(found.options), spec.options, f"Composition '{spec.name}'"))
    return found


def composition_with(lambda_: float, mu: float) -> Composition:
    """F for any (λ, μ). A pair that has a name gets it, so that it is one cell and not two."""
    named = (known for known in COMPOSITIONS.values() if (known.lambda_, known.mu) == (lambda_, mu))
    return next(named, General("lambda_mu", lambda_ + 0.0, mu + 0.0))
