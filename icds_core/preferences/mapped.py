"""Flat arrays in files: written a part at a time, and read through a memory map."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from icds_core.arrays import Ints, offsets_of


def append(folder: Path, arrays: dict[str, ArrayLike]) -> None:
    """A file's suffix is its type, as in `counts.int64`."""
    for name, values in arrays.items():
        with (folder / name).open("ab") as stream:
            np.asarray(values, name.rpartition(".")[2]).tofile(stream)


def mapped(folder: Path, name: str) -> Any:
    file, dtype = folder / name, name.rpartition(".")[2]
    return np.asarray(np.memmap(file, dtype, "r")) if file.stat().st_size else np.zeros(0, dtype)


def places_in(starts: Ints, stops: Ints) -> Ints:
    """The places of several runs, one after another."""
    lengths = stops - starts
    return np.repeat(starts - offsets_of(lengths)[:-1], lengths) + np.arange(lengths.sum())


def runs_of(sizes: Ints, most: int) -> list[slice]:
    """Cuts items into consecutive runs whose sizes add up to about `most`."""
    cuts = np.flatnonzero(np.diff(offsets_of(sizes)[:-1] // most)) + 1
    return [slice(start, stop) for start, stop in zip([0, *cuts], [*cuts, len(sizes)], strict=True)]
