"""The report's tables, as plain values for its template."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from icds_core.base.errors import counted
from icds_core.base.text_table import TextTable
from icds_core.results.controls import control_tables
from icds_core.results.evidence import Evidence
from icds_core.results.formats import as_text_table
from icds_core.results.leaderboard import gaps_of
from icds_core.results.overview import overview, recorded_tables
from icds_core.results.published import PublishedFigure, published_tables
from icds_core.results.selection import FIGURE
from icds_core.results.tables import scan
from icds_core.stats.names import PairedTest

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
    return [as_text_table(overview(table, rows, None), 3, False) for table, rows in found if rows.height]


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
