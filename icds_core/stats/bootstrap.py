"""The bootstrap. A resample is a count for each unit, so nothing is copied or sorted again, and many go at once.

The counts depend only on the number of units. So all systems meet the same resamples, and their differences are paired.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import njit
from scipy import special

from icds_core.base.arrays import Floats, Ints
from icds_core.base.hardware import threads

SEED = 0
LEVEL = 0.95
FEWEST_UNITS = 10  # with fewer, resampling says too little
_VALUES_AT_A_TIME = 4_000_000
_NARROWEST = 16
_BYTES_KEPT = 2**30
_blocks: dict[tuple[int, int], Any] = {}

Resamples = int | range  # the first so many, or those with these numbers


def _per_seed(units: int) -> int:
    return min(max(_VALUES_AT_A_TIME // units, 8), 250)


def _width(units: int) -> int:
    """Of a block. A kernel would take twice as long over narrower ones."""
    return _per_seed(units) * -(-_NARROWEST // _per_seed(units))


def _block(units: int, number: int) -> Any:
    """How often each unit is drawn, in each of some resamples: shape (units, resamples)."""
    if (block := _blocks.get((units, number))) is not None:
        return block
    counts = np.zeros((_width(units), units), np.uint8)
    for resample, row in enumerate(counts, number * len(counts)):
        if not resample % _per_seed(units):
            random = np.random.default_rng([SEED, resample // _per_seed(units)])
        _count(random.integers(units, size=units, dtype=np.uint32), row)
    block = _turned(counts)
    # They are always read in order, so dropping the oldest of one size would leave none of use.
    if not _has_room(block):
        for key in [key for key in [*_blocks] if key[0] != units]:
            _blocks.pop(key, None)
    if _has_room(block):
        _blocks[units, number] = block
    return block


@njit(cache=True, nogil=True)
def _count(drawn: Ints, counts: Any) -> None:
    for unit in drawn:
        counts[unit] += 1


@njit(cache=True, nogil=True)
def _turned(counts: Any) -> Any:
    """NumPy's own copy takes three times as long."""
    turned = np.empty(counts.shape[::-1], np.uint8)
    for start in range(0, len(turned), 256):
        for resample in range(len(counts)):
            for unit in range(start, min(start + 256, len(turned))):
                turned[unit, resample] = counts[resample, unit]
    return turned


def forget_draws() -> None:
    _blocks.clear()


def blocks_of(units: int, resamples: Resamples) -> list[range]:
    """The resamples that are drawn together."""
    wanted, width = range(resamples) if isinstance(resamples, int) else resamples, _width(units)
    starts = range(wanted.start // width * width, wanted.stop, width)
    return [range(max(start, wanted.start), min(start + width, wanted.stop)) for start in starts]


def _has_room(block: Any) -> bool:
    return bool(sum(each.nbytes for each in [block, *_blocks.values()]) <= _BYTES_KEPT)


def draws(units: int, resamples: Resamples, rows: int = 1) -> Iterator[Any]:
    """The counts, in blocks that are narrow enough for a table of `rows` by their width."""
    most = max(8, _VALUES_AT_A_TIME // rows)
    for together in blocks_of(units, resamples):
        number, first = divmod(together.start, _width(units))
        block = _block(units, number)[:, first : first + len(together)]
        yield from (np.ascontiguousarray(block[:, start : start + most]) for start in range(0, block.shape[1], most))


def over_draws(of_block: Callable[[Any], Any], units: int, resamples: Resamples, rows: int = 1) -> Floats:
    """What a kernel gives for each block of `draws`, side by side. Many blocks are shared among the cores."""
    blocks = blocks_of(units, resamples)
    with ThreadPoolExecutor(threads()) as cores:
        each = cores.map if len(blocks) > 10 else map
        return np.hstack([*each(lambda part: np.hstack([*map(of_block, draws(units, part, rows))]), blocks)])


def usable(values: Floats, units: int) -> Floats | None:
    """The resamples that have a value, or None if there are too few of them or of the units."""
    finite = values[np.isfinite(values)]
    return finite if units >= FEWEST_UNITS and 2 * len(finite) > len(values) else None


def _tail(units: int) -> float:
    """Hesterberg's expanded percentile: the plain one is too narrow for few units, as z is beside t."""
    return float(special.ndtr(np.sqrt(units / (units - 1)) * special.stdtrit(units - 1, (1 - LEVEL) / 2)))


def percentile_interval(values: Floats, units: int) -> Floats:
    """Of a score, from its resamples."""
    return np.asarray(np.quantile(values, [_tail(units), 1 - _tail(units)], axis=-1))


def difference_interval(observed: Floats, differences: Floats, units: int) -> tuple[Floats, Floats, Floats]:
    """For each row of resamples: its interval's ends, and the quantile of Student's t at which that would reach zero.

    Both count the same resamples, so the interval leaves out zero exactly where the test rejects. If no resample
    reaches zero, their mean and spread say how far off it is. Else the number of resamples would set a floor, at which
    a correction for many tests could find nothing.
    """
    beyond = (differences * np.sign(observed)[:, None] <= 0).sum(axis=1)
    shares = np.arange(1, differences.shape[1] + 2) / (differences.shape[1] + 1)  # for each count beyond zero
    most = max(int(np.sum(shares < _tail(units))) - 1, 0)  # beyond zero, if the test is to reject
    low, high = np.sort(differences)[:, [most, -1 - most]].T
    z = special.ndtri(np.minimum(shares[beyond], 0.5))
    far = -np.abs(differences.mean(axis=1)) / np.maximum(differences.std(axis=1), 1e-12)
    distance = -np.where(beyond, z, np.minimum(z, far)) * np.sqrt((units - 1) / units)
    return np.minimum(low, observed), np.maximum(high, observed), distance
