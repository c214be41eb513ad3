"""A user's own composition: a function of two vectors, or of a whole batch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from icds_core.algebra.compositions.base import Composition, OfWordBatch
from icds_core.algebra.program import MERGE, Program
from icds_core.algebra.word_batch import WordBatch
from icds_core.base.arrays import Floats, Ints, VectorTable, on_host
from icds_core.base.errors import IcdsError
from icds_core.plugins import Plugin


def plugin_composition(plugin: Plugin) -> Composition:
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
    def compose(self, batch: WordBatch) -> Floats:
        assert self.plugin is not None
        with self.plugin.running():
            return np.array(self.plugin.function()(batch), np.float64)


@dataclass(frozen=True)
class PairPlugin(Composition):
    takes_sparse = False

    def apply(self, table: VectorTable, program: Program, bounded: Ints | None = None) -> Floats:
        assert self.plugin is not None
        with self.plugin.running():
            return _fold_in_python(on_host(table), program, self.plugin)


def _fold_in_python(table: Floats, program: Program, plugin: Plugin) -> Floats:
    # One call per merge: a function written for two vectors would be silently wrong on two matrices.
    out = np.zeros((len(program.offsets) - 1, table.shape[1]), table.dtype)
    table, function = np.asarray(table), plugin.function()
    for text in range(len(out)):
        stack: list[Floats] = []
        for step in program.steps[program.offsets[text] : program.offsets[text + 1]].tolist():
            if step != MERGE:
                stack.append(table[step].astype(np.float64))
                continue
            top, below = stack.pop(), stack.pop()
            stack.append(_merge(function, plugin, *((top, below) if program.backwards else (below, top))))
        if stack:
            with np.errstate(over="ignore"):  # an overflow is reported with the score
                out[text] = stack[0]
    return out


def _merge(function: Callable[..., Any], plugin: Plugin, a: Floats, b: Floats) -> Floats:
    merged = np.array(function(a, b), np.float64)
    if merged.shape != a.shape:
        raise IcdsError(f"The composition {plugin.label} must return a vector of shape {a.shape}, not {merged.shape}.")
    if not np.isfinite(merged).all():
        raise IcdsError(
            f"The composition {plugin.label} returned NaN or infinity for vectors of norm "
            f"{np.linalg.norm(a):.3g} and {np.linalg.norm(b):.3g}."
        )
    return merged
