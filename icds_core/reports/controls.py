"""Systems beside their controls: the best of each, and each system beside its own."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from icds_core.base.text_table import TextTable, as_interval, as_p
from icds_core.datasets.dataset import POOLED
from icds_core.reports.paper_table import figures_named, without_option
from icds_core.reports.ranking import is_chosen
from icds_core.results.caveats import IS_CHOSEN, best_first, caveat_legend, figure_of, with_caveat
from icds_core.results.comparison import Comparer, Comparison, with_holm
from icds_core.results.labels import AXES, IS_CONTROL, IS_SCRAMBLED, having, label_of, option, setup_label, short_label
from icds_core.results.selection import FIGURE
from icds_core.results.tables import Evidence, Row
from icds_core.stats.intervals import RESAMPLES
from icds_core.stats.metrics import column_title, without_ending
from icds_core.stats.names import PairedTest, described_test, uncorrected_note
from icds_core.syntax.texts import RANDOM_TREES, SHUFFLED

MOST_SYSTEMS = 20  # that are set beside their own controls
_OUTCOMES = ("does not beat", "does not clearly beat", "is untested against", "beats")
_MEANS = {SHUFFLED: "on shuffled words", RANDOM_TREES: "on random trees"}


def _figure_name(row: Row) -> str:
    return str(row.get("column") or row["dataset_label"] + ("" if row["subset"] == POOLED else f" {row['subset']}"))


def _figures_of(comparisons: Sequence[Comparison]) -> str:
    return figures_named((_figure_name(each.a), each.a["metric"]) for each in comparisons)


def _figures(scores: pl.DataFrame, evidence: Evidence) -> list[pl.DataFrame]:
    """The rows that can be ranked together, the best first."""
    usable = scores.drop_nulls(["value", "dataset_id"]).filter(
        having(scores, lambda name: without_ending(name) in evidence.metrics)
    )
    return list(map(best_first, usable.partition_by(FIGURE)))


def _against_best_control(scores: pl.DataFrame, test: PairedTest, evidence: Evidence) -> list[Comparison]:
    """One for each figure that has a system and a control. A system that was chosen on development data goes first."""
    found = []
    for rows in _figures(scores, evidence):
        systems, controls = rows.filter(~IS_CONTROL, ~pl.col("is_thin")), rows.filter(IS_CONTROL)
        if systems.height and controls.height:
            best = [each.row(0, named=True) for each in (systems.filter(IS_CHOSEN | ~IS_CHOSEN.any()), controls)]
            found.append(Comparer(best, test, RESAMPLES, evidence).compare(0, 1))
    return with_holm(found)


def _outcome(each: Comparison) -> str:
    """One of `_OUTCOMES`."""
    if each.a["value"] <= each.b["value"] or (each.difference or 0) < 0 or each.verdict.test == "identical":
        return _OUTCOMES[0]
    return {False: _OUTCOMES[1], None: _OUTCOMES[2], True: _OUTCOMES[3]}[each.differs]


def _best_control_table(comparisons: Sequence[Comparison], test: PairedTest) -> TextTable:
    gap = "95% interval of the gap"
    columns = ["dataset", "metric", "best system", "score", "best control", "its score", gap, "p (Holm)", "the system"]
    rows = [
        [
            *(_figure_name(each.a), column_title(each.a["metric"])),
            *(short_label(each.a) + " (chosen)" * is_chosen(each.a), figure_of(each.a)),
            *(short_label(each.b), figure_of(each.b)),
            *(as_interval(each.verdict.low, each.verdict.high), as_p(each.p_holm), f"{_outcome(each)} it"),
        ]
        for each in comparisons
    ]
    lost = [_figure_name(each.a) for each in comparisons if _outcome(each) in _OUTCOMES[:2]]
    notes = [f"On {', '.join(lost)}, the best system is not shown to beat the best control."] if lost else []
    if any(is_chosen(each.a) for each in comparisons):
        notes.append("Where systems were chosen on development data, the highest of those stands here as the best.")
    tests = " or ".join(dict.fromkeys(described_test(test, each.a["metric"]) for each in comparisons))
    notes.append(
        f"To beat a control is to be above it at p < 0.05 after Holm's correction ({tests}; {RESAMPLES:,} resamples)."
    )
    notes += uncorrected_note(
        (_figure_name(each.a), each.verdict.low, each.verdict.high, each.p_holm) for each in comparisons
    )
    notes += caveat_legend(row for each in comparisons for row in (each.a, each.b))
    title, figures = "The best system beside the best control", _figures_of(comparisons)
    return TextTable(title, columns, rows, notes, (gap, "metric", "best system"), caption=f"{title}, on {figures}.")


def _own_control_table(scores: pl.DataFrame, control: str, test: PairedTest, evidence: Evidence) -> TextTable | None:
    """Each system's score less that of the same system under this control."""
    figures = [
        _with_own(each, control) for each in _figures(scores, evidence) if each.select(IS_SCRAMBLED.any()).item()
    ]
    counts = Counter(short_label(system) for couples in figures for system, _ in couples)
    systems = [system for system, _ in counts.most_common()]  # a sweep over a few figures must not crowd the rest out
    tests = []
    for couples in figures:  # one comparer for a figure, so that the correction can tell its questions apart
        if rows := [row for couple in couples if short_label(couple[0]) in systems[:MOST_SYSTEMS] for row in couple]:
            comparer = Comparer(rows, test, RESAMPLES, evidence)
            tests += [comparer.compare(at, at + 1) for at in range(0, len(rows), 2)]
    if not (tests := with_holm(tests)):
        return None
    cells = {(short_label(each.a), _figure_name(each.a)): _gain(each) for each in tests}
    across = list(dict.fromkeys(name for _, name in cells))
    body = [[system, *(cells.get((system, name), "") for name in across)] for system in systems[:MOST_SYSTEMS]]
    notes = ["* differs at p < 0.05, after Holm's correction over this table."]
    notes += caveat_legend(each.a for each in tests)
    if any(each.differs is None for each in tests):
        notes.append("? untested, since the predictions were not kept or are too few.")
    if len(systems) > MOST_SYSTEMS:
        notes.append(f"The first {MOST_SYSTEMS} of {len(systems):,} systems. `icds compare` tests any other.")
    title = f"What each system gains over itself {_MEANS[control]}"
    return TextTable(title, ["system", *across], body, notes, caption=f"{title}, on {_figures_of(tests)}.")


def _with_own(figure: pl.DataFrame, control: str) -> list[tuple[Row, Row]]:
    """Each system that has this control, with it."""
    rows = figure.with_columns(system=_systems_of(figure))
    own = {row["system"]: row for row in rows.filter(option("control") == control).to_dicts()}
    return [(row, own[row["system"]]) for row in rows.filter(~IS_SCRAMBLED).to_dicts() if row["system"] in own]


def _systems_of(scores: pl.DataFrame) -> pl.Series:
    """Each row's name. A system on shuffled words or random trees has that of the system itself."""
    labels = without_option(scores, "embedder", "control").select(map(label_of, AXES))
    return pl.Series(map(setup_label, labels.to_dicts()), dtype=pl.String)


def _gain(each: Comparison) -> str:
    gain = each.a["value"] - each.b["value"] if each.difference is None else each.difference
    return with_caveat(f"{gain:z.3f}" + {True: "*", False: " ", None: "?"}[each.differs], each.a)


def control_tables(scores: pl.DataFrame, test: PairedTest, evidence: Evidence) -> list[TextTable]:
    """Of prepared scores; none where they hold no control."""
    best = _against_best_control(scores, test, evidence)
    own = (_own_control_table(scores, control, test, evidence) for control in _MEANS)
    return [*filter(None, own), *([_best_control_table(best, test)] if best else [])]


def beside_controls(shown: pl.DataFrame, whole: pl.DataFrame, test: PairedTest) -> list[str]:
    """Notes on the best system shown. Its controls count whether or not they are shown."""
    if not whole.select(IS_CONTROL.any()).item():
        return []
    figures = whole.join(shown, on=FIGURE, how="semi", maintain_order="left")
    is_of_shown = _systems_of(figures).is_in(list(map(setup_label, shown.to_dicts())))
    controls = figures.filter(IS_CONTROL, ~option("control").is_in(list(_MEANS)).fill_null(False) | is_of_shown)
    rows = pl.concat([shown.filter(~IS_CONTROL), controls], how="diagonal_relaxed")
    places: dict[tuple[str, str], list[str]] = {}
    are_several = rows.filter(IS_CHOSEN, ~IS_CONTROL)["setup"].n_unique() > 1
    for each in _against_best_control(rows, test, Evidence()):
        scores = ", ".join(with_caveat(f"{short_label(row)} {row['value']:.3f}", row) for row in (each.a, each.b))
        which = f"the {'highest of those' if are_several else 'one'} chosen on development data"
        which = which if is_chosen(each.a) else "the best"
        places.setdefault((which, _outcome(each)), []).append(f"{_figure_name(each.a)} ({scores})")
    return [
        f"Of the systems shown, {which} {outcome} the best control on {'; '.join(found)}."
        for (which, outcome), found in places.items()
    ]
