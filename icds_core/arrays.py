"""Array types, and helpers for batches held flat: item `i` is `values[offsets[i]:offsets[i + 1]]`."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import torch

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Table: TypeAlias = "Floats | torch.Tensor"  # a transformer's vectors stay on its GPU until they are composed


def on_host(table: Table) -> Floats:
    return table if isinstance(table, np.ndarray) else table.cpu().numpy()


def offsets_of(lengths: ArrayLike) -> Ints:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


def sums_by_item(values: Ints | Mask, offsets: Ints) -> Ints:
    return np.diff(offsets_of(values)[offsets])
