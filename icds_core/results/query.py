"""Narrowing the scores, and averaging them over datasets."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats
from icds_core.base.errors import IcdsError
from icds_core.base.store import digest
from icds_core.datasets.dataset import POOLED
from icds_core.results.caveats import CHOICE, OF_PARTS, PARTLY_TUNED, with_caveat_notes, with_selection
from icds_core.results.filters import ANY, Condition, filter_scores
from icds_core.results.labels import AXES, BY_SUBSET, IS_MEAN, having, label_of
from icds_core.results.selection import Criterion, best_on_test, choose_for, label_columns
from icds_core.results.tables import Evidence, stored_dataset
from icds_core.stats.metrics import METRICS, is_correlation, is_score
from icds_core.stats.names import INTERVAL_NOTE

AVERAGE = "Fisher mean"
_OF_A_PART = ("dataset_label", "dataset", "dataset_id", "config_id", "folder", "subset", "metric")
_Z_95 = 1.959964


def _most_correlation(datasets: pl.DataFrame) -> Floats:
    """A bound on how far each two datasets' errors go together, from the shares of their pairs that have a text of
    the other. So a second copy of a dataset narrows nothing.
    """
    data = [stored_dataset(row) for row in datasets.to_dicts()]
    shares = np.array(
        [
            [one.texts.is_in(other.texts.implode()).to_numpy()[one.pairs].any(axis=1).mean() for other in data]
            for one in data
        ]
    )
    return np.sqrt(shares * shares.T)


def with_average(scores: pl.DataFrame, per: Sequence[str] | None = None) -> tuple[pl.DataFrame, list[str]]:
    """Adds rows for the mean over datasets through Fisher's z: of each configuration, or each value of `per`.

    Also gives notes on what it covers.
    """
    rows = scores.filter(having(scores, is_correlation), ~IS_MEAN, subset=POOLED)
    datasets, metrics = (rows[name].unique(maintain_order=True).to_list() for name in ("dataset_label", "metric"))
    if len(datasets) < 2 or rows.select("dataset_label", "metric").n_unique() > len(datasets):
        raise IcdsError("An average needs one pooled correlation on each of two or more datasets.")
    if len(metrics) > 1:
        raise IcdsError(
            f"The datasets' main metrics differ ({', '.join(metrics)}). Name one to average, with --metric."
        )
    correlations = _most_correlation(rows.unique("dataset_label", keep="first", maintain_order=True))
    keys = ["setup"] if per is None else label_columns(per) or ["subset"]
    rows = rows.unique([*keys, "dataset_label"], maintain_order=True)
    z, low, high = (pl.col(name).arctanh() for name in ("value", "ci_low", "ci_high"))
    errors = [((high - low) / (2 * _Z_95)).filter(pl.col("dataset_label") == name).first() for name in datasets]
    terms = (correlations[i, j] * errors[i] * errors[j] for i, j in np.argwhere(correlations))
    error = pl.sum_horizontal(terms, ignore_nulls=False).sqrt() / len(datasets)
    shared = [name for name in (*map(label_of, AXES), "label", "setup", "config_id") if name not in keys]
    means = rows.group_by(keys, maintain_order=True).agg(
        *(pl.when(pl.col(name).n_unique() == 1).then(pl.col(name).first()) for name in shared),
        *OF_PARTS,
        CHOICE.max().alias("choice"),
        pl.col("n").sum(),
        parts=pl.struct(_OF_A_PART).sort_by("dataset_label"),
        value=z.mean().tanh(),
        ci_low=(z.mean() - _Z_95 * error).tanh(),
        ci_high=(z.mean() + _Z_95 * error).tanh(),
        complete=z.is_finite().sum() == len(datasets),
    )
    overlap = np.count_nonzero(correlations) > len(datasets)
    method = "from the datasets' own, " + (
        "widened for the texts that they share" if overlap else "which share no text"
    )
    notes = [f"{AVERAGE}: over {', '.join(datasets)}, through Fisher's z. Its interval is {method}."]
    if lacking := int((~means["complete"]).sum()):
        notes.append(
            f"There is no mean for {lacking:,} of {means.height:,}, which lack a correlation below 1 on one of them."
        )
    named = dict.fromkeys(("dataset", "dataset_label"), AVERAGE) | {
        "subset": POOLED,
        "metric": metrics[0],
        "note": INTERVAL_NOTE + method,
        "ci_method": "datasets",
        # Only the mean of a plain metric can be tested.
        "dataset_id": digest(sorted(set(rows["dataset_id"])))[:16] if metrics[0] in METRICS else None,
    }
    means = (
        means.filter("complete")
        .with_columns(selection=pl.when("is_tuned").then(pl.lit(PARTLY_TUNED)))
        .with_columns(with_selection(pl.col("choice")))
        .drop("complete", "choice")
        .with_columns(pl.col(map(label_of, AXES)).fill_null(""), **{name: pl.lit(text) for name, text in named.items()})
    )
    return pl.concat([scores, with_caveat_notes(means)], how="diagonal_relaxed"), notes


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
    scores, notes, on_dev = filter_scores(whole, query.conditions), list[str](), None
    if scores.select(BY_SUBSET.any()).item() and not any(each.key == "subset" for each in query.conditions):
        scores = filter_scores(whole, [*query.conditions, Condition("subset", ANY)])
        scores = scores.filter(BY_SUBSET | (pl.col("subset") == POOLED))
    named = [name for each in query.conditions if each.key == "dataset" for name in each.value.split("|")]
    places = {name: place for place, name in enumerate(dict.fromkeys(named))}
    scores = scores.sort(pl.col("dataset").replace_strict(places, default=0), maintain_order=True) if places else scores
    if query.choose_on:
        # The conditions on settings narrow the choice. Those on datasets and subsets say only what is shown.
        on_settings = [each for each in query.conditions if each.key not in _OF_THE_FIGURE]
        rivals = filter_scores(whole, [*on_settings, Condition("metric", ANY)])
        criterion = Criterion(query.choose_on, query.choose_by or _metric_shown(query, scores, rivals))
        scores, selection, notes = choose_for(scores, rivals, criterion, Evidence(), label_columns(query.best_per))
        if not selection.winners.height:
            raise IcdsError(" ".join([*notes, "Choose on another set, or show fewer with --dataset."]))
        if not scores.height:
            raise IcdsError(" ".join(["There is no dataset to report on, beside those to choose on.", *notes]))
        notes = [selection.criterion.caption(rivals), *notes]
        on_dev = selection.criterion.rows(rivals).filter(pl.col("setup").is_in(scores["setup"].implode()))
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
