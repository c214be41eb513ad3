"""The sections of the report."""

import json
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from icds_core.base.errors import counted
from icds_core.base.text_table import TextTable, as_figure, as_interval
from icds_core.reports.answer import Answer
from icds_core.reports.controls import control_tables
from icds_core.reports.leaderboard import gaps_of
from icds_core.reports.overview import overview, published_tables, recorded_tables
from icds_core.reports.paper_table import AXIS_TITLES
from icds_core.reports.standing import is_chosen
from icds_core.results.labels import AXES, IS_SCRAMBLED, interval_notes, is_baseline, on_different_pairs, setup_label
from icds_core.results.records import PublishedFigure
from icds_core.results.selection import FIGURE
from icds_core.results.tables import Evidence, Row, scan
from icds_core.stats.metrics.registry import column_title, counted_by, is_plain_score, metric_title
from icds_core.stats.names import AGREEMENT, INTERVAL_NOTE, PairedTest, described_test

_IMPORTED = "imported"


def heading(answer: Answer) -> str:
    first = answer.rows[0]
    size = counted(max(row["n"] for row in answer.rows), counted_by(first["metric"]))
    return f"{first['dataset']}: {size}"


def changes(answer: Answer) -> list[dict[str, Any]]:
    """With places on a line from 0 to 100, for a point and its interval."""
    found = answer.standing.changes
    ends = [0.0, *(value for each in found for value in (each.difference, each.low, each.high) if value is not None)]
    start, span = min(ends), max(ends) - min(ends) or 1

    def place(value: float | None) -> float | None:
        return None if value is None else round(100 * (value - start) / span, 1)

    return [
        {
            "cells": [AXIS_TITLES[each.axis], f"{each.before} → {each.after}", f"{each.difference:+z.4f}"],
            "interval": as_interval(each.low, each.high),
            "settings": f"{each.settings:,}",
            "range": f"{each.least:+z.3f} to {each.most:+z.3f}" if each.settings > 1 else "",
            "places": [place(value) for value in (0.0, each.low, each.difference, each.high)],
        }
        for each in found
    ]


def board(answer: Answer, scores: pl.DataFrame, test: PairedTest) -> dict[str, Any]:
    """By column, with the labels numbered, which keeps ten thousand rows small. `scores` has every pooled metric."""
    entrants = answer.standing.entrants
    rows = [answer.by_id[name] for each in entrants for name in each.ids]
    first, main = rows[0], scores.filter("is_main")
    others = [name for name in scores["metric"].unique(maintain_order=True) if name not in (first["metric"], AGREEMENT)]
    others = [name for name in others if is_plain_score(name) or name.startswith(first["metric"])]
    values = {(config, metric): value for config, metric, value in scores.select("config_id", "metric", "value").rows()}
    notes = [answer.constants, " ".join([*interval_notes(main), f"Tests: {described_test(test, first['metric'])}."])]
    if on_different_pairs(main):
        notes.append("These rows were scored on different pairs (see n), so their figures are not comparable.")
    if (agreement := scores.filter(metric=AGREEMENT).drop_nulls("value").sort("n_empty_pairs")).height:
        raters = counted(agreement["n"][0], "rater")
        notes.append(f"Agreement of {raters}, each with the others: {agreement['value'][0]:.3f}.")
    if untested := sum(each.mark is None and answer.leader(each)["value"] is not None for each in entrants[1:]):
        notes.append(f"Not tested against the best: {counted(untested, 'system')}.")
    return {
        "dataset": first["dataset"],
        "quoted": [shlex.quote(first["dataset"]), json.dumps(first["dataset"], ensure_ascii=False)],
        "metric": column_title(first["metric"]),
        "notes": list(filter(None, notes)),
        "axes": [
            {
                "name": AXIS_TITLES[axis],
                "names_it": axis in answer.axes,
                **_numbered([setup_label(row, [axis]) for row in rows]),
            }
            for axis in AXES
        ],
        "baselines": {at: answer.name(row) for at, row in enumerate(rows) if is_baseline(row)},
        "sizes": [len(each.ids) for each in entrants],
        "marks": [each.mark for each in entrants],
        "id": [row["config_id"][:8] for row in rows],
        "setup": [row["setup"] for row in rows],
        "value": [as_figure(row["value"]) for row in rows],
        "interval": [as_interval(row["ci_low"], row["ci_high"]) for row in rows],
        "others": [
            {"name": metric_title(name), "values": [as_figure(values.get((row["config_id"], name))) for row in rows]}
            for name in others
        ],
        "n": _numbered([f"{row['n']:,}" for row in rows]),
        "remark": _numbered(list(map(_remark, rows))),
        "imported": [at for at, row in enumerate(rows) if row["composition"] == _IMPORTED],
    }


def _numbered(texts: list[str]) -> dict[str, Any]:
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    return {"labels": list(places), "codes": [places[text] for text in texts]}


def _remark(row: Row) -> str:
    flags = (row["note"] or "").partition(f"{INTERVAL_NOTE}bootstrap")[0].removesuffix("; ")
    chosen = row["selection"] if is_chosen(row) and not row["is_control"] else None
    return "; ".join(filter(None, ("a control" * row["is_control"], row["null_reason"], flags, chosen)))


MOST_ROWS = 200  # of any other table
ARTICLES = (
    "Amigó, Ariza-Casabona, Fresno and Martí (2022). Information Theory-based Compositional Distributional Semantics. "
    "Computational Linguistics 48(4). doi:10.1162/coli_a_00454",
    "Gamallo, de Prada Corral and Garcia (2021). Comparing Dependency-based Compositional Models with Contextualized "
    "Word Embeddings. Proceedings of ICAART. doi:10.5220/0010391812581265",
)


def test_asked_for(scores: pl.DataFrame, runs: pl.DataFrame) -> PairedTest:
    """By the latest suite that wrote some of the scores."""
    settings = runs.filter(pl.col("run_id").is_in(scores["run_id"].implode()))["settings"]
    return "williams" if len(settings) and json.loads(settings[-1]).get("test") == "williams" else "bootstrap"


def overviews(scores: pl.DataFrame, runs: pl.DataFrame) -> list[TextTable]:
    """The tables of the suites that have one."""
    found = [(table, table.rows_of(scores)) for table in recorded_tables(runs).values()]
    return [overview(table, rows, None) for table, rows in found if rows.height]


def controls(main: pl.DataFrame, scores: pl.DataFrame, runs: pl.DataFrame) -> list[TextTable]:
    """On the figures of the suites' tables, and on every other dataset's main one."""
    in_tables = [table.rows_of(scores) for table in recorded_tables(runs).values()]
    others = main.filter(~pl.col("dataset").is_in([name for rows in in_tables for name in rows["dataset"].unique()]))
    rows = pl.concat([*in_tables, others], how="diagonal").unique(["setup", *FIGURE], maintain_order=True)
    return control_tables(rows, test_asked_for(main, runs), Evidence())


def published_figures(runs: pl.DataFrame) -> list[PublishedFigure]:
    return [
        PublishedFigure(**each) for text in runs["settings"].unique() for each in json.loads(text).get("published", ())
    ]


def published(folder: Path, runs: pl.DataFrame) -> list[TextTable]:
    """For the latest run of each suite that has published figures, that run's own scores."""
    tables = []
    for run in runs.filter(status="completed").unique("suite", keep="last", maintain_order=True).to_dicts():
        figures = [PublishedFigure(**each) for each in json.loads(run["settings"]).get("published", ())]
        if figures:
            tables += published_tables(figures, scan("history", folder).filter(run_id=run["run_id"]).collect())
    return tables


def _table(title: str, columns: list[str], rows: list[list[str]]) -> list[TextTable]:
    rows = [list(row) for row in dict.fromkeys(map(tuple, rows))]
    notes = [f"The first {MOST_ROWS} of {len(rows):,} rows; the tables have them all."] if len(rows) > MOST_ROWS else []
    return [TextTable(title, columns, rows[:MOST_ROWS], notes)] if rows else []


def coverage(main: pl.DataFrame, runs: pl.DataFrame) -> list[TextTable]:
    missed = [
        [dataset, "any", f"{counted(count, 'pair')} of the source with no score, left out"]
        for dataset, count in main.select("dataset", "n_unscored").unique(maintain_order=True).rows()
        if count
    ]
    counts = main.select("dataset", "embedder_label", "options", pl.col("^n_.*$")).unique(maintain_order=True)
    for (dataset, embedder), group in counts.group_by("dataset", "embedder_label", maintain_order=True):
        missed += [[dataset, embedder, ", ".join(gaps)]] if (gaps := gaps_of(group.to_dicts())) else []
    left_out = []
    for run in runs.to_dicts():
        left_out += [
            [run["suite"], f"skipped the {each['kind']} {each['name']}", each["reason"]]
            for each in json.loads(run["skipped"])
        ]
        left_out += [
            [run["suite"], counted(count, "impossible cell"), reason]
            for reason, count in json.loads(run["impossible"]).items()
        ]
        left_out += [[run["suite"], "warning", warning] for warning in json.loads(run["warnings"])]
        left_out += [[run["suite"], f"the run {run['run_id']} failed", run["error"]]] if run["error"] else []
    return [
        *_table("What the embedders missed", ["dataset", "embedder", "at worst"], missed),
        *_table("What was skipped, and warnings", ["suite", "what", "why"], left_out),
    ]


def _inputs(runs: pl.DataFrame) -> list[dict[str, Any]]:
    return [
        each
        for column in ("data", "models")
        for text in runs[column]
        for each in json.loads(text)
        if "checksum" in each
    ]


def provenance(runs: pl.DataFrame) -> list[TextTable]:
    records = [
        [
            run["run_id"],
            run["suite"],
            f"{run['finished']:%Y-%m-%d %H:%M} UTC",
            run["status"],
            f"{run['n_cells']:,}",
            run["seeds"],
        ]
        for run in runs.to_dicts()
    ]
    inputs = [
        [each["entry"], each["checksum"][:16], each["revision"] or "", each.get("licence", "")]
        for each in _inputs(runs)
    ]
    versions: dict[str, dict[str, None]] = {}
    for text in runs["packages"]:
        for name, version in json.loads(text).items():
            versions.setdefault(name, {}).update({version: None} if version else {})
    software = "; ".join(f"{name} {' and '.join(found)}" for name, found in versions.items() if found)
    return [
        *_table("Runs", ["run", "suite", "finished", "status", "cells", "seeds"], records),
        *_table("Data and models", ["name", "checksum", "revision", "licence"], inputs),
        *_table("Software", ["versions"], [[software]] if software else []),
    ]


def citations(runs: pl.DataFrame) -> list[str]:
    return list(dict.fromkeys([*ARTICLES, *(each["citation"] for each in _inputs(runs) if "citation" in each)]))


@dataclass(frozen=True)
class Drawn:
    name: str
    title: str
    caption: str
    inches: float  # across
    files: dict[str, bytes]  # by format


def drawings(
    answers: Sequence[Answer], scores: pl.DataFrame, with_subsets: pl.DataFrame, runs: pl.DataFrame
) -> list[Callable[[], list[Drawn]]]:
    """`scores` has the pooled rows of every metric."""
    scores = scores.filter(~IS_SCRAMBLED)
    main = scores.filter("is_main").drop_nulls("value")
    changes = [(each.rows[0]["dataset"], each.rows[0]["metric"], each.standing.changes) for each in answers]
    changed = [axis for axis in AXES if any(change.axis == axis for *_, found in changes for change in found)]
    return [
        partial(_draw, "maps", "frontiers", with_subsets, runs),
        partial(_draw, "charts", "best_of_each", main, "embedder"),
        *(partial(_draw, "charts", "changes_of", changes, axis) for axis in changed),
        *([partial(_draw, "charts", "as_in_the_article", main)] if published_figures(runs) else []),
        partial(_draw, "charts", "scatter", main, [each.best for each in answers if each.best]),
        partial(_draw, "maps", "heat_maps", scores),
    ]


def _draw(module: str, function: str, *given: object) -> list[Drawn]:
    from icds_core.reports.charts import styled

    with styled():
        charts = list(getattr(import_module(f"{__package__}.{module}"), function)(*given))
    return [
        Drawn(each.name, each.title, each.caption, float(each.figure.get_figwidth()), each.files()) for each in charts
    ]
