"""Array types, the few operations on ragged arrays that many stages need, and files of arrays."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from safetensors import numpy as safetensors

if TYPE_CHECKING:
    import torch


Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
K = TypeVar("K")
T = TypeVar("T")
Arrays = dict[str, NDArray[Any]]
VectorTable: TypeAlias = "Floats | torch.Tensor"  # a transformer's vectors stay on its GPU until they are composed


def on_host(table: VectorTable) -> Floats:
    return table if isinstance(table, np.ndarray) else table.cpu().numpy()


def offsets_of(lengths: ArrayLike) -> Ints:
    offsets = np.zeros(len(lengths := np.asarray(lengths)) + 1, np.int64)
    offsets[1:] = lengths
    return np.add.accumulate(offsets, out=offsets)


def sums_by_item(values: Ints | Mask, offsets: Ints) -> Ints:
    before = offsets_of(values)[offsets]
    return before[1:] - before[:-1]


def places_in(starts: Ints, stops: Ints) -> Ints:
    """The places of several runs, one after another."""
    offsets = offsets_of(lengths := stops - starts)
    return (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])


def runs_of(sizes: Ints, most: int) -> list[slice]:
    """Cuts items into consecutive runs whose sizes add up to about `most`."""
    cuts = np.flatnonzero(np.diff(offsets_of(sizes)[:-1] // most)) + 1
    return [slice(start, stop) for start, stop in zip([0, *cuts], [*cuts, len(sizes)], strict=True)]


def distinct(words: Sequence[str]) -> tuple[list[str], Ints]:
    """The distinct words, and each word's place among them."""
    places = dict(zip(dict.fromkeys(words), count(), strict=False))
    return list(places), np.fromiter(map(places.__getitem__, words), np.int64, len(words))


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The keys, and the items of each, stay in the order in which they come."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def unit_rows(vectors: Floats) -> Floats:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(norms > 0, norms, 1))


def renumber(numbers: Ints, size: int) -> tuple[Ints, Ints]:
    """Which of the numbers below `size` occur, and each one's place among those. Only a few are sorted."""
    if 4 * len(numbers) < size:
        return np.unique(numbers, return_inverse=True)
    occurs = np.zeros(size, bool)
    occurs[numbers] = True
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[numbers]


def are_alike(one: Floats, other: Floats, tolerance: float) -> bool:
    """Two vectors, within a share of their length."""
    return one.shape == other.shape and bool(np.linalg.norm(one - other) <= tolerance * np.linalg.norm(other))


def write_arrays(arrays: Arrays, file: Path) -> None:
    """The library's own `save_file` would let no other user read it."""
    file.write_bytes(safetensors.save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def read_arrays(file: Path) -> Arrays:
    return dict(safetensors.load_file(file))
