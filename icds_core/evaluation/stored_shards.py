"""A dataset's shards in the store, so that a job names its shard, and its worker reads that shard alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from icds_core.base.arrays import Ints
from icds_core.base.hashing import digest
from icds_core.cache import Store, Stored
from icds_core.datasets.dataset import Dataset
from icds_core.evaluation import shards
from icds_core.evaluation.shards import Shard, cut_into_shards

STAGE = "shards"
STAGE_VERSION = 3
_PLACES = "places.npz"


class CutKey(NamedTuple):
    dataset_id: str  # as the systems get it
    is_fine: bool


@dataclass(frozen=True)
class ShardFacts:
    checksum: str
    texts: int
    bytes: int  # of those

    @property
    def cost(self) -> int:
        return self.bytes + shards.COST_OF_A_TEXT * self.texts


@dataclass(frozen=True)
class Places:
    """Of each of a dataset's items and texts, among those of all its shards in a row."""

    items: Ints
    texts: Ints


class StoredShards:
    def __init__(self, cut: CutKey, store: Store) -> None:
        limits = shards.MOST_HELD_TEXTS, shards.MOST_TEXTS, shards.MOST_PAIRS, shards.CHARACTERS_IN_A_FINE_SHARD
        self._store, self._cut, self._key = store, cut, digest(STAGE_VERSION, *cut, limits)

    def __reduce__(self) -> tuple[type["StoredShards"], tuple[CutKey, Store]]:
        return StoredShards, (self._cut, self._store)

    @property
    def is_cut(self) -> bool:
        return self._store.get(STAGE, self._key) is not None

    def cut(self, dataset: Dataset) -> None:
        with self._store.put(STAGE, self._key) as draft:
            draft.facts["shards"] = found = []
            bare, sizes = dataset.bare_texts.rechunk(), dataset.texts.str.len_bytes().to_numpy()
            every = cut_into_shards(dataset.pairs, bare.str.len_chars().to_numpy(), is_fine=self._cut.is_fine)
            places = {name: _first_places([getattr(each, name) for each in every]) for name in ("items", "texts")}
            np.savez(draft.folder / _PLACES, allow_pickle=False, **places)
            for number, shard in enumerate(every):
                texts = bare[shard.texts]
                targets = {} if dataset.targets is None else {"targets": dataset.targets[shard.texts]}
                np.savez(draft.folder / f"{number}.npz", allow_pickle=False, **_fields(shard), **targets)
                table = texts.to_frame("text")
                if dataset.trees is not None:
                    table = table.join(
                        dataset.trees.unique("text", keep="first"), "text", "left", maintain_order="left"
                    )
                table.write_parquet(draft.folder / f"{number}.parquet", compression="lz4", statistics=False)
                found.append((shard.checksum, len(texts), int(sizes[shard.texts].sum())))

    @cached_property
    def _stored(self) -> Stored:
        return self._store.require(STAGE, self._key)

    @cached_property
    def facts(self) -> list[ShardFacts]:
        return [ShardFacts(*each) for each in self._stored.facts["shards"]]

    def key_of(self, measurement_key: str, number: int) -> str:
        return digest(measurement_key, self.facts[number].checksum)

    def shard(self, number: int) -> tuple[Shard, Ints | None]:
        """With the span of each text's target, if the texts have any."""
        with np.load(self._stored.file(f"{number}.npz")) as found:
            shard = Shard(found["items"], found["texts"], int(found["held"]), found["pairs"], int(found["held_side"]))
            return shard, found.get("targets")

    @cached_property
    def places(self) -> Places:
        with np.load(self._stored.file(_PLACES)) as found:
            return Places(**found)

    def texts(self, number: int) -> pl.LazyFrame:
        """Each `text` as an embedder gets it, with the trees that came with the dataset."""
        return pl.scan_parquet(self._stored.file(f"{number}.parquet"), glob=False)


def _first_places(runs: list[Ints]) -> Ints:
    """Where each number first stands, with the runs in a row."""
    numbers = np.concatenate(runs)
    places = np.full(numbers.max() + 1, len(numbers))
    np.minimum.at(places, numbers, np.arange(len(numbers)))
    return places


def _fields(shard: Shard) -> dict[str, Ints]:
    return {name: np.asarray(getattr(shard, name)) for name in ("items", "texts", "held", "pairs", "held_side")}
