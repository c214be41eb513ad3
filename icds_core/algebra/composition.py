"""The composition functions, by the names that users type."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from icds_core.algebra import kernel
from icds_core.algebra.program import MERGE, Program
from icds_core.arrays import Floats, Ints, Table, on_host
from icds_core.errors import IcdsError, unknown_name
from icds_core.plugins import Plugin, find_plugin, names_plugin

POOLINGS = ("sum", "mean", "max")
MODEL_POOLINGS = ("cls", "model")
PRODUCT = "product"
INCREMENTAL = "incremental"  # by selectional preferences, which icds_core.preferences computes


@dataclass(frozen=True)
class Composition:
    name: str
    lambda_: float | None = None
    mu: float | None = None  # None where it varies with the pair
    ratio_power: int = 0  # μ = (smaller norm / larger norm) ** ratio_power
    plugin: Plugin | None = None

    @property
    def order_free(self) -> bool:
        return self.name in (*POOLINGS, *MODEL_POOLINGS, PRODUCT)

    @property
    def identity(self) -> tuple[object, ...]:
        return (self.plugin.checksum,) if self.plugin else (self.name, self.lambda_, self.mu)

    @property
    def may_meet_bound(self) -> bool:
        """Whether Theorem 1 holds for some of its merges and not others: λ = 1, and a constant μ in (0, 1]."""
        return self.lambda_ == 1 and self.mu is not None and 0 < self.mu <= 1

    def apply(self, table: Table, program: Program, bounded: Ints | None = None) -> Floats:
        """One vector per text of the program; the zero vector for a text with no leaf.

        For each text, `bounded` gains the number of merges in which μ is at most the ratio of the norms.
        """
        if self.plugin:
            return _fold_in_python(on_host(table), program, self.plugin)
        if self.name == PRODUCT:
            return kernel.product(on_host(table), program)
        if self.name not in POOLINGS and self.lambda_ is None:
            raise IcdsError(f"`{self.name}` belongs to a model, and is no function of two word vectors.")
        if isinstance(table, np.ndarray):
            return self._with(kernel, table, program, bounded)
        from icds_core.algebra import device_kernel

        return on_host(self._with(device_kernel, table, device_kernel.levels_of(program, table.device), bounded))

    def _with(self, kernels: ModuleType, table: Table, program: object, bounded: Ints | None) -> Any:
        if self.name in POOLINGS:
            return kernels.pool(table, program, self.name)
        return kernels.fold(
            table, program, self.lambda_, 1.0 if self.mu is None else self.mu, self.ratio_power, bounded
        )


COMPOSITIONS = {
    composition.name: composition
    for composition in (
        Composition("sum", 1.0, -2.0),
        Composition("avg", 0.25, -0.5),
        Composition("ind", 1.0, 0.0),
        Composition("joint", 1.0, 1.0),
        Composition("inf", 1.0, ratio_power=1),
        Composition("inf_squared", 1.0, ratio_power=2),
        *(Composition(name) for name in ("mean", "max", PRODUCT, *MODEL_POOLINGS, INCREMENTAL)),
    )
}


def composition_named(name: str, base: Path) -> Composition:
    if name in COMPOSITIONS:
        return COMPOSITIONS[name]
    if names_plugin(name):
        plugin = find_plugin(name, base)
        plugin.load()
        return Composition(plugin.label, plugin=plugin)
    hint = "Others are written {lambda: 1, mu: 0.3} or file.py:function."
    raise unknown_name("composition", name, COMPOSITIONS, hint)


def composition_with(lambda_: float, mu: float) -> Composition:
    """F for any (λ, μ). A pair that has a name gets it, so that it is one cell and not two."""
    named = (known for known in COMPOSITIONS.values() if (known.lambda_, known.mu) == (lambda_, mu))
    return next(named, Composition("lambda_mu", lambda_ + 0.0, mu + 0.0))


def _fold_in_python(table: Floats, program: Program, plugin: Plugin) -> Floats:
    # One call per merge: a function written for two vectors would be silently wrong on two matrices.
    out = np.zeros((len(program.offsets) - 1, table.shape[1]), table.dtype)
    table, function = np.asarray(table), plugin.load()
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
    try:
        merged = np.array(function(a, b), np.float64)
    except Exception as error:
        raise plugin.failure(error) from error
    if merged.shape != a.shape:
        raise IcdsError(f"The composition {plugin.label} must return a vector of shape {a.shape}, not {merged.shape}.")
    if not np.isfinite(merged).all():
        raise IcdsError(
            f"The composition {plugin.label} returned NaN or infinity for vectors of norm "
            f"{np.linalg.norm(a):.3g} and {np.linalg.norm(b):.3g}."
        )
    return merged
