"""The record of a run: what it used, what it left out, and how it ended."""

import json
import platform
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from icds_core.base.hashing import package_versions
from icds_core.base.privacy import shareable, with_texts, without_home
from icds_core.catalog.entries import Catalog
from icds_core.catalog.fetch import provenance_of
from icds_core.datasets.texts import Texts
from icds_core.evaluation.plan import Plan
from icds_core.io.paths import exists
from icds_core.plugins.secrets import as_stored
from icds_core.results.schema import FORMAT_VERSION
from icds_core.results.studies import RECORD_KEY, StudyResult
from icds_core.stats.bootstrap import SEED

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
