"""Finding the system behind a row of the scores again, from the record of the run that wrote it."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from icds_core.algebra.similarity import Similarity, find_similarity
from icds_core.base.errors import IcdsError, ImpossibleError
from icds_core.base.settings import as_list, validated
from icds_core.catalog.entries import Catalog
from icds_core.catalog.finder import Finder
from icds_core.corpus.default_counts import COUNTED_HERE
from icds_core.datasets.formats import MEAN, DatasetSpec
from icds_core.datasets.source import DatasetSource
from icds_core.datasets.traits import TextTraits
from icds_core.evaluation.choices import GridChoice, choices_of
from icds_core.evaluation.failures import Failures
from icds_core.evaluation.grid import similarities_of, with_averaged
from icds_core.evaluation.resolver import Resolver
from icds_core.execution.needs import EVERY_NEED, BlockedError
from icds_core.io.addresses import absolute_place, address_of
from icds_core.pipeline.system import System
from icds_core.plugins import names_plugin
from icds_core.plugins.consent import UntrustedError
from icds_core.results.studies import RECORD_KEY
from icds_core.results.tables import Row, scan
from icds_core.suite.loading import Suite
from icds_core.suite.settings import Grid, SuiteSettings
from icds_core.transforms.base import SCORED

_OF_PLUGINS = {
    "transforms": "transform",
    "parsers": "parser",
    "compositions": "composition",
    "similarities": "similarity",
}


@dataclass(frozen=True)
class Recorded:
    system: System
    asked: dict[str, Any]  # one value for each axis, as the user wrote it
    dataset: DatasetSource | None  # None where the system is the same on any plain text
    suite: Suite
    commits: dict[str, str]  # of the hub's models, which may have moved on since


def recorded_system(row: Row, catalog: Catalog, *, needs_dataset: bool, trust_code: bool) -> Recorded:
    """An equal `config_id` proves that its models and plug-ins are still the same."""
    faults = list[IcdsError]()

    def on_plain_texts(suite: Suite, finder: Finder) -> Recorded | None:
        return _matching(row, suite, _resolver(suite, finder), None, faults)

    def on_its_dataset(suite: Suite, finder: Finder) -> Recorded | None:
        resolver, datasets = _resolver(suite, finder), _datasets(suite)
        means = [
            spec for spec in datasets if spec.name in catalog.listed and catalog.get(spec.name).entry.format == MEAN
        ]
        for dataset in with_averaged(
            filter(None, map(resolver.dataset, [*_named(datasets, row["dataset"], catalog), *means]))
        ):
            if dataset.is_read and dataset.facts.id == row["dataset_id"]:
                return _matching(row, suite, resolver, dataset, faults)
        return None

    # Much of a suite may be at hand no longer, so nothing is downloaded while a look is enough.
    searches = [on_its_dataset] if needs_dataset else [on_plain_texts, on_its_dataset]
    suites = [(suite, suite.finder(Finder(catalog))) for suite in _suites_of(row, trust_code)]
    for kinds, search, (suite, finder) in product((("read", "build"), EVERY_NEED), searches, suites):
        try:
            if found := finder.needs.planned(partial(search, suite, finder), kinds):
                return found
        except BlockedError:
            continue
        except IcdsError as error:
            faults.append(error)
    if faults:
        raise next((each for each in faults if isinstance(each, UntrustedError)), faults[0])
    raise IcdsError(
        "This configuration's dataset, model or plug-in has changed or is not at hand, so it cannot be run again."
    )


def recorded_dataset(name: str, suite: Suite, catalog: Catalog) -> DatasetSpec | None:
    """The suite's dataset that the tables call so."""
    finder = suite.finder(Finder(catalog))

    def search() -> DatasetSpec | None:
        found = ((spec, _resolver(suite, finder).dataset(spec)) for spec in _named(_datasets(suite), name, catalog))
        return next((spec for spec, dataset in found if dataset and dataset.name == name), None)

    return finder.ready(search)


def _datasets(suite: Suite) -> list[DatasetSpec]:
    of_studies = (spec for study in suite.settings.studies or () for spec in study.dev_sets)
    return [*(spec for grid in _grids(suite) for spec in grid.datasets or ()), *of_studies]


def _suites_of(row: Row, trust_code: bool) -> list[Suite]:
    """One for each folder in which its files may lie, now that the results may have moved."""
    runs = scan("runs", row["folder"]).filter(run_id=row["run_id"]).collect()
    if not runs.height:
        raise IcdsError(f"{row['folder']} lacks the record of the run {row['run_id']}.")
    settings = json.loads(runs["settings"][0])
    base = Path(os.path.expanduser(settings.pop("base", ".")))  # noqa: PTH111 (Path.expanduser fails on a stranger's ~name)
    settings.pop(RECORD_KEY, None)
    if COUNTED_HERE.fullmatch(corpus := json.loads(row["options"]).get("corpus", "")):  # the default differs by machine
        settings["corpus"] = corpus
    checked = validated(SuiteSettings, settings, "The run's record")
    beside = [] if address_of(row["folder"]) else [Path(absolute_place(row["folder"])).resolve().parent]
    bases = dict.fromkeys(each for each in (base, *beside, Path.cwd()) if each.is_dir() or address_of(each))
    return [Suite(runs["suite"][0], checked, each, is_stored=True, is_trusted=trust_code) for each in bases]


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


def _matching(
    row: Row, suite: Suite, resolver: Resolver, dataset: DatasetSource | None, faults: list[IcdsError]
) -> Recorded | None:
    """The `faults` of the suite's other systems, such as a plug-in that is not trusted, do not stand in its way."""
    texts = dataset.traits if dataset else TextTraits(row["dataset"], row["language"])
    control = json.loads(row["options"]).get("control")
    for grid in (each for whole in _grids(suite) for each in _candidates(whole, row, resolver.finder.catalog)):
        (transform,), (spec,) = grid.transforms or [None], similarities_of(grid)
        if transform and not dataset and SCORED in as_list(transform.options.get("fit_on") or ""):
            continue
        try:
            asked = find_similarity(spec, resolver.finder)
            for choice in choices_of(grid, resolver, texts, dataset):
                for system in _systems(choice, asked, control):
                    if isinstance(choice, GridChoice) and system.config_id == row["config_id"]:
                        axes = {**choice.asked, "similarities": spec}
                        return Recorded(system, axes, dataset, suite, resolver.finder.commits)
        except IcdsError as error:
            faults.append(error)
    return None


def _candidates(whole: Grid, row: Row, catalog: Catalog) -> Iterator[Grid]:
    """A grid for each combination of the values that may be plug-ins, less the plug-ins that the row rules out."""

    def may_be(spec: Any, label: str | None) -> bool:
        return not (label and names_plugin(spec.name or "")) or spec.name.rpartition(":")[2] in label

    embedders = _named(whole.embedders or (), row["embedder"], catalog)
    axes = {"embedders": [spec for spec in embedders if spec.label or may_be(spec, row["embedder"])]}
    for axis, column in _OF_PLUGINS.items():
        if specs := getattr(whole, axis):
            axes[axis] = [spec for spec in specs if may_be(spec, row[column])]
    for values in product(*axes.values()):
        yield whole.model_copy(update={axis: (value,) for axis, value in zip(axes, values, strict=True)})


def _systems(choice: GridChoice | str, asked: Similarity, control: str | None) -> Iterator[System]:
    if isinstance(choice, GridChoice):
        with suppress(ImpossibleError):
            for system in map(choice.system, choice.similarities([asked])):
                yield replace(system, recipe=replace(system.recipe, control=control))
