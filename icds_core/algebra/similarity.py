"""The similarity functions. The built-in ones need only a pair's three inner products."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from icds_core.arrays import Floats, Ints
from icds_core.errors import IcdsError, unknown_name
from icds_core.plugins import Plugin, find_plugin, names_plugin

SIMILARITIES = ("cosine", "dot", "euclidean", "icm")

Beta = float | Literal["estimated", "per_group"]


@dataclass(frozen=True)
class Similarity:
    name: str
    beta: Beta | None = None
    plugin: Plugin | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        return (self.plugin.checksum,) if self.plugin else (self.name, self.beta)


def similarity_named(name: str, beta: Beta | None, base: Path) -> Similarity:
    if name == "icm":
        return Similarity(name, "estimated" if beta is None else beta)
    if name not in SIMILARITIES and not names_plugin(name):
        hint = "Others are written {name: icm, beta: 1.5} or file.py:function."
        raise unknown_name("similarity", name, SIMILARITIES, hint)
    if beta is not None:
        raise IcdsError(f"`beta` belongs to the similarity icm, not to {name}.")
    if name in SIMILARITIES:
        return Similarity(name)
    plugin = find_plugin(name, base)
    plugin.load()
    return Similarity(plugin.label, plugin=plugin)


def from_products(name: str, products: Floats, beta: float | Floats | None = None) -> Floats:
    """A built-in similarity of each pair, from rows of ‖a‖², ‖b‖² and ⟨a, b⟩."""
    ic_a, ic_b, dot = products.T
    if name == "cosine":
        norms = np.sqrt(ic_a) * np.sqrt(ic_b)
        return np.clip(np.divide(dot, norms, out=np.zeros_like(dot), where=norms != 0), -1, 1)
    if name == "dot":
        return dot
    if name == "euclidean":
        return -np.sqrt(np.maximum(0, ic_a + ic_b - 2 * dot))
    assert beta is not None
    icm = ic_a + ic_b - beta * (ic_a + ic_b - dot)
    return np.where(np.abs(icm) < 1e-12 * (ic_a + ic_b), 0.0, icm)  # rounding must not pass for a ranking


def estimate_beta(products: Floats, groups: Ints | None = None) -> Floats:
    """For each group of pairs, numbered from 0, the β that makes its mean ICM zero.

    Where every vector is zero there is no such β (NaN here), and ICM is 0 for any.
    """
    groups = np.zeros(len(products), np.int64) if groups is None else groups
    ic_a, ic_b, dot = products.T
    total = np.bincount(groups, ic_a + ic_b, minlength=1)
    joint = np.bincount(groups, ic_a + ic_b - dot, minlength=1)
    return np.divide(total, joint, out=np.full(len(total), np.nan), where=joint > 0)


def from_plugin(plugin: Plugin, left: Floats, left_rows: Ints, right: Floats, right_rows: Ints) -> Floats:
    """A user's similarity, called once for each pair of rows."""
    function = plugin.load()
    values = np.full(len(left_rows), np.nan)
    for pair, (left_row, right_row) in enumerate(zip(left_rows.tolist(), right_rows.tolist(), strict=True)):
        a, b = left[left_row].astype(np.float64), right[right_row].astype(np.float64)
        if not (np.isfinite(a).all() and np.isfinite(b).all()):
            continue  # the composition overflowed, which is reported with the score
        try:
            with np.errstate(all="ignore"):
                value = np.asarray(function(a, b), np.float64)
        except Exception as error:
            raise plugin.failure(error) from error
        if value.size != 1:
            raise IcdsError(f"The similarity {plugin.label} must return one number, not shape {value.shape}.")
        values[pair] = value.item()
        if not np.isfinite(values[pair]):
            zero = "" if a.any() and b.any() else " for the zero vector, which a text with no known word gets"
            raise IcdsError(f"The similarity {plugin.label} returned {values[pair]}{zero}.")
    return values
