"""A corpus that is parsed already, in CoNLL-U. It is read with column operations, since it may be huge."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from icds_core.arrays import Ints, Mask
from icds_core.corpus.articles import LeftOut
from icds_core.corpus.streams import CorpusFile
from icds_core.corpus.tokens import TOKENS
from icds_core.errors import IcdsError

LINES_PER_BLOCK = 500_000
SENTENCES_PER_ARTICLE = 100  # the unit that a word budget draws
_FIELDS = ("id", "form", "lemma", "pos", "xpos", "features", "head", "relation", "graph", "misc")


def read_treebank(path: CorpusFile, lines: Iterable[str], left_out: LeftOut) -> Iterator[pl.DataFrame]:
    """Tables of tokens: the basic trees, over syntactic words. `group` numbers each table's articles."""
    lines_before = sentences_before = 0
    for block in _blocks(lines):
        rows = _rows(block, lines_before, sentences_before)
        lines_before += len(block)
        if rows.height:
            sentences_before = rows["sentence"][-1]
            yield _tokens(path, rows, left_out)


def _blocks(lines: Iterable[str]) -> Iterator[list[str]]:
    block: list[str] = []
    for line in lines:
        block.append(line)
        if len(block) >= LINES_PER_BLOCK and not line.strip():
            yield block
            block = []
    yield block


def _rows(block: list[str], lines_before: int, sentences_before: int) -> pl.DataFrame:
    text = pl.col("text")
    return (
        pl.DataFrame({"text": block}, {"text": pl.String})
        .with_row_index("line", lines_before + 1)
        .with_columns(text.str.strip_chars())
        .with_columns(gaps=(text == "").cum_sum())
        .filter(text != "", ~text.str.starts_with("#"))
        .with_columns(sentence=pl.col("gaps").rle_id().cast(pl.Int64) + sentences_before + 1)
    )


def _tokens(path: CorpusFile, rows: pl.DataFrame, left_out: LeftOut) -> pl.DataFrame:
    def refuse(table: pl.DataFrame, faulty: Mask, cause: str) -> None:
        if faulty.any():
            row = table.row(int(faulty.argmax()), named=True)
            raise IcdsError(
                f"{path}, sentence {row['sentence']} (line {row['line']}) is not a dependency tree: {cause}."
            )

    tabs = rows["text"].str.count_matches("\t", literal=True).to_numpy()
    refuse(rows, tabs != len(_FIELDS) - 1, f"a word's line needs {len(_FIELDS)} fields with tabs between them")
    fields = pl.col("text").str.split_exact("\t", len(_FIELDS) - 1).struct.rename_fields(list(_FIELDS))
    rows = rows.with_columns(fields.alias("fields")).unnest("fields")
    words = rows.filter(~pl.col("id").str.contains(r"^\d+[-.]\d+$")).with_columns(
        pl.col("id", "head").cast(pl.Int32, strict=False).fill_null(-1)
    )
    left_out["ranges and empty nodes"] += rows.height - words.height
    ids, heads, sentences = (words[name].to_numpy() for name in ("id", "head", "sentence"))
    _, firsts, places, sizes = np.unique(sentences, return_index=True, return_inverse=True, return_counts=True)
    starts = firsts[places]
    refuse(words, ids != np.arange(len(ids)) - starts + 1, "its words are not numbered 1, 2, 3 and so on")
    refuse(words, (heads < 0) | (heads > sizes[places]), "a word has no head in the sentence")
    refuse(words, (heads == 0) & (np.bincount(places, heads == 0)[places] > 1), "it has more than one root")
    refuse(words, heads[_tops(starts, heads, int(sizes.max(initial=0)))] != 0, "it has a cycle")
    return _with_articles(words).select("group", *TOKENS)


def _tops(starts: Ints, heads: Ints, longest: int) -> Ints:
    """The row that each word's chain of heads leads to: the root, unless the chain runs into a cycle."""
    above = np.where(heads == 0, np.arange(len(heads)), starts + heads - 1)
    for _ in range(longest.bit_length()):
        above = above[above]
    return above


def _with_articles(words: pl.DataFrame) -> pl.DataFrame:
    words = words.with_columns(group=((pl.col("sentence") - 1) // SENTENCES_PER_ARTICLE).rle_id())
    texts = words.group_by("group", maintain_order=True).agg(pl.col("text").str.join("\n"))["text"]
    keys = pl.Series([hashlib.sha256(text.encode()).hexdigest()[:32] for text in texts], dtype=pl.String)
    return words.with_columns(article=keys.gather(words["group"]))
