"""Scores as tables for people to read."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from icds_core.base.errors import counted
from icds_core.base.text_table import TextTable, as_figure, as_interval
from icds_core.datasets.dataset import POOLED
from icds_core.results.labels import (
    composition_label,
    embedder_label,
    having,
    interval_notes,
    on_different_pairs,
    similarity_label,
    transform_label,
)
from icds_core.results.tables import Row
from icds_core.stats.metrics.registry import column_title, counted_by, is_plain_score
from icds_core.stats.names import AGREEMENT, NO_FREQUENCY, OF_DATASETS, ON_RATINGS

Presets = Mapping[str, Row]  # the options that each catalog name stands for


def embedder_of(row: Row, presets: Presets) -> str:
    return embedder_label(row["embedder"], json.loads(row["options"]), presets.get(row["embedder"], {}))


def _similarity(row: Row) -> str:
    """With the β that was estimated."""
    return (
        f"icm β={row['beta']:.3g}"
        if similarity_label(row) == "icm" and row["beta"] is not None
        else similarity_label(row)
    )


def _tree_label(row: Row, with_model: bool) -> str:
    tree = f"{row['structure']} {row['direction']}" if row["structure"] else row["direction"] or "-"
    parser = (with_model and json.loads(row["options"]).get("parser_model")) or row["parser"]
    return f"{tree} ({parser})" if parser else tree


def leaderboards(scores: pl.DataFrame, presets: Presets, *, top: int | None, subsets: bool) -> Iterator[TextTable]:
    for (dataset,), whole in scores.group_by("dataset", maintain_order=True):
        for (subset,), table in whole.group_by("subset", maintain_order=True):
            if subset != POOLED and subsets:
                yield _leaderboard(f"{dataset}, subset {subset}", table, presets, top)
            elif subset == POOLED:
                pooled = ", all subsets pooled" if table.height < whole.height else ""
                yield _leaderboard(f"{dataset}{pooled}", table, presets, top)


def _leaderboard(name: str, table: pl.DataFrame, presets: Presets, top: int | None) -> TextTable:
    """The best first. Past the `top` rows, each other embedder's best is still shown."""
    found = table["metric"].unique(maintain_order=True).to_list()
    metrics = [metric for metric in found if is_plain_score(metric) or metric == found[0] + ON_RATINGS]
    values = {(config, metric): value for config, metric, value in table.select("config_id", "metric", "value").rows()}
    ranked = table.filter(metric=metrics[0]).sort("value", descending=True, nulls_last=True, maintain_order=True)
    models = {
        (parser, json.loads(options).get("parser_model"))
        for parser, options in ranked.select("parser", "options").rows()
    }
    with_model, one_n = len(models) > ranked["parser"].n_unique(), ranked["n"].n_unique() == 1
    readout = ["read-out"] if (ranked["readout"] != "text").any() else []
    transform = ["transform"] if ranked["transform"].count() else []
    by_embedder: dict[str, list[Row]] = {}
    rows, shown = [], []
    for rank, row in enumerate(ranked.iter_rows(named=True), 1):
        embedder = embedder_of(row, presets)
        if top is None or rank <= top or embedder not in by_embedder:
            labels = [
                embedder,
                *([transform_label(row) or "-"] if transform else []),
                composition_label(row) or "-",
                _tree_label(row, with_model),
            ]
            labels += [*([row["readout"]] if readout else []), _similarity(row)]
            figures = [as_figure(values.get((row["config_id"], metric))) for metric in metrics]
            figures.insert(1, as_interval(row["ci_low"], row["ci_high"]))
            rows.append([str(rank), *labels, *figures, *([] if one_n else [f"{row['n']:,}"])])
            shown.append(row["config_id"])
        by_embedder.setdefault(embedder, []).append(row)
    titles = ["on ratings" if metric.endswith(ON_RATINGS) else column_title(metric) for metric in metrics]
    notes = [*interval_notes(ranked.filter(pl.col("config_id").is_in(shown))), *_rater_notes(table, metrics[0])]
    if how := re.search(f"the [^;]*{OF_DATASETS}", ranked["note"].drop_nulls().str.join(";")[0]):
        notes.insert(0, f"Each score is {how[0]}.")
    if len(rows) < ranked.height:
        others = ", then other embedders' best" if len(rows) > (top or 0) else ""
        notes.append(f"The top {top} of {ranked.height:,} by {titles[0]} on these same pairs{others}.")
    if on_different_pairs(ranked):
        notes.append("These rows were scored on different pairs (see n), so their figures are not comparable.")
    if unscored := ranked["n_unscored"][0]:
        notes.append(f"Left out of the source, with no score: {counted(unscored, 'pair')}.")
    if ranked["subset"][0] == POOLED:
        notes += [
            f"{embedder}: {', '.join(gaps)}."
            for embedder, its_rows in by_embedder.items()
            if (gaps := gaps_of(its_rows))
        ]
    columns = [
        "#",
        "embedder",
        *transform,
        "composition",
        "structure",
        *readout,
        "similarity",
        titles[0],
        "95% interval",
        *titles[1:],
        *([] if one_n else ["n"]),
    ]
    title = f"{name}: {counted(ranked['n'][0], counted_by(metrics[0]))}" if one_n else name
    return TextTable(title, columns, rows, notes + _flags(table, shown), expendable=(*titles[2:0:-1], *titles[3:]))


def _rater_notes(table: pl.DataFrame, main: str) -> list[str]:
    if AGREEMENT not in table["metric"]:
        return []
    ratings = max(table.filter(metric=main + ON_RATINGS)["n"])
    agreement = table.filter(metric=AGREEMENT).sort("n_empty_pairs").row(0, named=True)
    return [
        f"Scores are on each pair's mean rating; `on ratings` is {column_title(main)} on the {ratings:,} single ones.",
        f"Agreement of {counted(agreement['n'], 'rater')}, each with the others' mean (Spearman): "
        f"{as_figure(agreement['value'])}.",
    ]


def gaps_of(rows: Sequence[Row]) -> list[str]:
    """What an embedder missed. Its configurations may cut texts differently, so the worst is given."""
    if rows[0]["n_tokens"] is None:  # imported
        return [f"no prediction for {counted(rows[0]['n_empty_pairs'], 'pair')}"] if rows[0]["n_empty_pairs"] else []
    dropped = json.loads(rows[0]["options"])["empty_texts"] == "drop"
    gaps = []
    for column, words in (
        ("n_unknown_tokens", "of {n_tokens:,} tokens unknown"),
        ("n_filtered_tokens", "of {n_tokens:,} tokens filtered out"),
        ("n_collapsed_pairs", "of the pairs with a text whose words compose to the zero vector"),
        ("n_truncated_texts", "of the texts truncated"),
        ("n_backed_off_texts", "of the texts backed off from a slot that the corpus never fills"),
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


def _flags(table: pl.DataFrame, shown: list[str]) -> list[str]:
    """Null scores are counted wherever they rank; other flags only on the rows shown."""
    note = pl.when(pl.col("config_id").is_in(shown)).then("note")
    kinds = (
        pl.lit("the score is null: ") + pl.col("null_reason"),
        note.str.extract(r"((?:too few independent|every resample)[^;]*)"),
        pl.when(note.str.contains("outside", literal=True)).then(pl.lit("β is outside (1, 2)")),
        note.str.extract(f"([0-9,]+ {NO_FREQUENCY})"),
        pl.when(note.str.contains("sign", literal=True)).then(
            pl.lit("`harmonic` is a plain mean, as the signs differ")
        ),
    )
    flags = pl.concat(
        table.filter(having(table, is_plain_score)).select("config_id", flag=kind) for kind in kinds
    ).drop_nulls()
    counts = flags.group_by("flag", maintain_order=True).agg(pl.col("config_id").n_unique())
    return [f"In {counted(count, 'row')}, {flag}." for flag, count in counts.rows()]
