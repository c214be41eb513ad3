"""The flow that runs a suite."""

from functools import partial
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runtime import flow_run

from flows.run_options import RunOptions
from flows.running import cancelled_if_busy, run_name, running
from flows.suites import find_suite
from icds_core.base.progress import log
from icds_core.base.text_table import TextTable
from icds_core.catalog.entries import load_catalog
from icds_core.evaluation.run import Outcome, PartlyFailedError, evaluate
from icds_core.evaluation.summary import Summary
from icds_core.results.movement import movement
from tasks.dashboard_output import publish_tables

ROWS_IN_ARTIFACT = 10


@flow(
    name="icds-evaluate", flow_run_name=lambda: run_name(Path(flow_run.parameters["suite"]).stem), persist_result=False
)
@cancelled_if_busy
def evaluate_suite(
    suite: str,
    out: str | Path,
    catalogs: tuple[str | Path, ...] = (),
    skip_unavailable: bool = False,
    workers: int | None = None,
    corpus: str | None = None,
    where: RunOptions | None = None,
    embedders: list[Any] | None = None,
    controls: bool | list[str] | None = None,
) -> Outcome:
    """Plans a suite's grid, computes what the store lacks in Ray actors, and writes the result tables."""
    with running(Path(suite).stem, Path(out), where or RunOptions(), workers) as runner:
        found = find_suite(suite).with_corpus(corpus).with_embedders(embedders).with_controls(controls)
        catalog = load_catalog([*map(Path, catalogs)])
        outcome = None
        try:
            return (outcome := evaluate(found, catalog, runner, out=out, skip_unavailable=skip_unavailable))
        except PartlyFailedError as error:
            outcome = error.outcome
            raise
        finally:
            if outcome:
                runner.step("Show the scores", partial(_show, outcome, Path(out)))


def _show(outcome: Outcome, out: Path) -> None:
    name, record = outcome.plan.suite.name, outcome.record
    boards, legend = (summary := Summary(outcome)).leaderboards(top=ROWS_IN_ARTIFACT, subsets=False)
    counts = f"Run {record.run_id}: {record.computed:,} cells computed, {record.reused:,} reused."
    publish_tables(
        "Leaderboard", name, [*summary.choices(), *boards, TextTable("", [], [], [" ".join(legend), counts])]
    )
    if found := [*(study.as_text() for study in outcome.studies), *outcome.findings]:
        publish_tables("Findings", name, found)
    moved = movement(out, name, outcome.scores)
    publish_tables("Moved", name, [moved])
    log.info("%s", moved.notes[0])
