"""What every composition offers."""

from dataclasses import dataclass, fields
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from icds_core.algebra import kernel
from icds_core.algebra.program import Program
from icds_core.base.arrays import Floats, Ints, VectorTable
from icds_core.base.errors import IcdsError

if TYPE_CHECKING:
    from icds_core.algebra.word_batch import WordBatch
    from icds_core.plugins import Plugin

INCREMENTAL = "incremental"


@dataclass(frozen=True)
class Composition:
    """A composition is an instance of a subclass that gives `apply`, or of `OfWordBatch`, listed in COMPOSITIONS."""

    name: str
    lambda_: float | None = None
    mu: float | None = None  # None where it varies with the pair
    plugin: "Plugin | None" = None

    order_free: ClassVar[bool] = False  # it takes no `structure` and no `direction`
    takes_sparse: ClassVar[bool] = True  # it may be given each text's own few columns of sparse vectors

    @property
    def identity(self) -> tuple[object, ...]:
        """With the fields that a subclass adds."""
        values = (getattr(self, each.name) for each in fields(self) if each.name != "plugin" and each.compare)
        return (self.plugin.id,) if self.plugin else tuple(values)

    @property
    def may_meet_bound(self) -> bool:
        """Whether Theorem 1 holds for some of its merges and not others: λ = 1, and a constant μ in (0, 1]."""
        return self.lambda_ == 1 and self.mu is not None and 0 < self.mu <= 1

    def apply(self, table: VectorTable, program: Program, bounded: Ints | None = None) -> Floats:
        """One vector per text of the program; the zero vector for a text with no leaf.

        For each text, `bounded` gains the number of merges in which μ is at most the ratio of the norms.
        """
        raise IcdsError(f"`{self.name}` is no function of two word vectors.")


@dataclass(frozen=True)
class ModelPooling(Composition):
    """A transformer's own vector for a text."""

    order_free = True


@dataclass(frozen=True)
class OfWordBatch(Composition):
    """It gets a whole batch of words, with their labels."""

    order_free = True
    takes_sparse = False

    def compose(self, batch: "WordBatch") -> Floats:
        """One vector per text: shape (texts, any width)."""
        raise NotImplementedError


def with_kernels(table: VectorTable, program: Program) -> tuple[ModuleType, object]:
    """The kernels for where the table is, and the program as they take it."""
    if isinstance(table, np.ndarray):
        return kernel, program
    from icds_core.algebra import device_kernel

    return device_kernel, device_kernel.levels_of(program, table.device)
