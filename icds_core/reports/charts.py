"""The report's figures: how they are drawn; scores and their changes, and the two articles' own charts."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from icds_core.base.arrays import grouped
from icds_core.reports.effects import Change
from icds_core.reports.paper_table import AXIS_TITLES, listed
from icds_core.results.caveats import CHOICE, best_first, caveat_legend, caveat_mark, with_caveat
from icds_core.results.labels import AXES, IS_CONTROL, having, label_of, setup_label, varying_axes
from icds_core.results.query import AVERAGE, with_average
from icds_core.results.selection import ON_TEST, best_on_test
from icds_core.results.tables import Evidence, Row
from icds_core.stats.metrics import column_title, is_correlation, metric_title

WIDTH, PHONE_WIDTH = 6.8, 3.6  # inches: a page's text, and what a phone shows at a legible size
_ONE_PANEL = 0.6 * WIDTH  # a phone can show this as it is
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


class Chart(NamedTuple):
    name: str  # of its files
    title: str
    caption: str
    figure: Figure


class Point(NamedTuple):
    label: str  # of its row
    value: float
    low: float | None  # of its interval
    high: float | None
    remark: str = ""  # written above it
    extremes: Sequence[float] = ()  # of the values whose median it is


Panel = tuple[str, str, list[Point]]  # a dataset, what it measures, and its points


class Drawing(NamedTuple):
    """A chart as files, which another process can send back."""

    name: str
    title: str
    caption: str
    inches: float  # across
    files: dict[str, bytes]  # by format
    for_phones: bytes | None = None  # as SVG, laid out narrowly


@contextmanager
def chart_style(width: float = WIDTH) -> Iterator[None]:
    with matplotlib.rc_context(_STYLE | {"figure.figsize": (width, width)}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _files(figure: Figure, *forms: str) -> dict[str, bytes]:
    files = {}
    for form in forms:
        figure.savefig(
            stream := io.BytesIO(), format=form, metadata={"Date" if form == "svg" else "CreationDate": None}
        )
        figure.set_layout_engine("none")  # or each format would lay it out again
        files[form] = stream.getvalue()
    return files


def draw_charts(charts: Callable[..., Iterable[Chart]], *given: object) -> list[Drawing]:
    with chart_style():
        drawn = [
            Drawing(name, title, caption, float(figure.get_figwidth()), _files(figure, "svg", "pdf"))
            for name, title, caption, figure in charts(*given)
        ]
    if all(each.inches <= _ONE_PANEL for each in drawn):
        return drawn
    with chart_style(PHONE_WIDTH):
        narrow = (_files(each.figure, "svg")["svg"] for each in charts(*given))
        return [each._replace(for_phones=svg) for each, svg in zip(drawn, narrow, strict=True)]


def page_width() -> float:
    return float(matplotlib.rcParams["figure.figsize"][0])


def on_page(wide: int, narrow: int) -> int:
    """A measure that depends on whether the chart is being drawn for a phone."""
    return narrow if page_width() == PHONE_WIDTH else wide


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=on_page(3, 6), placeholder=" …")


def _leading(best: pl.DataFrame, column: str, most: int) -> tuple[list[str], str]:
    """The labels by their mean rank over the datasets, and a remark if some are left out."""
    rank = pl.int_range(1, pl.len() + 1).over("dataset") / pl.len().over("dataset")
    labels = (
        best_first(best, column)
        .with_columns(rank=rank)
        .group_by(column)
        .agg(pl.col("rank").mean())
        .sort("rank", column)[column]
    )
    return labels.head(most).to_list(), f" The leading {most} of {len(labels):,} are shown." * (len(labels) > most)


def _if_chosen(best: pl.DataFrame) -> str:
    chosen = best.select((CHOICE == ON_TEST).any()).item()
    return " Each is the best of the other settings, picked on these same pairs, and so optimistic." if chosen else ""


def caveats_in(rows: Iterable[Row]) -> str:
    return "".join(f" {sentence}" for sentence in caveat_legend(rows))


def _if_too_many(datasets: int) -> str:
    return f" Only {MOST_PANELS} of the {datasets} datasets are shown." * (datasets > MOST_PANELS)


def new_panels(count: int, height: float) -> tuple[Figure, list[Any]]:
    rows = -(-count // on_page(5, 2))
    columns = -(-count // rows)
    figure = Figure((page_width() if count > 1 else min(page_width(), _ONE_PANEL), height * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).ravel())
    figure.get_layout_engine().set(hspace=0.08)  # type: ignore[call-arg, union-attr]
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def _points(labels: Sequence[str], datasets: Sequence[Panel], from_zero: bool = False) -> Figure:
    names, datasets = [textwrap.fill(label, on_page(30, 19)) for label in labels], datasets[:MOST_PANELS]
    height = 1.15 + len(labels) * (0.09 + 0.11 * max(2, *(name.count("\n") + 1 for name in names)))
    (figure, panels), rows, room = (
        new_panels(len(datasets), height),
        range(len(labels)),
        on_page(70 // min(len(datasets), 5), 15),
    )
    for panel, (title, measure, points) in zip(panels, datasets, strict=True):
        shown = {labels.index(each.label): each for each in points if each.label in labels}
        places, figures = list(shown), [(each.value, each.low, each.high) for each in shown.values()]
        values, lows, highs = np.array(figures, float).reshape(-1, 3).T
        for place, each in shown.items():
            panel.plot(each.extremes, [place] * len(each.extremes), "x", color="#888888", markersize=3)
            panel.annotate(each.remark, (each.value, place), (0, 3), textcoords="offset points", ha="center", size=6)
        if from_zero:
            panel.axvline(0, color="black", linewidth=0.6)
        panel.hlines(places, lows, highs, color=COLOURS[0], linewidth=1.1)
        panel.plot(values, places, "o", color=COLOURS[0], markersize=3.2)
        panel.set(title=wrapped(title, room), xlabel=wrapped(measure, room), ylim=(len(labels) - 0.5, -0.5))
        panel.set_yticks(*((rows, names) if panel.get_subplotspec().is_first_col() else ([],)))
        panel.hlines(rows, 0, 1, "#EEEEEE", linewidth=0.5, transform=panel.get_yaxis_transform(), zorder=0)
        panel.tick_params(axis="y", length=0)
        panel.spines.left.set_visible(False)
        panel.locator_params(axis="x", nbins=on_page(4 if len(datasets) < 4 else 2, 2))
    return figure


def best_of_each(scores: pl.DataFrame, axis: str) -> Iterator[Chart]:
    """`scores` has one pooled row for each configuration and dataset. With nothing to compare, there is no chart."""
    # An embedder's options get no row of their own, or they would seem to earn what a transform run with them gains.
    options = pl.col("embedder_label").str.strip_prefix(pl.col("embedder")).str.strip_chars()
    name = pl.when(IS_CONTROL).then(pl.col("embedder") + " (control)").otherwise("embedder")
    scores, column = scores.with_columns(embedder_options=options, embedder_label=name), label_of(axis)
    best = best_on_test(scores.filter(pl.col(column) != ""), [axis])
    labels, cut = _leading(best, column, MOST_BARS)
    if len(labels) < 2:
        return
    best = best.filter(pl.col(column).is_in(labels))
    columns = ["embedder_label", "embedder_options", *(label_of(each) for each in AXES if each != "embedder")]
    differing = [each for each in columns if each != column and best[each].n_unique() > 1]
    datasets, key = list[Panel](), dict[str, int]()
    for part in best.partition_by("dataset", maintain_order=True)[:MOST_PANELS]:
        points = []
        for row in sorted(part.to_dicts(), key=lambda row: labels.index(row[column])):
            rest = " · ".join(row[each] for each in differing if row[each])
            number = str(key.setdefault(rest, len(key) + 1)) if rest else ""
            points.append(Point(row[column], row["value"], row["ci_low"], row["ci_high"], with_caveat(number, row)))
        datasets.append((part["dataset"][0], metric_title(part["metric"][0]), points))
    figure, more = _points(labels, datasets), cut + _if_too_many(best["dataset"].n_unique())
    if key:
        _write_key(figure, key)
        more += f" The key gives the other choices in which the systems differ, so a gap is not the {axis}'s alone."
    caption = (
        f"Points are scores, and lines are their 95% intervals.{_if_chosen(best)}{more}{caveats_in(best.to_dicts())}"
    )
    yield Chart(f"{axis}s", f"The best system with each {axis}", caption, figure)


def _write_key(figure: Figure, key: dict[str, int]) -> None:
    width = int(18 * figure.get_figwidth())
    lines = [line for text, number in key.items() for line in textwrap.wrap(f"{number}: {text}", width)]
    figure.supxlabel("\n".join(lines), x=0.01, ha="left", size=6.5)
    figure.set_figheight(figure.get_figheight() + 0.11 * len(lines))


def _point_of(change: Change) -> Point:
    spread = (f"{change.helps}/{change.settings}", (change.least, change.most)) if change.settings > 1 else ("", ())
    return Point(change.label, change.difference, change.low, change.high, *spread)


def changes_of(changes: Sequence[tuple[str, str, Sequence[Change]]], axis: str) -> Iterator[Chart]:
    """`changes` has each dataset's name, its metric and its changes."""
    datasets = [
        (name, f"change in {column_title(metric)}", points)
        for name, metric, found in changes
        if (points := [_point_of(each) for each in found if each.axis == axis])
    ]
    shown = grouped((each for *_, points in datasets[:MOST_PANELS] for each in points), lambda each: each.label)
    labels = sorted(shown, key=lambda label: -np.median([each.value for each in shown[label]]))
    more = _if_too_many(len(datasets))
    if any(each.extremes for *_, points in datasets for each in points):
        more = f" Crosses are the worst and the best setting, and 2/3 says that it helps in two of three.{more}"
    if len(labels) > MOST_BARS:
        labels, more = labels[: MOST_BARS // 2] + labels[-MOST_BARS // 2 :], f"{more} Only the two ends are shown."
    caption = (
        "Each point compares systems that differ only in what its label names, and is the median over the "
        f"settings that were run both ways{', under the cosine if that was run' * (axis != 'similarity')}. "
        f"To the right of zero the change helps. Lines are 95% intervals of that median, where it was tested.{more}"
    )
    name = {"embedder": "embedder-changes", "similarity": "similarities"}.get(axis, f"{axis}s")
    yield Chart(name, f"Changing the {AXIS_TITLES[axis]}", caption, _points(labels, datasets, from_zero=True))


def as_in_the_article(scores: pl.DataFrame) -> Iterator[Chart]:
    """The 2022 article shows the best that each choice reached, whatever the other choices were."""
    for each in (*best_of_each(scores, "composition"), *best_of_each(scores, "structure"), *_similarities(scores)):
        yield each._replace(name=f"article-{each.name}", title=f"As in the article: {each.title.lower()}")


def _similarities(scores: pl.DataFrame) -> Iterator[Chart]:
    axes = ["composition", "similarity"]
    across, series = map(label_of, axes)
    scores = scores.filter(pl.col(across) != "", pl.col(series) != "")
    correlations = scores.filter(having(scores, is_correlation))
    scores = correlations if correlations.height else scores.filter(pl.col("dataset") == pl.col("dataset").first())
    if scores[series].n_unique() < 2:
        return
    best = best_on_test(scores, axes)
    means, notes = best, [f"On {best['dataset'][0]}."]
    if best["dataset"].n_unique() > 1:
        means, notes = with_average(best, axes)
        means = means.filter(dataset=AVERAGE)
    if not means.height:
        return
    (groups, cut), (bars, cut_too) = _leading(means, across, MOST_BARS), _leading(means, series, MOST_SERIES)
    figure, width = Figure((page_width(), 2.7), layout="constrained"), 0.8 / len(bars)
    panel: Any = figure.subplots()
    for at, name in enumerate(sorted(bars)):
        rows = means.filter(pl.col(series) == name, pl.col(across).is_in(groups))
        places = [groups.index(group) + (at - (len(bars) - 1) / 2) * width for group in rows[across]]
        values, lows, highs = rows.select("value", "ci_low", "ci_high").to_numpy().T
        whiskers = {"yerr": np.clip([values - lows, highs - values], 0, None), "error_kw": {"linewidth": 0.6}}
        drawn = panel.bar(
            places, values, width, color=COLOURS[at], label=f" {wrapped(name, 24)}", **whiskers if places else {}
        )
        panel.bar_label(drawn, [*map(caveat_mark, rows.to_dicts())], label_type="center", rotation=90, size=6)
    panel.axhline(0, color="black", linewidth=0.6)
    names = [wrapped(name, on_page(max(11, 96 // len(groups)), 20)) for name in groups]
    panel.set_xticks(range(len(groups)), names, fontsize=7, rotation=on_page(0, 90))
    panel.set_ylabel(metric_title(means["metric"][0]) + (", Fisher mean" if means["dataset"][0] == AVERAGE else ""))
    panel.tick_params(axis="x", length=0)
    panel.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=on_page(len(bars), 2), frameon=False, handletextpad=0.2)
    caption = f"{' '.join(notes)} Whiskers are 95% intervals.{_if_chosen(best)}{cut}{cut_too}"
    caption += caveats_in(means.to_dicts())
    if others := [AXIS_TITLES[axis] for axis in varying_axes(best) if axis not in axes]:
        caption += f" The systems also differ in their {listed(others)}, so a gap is not due to one choice alone."
    yield Chart("similarities", "Similarities by composition", caption, figure)


def scatter(scores: pl.DataFrame, bests: Sequence[Row]) -> Iterator[Chart]:
    """Of each dataset's best system, where the score is a correlation."""
    graded, evidence, clouds = scores.filter(having(scores, is_correlation)), Evidence(), list[Any]()
    picked = best_on_test(graded.filter(~IS_CONTROL | IS_CONTROL.all()), [])
    bests = [row for row in bests if row["dataset"] in picked["dataset"]]
    for row in bests[:MOST_PANELS]:
        if (predictions := evidence.predictions(row)) is not None:
            both = np.stack([evidence.dataset(row).items["gold"], predictions])[:, ~np.isnan(predictions)]
            clouds.append((row, *((each - each.mean()) / each.std() for each in both)))
    if not clouds:
        return
    (figure, panels), room = (
        new_panels(len(clouds), 3.0 if len(clouds) <= on_page(2, 1) else 2.3),
        on_page(90 // min(len(clouds), 5), 20),
    )
    for panel, (row, gold, predicted) in zip(panels, clouds, strict=True):
        shown = np.random.default_rng(0).permutation(len(gold))[:MOST_POINTS]
        size, opacity = (9, 0.6) if len(shown) < 400 else (3, 0.35)
        panel.scatter(gold[shown], predicted[shown], size, COLOURS[0], alpha=opacity, linewidths=0)
        ends, title = np.array([gold.min(), gold.max()]), wrapped(row["dataset"], room)
        panel.plot(ends, ends * np.mean(gold * predicted), color=COLOURS[5], linewidth=1.2)
        score = with_caveat(f"{metric_title(row['metric'])} {row['value']:.3f}", row)
        panel.set_title(f"{title}\n{wrapped(score, room)}")
        panel.grid()
    figure.supxlabel("rating (standardised)", fontsize=8)
    figure.supylabel("prediction (standardised)", fontsize=8)
    axes = list(dict.fromkeys(["embedder", *varying_axes(graded)]))
    which = "; ".join(f"{row['dataset']}: {setup_label(row, axes)}" for row, _, _ in clouds)
    caption = f"A point for each pair, and the least-squares line. {which}.{_if_chosen(picked)}{caveats_in(bests)}"
    if any(len(gold) > MOST_POINTS for _, gold, _ in clouds):
        caption += f" Of a larger set, {MOST_POINTS:,} pairs are drawn at random."
    yield Chart("scatter", "Predictions against ratings", caption + _if_too_many(len(bests)), figure)
