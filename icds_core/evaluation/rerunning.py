"""Scoring a configuration of some results again, on its own datasets or on others."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.catalog.entries import Catalog
from icds_core.catalog.finder import Finder
from icds_core.datasets.formats import DatasetSpec
from icds_core.evaluation.imported import IMPORTED
from icds_core.evaluation.recorded import recorded_dataset, recorded_system
from icds_core.io.addresses import Location, absolute_place
from icds_core.results.filters import filtered, one_setup, prepared
from icds_core.results.tables import read_scores
from icds_core.stats.metrics.registry import find_metrics
from icds_core.suite.loading import Suite, make_suite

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
