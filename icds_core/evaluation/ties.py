"""Ties that rounding would break.

A bag of words gives two orders of the same words one vector, but for its last digits. Those digits must not rank them.
"""

from typing import cast

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats, Ints
from icds_core.base.hashing import digest
from icds_core.cache import Store
from icds_core.datasets.dataset import Dataset
from icds_core.datasets.source import MANY_PAIRS, DatasetSource

STAGE = "rivals"
STAGE_VERSION = 1
_FILE = "rivals.npy"
_ROUNDING = 1e-6  # of a sum of some dozens of vectors, in single precision
_TEXTS_AT_A_TIME = 50_000


def bag_numbers(texts: pl.Series) -> Ints:
    """One number for the texts that have the same words. Adding the words' hashes is far quicker than sorting them."""
    parts = texts.to_frame().iter_slices(_TEXTS_AT_A_TIME)
    words = (part.to_series().str.to_lowercase().str.extract_all(r"\w+|\S") for part in parts)
    sums = pl.concat(each.list.eval(pl.element().hash()).list.sum() for each in words)
    return sums.rank("dense").to_numpy().astype(np.int64)


def _rivals(dataset: Dataset) -> Ints:
    """One number for the pairs of a question, or else for those whose texts have the same words; -1 for a lone pair."""
    if dataset.has_questions:
        return dataset.units
    bags = bag_numbers(dataset.texts)[dataset.pairs]
    keys = bags.min(axis=1) * (len(dataset.texts) + 1) + bags.max(axis=1)
    _, numbers, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.where(sizes[numbers] > 1, numbers, -1)


def rivals_in(dataset: DatasetSource, store: Store) -> Ints:
    if dataset.facts.pairs < MANY_PAIRS:
        return dataset.data.derived(_rivals)
    store_rivals(dataset, store)
    return cast("Ints", np.load(store.require(STAGE, _key(dataset)).file(_FILE)))


def store_rivals(dataset: DatasetSource, store: Store) -> None:
    """Those of a large dataset take seconds to find, which each worker would otherwise spend."""
    if not store.get(STAGE, _key(dataset)):
        with store.put(STAGE, _key(dataset)) as draft:
            np.save(draft.folder / _FILE, _rivals(dataset.data))


def _key(dataset: DatasetSource) -> str:
    return digest(STAGE_VERSION, dataset.facts.id)


def with_ties(rivals: Ints, predictions: Floats, similarity: str, measured: Floats) -> Floats:
    """Rival pairs whose predictions are equal within rounding all get the lowest of them."""
    places = np.flatnonzero((rivals >= 0) & np.isfinite(predictions))
    order = places[np.lexsort((predictions[places], rivals[places]))]
    values, scales = predictions[order].astype(np.float64), _scales(similarity, measured[order])
    is_new = (np.diff(rivals[order], prepend=-1) != 0) | (np.diff(values, prepend=0) > _ROUNDING * scales)
    tied = predictions.copy()
    tied[order] = predictions[order][is_new][np.cumsum(is_new) - 1]
    return tied


def _scales(similarity: str, measured: Floats) -> Floats:
    """The size of the numbers that each prediction was worked out from."""
    if measured.shape[1] == 1:  # the similarity's own value
        return np.abs(measured[:, 0])
    ic_a, ic_b, _ = measured.T
    if similarity == "cosine":
        return np.ones(len(measured))
    if similarity == "inclusion":
        return np.sqrt(np.divide(ic_a, ic_b, out=np.zeros_like(ic_a), where=ic_b != 0))
    if similarity in ("icm", "contrast"):
        return ic_a + ic_b
    return np.sqrt(ic_a * ic_b if similarity == "dot" else ic_a + ic_b)
