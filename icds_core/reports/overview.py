"""A suite's tables: its own, its studies', and its scores beside the published ones."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from icds_core.base.arrays import grouped
from icds_core.base.errors import IcdsError, plural
from icds_core.base.text_table import Score, TextTable, as_figure, as_interval, as_p
from icds_core.datasets.dataset import POOLED
from icds_core.reports.paper_table import figures_named, listed, marked_scores, option_notes, rank_scores
from icds_core.results.caveats import best_first, caveat_legend, with_caveat
from icds_core.results.filters import with_labels
from icds_core.results.labels import IS_CONTROL, IS_SCRAMBLED, corpus_label, short_label
from icds_core.results.records import PublishedFigure, StudyResult, SuiteTable
from icds_core.results.tables import Row
from icds_core.stats.metrics import column_title, metric_title
from icds_core.stats.names import ALPHA, PairedTest, uncorrected_note

_BARE_KEYS = ("composition", "similarity", "direction", "structure", "readout", "combine")


@dataclass(frozen=True)
class Reproduced:
    figure: PublishedFigure
    best: Row | None  # with its options beside its columns. None where no cell matched
    candidates: int

    @property
    def value(self) -> float | None:
        return self.best["value"] if self.best else None

    @property
    def verdict(self) -> str:
        figure = self.figure
        if self.value is None:
            return "not run"
        if figure.recomputed is None or figure.tolerance is None:
            return ""
        return "met" if abs(self.value - figure.recomputed) <= figure.tolerance else "MISSED"


def reproduce(figures: Sequence[PublishedFigure], scores: pl.DataFrame) -> list[Reproduced]:
    """Each published figure, with the best pooled score among its cells. A control counts only if it is named."""
    rows = best_first(with_labels(scores)).filter(~IS_SCRAMBLED, subset=POOLED).drop_nulls("value").to_dicts()
    rows = [{**row, **json.loads(row["options"])} for row in rows]
    found = []
    for figure in figures:
        matching = [row for row in rows if all(row.get(key) == value for key, value in figure.where.items())]
        matching = [row for row in matching if "baseline" not in row or "embedder" in figure.where]
        found.append(Reproduced(figure, matching[0] if matching else None, len(matching)))
    return found


def published_figures(runs: pl.DataFrame) -> list[PublishedFigure]:
    return [
        PublishedFigure(**each) for text in runs["settings"].unique() for each in json.loads(text).get("published", ())
    ]


def published_tables(figures: Sequence[PublishedFigure], scores: pl.DataFrame) -> list[TextTable]:
    """One for each of the article's tables."""
    by_source = grouped(reproduce(figures, scores) if figures else (), lambda each: each.figure.source)
    return [_table(source, alike) for source, alike in sorted(by_source.items())]


def _table(source: str, figures: list[Reproduced]) -> TextTable:
    cells = list(map(_cells, figures))
    columns = [name for name in cells[0] if any(row[name] for row in cells)]
    notes = list(dict.fromkeys(each.figure.note for each in figures if each.figure.note))
    notes += caveat_legend(each.best for each in figures if each.best)
    if "recomputed" in columns:
        notes.append("`recomputed` is an independent implementation's figure; `met` means within its tolerance.")
    if any(each.candidates > 1 for each in figures):
        notes.append("* The best of several settings, chosen on the test data, as in the article.")
    rows = [[row[name] for name in columns] for row in cells]
    return TextTable(f"Beside the published figures: {source}", columns, rows, notes)


def _cells(each: Reproduced) -> dict[str, str]:
    figure, where = each.figure, dict(each.figure.where)
    dataset, embedder, metric = (str(where.pop(key, "")) for key in ("dataset", "embedder", "metric"))
    setting = [
        str(value) if key in _BARE_KEYS else f"{key}={value}" for key, value in where.items() if value is not None
    ]
    return {
        "dataset": dataset,
        "embedder": embedder,
        "setting": figure.label or " ".join(setting),
        "metric": column_title(metric),
        "here": with_caveat(as_figure(each.value) + "*" * (each.candidates > 1), each.best) if each.best else "",
        "published": "" if figure.published is None else as_figure(figure.published),
        "recomputed": "" if figure.recomputed is None else as_figure(figure.recomputed),
        "corpus here": corpus_label(each.best) if each.best and "corpus" in each.best else "",
        "": each.verdict,
    }


def suite_tables(runs: pl.DataFrame) -> dict[str, SuiteTable]:
    """By suite, each from its latest run."""
    written = {name: json.loads(text) for name, text in runs.sort("finished").select("suite", "settings").rows()}
    return {name: SuiteTable(**each["table"]) for name, each in written.items() if each.get("table")}


def overview(
    table: SuiteTable, scores: pl.DataFrame, marks: PairedTest | None, baseline: str | None = None
) -> TextTable:
    """`scores` are its `rows_of`. A system has a row if it has over half as many columns as the fullest."""
    if scores.select("column", "dataset_id").n_unique() > scores["column"].n_unique():
        raise IcdsError("The folders hold different versions of a dataset of this table.")
    named = scores.filter(~IS_SCRAMBLED).with_columns(is_control=IS_CONTROL)
    names, on_inclusion = _system_names(named.to_dicts())
    named = named.with_columns(system=pl.Series(names, dtype=pl.String))
    is_twice = (pl.len().over("system", "column") > 1).any().over("system") & ~pl.col("is_control")
    with_id = pl.col("system") + " " + pl.col("embedder_id").str.head(8)
    named = named.with_columns(system=pl.when(is_twice).then(with_id).otherwise("system"))
    across = [each.title for each in table.columns if each.title in named["column"]]
    filled = pl.col("column").n_unique().over("system")
    kept = named.filter(2 * filled > filled.filter(~pl.col("is_control")).max().fill_null(0))
    systems = kept.unique("system", maintain_order=True).sort("is_control", maintain_order=True)
    best = rank_scores(kept, None)[0].unique(["system", "column"], maintain_order=True)
    figures, notes = marked_scores(best, marks, baseline)
    cells = dict(zip(best.select("system", "column").rows(), figures, strict=True))
    rows = [
        [name + " (control)" * is_control, *(cells.get((name, title)) for title in across)]
        for name, is_control in systems.select("system", "is_control").rows()
    ]
    for rival in table.rivals:
        given = zip(table.columns, rival.figures, strict=False)
        published = {each.title: Score(value) for each, value in given if value is not None}
        if published.keys() & across:
            rows.append([f"{rival.name} (published)", *map(published.get, across)])
    notes[:0] = _notes(table, named, kept, across, has_rivals=len(rows) > systems.height)
    notes[1:1] = [f"On {listed(on_inclusion)}, `inclusion` stands in for the cosine."] * bool(on_inclusion)
    rules = sorted({int((~systems["is_control"]).sum()), systems.height} - {0, len(rows)})
    caption = " ".join(
        [f"{table.title}.", f"The data: {listed(kept['dataset'].unique(maintain_order=True))}.", *option_notes(kept)]
    )
    return TextTable(table.title, ["system", *across], rows, notes, caption=caption, rules=rules, digits=3)


def _system_names(rows: Sequence[Row]) -> tuple[list[str], list[str]]:
    """A system keeps its row where an ordered set gave it `inclusion`. Also gives the columns in which that is so."""
    names = [row["embedder"] if row["is_control"] else short_label(row) for row in rows]
    systems, cells, columns = set(names), {(name, row["column"]) for name, row in zip(names, rows, strict=True)}, []
    for at, row in enumerate(rows):
        usual = short_label({**row, "similarity_label": "cosine"})
        if row["similarity"] == "inclusion" and usual in systems and (usual, row["column"]) not in cells:
            names[at] = usual
            columns.append(row["column"])
    return names, list(dict.fromkeys(columns))


def _notes(
    table: SuiteTable, named: pl.DataFrame, kept: pl.DataFrame, across: list[str], *, has_rivals: bool
) -> list[str]:
    metrics = named.group_by("metric", maintain_order=True).agg(pl.col("column").unique(maintain_order=True)).rows()
    said = (metric_title(metric) + f" on {', '.join(titles)}" * (len(metrics) > 1) for metric, titles in metrics)
    notes = [f"{'; '.join(said)}.", *filter(None, [table.note])]
    if kept.filter("is_control").select("system", "column").is_duplicated().any():
        notes.append("A control with several forms has its best in each column.")
    if lacking := [each.title for each in table.columns if each.title not in across]:
        notes.append(f"Not scored: {', '.join(lacking)}.")
    if partial := named["system"].n_unique() - kept["system"].n_unique():
        notes.append(f"Left out, with half as many scores as the fullest row or fewer: {plural(partial, 'system')}.")
    if has_rivals:
        sources = "; ".join(dict.fromkeys(each.source for each in table.rivals))
        notes.append(f"Published figures were neither recomputed nor ranked, and are from: {sources}.")
    return notes


def study_table(study: StudyResult, *, for_paper: bool = False) -> TextTable:
    """In a terminal each interval has a column, which can be left out. In a paper it stands by its score."""
    rows: list[list[object]] = []
    for each in study.lines:
        score, behind = (Score(value, low, high) for value, low, high in (each.score, each.behind))
        score = replace(score, remark=each.caveat)
        where = ["", ""] if each.rival and not for_paper else [each.dataset, column_title(each.metric)]
        test: Sequence[object] = (
            [behind, as_interval(behind.low, behind.high), each.test, as_p(each.p)] if each.rival else [None] * 4
        )
        rows.append([*where, each.rival or "chosen", score, as_interval(score.low, score.high), *test])
    columns = ["dataset", "metric", "system", "score", "95% interval", "chosen − it", "its interval", "test"]
    notes = [*study.notes]
    notes += uncorrected_note(
        (f"{each.rival} on {each.dataset}", each.behind[1], each.behind[2], each.p) for each in study.lines
    )
    if for_paper:
        title = f"The system of the study “{study.name}” beside its rivals, on the test sets"
        notes = [study.choice, *notes, "Each p is after Holm's correction."]
        figures = ((each.dataset, each.metric) for each in study.lines)
        rules = [at for at, each in enumerate(study.lines) if at and not each.rival]
        table = TextTable(
            title, [*columns, "p"], rows, notes, caption=f"{title}: {figures_named(figures)}.", rules=rules
        )
        return table.without("95% interval", *columns[-2:])
    tested = [each for each in study.lines if each.rival and each.behind[0] is not None]
    gaps = [each.behind[0] or 0 for each in tested if each.p is not None and each.p < ALPHA]
    won, lost = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    verdict = f"Of {plural(len(tested), 'comparison')} with rivals, it clearly wins {won} and clearly loses {lost}."
    lead, expendable = [study.choice, *[verdict] * bool(tested)], ("test", "its interval", "metric")
    if len(metrics := {each.metric for each in study.lines}) == 1:  # it need not be the one that the choice was by
        columns[3] = column_title(*metrics)
    return TextTable(f"Study: {study.name}", [*columns, "p (Holm)"], rows, notes, expendable, lead)
