"""The kernel for a GPU: all the merges of a batch that are ready at once are one step of PyTorch.

It gives what `kernel.py` gives, edge cases included.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from numba import njit

from icds_core.algebra.kernel import BOUND_SLACK, MERGE, Program, Terms
from icds_core.base.arrays import Floats, Ints, offsets_of, sums_by_item


@dataclass(frozen=True)
class Levels:
    """A program in waves. Each leaf has a slot, and a merge overwrites the slot of its lower operand."""

    rows: torch.Tensor  # of the table, for each slot
    merges: list[torch.Tensor]  # for each wave, (2, merges): the slots of the two operands
    leaves: torch.Tensor  # how many each text has
    texts: torch.Tensor  # those that have any
    roots: torch.Tensor  # and their first slots, which end up holding them whole


def levels_of(program: Program, device: torch.device) -> Levels:
    is_leaf = program.steps != MERGE
    lower, upper, waves = _merges(program.steps, program.depth, program.offsets)
    slots = torch.as_tensor(np.stack([lower, upper])[:, np.argsort(waves, kind="stable")], device=device)
    leaves = sums_by_item(is_leaf, program.offsets)
    texts = np.flatnonzero(leaves)
    arrays = (program.steps[is_leaf].astype(np.int64), leaves, texts, offsets_of(leaves)[texts])
    rows, *rest = (torch.as_tensor(array, device=device) for array in arrays)
    return Levels(rows, [slots[:, start:stop] for start, stop in pairwise(offsets_of(np.bincount(waves)))], *rest)


@njit(cache=True, nogil=True)
def _merges(steps: Ints, depth: int, offsets: Ints) -> tuple[Ints, Ints, Ints]:
    count = (steps == MERGE).sum()
    lower, upper, waves = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    slot, ready = np.empty(depth + 1, np.int64), np.empty(depth + 1, np.int64)
    leaf = merge = 0
    for text in range(len(offsets) - 1):
        top = -1
        for step in steps[offsets[text] : offsets[text + 1]]:
            if step == MERGE:
                top -= 1
                lower[merge], upper[merge], waves[merge] = slot[top], slot[top + 1], max(ready[top], ready[top + 1])
                ready[top] = waves[merge] + 1
                merge += 1
            else:
                top += 1
                slot[top], ready[top] = leaf, 0
                leaf += 1
    return lower, upper, waves


def fold(
    table: torch.Tensor, levels: Levels, lambda_: float, mu: float, ratio_power: int = 0, bounded: Ints | None = None
) -> torch.Tensor:
    """One vector per text, by F(a, b) with μ multiplied by (smaller norm / larger norm) ** `ratio_power`."""
    nodes, noise = table[levels.rows], 8 * torch.finfo(table.dtype).eps
    for slots in levels.merges:
        operands = nodes[slots]
        a, b = operands
        total = a + b
        ic_a, ic_b = operands.square().sum(2).double()
        dot, ic_sum = (a * b).sum(1).double(), total.square().sum(1).double()
        if bounded is not None:
            inside = mu * mu * torch.maximum(ic_a, ic_b) <= BOUND_SLACK * torch.minimum(ic_a, ic_b)
            texts = levels.texts[torch.searchsorted(levels.roots, slots[0][inside], right=True) - 1]
            np.add.at(bounded, texts.cpu().numpy(), 1)
        if ratio_power:
            ratio = (torch.minimum(ic_a, ic_b) / torch.maximum(ic_a, ic_b)).nan_to_num(0.0)
            dot = dot * ratio ** (ratio_power / 2)
        parts = lambda_ * (ic_a + ic_b)
        ic = parts - mu * dot
        # What rounding leaves of a zero is zero, and a + b = 0 has no direction.
        vanishes = (ic < noise * parts.abs()) | (ic_sum <= noise * noise * (ic_a + ic_b))
        scale = torch.where(vanishes, 0.0, (ic / ic_sum).sqrt())
        scale = torch.where((ic_sum + ic_b).isfinite(), scale, torch.nan)
        nodes[slots[0]] = total * scale.to(table.dtype)[:, None]
    out = table.new_zeros((len(levels.leaves), table.shape[1]))
    out[levels.texts] = nodes[levels.roots]
    return out


def pool(table: torch.Tensor, levels: Levels, pooling: str) -> torch.Tensor:
    """One vector per text: the `sum`, `mean` or `max` of its leaves."""
    out = table.new_zeros((len(levels.leaves), table.shape[1]))
    if len(levels.texts):
        # Double precision, so that word order cannot show in the result.
        pooled = torch.segment_reduce(table[levels.rows].double(), pooling, lengths=levels.leaves[levels.texts])
        out[levels.texts] = pooled.to(table.dtype)
    return out


def bind(table: torch.Tensor, terms: Terms, signs: Floats) -> torch.Tensor:
    """One vector per text: the sum of its terms."""
    if not len(terms.rows):
        return table.new_zeros((len(terms.offsets) - 1, table.shape[1]))
    vectors = table[terms.rows]
    if len(paired := np.flatnonzero(terms.partners >= 0)):
        own, partners = vectors[paired], table[terms.partners[paired]]
        scale = (own.norm(dim=1) * partners.norm(dim=1)).sqrt()[:, None]
        vectors[paired] = own * partners.roll(1, 1) / torch.where(scale > 0, scale, 1)
    vectors *= table.new_tensor(signs)[terms.codes] * table.new_tensor(terms.weights)[:, None]
    return torch.segment_reduce(vectors, "sum", lengths=torch.as_tensor(np.diff(terms.offsets), device=table.device))
