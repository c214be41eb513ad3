"""Cutting a dataset's pairs into units of work, so that a text is seldom embedded twice.

A worker holds the vectors of one side of its pairs, and streams the other side past them. The cut depends on
the dataset alone, never on the number of workers, so finished shards serve any later run.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from icds_core.base.arrays import Ints

MOST_HELD_TEXTS = 2_048
MOST_TEXTS = 12_000
MOST_PAIRS = 100_000


@dataclass(frozen=True)
class Shard:
    items: Ints  # rows of the dataset
    texts: Ints  # the dataset's numbers of the texts, the held ones first
    held: int
    pairs: Ints  # (items, 2) places in `texts`
    held_side: int  # the column of `pairs` that holds held texts only

    @cached_property
    def checksum(self) -> str:
        """Tells this cut of a dataset from any other."""
        return hashlib.sha256(np.concatenate([self.items, [-1], self.texts]).astype("<i8").tobytes()).hexdigest()


def cut_into_shards(pairs: Ints) -> list[Shard]:
    held_side = int(len(np.unique(pairs[:, 1])) < len(np.unique(pairs[:, 0])))
    held, streamed = pairs[:, held_side], pairs[:, 1 - held_side]
    size = int(pairs.max()) + 1
    _, component = connected_components(sparse.coo_array((np.ones(len(held)), (held, streamed)), (size, size)), False)
    # Pairs that share texts stay together. Of a large web, a block of held texts meets each streamed text once.
    held_rank = np.argsort(np.lexsort((np.arange(size), component, ~np.isin(np.arange(size), held))))
    order = np.lexsort((streamed, component[held], held_rank[held] // MOST_HELD_TEXTS))
    shards, start = [], 0
    held_texts: set[int] = set()
    all_texts: set[int] = set()
    for place, (one, other) in enumerate(zip(held[order].tolist(), streamed[order].tolist(), strict=True)):
        too_many_held = len(held_texts) >= MOST_HELD_TEXTS and one not in held_texts
        if too_many_held or (len(all_texts) >= MOST_TEXTS and other not in all_texts) or place - start >= MOST_PAIRS:
            shards.append(_shard(pairs, order[start:place], held_side))
            start, held_texts, all_texts = place, set(), set()
        held_texts.add(one)
        all_texts.update((one, other))
    return [*shards, _shard(pairs, order[start:], held_side)]


def _shard(pairs: Ints, items: Ints, held_side: int) -> Shard:
    held = np.unique(pairs[items, held_side])
    texts = np.concatenate([held, np.setdiff1d(pairs[items, 1 - held_side], held)])
    by_number = np.argsort(texts)
    return Shard(items, texts, len(held), by_number[np.searchsorted(texts[by_number], pairs[items])], held_side)


def pairs_in_batches(
    pairs: Ints, texts: Sequence[str], characters: int, most: int | None
) -> Iterator[tuple[slice, Ints, Ints]]:
    """Runs of pairs, each with the numbers of its texts and its pairs' places among those."""
    start, size, seen = 0, 0, set[int]()
    for stop, pair in enumerate(pairs.tolist(), 1):
        size += sum(len(texts[number]) + 1 for number in set(pair) - seen)
        seen.update(pair)
        if size >= characters or stop == len(pairs) or stop - start == most:
            numbers, places = np.unique(pairs[start:stop], return_inverse=True)
            yield slice(start, stop), numbers, places.reshape(-1, 2)
            start, size, seen = stop, 0, set()
