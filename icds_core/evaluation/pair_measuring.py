"""Measuring sparse vectors, which are too wide to hold: a few pairs are composed at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from icds_core.arrays import Floats, Ints
from icds_core.preferences.spaces import Rows


def pairs_in_batches(pairs: Ints, texts: Sequence[str], characters: int) -> Iterator[tuple[slice, Ints, Ints]]:
    """Runs of pairs, each with the numbers of its texts and its pairs' places among those."""
    start, size, seen = 0, 0, set[int]()
    for stop, pair in enumerate(pairs.tolist(), 1):
        size += sum(len(texts[number]) + 1 for number in set(pair) - seen)
        seen.update(pair)
        if size >= characters or stop == len(pairs):
            numbers, places = np.unique(pairs[start:stop], return_inverse=True)
            yield slice(start, stop), numbers, places.reshape(-1, 2)
            start, size, seen = stop, 0, set()


def sparse_products(vectors: Rows, pairs: Ints) -> Floats:
    """‖a‖², ‖b‖² and ⟨a, b⟩ of each pair of rows."""
    squares = vectors.multiply(vectors).sum(axis=1)
    runs = np.array_split(pairs, -(-len(pairs) // 2_000))
    dots = [vectors[run[:, 0]].multiply(vectors[run[:, 1]]).sum(axis=1) for run in runs]
    return np.column_stack([squares[pairs], np.concatenate(dots)])
