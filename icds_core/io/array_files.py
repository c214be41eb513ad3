"""Named arrays in a file that cannot hold code."""

from pathlib import Path

import numpy as np
from safetensors import numpy as safetensors

from icds_core.base.arrays import Arrays


def write_arrays(arrays: Arrays, file: Path) -> None:
    """The library's own `save_file` would let no other user read it."""
    file.write_bytes(safetensors.save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def read_arrays(file: Path) -> Arrays:
    return dict(safetensors.load_file(file))
