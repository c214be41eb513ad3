"""The tables of a results folder: their columns, reading them, and adding a run to them."""

import json
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats, grouped
from icds_core.base.errors import IcdsError, describe, plural, unknown_name
from icds_core.base.folders import (
    Changes,
    Location,
    committed_files,
    open_folder,
    pending_swaps,
    place_name,
    require_inside,
    require_writable,
    transaction,
)
from icds_core.base.privacy import without_home
from icds_core.base.progress import collected_warnings, log, progress
from icds_core.base.store import digest
from icds_core.base.tables import VERSION_KEY
from icds_core.datasets.dataset import ITEM_COLUMNS, POOLED, Dataset, as_mean
from icds_core.results.caveats import CHOICE, IS_CHOSEN, SEES_DIRECTION, with_selection
from icds_core.stats.metric import Metric
from icds_core.stats.metrics import METRICS
from icds_core.stats.names import FISHER_MEAN

Row = Mapping[str, Any]

FORMAT_VERSION = 2
IMPORTED = "imported"  # the composition of another system's predictions
MOST_OPEN_FILES = 200
_LOCK = ".lock"
_CONTENTS_KEY = "icds_contents"  # of a predictions file: each configuration, and a checksum of its predictions
_ROWS_AT_A_TIME = 1_000_000
_DESCRIPTIVE = "language embedder transform parser structure direction composition lambda mu readout similarity".split()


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
    | _of(pl.Int64, "n_unlisted_tokens n_datasets")
    | _of(pl.String, "mean_kind ci_method ci_unit ci_flag")
    | _of(pl.Float64, "ci_widening")
    | _of(pl.Boolean, "is_main beta_outside signs_differ")
    | _of(pl.String, "spec")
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

TABLES = {"scores": SCORES, "predictions": PREDICTIONS, "items": ITEMS, "history": SCORES, "runs": RUNS}
# A file carries the format in which its table last changed, so that no migration copies the predictions for nothing.
VERSIONS = {"scores": 2, "predictions": 1, "items": 1, "history": 2, "runs": 1}


def table_of(rows: Sequence[Row], schema: pl.Schema) -> pl.DataFrame:
    """Columns that a row lacks are null."""
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in schema}, schema)


def items_table(name: str, dataset: Dataset) -> pl.DataFrame:
    return dataset.items.with_columns(dataset=pl.lit(name), dataset_id=pl.lit(dataset.id)).select(ITEMS.names())


def file_stem(dataset: str) -> str:
    """A safe file name, distinct for distinct names even where the file system ignores case."""
    plain = re.sub(r"[^a-z0-9-]+", "-", dataset.lower()).strip("-")[-60:]
    return plain if plain == dataset else f"{plain}.{digest(dataset)[:8]}".lstrip(".")


@dataclass(frozen=True)
class Predictions:
    """Those of one configuration on one dataset. They are loaded only if the folder lacks them."""

    dataset: str
    config_id: str
    embedder_id: str
    checksum: str
    load: Callable[[], dict[str, Any]]  # an array over the items for each column, where NaN stands for a null
    packed: Callable[[], Path] | None = None  # a file that holds them alone, if a worker has written one

    @property
    def file_stem(self) -> str:
        return f"{self.embedder_id}-{self.config_id}" if self.packed else self.embedder_id

    def pack(self, dataset: Dataset, file: Path) -> None:
        notes = {_CONTENTS_KEY: json.dumps({self.config_id: self.checksum})}
        _write(_predictions_table(items_table(self.dataset, dataset), self).lazy(), "predictions", file, notes)


def pack_items(name: str, dataset: Dataset, file: Path) -> None:
    _write(items_table(name, dataset).lazy(), "items", file)


class Results:
    """A results folder on disk or in a bucket, or several for reading. `migrations.open_results` opens one."""

    def __init__(self, *folders: Location) -> None:
        self.folders = list(dict.fromkeys(map(place_name, folders or ["results"])))

    def scan(self, table: str) -> pl.LazyFrame:
        """With a last column `folder`. It keeps to the files as they are now, whatever a run writes later."""
        if table not in TABLES:
            raise unknown_name("table", table, TABLES)
        frames = []
        for name in self.folders:
            folder = open_folder(name)
            if not any(folder.local(each).is_dir() for each in ("scores", "runs")) and not pending_swaps(folder):
                raise IcdsError(f"{name} holds no results. `icds run`, and `icds score` with --out, write them.")
            try:
                frame = self._scan_files(name, table, committed_files(folder, table))
            except FileNotFoundError:  # a run has just swapped it in, or removed it
                frame = self._scan_files(name, table, committed_files(folder, table))
            frames.append(frame.with_columns(folder=pl.lit(name)))
        return pl.concat(frames)

    def scores(self) -> pl.DataFrame:
        """The current ones."""
        return self.scan("scores").collect()

    def sql(self, query: str) -> pl.DataFrame:
        frames = {name: self.scan(name) for name in TABLES if name in query.lower()}
        try:
            return pl.SQLContext(frames).execute(query).collect(engine="streaming")
        except pl.exceptions.PolarsError as error:
            raise IcdsError(f"The query failed ({describe(error)}). The tables are {', '.join(TABLES)}.") from None

    def require_writable(self) -> None:
        """Refuses a folder that could not take a run, before any work is spent on it."""
        (name,) = self.folders
        require_writable(folder := open_folder(name), f"The results folder {name}")
        require_inside(folder, [*pending_swaps(folder), *(f"{table}/*" for table in TABLES)])
        for table in ("scores", "items"):
            for file in folder.local(table).glob("*.parquet"):
                self._check_version(file, table)

    def add_run(
        self,
        run: Row,
        scores: pl.DataFrame,
        datasets: Mapping[str, Dataset],
        predictions: Sequence[Predictions],
        packed: Mapping[str, Path],
    ) -> None:
        """Makes a run's scores the current ones, all at once. `run` is its row of `runs`.

        `packed` has the files of the datasets whose items a worker has written.
        """
        self._migrate()
        with (
            collected_warnings() as warnings,
            self._transaction() as changes,
            progress("Writing the tables", len(datasets), "datasets") as advance,
        ):
            for name, dataset in datasets.items():
                own = [each for each in predictions if each.dataset == name]
                file = changes.new_file()
                if name in packed:
                    shutil.copyfile(packed[name], file)
                else:
                    pack_items(name, dataset, file)
                changes.replace(f"items/{file_stem(name)}.parquet", file)
                _stage_dataset(changes, name, dataset, scores.filter(dataset=name), own)
                advance(1)
            _drop_outdated_means(changes, datasets)
            stage(changes, f"history/{run['run_id']}.parquet", scores.lazy())
            every = list(dict.fromkeys([*json.loads(run["warnings"]), *map(without_home, warnings)]))
            _stage_run(
                changes, {**run, "finished": datetime.now(UTC), "warnings": json.dumps(every, ensure_ascii=False)}
            )

    def add_failed_run(self, run: Row) -> None:
        """One that has no scores."""
        with self._transaction() as changes:
            _stage_run(changes, run)

    @contextmanager
    def _transaction(self) -> Iterator[Changes]:
        (name,) = self.folders
        try:
            with transaction(open_folder(name), _LOCK) as changes:
                yield changes
        except pl.exceptions.PolarsError as error:
            raise IcdsError(
                f"The tables in {name} are as they were, since updating them failed: {describe(error)}"
            ) from error

    def _migrate(self) -> None:
        """Only a subclass knows the earlier formats."""

    def _check_version(self, file: Path, table: str) -> None:
        check_version(file, table)

    def _scan_files(self, folder: str, table: str, files: Sequence[Path]) -> pl.LazyFrame:
        for file in files:
            check_version(file, table)
        with ExitStack() as stack:
            # Polars opens a path for its footer and again for its rows, and a run may replace the file in between.
            are_few = len(files) <= MOST_OPEN_FILES
            sources: Any = [stack.enter_context(file.open("rb")) for file in files] if are_few else files
            return pl.scan_parquet(sources, glob=False) if files else pl.LazyFrame(schema=TABLES[table])


def metadata_of(file: Path) -> dict[str, str]:
    try:
        with file.open("rb") as stream:
            return pl.read_parquet_metadata(stream)
    except (pl.exceptions.PolarsError, OSError) as error:
        if isinstance(error, FileNotFoundError) and not file.is_symlink():
            raise
        raise IcdsError(f"{file} is not a readable table ({describe(error)}). Move it away.") from error


def check_version(file: Path, table: str) -> None:
    if (version := metadata_of(file).get(VERSION_KEY)) != str(VERSIONS[table]):
        found = f"has format version {version}" if version else "was not written by ICDS"
        raise IcdsError(f"{file} {found}, and this release knows version {VERSIONS[table]}. Choose another folder.")


def _write(rows: pl.LazyFrame, table: str, file: Path, notes: Mapping[str, str] | None = None) -> Path:
    """The default compression takes twice as long, to save a sixth."""
    rows.sink_parquet(file, compression_level=1, metadata={VERSION_KEY: str(VERSIONS[table]), **(notes or {})})
    return file


def stage(changes: Changes, name: str, rows: pl.LazyFrame, notes: Mapping[str, str] | None = None) -> None:
    """`name` is a file's path in the folder, and so starts with its table."""
    changes.replace(name, _write(rows, name.split("/", maxsplit=1)[0], changes.new_file(), notes))


def _stage_run(changes: Changes, run: Row) -> None:
    stage(changes, f"runs/{run['run_id']}.parquet", table_of([run], RUNS).lazy())


def _stage_dataset(
    changes: Changes, name: str, dataset: Dataset, new: pl.DataFrame, predictions: Sequence[Predictions]
) -> None:
    stem = file_stem(name)
    current = changes.folder.local(f"scores/{stem}.parquet")
    valid = _still_valid(pl.read_parquet(current, glob=False), new) if current.exists() else new.clear()
    is_chosen_anew = pl.col("embedder").is_in(new.filter(IS_CHOSEN)["embedder"].implode())
    earlier = valid.filter(~pl.col("config_id").is_in(new["config_id"].implode())).with_columns(
        selection=with_selection(pl.when(is_chosen_anew).then(pl.lit(None, pl.String)).otherwise(CHOICE)),
        is_main=pl.col("metric").is_in(new.filter("is_main")["metric"].implode()),
    )
    items, present = items_table(name, dataset), changes.folder.local(f"predictions/{stem}")
    by_file, configs = grouped(predictions, lambda each: each.file_stem), set(valid["config_id"])
    unmoved = configs - {each.config_id for each in predictions}
    for part in sorted({file.stem for file in present.glob("*.parquet")} | by_file.keys()):
        staying = unmoved | configs & {each.config_id for each in by_file.get(part, [])}
        _stage_predictions(changes, present / f"{part}.parquet", stem, items, by_file.get(part, []), staying)
    stage(changes, f"scores/{stem}.parquet", pl.concat([earlier, new]).lazy())


def _still_valid(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """The earlier scores whose dataset, models and plug-ins are still what their names stand for.

    Those of a system that now comes under another `config_id` give way too.
    """
    versions = {name: version for text in new["sources"].unique() for name, version in json.loads(text).items()}
    outdated = {
        text: changed
        for text in old["sources"].unique()
        if (changed := [name for name, version in json.loads(text).items() if versions.get(name, version) != version])
    }
    valid = old.filter(pl.col("dataset_id") == new["dataset_id"][0], ~pl.col("sources").is_in(list(outdated)))
    if lost := old["config_id"].n_unique() - valid["config_id"].n_unique():
        same_data = old["dataset_id"][0] == new["dataset_id"][0]
        what = ", ".join(sorted({name for names in outdated.values() for name in names})) if same_data else "dataset"
        log.warning(
            "%s: the %s changed, so `history` alone now holds %s.",
            new["dataset"][0],
            what,
            plural(lost, "earlier configuration"),
        )
    return valid.filter(~pl.col("config_id").is_in(_renamed(valid, new)))


def _renamed(old: pl.DataFrame, new: pl.DataFrame) -> list[str]:
    """The earlier ids of the systems that are added, which another release may have computed otherwise."""
    added = grouped(new.unique("config_id").to_dicts(), _description)
    others = old.join(new, on="config_id", how="anti").unique("config_id")
    return [
        row["config_id"]
        for row in others.iter_rows(named=True)
        if any(_source_names(row) <= _source_names(each) for each in added.get(_description(row), ()))
    ]


def _description(row: Row) -> str:
    options = json.loads(row["options"]) | {"baseline": None, SEES_DIRECTION: None}  # those follow from the others
    options = {name: value for name, value in options.items() if not name.endswith("label")}
    beta = row["beta"] if options.get("beta") == "fixed" else None
    return json.dumps([[row[name] for name in _DESCRIPTIVE], beta, options], sort_keys=True)


def _source_names(row: Row) -> set[str]:
    return {name for name in json.loads(row["sources"]) if not name.startswith("metric ")}


def _stage_predictions(
    changes: Changes, file: Path, stem: str, items: pl.DataFrame, added: Sequence[Predictions], valid: set[str]
) -> None:
    """Of one model on one dataset. A run with nothing new rewrites nothing."""
    name, present = f"predictions/{stem}/{file.name}", _checksums(file) if file.exists() else {}
    staying = {config: checksum for config, checksum in present.items() if config in valid}
    new = {each.config_id: each for each in added if staying.get(each.config_id) != each.checksum}
    staying = {config: checksum for config, checksum in staying.items() if config not in new}
    if not new and staying == present:
        return
    if packed := next((each.packed for each in new.values()), None):
        changes.replace(name, shutil.copyfile(packed(), changes.new_file()))
        return
    notes = {_CONTENTS_KEY: json.dumps(staying | {key: each.checksum for key, each in new.items()}, sort_keys=True)}
    # In order of `config_id`, and never all in memory.
    ordered, size = [new[config] for config in sorted(new)], max(1, _ROWS_AT_A_TIME // items.height)
    chunks = ([_predictions_table(items, each) for each in ordered[at : at + size]] for at in range(0, len(new), size))
    parts = [_write(pl.concat(chunk).lazy(), "predictions", changes.new_file(), notes) for chunk in chunks]
    if not staying and len(parts) < 2:
        changes.replace(name, parts[0] if parts else None)
        return
    rows = pl.scan_parquet(parts, glob=False) if parts else pl.LazyFrame(schema=PREDICTIONS)
    if staying:
        old = pl.scan_parquet(file, glob=False).filter(pl.col("config_id").is_in(list(staying)))
        rows = old.merge_sorted(rows, "config_id")
    stage(changes, name, rows, notes)


def _checksums(file: Path) -> dict[str, str]:
    """By `config_id`. A file without the note matches no checksum."""
    check_version(file, "predictions")
    if noted := metadata_of(file).get(_CONTENTS_KEY):
        return dict(json.loads(noted))
    configs = pl.scan_parquet(file, glob=False).select(pl.col("config_id").unique()).collect(engine="streaming")
    return dict.fromkeys(configs["config_id"], "")


def _predictions_table(items: pl.DataFrame, predictions: Predictions) -> pl.DataFrame:
    arrays = predictions.load()
    arrays.setdefault("subset_prediction", np.full_like(arrays["prediction"], np.nan))
    columns = (pl.Series(name, values, nan_to_null=True) for name, values in arrays.items())
    return items.with_columns(*columns, config_id=pl.lit(predictions.config_id)).select(PREDICTIONS.names())


def _drop_outdated_means(changes: Changes, datasets: Mapping[str, Dataset]) -> None:
    """Those that this run does not score, of a dataset that it finds changed."""
    now, written = {f"dataset {name}": each.id for name, each in datasets.items()}, set(map(file_stem, datasets))
    for file in (file for file in changes.folder.local("scores").glob("*.parquet") if file.stem not in written):
        for name, sources in pl.read_parquet(file, columns=["dataset", "sources"], n_rows=1, glob=False).rows():
            if changed := [part for part, old in json.loads(sources).items() if now.get(part, old) != old]:
                log.warning("%s: the %s changed, so `history` alone now holds this mean.", name, changed[0])
                predictions = changes.folder.local(f"predictions/{file.stem}").glob("*.parquet")
                paths = [f"predictions/{file.stem}/{each.name}" for each in predictions]
                for path in (f"scores/{file.name}", f"items/{file.name}", *paths):
                    changes.replace(path, None)


def stored_dataset(row: Row) -> Dataset:
    items = Results(row["folder"]).scan("items").filter(dataset=row["dataset"], dataset_id=row["dataset_id"]).collect()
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
    table = Results(row["folder"]).scan("predictions") if table is None else table
    found = table.filter(**wanted).select("item_id", value=value).collect()
    if found.height and not found["item_id"].equals(dataset.items["item_id"]):
        found = dataset.items.select("item_id").join(found, on="item_id", how="left", maintain_order="left")
    return found["value"].to_numpy() if found.height else None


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
                self._tables[folder] = Results(folder).scan("predictions")
            return stored_predictions(row, self.dataset(row), self._tables[folder])
        found = [each for each in map(self.predictions, row["parts"]) if each is not None]
        return np.concatenate(found) if len(found) == len(row["parts"]) else None
