"""Writing a run, and its record, into a results folder."""

import json
import platform
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icds_core.base.errors import IcdsError, counted, describe
from icds_core.base.files import exists
from icds_core.base.folders import Changes, open_folder, pending_swaps, require_inside, require_writable, transaction
from icds_core.base.hashing import digest, package_versions
from icds_core.base.paths import Location, place_name, written_aside
from icds_core.base.privacy import shareable, with_texts, without_home
from icds_core.base.progress import collected_warnings, log, progress
from icds_core.base.replacing import replacing
from icds_core.base.secrets import as_stored
from icds_core.base.tables import VERSION_KEY
from icds_core.catalog.entries import Catalog
from icds_core.catalog.fetch import provenance_of
from icds_core.datasets.loading import DatasetSource
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.scoring import Scored
from icds_core.results.records import RECORD_KEY, StudyResult
from icds_core.results.tables import FORMAT_VERSION, ITEMS, LOCK, PREDICTIONS, RUNS, TABLES, check_version, table_of
from icds_core.stats.bootstrap import SEED
from icds_core.syntax.texts import Texts

_PACKAGES = (
    *("icds", "numpy", "numba", "scipy", "polars", "pyarrow", "gensim", "torch", "transformers", "tokenizers"),
    *("sentence-transformers", "stanza", "spacy", "ray", "prefect", "wordfreq"),
)


@dataclass
class RunRecord:
    runner: str
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    _suffix: str = field(default_factory=lambda: uuid.uuid4().hex[:8])
    warnings: list[str] = field(default_factory=list)
    computed: int = 0
    reused: int = 0

    @property
    def run_id(self) -> str:
        return f"{self.started:%Y%m%dT%H%M%S}-{self._suffix}"

    def row(
        self, plan: Plan, catalog: Catalog, error: str | None = None, studies: Sequence[StudyResult] = ()
    ) -> dict[str, Any]:
        stop_lists = filter(None, (cell.embedder.stop_list for cell in plan.every_cell))
        resources = [*(resource for dataset in plan.datasets for resource in dataset.resources), *stop_lists]
        resources += [resource for model in plan.models for resource in model.data]
        for each in plan.fitted_on:
            resources += each.resources if isinstance(each, Texts) else filter(None, [each.resource])
        models = [
            {"kind": part.kind, "name": part.name, "id": part.id, **provenance_of(part.resource, catalog)}
            for parts in (plan.models, plan.parsers)
            for part in parts
        ]
        options = {dataset.name: dataset.options.model_dump() for dataset in plan.datasets}
        is_file = partial(exists, base=plan.suite.base)
        as_json = {
            "settings": {
                **as_stored(plan.suite.settings.model_dump(exclude_defaults=True, by_alias=True), is_file),
                "base": plan.suite.base,
                **({RECORD_KEY: list(map(asdict, studies))} if studies else {}),
            },
            "packages": {
                "python": platform.python_version(),
                "platform": platform.platform(),
                **package_versions(*_PACKAGES),
            },
            "data": [provenance_of(resource, catalog) for resource in dict.fromkeys(resources)],
            "models": models,
            "seeds": {"bootstrap": SEED}
            | {name: values["seed"] for name, values in options.items() if "seed" in values},
            "skipped": with_texts([asdict(skipped) for skipped in plan.skipped], shareable),
            "impossible": plan.impossible,
            "warnings": self.warnings,
        }
        return {
            "run_id": self.run_id,
            "suite": plan.suite.name,
            "started": self.started,
            "finished": datetime.now(UTC),
            "status": "completed" if error is None else "failed",
            "error": error and without_home(error),
            "runner": shareable(self.runner),
            "format_version": FORMAT_VERSION,
            "n_cells": len(plan.cells),
            "n_computed": self.computed,
            "n_reused": self.reused,
            **{
                name: json.dumps(with_texts(value, without_home), ensure_ascii=False, default=str)
                for name, value in as_json.items()
            },
        }


def finished_row(row: dict[str, Any], warnings: list[str]) -> dict[str, Any]:
    """A run's row, with what has happened since it was made."""
    every = list(dict.fromkeys([*json.loads(row["warnings"]), *map(without_home, warnings)]))
    return row | {"finished": datetime.now(UTC), "warnings": json.dumps(every, ensure_ascii=False)}


_METADATA = {VERSION_KEY: str(FORMAT_VERSION)}
_CONTENTS_KEY = "icds_contents"  # of a predictions file: each configuration, and a checksum of its predictions
_ROWS_AT_A_TIME = 1_000_000


class ResultsFolder:
    def __init__(self, place: Location) -> None:
        """Refuses a folder that could not take the results, before any work is spent on them."""
        self.name, self.folder = place_name(place), open_folder(place)
        require_writable(self.folder, f"The results folder {self.name}")
        require_inside(self.folder, [*pending_swaps(self.folder), *(f"{table}/*" for table in TABLES)])
        for table in ("scores", "items"):
            for file in self.folder.local(table).glob("*.parquet"):
                check_version(file)

    def publish(self, scores: pl.DataFrame, scored: list[Scored], keep: str, run: dict[str, Any]) -> None:
        """Makes a run's scores the current ones. `keep` says whose predictions: `all`, the `best` or `none`."""
        by_dataset: dict[str, list[Scored]] = {}
        for each in scored:
            by_dataset.setdefault(each.cell.dataset.name, []).append(each)
        with (
            collected_warnings() as warnings,
            self._transaction() as changes,
            progress("Writing the tables", len(by_dataset), "datasets") as advance,
        ):
            for name, alike in by_dataset.items():
                rows = scores.filter(dataset=name)
                kept = _kept(alike, keep, rows.drop_nulls("selection")["config_id"])
                self._stage_dataset(changes, alike[0].cell.dataset, rows, kept)
                advance(1)
            self._drop_outdated_means(changes, {name: alike[0].cell.dataset for name, alike in by_dataset.items()})
            changes.write(f"history/{scores['run_id'][0]}.parquet", scores.lazy())
            changes.write_run(finished_row(run, warnings))

    def record_failure(self, run: dict[str, Any]) -> None:
        with self._transaction() as changes:
            changes.write_run(run)

    @contextmanager
    def _transaction(self) -> Iterator["_Tables"]:
        try:
            with transaction(self.folder, LOCK) as changes:
                yield _Tables(changes)
        except pl.exceptions.PolarsError as error:
            raise IcdsError(
                f"The tables in {self.folder} are as they were, since updating them failed: {describe(error)}"
            ) from error

    def _drop_outdated_means(self, changes: "_Tables", datasets: Mapping[str, DatasetSource]) -> None:
        """Those that this run does not score, of a dataset that it finds changed."""
        now, written = {f"dataset {name}": each.facts.id for name, each in datasets.items()}, set(map(_slug, datasets))
        for file in (file for file in self.folder.local("scores").glob("*.parquet") if file.stem not in written):
            for name, sources in pl.read_parquet(file, columns=["dataset", "sources"], n_rows=1, glob=False).rows():
                if changed := [part for part, old in json.loads(sources).items() if now.get(part, old) != old]:
                    log.warning("%s: the %s changed, so `history` alone now holds this mean.", name, changed[0])
                    predictions = self.folder.local(f"predictions/{file.stem}").glob("*.parquet")
                    for path in (
                        f"scores/{file.name}",
                        f"items/{file.name}",
                        *(f"predictions/{file.stem}/{each.name}" for each in predictions),
                    ):
                        changes.replace(path, None)

    def _stage_dataset(self, changes: "_Tables", dataset: DatasetSource, new: pl.DataFrame, kept: list[Scored]) -> None:
        slug = _slug(dataset.name)
        current = self.folder.local(f"scores/{slug}.parquet")
        still_valid = _still_valid(pl.read_parquet(current, glob=False), new) if current.exists() else new.clear()
        superseded = pl.col("embedder").is_in(new.drop_nulls("selection")["embedder"].implode())
        still_valid = still_valid.with_columns(selection=pl.when(~superseded).then("selection"))
        scores = pl.concat([still_valid.filter(~pl.col("config_id").is_in(new["config_id"].implode())), new])
        changes.write(f"items/{slug}.parquet", _items_table(dataset).lazy())
        folder = f"predictions/{slug}"
        present = self.folder.local(folder)
        embedders = {file.stem for file in present.glob("*.parquet")}
        for embedder in sorted(embedders | {each.cell.embedder.model.id for each in kept}):
            alike = [each for each in kept if each.cell.embedder.model.id == embedder]
            name = f"{embedder}.parquet"
            _stage_predictions(changes, f"{folder}/{name}", present / name, alike, set(still_valid["config_id"]))
        changes.write(f"scores/{slug}.parquet", scores.lazy())


class _Tables:
    def __init__(self, changes: Changes) -> None:
        self._changes, self.replace = changes, changes.replace

    def scratch(self, table: pl.LazyFrame, notes: dict[str, str] | None = None) -> Path:
        table.sink_parquet(file := self._changes.new_file(), metadata=_METADATA | (notes or {}))
        return file

    def write(self, name: str, table: pl.LazyFrame, notes: dict[str, str] | None = None) -> None:
        self.replace(name, self.scratch(table, notes))

    def write_run(self, run: dict[str, Any]) -> None:
        self.write(f"runs/{run['run_id']}.parquet", table_of([run], RUNS).lazy())


def _slug(name: str) -> str:
    """A safe file name, distinct for distinct names even where the file system ignores case."""
    plain = re.sub(r"[^a-z0-9-]+", "-", name.lower()).strip("-")[-60:]
    return plain if plain == name else f"{plain}.{digest(name)[:8]}".lstrip(".")


def _still_valid(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """The earlier scores whose dataset, models and plug-ins are still what their names stand for."""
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
            counted(lost, "earlier configuration"),
        )
    return valid


def _kept(scored: list[Scored], keep: str, chosen: pl.Series) -> list[Scored]:
    """The `best` are each embedder's highest, and those `chosen` on development data."""
    if keep != "best":
        return scored if keep == "all" else []
    ranked = sorted(
        (each for each in scored if each.rows[0]["value"] is not None), key=lambda each: -each.rows[0]["value"]
    )
    best = {(each.cell.embedder.name, each.cell.recipe.control): each for each in reversed(ranked)}.values()
    wanted = {*(each.cell.config_id for each in best), *chosen}
    return [each for each in scored if each.cell.config_id in wanted]


def _stage_predictions(changes: _Tables, name: str, file: Path, new: list[Scored], still_valid: set[str]) -> None:
    old, present = (pl.scan_parquet(file, glob=False), _contents(file)) if file.exists() else (None, {})
    staying = {config: content for config, content in present.items() if config in still_valid}
    new = [each for each in new if staying.get(each.cell.config_id) != each.content]
    staying = {config: staying[config] for config in staying.keys() - {each.cell.config_id for each in new}}
    if not new and staying == present:
        return
    notes = {_CONTENTS_KEY: json.dumps(staying | {each.cell.config_id: each.content for each in new}, sort_keys=True)}
    parts = [changes.scratch(chunk.lazy(), notes) for chunk in _prediction_chunks(new)]
    if not staying and len(parts) < 2:
        changes.replace(name, parts[0] if parts else None)
        return
    rows = pl.scan_parquet(parts, glob=False) if parts else pl.LazyFrame(schema=PREDICTIONS)
    if old is not None and staying:
        rows = old.filter(pl.col("config_id").is_in(list(staying))).merge_sorted(rows, "config_id")
    changes.write(name, rows, notes)


def _contents(file: Path) -> dict[str, str]:
    """So that a run with nothing new rewrites no predictions. A file without the note matches no checksum."""
    check_version(file)
    with file.open("rb") as stream:
        if noted := pl.read_parquet_metadata(stream).get(_CONTENTS_KEY):
            return dict(json.loads(noted))
    configs = pl.scan_parquet(file, glob=False).select(pl.col("config_id").unique()).collect(engine="streaming")
    return dict.fromkeys(configs["config_id"], "")


def _prediction_chunks(scored: list[Scored]) -> Iterator[pl.DataFrame]:
    """The rows in order of `config_id`, never all in memory."""
    frames: list[pl.DataFrame] = []
    for each in sorted(scored, key=lambda each: each.cell.config_id):
        dataset, arrays = each.cell.dataset, each.predictions()
        arrays.setdefault("subset_prediction", np.full_like(arrays["prediction"], np.nan))
        frame = dataset.data.items.select("item_id", "gold").with_columns(
            *(pl.Series(name, values, nan_to_null=True) for name, values in arrays.items()),
            config_id=pl.lit(each.cell.config_id),
            dataset=pl.lit(dataset.name),
            dataset_id=pl.lit(dataset.data.id),
        )
        frames.append(frame.select(PREDICTIONS.names()))
        if len(frames) * frame.height >= _ROWS_AT_A_TIME:
            yield pl.concat(frames)
            frames = []
    if frames:
        yield pl.concat(frames)


def _items_table(dataset: DatasetSource) -> pl.DataFrame:
    items = dataset.data.items.with_columns(dataset=pl.lit(dataset.name), dataset_id=pl.lit(dataset.data.id))
    return items.select(ITEMS.names())


def dataset_file_name(dataset: DatasetSource) -> str:
    return f"{_slug(dataset.name)}.parquet"


def write_dataset(dataset: DatasetSource, file: Path) -> None:
    """One dataset by itself, with the columns of the `items` table. It reads back as a pair file."""
    with replacing(file), written_aside(file) as scratch:
        _items_table(dataset).write_parquet(scratch, metadata=_METADATA)
