"""A run's outcome in short, the answer first. The terminal and the dashboard both show it."""

from collections.abc import Iterator

import polars as pl

from icds_core.base.text_table import TextTable, as_figure, as_interval
from icds_core.datasets.dataset import POOLED
from icds_core.reports.answer import Answer
from icds_core.reports.leaderboard import changes_table, leaderboard, legend
from icds_core.reports.paper_table import ranked
from icds_core.reports.standing import Entrant, Standing, in_order
from icds_core.reports.studies import study_text
from icds_core.results.filters import prepared
from icds_core.results.labels import IS_CONTROL, interval_notes, short_label
from icds_core.results.selection import Criterion
from icds_core.run import Outcome
from icds_core.stats.metrics.registry import column_title


class Summary:
    def __init__(self, outcome: Outcome) -> None:
        self._outcome, self._settings = outcome, outcome.plan.suite.settings
        self._scores = prepared(outcome.scores.with_columns(folder=pl.lit("")))

    def choices(self) -> Iterator[TextTable]:
        """What was chosen on development data, and how it did on the rest."""
        yield from (study_text(study) for study in self._outcome.studies)
        settings, scores = self._settings, self._scores
        if settings.choose_on and scores["selection"].count():
            by = pl.col("metric") == settings.choose_by if settings.choose_by else pl.lit(False)
            shown = pl.when(by.any().over("dataset")).then(by).otherwise("is_main")
            chosen, _ = ranked(scores.filter(shown, subset=POOLED).drop_nulls("selection"), None)
            rows = [
                [
                    *(row["dataset"], short_label(row) + " (control)" * row["is_control"], column_title(row["metric"])),
                    *(as_figure(row["value"]), as_interval(row["ci_low"], row["ci_high"]), row["config_id"][:8]),
                ]
                for row in chosen.with_columns(is_control=IS_CONTROL).sort("is_control", maintain_order=True).to_dicts()
            ]
            columns = ["dataset", "system", "metric", "score", "95% interval", "id"]
            lead = [
                Criterion(settings.choose_on, settings.choose_by).caption(scores),
                "These are the figures to report.",
            ]
            yield TextTable("The choice", columns, rows, interval_notes(chosen), lead=lead)

    def leaderboards(self, *, top: int | None, subsets: bool) -> tuple[list[TextTable], list[str]]:
        """With the legend of their signs. A study's own sets are left to its table."""
        plan = self._outcome.plan
        of_studies = {cell for study in plan.studies if study.made for cell in (*study.dev_cells, *study.test_cells)}
        wanted = {cell.dataset.name for cell in plan.cells if cell not in of_studies}
        answers = [each for each in self._outcome.answers if each.rows[0]["dataset"] in wanted]
        answers.sort(key=lambda each: each.rows[0]["dataset"] in (self._settings.choose_on or ()))
        tables: list[TextTable] = []
        for answer in answers:
            scores = self._scores.filter(dataset=answer.rows[0]["dataset"])
            tables += filter(None, [leaderboard(answer, scores.filter(subset=POOLED), top), changes_table(answer)])
            for part in scores.filter(pl.col("subset") != POOLED).partition_by("subset", maintain_order=True) * subsets:
                rows = in_order(part.filter(metric=part["metric"][0]))
                tables.append(
                    leaderboard(Answer(rows, Standing([Entrant([row["config_id"]]) for row in rows], [])), part, top)
                )
        notes = legend(tables, answers, self._settings.test)
        if not subsets and (self._scores["subset"] != POOLED).any():
            notes.append("Subsets are pooled; --subsets shows each.")
        return tables, notes
