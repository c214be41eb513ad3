"""The report's figures: the 2022 article's four charts, and the 2021 article's scatter plot."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from icds_core.results.averages import AVERAGE, with_average
from icds_core.results.labels import having, label_of, setup_label, varying_axes
from icds_core.results.selection import ON_TEST, best_on_test
from icds_core.results.tables import Row, stored_dataset, stored_predictions
from icds_core.stats.metrics.base import Metric
from icds_core.stats.metrics.registry import METRICS, is_correlation, metric_title

WIDTH = 6.8  # inches: a page's text
MOST_BARS, MOST_PANELS, MOST_SERIES, MOST_POINTS = 12, 8, 6, 1_500
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
_PALE = "#9EC5DE"
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#E4E4E4",
    "grid.linewidth": 0.5,
    "text.parse_math": False,  # a $ in a user's label is a dollar
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.hashsalt": "icds",
}


@dataclass(frozen=True)
class Chart:
    name: str  # of its files
    title: str
    caption: str
    figure: Figure

    def saved(self, format: str) -> bytes:
        with styled():
            self.figure.savefig(
                stream := io.BytesIO(), format=format, metadata={"Date" if format == "svg" else "CreationDate": None}
            )
        return stream.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def charts_of(scores: pl.DataFrame) -> list[Chart]:
    """`scores` has one pooled row for each configuration and dataset. A chart with nothing to compare is left out."""
    scores = scores.drop_nulls("value")
    with styled():
        charts = [_by_dataset(scores, "embedder"), _by_dataset(scores, "composition"), _similarities(scores)]
        return list(filter(None, [*charts, _by_dataset(scores, "structure"), _transforms(scores), _scatter(scores)]))


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=3, placeholder=" …")


def _leading(best: pl.DataFrame, column: str, most: int) -> tuple[list[str], str]:
    """The labels by their mean rank over the datasets, and a remark if some are left out."""
    rank = pl.col("value").rank(descending=True).over("dataset") / pl.len().over("dataset")
    labels = best.with_columns(rank=rank).group_by(column).agg(pl.col("rank").mean()).sort("rank", column)[column]
    return labels.head(most).to_list(), f" The leading {most} of {len(labels):,} are shown." if len(
        labels
    ) > most else ""


def _choice(best: pl.DataFrame) -> str:
    chosen = (best["selection"] == ON_TEST).any()
    return " Each is the best of the other settings, chosen on the test data, and so optimistic." if chosen else ""


def _panels(count: int, height: float, **shared: Any) -> tuple[Figure, list[Any]]:
    rows = -(-count // 5)
    columns = -(-count // rows)
    figure = Figure((WIDTH if count > 1 else WIDTH * 0.6, height * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **shared).ravel())
    figure.get_layout_engine().set(hspace=0.08)  # type: ignore[call-arg, union-attr]
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def _datasets(scores: pl.DataFrame) -> tuple[list[pl.DataFrame], str]:
    parts = scores.partition_by("dataset", maintain_order=True)
    more = f" Only {MOST_PANELS} of the {len(parts)} datasets are shown." if len(parts) > MOST_PANELS else ""
    return parts[:MOST_PANELS], more


def _errors(row: Row) -> list[list[float]]:
    if row["ci_low"] is None:
        return [[np.nan], [np.nan]]
    return [[max(0.0, row["value"] - row["ci_low"])], [max(0.0, row["ci_high"] - row["value"])]]


def _by_dataset(scores: pl.DataFrame, axis: str) -> Chart | None:
    column = label_of(axis)
    best = best_on_test(scores.filter(pl.col(column) != ""), [axis])
    labels, cut = _leading(best, column, MOST_BARS)
    if len(labels) < 2:
        return None
    parts, more = _datasets(best.filter(pl.col(column).is_in(labels)))
    names = [wrapped(label, 30) for label in labels]
    figure, panels = _panels(
        len(parts), 0.8 + len(labels) * (0.12 + 0.11 * max(name.count("\n") + 1 for name in names)), sharey=True
    )
    for panel, part in zip(panels, parts, strict=True):
        start = METRICS.get(part["metric"][0], Metric).chance
        for row in part.to_dicts():
            colour = COLOURS[0] if row["value"] >= max(part["value"]) - 1e-6 else _PALE
            whiskers = {"xerr": _errors(row), "error_kw": {"linewidth": 0.7, "capsize": 1.5, "capthick": 0.7}}
            panel.barh(labels.index(row[column]), row["value"] - start, 0.66, start, color=colour, **whiskers)
        panel.axvline(start, color="black", linewidth=0.6)
        panel.set(
            title=wrapped(part["dataset"][0], 70 // min(len(parts), 5)),
            xlabel=metric_title(part["metric"][0]),
            ylim=(len(labels) - 0.5, -0.5),
        )
        panel.set_yticks(range(len(labels)), names)
        panel.tick_params(axis="y", length=0)
        panel.spines.left.set_visible(False)
        panel.locator_params(axis="x", nbins=4 if len(parts) < 4 else 3)
        panel.grid(axis="x")
    met = scores.filter(pl.col(column).is_in(labels)).group_by(column).agg(met=pl.col("embedder_label").unique().sort())
    if axis != "embedder" and met["met"].n_unique() > 1:
        more += f" Not all were run with the same embedders, so the bars differ in more than their {axis}."
    caption = (
        f"Bars start at chance, the darker is the highest, and whiskers are 95% intervals.{_choice(best)}{cut}{more}"
    )
    return Chart(f"{axis}s", f"{axis.capitalize()}s by dataset", caption, figure)


def _transforms(scores: pl.DataFrame) -> Chart | None:
    return _by_dataset(scores.with_columns(transform_label=pl.col("transform").fill_null("none")), "transform")


def _similarities(scores: pl.DataFrame) -> Chart | None:
    axes = ["composition", "similarity"]
    across, series = map(label_of, axes)
    scores = scores.filter(pl.col(across) != "", pl.col(series) != "")
    correlations = scores.filter(having(scores, is_correlation))
    scores = correlations if correlations.height else scores.filter(pl.col("dataset") == pl.col("dataset").first())
    if scores[series].n_unique() < 2:
        return None
    best = best_on_test(scores, axes)
    means, notes = best, [f"On {best['dataset'][0]}."]
    if best["dataset"].n_unique() > 1:
        means, notes = with_average(best, axes)
        means = means.filter(dataset=AVERAGE)
    if not means.height:
        return None
    (groups, cut), (bars, cut_too) = _leading(means, across, MOST_BARS), _leading(means, series, MOST_SERIES)
    figure = Figure((WIDTH, 2.7), layout="constrained")
    panel: Any = figure.subplots()
    width = 0.8 / len(bars)
    for at, name in enumerate(sorted(bars)):
        rows = means.filter(pl.col(series) == name, pl.col(across).is_in(groups)).to_dicts()
        places = [groups.index(row[across]) + (at - (len(bars) - 1) / 2) * width for row in rows]
        whiskers = {"yerr": np.hstack(list(map(_errors, rows))), "error_kw": {"linewidth": 0.6}} if rows else {}
        panel.bar(
            places,
            [row["value"] for row in rows],
            width,
            color=COLOURS[at],
            label=f" {wrapped(name, 24)}",
            **whiskers,
        )
    panel.axhline(0, color="black", linewidth=0.6)
    panel.set_xticks(range(len(groups)), [wrapped(name, max(11, 96 // len(groups))) for name in groups], fontsize=7)
    panel.set_ylabel(metric_title(means["metric"][0]) + (", Fisher mean" if means["dataset"][0] == AVERAGE else ""))
    panel.tick_params(axis="x", length=0)
    panel.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=len(bars), frameon=False, handletextpad=0.2)
    caption = f"{' '.join(notes)} Whiskers are 95% intervals.{_choice(best)}{cut}{cut_too}"
    return Chart("similarities", "Similarities by composition", caption, figure)


def _standardised(values: Any) -> Any:
    return (values - values.mean()) / values.std()


def _scatter(scores: pl.DataFrame) -> Chart | None:
    graded = scores.filter(having(scores, is_correlation))
    best = best_on_test(graded, [])
    parts, more = _datasets(best)
    clouds: list[Any] = []
    for row in (part.row(0, named=True) for part in parts):
        dataset = stored_dataset(row)
        if (predictions := stored_predictions(row, dataset)) is not None:
            known = ~np.isnan(predictions)
            clouds.append(
                (
                    row,
                    *map(
                        _standardised, (dataset.items["gold"].to_numpy()[known], predictions[known].astype(np.float64))
                    ),
                )
            )
    if not clouds:
        return None
    figure, panels = _panels(len(clouds), 3.0 if len(clouds) < 3 else 2.3)
    for panel, (row, gold, predicted) in zip(panels, clouds, strict=True):
        shown = np.random.default_rng(0).permutation(len(gold))[:MOST_POINTS]
        few = len(shown) < 400
        panel.scatter(
            gold[shown], predicted[shown], 9 if few else 3, COLOURS[0], alpha=0.6 if few else 0.35, linewidths=0
        )
        ends = np.array([gold.min(), gold.max()])
        panel.plot(ends, ends * np.mean(gold * predicted), color=COLOURS[5], linewidth=1.2)
        panel.set_title(
            f"{wrapped(row['dataset'], 90 // min(len(clouds), 5))}\n{metric_title(row['metric'])} {row['value']:.3f}"
        )
        panel.grid()
    figure.supxlabel("rating (standardised)", fontsize=8)
    figure.supylabel("prediction (standardised)", fontsize=8)
    axes = list(dict.fromkeys(["embedder", *varying_axes(graded)]))
    which = "; ".join(f"{row['dataset']}: {setup_label(row, axes)}" for row, _, _ in clouds)
    drawn = (
        f" Of a larger set, {MOST_POINTS:,} pairs are drawn at random."
        if any(len(gold) > MOST_POINTS for _, gold, _ in clouds)
        else ""
    )
    caption = f"A point for each pair, and the least-squares line. {which}.{_choice(best)}{drawn}{more}"
    return Chart("scatter", "Predictions against ratings", caption, figure)
