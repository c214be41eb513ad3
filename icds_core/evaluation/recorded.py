"""Finding the system behind a row of the scores again, from the record of the run that wrote it."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from icds_core.algebra.similarity import Similarity, find_similarity
from icds_core.base.errors import IcdsError, ImpossibleError
from icds_core.base.settings import as_list, validated
from icds_core.catalog.entries import Catalog
from icds_core.catalog.finder import Finder
from icds_core.datasets.formats import MEAN, DatasetSpec
from icds_core.datasets.source import DatasetSource
from icds_core.datasets.traits import TextTraits
from icds_core.evaluation.choices import GridChoice, choices_of
from icds_core.evaluation.failures import Failures
from icds_core.evaluation.grid import similarities_of, with_averaged
from icds_core.evaluation.resolver import Resolver
from icds_core.execution.needs import EVERY_NEED, BlockedError
from icds_core.io.addresses import address_of
from icds_core.pipeline.system import System
from icds_core.results.studies import RECORD_KEY
from icds_core.results.tables import Row, scan
from icds_core.suite.loading import Suite
from icds_core.suite.settings import Grid, SuiteSettings
from icds_core.transforms.base import SCORED


@dataclass(frozen=True)
class Recorded:
    system: System
    asked: dict[str, Any]  # one value for each axis, as the user wrote it
    dataset: DatasetSource | None  # None where the system is the same on any plain text
    suite: Suite
    commits: dict[str, str]  # of the hub's models, which may have moved on since


def recorded_system(row: Row, catalog: Catalog, *, needs_dataset: bool) -> Recorded:
    """An equal `config_id` proves that its models and plug-ins are still the same."""
    suite = _suite_of(row)
    finder, datasets = Finder(catalog, suite.base), _datasets(suite)

    def on_plain_texts() -> Recorded | None:
        return _matching(row, suite, _resolver(suite, finder), None)

    def on_its_dataset() -> Recorded | None:
        resolver = _resolver(suite, finder)
        means = [
            spec for spec in datasets if spec.name in catalog.listed and catalog.get(spec.name).entry.format == MEAN
        ]
        for dataset in with_averaged(
            filter(None, map(resolver.dataset, [*_named(datasets, row["dataset"], catalog), *means]))
        ):
            if dataset.is_read and dataset.facts.id == row["dataset_id"]:
                return _matching(row, suite, resolver, dataset)
        return None

    # Much of a suite may be at hand no longer, so nothing is downloaded while a look is enough.
    searches = [on_its_dataset] if needs_dataset else [on_plain_texts, on_its_dataset]
    for kinds, search in product((("read", "build"), EVERY_NEED), searches):
        with suppress(BlockedError):
            if found := finder.needs.planned(search, kinds):
                return found
    raise IcdsError(
        "This configuration's dataset, model or plug-in has changed or is not at hand, so it cannot be run again."
    )


def recorded_dataset(name: str, suite: Suite, catalog: Catalog) -> DatasetSpec | None:
    """The suite's dataset that the tables call so."""
    finder = Finder(catalog, suite.base)

    def search() -> DatasetSpec | None:
        found = ((spec, _resolver(suite, finder).dataset(spec)) for spec in _named(_datasets(suite), name, catalog))
        return next((spec for spec, dataset in found if dataset and dataset.name == name), None)

    return finder.ready(search)


def _datasets(suite: Suite) -> list[DatasetSpec]:
    of_studies = (spec for study in suite.settings.studies or () for spec in study.dev_sets)
    return [*(spec for grid in _grids(suite) for spec in grid.datasets or ()), *of_studies]


def _suite_of(row: Row) -> Suite:
    runs = scan("runs", row["folder"]).filter(run_id=row["run_id"]).collect()
    if not runs.height:
        raise IcdsError(f"{row['folder']} lacks the record of the run {row['run_id']}.")
    settings = json.loads(runs["settings"][0])
    base = Path(settings.pop("base", "."))
    settings.pop(RECORD_KEY, None)
    checked = validated(SuiteSettings, settings, "The run's record")
    return Suite(runs["suite"][0], checked, base if base.is_dir() or address_of(base) else Path.cwd())


def _resolver(suite: Suite, finder: Finder) -> Resolver:
    return Resolver(finder, suite.settings.language, True, suite.settings.corpus, Failures())


def _grids(suite: Suite) -> list[Grid]:
    studies = suite.settings.studies or ()
    rivals = [grid.completed() for study in studies for grid in study.against or ()]
    return [
        *suite.settings.blocks,
        *(grid for study in studies for grid in study.blocks(suite.settings)),
        *rivals,
        suite.settings.control_grid,
    ]


def _named(specs: Iterable[Any], name: str, catalog: Catalog) -> list[Any]:
    """Those that the tables might call so. A file's name there depends on the working folder."""
    return [
        spec
        for spec in specs
        if spec.label == name
        or (not spec.label and (name.partition("(")[0] == spec.name or spec.name not in catalog.listed))
    ]


def _matching(row: Row, suite: Suite, resolver: Resolver, dataset: DatasetSource | None) -> Recorded | None:
    texts = dataset.traits if dataset else TextTraits(row["dataset"], row["language"])
    for whole in _grids(suite):
        transforms = [
            spec
            for spec in whole.transforms or ()
            if dataset or SCORED not in as_list(spec.options.get("fit_on") or "")
        ]
        embedders = _named(whole.embedders or (), row["embedder"], resolver.finder.catalog)
        if not embedders or (whole.transforms and not transforms):
            continue
        grid = whole.model_copy(update={"embedders": embedders, "transforms": transforms})
        similarities = [(spec, find_similarity(spec, resolver.finder)) for spec in similarities_of(grid)]
        for choice, (spec, asked) in product(choices_of(grid, resolver, texts, dataset), similarities):
            for system in _systems(choice, asked, json.loads(row["options"]).get("control")):
                if isinstance(choice, GridChoice) and system.config_id == row["config_id"]:
                    return Recorded(
                        system, {**choice.asked, "similarities": spec}, dataset, suite, resolver.finder.commits
                    )
    return None


def _systems(choice: GridChoice | str, asked: Similarity, control: str | None) -> Iterator[System]:
    if isinstance(choice, GridChoice):
        with suppress(ImpossibleError):
            for system in map(choice.system, choice.similarities([asked])):
                yield replace(system, recipe=replace(system.recipe, control=control))
