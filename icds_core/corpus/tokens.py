"""The table of a corpus's parses: one row for each word, with the parser's own labels."""

from collections.abc import Iterable, Sequence

import polars as pl

from icds_core.syntax.sentences import Sentence

# `id` counts a sentence's words from 1, and `head` is 0 for its root, as in CoNLL-U. A sentence's rows are adjacent.
TOKENS = pl.Schema(
    {"article": pl.String, "id": pl.Int32}
    | dict.fromkeys(("form", "lemma", "pos"), pl.String)
    | {"head": pl.Int32, "relation": pl.String}
)
TOKENS_FILE = "tokens.parquet"

NO_LEMMA = pl.col("lemma").fill_null("").is_in(("", "_")) & (pl.col("form") != "_")
LEMMA = pl.when(NO_LEMMA).then("form").otherwise("lemma").str.normalize("NFC").str.to_lowercase()


def token_table(sentences: Iterable[tuple[str, Sentence]]) -> pl.DataFrame:
    """Each sentence comes with its article's key."""
    columns: dict[str, list[object]] = {name: [] for name in TOKENS}
    for article, sentence in sentences:
        count = len(sentence.words)
        own: dict[str, Sequence[object] | None] = {
            "article": [article] * count,
            "id": range(1, count + 1),
            "form": sentence.words,
            "lemma": sentence.lemmas,
            "pos": sentence.tags,
            "head": [head + 1 for head in sentence.heads or ()],
            "relation": sentence.relations,
        }
        for name, values in own.items():
            columns[name].extend(values or [None] * count)
    return pl.DataFrame(columns, TOKENS)
