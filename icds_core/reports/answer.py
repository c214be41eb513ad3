"""A ranking in a few plain sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from icds_core.base.errors import plural
from icds_core.base.text_table import as_figure, as_interval
from icds_core.datasets.dataset import POOLED
from icds_core.reports.effects import Change
from icds_core.reports.paper_table import AXIS_TITLES, listed
from icds_core.reports.ranking import Entrant, Ranking, is_chosen, systems
from icds_core.results.caveats import caveat_words
from icds_core.results.labels import AXES, is_baseline, label_of, setup_label, short_label
from icds_core.results.records import PublishedFigure, SuiteTable
from icds_core.results.tables import Row
from icds_core.stats.metrics import metric_title

Published = tuple[float, str]  # a figure, and whose it is


@dataclass(frozen=True)
class Answer:
    """Of one dataset."""

    rows: Sequence[Row]  # `in_order`
    ranking: Ranking
    published: Sequence[Published] = ()

    @property
    def dataset(self) -> str:
        return str(self.rows[0]["dataset"])

    @property
    def metric(self) -> str:
        return str(self.rows[0]["metric"])

    @cached_property
    def by_id(self) -> Mapping[str, Row]:
        return {row["config_id"]: row for row in self.rows}

    @cached_property
    def axes(self) -> list[str]:
        """Those that name a system: the embedder, and any other that varies. A lone system is named in full."""
        rows = [row for row in self.rows if not is_baseline(row)]
        varying = {axis for axis in AXES if len({row[label_of(axis)] for row in rows}) > 1}
        return [axis for axis in AXES if axis == "embedder" or axis in varying or len(rows) < 2]

    @property
    def constants(self) -> str | None:
        """The choices that never vary, said once."""
        first = next((row for row in self.rows if not is_baseline(row)), self.rows[0])
        labels = ((axis, setup_label(first, [axis])) for axis in AXES if axis not in self.axes)
        same = [f"{AXIS_TITLES[axis]} {label}" for axis, label in labels if label]
        return f"Every system has: {', '.join(same)}." if same else None

    def name(self, row: Row) -> str:
        return short_label(row) if is_baseline(row) else setup_label(row, self.axes)

    @property
    def best(self) -> Row | None:
        return self.leader(self._systems[0]) if self._systems else None

    def leader(self, entrant: Entrant) -> Row:
        return self.by_id[entrant.ids[0]]

    @cached_property
    def _scored(self) -> list[Entrant]:
        """But for the thin, which have no place among the others."""
        leaders = ((each, self.leader(each)) for each in self.ranking.entrants)
        return [each for each, row in leaders if row["value"] is not None and not row["is_thin"]]

    @cached_property
    def _systems(self) -> list[Entrant]:
        return [each for each in self._scored if not self.leader(each)["is_control"]] or self._scored

    def sentences(self) -> list[str]:
        best, thin = self.best, [row for row in self.rows if row["is_thin"] and row["value"] is not None]
        if best is None or (best["is_control"] and any(not row["is_control"] for row in self.rows)):
            return self._without_a_best(best, thin)
        count, choice = len(self._systems), self._choice()
        among = f"{count:,} systems" + ", controls aside," * (count < len(self._scored))
        if count == 1:
            said = f"{self.name(best)} scores {_score(best)}."
        elif choice:
            said = f"Picked on these same pairs, the best of {among} is {self.name(best)}, with {_score(best)}."
        else:
            said = f"The best of {among} is {self.name(best)}, with {_score(best)}."
        it = "That best system" if choice else "It"  # "It" would be read as the chosen one
        ranking = (self._equals(it), self._beside_controls(it, best), self._beside_published(it, best))
        above = [
            f"{self.name(row)} is left aside, with {_score(row)}." for row in thin[:1] if row["value"] > best["value"]
        ]
        return list(filter(None, (choice, said, *ranking, *above)))

    def _without_a_best(self, control: Row | None, thin: Sequence[Row]) -> list[str]:
        if thin:
            first = next((row for row in thin if not row["is_control"]), thin[0])
            said = f"{self.name(first)} scores {_score(first)}."
            return ["No system is named the best, since each score rests on too little."] * (len(thin) > 1) + [said]
        if control:
            return [f"Only controls have a score here. The highest is {self.name(control)}, with {_score(control)}."]
        return ["No system has a score here."]

    def _choice(self) -> str | None:
        chosen = list(filter(is_chosen, systems(self.rows)))
        if not chosen or len(self._systems) == 1:
            return None
        first, name, score = chosen[0], self.name(chosen[0]), _score(chosen[0])
        if len(chosen) == 1:
            return f"The system {first['selection']} is {name}. Its {score} is the figure to report."
        among = f"{len(chosen)} systems chosen on development data"
        return f"Of {among}, the highest is {name}, with {score}."

    def _equals(self, it: str) -> str | None:
        others = self._systems[1:]
        tied, worse, better = ([each for each in others if each.mark == mark] for mark in ("tied", "worse", "better"))
        untested = len(others) - len(tied) - len(worse) - len(better)
        if not others:
            return None
        if untested == len(others):
            return "The others were not tested against it."
        parts = []
        if tied:
            named = f"{', among them' * (len(tied) > 1)} {self.name(self.leader(tied[0]))}"
            parts.append(f"cannot be told apart from{f' {len(tied):,} others' * (len(tied) > 1)}{named}")
        if worse:
            whom = "the other" if len(others) == 1 else plural(len(worse), "other")
            parts.append(f"is clearly better than {whom}")
        if better:
            parts.append(f"is clearly worse than {plural(len(better), 'other')} on the pairs that both scored")
        return f"{it} {', and '.join(parts)}." + f" Not tested against it: {untested:,}." * bool(untested)

    def _beside_controls(self, it: str, best: Row) -> str | None:
        found = ((each, self.by_id[name]) for each in self._scored for name in each.ids)
        entrant, control = next((each for each in found if each[1]["is_control"]), (None, None))
        if entrant is None or control is None or best["is_control"]:
            return None
        name = control["embedder_label"]
        if entrant is self._systems[0]:
            return f"{it} gives the same predictions as the control {name}."
        gap, *ends = entrant.behind or [best["value"] - control["value"]]
        where = ", on the pairs that both scored" * (bool(ends) and best["n"] != control["n"])
        interval = f" (the difference lies in {as_interval(*ends)})" if ends else ""
        return f"{it} is {abs(gap):.4f} {'above' if gap >= 0 else 'below'} the best control, {name}{where}{interval}."

    def _beside_published(self, it: str, best: Row) -> str | None:
        drops_pairs = best["n_tokens"] is None or '"empty_texts": "drop"' in best["options"]
        if not self.published or best["is_control"] or (drops_pairs and best["n_empty_pairs"]):
            return None
        figure, whose = max(self.published)
        gap = best["value"] - figure
        where = "equals" if abs(gap) < 5e-5 else f"is {abs(gap):.4f} {'above' if gap > 0 else 'below'}"
        return f"{it} {where} the highest published figure that the suite lists, {as_figure(figure)} ({whose})."

    def what_mattered(self) -> str | None:
        """The choices by how far they move the score, and the change that backfires worst."""
        return " ".join(filter(None, (self._reach(), self._backfire()))) or None

    def _backfire(self) -> str | None:
        found = [each for each in self.ranking.changes if each.backfires and (each.is_clear or each.low is None)]
        if not (change := min(found, key=lambda each: each.least, default=None)):
            return None
        helps = f"helps in {change.helps:,} of {change.settings:,} settings"
        return f"The change {change.label} {helps}, but costs {-change.least:.3f} in {change.worst}."

    def _reach(self) -> str | None:
        reach: dict[str, Change] = {}
        for each in sorted(self.ranking.changes, key=lambda each: -abs(each.difference)):
            if each.is_clear:
                reach.setdefault(each.axis, each)
        tested = dict.fromkeys(each.axis for each in self.ranking.changes if each.low is not None)
        if not tested:
            return None
        if any(each.low is None for each in self.ranking.changes):
            clear = listed(list(map(_changed, reach.values())))
            return (
                f"Some changes were not tested. Of the others, changing {clear} clearly moved the score."
                if reach
                else None
            )
        idle = listed([AXIS_TITLES[axis] for axis in tested if axis not in reach], "or")
        moved = listed([f"{_changed(each)} ({abs(each.difference):.3f})" for each in reach.values()])
        unclear = idle and f"Changing the {idle} made no clear difference in the median."
        return " ".join(
            filter(None, (moved and f"What moved the score, each by its largest median change: {moved}.", unclear))
        )


def _changed(change: Change) -> str:
    return f"the {AXIS_TITLES[change.axis]}" + f" together with {change.along}" * bool(change.along)


def _score(row: Row) -> str:
    interval = as_interval(row["ci_low"], row["ci_high"])
    caveats = caveat_words(row)
    score = f"{metric_title(row['metric'])} {as_figure(row['value'])} {interval}".strip()
    return f"{score} ({caveats})" if caveats else score


def published_for(row: Row, tables: Sequence[SuiteTable], figures: Sequence[PublishedFigure]) -> list[Published]:
    """Those of the row's dataset and metric."""
    found = [
        (value, rival.name)
        for table in tables
        for rival in table.rivals
        for column, value in zip(table.columns, rival.figures, strict=False)
        if value is not None and (column.dataset, column.subset) == (row["dataset"], POOLED)
        if column.metric in (None, row["metric"])
    ]
    return found + [
        (each.published, ", ".join(filter(None, (each.source, each.label))))
        for each in figures
        if each.published is not None
        and (each.where.get("dataset"), each.where.get("metric")) == (row["dataset"], row["metric"])
    ]
