"""Array types, and helpers for batches held flat: item `i` is `values[offsets[i]:offsets[i + 1]]`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def offsets_of(lengths: ArrayLike) -> Ints:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


def sums_by_item(values: Ints | Mask, offsets: Ints) -> Ints:
    return np.diff(offsets_of(values)[offsets])
