"""Trees as flat programs, so that one kernel serves every structure and direction without recursion."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from icds_core.base.arrays import Floats, Ints
from icds_core.syntax.trees import CLOSE, OPEN, Forest

MERGE = -1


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
