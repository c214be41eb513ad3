"""The report's tables, as plain values for its template."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from icds_core.errors import counted
from icds_core.results.comparison import against_best
from icds_core.results.labels import AXES, label_of, on_different_pairs, setup_label, varying_axes
from icds_core.results.leaderboard import gaps_of
from icds_core.results.published import published_tables
from icds_core.results.tables import scan
from icds_core.results.text_table import TextTable
from icds_core.stats.names import AGREEMENT, IN_BOUND, METRIC_TITLES, metric_title
from icds_core.suite import PublishedFigure

MOST_TESTED = 20  # rows of a leaderboard that are tested against the best
RESAMPLES = 2_000
MOST_ROWS = 200  # of any other table
ARTICLES = (
    "Amigó, Ariza-Casabona, Fresno and Martí (2022). Information Theory-based Compositional Distributional Semantics. "
    "Computational Linguistics 48(4). doi:10.1162/coli_a_00454",
    "Gamallo, de Prada Corral and Garcia (2021). Comparing Dependency-based Compositional Models with Contextualized "
    "Word Embeddings. ICAART. doi:10.5220/0010391812581265",
)


def leaderboard(scores: pl.DataFrame) -> dict[str, Any]:
    """One dataset's pooled rows, by column. Labels are numbered, which keeps ten thousand rows small."""
    main = scores.filter("is_main").sort("value", descending=True, nulls_last=True, maintain_order=True)
    axes = varying_axes(main) or ["embedder"]
    first = main.row(0, named=True)
    labels = {axis: main[label_of(axis)].unique(maintain_order=True) for axis in axes}
    tested = against_best(main.drop_nulls("value").head(MOST_TESTED).to_dicts(), RESAMPLES)
    others = [name for name in scores["metric"].unique(maintain_order=True) if name not in (first["metric"], AGREEMENT)]
    others = [name for name in others if name in (*METRIC_TITLES, IN_BOUND) or name.startswith(first["metric"])]

    def values_of(metric: str) -> list[float | None]:
        own = main.select("config_id").join(
            scores.filter(metric=metric), on="config_id", how="left", maintain_order="left"
        )
        return own["value"].round(4).to_list()

    facts = [f"{axis} {first[label_of(axis)]}" for axis in AXES if axis not in axes and setup_label(first, [axis])]
    notes = [f"For all rows: {', '.join(facts)}."] if facts else []
    if on_different_pairs(main):
        notes.append("These rows were scored on different pairs (see n), so their figures are not comparable.")
    if (agreement := scores.filter(metric=AGREEMENT).drop_nulls("value").sort("n_empty_pairs")).height:
        notes.append(
            f"Agreement of {counted(agreement['n'][0], 'rater')}, each with the others: {agreement['value'][0]:.3f}."
        )
    return {
        "dataset": first["dataset"],
        "metric": metric_title(first["metric"]),
        "notes": notes,
        "axes": [
            {
                "name": axis,
                "labels": own.to_list(),
                "codes": main[label_of(axis)].replace_strict(own, range(len(own)), return_dtype=pl.Int32).to_list(),
            }
            for axis, own in labels.items()
        ],
        "others": [{"name": metric_title(name), "values": values_of(name)} for name in others],
        "worse": tested,
        **main.select(
            pl.col("value", "ci_low", "ci_high").round(4),
            "n",
            rank=pl.col("value").round(6).rank("min", descending=True),
            id=pl.col("config_id").str.head(8),
            remark=pl.concat_str("null_reason", "note", "selection", separator="; ", ignore_nulls=True),
        ).to_dict(as_series=False),
    }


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
    for (dataset, embedder), own in counts.group_by("dataset", "embedder_label", maintain_order=True):
        missed += [[dataset, embedder, ", ".join(gaps)]] if (gaps := gaps_of(own.to_dicts())) else []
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
    software = "; ".join(f"{name} {' and '.join(own)}" for name, own in versions.items() if own)
    return [
        *_table("Runs", ["run", "suite", "finished", "status", "cells", "seeds"], records),
        *_table("Data and models", ["name", "checksum", "revision", "licence"], inputs),
        *_table("Software", ["versions"], [[software]] if software else []),
    ]


def citations(runs: pl.DataFrame) -> list[str]:
    return list(dict.fromkeys([*ARTICLES, *(each["citation"] for each in _inputs(runs) if "citation" in each)]))
