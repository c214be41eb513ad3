"""Scores as tables for people to read."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from icds_core.datasets.dataset import POOLED
from icds_core.errors import counted
from icds_core.results.text_table import TextTable, as_figure

_DEFAULT_OPTIONS = {
    "layer": "last",
    "words": "pieces",
    "lowercase": True,
    "punctuation": "keep",
    "unknown": "skip",
    "empty_texts": "zero",
}
METRIC_TITLES = {"pearson": "Pearson", "spearman": "Spearman", "harmonic_mean": "harmonic", "roc_auc": "ROC-AUC"}

Row = Mapping[str, Any]


def embedder_label(row: Row) -> str:
    """The embedder with those of its options that are not the default."""
    options = json.loads(row["options"])
    shown = [
        f"{name}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for name, value in options.items()
        if name not in ("beta", "parser_model") and value != _DEFAULT_OPTIONS.get(name)
    ]
    return " ".join([row["embedder"], *shown])


def composition_label(row: Row) -> str:
    return f"λ={row['lambda']:g} μ={row['mu']:g}" if row["composition"] == "lambda_mu" else str(row["composition"])


def similarity_label(row: Row) -> str:
    if json.loads(row["options"]).get("beta") == "per_group":
        return "icm β per group"
    return str(row["similarity"]) if row["beta"] is None else f"icm β={row['beta']:.3g}"


def _tree_label(row: Row) -> str:
    parser = f"({row['parser']})" if row["parser"] else None
    return " ".join(filter(None, (row["structure"], row["direction"], parser))) or "-"


def leaderboards(scores: pl.DataFrame, *, top: int | None, subsets: bool = False) -> Iterator[TextTable]:
    """A table for each dataset, the best first. Past the `top` rows, each other embedder's best is still shown."""
    chosen = scores if subsets else scores.filter(subset=POOLED)
    for (dataset, subset), table in chosen.group_by("dataset", "subset", maintain_order=True):
        metrics = table["metric"].unique(maintain_order=True).to_list()
        values = {
            (config, metric): value for config, metric, value in table.select("config_id", "metric", "value").rows()
        }
        ranked = table.filter(metric=metrics[0]).sort("value", descending=True, nulls_last=True, maintain_order=True)
        rows, seen = [], set()
        for rank, row in enumerate(ranked.iter_rows(named=True), 1):
            embedder = embedder_label(row)
            if top is None or rank <= top or embedder not in seen:
                labels = [str(rank), embedder, composition_label(row), _tree_label(row), similarity_label(row)]
                rows.append(
                    [*labels, *(as_figure(values[row["config_id"], metric]) for metric in metrics), f"{row['n']:,}"]
                )
            seen.add(embedder)
        pooled = scores.filter(dataset=dataset)["subset"].n_unique() > 1
        title = (
            f"{dataset}, subset {subset}"
            if subset != POOLED
            else f"{dataset}, all subsets pooled"
            if pooled
            else str(dataset)
        )
        if len(rows) < ranked.height:
            title += f": the best of {ranked.height:,} configurations, ranked on these same pairs"
        columns = [
            "#",
            "embedder",
            "composition",
            "structure",
            "similarity",
            *(METRIC_TITLES[name] for name in metrics),
            "n",
        ]
        yield TextTable(title, columns, rows, _notes(table, ranked) if subset == POOLED else _flags(table))


def _notes(table: pl.DataFrame, ranked: pl.DataFrame) -> list[str]:
    notes = (
        [f"Left out of the source, with no score: {counted(unscored, 'pair')}."]
        if (unscored := ranked["n_unscored"][0])
        else []
    )
    by_embedder: dict[str, list[Row]] = {}
    for row in ranked.iter_rows(named=True):
        by_embedder.setdefault(embedder_label(row), []).append(row)
    for embedder, rows in by_embedder.items():
        if gaps := _gaps(rows):
            notes.append(f"{embedder}: {', '.join(gaps)}.")
    return notes + _flags(table)


def _gaps(rows: list[Row]) -> list[str]:
    """What an embedder missed. Its configurations may cut texts differently, so the worst is given."""
    dropped = json.loads(rows[0]["options"])["empty_texts"] == "drop"
    gaps = []
    for column, words in (
        ("n_unknown_tokens", "of {n_tokens:,} tokens unknown"),
        ("n_filtered_tokens", "of {n_tokens:,} tokens filtered out"),
        ("n_truncated_texts", "of the texts truncated"),
        (
            "n_empty_pairs",
            "of the pairs with no known word in a text, " + ("dropped" if dropped else "scored as the zero vector"),
        ),
    ):
        worst = max(rows, key=lambda row: row[column])
        if worst[column]:
            varies = any(row[column] != worst[column] for row in rows)
            gaps.append(f"{'up to ' if varies else ''}{worst[column]:,} {words.format(**worst)}")
    return gaps


def _flags(table: pl.DataFrame) -> list[str]:
    flags = pl.concat(
        [
            table.select("config_id", flag=pl.lit("a score is null: ") + pl.col("null_reason")),
            table.select("config_id", flag=pl.col("note").str.extract(r"(outside \(1, 2\))").str.replace("^", "β is ")),
            table.select("config_id", flag=pl.col("note").str.extract("(Pearson and Spearman.*)")),
        ]
    )
    counts = flags.drop_nulls().group_by("flag", maintain_order=True).agg(pl.col("config_id").n_unique())
    return [f"In {counted(count, 'configuration')}, {flag}." for flag, count in counts.rows()]
