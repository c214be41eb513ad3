"""A table of scores with its caption, for a paper."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from icds_core.base.errors import IcdsError, unknown_name
from icds_core.datasets.dataset import POOLED
from icds_core.results.filters import one_setup
from icds_core.results.labels import AXES, label_of, on_different_pairs, setup_label, varying_axes
from icds_core.results.selection import FIGURE, ON_TEST
from icds_core.results.tables import Row
from icds_core.stats.metrics.registry import METRICS, metric_title, without_ending
from icds_core.stats.names import AGREEMENT, PairedTest, described_test

# The defaults that move scores. A row's label names any other value, so these would go unsaid.
_DEFAULTS = {
    ("lowercase", True): "words are looked up in lower case",
    ("punctuation", "keep"): "punctuation is kept",
    ("unknown", "skip"): "unknown words are skipped",
    ("empty_texts", "zero"): "a text with no known word is the zero vector",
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


def caption_of(scores: pl.DataFrame) -> str:
    def values(column: str) -> list[str]:
        return scores[column].drop_nulls().unique(maintain_order=True).to_list()

    metrics = [
        metric_title(name)
        + " correlation" * (name in ("pearson", "spearman"))
        + " of the correlations" * (name == "harmonic_mean")
        for name in values("metric")
    ]
    what = listed(metrics) + " with the gold scores" * all(
        getattr(METRICS.get(name), "is_correlation", 0) for name in values("metric")
    )
    subsets = (
        "over all pairs"
        if values("subset") == [POOLED]
        else "by subset"
        if values("subset")[1:]
        else f"in the subset {values('subset')[0]}"
    )
    shared = [
        f"the {'read-out' if axis == 'readout' else axis} {label}"
        for axis in AXES
        if len(labels := values(label_of(axis))) == 1 and (label := labels[0]) and (axis, label) != ("readout", "text")
    ]
    sentences = [f"{what[0].upper()}{what[1:]} on {listed(values('dataset'))}, {subsets}."]
    sentences += [f"Every system has {listed(shared)}."] * bool(shared)
    return " ".join([*sentences, *option_notes(scores)])


def option_notes(scores: pl.DataFrame) -> list[str]:
    """An option that only some systems have, as a transformer has no lower-casing of ours, is said of those alone."""
    options = [json.loads(text) for text in scores["options"].drop_nulls().unique()]
    notes = []
    for is_general, start in _STARTS.items():
        said = [
            words
            for (name, value), words in _DEFAULTS.items()
            if any(each.get(name) == value for each in options) and all(name in each for each in options) == is_general
        ]
        notes += [f"{start}, {listed(said)}."] * bool(said)
    return notes


MOST_TESTED = 50  # rows of one figure that are tested against the best
_TOP_IS_A_CHOICE = "a choice made on the test data, and so optimistic"
_TITLES = {"readout": "read-out"}
_PLAINER = {f"subset {POOLED}": "All pairs pooled"}
_COLUMNS = {"dataset": "dataset_label", "subset": "subset", "metric": "metric"} | {
    axis: label_of(axis) for axis in AXES
}


@dataclass(frozen=True)
class Figure:
    value: float | None
    low: float | None = None
    high: float | None = None
    top: float | None = None  # the highest value that it competes with
    mark: str = ""  # † or ‡, where it is clearly worse or better than what it is tested against
    chosen_on_test: bool = False

    def is_best(self, digits: int) -> bool:
        """As far as a reader can see."""
        return self.value is not None and self.top is not None and round(self.value, digits) >= round(self.top, digits)


PaperCell = str | Figure | None


@dataclass(frozen=True)
class PaperTable:
    title: str
    columns: list[str]
    rows: list[list[PaperCell]]
    notes: list[str] = field(default_factory=list)
    rules: Sequence[int] = ()  # the rows that have a line above them
    caption: str | None = None  # in a paper, in place of the title

    def without(self, column: str) -> "PaperTable":
        kept = [at for at, name in enumerate(self.columns) if name != column]
        return replace(
            self, columns=[self.columns[at] for at in kept], rows=[[row[at] for at in kept] for row in self.rows]
        )

    def cut_to(self, top: int | None) -> "PaperTable":
        if top is None or top >= len(self.rows):
            return self
        cut = f"The top {top} of {len(self.rows):,} rows, ordered by dataset and score: {_TOP_IS_A_CHOICE}."
        return replace(self, rows=self.rows[:top], notes=[cut, *self.notes])


def ranked(scores: pl.DataFrame, top: int | None) -> tuple[pl.DataFrame, list[str]]:
    """The best first within each figure, cut to the `top`."""
    scores = scores.with_row_index("place").with_columns(pl.col("place").min().over(FIGURE))
    scores = scores.sort("place", "value", descending=[False, True], nulls_last=True, maintain_order=True).drop("place")
    kept = scores.filter(pl.int_range(pl.len()).over(FIGURE) < (top or scores.height))
    cut = f"The top {top} of each, {kept.height:,} of {scores.height:,} in all: {_TOP_IS_A_CHOICE}."
    return kept, [cut] if kept.height < scores.height else []


def figures_of(
    scores: pl.DataFrame, marks: PairedTest | None, baseline: str | None = None
) -> tuple[list[Figure], list[str]]:
    """`scores` is ranked. Each is tested against the best on the same data, or else against the named `baseline`."""
    figures, notes, untested, tests = [], [], dict[str, int](), dict[str, None]()
    bases = _baselines(scores, baseline) if baseline else {}
    for key, group in scores.partition_by(FIGURE, maintain_order=True, as_dict=True).items():
        rows, found = group.to_dicts(), dict[int, str]()
        name, is_score = rows[0]["dataset_label"], rows[0]["metric"] != AGREEMENT
        if marks and is_score and len(rows) > 1:
            if not baseline or key in bases:
                found = _marks(rows, group["setup"].index_of(bases[key]["setup"]) or 0 if baseline else 0, marks)
            found = {at: mark for at, mark in found.items() if baseline or mark != "‡"}  # on other pairs
            tests[described_test(marks, rows[0]["metric"])] = None
            untested[name] = untested.get(name, 0) + len(rows) - 1 - len(found)
        top = rows[0]["value"] if is_score and len(rows) > 1 else None
        for at, row in enumerate(rows):
            on_test = is_score and row["selection"] == ON_TEST
            figures.append(Figure(row["value"], row["ci_low"], row["ci_high"], top, found.get(at, ""), on_test))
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


def _marks(rows: Sequence[Row], rival: int, test: PairedTest) -> dict[int, str]:
    """By place, for the rows that could be tested against the rival."""
    from icds_core.results.comparison import Comparer, corrected  # SciPy and Numba take a second to load

    if without_ending(rows[0]["metric"]) not in METRICS or rows[0].get("dataset_id") is None:
        return {}
    others = [at for at in range(len(rows)) if at != rival][: MOST_TESTED - 1]
    comparer = Comparer([rows[at] for at in (rival, *others)], test)
    tests = corrected([comparer.compare(0, at + 1) for at in range(len(others))])
    return {
        at: "" if not each.differs else "†" if (each.difference or 0) > 0 else "‡"
        for at, each in zip(others, tests, strict=True)
        if each.differs is not None
    }


def _text(row: Row, name: str) -> str:
    return metric_title(row["metric"]) if name == "metric" else row[_COLUMNS[name]] or "none" * (name == "transform")


def _title(scores: pl.DataFrame, constant: Sequence[str]) -> str:
    row = scores.row(0, named=True)
    parts = [
        f"{_TITLES.get(name, name)} {text}" if name in (*AXES, "subset") else text
        for name in constant
        if (text := _text(row, name))
    ]
    return "; ".join(_PLAINER.get(part, part) for part in parts if part not in ("read-out text", "transform none"))


def paper_table(
    scores: pl.DataFrame,
    *,
    pivot: str | None,
    rows_by: Sequence[str] | None,
    marks: PairedTest | None,
    baseline: str | None = None,
) -> PaperTable:
    """`scores` is ranked. With a pivot, `rows_by` names the axes of the rows; by default, all that vary.

    `marks` is the test of each score against the best, or against the `baseline`, if any.
    """
    (figures, notes), caption = figures_of(scores, marks, baseline), caption_of(scores)
    if pivot is not None and pivot not in _COLUMNS:
        raise unknown_name("pivot", pivot, _COLUMNS)
    varying = [name for name, column in _COLUMNS.items() if scores[column].n_unique() > 1]
    title = _title(
        scores, sorted((name for name in _COLUMNS if name not in varying), key=lambda name: name != "subset")
    )
    rows = scores.to_dicts()
    if pivot is None:
        extra = ["folder"] if scores["folder"].drop_nulls().n_unique() > 1 else []
        body: list[list[PaperCell]] = [
            [
                *(_text(row, name) for name in varying),
                figure,
                f"{row['n']:,}",
                (row["config_id"] or "")[:8],
                *(row[name] or "" for name in extra),
            ]
            for row, figure in zip(rows, figures, strict=True)
        ]
        return PaperTable(
            title,
            [*(_TITLES.get(name, name) for name in varying), "score", "n", "id", *extra],
            body,
            notes,
            caption=caption,
        )
    keys = [name for name in varying if name != pivot and (rows_by is None or name not in AXES or name in rows_by)]
    # Where each dataset has its own metric, that belongs in the heading.
    in_heading = (
        pivot == "dataset"
        and "metric" in keys
        and scores.select("dataset_label", "metric").n_unique() == scores["dataset_label"].n_unique()
    )
    keys = [name for name in keys if not (in_heading and name == "metric")]
    headings = [(_text(row, pivot) or "-") + (f" ({_text(row, 'metric')})" if in_heading else "") for row in rows]
    names = [tuple(_text(row, name) for name in keys) for row in rows]
    columns = [_TITLES.get(name, name) for name in keys]
    if len(set(zip(names, headings, strict=True))) < len(rows):  # the same settings, in several folders or versions
        names = [
            (*name, row["folder"] or "", (row["embedder_id"] or "")[:8]) for name, row in zip(names, rows, strict=True)
        ]
        columns += ["folder", "model"]
    cells = dict(zip(zip(names, headings, strict=True), figures, strict=True))
    across = list(dict.fromkeys(headings))
    body = [[*name, *(cells.get((name, heading)) for heading in across)] for name in dict.fromkeys(names)]
    return PaperTable(title, [*columns, *across], body, notes, caption=caption)
