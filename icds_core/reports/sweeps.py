"""The report's figures of a score along one setting: the size of the corpus, frontiers and heat maps."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from icds_core.base.arrays import grouped
from icds_core.reports.charts import COLOURS, Chart, caveats_in, new_panels, on_page, page_width, wrapped
from icds_core.reports.overview import suite_tables
from icds_core.reports.paper_table import without_option
from icds_core.results.caveats import CAVEAT_COLUMNS, best_first, caveat_mark, with_caveat
from icds_core.results.labels import (
    AXES,
    IS_CONTROL,
    IS_SCRAMBLED,
    corpus_label,
    label_of,
    option,
    setup_label,
    short_label,
)
from icds_core.results.records import Frontier, SuiteTable
from icds_core.results.tables import Row
from icds_core.stats.metrics import metric_title
from icds_core.stats.names import IN_BOUND

FEWEST_SWEPT, MOST_MAPS, MOST_MAP_ROWS = 3, 6, 12
MOST_WRITTEN_COLUMNS = 14  # of a heat map: with more, the cells have no room for their figures
MOST_DRAWN_CELLS = 500  # more become a picture, since each shape adds to the report's size
MOST_LINES, MOST_DATASETS = 8, 15  # against corpus size
_COLOURS, _MARKERS = (*COLOURS, "#000000", "#999999"), "os^Dv"


def _without_corpus(row: Row) -> str:
    """A table of vectors that is not the corpus's own stays in the name."""
    corpus = corpus_label(json.loads(row["options"]) | {"vectors": None})
    return short_label(row).replace(f" [{corpus}]", "").replace(f"[{corpus}, ", "[")


def score_by_corpus_size(scores: pl.DataFrame) -> Iterator[Chart]:
    """`scores` has one pooled row for each configuration and dataset."""
    rows = scores.with_columns(words=option("corpus_words").cast(pl.Int64)).filter(~IS_SCRAMBLED, pl.col("words") > 0)
    rows = rows.with_columns(system=pl.Series(map(_without_corpus, rows.to_dicts()), dtype=pl.String))
    rows = rows.drop_nulls("value").filter(pl.col("words").n_unique().over("dataset", "system") > 1)
    if not (parts := rows.partition_by("dataset", maintain_order=True)[:MOST_DATASETS]):
        return
    (figure, panels), keys, shown = new_panels(len(parts), 2.2), dict[str, Any](), []
    for panel, part in zip(panels, parts, strict=True):
        ranked = best_first(part).sort("words", descending=True, maintain_order=True)["system"]
        names, sizes = ranked.unique(maintain_order=True)[:MOST_LINES], part["words"].unique().sort()
        for at, name in enumerate(names):
            line, style = part.filter(system=name).sort("words"), [*keys, name].index(name)
            x = line["words"] * (sizes[-1] / sizes[0]) ** (0.025 * (at - (len(names) - 1) / 2))  # or bars would overlap
            how = {"color": _COLOURS[style % len(_COLOURS)], "marker": _MARKERS[style % len(_MARKERS)], "ms": 3.5}
            panel.vlines(x, line["ci_low"], line["ci_high"], how["color"], linewidth=0.6, alpha=0.6)
            (keys[name],) = panel.plot(x, line["value"], linewidth=1, **how)
            marked = pl.Series([bool(caveat_mark(row)) for row in line.to_dicts()])
            panel.plot(x.filter(marked), line["value"].filter(marked), linewidth=0, markerfacecolor="white", **how)
            shown += line.to_dicts()
        panel.set(xscale="log", title=f"{wrapped(part['dataset'][0], 22)}\n{metric_title(part['metric'][0])}")
        ticks = sizes.round_sig_figs(2).unique()
        panel.set_xticks(ticks, [f"{each / 1e6:g}" for each in ticks])
        panel.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
        panel.set_xlabel("million words")
    labels = [wrapped(name, int(16 * figure.get_figwidth())) for name in keys]
    figure.legend(keys.values(), labels, loc="outside lower left", frameon=False, fontsize=7)
    figure.set_figheight(figure.get_figheight() + 0.15 * sum(label.count("\n") + 1 for label in labels))
    corpora = ", ".join(rows.sort("words").select(option("corpus")).to_series().unique(maintain_order=True))
    caption = f"A line follows one system over these corpora: {corpora}. Bars are 95% intervals, set a little apart."
    if len(shown) < rows.height:
        caption += f" Shown are at most {MOST_DATASETS} datasets, and the {MOST_LINES} systems that end best on each."
    caption += " A hollow point has a caveat, which the leaderboard gives." * any(map(caveat_mark, shown))
    yield Chart("corpus-size", "Score against corpus size", caption + caveats_in(shown), figure)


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
    figure = Figure((page_width(), 5.2), layout="constrained")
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
    axes.plot(
        line["value"],
        line["value_y"],
        "o-",
        color=colour,
        markersize=3,
        label=wrapped(line["system"][0], on_page(130, 56)),
    )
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
    main = scores.filter("is_main", ~IS_SCRAMBLED).drop_nulls("value")
    main = main.join(in_bound, on=["dataset", "config_id"], how="left", maintain_order="left")
    for sweep in SWEEPS:
        groups = grouped(_map_cells(sweep, main), lambda cell: (cell.row["dataset"], cell.row["embedder"]))
        if not (slices := list(filter(None, (_slice(sweep, cells) for cells in groups.values())))):
            continue
        counts = [len({each.labels[axis] for each in cells}) for axis, cells in slices[:MOST_MAPS]]
        heights = [0.95 + (0.3 if sweep is _MU else 0.24) * min(MOST_MAP_ROWS, count) for count in counts]
        figure = Figure((page_width(), sum(heights)), layout="constrained")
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
    most_written = on_page(MOST_WRITTEN_COLUMNS, 5)
    image.set_rasterized(values.size > MOST_DRAWN_CELLS)
    for (y, x), row in rows.items() if len(xs) <= most_written else ():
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
    step = -(-len(xs) // most_written)
    panel.set_xticks(range(0, len(xs), step), ["last" if np.isinf(each) else f"{each:g}" for each in xs[::step]])
    names = [f"{each:g}" if sweep is _MU else wrapped(each or "none", on_page(40, 20)) for each in ys]
    panel.set_yticks(range(len(ys)), names, size=6.5)
    panel.set(xlabel=sweep.symbol, ylabel="λ" if sweep is _MU else "", ylim=(len(ys) - 0.5, -0.5))
    fixed = setup_label({label_of(name): label for name, label in best.labels.items()} | {label_of(axis): ""})
    marks = "; ".join(dict.fromkeys(filter(None, map(caveat_mark, rows.values()))))
    panel.figure.suptitle(
        wrapped(f"{best.row['dataset']}: {fixed}" + f" (! {marks})" * bool(marks), on_page(96, 50)), size=8.5
    )
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    panel.figure.colorbar(image, label=metric_title(best.row["metric"]), pad=0.015, aspect=12)
