"""The compiled loops: composing a batch of trees, pooling, and the inner products of pairs."""

import math

import numpy as np
from numba import njit

from icds_core.algebra.program import MERGE, Program
from icds_core.arrays import Floats, Ints

# Reordering sums lets them be vectorised. Infinity and NaN keep their meaning, so that overflow shows.
_FAST = {"reassoc", "contract"}


def fold(table: Floats, program: Program, lambda_: float, mu: float, ratio_power: int = 0) -> Floats:
    """One vector per text, by F(a, b) with μ multiplied by (smaller norm / larger norm) ** `ratio_power`."""
    out = np.zeros((len(program.offsets) - 1, table.shape[1]), table.dtype)
    noise = 8 * float(np.finfo(table.dtype).eps)
    steps, offsets = program.steps, program.offsets
    _fold(_read_only(table), steps, offsets, program.depth, float(lambda_), float(mu), ratio_power, noise, out)
    return out


def pool(table: Floats, program: Program, pooling: str) -> Floats:
    """One vector per text: the `sum`, `mean` or `max` of its leaves."""
    out = np.zeros((len(program.offsets) - 1, table.shape[1]), table.dtype)
    _pool(_read_only(table), program.steps, program.offsets, pooling == "max", pooling == "mean", out)
    return out


def inner_products(left: Floats, left_rows: Ints, right: Floats, right_rows: Ints) -> Floats:
    """‖a‖², ‖b‖² and ⟨a, b⟩ of each pair of rows, in double precision: shape (pairs, 3)."""
    out = np.empty((len(left_rows), 3))
    rows = left_rows.astype(np.int64, copy=False), right_rows.astype(np.int64, copy=False)
    _inner_products(_read_only(left), rows[0], _read_only(right), rows[1], out)
    return out


def _read_only(table: Floats) -> Floats:
    """Numba compiles anew for writable arrays; this way tables in memory and on disk share one kernel."""
    view = np.ascontiguousarray(table).view()
    view.flags.writeable = False
    return view


@njit(cache=True, inline="always")
def _composed_ic(
    ic_a: float, ic_b: float, dot: float, lambda_: float, mu: float, ratio_power: int, noise: float
) -> float:
    if ratio_power:
        larger = max(ic_a, ic_b)
        squared_ratio = min(ic_a, ic_b) / larger if larger > 0 else 0.0
        mu *= math.sqrt(squared_ratio) if ratio_power == 1 else squared_ratio
    total = lambda_ * (ic_a + ic_b)
    ic = total - mu * dot
    return 0.0 if ic < noise * abs(total) else ic  # what rounding leaves of a zero is zero


@njit(cache=True, fastmath=_FAST, nogil=True)
def _add_into(a: Floats, scale_a: float, b: Floats, scale_b: float) -> tuple[float, float, float]:
    """Overwrites `a` with the sum of the scaled vectors. Returns ‖b‖², ⟨a, b⟩ and ‖a + b‖², all in one pass."""
    number = a.dtype.type
    factor_a, factor_b = number(scale_a), number(scale_b)
    ic_b, dot, ic_sum = number(0), number(0), number(0)
    for k in range(len(a)):
        x, y = factor_a * a[k], factor_b * b[k]
        z = x + y
        a[k] = z
        ic_b += y * y
        dot += x * y
        ic_sum += z * z
    return float(ic_b), float(dot), float(ic_sum)


@njit(cache=True, fastmath=_FAST, nogil=True)
def _copy_into(a: Floats, b: Floats) -> float:
    ic = a.dtype.type(0)
    for k in range(len(a)):
        a[k] = b[k]
        ic += b[k] * b[k]
    return float(ic)


@njit(cache=True, nogil=True)
def _fold(
    table: Floats,
    steps: Ints,
    offsets: Ints,
    depth: int,
    lambda_: float,
    mu: float,
    ratio_power: int,
    noise: float,
    out: Floats,
) -> None:
    # A node is `scale * stack`: rescaling waits for the next merge, which reads the vector anyway.
    stack = np.empty((depth, table.shape[1]), table.dtype)
    scale, ic = np.empty(depth), np.empty(depth)
    for text in range(len(offsets) - 1):
        top, place, end = -1, offsets[text], offsets[text + 1]
        while place < end:
            step = steps[place]
            place += 1
            if step == MERGE:
                top -= 1
                ic_b, dot, ic_sum = _add_into(stack[top], scale[top], stack[top + 1], scale[top + 1])
            elif place < end and steps[place] == MERGE:  # a leaf that is merged at once need not be pushed
                place += 1
                ic_b, dot, ic_sum = _add_into(stack[top], scale[top], table[step], 1.0)
            else:
                top += 1
                scale[top], ic[top] = 1.0, _copy_into(stack[top], table[step])
                continue
            if not math.isfinite(ic_sum + ic_b):
                scale[top] = ic[top] = math.nan
            elif ic_sum <= noise * noise * (ic[top] + ic_b):  # a + b = 0 has no direction
                scale[top] = ic[top] = 0.0
            else:
                ic[top] = _composed_ic(ic[top], ic_b, dot, lambda_, mu, ratio_power, noise)
                scale[top] = math.sqrt(ic[top] / ic_sum)
        if top == 0:
            factor, root, vector = table.dtype.type(scale[0]), stack[0], out[text]
            for k in range(len(root)):
                vector[k] = factor * root[k]


@njit(cache=True, nogil=True)
def _pool(table: Floats, steps: Ints, offsets: Ints, largest: bool, average: bool, out: Floats) -> None:
    total = np.empty(table.shape[1])  # double precision, so that word order cannot show in the result
    for text in range(len(offsets) - 1):
        total[:] = -math.inf if largest else 0.0
        count = 0
        for step in steps[offsets[text] : offsets[text + 1]]:
            if step == MERGE:
                continue
            count += 1
            row = table[step]
            if largest:
                for k in range(len(row)):
                    total[k] = max(total[k], row[k])
            else:
                for k in range(len(row)):
                    total[k] += row[k]
        if count:
            divisor = count if average else 1
            for k in range(len(total)):
                out[text, k] = total[k] / divisor


@njit(cache=True, fastmath=_FAST, nogil=True)
def _inner_products(left: Floats, left_rows: Ints, right: Floats, right_rows: Ints, out: Floats) -> None:
    for pair in range(len(left_rows)):
        a, b = left[left_rows[pair]], right[right_rows[pair]]
        ic_a = ic_b = dot = 0.0
        for k in range(len(a)):
            x, y = np.float64(a[k]), np.float64(b[k])
            ic_a += x * x
            ic_b += y * y
            dot += x * y
        out[pair, 0], out[pair, 1], out[pair, 2] = ic_a, ic_b, dot
