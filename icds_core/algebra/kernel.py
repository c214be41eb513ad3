"""Trees as flat programs of pushes and merges, and the Numba kernels that run them."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numba import njit

from icds_core.base.arrays import Floats, Ints, runs_of
from icds_core.base.hardware import threads
from icds_core.syntax.trees import CLOSE, OPEN, Forest

MERGE = -1
# Reordering sums lets them be vectorised. Infinity and NaN keep their meaning, so that overflow shows.
_FAST = {"reassoc", "contract"}
BOUND_SLACK = 1 + 1e-5  # norms that differ only by rounding are equal
_STEPS_WORTH_A_THREAD = 200_000
_LARGEST_LOG = math.log(1e60)
_Settings = tuple[float, float, int, float]  # λ, μ, the power of the ratio, and the share that is only rounding


@dataclass(frozen=True)
class Program:
    """Steps for a batch of texts. A step of 0 or more pushes that row of a table; `MERGE` merges the top two."""

    steps: Ints
    offsets: Ints
    depth: int  # the most that the stack ever holds
    backwards: bool  # the top of the stack is the left operand


@dataclass(frozen=True)
class Terms:
    """Weighted vectors, each bound to a code of signs, that add up to one vector for each text.

    A term with a partner is its row times the partner's, turned by one dimension, over the root of their two norms.
    """

    offsets: Ints  # text `t` has the terms `offsets[t]:offsets[t + 1]`
    rows: Ints
    partners: Ints  # a row, or -1
    codes: Ints  # a row of the table of signs
    weights: Floats


def compile_groups(offsets: Ints, first: Ints, stop: Ints) -> Program:
    """The program that folds each run of words, `offsets[g]:offsets[g + 1]`, from the left."""
    return compile_forest(Forest(np.arange(len(first), dtype=np.int32), offsets), first, stop)


def compile_forest(forest: Forest, first: Ints, stop: Ints, *, backwards: bool = False) -> Program:
    """The program that folds each list of each tree, from its end if `backwards`.

    Word `w` stands for the table rows `first[w]:stop[w]`. With none it is left out, and so is a list of
    such words; with several (sub-word pieces) it is a list of its own.
    """
    first, stop = first.astype(np.int64, copy=False), stop.astype(np.int64, copy=False)
    leaves = forest.codes[forest.codes >= 0]
    steps = np.empty(2 * int((stop[leaves] - first[leaves]).sum()), np.int32)
    offsets = np.zeros(len(forest.offsets), np.int64)
    depth = _compile(forest.codes, forest.offsets, first, stop, backwards, steps, offsets)
    return Program(steps[: offsets[-1]], offsets, depth, backwards)


@njit(cache=True, nogil=True)
def _compile(codes: Ints, bounds: Ints, first: Ints, stop: Ints, backwards: bool, steps: Ints, offsets: Ints) -> int:
    started = np.zeros(len(codes) + 1, np.bool_)  # whether each open list has a value on the stack yet
    opening = CLOSE if backwards else OPEN
    size, deepest = 0, 1
    for text in range(len(bounds) - 1):
        level, height = 0, 0
        started[0] = False
        for place in range(bounds[text + 1] - bounds[text]):
            code = codes[bounds[text + 1] - 1 - place if backwards else bounds[text] + place]
            if code == opening:
                level += 1
                started[level] = False
                continue
            if code < 0:
                level -= 1
                if not started[level + 1]:
                    continue
            else:
                if first[code] == stop[code]:
                    continue
                for piece in range(stop[code] - first[code]):
                    steps[size] = stop[code] - 1 - piece if backwards else first[code] + piece
                    size += 1
                    if piece:
                        steps[size] = MERGE
                        size += 1
                height += 1
                deepest = max(deepest, height + 1)
            if started[level]:
                steps[size] = MERGE
                size += 1
                height -= 1
            started[level] = True
        offsets[text + 1] = size
    return deepest


def fold(
    table: Floats, program: Program, lambda_: float, mu: float, ratio_power: int = 0, bounded: Ints | None = None
) -> Floats:
    """One vector per text, by F(a, b) with μ multiplied by (smaller norm / larger norm) ** `ratio_power`."""
    out, leaves = np.empty((len(program.offsets) - 1, table.shape[1]), table.dtype), _read_only(table)
    settings = float(lambda_), float(mu), ratio_power, 8 * float(np.finfo(table.dtype).eps)

    def run(texts: slice, offsets: Ints) -> None:
        stack, scales = np.empty((program.depth, table.shape[1]), table.dtype), np.empty(program.depth)
        counts = np.zeros(0, int) if bounded is None else bounded[texts]
        _fold(leaves, program.steps, offsets, stack, scales, settings, counts, out[texts])

    _on_cores(program, run)
    return out


def _on_cores(program: Program, run: Callable[[slice, Ints], None]) -> None:
    """Shares out the texts of a long program."""
    if len(program.steps) < _STEPS_WORTH_A_THREAD or threads() == 1:
        run(slice(None), program.offsets)
        return
    runs = runs_of(np.diff(program.offsets), _STEPS_WORTH_A_THREAD // 2)
    with ThreadPoolExecutor(threads()) as cores:
        list(cores.map(lambda texts: run(texts, program.offsets[texts.start : texts.stop + 1]), runs))


def pool(table: Floats, program: Program, pooling: str) -> Floats:
    """One vector per text: the `sum`, `mean` or `max` of its leaves."""
    out = np.zeros((len(program.offsets) - 1, table.shape[1]), table.dtype)
    leaves, how = _read_only(table), (pooling == "max", pooling == "mean")
    _on_cores(program, lambda texts, offsets: _pool(leaves, program.steps, offsets, *how, out[texts]))
    return out


def product(table: Floats, program: Program) -> Floats:
    """One vector per text, in double precision. A product past 1e60 or 1e-60 keeps its direction, and stops there."""
    out = np.zeros((len(program.offsets) - 1, table.shape[1]))
    if table.shape[1]:
        _multiply(_read_only(table), program.steps, program.offsets, out)
    return out


def bind(table: Floats, terms: Terms, signs: Floats) -> Floats:
    """One vector per text: the sum of its terms."""
    out = np.zeros((len(terms.offsets) - 1, table.shape[1]), table.dtype)
    places = (each.astype(np.int64, copy=False) for each in (terms.offsets, terms.rows, terms.partners, terms.codes))
    _bind(_read_only(table), *places, terms.weights.astype(table.dtype), signs.astype(table.dtype), out)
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


@njit(cache=True, inline="always", error_model="numpy")
def _composed_ic(ic_a: float, ic_b: float, dot: float, settings: _Settings) -> float:
    lambda_, mu, ratio_power, noise = settings
    if ratio_power:
        larger = max(ic_a, ic_b)
        squared_ratio = min(ic_a, ic_b) / larger if larger > 0 else 0.0
        mu *= math.sqrt(squared_ratio) if ratio_power == 1 else squared_ratio
    total = lambda_ * (ic_a + ic_b)
    ic = total - mu * dot
    return 0.0 if ic < noise * abs(total) else ic  # what rounding leaves of a zero is zero


@njit(cache=True, inline="always", _nrt=False)
def _rescale(out: Floats, out_row: int, table: Floats, row: int, scale: float) -> None:
    factor = out.dtype.type(scale)
    for k in range(out.shape[1]):
        out[out_row, k] = factor * table[row, k]


@njit(cache=True, fastmath=_FAST, forceinline=True, _nrt=False)
def _merge(
    stack: Floats, top: int, scale_a: float, other: Floats, row: int, scale_b: float
) -> tuple[float, float, float]:
    """Sets a row of the stack to the sum of two scaled rows, a and b. Gives ‖a‖², ‖b‖² and ⟨a, b⟩, all in one pass."""
    factor_a, factor_b = stack.dtype.type(scale_a), stack.dtype.type(scale_b)
    ic_a = ic_b = dot = stack.dtype.type(0)
    own, added = stack[top], other[row]
    for k in range(len(own)):
        a, b = factor_a * own[k], factor_b * added[k]
        own[k] = a + b
        ic_a += a * a
        ic_b += b * b
        dot += a * b
    return np.float64(ic_a), np.float64(ic_b), np.float64(dot)


# It allocates nothing, and so can do without reference counts, which would cost as much as a merge.
@njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
def _fold(
    table: Floats,
    steps: Ints,
    offsets: Ints,
    stack: Floats,
    scale: Floats,
    settings: _Settings,
    bounded: Ints,
    out: Floats,
) -> None:
    _, mu, _, noise = settings
    # A node is `scale * stack`: rescaling waits for the next merge, which reads the vector anyway.
    for text in range(len(offsets) - 1):
        top, place, end = -1, offsets[text], offsets[text + 1]
        while place < end:
            step = steps[place]
            place += 1
            if step == MERGE:
                top -= 1
                ic_a, ic_b, dot = _merge(stack, top, scale[top], stack, top + 1, scale[top + 1])
            elif place < end and steps[place] == MERGE:  # a leaf that is merged at once need not be pushed
                place += 1
                ic_a, ic_b, dot = _merge(stack, top, scale[top], table, step, 1.0)
            else:
                top += 1
                scale[top] = 1.0
                _rescale(stack, top, table, step, 1.0)
                continue
            if len(bounded):
                bounded[text] += mu * mu * max(ic_a, ic_b) <= BOUND_SLACK * min(ic_a, ic_b)
            ic_sum = ic_a + ic_b + 2 * dot
            if ic_sum < (ic_a + ic_b) / 4:  # so much has cancelled that the sum itself must be measured
                ic_sum = _merge(stack, top, 1.0, stack, top, 0.0)[0]
            if not math.isfinite(ic_sum + ic_a + ic_b):
                scale[top] = math.nan
            elif ic_sum <= noise * noise * (ic_a + ic_b):  # a + b = 0 has no direction
                scale[top] = 0.0
            else:
                scale[top] = math.sqrt(_composed_ic(ic_a, ic_b, dot, settings) * (1 / ic_sum))
        if top == 0:
            _rescale(out, text, stack, 0, scale[0])
        else:
            for k in range(out.shape[1]):
                out[text, k] = 0


@njit(cache=True, nogil=True, error_model="numpy")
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
            if average:
                total /= count
            own = out[text]
            for k in range(len(total)):
                own[k] = total[k]


@njit(cache=True, fastmath=_FAST, nogil=True)
def _bind(
    table: Floats, offsets: Ints, rows: Ints, partners: Ints, codes: Ints, weights: Floats, signs: Floats, out: Floats
) -> None:
    for text in range(len(offsets) - 1):
        total = out[text]
        for term in range(offsets[text], offsets[text + 1]):
            row, code, weight = table[rows[term]], signs[codes[term]], weights[term]
            if partners[term] < 0:
                for k in range(len(total)):
                    total[k] += weight * code[k] * row[k]
                continue
            partner = table[partners[term]]
            ic_row = ic_partner = out.dtype.type(0)
            for k in range(len(row)):
                ic_row += row[k] * row[k]
                ic_partner += partner[k] * partner[k]
            if ic_row == 0 or ic_partner == 0:
                continue
            factor = out.dtype.type(weight / math.sqrt(math.sqrt(ic_row) * math.sqrt(ic_partner)))
            total[0] += factor * code[0] * row[0] * partner[-1]
            later, own, signed = total[1:], row[1:], code[1:]
            for k in range(len(later)):
                later[k] += factor * signed[k] * own[k] * partner[k]


@njit(cache=True, nogil=True)
def _multiply(table: Floats, steps: Ints, offsets: Ints, out: Floats) -> None:
    for text in range(len(offsets) - 1):
        total, log_scale = out[text], 0.0
        total[:] = 1.0 if offsets[text + 1] > offsets[text] else 0.0
        for step in steps[offsets[text] : offsets[text + 1]]:
            if step != MERGE:
                total *= table[step]
                largest = np.abs(total).max()
                if largest > 0:
                    total /= largest
                    log_scale += math.log(largest)
        total *= math.exp(min(max(log_scale, -_LARGEST_LOG), _LARGEST_LOG))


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
