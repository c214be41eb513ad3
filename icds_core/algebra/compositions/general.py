"""The generalised function F of the 2022 article, for any λ and μ."""

from dataclasses import dataclass, field

from icds_core.algebra.compositions.base import Composition, with_kernels
from icds_core.algebra.program import Program
from icds_core.base.arrays import Floats, Ints, VectorTable, on_host


@dataclass(frozen=True)
class General(Composition):
    # μ = (smaller norm / larger norm) ** ratio_power. The name stands for it in a configuration's id.
    ratio_power: int = field(default=0, compare=False)

    def apply(self, table: VectorTable, program: Program, bounded: Ints | None = None) -> Floats:
        (kernels, steps), mu = with_kernels(table, program), 1.0 if self.mu is None else self.mu
        return on_host(kernels.fold(table, steps, self.lambda_, mu, self.ratio_power, bounded))
