"""A dataset's answer, as plain values for the page. Figures are rounded here, once, as the terminal rounds them."""

import json
import shlex
from typing import Any

import polars as pl

from icds_core.base.errors import counted
from icds_core.base.text_table import as_figure, as_interval
from icds_core.results.answer.sentences import AXIS_TITLES, Answer
from icds_core.results.answer.standing import is_chosen
from icds_core.results.labels import AXES, interval_notes, is_baseline, on_different_pairs, setup_label
from icds_core.results.tables import Row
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
