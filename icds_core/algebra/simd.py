"""The kernel's inner loop, written for the processor's vector registers.

The compiler's own version of this loop spends half of a 300-wide row on set-up and on its last few elements.
Numba's cache does not see edits here: touch kernel.py after one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
CACHE_LINE_BYTES = 64
CHAINS = 2  # independent running sums, so that an addition need not wait for the one before
_FAST = ("reassoc", "contract")  # infinity and NaN keep their meaning, so that overflow shows


@intrinsic
def combine(_: Any, out: Any, out_row: Any, a: Any, a_row: Any, scale_a: Any, b: Any, b_row: Any, scale_b: Any) -> Any:
    """Sets a row of `out` to the sum of two scaled rows, x and y. Gives ‖x‖², ‖y‖² and ⟨x, y⟩, all in one pass.

    The tables are C-contiguous and of one width and type. A scale of None is 1, and costs nothing.
    """
    signature = types.UniTuple(types.float64, 3)(out, out_row, a, a_row, scale_a, b, b_row, scale_b)

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        number, index = context.get_data_type(out.dtype), cgutils.intp_t
        tables = [context.make_array(signature.args[at])(context, builder, given[at]) for at in (0, 2, 5)]
        width = builder.extract_value(tables[0].shape, 1)
        rows = [
            builder.gep(
                table.data, [builder.mul(context.cast(builder, given[at], signature.args[at], types.intp), width)]
            )
            for table, at in zip(tables, (1, 3, 6), strict=True)
        ]
        scales = [
            None
            if signature.args[at] == types.none
            else context.cast(builder, given[at], signature.args[at], out.dtype)
            for at in (4, 7)
        ]

        def spread(value: Any, lanes: int) -> Any:
            empty = ir.Constant(ir.VectorType(number, lanes), None)
            first = builder.insert_element(empty, value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), lanes), None))

        def step(place: Any, lanes: int, sums: list[Any]) -> None:
            target, *sources = (
                builder.bitcast(builder.gep(row, [place]), ir.VectorType(number, lanes).as_pointer()) for row in rows
            )
            x, y = (
                builder.fmul(loaded, spread(scale, lanes), flags=_FAST) if scale else loaded
                for source, scale in zip(sources, scales, strict=True)
                for loaded in [builder.load(source, align=1)]
            )
            builder.store(builder.fadd(x, y, flags=_FAST), target, align=1)
            for total, factors in zip(sums, ((x, x), (y, y), (x, y)), strict=True):
                builder.store(
                    builder.fadd(builder.load(total), builder.fmul(*factors, flags=_FAST), flags=_FAST), total
                )

        def new_sums(lanes: int) -> list[Any]:
            return [
                cgutils.alloca_once_value(builder, ir.Constant(ir.VectorType(number, lanes), None)) for _ in range(3)
            ]

        done, all_sums = index(0), []
        for lanes, chains in ((LANES, CHAINS), (LANES // 2, 1), (1, 1)):
            stop = builder.and_(width, index(-lanes * chains))
            all_sums += (lane_sums := [new_sums(lanes) for _ in range(chains)])
            with cgutils.for_range_slice(builder, done, stop, index(lanes * chains)) as (place, _):
                for chain, sums in enumerate(lane_sums):
                    step(builder.add(place, index(chain * lanes)), lanes, sums)
            done = stop
        totals = [_total(builder, [builder.load(sums[at]) for sums in all_sums]) for at in range(3)]
        doubles = [context.cast(builder, total, out.dtype, types.float64) for total in totals]
        return context.make_tuple(builder, signature.return_type, doubles)

    return signature, generate


@intrinsic
def prefetch(_: Any, table: Any, row: Any) -> Any:
    """Asks for a row to be brought into the cache, and does not wait."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        array, byte, word = context.make_array(table)(context, builder, given[0]), cgutils.voidptr_t, ir.IntType(32)
        size = builder.extract_value(array.strides, 0)
        start = builder.gep(
            builder.bitcast(array.data, byte), [builder.mul(context.cast(builder, given[1], row, types.intp), size)]
        )
        hint = builder.module.declare_intrinsic(
            "llvm.prefetch", [byte], ir.FunctionType(ir.VoidType(), [byte, *[word] * 3])
        )
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(CACHE_LINE_BYTES)) as (offset, _):
            builder.call(hint, [builder.gep(start, [offset]), word(0), word(2), word(1)])

    return types.void(table, row), generate


def _total(builder: Any, vectors: list[Any]) -> Any:
    """Of all lanes, by folding halves onto each other. The vectors come widest first."""
    total = vectors[0]
    for vector in vectors[1:]:
        while (lanes := total.type.count) > vector.type.count:
            halves = (
                ir.Constant(ir.VectorType(ir.IntType(32), lanes // 2), [*range(start, start + lanes // 2)])
                for start in (0, lanes // 2)
            )
            total = builder.fadd(*(builder.shuffle_vector(total, total, half) for half in halves))
        total = builder.fadd(total, vector)
    return builder.extract_element(total, ir.IntType(32)(0))
