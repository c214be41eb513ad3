"""`icds compare`."""

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Annotated, Any

import typer

from flows.cli.options import ResultsFolders
from flows.cli.results import Datasets, Metrics, OutputFormat, Subsets, Test, named_conditions, write_frame, write_table
from icds_core.base.errors import IcdsError, counted
from icds_core.base.text_table import as_figure, as_interval, as_p
from icds_core.stats.names import method_of

if TYPE_CHECKING:
    from icds_core.results.comparison import Comparison
    from icds_core.stats.metrics.base import Metric

_COLUMNS = "dataset,subset,metric,n,,first,second,difference,95% interval,test,p,p (Holm),verdict"
_TESTS = {
    "williams": "williams: Williams's t (Steiger 1980), two-tailed. It takes the pairs to be independent and normal, "
    "and where they are not, its p is too small.",
    "bootstrap": "bootstrap: a paired bootstrap, two-tailed.",
    "identical": "identical: the same predictions within rounding; such systems count once in the correction.",
}


def _plugin_metrics(names: Sequence[str]) -> Sequence["Metric"]:
    """Code runs only if the user names it, and never because a table does."""
    from icds_core.stats.metrics.registry import METRICS, find_metrics, is_score, without_ending

    wanted = [
        name for name in names if is_score(name) and without_ending(name) not in (*METRICS, "*") and "|" not in name
    ]
    if not wanted:
        return ()
    from icds_core.catalog.finder import Finder

    finder = Finder()
    return finder.ready(lambda: find_metrics(wanted, finder))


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
    format: OutputFormat = OutputFormat.table,
) -> None:
    """Test whether configurations differ, on the pairs that both scored, with Holm's correction."""
    import polars as pl

    from icds_core.results.averages import with_average
    from icds_core.results.comparison import compare_setups
    from icds_core.results.filters import filtered, one_setup, prepared
    from icds_core.results.labels import setup_label
    from icds_core.results.paper_table import PaperTable
    from icds_core.results.tables import read_scores

    if not 2 <= len(configurations) <= 26:
        raise IcdsError("compare takes from 2 to 26 configurations.")
    whole = prepared(read_scores(*folders or ()))
    scores = filtered(whole, named_conditions(dataset=dataset, metric=metric, subset=subset))
    setups = [one_setup(scores, selector) for selector in configurations]
    remarks: list[str] = []
    if average:
        averaged, remarks = with_average(
            pl.concat(setups).unique(["setup", "dataset_label", "subset", "metric"], maintain_order=True)
        )
        setups = [averaged.filter(setup=each["setup"][0]) for each in setups]
    pairs = [pair for pair in combinations(range(len(setups)), 2) if not (against_first and pair[0])]
    found, notes = compare_setups(setups, pairs, test, resamples, _plugin_metrics(metric or ()))
    notes += remarks
    if test == "williams" and any(each.verdict.test == "bootstrap" for _, each in found):
        notes.append("Williams's test serves Pearson alone, so the other metrics have the bootstrap.")
    if format in (OutputFormat.csv, OutputFormat.json):
        rows = [_as_record(each, setup_label(each.a), setup_label(each.b)) for _, each in found]
        write_frame(pl.DataFrame(rows, infer_schema_length=None), format, 4, notes)
        return
    notes[:0] = [
        f"{_letter(at)} is {setup_label(setup.row(0, named=True))} ({setup['config_id'][0][:8]})."
        for at, setup in enumerate(setups)
    ]
    tests = {each.question for _, each in found if each.p_holm is not None}
    notes += [text for name, text in _TESTS.items() if any(each.verdict.test == name for _, each in found)]
    if tests:
        notes += [
            *_methods([each for _, each in found], resamples),
            f"Holm's correction is over {counted(len(tests), 'test')}.",
        ]
    cells: list[list[Any]] = [_as_cells(*each) for each in found]
    write_table(
        PaperTable("Differences, on the pairs that both scored", _COLUMNS.split(","), cells, notes), format, 4, False
    )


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


def _letter(at: int) -> str:
    return chr(ord("A") + at)


def _as_record(each: "Comparison", a: str, b: str) -> dict[str, Any]:
    verdict = each.verdict
    return {
        **{name: each.a[name] for name in ("dataset", "subset", "metric")},
        **{"a": a, "b": b, "config_a": each.a["config_id"], "config_b": each.b["config_id"], "n": each.n},
        **{"value_a": each.value_a, "value_b": each.value_b, "difference": each.difference},
        **{"ci_low": verdict.low, "ci_high": verdict.high, "test": verdict.test, "t": verdict.statistic},
        **{"p": verdict.p, "p_holm": each.p_holm, "differs": each.differs},
        **{"unit": verdict.unit, "widening": verdict.widening},
    }


def _as_cells(pair: tuple[int, int], each: "Comparison") -> list[str]:
    letters, verdict = [_letter(at) for at in pair], each.verdict
    better = f"{letters[(each.difference or 0) < 0]} is better"
    said = better if each.differs else "no clear difference" if each.p_holm is not None else ""
    return [
        *(each.a[name] for name in ("dataset", "subset", "metric")),
        f"{each.n:,}",
        " − ".join(letters),
        *map(as_figure, (each.value_a, each.value_b, each.difference)),
        as_interval(verdict.low, verdict.high),
        verdict.test + ("" if verdict.statistic is None else f" t={verdict.statistic:.2f}"),
        *map(as_p, (verdict.p, each.p_holm)),
        said,
    ]
