"""A batch's word vectors under one view: looked up, filtered, counted and transformed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import TYPE_CHECKING, cast

import numpy as np

from icds_core.base.arrays import Floats, Ints, Mask, distinct, offsets_of, on_host, sums_by_item
from icds_core.embedders.view import Encoding, View, Vocabulary, WordEncoder, WordVectors
from icds_core.syntax.parsers.base import GivenTrees
from icds_core.syntax.spelling import plain
from icds_core.syntax.trees import CLOSE, OPEN, Forest, Words
from icds_core.systems.batch import BatchWords
from icds_core.systems.coverage import Counts
from icds_core.systems.recipe import Recipe
from icds_core.transforms.base import Transform
from icds_core.transforms.fitting import TransformedWords

if TYPE_CHECKING:
    from icds_core.embedders.network_encoder import TransformerEncoding


MOST_TOKENS = 9  # of one word
_AROUND_WORDS = frozenset([*".,;:!?\"'()[]{}«»¿¡", "..."])


@dataclass(frozen=True)
class Compound:
    first: int  # its tokens, by their numbers in the batch
    stop: int
    form: str
    is_alone: bool  # it is the whole text, or the whole target


def find_compounds(words: Words, texts: Sequence[str], are_known: Callable[[list[str]], Mask]) -> list[Compound]:
    """Of those that overlap, the one that starts first, and then the longest."""
    firsts, lasts, is_alone = _candidates(words)
    spans = (each.tolist() for each in (words.texts[firsts], words.starts[firsts], words.ends[lasts]))
    written, numbers = distinct([texts[text][start:end] for text, start, end in zip(*spans, strict=True)])
    forms = list(map(plain, written))
    known = np.flatnonzero(are_known(forms)[numbers])
    found: list[Compound] = []
    for at in known[np.lexsort((~is_alone[known], -lasts[known], firsts[known]))].tolist():
        if not found or found[-1].stop <= firsts[at]:
            found.append(Compound(int(firsts[at]), int(lasts[at]) + 1, forms[numbers[at]], bool(is_alone[at])))
    return found


def _candidates(words: Words) -> tuple[Ints, Ints, Mask]:
    """The first and the last token of each, and whether it is all of its text."""
    owners, types = words.texts, words.types
    wanted = np.ones(len(owners), bool) if words.wanted is None else words.wanted
    sizes, places = sums_by_item(wanted, words.offsets), np.flatnonzero(wanted)
    short = np.flatnonzero((sizes > 1) & (sizes <= MOST_TOKENS))
    firsts = places[np.searchsorted(places, words.offsets[short])]
    runs = [(firsts, firsts + sizes[short] - 1)]
    # Within a sentence, a full stop or a bracket is no part of the word beside it, whatever stray keys a table has.
    touches = np.append((words.ends[:-1] == words.starts[1:]) & (owners[:-1] == owners[1:]) & wanted[1:], False)
    around, is_stop, has_stop = (
        np.fromiter(map(test, types), bool, len(types))[words.numbers]
        for test in (_AROUND_WORDS.__contains__, ".".__eq__, lambda form: "." in form)
    )
    firsts = lasts = np.flatnonzero(wanted & ~around)
    stops_before = offsets_of(has_stop)
    for _ in range(MOST_TOKENS - 1):
        firsts, lasts = firsts[touches[lasts]], lasts[touches[lasts]] + 1
        may_end = ~around[lasts] | (is_stop[lasts] & (stops_before[lasts] > stops_before[firsts]))
        runs.append((firsts[may_end], lasts[may_end]))
    firsts, lasts = map(np.concatenate, zip(*runs, strict=True))
    return firsts, lasts, np.arange(len(firsts)) < len(short)


def highest_tokens(compounds: Sequence[Compound], forest: Forest, *, head_last: bool) -> tuple[int, ...]:
    """Of each one's tokens, that which stands highest in the tree: in a dependency tree, their head."""
    places = np.flatnonzero(forest.codes >= 0)
    depths: Ints = np.cumsum((forest.codes == OPEN).astype(np.int64) - (forest.codes == CLOSE))[places]
    ranks = np.full(max(forest.codes.max() + 1, compounds[-1].stop), np.iinfo(np.int64).max)
    ranks[forest.codes[places]] = depths * 2 * len(forest.codes) + (-places if head_last else places)
    return tuple(each.first + int(ranks[each.first : each.stop].argmin()) for each in compounds)


def join_compounds(words: Words, compounds: Sequence[Compound], carriers: Sequence[int]) -> Words:
    """Each compound takes the place of its carrier. Its other tokens are left blank, and are not wanted."""
    forms, starts, ends = dict[int, str](), words.starts.copy(), words.ends.copy()
    wanted = np.ones(len(starts), bool) if words.wanted is None else words.wanted.copy()
    for each, carrier in zip(compounds, carriers, strict=True):
        forms |= dict.fromkeys(range(each.first, each.stop), "")
        wanted[each.first : each.stop] = False
        forms[carrier], wanted[carrier] = each.form, True
        starts[carrier], ends[carrier] = words.starts[each.first], words.ends[each.stop - 1]
    return words.respelled(forms, starts=starts, ends=ends, wanted=wanted)


@dataclass(frozen=True)
class Prepared:
    leaves: WordVectors
    forest: Forest
    counts: Counts
    words: Words | None


class ViewReader:
    def __init__(self, encoder: WordEncoder, encoding: Encoding, view: View, words: BatchWords) -> None:
        self._encoder, self.encoding, self._view, self._words = encoder, encoding, view, words
        self._model = cast("TransformerEncoding", encoding)  # planning lets no other get to its methods
        self._embedded: dict[Words | None, tuple[WordVectors, Counts]] = {}
        self._compounds: dict[Words, tuple[list[Compound], Ints]] = {}
        self._joined: dict[tuple[Words, tuple[int, ...]], Words] = {}
        self._transformed: dict[Words | None, TransformedWords] = {}
        # Not `lru_cache`: on a bound method it makes a cycle, which keeps the batch's vectors until it is collected.
        self._finished: dict[Words | None, tuple[WordVectors, Counts]] = {}
        self._transform: Transform | None = None  # of `_finished`

    def _counts(self, offsets: Ints, masks: dict[str, Mask], used: Mask) -> Counts:
        counts = {name: sums_by_item(mask, offsets) for name, mask in masks.items()}
        return counts | {"truncated": self.encoding.truncated, "empty": sums_by_item(used, offsets) == 0}

    @cached_property
    def _piece_counts(self) -> Counts:
        every = np.ones_like(self._model.unknown)
        return self._counts(self._model.offsets, {"tokens": every, "unknown": self._model.unknown}, every)

    def pooled(self, pooling: str) -> tuple[Floats, Counts]:
        vectors = self._model.head if pooling == "model" else self._model.cls(self._view)
        return vectors * (np.diff(self._model.offsets) > 0)[:, None], self._piece_counts

    def words_of(self, recipe: Recipe) -> tuple[Words, Forest, Counts]:
        """The parser's words, but for those of a table that are kept whole. A dataset's own words stand as they are."""
        words, forest = self._words.of(recipe)
        if not isinstance(self._encoder, Vocabulary) or isinstance(recipe.parser, GivenTrees):
            return words, forest, {}
        if words not in self._compounds:
            self._compounds[words] = self._whole_and_cut(self._encoder, words)
        whole, cut = self._compounds[words]
        if whole:
            within = [each for each in whole if not each.is_alone]
            carriers = highest_tokens(whole, forest, head_last=recipe.shape == "dependency_r2l") if within else ()
            if (words, carriers) not in self._joined:
                self._joined[words, carriers] = join_compounds(words, whole, carriers or [each.first for each in whole])
            words = self._joined[words, carriers]
        return words, forest, {"cut": cut}

    def _whole_and_cut(self, table: Vocabulary, words: Words) -> tuple[list[Compound], Ints]:
        """The compounds to keep whole, and how many others each text has."""
        found = find_compounds(words, self._words.batch.texts, partial(table.holds, self._view))
        cut = np.zeros(len(words.numbers), bool)
        wanted = [each for each in found if each.is_alone or self._view.compounds]
        whole = list(compress(wanted, table.finds(self._view, [each.form for each in wanted])))
        cut[[each.first for each in found]], cut[[each.first for each in whole]] = True, False
        return whole, sums_by_item(cut, words.offsets)

    def prepare(self, recipe: Recipe) -> Prepared:
        """With no parser, each text is one word: a flat list of the model's pieces."""
        cuts: Counts = {}
        if recipe.parser:
            words, forest, cuts = self.words_of(recipe)
        else:
            count = len(self._model.offsets) - 1
            words, forest = None, Forest(np.arange(count, dtype=np.int32), np.arange(count + 1))
        if recipe.transform != self._transform:
            self._finished, self._transform = {}, recipe.transform
        if words not in self._finished:
            self._finished[words] = self._finish(words, recipe.transform)
        leaves, counts = self._finished[words]
        return Prepared(leaves, forest, counts | cuts, words)

    def _embed(self, words: Words | None) -> tuple[WordVectors, Counts]:
        if words is None:
            offsets, table = self._model.offsets, self._model.piece_vectors(self._view)
            return WordVectors(table, offsets[:-1], offsets[1:], np.zeros(len(offsets) - 1, bool)), self._piece_counts
        leaves, filtered = self.encoding.word_vectors(self._view, words), self._view.filtered(words)
        filtered = filtered if leaves.filtered is None else filtered | leaves.filtered
        wanted = np.ones_like(filtered) if words.wanted is None else words.wanted
        left_out = filtered | ~wanted
        masks = {"tokens": wanted, "unknown": leaves.unknown & ~left_out, "filtered": filtered & wanted}
        masks |= {name: mask & ~left_out for name, mask in leaves.counted.items()}
        masks["stopped"] = self._view.stopped(words) & wanted
        counts = self._counts(words.offsets, masks, (leaves.stop > leaves.first) & ~left_out)
        if leaves.backed_off is not None:
            counts["backed_off"] = sums_by_item(leaves.backed_off & ~left_out, words.offsets) > 0
        return replace(leaves, stop=np.where(left_out, leaves.first, leaves.stop), filtered=left_out), counts

    def _finish(self, words: Words | None, transform: Transform | None) -> tuple[WordVectors, Counts]:
        if words not in self._embedded:
            self._embedded[words] = self._embed(words)
        leaves, counts = self._embedded[words]
        if transform:
            if words not in self._transformed:
                self._transformed[words] = TransformedWords(leaves, self._view, self._words.fitted)
            information = None if words is None else self._words.information(words)
            leaves = self._transformed[words].apply(transform, information)
        if words and leaves.unlisted is not None:
            counts = counts | {"unlisted": sums_by_item(leaves.unlisted, words.offsets)}
        return _with_zero_rows(leaves) if self._view.unknown == "zero" else leaves, counts


def _with_zero_rows(leaves: WordVectors) -> WordVectors:
    """An unknown word takes part, as the zero vector."""
    assert leaves.filtered is not None
    present = leaves.stop > leaves.first
    rows, places = np.unique(leaves.first[present], return_inverse=True)
    first = np.full(len(present), len(rows))
    first[present] = places
    table = np.pad(on_host(leaves.table[rows]), ((0, 1), (0, 0)))
    return replace(leaves, table=table, first=first, stop=first + ~leaves.filtered)
