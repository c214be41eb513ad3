"""Writing a run, and its record, into a results folder."""

import json
import platform
import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from icds_core.base.files import exists
from icds_core.base.folders import written_aside
from icds_core.base.privacy import shareable, with_texts, without_home
from icds_core.base.replacing import replacing
from icds_core.base.secrets import as_stored
from icds_core.base.store import Store, digest, package_versions
from icds_core.catalog.entries import Catalog
from icds_core.catalog.fetch import provenance_of
from icds_core.datasets.loading import MANY_PAIRS, DatasetSource
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.scoring import Scored
from icds_core.results.caveats import IS_CHOSEN
from icds_core.results.records import RECORD_KEY, StudyResult
from icds_core.results.tables import FORMAT_VERSION, VERSIONS, Predictions, Results, Row, file_stem, pack_items
from icds_core.stats.bootstrap import SEED
from icds_core.syntax.texts import Texts

STAGE, _FILE = "packed", "table.parquet"
_PACKAGES = (
    *("icds", "numpy", "numba", "scipy", "polars", "pyarrow", "gensim", "torch", "transformers", "tokenizers"),
    *("sentence-transformers", "onnxruntime", "stanza", "spacy", "ray", "prefect", "wordfreq"),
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
        resources += [cell.recipe.corpus.counts for cell in plan.every_cell if cell.recipe.corpus]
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


def kept(scored: Sequence[Scored], scores: pl.DataFrame, keep: str) -> Sequence[Scored]:
    """Those whose predictions are written: `all`, the `best` or `none`."""
    return _best(scored, scores) if keep == "best" else scored if keep == "all" else ()


def _packed(store: Store, dataset: DatasetSource, predictions: Predictions | None = None) -> Path:
    """A large dataset's items, or one cell's predictions, as the results hold them."""
    key = digest(
        VERSIONS, dataset.name, dataset.facts.id, predictions and (predictions.config_id, predictions.checksum)
    )
    if not store.get(STAGE, key):
        with store.put(STAGE, key) as draft:
            (predictions.pack if predictions else partial(pack_items, dataset.name))(dataset.data, draft.folder / _FILE)
    return store.require(STAGE, key).file(_FILE)


def _predictions(each: Scored) -> Predictions:
    cell = each.cell
    found = Predictions(cell.dataset.name, cell.config_id, cell.embedder.model.id, each.content, each.predictions)
    is_large = cell.dataset.facts.pairs >= MANY_PAIRS
    return replace(found, packed=partial(_packed, each.stored.store, cell.dataset, found)) if is_large else found


def _packed_items(scored: Sequence[Scored]) -> dict[str, Callable[[], Path]]:
    large = (each for each in scored if each.cell.dataset.facts.pairs >= MANY_PAIRS)
    return {each.cell.dataset.name: partial(_packed, each.stored.store, each.cell.dataset) for each in large}


def packing_jobs(scored: Sequence[Scored], with_predictions: Sequence[Scored]) -> list[Callable[[], Path]]:
    """They leave `write_run` only the copying of the large files."""
    return [*_packed_items(scored).values(), *filter(None, (_predictions(each).packed for each in with_predictions))]


def write_run(results: Results, scores: pl.DataFrame, scored: Sequence[Scored], keep: str, run: Row) -> None:
    datasets = {each.cell.dataset.name: each.cell.dataset.data for each in scored}
    items = {name: packed() for name, packed in _packed_items(scored).items()}
    results.add_run(run, scores, datasets, list(map(_predictions, kept(scored, scores, keep))), items)


def _best(scored: Sequence[Scored], scores: pl.DataFrame) -> list[Scored]:
    """Each embedder's highest on each dataset, and those chosen on development data."""
    chosen = set(scores.filter(IS_CHOSEN).select("dataset", "config_id").rows())
    ranked = sorted((each for each in scored if each.main["value"] is not None), key=lambda each: -each.main["value"])
    best = {(each.cell.dataset.name, each.cell.embedder.name, each.cell.recipe.control): each for each in ranked[::-1]}
    wanted = chosen | {(each.cell.dataset.name, each.cell.config_id) for each in best.values()}
    return [each for each in scored if (each.cell.dataset.name, each.cell.config_id) in wanted]


def dataset_file_name(dataset: DatasetSource) -> str:
    return f"{file_stem(dataset.name)}.parquet"


def write_dataset(dataset: DatasetSource, file: Path) -> None:
    """One dataset by itself, with the columns of the `items` table. It reads back as a pair file."""
    with replacing(file), written_aside(file) as scratch:
        pack_items(dataset.name, dataset.data, scratch)
