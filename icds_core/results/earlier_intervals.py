"""Intervals are corrected when a folder is opened."""

import polars as pl


def with_current_intervals(scores: pl.DataFrame) -> pl.DataFrame:
    return scores
