"""Two columns of a suite's table against each other: a line for each system that was scored at several ρ."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from icds_core.results.labels import IS_CONTROL, IS_SCRAMBLED, short_label
from icds_core.results.overview import Frontier, SuiteTable, recorded_tables
from icds_core.results.report.charts import COLOURS, WIDTH, Chart, styled, wrapped
from icds_core.stats.metrics.registry import metric_title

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
