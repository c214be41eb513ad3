"""Drawing articles up to a word budget."""

import hashlib

import polars as pl


def sample(index: pl.DataFrame, words: int, seed: int) -> pl.DataFrame:
    """Whole articles, in an order that their titles and the seed fix, until the budget is reached.

    So a smaller sample lies within a larger one, and a newer dump gives nearly the same articles. The order of the
    files plays no part. An article without a title of its own goes by its text.
    """
    has_title = (pl.col("title") != "") & (pl.col("article").n_unique().over("title") == 1)
    names = index.select(pl.when(has_title).then("title").otherwise("article")).to_series()
    lots = pl.Series(
        [hashlib.blake2b(f"{seed} {name}".encode(), digest_size=8).digest() for name in names], dtype=pl.Binary
    )
    drawn = index.with_row_index("place").with_columns(lot=lots).sort("lot", "article")
    return drawn.filter(pl.col("words").cum_sum() - pl.col("words") < words).sort("place").drop("place", "lot")
