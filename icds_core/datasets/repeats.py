"""Pairs that stand in a file more than once: for several raters, or in the other order."""

import math
from collections.abc import Sequence

import polars as pl

from icds_core.base.errors import counted
from icds_core.datasets.dataset import make_items


def _pair(*, unordered: bool) -> pl.Expr:
    """What makes two rows one pair. A word's part of speech belongs to its side, and a phrase's roles to its text."""
    if not unordered:
        return pl.struct("text_a", "text_b", "subset", "details")
    tag = pl.col("details").str.json_path_match
    sides = [pl.concat_str(f"text_{side}", tag(f"$.pos_{side}"), separator="\0", ignore_nulls=True) for side in "ab"]
    return pl.struct("subset", one=pl.min_horizontal(sides), other=pl.max_horizontal(sides))


def merged_repeats(
    where: str,
    items: pl.DataFrame,
    raters: Sequence[str] | None,
    notes: list[str],
    *,
    are_phrases: bool,
    ordered: bool | None,
) -> pl.DataFrame:
    """One row for each pair, with its mean, unless repeats may be items of their own. Adds to `notes`.

    `ordered` is None where the user has not said whether order matters.
    """
    unordered = ordered is False
    repeats = items.height - items.select(_pair(unordered=unordered)).n_unique()
    again = f"pairs stand again in {counted(repeats, 'row')}"
    advice = "If a column names the raters, say so with `columns: {rater: NAME}`"
    if not raters and not (repeats and (are_phrases or unordered)):
        notes += [f"{again}, and each row is scored by itself. {advice}"] if 3 * repeats >= items.height else []
        return items
    notes += [] if raters else [f"{again}, so each pair's mean is taken. {advice}"]
    means = (
        items.with_columns(rater=pl.Series(raters or [None] * items.height, dtype=pl.String))
        .group_by(_pair(unordered=unordered).alias("pair"), maintain_order=True)
        .agg(pl.exclude("gold", "rater", "ratings", "raters", "source_id").first(), ratings="gold", raters="rater")
    )
    gold = [math.fsum(ratings) / len(ratings) for ratings in means["ratings"].to_list()]
    items = make_items(where, gold=gold, **means.drop("pair").to_dict())
    loosely = pl.col("text_a", "text_b").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\W", "")
    if split := items.height - items.select(loosely, "subset", "details").n_unique():
        notes.append(f"only case, spaces or punctuation set {counted(split, 'pair')} apart from another")
    if not ordered and (turned := items.height - items.select(_pair(unordered=True)).n_unique()):
        notes.append(
            f"both orders were rated for {counted(turned, 'pair')}, and each order has its own mean. "
            "If order does not matter, `unordered: true` makes them one"
        )
    return items
