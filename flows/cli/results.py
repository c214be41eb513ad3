"""`icds results`, `compare` and `report`. They read the tables, and start nothing."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from string import ascii_uppercase
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from flows.cli.options import ChooseBy, ResultsFolders, print_data, print_lines, print_table
from icds_core.base.errors import IcdsError, plural, unknown_name
from icds_core.base.progress import log
from icds_core.base.text_table import Score, TextTable, as_figure, as_interval, as_p
from icds_core.stats.names import ALPHA, PairedTest, method_of

if TYPE_CHECKING:
    import polars as pl

    from icds_core.results.comparison import Comparison
    from icds_core.results.filters import Condition
    from icds_core.stats.metric import Metric


ROWS_ON_SCREEN = 20
LABEL = "tab:results"
OutputFormat = Literal["table", "csv", "json", "markdown", "latex"]
_AS_DATA = ("csv", "json")


def _many(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{text} Repeatable.", show_default=False)


Datasets = Annotated[list[str] | None, _many("NAME", "Only this dataset.")]
Metrics = Annotated[list[str] | None, _many("NAME", "By default each dataset's main metric; '*' is all.")]
Subsets = Annotated[list[str] | None, _many("NAME", "By default all pairs pooled; '*' is every subset too.")]
Test = Annotated[
    PairedTest,
    typer.Option(help="williams, for Pearson alone, takes pairs to be independent and normal; both shows its t too."),
]


def named_conditions(**values: list[str] | None) -> list["Condition"]:
    from icds_core.results.filters import Condition

    return [Condition(key, "|".join(given)) for key, given in values.items() if given]


def results(
    folders: ResultsFolders = None,
    dataset: Datasets = None,
    embedder: Annotated[list[str] | None, _many("NAME", "Only this embedder.")] = None,
    metric: Metrics = None,
    subset: Subsets = None,
    where: Annotated[
        list[str] | None, _many("KEY=VALUE", "A column or option, as in 'composition=inf|sum' or layer!=2.")
    ] = None,
    pivot: Annotated[
        str | None, typer.Option(metavar="AXIS", help="Spread dataset, subset, metric or an axis over the columns.")
    ] = None,
    best_per: Annotated[
        list[str] | None, _many("AXIS", "Keep only the best configuration for each value of this axis.")
    ] = None,
    choose_on: Annotated[
        list[str] | None, _many("DATASET", "Choose the best on this dataset, and show it on the others.")
    ] = None,
    choose_by: ChooseBy = None,
    average: Annotated[bool, typer.Option("--average", help="Add the mean over datasets, through Fisher's z.")] = False,
    top: Annotated[
        int | None,
        typer.Option(min=1, help=f"Rows of each dataset or of a pivot; on screen {ROWS_ON_SCREEN}, else all."),
    ] = None,
    suite: Annotated[
        str | None,
        typer.Option("--table", metavar="SUITE", help="The table of a suite such as standard, with its rivals."),
    ] = None,
    study: Annotated[
        str | None, typer.Option(metavar="NAME", help="A study's table: its chosen system beside the rivals.")
    ] = None,
    sql: Annotated[
        str | None, typer.Option(metavar="QUERY", help="Over scores, predictions, items, history and runs.")
    ] = None,
    format: OutputFormat = "table",
    digits: Annotated[
        int | None, typer.Option(min=1, max=10, help="By default 4, and 3 in Markdown and LaTeX.")
    ] = None,
    intervals: Annotated[bool | None, typer.Option(help="Show 95% intervals. By default, unless pivoted.")] = None,
    marks: Annotated[
        bool | None, typer.Option(help="Test each score against the best. By default in Markdown and LaTeX.")
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="CONFIGURATION", help="Test against this row, and not the best: an id or an embedder."),
    ] = None,
    label: Annotated[str, typer.Option(metavar="NAME", help="The LaTeX table's label.")] = LABEL,
    test: Test = "bootstrap",
) -> None:
    """Filter, pivot or query the scores, and write them as a table for the screen, a spreadsheet or a paper."""
    from icds_core.migrations import open_results
    from icds_core.reports.controls import beside_controls
    from icds_core.reports.overview import overview, study_table, suite_tables
    from icds_core.reports.paper_table import paper_table, rank_scores
    from icds_core.results.caveats import caveat_legend
    from icds_core.results.filters import ANY, Condition, conditions_note, filter_scores, with_labels
    from icds_core.results.labels import interval_notes
    from icds_core.results.query import Query, answer
    from icds_core.results.records import current_studies
    from icds_core.results.tables import SCORES

    as_data, on_screen = format in _AS_DATA, format == "table"
    for_paper = not (as_data or on_screen)
    opened, digits = open_results(*folders or ()), digits or (3 if for_paper else 4)
    conditions = named_conditions(dataset=dataset, embedder=embedder, metric=metric, subset=subset)
    conditions += map(Condition.parse, where or ())
    query = Query(conditions, best_per or [], choose_on or [], average, choose_by)
    if choose_by and not choose_on:
        raise IcdsError("--choose-by needs a dataset to --choose-on.")
    if not re.fullmatch(r"[A-Za-z0-9:._+-]+", label):
        raise IcdsError("--label takes letters, digits and : . _ + -, as in tab:main.")
    if baseline and (as_data or marks is False):
        raise IcdsError("--baseline sets the marks, and this output has none. `icds compare` gives tests as data.")
    is_narrowed = query != Query() or pivot or top or marks or baseline or suite

    def write(table: TextTable, intervals: bool) -> None:
        # A caption names its datasets, metrics and subsets already.
        narrowed = conditions_note([each for each in conditions if each.key not in ("dataset", "metric", "subset")])
        caption = f"{table.caption} {narrowed}".strip()
        _write_table(replace(table, caption=caption, digits=digits, intervals=intervals), format, label)

    if sql is not None:
        if is_narrowed or study:
            raise IcdsError("--sql stands alone: filter, group and limit within the query.")
        frame = opened.sql(sql)
        return _write_data(frame, format, []) if as_data else write(_table_of(frame), False)
    if study is not None:
        if is_narrowed:
            raise IcdsError("--study has its own rows, columns and tests.")
        if study not in (studies := current_studies(opened.scan("runs").collect(), opened.scores())):
            raise unknown_name(
                "study in these results", study, studies, "A study counts until its data or systems change."
            )
        return write(study_table(studies[study], for_paper=True), intervals is not False)
    is_marked = (for_paper or test != "bootstrap" or bool(baseline) if marks is None else marks) and not as_data
    whole, marked_by = with_labels(opened.scores()), test if is_marked else None
    if suite:
        if query != Query(conditions) or pivot or top or dataset or metric or subset:
            raise IcdsError("--table has its own columns. --embedder and --where choose its rows.")
        if suite not in (tables := suite_tables(opened.scan("runs").collect())):
            raise unknown_name("suite with a table in these results", suite, tables, "`icds run standard` makes one.")
        rows = tables[suite].rows_of(
            filter_scores(whole, [*conditions, Condition("metric", ANY), Condition("subset", ANY)])
        )
        if not rows.height:
            raise IcdsError(f"No score of the table of {suite} meets the conditions.")
        table = overview(tables[suite], rows, marked_by, baseline)
        table.notes.extend([] if as_data else beside_controls(rows, whole, test))
        return write(table, bool(intervals))
    scores, notes = answer(query, whole, with_dev=pivot == "dataset" and not as_data)
    notes += [] if as_data else beside_controls(scores, whole, test)
    top, intervals = top or (ROWS_ON_SCREEN if on_screen else None), not pivot if intervals is None else intervals
    scores, cut = rank_scores(scores, None if pivot else top)
    if as_data and not pivot:
        return _write_data(scores.select(*SCORES, "folder"), format, [*notes, *cut, *caveat_legend(scores.to_dicts())])
    notes += interval_notes(scores) if intervals else []
    table = paper_table(scores, pivot=pivot, rows_by=query.rows_by, top=top, marks=marked_by, baseline=baseline)
    table.notes[:0] = [*notes, *cut]
    if on_screen and any(note.startswith("The top") for note in table.notes):
        table.notes.append("--top shows more.")
    return write(table.without("id") if format == "latex" else table, intervals)


def _table_of(frame: "pl.DataFrame") -> TextTable:
    def cell(value: object) -> str | Score:
        return Score(value) if isinstance(value, float) else "" if value is None else " ".join(str(value).split())

    return TextTable("", frame.columns, [list(map(cell, row)) for row in frame.rows()])


def _write_data(frame: "pl.DataFrame", format: OutputFormat, notes: list[str]) -> None:
    """The notes go to standard error."""
    from icds_core.reports.formats import spreadsheet_csv

    print_data(spreadsheet_csv(frame) if format == "csv" else frame.write_json() + "\n")
    for note in notes:
        log.info("%s", note)


def _write_table(table: TextTable, format: OutputFormat, label: str = LABEL) -> None:
    from icds_core.reports.formats import as_frame, as_markdown
    from icds_core.reports.latex import as_latex

    if format in _AS_DATA:
        _write_data(as_frame(table), format, [table.title, *table.notes])
    elif format == "table":
        print_table(table)
    else:
        print_lines(as_latex(table, label) if format == "latex" else as_markdown(table))


def report(
    folder: Annotated[Path, typer.Option("--results", metavar="DIR", help="The results folder.")] = Path("results"),
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default report.html there, or report-narrowed.html.")
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save each figure here, as SVG and PDF.")
    ] = None,
    dataset: Datasets = None,
    where: Annotated[list[str] | None, _many("KEY=VALUE", "Only these configurations, as for `icds results`.")] = None,
) -> None:
    """Make the report again from the tables: one HTML file that opens offline."""
    from icds_core.reports.page import write_report
    from icds_core.results.filters import Condition

    conditions = [*named_conditions(dataset=dataset), *map(Condition.parse, where or ())]
    written = write_report(folder, out, figures, conditions)
    print(f"The report is {written}." + (f" Figures are in {figures}." if figures else ""))


_COLUMNS = "dataset,subset,metric,n,,first,second,difference,95% interval,test,p,p (Holm),verdict"
_TESTS = {
    "williams": "williams: Williams's t (Steiger 1980), two-tailed. It takes the pairs to be independent and normal, "
    "and where they are not, its p is too small and its interval too narrow.",
    "bootstrap": "bootstrap: a paired bootstrap, two-tailed.",
    "identical": "identical: the same predictions within rounding; such systems count once in the correction.",
}


def _plugin_metrics(names: Sequence[str]) -> Sequence["Metric"]:
    """Code runs only if the user names it, and never because a table does."""
    from icds_core.stats.metrics import METRICS, find_metrics, is_score, without_ending

    wanted = [
        name for name in names if is_score(name) and without_ending(name) not in (*METRICS, "*") and "|" not in name
    ]
    if not wanted:
        return ()
    from icds_core.catalog.finder import Finder

    return find_metrics(wanted, Finder())


def compare(
    configurations: Annotated[
        list[str],
        typer.Argument(
            metavar="CONFIGURATION...", help="Each an id from `icds results`, or as in embedder=minilm,composition=inf."
        ),
    ],
    folders: ResultsFolders = None,
    dataset: Datasets = None,
    metric: Metrics = None,
    subset: Subsets = None,
    against_first: Annotated[
        bool, typer.Option("--against-first", help="Test the others against the first only.")
    ] = False,
    average: Annotated[
        bool, typer.Option("--average", help="Also test the mean over datasets, through Fisher's z.")
    ] = False,
    test: Test = "bootstrap",
    resamples: Annotated[int, typer.Option(min=1_000, max=1_000_000)] = 10_000,
    format: OutputFormat = "table",
) -> None:
    """Test whether configurations differ, on the pairs that both scored, with Holm's correction."""
    import polars as pl

    from icds_core.migrations import open_results
    from icds_core.reports.paper_table import WILLIAMS_NOTE, figures_named
    from icds_core.results.caveats import caveat_legend
    from icds_core.results.comparison import compare_setups
    from icds_core.results.filters import filter_scores, one_setup, with_labels
    from icds_core.results.labels import setup_label
    from icds_core.results.query import with_average

    if not 2 <= len(configurations) <= 26:
        raise IcdsError("compare takes from 2 to 26 configurations.")
    whole = with_labels(open_results(*folders or ()).scores())
    scores = filter_scores(whole, named_conditions(dataset=dataset, metric=metric, subset=subset))
    setups = [one_setup(scores, selector) for selector in configurations]
    remarks: list[str] = []
    if average:
        averaged, remarks = with_average(
            pl.concat(setups).unique(["setup", "dataset_label", "subset", "metric"], maintain_order=True)
        )
        setups = [averaged.filter(setup=each["setup"][0]) for each in setups]
    pairs = [pair for pair in combinations(range(len(setups)), 2) if not (against_first and pair[0])]
    found, notes = compare_setups(setups, pairs, test, resamples, _plugin_metrics(metric or ()))
    notes += [*remarks, *caveat_legend(row for _, each in found for row in (each.a, each.b))]
    notes += [WILLIAMS_NOTE] * any(_t_of(each, test) is not None and test == "both" for _, each in found)
    if test == "williams" and any(each.verdict.test == "bootstrap" for _, each in found):
        notes.append("Williams's test serves Pearson alone, so the other metrics have the bootstrap.")
    if format in _AS_DATA:
        rows = [_as_record(each, test) for _, each in found]
        _write_data(pl.DataFrame(rows, infer_schema_length=None), format, notes)
        return
    notes[:0] = [
        f"{ascii_uppercase[at]} is {setup_label(setup.row(0, named=True))} ({setup['config_id'][0][:8]})."
        for at, setup in enumerate(setups)
    ]
    tests = {each.question for _, each in found if each.p_holm is not None}
    notes += [text for name, text in _TESTS.items() if any(each.verdict.test == name for _, each in found)]
    if tests:
        notes += _methods([each for _, each in found], resamples)
        notes.append(f"Holm's correction is over {plural(len(tests), 'test')}.")
    cells = [_as_cells(*each, test) for each in found]
    title = "Differences, on the pairs that both scored"
    caption = f"{title}, in {figures_named((each.a['dataset'], each.a['metric']) for _, each in found)}."
    _write_table(TextTable(title, _COLUMNS.split(","), cells, notes, caption=caption), format)


def _methods(comparisons: list["Comparison"], resamples: int) -> list[str]:
    """What each dataset's bootstrap rests on."""
    factors: dict[tuple[str, str], list[float]] = {}
    for each in comparisons:
        if each.verdict.unit:
            factors.setdefault((each.a["dataset"], each.verdict.unit), []).extend(filter(None, [each.verdict.widening]))
    return [
        f"{dataset}: {method_of(unit, widenings)} ({resamples:,} paired resamples)."
        for (dataset, unit), widenings in factors.items()
    ]


def _t_of(each: "Comparison", test: PairedTest) -> float | None:
    return each.verdict.williams_t if test == "both" else each.verdict.statistic


def _as_record(each: "Comparison", test: PairedTest) -> dict[str, Any]:
    from icds_core.results.caveats import caveat_mark
    from icds_core.results.labels import setup_label

    verdict, a, b = each.verdict, setup_label(each.a), setup_label(each.b)
    return {
        **{name: each.a[name] for name in ("dataset", "subset", "metric")},
        **{"a": a, "b": b, "config_a": each.a["config_id"], "config_b": each.b["config_id"], "n": each.n},
        **{"value_a": each.value_a, "value_b": each.value_b, "difference": each.difference},
        **{"ci_low": verdict.low, "ci_high": verdict.high, "test": verdict.test, "t": _t_of(each, test)},
        **{"p": verdict.p, "p_holm": each.p_holm, "differs": each.differs},
        **{"unit": verdict.unit, "widening": verdict.widening},
        **{"caveat_a": caveat_mark(each.a) or None, "caveat_b": caveat_mark(each.b) or None},
    }


def _as_cells(pair: tuple[int, int], each: "Comparison", test: PairedTest) -> list[str]:
    from icds_core.results.caveats import with_caveat

    letters, verdict, t = [ascii_uppercase[at] for at in pair], each.verdict, _t_of(each, test)
    higher = (each.difference or 0) < 0
    better = f"{letters[higher]} is {'higher' if (each.a, each.b)[higher]['is_thin'] else 'better'}"
    unclear = "not clear after Holm" if verdict.p is not None and verdict.p < ALPHA else "no clear difference"
    said = better if each.differs else unclear if each.p_holm is not None else ""
    return [
        *(each.a[name] for name in ("dataset", "subset", "metric")),
        f"{each.n:,}",
        " − ".join(letters),
        with_caveat(as_figure(each.value_a), each.a),
        with_caveat(as_figure(each.value_b), each.b),
        as_figure(each.difference),
        as_interval(verdict.low, verdict.high),
        verdict.test + ("" if t is None else f"{', Williams' * (test == 'both')} t={t:.2f}"),
        *map(as_p, (verdict.p, each.p_holm)),
        said,
    ]
