"""Picking the best configuration, on development data or on the test data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from icds_core.base.errors import IcdsError, plural, unknown_name
from icds_core.datasets.dataset import FEWEST_PAIRS, POOLED, Dataset, shared_pairs
from icds_core.results.caveats import best_first, caveat_words, with_selection
from icds_core.results.labels import AXES, IS_MEAN, IS_SCRAMBLED, label_of, setup_label
from icds_core.results.tables import Evidence, Row
from icds_core.stats.metrics import METRICS, is_score, metric_title, without_ending
from icds_core.stats.names import FISHER_MEAN, ON_RATINGS

ON_TEST = "best on the test data"
FIGURE = ("dataset_label", "subset", "metric")  # scores can be ranked only where these are equal

_value = pl.col("value")
# Of each metric that runs up to 1. Any other has no Fisher z, and is taken as it is.
_CHANCES = {
    name + ending: each.chance
    for name, each in METRICS.items()
    if each.lowest is not None
    for ending in ("", ON_RATINGS, FISHER_MEAN)
}
_chance = pl.col("metric").replace_strict(_CHANCES, default=None, return_dtype=pl.Float64)
_MERIT = pl.coalesce(((_value - _chance) / (1 - _chance)).clip(-1 + 1e-12, 1 - 1e-12).arctanh(), _value).mean()


def label_columns(per: Sequence[str]) -> list[str]:
    if unknown := [axis for axis in per if axis not in AXES]:
        raise unknown_name("axis", unknown[0], AXES)
    return list(map(label_of, per))


def best_on_test(scores: pl.DataFrame, per: Sequence[str]) -> pl.DataFrame:
    """The highest score for each value of the axes. It is labelled as chosen wherever there was a choice."""
    keys = [*FIGURE, *label_columns(per)]
    scores = scores if "embedder" in per else scores.filter(~IS_SCRAMBLED | IS_SCRAMBLED.all())
    ranked = scores.with_columns(with_selection(pl.when(pl.len().over(keys) > 1).then(pl.lit(ON_TEST))))
    return best_first(ranked.with_row_index()).unique(keys, keep="first").sort("index").drop("index")


@dataclass(frozen=True)
class Criterion:
    """What a choice goes by."""

    dev_sets: Sequence[str]
    metric: str | None = None  # by default, each set's main metric
    within: float | None = None  # of the best on the last set, by its main metric; that set then counts for no more

    @property
    def label(self) -> str:
        """For the column `selection`."""
        return f"chosen on {', '.join(self.dev_sets)}" + (f" by {self.metric}" if self.metric else "")

    def rows(self, scores: pl.DataFrame) -> pl.DataFrame:
        """The prepared scores that it goes by."""
        if unknown := [name for name in self.dev_sets if name not in scores["dataset"]]:
            raise unknown_name("dataset to choose on", unknown[0], scores["dataset"].unique())
        pooled = scores.filter(pl.col("dataset").is_in(self.dev_sets), subset=POOLED)
        if not self.metric:
            return pooled.filter("is_main")
        by_metric = self.dev_sets if self.within is None else self.dev_sets[:-1]
        for name in by_metric:
            usable = list(filter(is_score, pooled.filter(dataset=name)["metric"].unique(maintain_order=True)))
            if self.metric not in usable:
                raise IcdsError(f"{name} has no {self.metric} to choose by. It has: {', '.join(usable)}.")
        is_asked = pl.col("metric") == self.metric
        return pooled.filter(pl.when(pl.col("dataset").is_in(by_metric)).then(is_asked).otherwise("is_main"))

    def caption(self, scores: pl.DataFrame) -> str:
        metrics = dict(self.rows(scores).select("dataset", "metric").unique().rows())
        titles = {name: metric_title(metrics[name]) for name in self.dev_sets}
        each = len(set(titles.values())) > 1
        by = " and ".join(f"{title} on {name}" for name, title in titles.items()) if each else titles[self.dev_sets[0]]
        return f"Each configuration was chosen on {', '.join(self.dev_sets)}, by {by}."


@dataclass(frozen=True)
class Selection:
    criterion: Criterion  # without the development sets that had nothing left to choose on
    scores: pl.DataFrame  # on the development pairs that no reported set holds, of the setups that have one on each set
    winners: pl.DataFrame  # one of those rows for each chosen setup
    leaks: list[str]  # notes on the other pairs
    thin: str | None  # a note on the setups that could not be chosen, since their scores rest on too little
    limit: str | None = None  # a note on the setups that lose more than the criterion allows


def choose(
    scores: pl.DataFrame,
    criterion: Criterion,
    reported: Mapping[str, Dataset],
    evidence: Evidence,
    per: Sequence[str] = (),
) -> Selection:
    """For each value of the columns `per`, the first `setup` with the highest mean on the development sets.

    The mean is of each set's pooled score, through Fisher's z, on the pairs that none of the `reported` sets holds.
    """
    parts, leaks = [scores.clear()], list[str]()
    for part in criterion.rows(scores).partition_by("dataset_label", maintain_order=True):
        values, note = _unseen_values(part.to_dicts(), reported, evidence)
        parts += [] if values is None else [part.with_columns(value=pl.Series(values, dtype=pl.Float64))]
        leaks += [note] if note else []
    unseen = pl.concat(parts)
    usable = replace(criterion, dev_sets=[name for name in criterion.dev_sets if name in unseen["dataset"]])
    unseen = unseen.drop_nulls("value")
    if unseen["dataset_id"].n_unique() > unseen["dataset"].n_unique():
        raise IcdsError("The folders hold different versions of a dataset to choose on.")
    unseen = unseen.unique(["setup", "dataset"], maintain_order=True)
    complete = unseen.filter(pl.len().over("setup") == len(set(usable.dev_sets)))
    thin = complete.filter("is_thin")
    eligible, limit = complete.join(thin, on="setup", how="anti", maintain_order="left"), None
    if criterion.within is not None:
        kept = unseen.filter(~pl.col("is_thin"), dataset=criterion.dev_sets[-1])
        inside, limit = _within_limit(kept, criterion.within) if kept.height else (kept, None)
        eligible = eligible.join(inside, on="setup", how="semi", maintain_order="left")
        eligible = eligible.filter(pl.col("dataset") != criterion.dev_sets[-1])
    ranked = eligible.sort(_MERIT.over("setup"), descending=True, maintain_order=True)
    winners = ranked.unique(per, keep="first", maintain_order=True) if per else ranked.head(1)
    return Selection(usable, complete, winners, leaks, _thin_note(thin) if thin.height else None, limit)


def _thin_note(rows: pl.DataFrame) -> str:
    count, row = plural(rows["setup"].n_unique(), "configuration"), rows.row(0, named=True)
    return f"{count} could not be chosen, such as one of {row['embedder']}: on {row['dataset']}, {caveat_words(row)}."


def _within_limit(rows: pl.DataFrame, within: float) -> tuple[pl.DataFrame, str]:
    """Those of one set's rows that are near enough to its best, and a note on the others."""
    best = max(rows["value"])
    inside = rows.filter(_value >= best - within)
    return inside, (
        f"{rows['dataset'][0]} only sets a limit: {plural(rows.height - inside.height, 'configuration')} scored over "
        f"{within:g} below the best there, {best:.3f}, and could not be chosen."
    )


def _unseen_values(
    rows: Sequence[Row], reported: Mapping[str, Dataset], evidence: Evidence
) -> tuple[list[float | None] | None, str | None]:
    """Pooled scores of one metric on one development set, without the pairs that a reported set holds; and a note.

    There are no values if too few pairs are left to choose on.
    """
    name, metric, dataset = rows[0]["dataset"], rows[0]["metric"], evidence.dataset(rows[0])
    masks = {other: mask for other, each in reported.items() if (mask := shared_pairs(dataset, [each])).any()}
    stored = [row["value"] for row in rows]
    if not masks:
        return stored, None
    shared, holders = np.any(list(masks.values()), axis=0), [other for other in masks if not reported[other].mean]
    fact = f"{shared.sum():,} of the {plural(len(shared), 'pair')} of {name} stand in {', '.join(holders or masks)} too"
    if (~shared).sum() < FEWEST_PAIRS:
        return None, f"{fact}, so nothing is chosen on it."
    from icds_core.stats.estimators import estimator_of

    values: list[float | None] = []
    for row in rows:
        predictions, known = evidence.predictions(row), evidence.metrics.get(without_ending(metric))
        if predictions is None or known is None:
            why = "its predictions were not kept" if known else f"{metric} is a plug-in"
            raise IcdsError(f"{fact}, and cannot be left out of the choice, since {why}. Give `choose_on` to a run.")
        items = np.flatnonzero(~shared & ~np.isnan(predictions))
        found = estimator_of(metric, dataset, items, predictions[items]).measured(known)
        values.append(None if row["value"] is None else found.value)
    if values.count(None) == len(values) > stored.count(None):  # as where a mean has lost a whole dataset
        return None, f"{fact}, and the rest give no {metric}, so nothing is chosen on it."
    return values, f"{fact}, and are left out of the choice."


def choose_for(
    shown: pl.DataFrame, rivals: pl.DataFrame, criterion: Criterion, evidence: Evidence, per: Sequence[str]
) -> tuple[pl.DataFrame, Selection, list[str]]:
    """Chooses among the prepared `rivals` for the other datasets that are `shown`, and gives the winners' rows there.

    Those are none if nothing could be chosen. The notes are on leaks, and on scores that are thin or lacking.
    """
    means = criterion.rows(rivals).filter(IS_MEAN).unique("dataset").to_dicts()
    seen = [*criterion.dev_sets, *(part for row in means for part in evidence.dataset(row).subsets if part != POOLED)]
    others = shown.filter(~pl.col("dataset").is_in(seen))
    firsts = others.unique("dataset_label", maintain_order=True).to_dicts()
    reported = {row["dataset_label"]: evidence.dataset(row) for row in firsts}
    selection = choose(rivals.filter(~IS_SCRAMBLED), criterion, reported, evidence, per)
    notes, dev_sets = [*selection.leaks, *filter(None, [selection.thin])], selection.criterion.dev_sets
    if not selection.winners.height:
        if dev_sets and not selection.thin:
            raise IcdsError(f"No configuration has a score on each of {', '.join(dev_sets)}.")
        return others.clear(), selection, notes
    chosen = others.filter(pl.col("setup").is_in(selection.winners["setup"].implode()))
    datasets = others["dataset"].unique(maintain_order=True)
    for row in selection.winners.to_dicts():
        if lacking := [name for name in datasets if name not in chosen.filter(setup=row["setup"])["dataset"]]:
            notes.append(f"{setup_label(row)} was chosen, but has no score on {', '.join(lacking)}.")
    notes += _unscored_notes(rivals, criterion)
    return chosen.with_columns(with_selection(pl.lit(selection.criterion.label))), selection, notes


def _unscored_notes(scores: pl.DataFrame, criterion: Criterion) -> list[str]:
    """On the configurations that could not compete, for want of a score on a development set."""
    rows, dev_sets = criterion.rows(scores).drop_nulls("value"), criterion.dev_sets
    complete = rows.filter(pl.col("dataset").n_unique().over("setup") == len(set(dev_sets)))
    lacking = scores.filter(~pl.col("setup").is_in(complete["setup"].implode()))
    names = ", ".join(lacking["embedder_label"].unique(maintain_order=True).head(8))
    count = plural(lacking["setup"].n_unique(), "configuration")
    return [f"Left out, with no score on {', '.join(dev_sets)}: {count} of {names}."] if lacking.height else []
