"""Cutting a dataset's pairs into shards in the store, so that a text is seldom embedded twice.

A worker holds the vectors of one side of its pairs, and streams the other side past them. Where every shard would hold
the same few texts, a slow model embeds those once beforehand, and the shards share their vectors. The cut never
depends on the number of workers, so finished shards serve any later run.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numba import njit
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from icds_core.base.arrays import Arrays, Ints, renumber, runs_of
from icds_core.base.store import Store, Stored, digest
from icds_core.base.tables import map_table
from icds_core.datasets.dataset import Dataset
from icds_core.syntax.texts import FIT

STAGE = "shards"
STAGE_VERSION = 4
_TEXTS = "texts.arrow"
MOST_HELD_TEXTS = 4_096
MOST_TEXTS = 12_000
MOST_PAIRS = 100_000
CHARACTERS_IN_A_FINE_SHARD = 25_000  # about seven seconds of BERT on one core
COST_OF_A_TEXT = 8  # in characters, for its special tokens
_MOST_WASTE = 1.05  # a finer cut may embed some texts more often
_ENOUGH_SHARDS = 256


class Shard(NamedTuple):
    items: Ints  # rows of the dataset
    texts: Ints  # the dataset's numbers of the texts, the held ones first
    held: int
    pairs: Ints  # (items, 2) places in `texts`
    held_side: int  # the column of `pairs` that holds held texts only


def cut_into_shards(
    pairs: Ints, lengths: Ints, is_fine: bool = False, may_share: bool = False
) -> tuple[list[Shard], list[Ints]]:
    """The shards; and the texts that are embedded beforehand, in parts, if the jobs would else be long or wasteful.

    `lengths` are the texts' characters. A fine cut is for a slow model, whose jobs should be short.
    """
    held_side = int(np.argmin([np.count_nonzero(np.bincount(side)) for side in pairs.T]))
    costs = lengths.astype(np.int64) + COST_OF_A_TEXT
    best, most = _best_cut(pairs, held_side, costs, is_fine), int(costs.sum()) // _ENOUGH_SHARDS
    most, shared = max(most, CHARACTERS_IN_A_FINE_SHARD), renumber(pairs[:, held_side], len(costs))[0]
    is_good = best.longest <= 1.5 * most and best.cost <= costs.sum() * _MOST_WASTE
    if is_good or not may_share or len(shared) > MOST_HELD_TEXTS:
        return [_shard(pairs, items, held_side, holds_all=is_fine) for items in best.runs], []
    shared = shared[_in_order(costs[shared])]
    parts, streamed = [shared[run] for run in runs_of(costs[shared], most)], pairs[:, 1 - held_side]
    costs[shared] = 0
    runs = _Order(pairs, _in_order(costs[streamed] * len(costs) + streamed), held_side, costs).cut(most).runs
    return [_shard(pairs, items, held_side, holds_all=False, also_held=shared) for items in runs], parts


def _best_cut(pairs: Ints, held_side: int, costs: Ints, is_fine: bool) -> "_Cut":
    orders, cuts, least = list[_Order](), list[_Cut](), costs[renumber(pairs, len(costs))[0]].sum()
    for items in _orders(pairs, held_side, costs):
        orders.append(_Order(pairs, items, held_side, costs))
        cuts.append(orders[-1].cut())
        if not is_fine and cuts[-1].cost <= least * _MOST_WASTE:
            break
    best = min(cuts, key=lambda cut: cut.cost)
    count = min(-(-best.cost // CHARACTERS_IN_A_FINE_SHARD), _ENOUGH_SHARDS) if is_fine else 0
    while count > len(best.runs):
        most = best.cost * _MOST_WASTE / count
        finer = min((order.cut(most) for order in orders), key=lambda cut: cut.cost)
        best, count = (finer, 0) if finer.cost <= best.cost * _MOST_WASTE else (best, count // 2)
    return best


def _orders(pairs: Ints, held_side: int, costs: Ints) -> Iterator[Ints]:
    """Pairs that share texts stay together, and then texts of like length, which a network takes in one pass.

    Of a large web, a block of held texts meets each streamed text once, or else each held text meets all of its own.
    """
    held, streamed, size = pairs[:, held_side], pairs[:, 1 - held_side], len(costs)
    _, component = connected_components(sparse.coo_array((np.ones(len(held)), (held, streamed)), (size, size)), False)
    component = _ranks((np.bincount(component, costs) / np.bincount(component)).astype(np.int64))[component]
    held_rank = _ranks(component + size * (np.bincount(held, minlength=size) == 0))[held]
    # The held texts of a block may be of several components, which are then not mixed.
    yield _in_order((held_rank // MOST_HELD_TEXTS + component[held]) * size + streamed)
    yield _in_order(held_rank)


def _in_order(keys: Ints) -> Ints:
    """A stable `argsort`, in a third of NumPy's time."""
    order = pl.DataFrame({"key": keys}).select(pl.arg_sort_by("key", maintain_order=True))
    return np.asarray(order.to_series(), np.int64)


def _ranks(keys: Ints) -> Ints:
    ranks = np.empty(len(keys), np.int64)
    ranks[_in_order(keys)] = np.arange(len(keys))
    return ranks


class _Cut(NamedTuple):
    runs: list[Ints]  # of items
    cost: int  # of embedding each run's texts
    longest: int  # the most of that in one run


class _Order:
    def __init__(self, pairs: Ints, items: Ints, held_side: int, costs: Ints) -> None:
        ordered = pairs.take(items, axis=0)
        self._items, self._costs = items, costs[ordered]
        self._last_held, self._last_seen = _last_row(ordered[:, [held_side]].copy()), _last_row(ordered)

    def cut(self, most_cost: float = np.inf) -> _Cut:
        """Each run is as long as the limits allow."""
        runs, spent, start, ahead = [], [], 0, MOST_PAIRS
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
                spent.append(int(costs[size - 1]))
                start += size
            ahead = min(2 * size, MOST_PAIRS)
        return _Cut(runs, sum(spent), max(spent))


@njit(cache=True, nogil=True)
def _last_row(texts: Ints) -> Ints:
    """For each entry of a table, the row in which its text last stood before it; or -1."""
    last, seen = np.empty(texts.shape, np.int32), np.full(texts.max() + 1, -1, np.int32)
    for row in range(len(texts)):
        for side in range(texts.shape[1]):
            last[row, side] = seen[texts[row, side]]
            seen[texts[row, side]] = row
    return last


def _shard(pairs: Ints, items: Ints, held_side: int, *, holds_all: bool, also_held: Ints | None = None) -> Shard:
    """Texts that are all held are embedded together: in fuller passes, and once where only their targets differ."""
    every, places = np.unique(pairs[items], return_inverse=True)
    places, is_held = places.reshape(-1, 2), np.full(len(every), holds_all and len(every) <= MOST_HELD_TEXTS)
    is_held[places[:, held_side] if also_held is None else np.isin(every, also_held)] = True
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
    may_share: bool = False  # its texts' vectors, which must be dense


class ShardFacts(NamedTuple):
    checksum: str  # tells this cut of a dataset from any other
    items: int
    texts: int
    bytes: int  # of those
    held: int
    held_side: int

    @property
    def cost(self) -> int:
        return self.bytes + COST_OF_A_TEXT * self.texts


def _facts_of(shard: Shard, sizes: Ints) -> ShardFacts:
    items, texts = shard.items, shard.texts
    checksum = hashlib.sha256(np.concatenate([items, [-1], texts]).astype("<i8").tobytes()).hexdigest()
    return ShardFacts(checksum, len(items), len(texts), int(sizes[texts].sum()), shard.held, shard.held_side)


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
            bare, sizes = dataset.bare_texts, dataset.texts.str.len_bytes().to_numpy()
            lengths = bare.str.len_chars().to_numpy()
            every, shared = cut_into_shards(dataset.pairs, lengths, self._cut.is_fine, self._cut.may_share)
            draft.facts["shards"] = [_facts_of(each, sizes) for each in every]
            draft.facts["shared"] = [each.tolist() for each in shared]
            for name in ("items", "texts", "pairs"):
                in_a_row = np.concatenate([getattr(each, name) for each in every], dtype=np.int32)
                np.save(draft.folder / f"{name}.npy", in_a_row)
            if dataset.targets is not None:
                np.save(draft.folder / "targets.npy", dataset.targets)
            if dataset.task == FIT:
                draft.facts["relations"] = [json.loads(each)["relations"] for each in dataset.items["details"]]
            table = bare.to_frame("text")
            if dataset.trees is not None:
                table = table.join(dataset.trees.unique("text", keep="first"), "text", "left", maintain_order="left")
            table.write_ipc(draft.folder / _TEXTS)

    @cached_property
    def _stored(self) -> Stored:
        return self._store.require(STAGE, self._key)

    @cached_property
    def facts(self) -> list[ShardFacts]:
        return [ShardFacts(*each) for each in self._stored.facts["shards"]]

    def shared_keys(self, measurement_key: str) -> list[str]:
        return [digest(measurement_key, self._key, part) for part in range(len(self.shared))]

    def key_of(self, measurement_key: str, number: int) -> str:
        return digest(measurement_key, self.facts[number].checksum)

    @cached_property
    def _arrays(self) -> Arrays:
        """The `items`, `texts` and `pairs` of all the shards in a row; and any `targets` of the dataset's texts."""
        return {file.stem: np.asarray(np.load(file, "r")) for file in self._stored.folder.glob("*.npy")}

    @cached_property
    def _table(self) -> pl.DataFrame:
        return map_table(self._stored.file(_TEXTS))

    @cached_property
    def shared(self) -> list[Ints]:
        """The parts of the texts that are embedded beforehand. Then all that a shard holds is among them."""
        return list(map(np.array, self._stored.facts["shared"]))

    def shard(self, number: int) -> Shard:
        own, before, arrays = self.facts[number], self.facts[:number], self._arrays
        item, text = sum(each.items for each in before), sum(each.texts for each in before)
        items, pairs = (arrays[name][item : item + own.items].astype(np.int64) for name in ("items", "pairs"))
        return Shard(items, arrays["texts"][text : text + own.texts], own.held, pairs, own.held_side)

    def targets(self, texts: Ints) -> Ints | None:
        """The span of each one's, if they have any."""
        return self._arrays["targets"][texts] if "targets" in self._arrays else None

    def relations(self, shard: Shard) -> list[tuple[str, ...]]:
        """Those of each item of thematic fit."""
        every = self._stored.facts.get("relations")
        return [tuple(every[item]) if every else () for item in shard.items]

    def texts(self, numbers: Ints) -> pl.DataFrame:
        """Each `text` as an embedder gets it, with the trees that came with the dataset."""
        return self._table[numbers]

    @cached_property
    def places(self) -> dict[str, Ints]:
        """Of each of the dataset's `items` and `texts`, among those of all its shards in a row."""
        return {name: _first_places(self._arrays[name]) for name in ("items", "texts")}


def _first_places(numbers: Ints) -> Ints:
    places = np.full(numbers.max() + 1, len(numbers))
    np.minimum.at(places, numbers, np.arange(len(numbers)))
    return places
