"""Finding the system behind a row of the scores again."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from icds_core.algebra.similarity import Similarity, find_similarity
from icds_core.base.errors import IcdsError, ImpossibleError
from icds_core.base.paths import Location, absolute_place, address_of
from icds_core.base.plugins import UntrustedError, names_plugin
from icds_core.base.settings import as_list, validated
from icds_core.catalog.entries import Catalog
from icds_core.catalog.finder import Finder, NotFetchedError
from icds_core.corpus.folder import COUNTED_HERE
from icds_core.datasets.formats import MEAN, DatasetSpec
from icds_core.datasets.loading import DatasetSource
from icds_core.evaluation.grid import similarities_of, with_averaged
from icds_core.evaluation.resolver import Failures, Resolver
from icds_core.evaluation.suite import Grid, Suite, SuiteSettings, make_suite
from icds_core.results.filters import filtered, one_setup, prepared
from icds_core.results.records import RECORD_KEY
from icds_core.results.tables import IMPORTED, Row, read_scores, scan
from icds_core.stats.metrics.registry import find_metrics
from icds_core.syntax.texts import TextTraits
from icds_core.systems.choices import GridChoice, choices_of
from icds_core.systems.system import System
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
    for may_download, search, (suite, finder) in product((False, True), searches, suites):
        try:
            trial = replace(finder, may_download=may_download, to_download={})
            if found := search(suite, trial):
                return found
        except NotFetchedError:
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

    return search()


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


_BESIDE_IT = ("datasets", "metrics", "controls", "language")  # the settings that are no part of a configuration


def score_suite(
    values: Mapping[str, Any], config: str | None, folder: Location, catalog: Catalog, *, trust_code: bool
) -> Suite:
    """What `score` runs: its settings, or else that configuration of the results in the folder."""
    if config is None:
        return make_suite("score", values)
    if named := [name for name, value in values.items() if value and name not in _BESIDE_IT]:
        raise IcdsError(f"A configuration from the results is a whole system, so `{named[0]}` has no place beside it.")
    asked = make_suite("score", {**values, "embedders": "any"}).settings
    rows = one_setup(filtered(prepared(read_scores(folder)), []), config)
    is_wanted = pl.col("dataset").is_in([each.name for each in asked.datasets or ()])
    row = rows.filter(is_wanted | ~is_wanted.any()).row(0, named=True)
    if row["composition"] == IMPORTED:
        raise IcdsError(f"The predictions of {row['config_id'][:8]} were imported, so it cannot be run again.")
    recorded = recorded_system(row, catalog, needs_dataset=rows.select(is_wanted.any()).item(), trust_code=trust_code)
    find_metrics(asked.metrics or (), Finder(catalog, recorded.suite.base))  # naming them is the user's consent
    axes = recorded.asked | {"embedders": recorded.asked["embedders"].model_copy(update={"layers": None})}
    control: Sequence[str] = list(filter(None, [json.loads(row["options"]).get("control")]))

    def dataset(spec: DatasetSpec) -> DatasetSpec:
        """The suite's paths start from its own folder, and the user's from the working one."""
        if not spec.model_fields_set - {"name"} and (own := recorded_dataset(spec.name, recorded.suite, catalog)):
            return own
        return spec if spec.name in catalog.listed else spec.model_copy(update={"name": absolute_place(spec.name)})

    settings = asked.model_copy(
        update={
            **{axis: (value,) for axis, value in axes.items() if value is not None},
            "datasets": tuple(map(dataset, asked.datasets or ())),
            "language": asked.language or recorded.suite.settings.language,
            "metrics": asked.metrics or recorded.suite.settings.metrics,
            "corpus": recorded.suite.settings.corpus,
            "controls": tuple(dict.fromkeys([*(asked.controls or ()), *control])) or None,
        }
    )
    return replace(recorded.suite, name="score", settings=settings, is_stored=False)  # it is recorded anew
