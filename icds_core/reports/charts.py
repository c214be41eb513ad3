"""The report's figures: scores and their changes as points with intervals, and the two articles' own charts."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from icds_core.reports.paper_table import AXIS_TITLES
from icds_core.reports.standing import Change
from icds_core.results.labels import IS_CONTROL, having, label_of, setup_label, varying_axes
from icds_core.results.query import AVERAGE, with_average
from icds_core.results.selection import ON_TEST, best_on_test
from icds_core.results.tables import Row, stored_dataset, stored_predictions
from icds_core.stats.metrics.registry import column_title, is_correlation, metric_title

WIDTH = 6.8  # inches: a page's text
MOST_BARS, MOST_PANELS, MOST_SERIES, MOST_POINTS = 12, 8, 6, 1_500
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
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

Point = tuple[str, float, float | None, float | None]  # a label, a value, and the ends of its interval


@dataclass(frozen=True)
class Chart:
    name: str  # of its files
    title: str
    caption: str
    figure: Figure

    def files(self) -> dict[str, bytes]:
        """By format."""
        found = {}
        with styled():
            self.figure.draw_without_rendering()
            self.figure.set_layout_engine("none")  # or each format would lay it out again
            for form, date in (("svg", "Date"), ("pdf", "CreationDate")):
                self.figure.savefig(stream := io.BytesIO(), format=form, metadata={date: None})
                found[form] = stream.getvalue()
        return found


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def as_in_the_article(scores: pl.DataFrame) -> list[Chart]:
    """The 2022 article shows the best that each choice reached, whatever the other choices were."""
    charts = [*best_of_each(scores, "composition"), *best_of_each(scores, "structure"), *_similarities(scores)]
    return [
        replace(each, name=f"article-{each.name}", title=f"As in the article: {each.title.lower()}") for each in charts
    ]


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
    return " Each is the best of the other settings, picked on these same pairs, and so optimistic." if chosen else ""


def _panels(count: int, height: float) -> tuple[Figure, list[Any]]:
    rows = -(-count // 5)
    columns = -(-count // rows)
    figure = Figure((WIDTH if count > 1 else WIDTH * 0.6, height * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).ravel())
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


def best_of_each(scores: pl.DataFrame, axis: str) -> list[Chart]:
    """`scores` has one pooled row for each configuration and dataset. With nothing to compare, there is no chart."""
    column = label_of(axis)
    best = best_on_test(scores.filter(pl.col(column) != ""), [axis])
    labels, cut = _leading(best, column, MOST_BARS)
    if len(labels) < 2:
        return []
    parts, more = _datasets(best.filter(pl.col(column).is_in(labels)))
    points = [part.select(column, "value", "ci_low", "ci_high").rows() for part in parts]
    figure = _points(labels, [(part["dataset"][0], metric_title(part["metric"][0])) for part in parts], points)
    met = scores.filter(pl.col(column).is_in(labels)).group_by(column).agg(met=pl.col("embedder_label").unique().sort())
    if axis != "embedder" and met["met"].n_unique() > 1:
        more += f" Not all were run with the same embedders, so the points differ in more than their {axis}."
    caption = f"Points are scores, and lines are their 95% intervals.{_choice(best)}{cut}{more}"
    return [Chart(f"{axis}s", f"The best system with each {axis}", caption, figure)]


def changes_of(datasets: Sequence[tuple[str, str, Sequence[Change]]], axis: str) -> list[Chart]:
    """Each dataset comes with its metric and its changes."""
    parts = [(name, metric, own) for name, metric, found in datasets if (own := [c for c in found if c.axis == axis])]
    more = f" Only {MOST_PANELS} of the {len(parts)} datasets are shown." * (len(parts) > MOST_PANELS)
    points = [
        [(f"{c.before} → {c.after}", c.difference, c.low, c.high) for c in own] for *_, own in parts[:MOST_PANELS]
    ]
    gains: dict[str, list[float]] = {}
    for label, difference, *_ in (each for found in points for each in found):
        gains.setdefault(label, []).append(difference)
    labels = sorted(gains, key=lambda label: -np.mean(gains[label]))
    if len(labels) > MOST_BARS:
        labels, more = labels[: MOST_BARS // 2] + labels[-MOST_BARS // 2 :], f"{more} Only the two ends are shown."
    titles = [(name, f"change in {column_title(metric)}") for name, metric, _ in parts[:MOST_PANELS]]
    figure, title = _points(labels, titles, points, from_zero=True), AXIS_TITLES[axis]
    caption = (
        f"Each point compares systems that differ in their {title} alone, and is the mean over the settings that "
        f"were run both ways{', under the cosine if that was run' * (axis != 'similarity')}. "
        f"To the right of zero the change helps. Lines are 95% intervals of that mean.{more}"
    )
    name = {"embedder": "embedder-changes", "similarity": "similarities"}.get(axis, f"{axis}s")
    return [Chart(name, f"Changing only the {title}", caption, figure)]


def _points(
    labels: Sequence[str], titles: Sequence[tuple[str, str]], points: Sequence[Sequence[Point]], from_zero: bool = False
) -> Figure:
    """A panel for each title, which comes with what its points measure."""
    names = [wrapped(label, 30) for label in labels]
    height = 1.15 + len(labels) * (0.09 + 0.11 * max(name.count("\n") + 1 for name in names))
    figure, panels = _panels(len(titles), height)
    for panel, (title, measure), found in zip(panels, titles, points, strict=True):
        shown = [(labels.index(label), *figures) for label, *figures in found if label in labels]
        places, values, lows, highs = np.array(shown, float).reshape(-1, 4).T
        if from_zero:
            panel.axvline(0, color="black", linewidth=0.6)
        panel.hlines(places, lows, highs, color=COLOURS[0], linewidth=1.1)
        panel.plot(values, places, "o", color=COLOURS[0], markersize=3.2)
        panel.set(title=wrapped(title, 70 // min(len(titles), 5)), ylim=(len(labels) - 0.5, -0.5))
        panel.set_xlabel(wrapped(measure, 70 // min(len(titles), 5)))
        panel.set_yticks(*((range(len(labels)), names) if panel.get_subplotspec().is_first_col() else ([],)))
        panel.hlines(
            range(len(labels)), 0, 1, "#EEEEEE", linewidth=0.5, transform=panel.get_yaxis_transform(), zorder=0
        )
        panel.tick_params(axis="y", length=0)
        panel.spines.left.set_visible(False)
        panel.locator_params(axis="x", nbins=4 if len(titles) < 4 else 2)
    return figure


def _similarities(scores: pl.DataFrame) -> list[Chart]:
    axes = ["composition", "similarity"]
    across, series = map(label_of, axes)
    scores = scores.filter(pl.col(across) != "", pl.col(series) != "")
    correlations = scores.filter(having(scores, is_correlation))
    scores = correlations if correlations.height else scores.filter(pl.col("dataset") == pl.col("dataset").first())
    if scores[series].n_unique() < 2:
        return []
    best = best_on_test(scores, axes)
    means, notes = best, [f"On {best['dataset'][0]}."]
    if best["dataset"].n_unique() > 1:
        means, notes = with_average(best, axes)
        means = means.filter(dataset=AVERAGE)
    if not means.height:
        return []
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
    return [Chart("similarities", "Similarities by composition", caption, figure)]


def _standardised(values: Any) -> Any:
    return (values - values.mean()) / values.std()


def scatter(scores: pl.DataFrame, bests: Sequence[Row]) -> list[Chart]:
    graded = scores.filter(having(scores, is_correlation))
    names = pl.DataFrame(
        [(row["dataset"], row["config_id"]) for row in bests], {"dataset": str, "config_id": str}, orient="row"
    )
    best = best_on_test(graded.filter(~IS_CONTROL | IS_CONTROL.all()), []).select("dataset", "selection")
    best = (
        graded.drop("selection")
        .join(names, on=names.columns, how="semi", maintain_order="left")
        .join(best, on="dataset", maintain_order="left")
    )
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
        return []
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
    return [Chart("scatter", "Predictions against ratings", caption, figure)]
