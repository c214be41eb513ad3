"""A table of scores with its caption, for a paper."""

import json
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from icds_core.algebra.similarity import MEASURES
from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.text_table import Score, TextTable
from icds_core.datasets.dataset import POOLED
from icds_core.results.caveats import CHOICE, best_first, caveat_legend, caveat_mark
from icds_core.results.comparison import Comparer, Comparison, with_holm
from icds_core.results.filters import one_setup
from icds_core.results.labels import (
    AXES,
    BY_SUBSET,
    add_label_columns,
    label_of,
    on_different_pairs,
    setup_label,
    usual_parser,
    varying_axes,
)
from icds_core.results.selection import FIGURE, ON_TEST
from icds_core.results.tables import SCORES, Row
from icds_core.stats.metrics import METRICS, column_title, metric_title, without_ending
from icds_core.stats.names import AGREEMENT, PairedTest, described_test

MOST_TESTED = 50  # rows of one figure that are tested against the best
_TOP_IS_A_CHOICE = "a choice made on the test data, and so optimistic"
WILLIAMS = "Williams t"
WILLIAMS_NOTE = (
    "Williams's t, against the same rival, is the 2022 article's test. It takes the pairs to be independent and "
    "normal, and no mark rests on it."
)
AXIS_TITLES = {axis: axis for axis in AXES} | {"readout": "read-out"}
_COLUMNS = {"dataset": "dataset_label", "subset": "subset", "metric": "metric"} | {
    name: label_of(name) for name in AXES
}
# The defaults that move scores. A row's label names any other value, so these would go unsaid.
_DEFAULTS = {
    ("lowercase", "auto"): "a word is looked up as it is written before any other case is tried",
    ("punctuation", "keep"): "punctuation is kept",
    ("unknown", "skip"): "unknown words are skipped",
    ("empty_texts", "zero"): "a text with no known word is the zero vector",
    ("empty_texts", "lowest"): "an item that a measure cannot score gets the lowest score",
    ("layer", "last"): "a transformer gives its last layer",
    ("beta", "estimated"): "the β of ICM is estimated on each dataset's pairs",
}
_STARTS = {
    True: "Unless a system's name says otherwise",
    False: "In those systems that have such an option, and do not name it",
}


def listed(names: Collection[str], last: str = "and") -> str:
    *others, final = [*names] or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def figures_named(figures: Iterable[tuple[str, str]]) -> str:
    """Datasets with their metrics, for a caption."""
    return listed([f"{dataset} ({column_title(metric)})" for dataset, metric in dict.fromkeys(figures)])


def without_option(scores: pl.DataFrame, axis: str, option: str) -> pl.DataFrame:
    """With an axis labelled as if no row had the option, so that rows which differ in that alone are named alike."""

    def dropped(options: dict[str, object]) -> dict[str, object]:
        return {name: value for name, value in options.items() if name != option}

    options = {text: json.dumps(json.loads(text, object_hook=dropped)) for text in scores["options"].unique()}
    plain = scores.select(*SCORES, "folder").with_columns(pl.col("options").replace(options))
    return scores.with_columns(add_label_columns(plain)[label_of(axis)])


def _caption(scores: pl.DataFrame) -> str:
    def values(column: str) -> list[str]:
        return scores[column].drop_nulls().unique(maintain_order=True).to_list()

    endings = {"pearson": " correlation", "spearman": " correlation", "harmonic_mean": " of the correlations"}
    what = listed([metric_title(name) + endings.get(name, "") for name in values("metric")])
    what += " with the gold scores" * all(name in METRICS and METRICS[name].is_correlation for name in values("metric"))
    subset, *others = values("subset")
    where = "by subset" if others else "over all pairs" if subset == POOLED else f"in the subset {subset}"
    shared = [
        f"the {AXIS_TITLES[axis]} {label}"
        for axis in AXES
        if len(labels := values(label_of(axis))) == 1 and (label := labels[0]) and (axis, label) != ("readout", "text")
    ]
    sentences = [f"{what[0].upper()}{what[1:]} on {listed(values('dataset'))}, {where}."]
    sentences += [f"Every system has {listed(shared)}."] * bool(shared)
    return " ".join([*sentences, *option_notes(scores)])


def option_notes(scores: pl.DataFrame) -> list[str]:
    """An option that only some systems have, as a transformer has no lower-casing of ours, is said of those alone."""
    as_applied = pl.col("options").str.replace('"empty_texts": "zero"', '"empty_texts": "lowest"', literal=True)
    texts = scores.select(pl.when(pl.col("similarity").is_in(MEASURES)).then(as_applied).otherwise("options"))
    options, notes = list(map(json.loads, texts.to_series().drop_nulls().unique())), []
    for is_general, start in _STARTS.items():
        said = [
            words
            for (name, value), words in _DEFAULTS.items()
            if any(each.get(name) == value for each in options) and all(name in each for each in options) == is_general
        ]
        notes += [f"{start}, {listed(said)}."] * bool(said)
    return notes


def rank_scores(scores: pl.DataFrame, top: int | None) -> tuple[pl.DataFrame, list[str]]:
    """The best first within each figure, cut to the `top`."""
    scores = scores.with_row_index("place").with_columns(pl.col("place").min().over(FIGURE))
    scores = best_first(scores).sort("place", maintain_order=True).drop("place")
    kept = scores.filter(pl.int_range(pl.len()).over(FIGURE) < (top or scores.height))
    cut = f"The top {top} of each, {kept.height:,} of {scores.height:,} in all: {_TOP_IS_A_CHOICE}."
    return kept, [cut] if kept.height < scores.height else []


def marked_scores(
    scores: pl.DataFrame, marks: PairedTest | None, baseline: str | None = None
) -> tuple[list[Score], list[str]]:
    """`scores` is ranked. Each is tested against the best on the same data, or else against the named `baseline`."""
    figures, notes, untested, tests = [], [], dict[str, int](), dict[str, None]()
    bases = _baselines(scores, baseline) if baseline else {}
    for key, group in scores.partition_by(FIGURE, maintain_order=True, as_dict=True).items():
        rows, found = group.with_columns(on_test=CHOICE == ON_TEST).to_dicts(), dict[int, Comparison]()
        name, is_score = rows[0]["dataset_label"], rows[0]["metric"] != AGREEMENT
        rivals = sum(bool(baseline) or not row["is_thin"] for row in rows)
        if marks and is_score and rivals > 1:
            if not baseline or key in bases:
                found = _tests(rows, group["setup"].index_of(bases[key]["setup"]) if baseline else None, marks)
            found = {at: each for at, each in found.items() if baseline or _mark(each) != "‡"}  # on other pairs
            tests[described_test(marks, rows[0]["metric"])] = None
            untested[name] = untested.get(name, 0) + rivals - 1 - len(found)
        top = rows[0]["value"] if is_score and len(rows) > 1 else None
        for at, row in enumerate(rows):
            t = found[at].verdict.williams_t if marks == "both" and at in found else None
            remark = ", ".join(filter(None, (caveat_mark(row), None if t is None else f"t = {t:z.2f}")))
            score = row["value"], row["ci_low"], row["ci_high"], None if row["is_thin"] else top
            figures.append(Score(*score, _mark(found.get(at)), is_score and bool(row["on_test"]), remark))
            notes += [WILLIAMS_NOTE] * (t is not None)
        notes += caveat_legend(rows)
        if on_different_pairs(group):
            notes.append(f"{name}: the rows were scored on different pairs, so they are not comparable.")
    how = f"{' or '.join(tests)}; p < 0.05 after Holm's correction"
    names = dict.fromkeys(setup_label(row, varying_axes(scores) or AXES) for row in bases.values())
    rival = f"the baseline, {' or '.join(names)}," if baseline else "the best"
    if any(figure.mark for figure in figures):
        notes.append(f"† Worse{' and ‡ better' * bool(baseline)} than {rival} on the same data ({how}).")
    elif untested:
        relation = "differs significantly from" if baseline else "is significantly worse than"
        notes.append(f"No tested score {relation} {rival.rstrip(',')} ({how}).")
    if lacking := [f"{count:,} under {name}" for name, count in untested.items() if count]:
        notes.append(
            f"Not tested against the {'baseline' if baseline else 'best'}, and so unmarked: {', '.join(lacking)}."
        )
    if any(figure.chosen_on_test for figure in figures):
        notes.append("* The best of several settings, chosen on the test data, and so optimistic.")
    return figures, list(dict.fromkeys(notes))


def _baselines(scores: pl.DataFrame, selector: str) -> dict[tuple[object, ...], Row]:
    """By figure. Where each figure has its own best of an embedder, the baseline may be another system in each."""
    try:
        rows = one_setup(scores, selector).to_dicts()
    except IcdsError:
        rows = [one_setup(group, selector).row(0, named=True) for group in scores.partition_by(FIGURE)]
    return {tuple(row[name] for name in FIGURE): row for row in rows}


def _tests(rows: Sequence[Row], baseline: int | None, test: PairedTest) -> dict[int, Comparison]:
    """By place, for the rows that could be tested against the baseline, or else against the first."""
    if without_ending(rows[0]["metric"]) not in METRICS or rows[0].get("dataset_id") is None:
        return {}
    rival = baseline or 0
    others = [at for at, row in enumerate(rows) if at != rival and not (baseline is None and row["is_thin"])]
    others = others[: MOST_TESTED - 1]
    comparer = Comparer([rows[at] for at in (rival, *others)], test)
    tests = with_holm([comparer.compare(0, at + 1) for at in range(len(others))])
    return {at: each for at, each in zip(others, tests, strict=True) if each.differs is not None}


def _mark(test: Comparison | None) -> str:
    return "" if not (test and test.differs) else "†" if (test.difference or 0) > 0 else "‡"


def _text(row: Row, name: str) -> str:
    return (
        metric_title(row["metric"])
        if name == "metric"
        else row[_COLUMNS.get(name, name)] or "none" * (name == "transform")
    )


def _title(row: Row, constant: Sequence[str]) -> str:
    texts = {name: _text(row, name) for name in sorted(constant, key=lambda name: name != "subset")}
    parts = [
        text if name in ("dataset", "metric") else f"{AXIS_TITLES.get(name, name)} {text}"
        for name, text in texts.items()
        if text
    ]
    plainer = {f"subset {POOLED}": "All pairs pooled", "read-out text": "", "transform none": ""}
    return "; ".join(filter(None, (plainer.get(part, part) for part in parts)))


def paper_table(
    scores: pl.DataFrame,
    *,
    pivot: str | None,
    rows_by: Sequence[str] | None,
    top: int | None,
    marks: PairedTest | None,
    baseline: str | None,
) -> TextTable:
    """`scores` is ranked. A pivot keeps its `top` rows, which the axes `rows_by` name; by default, all that vary.

    `marks` is the test of each score against the best, or against the `baseline`, if any.
    """
    if pivot is not None and pivot not in _COLUMNS:
        raise unknown_name("pivot", pivot, _COLUMNS)
    (cells, notes), caption = marked_scores(scores, marks, baseline), _caption(scores)
    if pivot == "dataset" and not scores.filter(~BY_SUBSET, pl.col("subset") != POOLED).height:  # a column for each
        named = pl.concat_str("dataset_label", pl.col("subset").replace(POOLED, None), separator=" ", ignore_nulls=True)
        scores = scores.with_columns(
            dataset_label=named, subset=pl.lit(POOLED if set(scores["subset"]) == {POOLED} else "")
        )
    if pivot == "dataset" and (own := scores.filter(usual_parser() != pl.col("parser_label"))["dataset"]).len():
        notes.append(f"On {listed(own.unique(maintain_order=True).to_list())}, the set's own trees replace the parser.")
        scores = scores.with_columns(usual_parser())
    varying = [name for name, column in _COLUMNS.items() if scores[column].n_unique() > 1]
    title = _title(scores.row(0, named=True), [name for name in _COLUMNS if name not in varying])
    if pivot not in AXES and rows_by is None and scores["label"].count():  # a row is a system, and some have a label
        axes = [name for name in AXES if name in varying] or AXES
        scores = scores.with_columns(
            system=pl.Series(row["label"] or setup_label(row, axes) for row in scores.to_dicts())
        )
        varying = [*(name for name in varying if name not in AXES), "system"]
    rows: list[list[str | Score | None]]
    if pivot is None:
        folder = ["folder"] * (scores["folder"].drop_nulls().n_unique() > 1)
        columns = [*(AXIS_TITLES.get(name, name) for name in varying), "score", "n", "id", *folder]
        rows = [
            [*(_text(row, name) for name in varying), cell, f"{row['n']:,}", (row["config_id"] or "")[:8]]
            + [row[name] or "" for name in folder]
            for row, cell in zip(scores.to_dicts(), cells, strict=True)
        ]
    else:
        keys = [name for name in varying if name != pivot and (rows_by is None or name not in AXES or name in rows_by)]
        columns, rows = _pivot(scores, cells, pivot, keys)
        if top and top < len(rows):
            notes.insert(0, f"The top {top} of {len(rows):,} rows, ordered by dataset and score: {_TOP_IS_A_CHOICE}.")
            rows = rows[:top]
    return TextTable(title, columns, rows, notes, caption=caption)


def _pivot(
    scores: pl.DataFrame, cells: Sequence[Score], pivot: str, keys: list[str]
) -> tuple[list[str], list[list[str | Score | None]]]:
    """The columns and the rows. `keys` name a row."""
    rows, has_one_metric = scores.to_dicts(), pl.col("metric").n_unique().over("dataset_label") == 1
    # Where each dataset has its own metric, that belongs in the heading.
    in_heading = pivot == "dataset" and "metric" in keys and scores.select(has_one_metric.all()).item()
    keys = [name for name in keys if not (in_heading and name == "metric")]
    headings = [(_text(row, pivot) or "-") + (f" ({_text(row, 'metric')})" if in_heading else "") for row in rows]
    names = [tuple(_text(row, name) for name in keys) for row in rows]
    columns = [AXIS_TITLES.get(name, name) for name in keys]
    if len(set(zip(names, headings, strict=True))) < len(rows):  # the same settings, in several folders or versions
        names = [
            (*name, row["folder"] or "", (row["embedder_id"] or "")[:8]) for name, row in zip(names, rows, strict=True)
        ]
        columns += ["folder", "model"]
    placed, across = dict(zip(zip(names, headings, strict=True), cells, strict=True)), list(dict.fromkeys(headings))
    return columns + across, [[*name, *(placed.get((name, each)) for each in across)] for name in dict.fromkeys(names)]
