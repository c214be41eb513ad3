"""The flow that runs a suite. Deployments name this module, so it stays where it is."""

from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runtime import flow_run

from flows.running import cancelled_if_busy, run_name, running
from flows.suites import find_suite
from icds_core.base.progress import log
from icds_core.base.text_table import TextTable
from icds_core.catalog.entries import load_catalog
from icds_core.reports.changes import changed_scores
from icds_core.reports.overview import study_table
from icds_core.run import Run
from tasks import stages
from tasks.dashboard import publish_tables
from tasks.placement import RunOptions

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
) -> Run:
    """Plans a suite's grid, computes what the store lacks in Ray actors, and writes the result tables."""
    with running(Path(suite).stem, Path(out), where or RunOptions(), workers) as executor:
        found = find_suite(suite).with_corpus(corpus).with_embedders(embedders).with_controls(controls)
        catalog = load_catalog([*map(Path, catalogs)])
        run = Run(found, catalog, executor, out=out, skip_unavailable=skip_unavailable)
        with run.recording():
            run = stages.fetch(run)
            run = stages.plan(run)
            run = _compute(run)
            if run.plan.studies:
                run = stages.choose(run)
                run = _compute(run)
            run = stages.write(run)
            run = stages.report(run)
        stages.as_task("Show the scores", _show)(run, Path(out))
        run.require_no_failure()
        return run


def _compute(run: Run) -> Run:
    run = stages.parse(run)
    run = stages.fit(run)
    run = stages.predict(run)
    return stages.score(run)


def _show(run: Run, out: Path) -> None:
    name, record = run.plan.suite.name, run.record
    boards, legend = run.leaderboards(top=ROWS_IN_ARTIFACT, subsets=False)
    counts = f"Run {record.run_id}: {record.computed:,} cells computed, {record.reused:,} reused."
    publish_tables("Leaderboard", name, [*run.choices(), *boards, TextTable("", [], [], [" ".join(legend), counts])])
    if found := [*map(study_table, run.studies), *run.findings]:
        publish_tables("Findings", name, found)
    moved = changed_scores(out, name, run.scores)
    publish_tables("Moved", name, [moved])
    log.info("%s", moved.notes[0])
