"""What a parser gives for a text, and the table of trees that is made from it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from icds_core.base.arrays import Ints, distinct, offsets_of
from icds_core.syntax.trees import CLOSE, OPEN, Forest, Span, Tree, Words, dependency_codes

LABELS = ("lemmas", "tags", "relations")
TREE_SCHEMA = pl.Schema(
    {"words": pl.List(pl.String), "starts": pl.List(pl.Int32), "ends": pl.List(pl.Int32), "codes": pl.List(pl.Int32)}
)


@dataclass(frozen=True)
class Sentence:
    words: list[str]
    spans: list[Span]  # character offsets in the whole text
    lemmas: list[str | None] | None = None
    tags: list[str | None] | None = None
    heads: list[int] | None = None  # a word's number in this sentence; -1 for the root
    relations: list[str | None] | None = None
    constituency: list[int] | None = None  # tree codes


@dataclass(frozen=True)
class WrittenSentence:
    """A sentence from a file of trees, whose words have no spans until it is found in a text."""

    sentence: Sentence
    surface: list[str]  # its tokens as the text spells them: "del" for the words "de" and "el"
    surface_of_word: list[int]


class Parser(Protocol):
    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
        """The sentences of each text: one list per text, in order, and an empty one for an empty text."""


def tree_of(sentences: Sequence[Sentence], shape: str) -> Tree:
    """A text's tree: the list of its sentences' trees."""
    tree = Tree([], [], [])
    for sentence in sentences:
        before = len(tree.words)
        tree.codes.extend((OPEN, *(code + before if code >= 0 else code for code in _codes(sentence, shape)), CLOSE))
        tree.words.extend(sentence.words)
        tree.spans.extend(sentence.spans)
    return tree


def _codes(sentence: Sentence, shape: str) -> Sequence[int]:
    if shape == "sequence" or len(sentence.words) == 1:
        return range(len(sentence.words))
    if shape == "constituency":
        assert sentence.constituency is not None
        return sentence.constituency
    assert sentence.heads is not None
    return dependency_codes(sentence.heads, head_first=shape == "dependency_l2r")


def tree_column(shape: str, trees: Sequence[Tree]) -> pl.Series:
    lists: dict[str, list[Sequence[object]]] = {
        "words": [tree.words for tree in trees],
        "starts": [[start for start, _ in tree.spans] for tree in trees],
        "ends": [[end for _, end in tree.spans] for tree in trees],
        "codes": [tree.codes for tree in trees],
    }
    return pl.DataFrame([_list_column(name, rows, TREE_SCHEMA[name]) for name, rows in lists.items()]).to_struct(shape)


def _list_column(name: str, rows: Sequence[Sequence[object]], dtype: pl.DataType) -> pl.Series:
    import pyarrow as pa  # Arrow converts nested lists many times faster than Polars does

    inner = pa.string() if dtype == pl.List(pl.String) else pa.int32()
    return pl.Series(name, pa.array(rows, pa.list_(inner)))


def parse_table(texts: Sequence[str], parsed: Sequence[Sequence[Sentence]], shapes: Collection[str]) -> pl.DataFrame:
    """One row per text: a tree of each shape, and the parser's labels of its words."""
    labels = [
        _list_column(
            name,
            [[label for sentence in text for label in _labels(sentence, name)] for text in parsed],
            pl.List(pl.String),
        )
        for name in LABELS
    ]
    trees = [tree_column(shape, [tree_of(text, shape) for text in parsed]) for shape in shapes]
    return pl.DataFrame([pl.Series("text", texts, pl.String), *trees, *labels])


def _labels(sentence: Sentence, name: str) -> list[str | None]:
    return getattr(sentence, name) or [None] * len(sentence.words)


def as_batch(trees: pl.Series) -> tuple[Words, Forest]:
    """A column of trees as the flat arrays that embedders and the kernel take."""
    fields = trees.struct.unnest()

    def flat(name: str) -> pl.Series:
        return fields[name].explode(empty_as_null=False)

    def offsets(name: str) -> Ints:
        return offsets_of(fields[name].list.len().to_numpy())

    words = Words(
        *distinct(flat("words").to_list()), flat("starts").to_numpy(), flat("ends").to_numpy(), offsets("words")
    )
    codes, bounds = flat("codes").to_numpy(), offsets("codes")
    words_before = np.repeat(words.offsets[:-1], np.diff(bounds))
    return words, Forest(np.where(codes >= 0, codes + words_before, codes).astype(np.int32), bounds)
