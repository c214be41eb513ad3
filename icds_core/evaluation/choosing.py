"""Marking the configurations that a run chose on development data."""

import polars as pl

from icds_core.base.progress import log
from icds_core.evaluation.plan import Plan
from icds_core.results.filters import prepared
from icds_core.results.labels import IS_SCRAMBLED, embedder_labels
from icds_core.results.selection import Criterion, choose_for
from icds_core.results.tables import Evidence


def with_study_choices(scores: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    for study in (study for study in plan.studies if study.chosen):
        for name, cell in (study.chosen or {}).items():
            is_chosen = (
                (pl.col("config_id") == cell.config_id) & (pl.col("dataset") == name) & (name in study.test_sets)
            )
            label = pl.lit(study.criterion.label)
            scores = scores.with_columns(selection=pl.when(is_chosen).then(label).otherwise("selection"))
    return scores


def with_choice(scores: pl.DataFrame, plan: Plan, evidence: Evidence) -> pl.DataFrame:
    """Marks, on the other datasets, each embedder's best configuration on the suite's development sets."""
    settings, rows = plan.suite.settings, prepared(scores.with_columns(folder=pl.lit("")))
    # A choice among fewer configurations than were asked for would pass for the real one.
    incomplete = [cell.embedder.name for cell in plan.cells if plan.has_failed(cell)]
    rivals = rows.filter(~pl.col("embedder").is_in(incomplete), ~IS_SCRAMBLED)
    if not rivals.height:
        return scores
    is_swept = pl.col("config_id").is_in([cell.config_id for cell in plan.cells if cell.embedder.is_swept])
    any_layer = embedder_labels(rivals, without="layer")
    rivals = rivals.with_columns(
        is_swept=is_swept, family=pl.when(is_swept).then(any_layer).otherwise("embedder_label")
    )
    criterion = Criterion(settings.choose_on or (), settings.choose_by)
    chosen, selection, notes = choose_for(rows, rivals, criterion, evidence, ["is_swept", "family"])
    for note in notes if selection.criterion.dev_sets else [*notes, "No configuration is chosen."]:
        log.warning("%s", note)
    key = ["dataset", "config_id"]
    return scores.update(chosen.select(*key, "selection").unique(), on=key)
