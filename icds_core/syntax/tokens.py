"""A table of parses with one row for each word, with the parser's own labels."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numba import njit

from icds_core.base.arrays import Ints
from icds_core.syntax.sentences import LABELS, Sentence, as_batch
from icds_core.syntax.spelling import DOTLESS_I
from icds_core.syntax.trees import CLOSE, OPEN, Words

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
    columns: dict[str, list[object]] = {name: [] for name in TOKENS}
    for article, sentence in sentences:
        count = len(sentence.words)
        labels: dict[str, Sequence[object] | None] = {
            "article": [article] * count,
            "id": range(1, count + 1),
            "form": sentence.words,
            "lemma": sentence.lemmas,
            "pos": sentence.tags,
            "head": [head + 1 for head in sentence.heads or ()],
            "relation": sentence.relations,
        }
        for name, values in labels.items():
            columns[name].extend(values or [None] * count)
    return pl.DataFrame(columns, TOKENS)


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
