"""The report's figures: scores and their changes, the two articles' own charts, frontiers and heat maps."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from icds_core.base.arrays import grouped
from icds_core.reports.answer import Answer
from icds_core.reports.effects import Change
from icds_core.reports.overview import published_figures, suite_tables
from icds_core.reports.paper_table import AXIS_TITLES, listed, without_option
from icds_core.results.caveats import CAVEAT_COLUMNS, CHOICE, best_first, caveat_legend, caveat_mark, with_caveat
from icds_core.results.labels import (
    AXES,
    IS_CONTROL,
    IS_SCRAMBLED,
    having,
    label_of,
    option,
    setup_label,
    short_label,
    varying_axes,
)
from icds_core.results.query import AVERAGE, with_average
from icds_core.results.records import Frontier, SuiteTable
from icds_core.results.selection import ON_TEST, best_on_test
from icds_core.results.tables import Evidence, Row
from icds_core.stats.metrics import column_title, is_correlation, metric_title
from icds_core.stats.names import IN_BOUND

WIDTH = 6.8  # inches: a page's text
MOST_BARS, MOST_PANELS, MOST_SERIES, MOST_POINTS = 12, 8, 6, 1_500
FEWEST_SWEPT, MOST_MAPS, MOST_MAP_ROWS = 3, 6, 12
MOST_WRITTEN_COLUMNS = 14  # of a heat map: with more, the cells have no room for their figures
MOST_DRAWN_CELLS = 500  # more become a picture, since each shape adds to the report's size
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


@contextmanager
def chart_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def drawing_jobs(
    answers: Sequence[Answer], scores: pl.DataFrame, with_subsets: pl.DataFrame, runs: pl.DataFrame
) -> list[Callable[[], list[Drawing]]]:
    """`scores` has the pooled rows of every metric."""
    scores = scores.filter(~IS_SCRAMBLED)
    main = scores.filter("is_main").drop_nulls("value")
    changes = [(each.dataset, each.metric, each.ranking.changes) for each in answers]
    changed = [axis for axis in AXES if any(change.axis == axis for *_, found in changes for change in found)]
    return [
        partial(draw_charts, frontiers, with_subsets, runs),
        partial(draw_charts, best_of_each, main, "embedder"),
        *(partial(draw_charts, changes_of, changes, axis) for axis in changed),
        *([partial(draw_charts, as_in_the_article, main.filter(~IS_CONTROL))] if published_figures(runs) else []),
        partial(draw_charts, scatter, main, [each.best for each in answers if each.best]),
        partial(draw_charts, heat_maps, scores),
    ]


def draw_charts(charts: Callable[..., Iterable[Chart]], *given: object) -> list[Drawing]:
    drawings = []
    with chart_style():
        for name, title, caption, figure in charts(*given):
            figure.draw_without_rendering()
            figure.set_layout_engine("none")  # or each format would lay it out again
            files = {}
            for form, date in (("svg", "Date"), ("pdf", "CreationDate")):
                figure.savefig(stream := io.BytesIO(), format=form, metadata={date: None})
                files[form] = stream.getvalue()
            drawings.append(Drawing(name, title, caption, float(figure.get_figwidth()), files))
    return drawings


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=3, placeholder=" …")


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
    rows = -(-count // 5)
    columns = -(-count // rows)
    figure = Figure((WIDTH if count > 1 else WIDTH * 0.6, height * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).ravel())
    figure.get_layout_engine().set(hspace=0.08)  # type: ignore[call-arg, union-attr]
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def _points(labels: Sequence[str], datasets: Sequence[Panel], from_zero: bool = False) -> Figure:
    names, datasets = [textwrap.fill(label, 30) for label in labels], datasets[:MOST_PANELS]
    height = 1.15 + len(labels) * (0.09 + 0.11 * max(2, *(name.count("\n") + 1 for name in names)))
    (figure, panels), rows, room = new_panels(len(datasets), height), range(len(labels)), 70 // min(len(datasets), 5)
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
        panel.locator_params(axis="x", nbins=4 if len(datasets) < 4 else 2)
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
    figure, width = Figure((WIDTH, 2.7), layout="constrained"), 0.8 / len(bars)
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
    panel.set_xticks(range(len(groups)), [wrapped(name, max(11, 96 // len(groups))) for name in groups], fontsize=7)
    panel.set_ylabel(metric_title(means["metric"][0]) + (", Fisher mean" if means["dataset"][0] == AVERAGE else ""))
    panel.tick_params(axis="x", length=0)
    panel.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=len(bars), frameon=False, handletextpad=0.2)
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
    (figure, panels), room = new_panels(len(clouds), 3.0 if len(clouds) < 3 else 2.3), 90 // min(len(clouds), 5)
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


def frontiers(scores: pl.DataFrame, runs: pl.DataFrame) -> Iterator[Chart]:
    for suite, table in suite_tables(runs).items():
        rows = table.rows_of(scores).filter(~IS_SCRAMBLED).drop_nulls("value")
        for number, frontier in enumerate(table.frontiers or (), 1):
            x, y = (rows.filter(column=title) for title in (frontier.x, frontier.y))
            points = x.join(y, on="setup", suffix="_y")
            points = points.with_columns(pl.coalesce(name, f"{name}_y") for name in CAVEAT_COLUMNS)
            if points.height:
                figure = _frontier(points, table, frontier)
                caption = (
                    "A line follows one system as ρ, the structure's share of its vector, grows. Bars are 95% "
                    "intervals. Systems far to the left of the lines are not shown. Every ρ is scored on the data of "
                    f"the table, so this figure is not one to choose by.{caveats_in(points.to_dicts())}"
                )
                name = f"frontier-{re.sub(r'[^0-9A-Za-z]+', '-', suite)}-{number}"
                yield Chart(name, f"The frontier: {frontier.y} against {frontier.x}", caption, figure)


def _frontier(points: pl.DataFrame, table: SuiteTable, frontier: Frontier) -> Figure:
    figure = Figure((WIDTH, 5.2), layout="constrained")
    axes = figure.subplots()
    rho = option("composition_options.rho").cast(pl.Float64)
    names = list(map(short_label, without_option(points, "composition", "rho").to_dicts()))
    points = points.with_columns(system=pl.Series(names), rho=rho).with_columns(on_line=rho.count().over("system") > 1)
    lines = points.filter("on_line").partition_by("system", maintain_order=True)
    for number, line in enumerate(each.sort("rho") for each in lines):
        _draw_line(axes, line, COLOURS[number % len(COLOURS)])
    for label, marker, chosen in (("other systems", ".", ~IS_CONTROL), ("controls", "x", IS_CONTROL)):
        if (others := points.filter(~pl.col("on_line"), chosen)).height:
            axes.plot(others["value"], others["value_y"], marker, color="#888888", markersize=4, label=label)
    for row in points.filter(~IS_CONTROL, composition="model").to_dicts():
        axes.plot(*(place := (row["value"], row["value_y"])), "s", color=COLOURS[-1], markersize=4)
        axes.annotate(row["embedder"], place, (5, -2), textcoords="offset points", fontsize=7)
    titles, published = [each.title for each in table.columns], list[float]()
    for rival in table.rivals:
        figures = dict(zip(titles, rival.figures, strict=False))
        x, y = figures.get(frontier.x), figures.get(frontier.y)
        if x is not None and y is not None:
            axes.plot(x, y, "D", color="black", markersize=3.5, label="_" if published else "published")
            axes.annotate(rival.name.partition(" (")[0], (x, y), (5, -2), textcoords="offset points", fontsize=7)
            published.append(x)
    axes.set_xlabel(f"{frontier.x} ({metric_title(points['metric'][0])})")
    axes.set_ylabel(f"{frontier.y} ({metric_title(points['metric_y'][0])})")
    if lines:  # a control that is far below them would leave the lines no room
        wanted = [*pl.concat(lines)["value"], *published]
        room = max(wanted) - min(wanted) or 0.1
        axes.set_xlim(min(wanted) - 0.15 * room, max(*wanted, *points["value"]) + 0.2 * room)
    axes.grid()
    figure.legend(loc="outside lower left", frameon=False, fontsize=7)
    return figure


def _draw_line(axes: Any, line: pl.DataFrame, colour: str) -> None:
    axes.plot(line["value"], line["value_y"], "o-", color=colour, markersize=3, label=wrapped(line["system"][0], 130))
    bounded = line.drop_nulls(["ci_low", "ci_high", "ci_low_y", "ci_high_y"])
    axes.hlines(bounded["value_y"], bounded["ci_low"], bounded["ci_high"], color=colour, linewidth=0.5, alpha=0.4)
    axes.vlines(bounded["value"], bounded["ci_low_y"], bounded["ci_high_y"], color=colour, linewidth=0.5, alpha=0.4)
    for row in line.to_dicts():
        text, place = with_caveat(f"{row['rho']:g}", row), (row["value"], row["value_y"])
        axes.annotate(text, place, (-4, -7), textcoords="offset points", ha="right", fontsize=6.5, color=colour)


class Sweep(NamedTuple):
    name: str
    symbol: str
    axis: str  # whose label holds the setting


class MapCell(NamedTuple):
    row: Row
    x: float
    labels: dict[str, Any]  # of the other settings


_MU = Sweep("mu", "μ", "composition")  # its rows are always λ
SWEEPS = (_MU, Sweep("beta", "β", "similarity"), Sweep("layer", "layer", "embedder"), Sweep("alpha", "α", "transform"))


def heat_maps(scores: pl.DataFrame) -> Iterator[Chart]:
    """`scores` has the pooled rows of every metric."""
    in_bound = scores.filter(metric=IN_BOUND).select("dataset", "config_id", share="value")
    main = scores.filter("is_main").drop_nulls("value")
    main = main.join(in_bound, on=["dataset", "config_id"], how="left", maintain_order="left")
    for sweep in SWEEPS:
        groups = grouped(_map_cells(sweep, main), lambda cell: (cell.row["dataset"], cell.row["embedder"]))
        if not (slices := list(filter(None, (_slice(sweep, cells) for cells in groups.values())))):
            continue
        counts = [len({each.labels[axis] for each in cells}) for axis, cells in slices[:MOST_MAPS]]
        heights = [0.95 + (0.3 if sweep is _MU else 0.24) * min(MOST_MAP_ROWS, count) for count in counts]
        figure = Figure((WIDTH, sum(heights)), layout="constrained")
        parts = figure.subfigures(len(heights), 1, squeeze=False, height_ratios=heights).ravel()
        for part, (axis, cells) in zip(parts, slices, strict=False):
            _draw_map(part.subplots(), sweep, axis, cells)
        caption = "The other settings are those of the best cell, which is boxed: it is the best on these same pairs."
        caption += " Under each score is the share of merges inside Theorem 1's bound." * (sweep is _MU)
        caption += f" A map shows its {MOST_MAP_ROWS} best rows." * (max(counts) > MOST_MAP_ROWS)
        caption += caveats_in(each.row for _, cells in slices[:MOST_MAPS] for each in cells)
        if len(slices) > MOST_MAPS:
            caption += (
                f" Only {MOST_MAPS} of {len(slices)} maps are shown; give `icds report` conditions for the others."
            )
        yield Chart(f"sweep-{sweep.name}", f"Sweep of {'λ and μ' if sweep is _MU else sweep.symbol}", caption, figure)


def _map_cells(sweep: Sweep, scores: pl.DataFrame) -> Iterator[MapCell]:
    in_columns = {"mu": pl.col("mu"), "beta": pl.when(option("beta") == "fixed").then("beta")}
    x = in_columns.get(sweep.name, option(sweep.name).replace("last", "inf").cast(pl.Float64, strict=False))
    for row in without_option(scores.with_columns(x=x).drop_nulls("x"), sweep.axis, sweep.name).to_dicts():
        labels = {axis: row[label_of(axis)] for axis in AXES}
        if sweep is _MU:  # `sum` has no order, and so belongs to every one
            labels |= {"structure": None, "direction": None} if row["composition"] == "sum" else {}
            labels["composition"] = row["lambda"]
        yield MapCell(row, row["x"], labels)


def _merit(cell: MapCell) -> tuple[bool, float]:
    return not cell.row["is_thin"], cell.row["value"]


def _slice(sweep: Sweep, cells: list[MapCell]) -> tuple[str, list[MapCell]] | None:
    """The axis of the rows, and the cells that differ from the best of a sweep only in that and the swept setting."""
    fixed = [axis for axis in AXES if (sweep, axis) != (_MU, "composition")]
    lines = grouped(cells, lambda cell: tuple(cell.labels[axis] for axis in fixed))
    if sweep is _MU:  # the named compositions alone are no sweep
        swept = [line for line in lines.values() if sum(each.row["composition"] == "lambda_mu" for each in line) >= 2]
    else:
        swept = [line for line in lines.values() if len({each.x for each in line}) >= FEWEST_SWEPT]
    if not swept:
        return None
    best = max((cell for line in swept for cell in line), key=_merit)

    def along(free: str) -> list[MapCell]:
        held = {axis: label for axis, label in best.labels.items() if axis != free}
        return [each for each in cells if all(each.labels[axis] in (label, None) for axis, label in held.items())]

    slices = ((axis, along(axis)) for axis in (["composition"] if sweep is _MU else AXES))
    return max(slices, key=lambda each: len(each[1]))


def _draw_map(panel: Any, sweep: Sweep, axis: str, cells: list[MapCell]) -> None:
    ranked = sorted(cells, key=_merit, reverse=True)
    best, ys = ranked[0], list(dict.fromkeys(each.labels[axis] for each in ranked))[:MOST_MAP_ROWS]
    ys, xs = sorted(ys, reverse=True) if sweep is _MU else ys, sorted({each.x for each in cells})
    rows = {(ys.index(each.labels[axis]), xs.index(each.x)): each.row for each in cells if each.labels[axis] in ys}
    values = np.full((len(ys), len(xs)), np.nan)
    for place, row in rows.items():
        values[place] = row["value"]
    image = panel.pcolormesh(np.arange(len(xs) + 1) - 0.5, np.arange(len(ys) + 1) - 0.5, values, cmap="viridis")
    image.set_rasterized(values.size > MOST_DRAWN_CELLS)
    for (y, x), row in rows.items() if len(xs) <= MOST_WRITTEN_COLUMNS else ():
        text, colour = f"{row['value']:.3f}", "black" if image.norm(row["value"]) > 0.55 else "white"
        # Outside λ = 1 and 0 < μ ≤ 1, no merge meets the bound.
        if sweep is _MU and (row["share"] is not None or not (row["lambda"] == 1 and 0 < row["mu"] <= 1)):
            text += f"\n{row['share'] or 0:.0%}"
        panel.text(x, y, text + "!" * bool(caveat_mark(row)), ha="center", va="center", size=6, color=colour)
    corners = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]]) / 2 + [
        [xs.index(best.x)],
        [ys.index(best.labels[axis])],
    ]
    panel.plot(*corners, color=COLOURS[5], linewidth=1.6, clip_on=False, visible=not best.row["is_thin"])
    step = -(-len(xs) // MOST_WRITTEN_COLUMNS)
    panel.set_xticks(range(0, len(xs), step), ["last" if np.isinf(each) else f"{each:g}" for each in xs[::step]])
    names = [f"{each:g}" if sweep is _MU else wrapped(each or "none", 40) for each in ys]
    panel.set_yticks(range(len(ys)), names, size=6.5)
    panel.set(xlabel=sweep.symbol, ylabel="λ" if sweep is _MU else "", ylim=(len(ys) - 0.5, -0.5))
    fixed = setup_label({label_of(name): label for name, label in best.labels.items()} | {label_of(axis): ""})
    marks = "; ".join(dict.fromkeys(filter(None, map(caveat_mark, rows.values()))))
    panel.figure.suptitle(wrapped(f"{best.row['dataset']}: {fixed}" + f" (! {marks})" * bool(marks), 96), size=8.5)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    panel.figure.colorbar(image, label=metric_title(best.row["metric"]), pad=0.015, aspect=12)
