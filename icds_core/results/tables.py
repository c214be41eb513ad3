"""The tables of a results folder: their columns, and reading them."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats
from icds_core.base.errors import IcdsError, describe, unknown_name
from icds_core.base.folders import committed_files, open_folder, pending_swaps
from icds_core.base.paths import place_name
from icds_core.base.progress import log
from icds_core.base.tables import VERSION_KEY
from icds_core.datasets.dataset import ITEM_COLUMNS, POOLED, Dataset, as_mean
from icds_core.stats.metrics.base import Metric
from icds_core.stats.metrics.registry import METRICS
from icds_core.stats.names import AGREEMENT, FISHER_MEAN, INTERVAL_NOTE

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


Row = Mapping[str, Any]

LOCK = ".lock"
IMPORTED = "imported"  # the composition of another system's predictions
MOST_OPEN_FILES = 200
TABLES = {"scores": SCORES, "predictions": PREDICTIONS, "items": ITEMS, "history": SCORES, "runs": RUNS}
# These name no method. The interval of the raters' agreement needs no widening.
HAS_EARLIER_INTERVAL = (
    pl.col("ci_low").is_not_null()
    & (pl.col("metric") != AGREEMENT)
    & ~pl.col("note").fill_null("").str.contains(INTERVAL_NOTE, literal=True)
)


def scan(table: str, *folders: str | Path) -> pl.LazyFrame:
    """A result table as a lazy frame: `scores`, `predictions`, `items`, `history` or `runs`.

    It spans the given folders or s3:// addresses, by default ./results, and a last column `folder`
    tells them apart.
    It keeps to the files as they are now, whatever a run writes later.
    Raises IcdsError for a folder that holds no results, or results of a later release.
    """
    if table not in TABLES:
        raise unknown_name("table", table, TABLES)
    frame = _scan(table, folders)
    if table == "scores" and (earlier := frame.filter(HAS_EARLIER_INTERVAL).select(pl.len()).collect().item()):
        log.warning(
            "%s of these scores have intervals from an earlier release, which are too narrow where pairs share texts. "
            "`icds results` shows them corrected, and running their suite again replaces them.",
            f"{earlier:,}",
        )
    return frame


def read_scores(*folders: str | Path) -> pl.DataFrame:
    """Whoever shows their intervals passes them through `with_current_intervals` first."""
    return _scan("scores", folders).collect()


def _scan(table: str, folders: Sequence[str | Path]) -> pl.LazyFrame:
    frames = []
    for folder in dict.fromkeys(map(place_name, folders or ["results"])):
        place = open_folder(folder)
        if not any(place.local(name).is_dir() for name in ("scores", "runs")) and not pending_swaps(place):
            raise IcdsError(f"{folder} holds no results. `icds run`, and `icds score` with --out, write them.")
        try:
            frame = _scan_files(committed_files(place, table), table)
        except FileNotFoundError:  # a run has just swapped it in, or removed it
            frame = _scan_files(committed_files(place, table), table)
        frames.append(frame.with_columns(folder=pl.lit(str(folder))))
    return pl.concat(frames)


def _scan_files(files: list[Path], table: str) -> pl.LazyFrame:
    for file in files:
        check_version(file)
    with ExitStack() as stack:
        # Polars opens a path for its footer and again for its rows, and a run may replace the file in between.
        are_few = len(files) <= MOST_OPEN_FILES
        sources: Any = [stack.enter_context(file.open("rb")) for file in files] if are_few else files
        return pl.scan_parquet(sources, glob=False) if files else pl.LazyFrame(schema=TABLES[table])


def check_version(file: Path) -> None:
    try:
        with file.open("rb") as stream:
            version = pl.read_parquet_metadata(stream).get(VERSION_KEY)
    except (pl.exceptions.PolarsError, OSError) as error:
        if isinstance(error, FileNotFoundError) and not file.is_symlink():
            raise
        raise IcdsError(f"{file} is not a readable table ({describe(error)}). Move it away.") from error
    if version != str(FORMAT_VERSION):
        found = f"has format version {version}" if version else "was not written by ICDS"
        raise IcdsError(f"{file} {found}, and this release knows version {FORMAT_VERSION}. Choose another folder.")


def stored_dataset(row: Row) -> Dataset:
    items = scan("items", row["folder"]).filter(dataset=row["dataset"], dataset_id=row["dataset_id"]).collect()
    if not items.height:
        raise IcdsError(f"{row['folder']} lacks the items of {row['dataset']}. Run its suite again.")
    return Dataset(items, known_id=row["dataset_id"])


def rests_on_subsets(row: Row) -> bool:
    """Then its predictions are those under each subset's own β."""
    return bool(row["subset"] != POOLED or row["metric"].endswith(FISHER_MEAN))


def stored_predictions(row: Row, dataset: Dataset, table: pl.LazyFrame | None = None) -> Floats | None:
    """One for each item, with NaN where there is none: those that the row's score rests on."""
    value = pl.coalesce("subset_prediction", "prediction") if rests_on_subsets(row) else pl.col("prediction")
    wanted = {name: row[name] for name in ("config_id", "dataset", "dataset_id")}
    table = scan("predictions", row["folder"]) if table is None else table
    found = table.filter(**wanted).select("item_id", value=value).collect()
    aligned = dataset.items.select("item_id").join(found, on="item_id", how="left", maintain_order="left")
    return aligned["value"].to_numpy() if found.height else None


def run_sql(query: str, *folders: str | Path) -> pl.DataFrame:
    frames = {name: scan(name, *folders) for name in TABLES if name in query.lower()}
    try:
        return pl.SQLContext(frames).execute(query).collect(engine="streaming")
    except pl.exceptions.PolarsError as error:
        raise IcdsError(f"The query failed ({describe(error)}). The tables are {', '.join(TABLES)}.") from None


class Evidence:
    """From the rows' own folders. A run gives its own, which need not have been written."""

    metrics: Mapping[str, Metric] = METRICS

    def __init__(self) -> None:
        self._datasets: dict[tuple[str, str, str], Dataset] = {}
        self._tables: dict[str, pl.LazyFrame] = {}

    def dataset(self, row: Row) -> Dataset:
        if (key := (row["folder"], row["dataset"], row["dataset_id"])) not in self._datasets:
            parts = {part["dataset_label"]: self.dataset(part) for part in row.get("parts") or ()}
            self._datasets[key] = as_mean(parts, "fisher") if parts else stored_dataset(row)
        return self._datasets[key]

    def resampled(self, row: Row) -> Floats | None:
        """Its score in the resamples of its interval, where those are at hand."""
        return None

    def predictions(self, row: Row) -> Floats | None:
        """One for each item, with NaN where there is none. None if they were not kept."""
        if not row.get("parts"):
            if (folder := row["folder"]) not in self._tables:
                self._tables[folder] = scan("predictions", folder)
            return stored_predictions(row, self.dataset(row), self._tables[folder])
        found = [each for each in map(self.predictions, row["parts"]) if each is not None]
        return np.concatenate(found) if len(found) == len(row["parts"]) else None
