"""The loops over slots and contexts. They read the mapped arrays in place, where NumPy would copy most of them.

Numba's cache sees edits to this file only: touch it after changing `ppmi`.
"""

from typing import Any

import numpy as np
from numba import njit

from icds_core.base.arrays import Floats, Ints, Mask
from icds_core.preferences.association import ppmi


@njit(cache=True, nogil=True)
def support_of(wanted: Mask, slots: Ints, links: Floats, index: Any, totals: Any, is_weighted: bool) -> Floats:
    """For each wanted word: how many of the slots it fills, or the sum of their `links` times its PPMI with each."""
    (offsets, fillers, counts), (word_totals, slot_totals, total) = index, totals
    support = np.zeros(len(wanted))
    for place, slot in enumerate(slots):
        for at in range(offsets[slot], offsets[slot + 1]):
            filler = fillers[at]
            if not is_weighted:
                support[filler] += wanted[filler]
            elif wanted[filler]:
                expected = float(word_totals[filler]) * slot_totals[slot] / total
                if counts[at] > expected:
                    support[filler] += links[place] * ppmi(counts[at] - expected, expected)
    return support


@njit(cache=True, nogil=True)
def sums_within(words: Any, asking: Any, weights: Any, space: Any, width: int, unit_fillers: bool) -> Any:
    """Each row of `weights` sums some rows of the `space`; each word that asks for it gets the sum in its own columns.

    All four are compressed rows. Gives the values for those of `words`, and which sums had a filler with a vector.
    """
    (word_ends, columns), (asking_ends, askers) = words, asking
    (weight_ends, fillers, factors), (ends, contexts, values) = weights, space
    found, seen, total = np.zeros(len(columns)), np.zeros(len(weight_ends) - 1, np.bool_), np.zeros(width)
    for row in range(len(seen)):
        own = askers[asking_ends[row] : asking_ends[row + 1]]
        for word in own:  # the other columns are never read, and need not be cleared
            for at in range(word_ends[word], word_ends[word + 1]):
                total[columns[at]] = 0
        for place in range(weight_ends[row], weight_ends[row + 1]):
            start, stop, factor = ends[fillers[place]], ends[fillers[place] + 1], factors[place]
            if stop > start:
                seen[row] = True
                if unit_fillers:
                    squares = 0.0
                    for at in range(start, stop):
                        squares += np.float64(values[at]) ** 2
                    factor /= np.sqrt(squares)
                for at in range(start, stop):
                    total[contexts[at]] += factor * values[at]
        for word in own:
            for at in range(word_ends[word], word_ends[word + 1]):
                found[at] = total[columns[at]]
    return found, seen
