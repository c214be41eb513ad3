"""The compositions that take words in any order, one dimension at a time."""

from dataclasses import dataclass

from icds_core.algebra import kernel
from icds_core.algebra.compositions.base import Composition, with_kernels
from icds_core.algebra.program import Program
from icds_core.base.arrays import Floats, Ints, VectorTable, on_host


@dataclass(frozen=True)
class Pooling(Composition):
    """`sum`, `mean` or `max`."""

    order_free = True

    def apply(self, table: VectorTable, program: Program, bounded: Ints | None = None) -> Floats:
        kernels, steps = with_kernels(table, program)
        return on_host(kernels.pool(table, steps, self.name))


@dataclass(frozen=True)
class Product(Composition):
    order_free = True

    def apply(self, table: VectorTable, program: Program, bounded: Ints | None = None) -> Floats:
        return kernel.product(on_host(table), program)
