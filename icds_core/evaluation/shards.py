"""Cutting a dataset's pairs into shards in the store, so that a text is seldom embedded twice.

A worker holds the vectors of one side of its pairs, and streams the other side past them. The cut never
depends on the number of workers, so finished shards serve any later run.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from icds_core.base.arrays import Ints
from icds_core.base.store import Store, Stored, digest
from icds_core.datasets.dataset import Dataset
from icds_core.syntax.texts import FIT

STAGE = "shards"
STAGE_VERSION = 3
_PLACES = "places.npz"
MOST_HELD_TEXTS = 2_048
MOST_TEXTS = 12_000
MOST_PAIRS = 100_000
CHARACTERS_IN_A_FINE_SHARD = 70_000  # about twenty seconds of BERT on one core
COST_OF_A_TEXT = 8  # in characters, for its special tokens
_MOST_WASTE = 1.05  # a finer cut may embed some texts more often
_ENOUGH_SHARDS = 32


@dataclass(frozen=True)
class Shard:
    items: Ints  # rows of the dataset
    texts: Ints  # the dataset's numbers of the texts, the held ones first
    held: int
    pairs: Ints  # (items, 2) places in `texts`
    held_side: int  # the column of `pairs` that holds held texts only

    @cached_property
    def checksum(self) -> str:
        """Tells this cut of a dataset from any other."""
        return hashlib.sha256(np.concatenate([self.items, [-1], self.texts]).astype("<i8").tobytes()).hexdigest()


def cut_into_shards(pairs: Ints, lengths: Ints, *, is_fine: bool = False) -> list[Shard]:
    """`lengths` are the texts' characters. A fine cut is for a slow model, whose jobs should be short."""
    held_side = int(np.argmin([np.count_nonzero(np.bincount(side)) for side in pairs.T]))
    costs = lengths.astype(np.int64) + COST_OF_A_TEXT
    orders = [_Order(pairs, items, held_side, costs) for items in _orders(pairs, held_side, costs)]
    best = min((order.cut() for order in orders), key=lambda cut: cut.cost)
    count = min(-(-best.cost // CHARACTERS_IN_A_FINE_SHARD), _ENOUGH_SHARDS) if is_fine else 0
    while count > len(best.runs):
        most = best.cost * _MOST_WASTE / count
        finer = min((order.cut(most) for order in orders), key=lambda cut: cut.cost)
        best, count = (finer, 0) if finer.cost <= best.cost * _MOST_WASTE else (best, count // 2)
    return [_shard(pairs, items, held_side, holds_all=is_fine) for items in best.runs]


def _orders(pairs: Ints, held_side: int, costs: Ints) -> list[Ints]:
    """Pairs that share texts stay together, and then texts of like length, which a network takes in one pass.

    Of a large web, a block of held texts meets each streamed text once, or else each held text meets all of its own.
    """
    held, streamed, size = pairs[:, held_side], pairs[:, 1 - held_side], len(costs)
    _, component = connected_components(sparse.coo_array((np.ones(len(held)), (held, streamed)), (size, size)), False)
    component = np.argsort(np.argsort(np.bincount(component, costs) / np.bincount(component), kind="stable"))[component]
    held_rank = np.argsort(np.lexsort((component, np.bincount(held, minlength=size) == 0)))[held]
    return [np.lexsort((streamed, component[held], held_rank // MOST_HELD_TEXTS)), np.argsort(held_rank, kind="stable")]


class _Cut(NamedTuple):
    runs: list[Ints]  # of items
    cost: int  # of embedding each run's texts


class _Order:
    def __init__(self, pairs: Ints, items: Ints, held_side: int, costs: Ints) -> None:
        self._items, self._costs = items, costs[pairs[items]]
        self._last_held, self._last_seen = _last_row(pairs[items, held_side, None]), _last_row(pairs[items])

    def cut(self, most_cost: float = np.inf) -> _Cut:
        """Each run is as long as the limits allow."""
        runs, start, total, ahead = [], 0, 0, MOST_PAIRS
        while start < len(self._items):
            window = slice(start, start + ahead)
            is_new = self._last_seen[window] < start
            costs = np.cumsum(self._costs[window] * is_new)[1::2]
            limits = (
                (np.cumsum(self._last_held[window] < start), MOST_HELD_TEXTS),
                (np.cumsum(is_new)[1::2], MOST_TEXTS),
                (costs, most_cost),
            )
            size = max(1, min(int(np.searchsorted(sums, most, "right")) for sums, most in limits))
            if size < ahead or ahead == MOST_PAIRS:  # or else the run may go on beyond the window
                runs.append(self._items[start : start + size])
                start, total = start + size, total + int(costs[size - 1])
            ahead = min(2 * size, MOST_PAIRS)
        return _Cut(runs, total)


def _last_row(texts: Ints) -> Ints:
    """For each entry of a table, the row in which its text last stood before it; or -1."""
    flat = texts.ravel()
    order, last = np.argsort(flat, kind="stable"), np.full(len(flat), -1, np.int32)
    repeats = np.flatnonzero(np.diff(flat[order]) == 0)
    last[order[repeats + 1]] = order[repeats] // texts.shape[1]
    return last.reshape(texts.shape)


def _shard(pairs: Ints, items: Ints, held_side: int, *, holds_all: bool) -> Shard:
    """Texts that are all held are embedded together: in fuller passes, and once where only their targets differ."""
    every, places = np.unique(pairs[items], return_inverse=True)
    places, is_held = places.reshape(-1, 2), np.full(len(every), holds_all and len(every) <= MOST_HELD_TEXTS)
    is_held[places[:, held_side]] = True
    order = np.argsort(~is_held, kind="stable")
    return Shard(items, every[order], int(is_held.sum()), np.argsort(order)[places], held_side)


def pairs_in_batches(
    pairs: Ints, texts: Sequence[str], characters: int, most: int | None
) -> Iterator[tuple[slice, Ints, Ints]]:
    """Runs of pairs, each with the numbers of its texts and its pairs' places among those."""
    start, size, seen = 0, 0, set[int]()
    for stop, pair in enumerate(pairs.tolist(), 1):
        size += sum(len(texts[number]) + 1 for number in set(pair) - seen)
        seen.update(pair)
        if size >= characters or stop == len(pairs) or stop - start == most:
            numbers, places = np.unique(pairs[start:stop], return_inverse=True)
            yield slice(start, stop), numbers, places.reshape(-1, 2)
            start, size, seen = stop, 0, set()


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
        return self.bytes + COST_OF_A_TEXT * self.texts


class StoredShards:
    def __init__(self, cut: CutKey, store: Store) -> None:
        limits = MOST_HELD_TEXTS, MOST_TEXTS, MOST_PAIRS, CHARACTERS_IN_A_FINE_SHARD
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
                np.savez(draft.folder / f"{number}.npz", allow_pickle=False, **asdict(shard), **targets)
                if dataset.task == FIT:
                    relations = [json.loads(each)["relations"] for each in dataset.items["details"][shard.items]]
                    (draft.folder / f"{number}.json").write_text(json.dumps(relations))
                table = texts.to_frame("text")
                if dataset.trees is not None:
                    trees = dataset.trees.unique("text", keep="first")
                    table = table.join(trees, "text", "left", maintain_order="left")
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

    def relations(self, number: int) -> list[tuple[str, ...]] | None:
        """Those of each item of thematic fit."""
        if (name := f"{number}.json") not in self._stored.records:
            return None
        return list(map(tuple, json.loads(self._stored.file(name).read_text())))

    @cached_property
    def places(self) -> dict[str, Ints]:
        """Of each of the dataset's `items` and `texts`, among those of all its shards in a row."""
        with np.load(self._stored.file(_PLACES)) as found:
            return dict(found)

    def texts(self, number: int) -> pl.LazyFrame:
        """Each `text` as an embedder gets it, with the trees that came with the dataset."""
        return pl.scan_parquet(self._stored.file(f"{number}.parquet"), glob=False)


def _first_places(runs: list[Ints]) -> Ints:
    """Where each number first stands, with the runs in a row."""
    numbers = np.concatenate(runs)
    places = np.full(numbers.max() + 1, len(numbers))
    np.minimum.at(places, numbers, np.arange(len(numbers)))
    return places
