"""Marking the configurations that a run chose on development data."""

import polars as pl

from icds_core.base.progress import log
from icds_core.evaluation.grid import with_averaged
from icds_core.evaluation.plan import Plan
from icds_core.results.filters import prepared
from icds_core.results.labels import IS_SCRAMBLED
from icds_core.results.selection import Criterion, chosen_on_dev, chosen_setups, unchosen_notes, without_leaks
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
    dev_sets = plan.suite.settings.choose_on or ()
    rows, criterion = (
        prepared(scores.with_columns(folder=pl.lit(""))),
        Criterion(dev_sets, plan.suite.settings.choose_by),
    )
    # A choice among fewer configurations than were asked for would pass for the real one.
    incomplete = [cell.embedder.name for cell in plan.cells if plan.has_failed(cell)]
    rivals = rows.filter(~pl.col("embedder").is_in(incomplete), ~IS_SCRAMBLED)
    if not rivals.height:
        return scores
    is_swept = pl.col("config_id").is_in([cell.config_id for cell in plan.cells if cell.embedder.is_swept])
    any_layer = pl.when(is_swept).then(pl.col("embedder_label").str.replace(r" layer=\S+", "") + " layers")
    seen = [each.name for each in with_averaged(each for each in plan.datasets if each.name in dev_sets)]
    is_reported = ~pl.col("dataset").is_in(seen)
    unseen, usable, leaks = without_leaks(rivals, criterion, rows.filter(is_reported), evidence)
    for note in (*leaks, *([] if usable.dev_sets else ["No configuration is chosen."])):
        log.warning("%s", note)
    if not usable.dev_sets:
        return scores
    unseen = unseen.with_columns(embedder_label=any_layer.otherwise("embedder_label"))
    chosen = chosen_setups(unseen, usable, ["embedder"])
    for note in (*chosen_on_dev(rows, chosen, criterion)[1], *unchosen_notes(rivals, criterion)):
        log.warning("%s", note)
    is_chosen = pl.col("setup").is_in(chosen["setup"].implode()) & is_reported
    return rows.with_columns(selection=pl.when(is_chosen).then(pl.lit(usable.label))).select(scores.columns)
