"""Another system's predictions, scored and written like those of a configuration of ours."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icds_core.algebra.compositions.base import Composition
from icds_core.algebra.similarity import Similarity
from icds_core.base.errors import IcdsError, counted
from icds_core.base.executor import Runner
from icds_core.base.files import path_label, require_file
from icds_core.base.hashing import checksum, digest
from icds_core.base.progress import collected_warnings, log
from icds_core.base.store import open_store
from icds_core.catalog.entries import Catalog
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.datasets.predictions import read_predictions
from icds_core.embedders.base import Embedder, Model
from icds_core.embedders.view import View
from icds_core.evaluation.grid import Cell
from icds_core.evaluation.plan import Plan
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.run import Outcome, scores_table, try_report
from icds_core.evaluation.scoring import RunEvidence, score_rows, store_scores
from icds_core.evaluation.suite import Suite
from icds_core.evaluation.writer import ResultsFolder, RunRecord
from icds_core.reports.findings import answers
from icds_core.results.filters import prepared
from icds_core.systems.recipe import Recipe
from icds_core.systems.system import as_json

IMPORTED = "imported"


class _Predictions(Model):
    kind = "predictions"


@dataclass(frozen=True, eq=False)
class ImportedCell(Cell):
    @cached_property
    def config_id(self) -> str:
        """The system's name is all that is known of it, and ties its datasets together."""
        return self.embedder.model.id

    @property
    def settings(self) -> dict[str, Any]:
        file = self.embedder.model.resource
        assert file is not None
        sources = as_json({f"predictions of {self.embedder.name}": file.checksum[:16]})
        unknown = dict.fromkeys(("readout", "similarity"))
        return super().settings | unknown | {"options": "{}", "sources": sources}


def import_predictions(suite: Suite, file: Path, catalog: Catalog, out: Path, column: str | None) -> Outcome:
    """`suite` names one dataset, and as its one embedder the system."""
    store, record, results = open_store(), RunRecord("import"), ResultsFolder(out)
    (grid,) = suite.settings.blocks
    assert grid.datasets and grid.embedders
    name, spec, finder = grid.embedders[0].name, grid.datasets[0], Finder(catalog, suite.base, store)
    with collected_warnings() as record.warnings:
        source = finder.ready(lambda: Resolver(finder, suite.settings.language).dataset(spec))
        if source is None:
            raise IcdsError(f"The dataset '{grid.datasets[0].name}' cannot be had.")
        dataset, values = source.data, read_predictions(require_file(file), source.data, column)
        values[dataset.with_whole_questions(np.isnan(values))] = np.nan
        if missing := int(np.isnan(values).sum()):
            log.warning(
                "%s has no prediction for %s of %s, which are left out.", file, counted(missing, "pair"), source.name
            )
    resource = Resource(path_label(str(file), Path.cwd()), file, checksum(file), f"path {file.absolute()}")
    model = _Predictions(digest(IMPORTED, name)[:16], name, resource)
    embedder = Embedder(name, model, View())
    cell = ImportedCell(embedder, Recipe(View(), Composition(IMPORTED)), Similarity(IMPORTED), source)
    kept = {subset: items[~np.isnan(values[items])] for subset, items in dataset.subsets.items()}
    facts = {subset: {"n_empty_pairs": len(dataset.subsets[subset]) - len(items)} for subset, items in kept.items()}
    rows = score_rows(source, {subset: (items, values[items]) for subset, items in kept.items()}, facts)
    key = digest(IMPORTED, record.run_id)
    scored = store_scores(cell, key, rows, {"prediction": values, "empty": np.isnan(values)}, store)
    plan, scores, record.computed = Plan(suite, [], [cell]), scores_table([scored], record.run_id), 1
    results.publish(scores, [scored], "all", record.row(plan, catalog))
    whole = prepared(scores.with_columns(folder=pl.lit("")))
    answered = answers(plan, whole, RunEvidence([scored]), store, lambda *_: None)
    return Outcome(plan, record, scores, answered, has_report=try_report(out, Runner(), 0))
