"""What `icds results` asks of the scores."""

from dataclasses import dataclass, field

import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.results.averages import with_average
from icds_core.results.evidence import Evidence
from icds_core.results.filters import ANY, Condition, filtered
from icds_core.results.labels import IS_CONTROL, IS_MEAN, IS_SCRAMBLED, setup_label
from icds_core.results.leaks import without_leaks
from icds_core.results.selection import FIGURE, Criterion, best_on_test, chosen_on_dev, chosen_setups, unchosen_notes
from icds_core.stats.metrics.registry import is_score
from icds_core.stats.names import PairedTest

_OF_THE_FIGURE = ("dataset", "dataset_id", "subset", "metric")


@dataclass(frozen=True)
class Query:
    conditions: list[Condition] = field(default_factory=list)
    best_per: list[str] = field(default_factory=list)
    choose_on: list[str] = field(default_factory=list)
    average: bool = False
    choose_by: str | None = None

    @property
    def rows_by(self) -> list[str] | None:
        """The axes that name a row, where its configuration may differ from one dataset to the next."""
        return self.best_per if self.best_per and not self.choose_on else None


def answer(query: Query, whole: pl.DataFrame, *, with_dev: bool = False) -> tuple[pl.DataFrame, list[str]]:
    """The rows of the prepared scores, and notes on them. `with_dev` puts those that a choice went by first."""
    scores, notes, on_dev = filtered(whole, query.conditions), list[str](), None
    named = [name for each in query.conditions if each.key == "dataset" for name in each.value.split("|")]
    places = {name: place for place, name in enumerate(dict.fromkeys(named))}
    scores = scores.sort(pl.col("dataset").replace_strict(places, default=0), maintain_order=True) if places else scores
    if query.choose_on:
        # The conditions on settings narrow the choice. Those on datasets and subsets say only what is shown.
        on_settings = [each for each in query.conditions if each.key not in _OF_THE_FIGURE]
        rivals = filtered(whole, [*on_settings, Condition("metric", ANY)])
        criterion = Criterion(query.choose_on, query.choose_by or _metric_shown(query, scores, rivals))
        evidence, means = Evidence(), criterion.rows(rivals).filter(IS_MEAN).unique("dataset").to_dicts()
        scores = scores.filter(
            ~pl.col("dataset").is_in([part for row in means for part in evidence.dataset(row).subsets])
        )
        reported = scores.filter(~pl.col("dataset").is_in(query.choose_on))
        unseen, usable, leaks = without_leaks(rivals.filter(~IS_SCRAMBLED), criterion, reported, evidence)
        if not usable.dev_sets:
            raise IcdsError(" ".join([*leaks, "Choose on another set, or show fewer with --dataset."]))
        scores, notes = chosen_on_dev(scores, chosen_setups(unseen, usable, query.best_per), criterion)
        notes += [usable.caption(rivals), *leaks, *unchosen_notes(rivals, criterion)]
        if not scores.height:
            raise IcdsError(" ".join(notes))
        on_dev = usable.rows(rivals).filter(pl.col("setup").is_in(scores["setup"].implode()))
    elif query.best_per:
        scores = best_on_test(scores, query.best_per)
    if query.average:
        scores, more = with_average(scores, query.rows_by)
        notes += more
    if with_dev and on_dev is not None:
        scores = pl.concat([on_dev.with_columns(pl.col("dataset_label") + " (dev)"), scores], how="diagonal_relaxed")
    return scores, notes


def _metric_shown(query: Query, shown: pl.DataFrame, rivals: pl.DataFrame) -> str | None:
    """The one metric that is asked for, if every development set has it."""
    metric, *others = shown["metric"].unique()
    is_asked = any(each.key == "metric" for each in query.conditions) and not others and is_score(metric)
    return metric if is_asked and set(query.choose_on) <= set(rivals.filter(metric=metric)["dataset"]) else None


def beside_controls(shown: pl.DataFrame, whole: pl.DataFrame, test: PairedTest) -> list[str]:
    """Notes on the best system shown. Its controls count whether or not they are shown."""
    controls = whole.filter(IS_CONTROL).join(shown, on=FIGURE, how="semi")
    if not controls.height:
        return []
    from icds_core.results.controls import (  # SciPy and Numba take a second to load
        against_best_control,
        control_notes,
        without_control,
    )

    systems = set(map(setup_label, shown.to_dicts()))
    is_of_shown = pl.Series([without_control(setup_label(row)) in systems for row in controls.to_dicts()])
    rows = pl.concat([shown.filter(~IS_CONTROL), controls.filter(~IS_SCRAMBLED | is_of_shown)], how="diagonal_relaxed")
    return control_notes(against_best_control(rows, test, Evidence()))
