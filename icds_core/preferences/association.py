"""How strongly a word goes with a context, from their joint count, their two totals and the grand total."""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from scipy.special import xlog1py

from icds_core.base.arrays import Floats, Ints


@register_jitable
def ppmi(excess: Any, expected: Any) -> Any:
    return np.log1p(excess / expected) / np.log(2)


def association(measure: str, joint: Ints, word: Ints, context: Ints | int, total: int) -> Floats:
    """Zero for a pair seen no more often than chance would have it, except under `count`."""
    seen, words, contexts = (np.asarray(counts, np.float64) for counts in (joint, word, context))
    if measure == "count":
        return seen
    expected = words * contexts / total
    excess = np.maximum(seen - expected, 0)
    if measure == "ppmi":
        return np.asarray(ppmi(excess, expected))
    # Dunning's G². Each cell is off by the same excess, and log1p keeps that exact beside a total of billions.
    cells = ((seen, 1), (words - seen, -1), (contexts - seen, -1), (total - words - contexts + seen, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = sum(xlog1py(cell, np.maximum(sign * excess / (cell - sign * excess), -1)) for cell, sign in cells)
    return np.where(excess > 0, np.maximum(2 * terms, 0), 0.0)
