"""Parsed sentences, the tables that hold their trees and tokens, and random trees in their place."""

import random
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Protocol

import numpy as np
import polars as pl
from numba import njit

from icds_core.base.arrays import Ints, distinct, offsets_of
from icds_core.syntax.spelling import DOTLESS_I
from icds_core.syntax.trees import CLOSE, OPEN, SHAPES, Forest, Span, Tree, Words, dependency_codes

LABELS = ("lemmas", "tags", "relations")


@dataclass(frozen=True)
class Sentence:
    words: list[str]
    spans: list[Span]  # character offsets in the whole text
    lemmas: list[str | None] | None = None
    tags: list[str | None] | None = None
    heads: list[int] | None = None  # a word's number in this sentence; -1 for the root
    relations: list[str | None] | None = None
    constituency: list[int] | None = None  # tree codes


def dependency_sentence(words: Sequence[Mapping[str, Any]]) -> Sentence:
    """From words with the fields of CoNLL-U. It has no spans yet. Raises ValueError unless they make a tree."""
    if not all(isinstance(word.get("form"), str) and isinstance(word.get("head"), Integral) for word in words):
        raise ValueError("each word needs a `form`, and as its `head` a word's number from 1, or 0 for the root")
    heads = [int(word["head"]) - 1 for word in words]
    dependency_codes(heads, head_first=True)
    lemmas, tags, relations = (
        [None if word.get(name) is None else str(word[name]) for word in words] for name in ("lemma", "upos", "deprel")
    )
    return Sentence([word["form"] for word in words], [], lemmas, tags, heads, relations)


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
    fields = [
        _list_column("words", [tree.words for tree in trees], "string"),
        _list_column("starts", [[start for start, _ in tree.spans] for tree in trees], "int32"),
        _list_column("ends", [[end for _, end in tree.spans] for tree in trees], "int32"),
        _list_column("codes", [tree.codes for tree in trees], "int32"),
    ]
    return pl.DataFrame(fields).to_struct(shape)


def _list_column(name: str, rows: Sequence[Sequence[object]], kind: str) -> pl.Series:
    import pyarrow as pa  # Arrow converts nested lists many times faster than Polars does

    return pl.Series(name, pa.array(rows, pa.list_(pa.type_for_alias(kind))))


def parse_table(texts: Sequence[str], parsed: Sequence[Sequence[Sentence]], shapes: Collection[str]) -> pl.DataFrame:
    """One row per text: a tree of each shape, and the parser's labels of its words."""
    trees = [tree_column(shape, [tree_of(text, shape) for text in parsed]) for shape in shapes]
    labels = [_list_column(name, [_labels(text, name) for text in parsed], "string") for name in LABELS]
    return pl.DataFrame([pl.Series("text", texts, pl.String), *trees, *labels])


def _labels(sentences: Iterable[Sentence], name: str) -> list[Any]:
    return [label for each in sentences for label in getattr(each, name) or [None] * len(each.words)]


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
    if "wanted" in fields.columns:  # a dataset may hold words that are only context
        words = replace(words, wanted=flat("wanted").to_numpy())
    codes, bounds = flat("codes").to_numpy(), offsets("codes")
    words_before = np.repeat(words.offsets[:-1], np.diff(bounds))
    return words, Forest(np.where(codes >= 0, codes + words_before, codes).astype(np.int32), bounds)


# `id` counts a sentence's words from 1, and `head` is 0 for its root, as in CoNLL-U. A sentence's rows are adjacent.
TOKENS = pl.Schema(
    {"article": pl.String, "id": pl.Int32}
    | dict.fromkeys(("form", "lemma", "pos"), pl.String)
    | {"head": pl.Int32, "relation": pl.String}
)
PARSE_COLUMNS = ("dependency_l2r", *LABELS)  # those of a table of parses that hold labelled dependencies
TOKENS_FILE = "tokens.parquet"

NO_LEMMA = pl.col("lemma").fill_null("").is_in(("", "_")) & (pl.col("form") != "_")
LEMMA = pl.when(NO_LEMMA).then("form").otherwise("lemma").str.normalize("NFC").str.to_lowercase()


def for_lower_casing(tokens: pl.DataFrame, *, dotless_i: bool) -> pl.DataFrame:
    """With those capitals lowered that `LEMMA` would lower wrongly in the corpus's language."""
    return tokens.with_columns(pl.col("form", "lemma").str.replace_many(DOTLESS_I)) if dotless_i else tokens


def token_table(sentences: Iterable[tuple[str, Sentence]]) -> pl.DataFrame:
    """Each sentence comes with its article's key."""
    keyed = list(sentences)
    every = [sentence for _, sentence in keyed]
    columns = {
        "article": [article for article, each in keyed for _ in each.words],
        "id": [number for each in every for number in range(1, len(each.words) + 1)],
        "head": pl.Series(_labels(every, "heads"), dtype=pl.Int32) + 1,
    }
    names = {"form": "words", "lemma": "lemmas", "pos": "tags", "relation": "relations"}
    return pl.DataFrame(columns | {column: _labels(every, name) for column, name in names.items()}, TOKENS)


def tokens_of(parses: pl.DataFrame) -> tuple[Words, pl.DataFrame]:
    """From a row for each text to a row for each word. Here `id` and `head` count through the whole text."""
    trees = parses[PARSE_COLUMNS[0]]
    words, forest = as_batch(trees)
    heads, before = heads_in(forest.codes, len(words.numbers)), words.offsets[words.texts]
    labels = (parses[column].explode(empty_as_null=False) for column in LABELS)
    return words, pl.DataFrame(
        {
            "article": words.texts,
            "id": np.arange(len(words.numbers)) - before + 1,
            "form": pl.Series(words.types, dtype=pl.String).gather(words.numbers),
            "head": np.where(heads < 0, 0, heads - before + 1),
            **dict(zip(("lemma", "pos", "relation"), labels, strict=True)),
        }
    )


@njit(cache=True, nogil=True)
def heads_in(codes: Ints, count: int) -> Ints:
    """The inverse of `dependency_codes` with the head first, for any number of sentences."""
    heads, open_lists = np.full(count, -1), np.full(len(codes) + 1, -1)
    depth, before = 0, CLOSE
    for code in codes:
        if code == OPEN:
            depth += 1
            open_lists[depth] = open_lists[depth - 1]
        elif code == CLOSE:
            depth -= 1
        else:
            heads[code] = open_lists[depth]
            if before == OPEN:
                open_lists[depth] = code
        before = code
    return heads


def with_random_trees(table: pl.DataFrame) -> pl.DataFrame:
    """Of a table of parses. The words keep their order and their labels."""
    for shape in (shape for shape in SHAPES[1:] if shape in table.columns):
        codes = [_random_codes(words, shape) for words in table[shape].struct.field("words").to_list()]
        table = table.with_columns(pl.col(shape).struct.with_fields(pl.Series("codes", codes, pl.List(pl.Int32))))
    return table


def with_random_relations(table: pl.DataFrame) -> pl.DataFrame:
    """Each text's relations change places. A word's relation tells its role even where its head is wrong."""
    if "relations" not in table.columns:
        return table
    shuffled = []
    for text, relations in table.select("dependency_l2r", "relations").iter_rows():
        chance = random.Random(" ".join(["relations", *text["words"]])).random
        shuffled.append(_shuffle(relations, chance))
    return table.with_columns(pl.Series("relations", shuffled, pl.List(pl.String)))


def _shuffle(items: Iterable[Any], chance: Callable[[], float]) -> list[Any]:
    return sorted(items, key=lambda _: chance())


def _random_codes(words: Sequence[str], shape: str) -> list[int]:
    if len(words) < 2:
        return [OPEN, *range(len(words)), CLOSE]
    chance = random.Random(" ".join(words)).random
    if shape == "constituency":
        parts = [[word] for word in range(len(words))]
        while len(parts) > 1:  # two neighbours are joined at a time
            at = int(chance() * (len(parts) - 1))
            parts[at : at + 2] = [[OPEN, *parts[at], *parts[at + 1], CLOSE]]
        return parts[0]
    order, heads = _shuffle(range(len(words)), chance), [-1] * len(words)
    for placed, word in enumerate(order[1:], 1):  # each hangs from one of those that were drawn before it
        heads[word] = order[int(chance() * placed)]
    return [OPEN, *dependency_codes(heads, head_first=shape == "dependency_l2r"), CLOSE]
