"""What a run's scores show, in short: each dataset's answer, and what was chosen."""

from collections.abc import Sequence

import polars as pl

from icds_core.base.store import Store
from icds_core.base.text_table import TextTable, as_interval
from icds_core.datasets.dataset import POOLED
from icds_core.reports import ranking
from icds_core.reports.answer import Answer, published_for
from icds_core.reports.leaderboard import changes_table, leaderboard, legend
from icds_core.reports.paper_table import rank_scores
from icds_core.reports.ranking import Entrant, Ranking, in_order, ranking_key, tested_ranking
from icds_core.results.caveats import IS_CHOSEN, caveat_legend, figure_of
from icds_core.results.labels import BY_SUBSET, IS_CONTROL, interval_notes, short_label
from icds_core.results.records import PublishedFigure, SuiteTable
from icds_core.results.selection import Criterion
from icds_core.results.tables import Evidence, Row
from icds_core.stats.metrics import column_title
from icds_core.stats.names import PairedTest


def _by_dataset(scores: pl.DataFrame) -> list[Sequence[Row]]:
    main = scores.filter("is_main", subset=POOLED)
    return [in_order(each) for each in main.partition_by("dataset", maintain_order=True)]


def untested_systems(scores: pl.DataFrame, test: PairedTest, store: Store) -> list[Sequence[Row]]:
    """The main scores of each dataset whose tests the store lacks, the largest dataset first."""
    several = (rows for rows in _by_dataset(scores) if len(rows) > 1)
    missing = (rows for rows in several if not store.get(ranking.STAGE, ranking_key(rows, test)))
    return sorted(missing, key=lambda rows: -rows[0]["n"])


def store_tests(test: PairedTest, evidence: Evidence, store: Store, rows: Sequence[Row]) -> None:
    """They serve the report too, and a run that has nothing new."""
    tested_ranking(rows, test, evidence).save(ranking_key(rows, test), store)


def answers(
    scores: pl.DataFrame, test: PairedTest, table: SuiteTable | None, published: Sequence[PublishedFigure], store: Store
) -> list[Answer]:
    """One for each dataset, after `store_tests`."""
    found = []
    for rows in _by_dataset(scores):
        key = ranking_key(rows, test)
        stands = Ranking.stored(key, store, whole=False) if len(rows) > 1 else Ranking.untested(rows)
        if stands is None:
            raise store.lost(f"{ranking.STAGE}/{key}")
        found.append(Answer(rows, stands, published_for(rows[0], [table] if table else [], published)))
    return found


def choice_table(scores: pl.DataFrame, criterion: Criterion, metric: str | None) -> TextTable:
    """How what was chosen on development data did on the rest, by that metric where a dataset has it."""
    by = pl.col("metric") == metric if metric else pl.lit(False)
    shown = pl.when(by.any().over("dataset")).then(by).otherwise("is_main")
    chosen, _ = rank_scores(scores.filter(shown, IS_CHOSEN, subset=POOLED), None)
    rows = [
        [
            *(row["dataset"], short_label(row) + " (control)" * row["is_control"], column_title(row["metric"])),
            *(figure_of(row), as_interval(row["ci_low"], row["ci_high"]), row["config_id"][:8]),
        ]
        for row in chosen.with_columns(is_control=IS_CONTROL).sort("is_control", maintain_order=True).to_dicts()
    ]
    columns = ["dataset", "system", "metric", "score", "95% interval", "id"]
    lead = [criterion.caption(scores), "These are the figures to report."]
    return TextTable(
        "The choice", columns, rows, [*caveat_legend(chosen.to_dicts()), *interval_notes(chosen)], lead=lead
    )


def leaderboards(
    answers: Sequence[Answer], scores: pl.DataFrame, test: PairedTest, *, top: int | None, subsets: bool
) -> tuple[list[TextTable], list[str]]:
    """With the legend of their signs."""
    tables: list[TextTable] = []
    for answer in answers:
        own = scores.filter(dataset=answer.rows[0]["dataset"])
        tables += filter(None, [leaderboard(answer, own, top), changes_table(answer)])
        for part in own.filter(pl.col("subset") != POOLED).partition_by("subset", maintain_order=True) * subsets:
            rows = in_order(part.filter(metric=part["metric"][0]))
            untested = Ranking([Entrant([row["config_id"]]) for row in rows], [])
            tables.append(leaderboard(Answer(rows, untested), part, top))
    notes = legend(tables, answers, test)
    if not subsets and scores.filter(pl.col("subset") != POOLED, ~BY_SUBSET).height:
        notes.append("Subsets are pooled; --subsets shows each.")
    return tables, notes
