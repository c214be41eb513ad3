"""Picking the best configuration, on development data or on the test data, and averaging over datasets."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from icds_core.datasets.dataset import POOLED
from icds_core.errors import IcdsError, counted, unknown_name
from icds_core.results.labels import AXES, label_of, setup_label
from icds_core.results.tables import Row
from icds_core.stats.names import NOT_CORRELATIONS

ON_TEST = "best on the test data"
AVERAGE = "Fisher mean"
FIGURE = ("dataset_label", "subset", "metric")  # scores can be ranked only where these are equal
_Z_95 = 1.959964

_value = pl.col("value")
_as_correlation = pl.when(pl.col("metric") == "roc_auc").then(2 * _value - 1).otherwise(_value)
_MERIT = _as_correlation.clip(-1 + 1e-12, 1 - 1e-12).arctanh().mean()


def merit(rows: Sequence[Row]) -> float:
    """Of one configuration's main scores on the development sets; NaN if one is null."""
    if not rows or any(row["value"] is None for row in rows):
        return np.nan
    return float(
        pl.DataFrame({name: [row[name] for row in rows] for name in ("metric", "value")}).select(_MERIT).item()
    )


def _keys(per: Sequence[str]) -> list[str]:
    if unknown := [axis for axis in per if axis not in AXES]:
        raise unknown_name("axis", unknown[0], AXES)
    return list(map(label_of, per))


def best_on_test(scores: pl.DataFrame, per: Sequence[str]) -> pl.DataFrame:
    """The highest score for each value of the axes. It is labelled as chosen wherever there was a choice."""
    keys = [*FIGURE, *_keys(per)]
    ranked = scores.with_columns(selection=pl.when(pl.len().over(keys) > 1).then(pl.lit(ON_TEST)))
    return ranked.filter(_value.fill_null(-np.inf).rank("ordinal", descending=True).over(keys) == 1)


def chosen_setups(scores: pl.DataFrame, dev_sets: Sequence[str], per: Sequence[str]) -> pl.DataFrame:
    """For each value of the axes, a row of the configuration with the highest mean on the development sets.

    The mean is of each set's pooled main metric, through Fisher's z. A configuration needs a score on every set.
    """
    if unknown := [name for name in dev_sets if name not in scores["dataset"]]:
        raise unknown_name("dataset to choose on", unknown[0], scores["dataset"].unique())
    rows = scores.filter(pl.col("dataset").is_in(dev_sets), pl.col("is_main"), subset=POOLED).drop_nulls("value")
    if rows["dataset_id"].n_unique() > rows["dataset"].n_unique():
        raise IcdsError("The folders hold different versions of a dataset to choose on.")
    rows = rows.unique(["setup", "dataset"], maintain_order=True)
    rows = rows.filter(pl.len().over("setup") == len(set(dev_sets))).with_columns(merit=_MERIT.over("setup"))
    if not rows.height:
        raise IcdsError(f"No configuration has a score on each of {', '.join(dev_sets)}.")
    ranked = rows.sort("merit", descending=True, maintain_order=True)
    return ranked.unique(_keys(per), keep="first", maintain_order=True) if per else ranked.head(1)


def unchosen_notes(scores: pl.DataFrame, dev_sets: Sequence[str]) -> list[str]:
    """On the configurations that could not compete, for want of a score on a development set."""
    on_dev = pl.col("dataset").filter(pl.col("dataset").is_in(dev_sets) & _value.is_not_null()).n_unique().over("setup")
    lacking = scores.filter(on_dev < len(set(dev_sets)))
    names = ", ".join(lacking["embedder_label"].unique(maintain_order=True).head(8))
    count = counted(lacking["setup"].n_unique(), "configuration")
    return [f"Left out, with no score on {', '.join(dev_sets)}: {count} of {names}."] if lacking.height else []


def chosen_on(dev_sets: Sequence[str]) -> str:
    return f"chosen on {', '.join(dev_sets)}"


def chosen_on_dev(
    scores: pl.DataFrame, chosen: pl.DataFrame, dev_sets: Sequence[str]
) -> tuple[pl.DataFrame, list[str]]:
    """The chosen configurations' rows on the other datasets, and notes on those that have none."""
    others = scores.filter(~pl.col("dataset").is_in(dev_sets))
    if not others.height:
        raise IcdsError("There is no dataset to report on, beside those to choose on.")
    kept = others.filter(pl.col("setup").is_in(chosen["setup"].implode()))
    present = set(kept.select("setup", "dataset").rows())
    notes = [
        f"{setup_label(row)} was chosen, but has no score on {', '.join(lacking)}."
        for row in chosen.to_dicts()
        if (
            lacking := [
                name for name in others["dataset"].unique(maintain_order=True) if (row["setup"], name) not in present
            ]
        )
    ]
    return kept.with_columns(selection=pl.lit(chosen_on(dev_sets))), notes


def with_average(scores: pl.DataFrame, per: Sequence[str] | None = None) -> tuple[pl.DataFrame, list[str]]:
    """Adds rows for the mean over datasets through Fisher's z: of each configuration, or each value of `per`.

    Its interval takes the datasets to be independent. Also gives notes on what it covers.
    """
    rows = scores.filter(~pl.col("metric").is_in(NOT_CORRELATIONS), subset=POOLED)
    datasets, metrics = (rows[name].unique(maintain_order=True).to_list() for name in ("dataset_label", "metric"))
    if len(datasets) < 2 or rows.select("dataset_label", "metric").n_unique() > len(datasets):
        raise IcdsError("An average needs one pooled correlation on each of two or more datasets.")
    keys = ["setup"] if per is None else _keys(per) or ["subset"]
    rows = rows.unique([*keys, "dataset_label"], maintain_order=True)
    z, low, high = (pl.col(name).arctanh() for name in ("value", "ci_low", "ci_high"))
    error = (((high - low) / (2 * _Z_95)) ** 2).sum().sqrt() / pl.len()
    shared = [name for name in (*map(label_of, AXES), "setup", "config_id") if name not in keys]
    means = rows.group_by(keys, maintain_order=True).agg(
        *(pl.when(pl.col(name).n_unique() == 1).then(pl.col(name).first()) for name in shared),
        pl.col("selection").max(),
        pl.col("n").sum(),
        value=z.mean().tanh(),
        ci_low=(z.mean() - _Z_95 * error).tanh(),
        ci_high=(z.mean() + _Z_95 * error).tanh(),
        complete=z.is_finite().sum() == len(datasets),
    )
    notes = [f"{AVERAGE}: over {', '.join(datasets)}, through Fisher's z."]
    if lacking := int((~means["complete"]).sum()):
        notes.append(
            f"There is no mean for {lacking:,} of {means.height:,}, which lack a correlation below 1 on one of them."
        )
    named = dict.fromkeys(("dataset", "dataset_label"), AVERAGE) | {
        "subset": POOLED,
        "metric": metrics[0] if len(metrics) == 1 else "correlation",
    }
    means = (
        means.filter("complete")
        .drop("complete")
        .with_columns(pl.col(map(label_of, AXES)).fill_null(""), **{name: pl.lit(text) for name, text in named.items()})
    )
    return pl.concat([scores, means], how="diagonal_relaxed"), notes
