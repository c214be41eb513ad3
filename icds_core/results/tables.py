"""Reading the tables of one or several results folders."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from icds_core.base.arrays import Floats
from icds_core.base.errors import IcdsError, describe, unknown_name
from icds_core.base.progress import log
from icds_core.datasets.dataset import POOLED, Dataset
from icds_core.io.addresses import place_name
from icds_core.io.folders import open_folder
from icds_core.io.parquet_parts import VERSION_KEY
from icds_core.io.transactions import committed_files, pending_swaps
from icds_core.results.schema import FORMAT_VERSION, ITEMS, PREDICTIONS, RUNS, SCORES
from icds_core.stats.names import AGREEMENT, FISHER_MEAN, INTERVAL_NOTE

Row = Mapping[str, Any]

LOCK = ".lock"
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
