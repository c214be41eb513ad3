"""Turning a batch of texts into one vector per text, in many ways at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from icds_core.algebra.composition import MODEL_POOLINGS
from icds_core.algebra.program import MERGE, Program, compile_forest
from icds_core.arrays import Floats, Ints, Mask, on_host, sums_by_item
from icds_core.embedding.encoding import Encoder, Encoding, Leaves, View
from icds_core.embedding.transforms.applying import Fitted, Information, Transformer
from icds_core.embedding.transforms.transform import Transform
from icds_core.evaluation.cells import Recipe
from icds_core.syntax.phrases import PHRASE_SHAPE, TARGET, phrases_in, sentence_of
from icds_core.syntax.sentences import as_batch, parse_table
from icds_core.syntax.trees import Forest, Words

if TYPE_CHECKING:
    from icds_core.embedding.transformer import TransformerEncoding

# What is counted for each text. With no parser, a token is a transformer's piece. An `unlisted` word has no frequency.
# Of its `merges`, those are `bounded` that fall inside the bound of Theorem 1.
COVERAGE = (
    "tokens",
    "unknown",
    "filtered",
    "truncated",
    "empty",
    "backed_off",
    "zero",
    "unlisted",
    "merges",
    "bounded",
)

Trees = Mapping[str, pl.DataFrame]  # by parser id: a row for each text, a column for each shape
Counts = dict[str, Any]  # some of COVERAGE


def coverage_table(counts: Counts, texts: int) -> Ints:
    table = np.zeros((texts, len(COVERAGE)), np.int32)
    for name, values in counts.items():
        table[:, COVERAGE.index(name)] = values
    return table


@dataclass(frozen=True)
class Batch:
    texts: Sequence[str]
    trees: Trees
    targets: Ints | None = None  # each text's span, for the read-out `target`

    def part(self, numbers: Ints) -> "Batch":
        trees = {parser: table[numbers] for parser, table in self.trees.items()}
        return Batch([self.texts[at] for at in numbers], trees, None if self.targets is None else self.targets[numbers])


@dataclass(frozen=True)
class Prepared:
    leaves: Leaves
    forest: Forest
    counts: Counts


def compose_batch(
    encoder: Encoder, batch: Batch, recipes: Sequence[Recipe], fitted: Fitted | None = None
) -> Iterator[tuple[Recipe, Any, Ints]]:
    """Each recipe's vectors and coverage. `fitted` is needed for transforms.

    The vectors are sparse rows if the view is sparse. They have width 0 if no word has shown the embedder's width.
    """
    encoding, words = encoder.encode(batch.texts, {recipe.view for recipe in recipes}), BatchWords(batch, fitted)
    grouped: dict[View, dict[Transform | None, list[Recipe]]] = {}
    for recipe in recipes:
        grouped.setdefault(recipe.view, {}).setdefault(recipe.transform, []).append(recipe)
    for view, by_transform in grouped.items():
        reader = ViewReader(encoding, view, words)
        for own in by_transform.values():
            programs: dict[object, tuple[Prepared, Program]] = {}
            for recipe in own:
                if recipe.composition.name in MODEL_POOLINGS:
                    vectors, counts = reader.pooled(recipe.composition.name)
                    yield recipe, vectors, coverage_table(counts | {"zero": ~vectors.any(axis=1)}, len(vectors))
                    continue
                if (key := (recipe.parser, recipe.shape, recipe.direction, recipe.readout)) not in programs:
                    leaves = (ready := reader.prepared(recipe)).leaves
                    backwards = recipe.direction == "r2l"
                    programs[key] = ready, compile_forest(ready.forest, leaves.first, leaves.stop, backwards=backwards)
                yield recipe, *_composed(recipe, *programs[key])


def _composed(recipe: Recipe, ready: Prepared, program: Program) -> tuple[Any, Ints]:
    """Known words can still compose to nothing, as under a large μ."""
    counts, size = dict(ready.counts), len(program.offsets) - 1
    if recipe.composition.may_meet_bound:
        counts |= {"merges": sums_by_item(program.steps == MERGE, program.offsets), "bounded": np.zeros(size, np.int64)}
    vectors = recipe.composition.apply(ready.leaves.table, program, counts.get("bounded"))
    coverage = coverage_table(counts | {"zero": ~vectors.any(axis=1)}, size)
    return ready.leaves.columns.spread(vectors) if ready.leaves.columns else vectors, coverage


class BatchWords:
    """The words and trees of a batch. Trees of different shapes have the same words, which are then one object."""

    def __init__(self, batch: Batch, fitted: Fitted | None) -> None:
        self.fitted, self._batch = fitted, batch
        self._trees: dict[tuple[object, str], tuple[Words, Forest]] = {}
        self._information: dict[Words, Information] = {}

    def of(self, recipe: Recipe) -> tuple[Words, Forest]:
        assert recipe.parser is not None
        kind = recipe.parser.id, recipe.readout == TARGET, recipe.view.context is not None
        if (kind, recipe.shape) not in self._trees:
            table = self._batch.trees[recipe.parser.id]
            words, forest = as_batch(table[recipe.shape])
            words = _aimed(words, self._batch) if recipe.readout == TARGET else words
            alike = (each for key, (each, _) in self._trees.items() if key[0] == kind and _same(each, words))
            words = next(alike, None) or replace(words, parses=_parses(table) if recipe.view.context else None)
            self._trees[kind, recipe.shape] = words, forest
        return self._trees[kind, recipe.shape]

    def information(self, words: Words) -> Information:
        assert self.fitted is not None
        return self._information.setdefault(words, Information(self.fitted, self._batch.texts, words))


def _parses(table: pl.DataFrame) -> pl.DataFrame:
    if PHRASE_SHAPE not in table.columns:
        return table
    phrases = phrases_in(table)
    return parse_table([each.text for each in phrases], [[sentence_of(each)] for each in phrases], ["dependency_l2r"])


def _aimed(words: Words, batch: Batch) -> Words:
    """Only what lies inside each text's target is wanted, even if that is part of a word."""
    assert batch.targets is not None
    owners = np.repeat(np.arange(len(batch.texts)), np.diff(words.offsets))
    starts, ends = np.maximum(words.starts, batch.targets[owners, 0]), np.minimum(words.ends, batch.targets[owners, 1])
    wanted, forms = starts < ends, list(words.forms)
    for at in np.flatnonzero(wanted & (ends - starts < words.ends - words.starts)):
        forms[at] = batch.texts[owners[at]][starts[at] : ends[at]]
    starts, ends = np.where(wanted, starts, words.starts), np.where(wanted, ends, words.ends)
    return Words(forms, starts, ends, words.offsets, wanted=wanted)


def _same(one: Words, other: Words) -> bool:
    arrays = ((one.offsets, other.offsets), (one.starts, other.starts), (one.ends, other.ends))
    return one.forms == other.forms and all(np.array_equal(*pair) for pair in arrays)


class ViewReader:
    def __init__(self, encoding: Encoding, view: View, words: BatchWords) -> None:
        self._encoding, self._view, self._words = encoding, view, words
        self._model = cast("TransformerEncoding", encoding)  # planning lets no other get to its methods
        self._embedded: dict[Words | None, tuple[Leaves, Counts]] = {}
        self._transformers: dict[Words | None, Transformer] = {}
        # Not `lru_cache`: on a bound method it makes a cycle, which keeps the batch's vectors until it is collected.
        self._finished: dict[Words | None, tuple[Leaves, Counts]] = {}
        self._transform: Transform | None = None  # of `_finished`

    def _counts(self, offsets: Ints, masks: dict[str, Mask], used: Mask) -> Counts:
        counts = {name: sums_by_item(mask, offsets) for name, mask in masks.items()}
        return counts | {"truncated": self._encoding.truncated, "empty": sums_by_item(used, offsets) == 0}

    @cached_property
    def _piece_counts(self) -> Counts:
        every = np.ones_like(self._model.unknown)
        return self._counts(self._model.offsets, {"tokens": every, "unknown": self._model.unknown}, every)

    def pooled(self, pooling: str) -> tuple[Floats, Counts]:
        vectors = self._model.head if pooling == "model" else self._model.cls(self._view)
        return vectors * (np.diff(self._model.offsets) > 0)[:, None], self._piece_counts

    def prepared(self, recipe: Recipe) -> Prepared:
        """With no parser, each text is one word: a flat list of the model's pieces."""
        if recipe.parser:
            words, forest = self._words.of(recipe)
        else:
            count = len(self._model.offsets) - 1
            words, forest = None, Forest(np.arange(count, dtype=np.int32), np.arange(count + 1))
        if recipe.transform != self._transform:
            self._finished, self._transform = {}, recipe.transform
        if words not in self._finished:
            self._finished[words] = self._finish(words, recipe.transform)
        leaves, counts = self._finished[words]
        return Prepared(leaves, forest, counts)

    def _embed(self, words: Words | None) -> tuple[Leaves, Counts]:
        if words is None:
            offsets, table = self._model.offsets, self._model.piece_vectors(self._view)
            return Leaves(table, offsets[:-1], offsets[1:], np.zeros(len(offsets) - 1, bool)), self._piece_counts
        leaves, filtered = self._encoding.leaves(self._view, words), self._view.filtered(words.forms)
        filtered = filtered if leaves.filtered is None else filtered | leaves.filtered
        wanted = np.ones_like(filtered) if words.wanted is None else words.wanted
        left_out = filtered | ~wanted
        masks = {"tokens": wanted, "unknown": leaves.unknown & ~left_out, "filtered": filtered & wanted}
        counts = self._counts(words.offsets, masks, (leaves.stop > leaves.first) & ~left_out)
        if leaves.backed_off is not None:
            counts["backed_off"] = sums_by_item(leaves.backed_off & ~left_out, words.offsets) > 0
        return replace(leaves, stop=np.where(left_out, leaves.first, leaves.stop), filtered=left_out), counts

    def _finish(self, words: Words | None, transform: Transform | None) -> tuple[Leaves, Counts]:
        if words not in self._embedded:
            self._embedded[words] = self._embed(words)
        leaves, counts = self._embedded[words]
        if transform:
            assert self._words.fitted is not None
            if words not in self._transformers:
                self._transformers[words] = Transformer(leaves, self._view, self._words.fitted)
            information = None if words is None else self._words.information(words)
            leaves = self._transformers[words].apply(transform, information)
        if words and leaves.unlisted is not None:
            counts = counts | {"unlisted": sums_by_item(leaves.unlisted, words.offsets)}
        return _with_zero_rows(leaves) if self._view.unknown == "zero" else leaves, counts


def _with_zero_rows(leaves: Leaves) -> Leaves:
    """An unknown word takes part, as the zero vector."""
    assert leaves.filtered is not None
    present = leaves.stop > leaves.first
    rows, places = np.unique(leaves.first[present], return_inverse=True)
    first = np.full(len(present), len(rows))
    first[present] = places
    table = np.pad(on_host(leaves.table[rows]), ((0, 1), (0, 0)))
    return replace(leaves, table=table, first=first, stop=first + ~leaves.filtered)
