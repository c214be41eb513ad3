"""A corpus that is parsed already, in CoNLL-U. It is read with column operations, since it may be huge."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from icds_core.base.arrays import Ints, Mask
from icds_core.base.errors import IcdsError
from icds_core.corpus.articles import LeftOut
from icds_core.io.streams import CorpusFile
from icds_core.syntax.tokens import TOKENS

LINES_PER_BLOCK = 500_000
SENTENCES_PER_ARTICLE = 100  # the unit that a word budget draws
_FIELDS = ("id", "form", "lemma", "pos", "xpos", "features", "head", "relation", "graph", "misc")


def read_treebank(path: CorpusFile, lines: Iterable[pl.Series], left_out: LeftOut) -> Iterator[pl.DataFrame]:
    """Tables of tokens: the basic trees, over syntactic words. `group` numbers each table's articles."""
    lines_before = sentences_before = 0
    for block in _blocks(lines):
        rows = _rows(block, lines_before, sentences_before)
        lines_before += len(block)
        if rows.height:
            sentences_before = rows["sentence"][-1]
            yield _tokens(path, rows, left_out)


def _blocks(columns: Iterable[pl.Series]) -> Iterator[pl.Series]:
    """Each ends at the first blank line after `LINES_PER_BLOCK`."""
    held = pl.Series(dtype=pl.String)
    for lines in columns:
        held = pl.concat([held, lines.str.strip_chars()], rechunk=False)
        while len(blanks := (held[LINES_PER_BLOCK - 1 :] == "").arg_true()):
            yield held[: (end := LINES_PER_BLOCK + blanks[0])].rechunk()
            held = held[end:]
    yield held.rechunk()


def _rows(block: pl.Series, lines_before: int, sentences_before: int) -> pl.DataFrame:
    text = pl.col("text")
    return (
        block.to_frame("text")
        .with_row_index("line", lines_before + 1)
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

    rows = rows.lazy().with_columns(fields=pl.col("text").str.split("\t")).collect(engine="streaming")
    odd = (rows["fields"].list.len() != len(_FIELDS)).to_numpy()
    refuse(rows, odd, f"a word's line needs {len(_FIELDS)} fields with tabs between them")
    fields = {name: pl.col("fields").list.get(place) for place, name in enumerate(_FIELDS) if name in TOKENS}
    words = rows.with_columns(**fields).drop("fields").filter(~pl.col("id").str.contains(r"^\d+[-.]\d+$"))
    words = words.with_columns(pl.col("id", "head").cast(pl.Int32, strict=False).fill_null(-1))
    left_out["ranges and empty nodes"] += rows.height - words.height
    ids, heads, sentences = (words[name].to_numpy() for name in ("id", "head", "sentence"))
    is_first = np.diff(sentences, prepend=-1) != 0
    firsts, places = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    sizes = np.diff(firsts, append=len(ids))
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
