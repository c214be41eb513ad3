"""Turning a batch of texts into one vector per text, in many ways at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from icds_core.algebra.composition import MODEL_POOLINGS
from icds_core.algebra.program import Program, compile_forest
from icds_core.arrays import Floats, Ints, Mask, Table, on_host, sums_by_item
from icds_core.embedding.encoding import Encoder, Encoding, Leaves, View
from icds_core.evaluation.cells import Recipe
from icds_core.syntax.sentences import as_batch
from icds_core.syntax.trees import Forest, Words

if TYPE_CHECKING:
    from icds_core.embedding.transformer import TransformerEncoding

# What is counted for each text. With no parser, a token is a transformer's piece.
COVERAGE = ("tokens", "unknown", "filtered", "truncated", "empty", "backed_off", "zero")

Trees = Mapping[str, pl.DataFrame]  # by parser id: a row for each text, a column for each shape


@dataclass(frozen=True)
class _Prepared:
    table: Table
    program: Program
    coverage: Ints


def compose_batch(
    encoder: Encoder, texts: Sequence[str], trees: Trees, recipes: Sequence[Recipe]
) -> Iterator[tuple[Recipe, Floats, Ints]]:
    """Each recipe's vectors and coverage. The vectors have width 0 if no word has shown the embedder's width."""
    encoding = encoder.encode(texts, {recipe.view for recipe in recipes})
    shapes = {(recipe.parser.id, recipe.shape) for recipe in recipes if recipe.parser}
    batches = {(parser, shape): as_batch(trees[parser][shape]) for parser, shape in shapes}
    for view in dict.fromkeys(recipe.view for recipe in recipes):
        reader = ViewReader(encoding, view)
        prepared: dict[object, _Prepared] = {}
        for recipe in (recipe for recipe in recipes if recipe.view == view):
            if recipe.composition.name in MODEL_POOLINGS:
                yield recipe, *_with_zeros_counted(*reader.pooled(recipe.composition.name))
                continue
            key, backwards = (recipe.parser, recipe.shape, recipe.direction), recipe.direction == "r2l"
            if key not in prepared:
                batch = recipe.parser and batches[recipe.parser.id, recipe.shape]
                prepared[key] = reader.words(*batch, backwards) if batch else reader.pieces(backwards)
            ready = prepared[key]
            yield recipe, *_with_zeros_counted(recipe.composition.apply(ready.table, ready.program), ready.coverage)


def _with_zeros_counted(vectors: Floats, coverage: Ints) -> tuple[Floats, Ints]:
    """Known words can still compose to nothing, as under a large μ. Only preference models back off."""
    return vectors, np.column_stack([coverage, np.zeros(len(vectors), bool), ~vectors.any(axis=1)])


class ViewReader:
    def __init__(self, encoding: Encoding, view: View) -> None:
        self._encoding, self._view = encoding, view
        self._transformer = cast("TransformerEncoding", encoding)  # planning lets no other get to its methods
        self._read: list[tuple[Words, Leaves, Ints]] = []

    def _coverage(self, offsets: Ints, unknown: Mask, filtered: Mask, used: Mask) -> Ints:
        counts = [np.diff(offsets), *(sums_by_item(mask, offsets) for mask in (unknown & ~filtered, filtered))]
        return np.stack([*counts, self._encoding.truncated, sums_by_item(used, offsets) == 0], axis=1)

    def _piece_coverage(self) -> Ints:
        unknown = self._transformer.unknown
        return self._coverage(self._transformer.offsets, unknown, np.zeros_like(unknown), np.ones_like(unknown))

    def pooled(self, pooling: str) -> tuple[Floats, Ints]:
        vectors = self._transformer.head if pooling == "model" else self._transformer.cls(self._view)
        has_pieces = np.diff(self._transformer.offsets) > 0
        return vectors * has_pieces[:, None], self._piece_coverage()

    def pieces(self, backwards: bool) -> _Prepared:
        """Each text as one flat list of the model's pieces."""
        offsets = self._transformer.offsets
        count = len(offsets) - 1
        forest = Forest(np.arange(count, dtype=np.int32), np.arange(count + 1))
        program = compile_forest(forest, offsets[:-1], offsets[1:], backwards=backwards)
        return _Prepared(self._transformer.piece_vectors(self._view), program, self._piece_coverage())

    def words(self, words: Words, forest: Forest, backwards: bool) -> _Prepared:
        # A parser's trees of different shapes have the same words, which are then embedded once.
        known = next((entry for entry in self._read if _same(entry[0], words)), None)
        if known is None:
            self._read.append(known := (words, *self.embed(words)))
        _, leaves, coverage = known
        return _Prepared(leaves.table, compile_forest(forest, leaves.first, leaves.stop, backwards=backwards), coverage)

    def embed(self, words: Words) -> tuple[Leaves, Ints]:
        leaves = self._encoding.leaves(self._view, words)
        filtered, present = self._view.filtered(words.forms), leaves.stop > leaves.first
        coverage = self._coverage(words.offsets, leaves.unknown, filtered, present & ~filtered)
        if self._view.unknown == "zero":
            rows, places = np.unique(leaves.first[present], return_inverse=True)
            first = np.full(len(present), len(rows))
            first[present] = places
            leaves = Leaves(np.pad(on_host(leaves.table[rows]), ((0, 1), (0, 0))), first, first + 1, leaves.unknown)
        return Leaves(
            leaves.table, leaves.first, np.where(filtered, leaves.first, leaves.stop), leaves.unknown
        ), coverage


def _same(one: Words, other: Words) -> bool:
    arrays = ((one.offsets, other.offsets), (one.starts, other.starts), (one.ends, other.ends))
    return one.forms == other.forms and all(np.array_equal(*pair) for pair in arrays)
