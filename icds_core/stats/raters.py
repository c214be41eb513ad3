"""Scores against each single rating, and how well the raters agree with one another."""

import numpy as np
import polars as pl

from icds_core.arrays import Floats
from icds_core.stats.metrics import Measured, measure

ON_RATINGS = "_on_ratings"  # ends the name of such a metric
AGREEMENT = "rater_agreement"


def measure_on_ratings(ratings: pl.Series, predictions: Floats) -> tuple[dict[str, Measured], int]:
    """Each pair's prediction stands once for each of its ratings. Also gives how many ratings there are."""
    single = ratings.explode(empty_as_null=False).to_numpy()
    measured = measure(single, np.repeat(predictions, ratings.list.len().to_numpy()), binary=False)
    return {name + ON_RATINGS: value for name, value in measured.items()}, len(single)


def rater_agreement(items: pl.DataFrame) -> tuple[Measured, int]:
    """The mean, over raters, of Spearman's correlation between their ratings and the others' mean of those pairs.

    Also gives how many raters have such a correlation.
    """
    rating = pl.col("ratings")
    rows = items.select("item_id", "ratings", "raters").explode("ratings", "raters", empty_as_null=False)
    total, count = (value.over("item_id") - value.over("item_id", "raters") for value in (rating.sum(), rating.len()))
    rows = rows.with_columns(others=pl.when(count > 0).then((total / count).round(9))).drop_nulls("others")
    each = [
        measure(own["ratings"].to_numpy(), own["others"].to_numpy(), binary=False)["spearman"].value
        for own in rows.partition_by("raters")
    ]
    values = [value for value in each if value is not None]
    if not values:
        return Measured(None, "no rater shares three differently rated pairs with others"), 0
    return Measured(float(np.mean(values))), len(values)
