"""How well a dataset's raters agree with one another."""

import numpy as np
import polars as pl

from icds_core.stats.bootstrap import draws
from icds_core.stats.estimators import measure
from icds_core.stats.intervals import with_interval
from icds_core.stats.metrics.base import Measured


def rater_agreement(items: pl.DataFrame, resamples: int) -> tuple[Measured, int]:
    """The mean, over raters, of Spearman's correlation between their ratings and the others' mean of those pairs.

    Also gives how many raters have such a correlation. The interval resamples them.
    """
    rating = pl.col("ratings")
    rows = items.select("item_id", "ratings", "raters").explode("ratings", "raters", empty_as_null=False)
    total, count = (value.over("item_id") - value.over("item_id", "raters") for value in (rating.sum(), rating.len()))
    rows = rows.with_columns(others=pl.when(count > 0).then((total / count).round(9))).drop_nulls("others")
    each = [
        measure("spearman", rater["ratings"].to_numpy(), rater["others"].to_numpy()).value
        for rater in rows.partition_by("raters")
    ]
    values = np.array([value for value in each if value is not None])
    if not len(values):
        return Measured(None, "no rater shares three differently rated pairs with others"), 0
    means = np.concatenate([values @ block / len(values) for block in draws(len(values), resamples)])
    return with_interval(Measured(float(values.mean())), means, len(values), "raters", None, -1.0), len(values)
