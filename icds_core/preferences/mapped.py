"""Flat arrays in files: written a part at a time, and read through a memory map."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def append(folder: Path, arrays: dict[str, ArrayLike]) -> None:
    """A file's suffix is its type, as in `counts.int64`."""
    for name, values in arrays.items():
        with (folder / name).open("ab") as stream:
            np.asarray(values, name.rpartition(".")[2]).tofile(stream)


def mapped(folder: Path, name: str) -> Any:
    file, dtype = folder / name, name.rpartition(".")[2]
    return np.asarray(np.memmap(file, dtype, "r")) if file.stat().st_size else np.zeros(0, dtype)
