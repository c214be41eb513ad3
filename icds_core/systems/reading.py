"""A batch's word vectors under one view: looked up, filtered, counted and transformed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np

from icds_core.algebra.kernel import Program, compile_forest
from icds_core.algebra.words import EmbeddedWords
from icds_core.base.arrays import Floats, Ints, Mask, on_host, sums_by_item
from icds_core.embedders.base import Model
from icds_core.embedders.compounds import WholeWords
from icds_core.embedders.view import Encoding, View, Vocabulary, WordEncoder, WordVectors, is_punctuation
from icds_core.syntax.parsers.base import GivenTrees
from icds_core.syntax.trees import Forest, Words
from icds_core.systems.batch import BatchWords
from icds_core.systems.coverage import Counts
from icds_core.systems.recipe import Recipe
from icds_core.transforms.base import Transform
from icds_core.transforms.fitting import TransformedWords

if TYPE_CHECKING:
    from icds_core.embedders.network_encoder import TransformerEncoding


@dataclass(frozen=True)
class Prepared:
    """What the compositions are given. Recipes that read a batch alike share it."""

    leaves: WordVectors
    forest: Forest
    counts: Counts
    words: Words | None
    backwards: bool
    texts: Sequence[str]
    reading: tuple[bool, bool]  # whether I is lower-cased to ı, and whether the words' vectors depend on their context

    @cached_property
    def program(self) -> Program:
        return compile_forest(self.forest, self.leaves.first, self.leaves.stop, backwards=self.backwards)

    @cached_property
    def embedded(self) -> EmbeddedWords:
        leaves = self.leaves
        assert self.words is not None and leaves.filtered is not None
        rows = leaves.table, leaves.first, leaves.stop, leaves.filtered
        return EmbeddedWords(self.texts, self.words, *rows, *self.reading, leaves.spread)


class ViewReader:
    def __init__(self, model: Model, encoder: WordEncoder, encoding: Encoding, view: View, words: BatchWords) -> None:
        self._encoder, self.encoding, self._view, self._words = encoder, encoding, view, words
        self._model = cast("TransformerEncoding", encoding)  # planning lets no other get to its methods
        self._reading = view.dotless_i, model.sees_context(view)
        # Not `lru_cache`: on a bound method it makes a cycle, which keeps the batch's vectors until it is collected.
        self._embedded: dict[Words | None, tuple[WordVectors, Counts]] = {}
        self._whole: dict[Words, WholeWords] = {}
        self._transformed: dict[Words | None, TransformedWords] = {}
        self._finished: dict[Words | None, tuple[WordVectors, Counts]] = {}
        self._prepared: dict[object, Prepared] = {}
        self._transform: Transform | None = None  # of the last two

    def _counts(self, offsets: Ints, masks: dict[str, Mask], used: Mask) -> Counts:
        counts = {name: sums_by_item(mask, offsets) for name, mask in masks.items()}
        return counts | {"truncated": self.encoding.truncated, "empty": sums_by_item(used, offsets) == 0}

    @cached_property
    def _piece_counts(self) -> Counts:
        unknown, used = self._model.unknown, np.repeat(self._model.is_known, np.diff(self._model.offsets))
        return self._counts(self._model.offsets, {"tokens": np.ones_like(unknown), "unknown": unknown}, used)

    def pooled(self, pooling: str) -> tuple[Floats, Counts]:
        vectors = self._model.head if pooling == "model" else self._model.cls(self._view)
        return vectors * self._model.is_known[:, None], self._piece_counts

    def prepare(self, recipe: Recipe) -> Prepared:
        if recipe.transform != self._transform:
            self._finished, self._prepared, self._transform = {}, {}, recipe.transform
        if (key := (recipe.words_key, recipe.shape, recipe.direction, recipe.readout)) not in self._prepared:
            words, forest = self._words_of(recipe)
            if words not in self._finished:
                self._finished[words] = self._finish(words, recipe.transform)
            (leaves, counts), texts = self._finished[words], self._words.batch.texts
            self._prepared[key] = Prepared(
                leaves, forest, counts, words, recipe.direction == "r2l", texts, self._reading
            )
        return self._prepared[key]

    def _words_of(self, recipe: Recipe) -> tuple[Words | None, Forest]:
        """The parser's tokens, joined or cut into the embedder's words. A dataset's own words stand as they are."""
        if recipe.parser is None:  # each text is one word: a flat list of the model's pieces
            count = len(self._model.offsets) - 1
            return None, Forest(np.arange(count, dtype=np.int32), np.arange(count + 1))
        words, forest = self._words.of(recipe)
        if isinstance(recipe.parser, GivenTrees):
            return words, forest
        if words not in self._whole:
            self._whole[words] = WholeWords(words, self._words.batch.texts, self._view, self._encoder)
        return self._whole[words].in_tree(forest, recipe.shape)

    def _embed(self, words: Words | None) -> tuple[WordVectors, Counts]:
        if words is None:
            offsets, known = self._model.offsets, self._model.is_known
            first, stop = offsets[:-1], np.where(known, offsets[1:], offsets[:-1])
            return WordVectors(self._model.piece_vectors(self._view), first, stop, ~known), self._piece_counts
        leaves = self.encoding.word_vectors(self._view, words)
        filtered, wanted = self._view.filtered(words, leaves), words.is_wanted
        left_out = filtered | ~wanted
        masks = {"tokens": wanted, "unknown": leaves.unknown & ~left_out, "filtered": filtered & wanted}
        masks["stopped"] = self._view.stopped(words, leaves) & wanted
        left_out |= self._lone_marks(words, masks["unknown"] & (leaves.stop == leaves.first), leaves, left_out)
        counts = self._counts(words.offsets, masks, (leaves.stop > leaves.first) & ~left_out)
        if leaves.backed_off is not None:
            counts["backed_off"] = sums_by_item(leaves.backed_off & ~left_out, words.offsets) > 0
        return replace(leaves, stop=np.where(left_out, leaves.first, leaves.stop), filtered=left_out), counts

    def _lone_marks(self, words: Words, lost: Mask, leaves: WordVectors, left_out: Mask) -> Mask:
        """The marks of a text whose words are all unknown, which would make all such texts alike."""
        if not lost.any() or (isinstance(self._encoder, Vocabulary) and self._view.compounds != "auto"):
            return np.zeros_like(lost)  # the 2022 article's lookup keeps them
        marks = words.where(is_punctuation)
        known = sums_by_item((leaves.stop > leaves.first) & ~left_out & ~marks, words.offsets)
        return marks & ((known == 0) & (sums_by_item(lost & ~marks, words.offsets) > 0))[words.texts]

    def _finish(self, words: Words | None, transform: Transform | None) -> tuple[WordVectors, Counts]:
        if words not in self._embedded:
            self._embedded[words] = self._embed(words)
        leaves, counts = self._embedded[words]
        if transform:
            if words not in self._transformed:
                self._transformed[words] = TransformedWords(leaves, self._view, self._words.fitted)
            leaves = self._transformed[words].apply(transform, partial(self._words.surprisals, words))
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
