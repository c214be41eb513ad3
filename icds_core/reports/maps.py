"""The figures of two dimensions: frontiers and heat maps."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from icds_core.reports.charts import COLOURS, WIDTH, Chart, styled, wrapped
from icds_core.reports.overview import recorded_tables
from icds_core.results.labels import AXES, IS_CONTROL, IS_SCRAMBLED, label_of, short_label
from icds_core.results.records import Frontier, SuiteTable
from icds_core.results.tables import Row
from icds_core.stats.metrics.registry import metric_title
from icds_core.stats.names import IN_BOUND

_RHO = pl.col("options").str.json_path_match("$.composition_options.rho").cast(pl.Float64)


def frontiers(scores: pl.DataFrame, runs: pl.DataFrame) -> Iterator[Chart]:
    for suite, table in recorded_tables(runs).items():
        rows = table.rows_of(scores).filter(~IS_SCRAMBLED).drop_nulls("value")
        for number, frontier in enumerate(table.frontiers or (), 1):
            x, y = (rows.filter(column=title) for title in (frontier.x, frontier.y))
            points = x.join(y.select("setup", "value", "ci_low", "ci_high", "metric"), on="setup", suffix="_y")
            if points.height:
                with styled():
                    figure = _drawn(points.with_columns(rho=_RHO), table, frontier)
                caption = (
                    "A line follows one system as ρ, the structure's share of its vector, grows. Bars are 95% "
                    "intervals. Systems far to the left of the lines are not shown. Every ρ is scored on the data of "
                    "the table, so this figure is not one to choose by."
                )
                name = f"frontier-{re.sub(r'[^0-9A-Za-z]+', '-', suite)}-{number}"
                yield Chart(name, f"The frontier: {frontier.y} against {frontier.x}", caption, figure)


def _drawn(points: pl.DataFrame, table: SuiteTable, frontier: Frontier) -> Figure:
    figure = Figure((WIDTH, 5.2), layout="constrained")
    axes = figure.subplots()
    names = [re.sub(r" rho=\S+", "", short_label(row)) for row in points.to_dicts()]
    points = points.with_columns(system=pl.Series(names)).with_columns(on_line=_RHO.count().over("system") > 1)
    lines = points.filter("on_line").partition_by("system", maintain_order=True)
    for number, line in enumerate(each.sort("rho") for each in lines):
        _draw_line(axes, line, COLOURS[number % len(COLOURS)])
    for label, marker, chosen in (("other systems", ".", ~IS_CONTROL), ("controls", "x", IS_CONTROL)):
        if (others := points.filter(~pl.col("on_line"), chosen)).height:
            axes.plot(others["value"], others["value_y"], marker, color="#888888", markersize=4, label=label)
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
    for x, y, rho in line.select("value", "value_y", "rho").rows():
        axes.annotate(f"{rho:g}", (x, y), (-4, -7), textcoords="offset points", ha="right", fontsize=6.5, color=colour)


FEWEST_VALUES, MOST_ROWS, MOST_PANELS = 3, 12, 6
MOST_WRITTEN_COLUMNS = 14  # with more, the cells have no room for their figures
MOST_DRAWN_CELLS = 500  # more become a picture, since each shape adds to the report's size


@dataclass(frozen=True)
class Sweep:
    name: str
    symbol: str
    axis: str  # whose label holds the setting
    pattern: str  # the setting in that label


SWEEPS = (
    Sweep("mu", "μ", "composition", r".+"),
    Sweep("beta", "β", "similarity", r" β=\S+"),
    Sweep("layer", "layer", "embedder", r" layer=\S+"),
    Sweep("alpha", "α", "transform", r" alpha=\S+"),
)


@dataclass(frozen=True)
class Point:
    row: Row
    x: float
    labels: dict[str, Any]  # of the other settings


def heat_maps(scores: pl.DataFrame) -> list[Chart]:
    """`scores` has the pooled rows of every metric."""
    shares = {
        (dataset, config): value
        for dataset, config, value in scores.filter(metric=IN_BOUND)["dataset", "config_id", "value"].rows()
    }
    rows = scores.filter("is_main").drop_nulls("value").to_dicts()
    with styled():
        return list(filter(None, (_chart(sweep, rows, shares) for sweep in SWEEPS)))


def _point(sweep: Sweep, row: Row) -> Point | None:
    options = json.loads(row["options"])
    x = {"mu": row["mu"], "beta": row["beta"] if options.get("beta") == "fixed" else None}.get(
        sweep.name, options.get(sweep.name)
    )
    x = np.inf if x == "last" else x
    if not isinstance(x, int | float):
        return None
    labels = {axis: row[label_of(axis)] for axis in AXES}
    labels[sweep.axis] = row["lambda"] if sweep.name == "mu" else re.sub(sweep.pattern, "", labels[sweep.axis])
    if sweep.name == "mu":  # `sum` has no order, and so belongs to every one
        labels |= {axis: None for axis in ("structure", "direction") if row["composition"] == "sum"}
    return Point(row, x, labels)


def _slice(sweep: Sweep, points: list[Point]) -> tuple[str, list[Point]] | None:
    """The axis of the rows, and the points that differ from the best of a sweep only in that and the swept setting."""
    lines: dict[tuple[Any, ...], list[Point]] = {}
    for point in points:
        fixed = (value for axis, value in point.labels.items() if (sweep.name, axis) != ("mu", "composition"))
        lines.setdefault(tuple(fixed), []).append(point)
    if sweep.name == "mu":  # the named compositions alone are no sweep
        swept = [line for line in lines.values() if sum(each.row["composition"] == "lambda_mu" for each in line) >= 2]
    else:
        swept = [line for line in lines.values() if len({each.x for each in line}) >= FEWEST_VALUES]
    if not swept:
        return None
    best = max((point for line in swept for point in line), key=lambda point: point.row["value"])

    def along(free: str) -> list[Point]:
        held = {axis: label for axis, label in best.labels.items() if axis != free}
        return [each for each in points if all(each.labels[axis] in (label, None) for axis, label in held.items())]

    options = {axis: along(axis) for axis in (["composition"] if sweep.name == "mu" else AXES)}
    axis = max(options, key=lambda axis: len(options[axis]))
    return axis, options[axis]


def _chart(sweep: Sweep, rows: list[dict[str, Any]], shares: dict[tuple[str, str], float]) -> Chart | None:
    groups: dict[tuple[str, str], list[Point]] = {}
    for point in filter(None, (_point(sweep, row) for row in rows)):
        groups.setdefault((point.row["dataset"], point.row["embedder"]), []).append(point)
    slices = list(filter(None, (_slice(sweep, points) for points in groups.values())))
    if not slices:
        return None
    shown, tall = slices[:MOST_PANELS], 0.3 if sweep.name == "mu" else 0.24
    heights = [0.95 + tall * min(MOST_ROWS, len({each.labels[axis] for each in points})) for axis, points in shown]
    figure = Figure((WIDTH, sum(heights)), layout="constrained")
    for part, (axis, points) in zip(
        figure.subfigures(len(shown), 1, squeeze=False, height_ratios=heights).ravel(), shown, strict=True
    ):
        _draw(part.subplots(), sweep, axis, points, shares)
    caption = "The other settings are those of the best cell, which is boxed: it is the best on these same pairs."
    if sweep.name == "mu":
        caption += " Under each score is the share of merges inside Theorem 1's bound."
    if any(len({each.labels[axis] for each in points}) > MOST_ROWS for axis, points in shown):
        caption += f" A map shows its {MOST_ROWS} best rows."
    if len(slices) > len(shown):
        caption += f" Only {len(shown)} of {len(slices)} maps are shown; give `icds report` conditions for the others."
    return Chart(
        f"sweep-{sweep.name}", f"Sweep of {'λ and μ' if sweep.name == 'mu' else sweep.symbol}", caption, figure
    )


def _draw(panel: Any, sweep: Sweep, axis: str, points: list[Point], shares: dict[tuple[str, str], float]) -> None:
    ranked = sorted(points, key=lambda point: -point.row["value"])
    best, ys = ranked[0], list(dict.fromkeys(each.labels[axis] for each in ranked))[:MOST_ROWS]
    ys, xs = sorted(ys, reverse=True) if sweep.name == "mu" else ys, sorted({each.x for each in points})
    cells = {(ys.index(each.labels[axis]), xs.index(each.x)): each.row for each in points if each.labels[axis] in ys}
    values = np.full((len(ys), len(xs)), np.nan)
    for place, row in cells.items():
        values[place] = row["value"]
    image = panel.pcolormesh(np.arange(len(xs) + 1) - 0.5, np.arange(len(ys) + 1) - 0.5, values, cmap="viridis")
    image.set_rasterized(values.size > MOST_DRAWN_CELLS)
    for (y, x), row in cells.items():
        text = f"{row['value']:.3f}"
        if sweep.name == "mu":  # outside λ = 1 and 0 < μ ≤ 1, no merge meets the bound
            share = shares.get(
                (row["dataset"], row["config_id"]), None if row["lambda"] == 1 and 0 < row["mu"] <= 1 else 0
            )
            text += "" if share is None else f"\n{share:.0%}"
        if len(xs) <= MOST_WRITTEN_COLUMNS:
            panel.text(
                x,
                y,
                text,
                ha="center",
                va="center",
                size=6,
                color="black" if image.norm(row["value"]) > 0.55 else "white",
            )
    y, x = ys.index(best.labels[axis]), xs.index(best.x)
    panel.plot(
        x + np.array([-1, 1, 1, -1, -1]) / 2,
        y + np.array([-1, -1, 1, 1, -1]) / 2,
        color="#D55E00",
        linewidth=1.6,
        clip_on=False,
    )
    step = -(-len(xs) // MOST_WRITTEN_COLUMNS)
    panel.set_xticks(range(0, len(xs), step), ["last" if np.isinf(each) else f"{each:g}" for each in xs[::step]])
    panel.set_yticks(
        range(len(ys)), [f"{each:g}" if sweep.name == "mu" else wrapped(each or "none", 40) for each in ys], size=6.5
    )
    fixed = " · ".join(
        label for name, label in best.labels.items() if name != axis and label and (name, label) != ("readout", "text")
    )
    panel.set(xlabel=sweep.symbol, ylabel="λ" if sweep.name == "mu" else "", ylim=(len(ys) - 0.5, -0.5))
    panel.figure.suptitle(wrapped(f"{best.row['dataset']}: {fixed}", 96), size=8.5)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    panel.figure.colorbar(image, label=metric_title(best.row["metric"]), pad=0.015, aspect=12)
