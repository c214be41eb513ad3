"""What a score rests on, where a reader must see that beside it. Every table takes these marks from here."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from icds_core.base.text_table import as_figure
from icds_core.datasets.dataset import POOLED
from icds_core.stats.metrics import counted_by, is_plain_score
from icds_core.stats.names import FISHER_MEAN

# `selection` has what a run or a query chose, and then one of these.
TUNED, PARTLY_TUNED = "settings chosen on this set", "settings chosen on part of this set"
_TUNING = pl.col("selection").str.extract(f"({TUNED}|{PARTLY_TUNED})$")
CHOICE = pl.col("selection").str.replace(f"(; )?({TUNED}|{PARTLY_TUNED})$", "").replace("", None)
IS_CHOSEN = pl.col("selection").fill_null("").str.starts_with("chosen")
SEES_DIRECTION = "sees_direction"  # a key of `options`. It is false, or absent
_ROW = ["config_id", "dataset_id", "subset", "metric"]

# By the column that holds it: a caveat's mark in a table, its words in a sentence, and its legend.
_CAVEATS = {
    "percent_known": (
        "{}% known",
        "the embedder knows {}% of the tokens",
        "(N% known): the embedder knows under half of the tokens, or of those of one part of a mean, "
        "so the score is not counted as a best.",
    ),
    "percent_empty": (
        "{}% empty",
        "{}% of the pairs have an empty text or no prediction",
        "(N% empty): these pairs have a text with no known word, or no prediction. They are most of the set or of one "
        "part of a mean, or a tenth of those that another system scored, so the score is not counted as a best.",
    ),
    "is_tuned": (
        "tuned here",
        "its options were chosen on pairs of this set",
        "(tuned here): the system's defaults or preset were chosen on pairs of this set, so the score is optimistic.",
    ),
    "is_blind": (
        "no direction",
        "no direction can be seen",
        "(no direction): the order of a pair matters here, and no direction can be seen, "
        "since the vectors all have one length or the similarity is the same both ways.",
    ),
}
CAVEAT_COLUMNS = tuple(_CAVEATS)
# A mean has the caveats of its worst part.
OF_PARTS = (pl.col("percent_known").min(), pl.col("percent_empty", "is_tuned", "is_blind", "is_thin").max())


def with_selection(choice: pl.Expr) -> pl.Expr:
    """The column `selection` with another choice, or none."""
    return pl.concat_str(choice, _TUNING, separator="; ", ignore_nulls=True).replace("", None).alias("selection")


def add_caveat_columns(scores: pl.DataFrame) -> pl.DataFrame:
    """Those of `_CAVEATS`, null where one does not apply; and `is_thin`, for a score that rests on too little."""
    read, unknown = pl.col("n_tokens") - pl.col("n_filtered_tokens"), pl.col("n_unknown_tokens")
    empty, has_option = pl.col("n_empty_pairs"), pl.col("options").str.contains  # far quicker than reading the JSON
    of_pairs = [name for name in scores["metric"].unique() if is_plain_score(name) and counted_by(name) == "pair"]
    dropped = pl.when(read.is_null() | has_option('"empty_texts": "drop"')).then(empty).otherwise(0)
    scored, pairs = pl.col("n_scored"), pl.col("n_scored") + dropped
    scores = scores.with_columns(
        n_scored=pl.when(pl.col("metric").is_in(of_pairs)).then("n").max().over("config_id", "dataset_id", "subset")
    )
    # Leaving out the hard pairs raises a score, so a system may not leave out many that its rivals score.
    of_rivals = pl.when(~has_option('"baseline":')).then(scored).max().over("dataset_id", "subset")
    scores = scores.with_columns(
        percent_known=pl.when(2 * unknown > read).then(100 * (read - unknown) // read),
        percent_empty=pl.when((2 * empty > pairs) | (10 * scored < 9 * of_rivals)).then(-(-100 * empty // pairs)),
        is_tuned=pl.when(_TUNING.is_not_null()).then(True),
        is_blind=pl.when(has_option(f'"{SEES_DIRECTION}": false')).then(True),
    ).with_columns(is_thin=pl.coalesce("percent_known", "percent_empty").is_not_null())
    scores = scores.drop("n_scored")
    marked = scores.filter(pl.any_horizontal(pl.col(CAVEAT_COLUMNS).is_not_null()))
    if not marked.height:
        return scores
    of_subsets = marked.group_by("config_id", "dataset_id").agg(*OF_PARTS)
    of_subsets = of_subsets.join(scores.filter(pl.col("metric").str.ends_with(FISHER_MEAN)).select(*_ROW), on=_ROW[:2])
    means = scores.drop_nulls("mean_kind").select("setup", "sources", *_ROW)
    parts = [(text, version) for text in means["sources"].unique() for version in json.loads(text).values()]
    means = means.join(pl.DataFrame(parts, {"sources": pl.String, "part": pl.String}, orient="row"), on="sources")
    pooled = marked.filter(subset=POOLED).select("setup", *CAVEAT_COLUMNS, "is_thin", part="dataset_id")
    of_datasets = means.join(pooled, on=["setup", "part"]).group_by(_ROW).agg(*OF_PARTS)
    return scores.update(pl.concat([of_subsets, of_datasets], how="diagonal").unique(_ROW), on=_ROW)


def _caveats_of(row: Mapping[str, Any], form: int) -> list[str]:
    return [words[form].format(row[name]) for name, words in _CAVEATS.items() if row[name] is not None]


def caveat_mark(row: Mapping[str, Any]) -> str:
    """For a table. It is empty where there is nothing to say."""
    return ", ".join(_caveats_of(row, 0))


def caveat_words(row: Mapping[str, Any]) -> str:
    """For a sentence, and for the column `note`."""
    return "; ".join(_caveats_of(row, 1))


def caveat_legend(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """Of the marks that these rows have."""
    return list(dict.fromkeys(sentence for row in rows for sentence in _caveats_of(row, 2)))


def with_caveat(text: str, row: Mapping[str, Any]) -> str:
    return f"{text} ({mark})" if (mark := caveat_mark(row)) else text


def figure_of(row: Mapping[str, Any]) -> str:
    return with_caveat(as_figure(row["value"]), row)


def best_first(scores: pl.DataFrame, *then: str) -> pl.DataFrame:
    """The highest score first, but a thin one after all that are not. Of equals, the first stays so."""
    falling = [False, True, *[False] * len(then)]
    unfit = pl.col("value").is_null().cast(pl.Int8) * 2 + pl.col("is_thin")
    return scores.sort(unfit, "value", *then, descending=falling, maintain_order=True)


def with_caveat_notes(scores: pl.DataFrame) -> pl.DataFrame:
    """With each row's caveats at the start of its `note`, for whoever reads the rows as data."""
    kinds = scores.select(CAVEAT_COLUMNS).unique()
    kinds = kinds.with_columns(
        words=pl.Series([caveat_words(row) or None for row in kinds.to_dicts()], dtype=pl.String)
    )
    note = pl.concat_str("words", "note", separator="; ", ignore_nulls=True).replace("", None)
    worded = scores.join(kinds, on=CAVEAT_COLUMNS, nulls_equal=True, maintain_order="left")
    return worded.with_columns(note=note).drop("words")
