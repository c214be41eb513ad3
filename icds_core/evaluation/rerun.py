"""The system behind a row of the scores, made again from the spec that the row holds."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from icds_core.algebra.similarity import MEASURES, OF_NORMS, SimilaritySpec
from icds_core.base.errors import IcdsError
from icds_core.base.folders import absolute_place, address_of
from icds_core.base.plugins import UntrustedError
from icds_core.base.progress import log
from icds_core.base.settings import as_list, validate
from icds_core.catalog.entries import Catalog
from icds_core.catalog.finder import Finder
from icds_core.datasets.formats import MEAN, DatasetSpec
from icds_core.datasets.loading import DatasetSource
from icds_core.evaluation.grid import with_averaged
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.suite import Grid, Suite, SuiteSettings, make_suite
from icds_core.results.filters import ANY, Condition, filter_scores, one_setup
from icds_core.results.labels import HAS_GIVEN_TREES, IS_MEAN
from icds_core.results.records import RECORD_KEY
from icds_core.results.tables import IMPORTED, Results, Row
from icds_core.stats.metrics import find_metrics
from icds_core.syntax.parsers.base import BY_ROLES, RELEASED
from icds_core.syntax.phrases import ROLES
from icds_core.syntax.texts import TextFeatures
from icds_core.systems.spec import SPEC_FIELDS, SystemSpec
from icds_core.systems.system import System
from icds_core.transforms.base import SCORED

_BESIDE_IT = ("datasets", "metrics", "controls", "language")  # the settings that are no part of a configuration
_CHANGED = "This configuration's dataset, model or plug-in has changed or is not at hand, so it cannot be run again."


def spec_of(row: Row) -> SystemSpec:
    if row["spec"] is None:
        raise IcdsError(f"The predictions of {row['config_id'][:8]} were imported, so it cannot be run again.")
    return validate(SystemSpec, json.loads(row["spec"]), f"The configuration {row['config_id'][:8]}")


def system_of(row: Row, catalog: Catalog, *, trust_code: bool) -> System:
    """As it was scored. Its resolver knows the folder in which its files were found."""
    spec, results, faults = spec_of(row), row["folder"], []
    # The results may have moved, with the files that they name.
    written = Path(os.path.expanduser(spec.base or "."))  # noqa: PTH111 (Path.expanduser fails on a stranger's ~name)
    beside = [] if address_of(results) else [Path(absolute_place(results)).resolve().parent]
    for base in dict.fromkeys(each for each in (written, *beside, Path.cwd()) if each.is_dir() or address_of(each)):
        try:
            return _found_by(Finder(catalog, base, pins=spec.pins, is_stored=True, is_trusted=trust_code), spec, row)
        except IcdsError as error:
            faults.append(error)
    raise next((each for each in faults if isinstance(each, UntrustedError)), faults[0])


def _found_by(finder: Finder, spec: SystemSpec, row: Row) -> System:
    resolver, texts, fit_on = Resolver(finder), _texts_of(row), spec.transform and spec.transform.options.get("fit_on")
    is_fitted = spec.composition and resolver.composition(spec.composition).is_fitted
    if SCORED in as_list(fit_on or "") or (is_fitted and (texts.roles or texts.task)):
        dataset_of(row, resolver)  # a fit was made on its texts, or without its phrases
    system = resolver.system(spec, texts)
    plain = replace(system.recipe, view=replace(system.recipe.view, dotless_i=False))  # as ids once had Turkish
    if row["config_id"] not in (system.config_id, replace(system, recipe=plain).config_id):
        raise IcdsError(_CHANGED)
    return replace(system, resolver=resolver, known_id=row["config_id"])


def _texts_of(row: Row) -> TextFeatures:
    """As far as the system depended on them, so that it can be made without its dataset."""
    has_trees, roles = row["parser"] == RELEASED.name, frozenset(ROLES) if row["parser"] == BY_ROLES.name else None
    is_ordered = row["similarity"] in ("a_minus_b", "b_minus_a")
    flags = dict.fromkeys(("has_groups", "has_targets", "has_candidates"), True) | {"is_ordered": is_ordered}
    task = MEASURES.get(row["similarity"])
    return TextFeatures(row["dataset"], row["language"], roles, has_trees, has_trees, task=task, **flags)  # type: ignore[arg-type]


def _suite_of(row: Row) -> SuiteSettings:
    runs = Results(row["folder"]).scan("runs").filter(run_id=row["run_id"]).collect()
    if not runs.height:
        raise IcdsError(f"{row['folder']} lacks the record of the run {row['run_id']}.")
    written = {key: value for key, value in json.loads(runs["settings"][0]).items() if key not in ("base", RECORD_KEY)}
    return validate(SuiteSettings, written, "The run's record")


def _datasets_called(name: str, row: Row, resolver: Resolver) -> Iterator[tuple[DatasetSpec, DatasetSource]]:
    """Those of the row's run that the tables may call so. A file's name there depends on the working folder."""
    suite, listed = _suite_of(row), resolver.finder.catalog.listed
    resolver.language, resolver.skip_unavailable = suite.language, True
    resolver.embedders = [spec_of(row).embedder] if row["spec"] else []
    for spec in (spec for grid in suite.every_grid for spec in grid.datasets or ()):
        may_hold_it = spec.name not in listed or spec.name == name.partition("(")[0]
        is_mean = spec.name in listed and listed[spec.name].entry.format == MEAN
        if (is_mean or spec.label in (name, name.partition("(")[0]) or (may_hold_it and not spec.label)) and (
            found := resolver.dataset(spec)
        ):
            yield spec, found


def dataset_of(row: Row, resolver: Resolver) -> DatasetSource:
    for _, named in _datasets_called(row["dataset"], row, resolver):
        for dataset in with_averaged([named]):
            if dataset.facts.id == row["dataset_id"]:
                return resolver.known_as(row["dataset"], dataset)
    raise IcdsError(_CHANGED)


def from_results(
    scores: pl.DataFrame, selector: str, dataset: str | None, catalog: Catalog, *, trust_code: bool
) -> System:
    """A loaded system, for plain texts."""
    rows = one_setup(filter_scores(scores, [Condition("dataset", dataset or ANY)]), selector)
    rows = rows.filter(~IS_MEAN | IS_MEAN.all())
    for narrower in (pl.col("config_id").str.starts_with(selector), ~HAS_GIVEN_TREES):
        rows = rows.filter(narrower | ~narrower.any())
    if rows["config_id"].n_unique() > 1:
        raise IcdsError(f"'{selector}' is another system on each dataset. Name one: {', '.join(rows['dataset'])}.")
    row = rows.row(0, named=True)
    if row["composition"] == IMPORTED:
        raise IcdsError(
            f"The configuration {row['config_id'][:8]} rests on imported predictions, so it cannot encode texts."
        )
    scored = system_of(row, catalog, trust_code=trust_code)
    spec, short_id = scored.spec, row["config_id"][:8]
    assert spec and scored.resolver
    if spec.control:
        raise IcdsError(f"The configuration {short_id} is the control `{spec.control}`, and no system to use.")
    composition = scored.recipe.composition
    if spec.readout != "text" or composition.needs_preferences or composition.needs_roles or scored.similarity.task:
        raise IcdsError(
            f"The configuration {short_id} rests on roles or a target word, which plain texts lack, so it cannot "
            "encode texts."
        )
    if isinstance(scored.similarity.beta, str):  # it is that of the dataset, where there is just one
        beta = row["beta"] if rows["beta"].n_unique() == 1 else None
        spec = spec.model_copy(update={"similarity": SimilaritySpec(name="icm", beta=beta)})
    system = scored.resolver.for_plain_texts(spec, name=row["dataset"])
    if system.recipe.identity == scored.recipe.identity:
        return replace(system, known_id=row["config_id"]).load()
    log.warning(
        "%s was scored on the words that came with %s. Other texts are read by %s, as the configuration %s.",
        short_id,
        row["dataset"],
        system.recipe.parser.name if system.recipe.parser else "the model",
        system.config_id[:8],
    )
    return system.load()


def suite_for_config(
    values: Mapping[str, Any], selector: str, scores: pl.DataFrame, catalog: Catalog, *, trust_code: bool
) -> Suite:
    """A configuration of some results on the datasets in `values`, which may be others than its own."""
    if named := [name for name, value in values.items() if value and name not in _BESIDE_IT]:
        raise IcdsError(f"A configuration from the results is a whole system, so `{named[0]}` has no place beside it.")
    asked = make_suite("score", {**values, "embedders": "any"}).settings
    rows = one_setup(filter_scores(scores, []), selector)
    by_dataset = {row["dataset"]: row for row in rows.to_dicts()}
    first = next((by_dataset[each.name] for each in asked.datasets or () if each.name in by_dataset), None)
    first = first or rows.filter(~IS_MEAN | IS_MEAN.all()).row(0, named=True)
    resolver = system_of(first, catalog, trust_code=trust_code).resolver
    assert isinstance(resolver, Resolver)
    base, earlier, grids, pins = resolver.finder.base, _suite_of(first), [], dict[str, str]()
    find_metrics(asked.metrics or (), Finder(catalog, base))  # naming them is the user's consent
    for dataset in asked.datasets or ():
        row = by_dataset.get(dataset.name, first)
        row = first if row["config_id"] == first["config_id"] else row
        own = resolver if row is first else system_of(row, catalog, trust_code=trust_code).resolver
        if own and own.finder.base != base:
            raise IcdsError(f"This configuration's files for {dataset.name} lie elsewhere. Score that by itself.")
        pins |= (spec := spec_of(row)).pins
        axes = {axis: (value,) for axis, field in SPEC_FIELDS.items() if (value := getattr(spec, field))}
        if spec.similarity.name in OF_NORMS:  # its embedder brings it
            del axes["similarities"]
        grids.append(Grid.model_construct(**axes, datasets=(_as_it_was_named(dataset, first, resolver),)))  # type: ignore[arg-type]
    controls = tuple(dict.fromkeys(filter(None, [*(asked.controls or ()), spec_of(first).control]))) or None
    settings = SuiteSettings.model_construct(
        grids=tuple(grids),
        language=asked.language or earlier.language,
        metrics=asked.metrics or earlier.metrics,
        controls=controls,
    )
    return Suite("score", settings, base, is_trusted=trust_code, pins=pins)


def _as_it_was_named(spec: DatasetSpec, row: Row, resolver: Resolver) -> DatasetSpec:
    """The suite's paths start from its own folder, and the user's from the working one."""
    earlier = () if spec.model_fields_set - {"name"} else _datasets_called(spec.name, row, resolver)
    if own := next((each for each, dataset in earlier if dataset.name == spec.name), None):
        return own
    is_listed = spec.name in resolver.finder.catalog.listed
    return spec if is_listed else spec.model_copy(update={"name": absolute_place(spec.name)})
