"""The columns of the result tables. Polars refuses a glob whose files differ in columns, so these are fixed."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from icds_core.datasets.dataset import ITEM_COLUMNS

FORMAT_VERSION = 1


def _of(dtype: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), dtype)


SCORES = pl.Schema(
    _of(pl.String, "run_id config_id dataset dataset_id subset language embedder embedder_id transform parser")
    | _of(pl.String, "structure direction composition")
    | _of(pl.Float64, "lambda mu")
    | _of(pl.String, "readout similarity")
    | _of(pl.Float64, "beta")
    | _of(pl.String, "options sources metric")
    | _of(pl.Float64, "value ci_low ci_high")
    | _of(pl.String, "null_reason note selection")
    | _of(pl.Int64, "n n_unscored n_empty_pairs n_collapsed_pairs")
    | _of(pl.Int64, "n_tokens n_unknown_tokens n_filtered_tokens n_truncated_texts n_backed_off_texts")
)

PREDICTIONS = pl.Schema(
    _of(pl.String, "config_id dataset dataset_id")
    | _of(pl.Int64, "item_id")
    | _of(pl.Float64, "gold")
    | _of(pl.Float32, "prediction subset_prediction")
    | _of(pl.Boolean, "empty")
)

ITEMS = pl.Schema(_of(pl.String, "dataset dataset_id") | dict(ITEM_COLUMNS))

RUNS = pl.Schema(
    _of(pl.String, "run_id suite")
    | _of(pl.Datetime("us", "UTC"), "started finished")
    | _of(pl.String, "status error runner")
    | _of(pl.Int64, "format_version n_cells n_computed n_reused")
    | _of(pl.String, "settings packages data models seeds skipped impossible warnings")
)


def table_of(rows: Sequence[Mapping[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    """Columns that a row lacks are null."""
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in schema}, schema)
