"""The sections of the report."""

import json
import re
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from icds_core.base.arrays import distinct
from icds_core.base.errors import plural
from icds_core.base.text_table import TextTable, as_figure, as_interval
from icds_core.catalog.entries import load_catalog
from icds_core.datasets.dataset import POOLED
from icds_core.reports.answer import Answer
from icds_core.reports.citations import to_cite
from icds_core.reports.controls import control_tables
from icds_core.reports.latex import as_latex
from icds_core.reports.leaderboard import DIFFERENT_PAIRS, beside, change_cells, gaps_of, other_columns, williams_of
from icds_core.reports.overview import overview, published_figures, published_tables, suite_tables
from icds_core.reports.paper_table import AXIS_TITLES, WILLIAMS_NOTE
from icds_core.reports.ranking import is_chosen
from icds_core.results.caveats import caveat_legend, caveat_mark, caveat_words
from icds_core.results.labels import AXES, GIVEN_TREES, interval_notes, is_baseline, on_different_pairs, setup_label
from icds_core.results.selection import FIGURE
from icds_core.results.tables import IMPORTED, Evidence, Results, Row
from icds_core.stats.metrics import column_title, counted_by, metric_title
from icds_core.stats.names import AGREEMENT, INTERVAL_NOTE, PairedTest, described_test, method_of

MOST_ROWS = 200  # of any table but the leaderboard
_CHANGES_NOTE = (
    "Each row compares systems that differ only in what it names, under the cosine if that was run, and gives the "
    "median over the settings. A change is clear if its interval leaves out zero. The intervals are not corrected for "
    "their number, so a change can be clear where the leaderboard has a tie."
)


def heading(answer: Answer) -> str:
    return f"{answer.dataset}: {plural(max(row['n'] for row in answer.rows), counted_by(answer.metric))}"


def changes(answer: Answer) -> TextTable:
    rows = [
        [
            *change_cells(each),
            f"{each.helps:,}/{each.settings:,}",
            *(f"{end:+z.3f}" * (each.settings > 1) for end in (each.least, each.most)),
        ]
        for each in answer.ranking.changes
    ]
    columns = ["changing", "from → to", "moves the score", "95% interval", "helps in settings", "at worst", "at best"]
    title = f"What changing one choice does to {column_title(answer.metric)} on {answer.dataset}"
    return TextTable(title, columns, rows, [_CHANGES_NOTE], caption=f"{title}.")


def board(answer: Answer, scores: pl.DataFrame, runs: pl.DataFrame) -> dict[str, Any]:
    """By column, with the labels numbered, which keeps ten thousand rows small. `scores` has all its rows."""
    entrants = answer.ranking.entrants
    rows = [answer.by_id[name] for each in entrants for name in each.ids]
    others, scores = other_columns(scores, rows[0]), scores.filter(subset=POOLED)
    metric, main, test = answer.metric, scores.filter("is_main"), paired_test(scores, runs)
    williams = list(map(williams_of, entrants))
    notes = [
        *caveat_legend(row for each in (answer.by_id, *others.values()) for row in each.values()),
        answer.constants,
        " ".join([*interval_notes(main), f"Tests: {described_test(test, metric)}.", *[WILLIAMS_NOTE] * any(williams)]),
    ]
    if on_different_pairs(main):
        notes.append(DIFFERENT_PAIRS)
    if (agreement := scores.filter(metric=AGREEMENT).drop_nulls("value").sort("n_empty_pairs")).height:
        raters = plural(agreement["n"][0], "rater")
        notes.append(f"Agreement of {raters}, each with the others: {agreement['value'][0]:.3f}.")
    untested = Counter(each.untested for each in entrants[1:] if each.untested)
    notes += [f"Not tested against the best: {plural(count, 'system')} ({why})." for why, count in untested.items()]
    return {
        "dataset": answer.dataset,
        "quoted": [shlex.quote(answer.dataset), json.dumps(answer.dataset, ensure_ascii=False)],
        "metric": column_title(metric),
        "notes": list(filter(None, notes)),
        "axes": [
            {"name": AXIS_TITLES[axis], "names_it": axis in answer.axes}
            | _number_labels([setup_label(row, [axis]) for row in rows])
            for axis in AXES
        ],
        "names": {
            at: row["label"] or answer.name(row) for at, row in enumerate(rows) if row["label"] or is_baseline(row)
        },
        "sizes": [len(each.ids) for each in entrants],
        "marks": [each.mark for each in entrants],
        "untested": _number_labels([each.untested for each in entrants]),
        "behind": [
            f"{each.behind[0]:z.4f} {as_interval(*each.behind[1:])}" if each.behind else "" for each in entrants
        ],
        "id": [row["config_id"][:8] for row in rows],
        "setup": [row["setup"] for row in rows],
        "but_parser": [row["but_parser"] for row in rows],
        "given_trees": [at for at, row in enumerate(rows) if row["parser"] in GIVEN_TREES],
        "value": [as_figure(row["value"]) for row in rows],
        "caveat": _number_labels(list(map(caveat_mark, rows))),
        "thin": [at for at, row in enumerate(rows) if row["is_thin"]],
        "williams": williams if any(williams) else None,
        "interval": [as_interval(row["ci_low"], row["ci_high"]) for row in rows],
        "others": [
            {"name": metric_title(name), "values": [beside(column, row) for row in rows]}
            for name, column in others.items()
        ],
        "n": _number_labels([f"{row['n']:,}" for row in rows]),
        "remark": _number_labels(list(map(_remark, rows))),
        "imported": [at for at, row in enumerate(rows) if row["composition"] == IMPORTED],
    }


def _number_labels(texts: list[str]) -> dict[str, Any]:
    labels, codes = distinct(texts)
    return {"labels": labels, "codes": codes.tolist()}


def _remark(row: Row) -> str:
    interval = INTERVAL_NOTE + method_of(row["ci_unit"], [row["ci_widening"]])  # said once, under the table
    flags = (row["note"] or "").removeprefix(caveat_words(row)).removesuffix(interval).strip("; ")
    chosen = row["selection"] if is_chosen(row) and not row["is_control"] else None
    return "; ".join(filter(None, ("a control" * row["is_control"], row["null_reason"], flags, chosen)))


def paired_test(scores: pl.DataFrame, runs: pl.DataFrame) -> PairedTest:
    """The one asked for by the latest suite that wrote some of the scores."""
    settings = runs.filter(pl.col("run_id").is_in(scores["run_id"].implode()))["settings"]
    asked = json.loads(settings[-1]).get("test") if len(settings) else None
    return asked if asked in ("williams", "both") else "bootstrap"


def for_paper(table: TextTable, figures: str, narrowed: str) -> str:
    """As LaTeX, with the context that the page gives it: its datasets and metrics, and its conditions."""
    caption = table.caption or f"{table.title}. From a report on {figures}."
    label = re.sub("[^a-z0-9]+", "-", table.title.lower()).strip("-")
    return as_latex(replace(table, caption=" ".join([caption, *table.lead, narrowed]).strip()), f"tab:{label}") + "\n"


def overviews(scores: pl.DataFrame, runs: pl.DataFrame) -> list[TextTable]:
    """The tables of the suites that have one."""
    found = [(table, table.rows_of(scores)) for table in suite_tables(runs).values()]
    return [overview(table, rows, None) for table, rows in found if rows.height]


def controls(main: pl.DataFrame, scores: pl.DataFrame, runs: pl.DataFrame) -> list[TextTable]:
    """On the figures of the suites' tables, and on every other dataset's main one."""
    in_tables = [table.rows_of(scores) for table in suite_tables(runs).values()]
    others = main.filter(~pl.col("dataset").is_in([name for rows in in_tables for name in rows["dataset"].unique()]))
    rows = pl.concat([*in_tables, others], how="diagonal").unique(["setup", *FIGURE], maintain_order=True)
    return control_tables(rows, paired_test(main, runs), Evidence())


def published(results: Results, runs: pl.DataFrame) -> list[TextTable]:
    """For the latest run of each suite that has published figures, that run's own scores."""
    latest = runs.filter(status="completed").unique("suite", keep="last", maintain_order=True)
    return [
        table
        for run in latest.iter_slices(1)
        if (figures := published_figures(run))
        for table in published_tables(figures, results.scan("history").filter(run_id=run["run_id"][0]).collect())
    ]


def _table(title: str, columns: list[str], rows: list[list[str]]) -> list[TextTable]:
    rows = [list(row) for row in dict.fromkeys(map(tuple, rows))]
    notes = [f"The first {MOST_ROWS} of {len(rows):,} rows; the tables have them all."] if len(rows) > MOST_ROWS else []
    return [TextTable(title, columns, rows[:MOST_ROWS], notes)] if rows else []


def coverage(main: pl.DataFrame, runs: pl.DataFrame) -> list[TextTable]:
    missed = [
        [dataset, "any", f"{plural(count, 'pair')} of the source with no score, left out"]
        for dataset, count in main.select("dataset", "n_unscored").unique(maintain_order=True).rows()
        if count
    ]
    counts = main.select("dataset", "embedder_label", "options", "similarity", "^n_.*$").unique(maintain_order=True)
    for (dataset, embedder), group in counts.group_by("dataset", "embedder_label", maintain_order=True):
        missed += [[dataset, embedder, ", ".join(gaps)]] if (gaps := gaps_of(group.to_dicts())) else []
    left_out = []
    for run in runs.to_dicts():
        found = [(f"skipped the {each['kind']} {each['name']}", each["reason"]) for each in json.loads(run["skipped"])]
        found += [(plural(count, "impossible cell"), why) for why, count in json.loads(run["impossible"]).items()]
        found += [("warning", warning) for warning in json.loads(run["warnings"])]
        found += [(f"the run {run['run_id']} failed", run["error"])] if run["error"] else []
        left_out += [[run["suite"], *each] for each in found]
    return [
        *_table("What the embedders missed", ["dataset", "embedder", "at worst"], missed),
        *_table("What was skipped, and warnings", ["suite", "what", "why"], left_out),
    ]


def _inputs(runs: pl.DataFrame) -> list[dict[str, Any]]:
    return [each for text in (*runs["data"], *runs["models"]) for each in json.loads(text) if "checksum" in each]


def provenance(runs: pl.DataFrame) -> list[TextTable]:
    facts = runs.select("run_id", "suite", "finished", "status", "n_cells", "seeds").rows()
    records = [
        [run, suite, f"{finished:%Y-%m-%d %H:%M} UTC", status, f"{cells:,}", seeds]
        for run, suite, finished, status, cells, seeds in facts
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
    return to_cite(each["citation"] for each in _inputs(runs) if "citation" in each)


def terms(main: pl.DataFrame) -> dict[str, str]:
    """With the catalog's descriptions of those datasets and embedders that it has, and the parsers' names."""
    glossary, catalog = yaml.safe_load(Path(__file__).with_name("terms.yaml").read_bytes()), load_catalog().listed
    meanings: dict[str, str] = glossary["terms"]
    for name in filter(catalog.__contains__, [*main["dataset"].unique().sort(), *main["embedder"].unique().sort()]):
        kinds = (text for start, text in glossary["datasets"].items() if name.startswith(start))
        meanings[name] = " ".join([f"{catalog[name].entry.description}.", *kinds])
    parsers = main.select("parser", "parser_label").filter(pl.col("parser_label") != "").unique().sort("parser_label")
    for kind, label in parsers.rows():  # the composition `roles` keeps that word, so each also stands under parser=
        meanings[f"parser={label}"] = glossary["parsers"].get(kind, glossary["parsers"]["other"])
        meanings.setdefault(label, meanings[f"parser={label}"])
    return meanings
