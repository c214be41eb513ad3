"""The flow that runs a suite. Deployments name this module, so it stays where it is."""

from pathlib import Path
from typing import Any

from flows.running import icds_flow, running, show
from flows.suites import find_suite
from icds_core.base.progress import log
from icds_core.base.text_table import TextTable
from icds_core.catalog.entries import load_catalog
from icds_core.reports.changes import changed_scores
from icds_core.reports.overview import study_table
from icds_core.run import Run
from tasks import stages
from tasks.placement import RunOptions

ROWS_IN_ARTIFACT = 10


@icds_flow("icds-evaluate", lambda given: Path(given["suite"]).stem)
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
    with running(Path(out), where or RunOptions(), workers) as executor:
        found = find_suite(suite).with_corpus(corpus).with_embedders(embedders).with_controls(controls)
        catalog = load_catalog([*map(Path, catalogs)])
        run = Run(found, catalog, executor, out=out, skip_unavailable=skip_unavailable)
        with run.recording():
            stages.in_turn(stages.scoring, run)
            stages.in_turn([*(stages.choosing if run.plan.studies else ()), *stages.writing], run)
        stages.as_task("Show the scores", _show)(run, Path(out))
        run.require_no_failure()
        return run


def _show(run: Run, out: Path) -> None:
    boards, legend = run.leaderboards(top=ROWS_IN_ARTIFACT, subsets=False)
    tables, record = [*filter(None, [run.answer()]), *run.choices(), *boards], run.record
    counts = f"Run {record.run_id}: {record.computed:,} cells computed, {record.reused:,} reused."
    show("Leaderboard", [*tables, TextTable("", [], [], [" ".join(legend), counts])], " ".join(tables[0].lead))
    if found := [*map(study_table, run.studies), *run.findings]:
        show("Findings", found)
    moved = changed_scores(out, run.plan.suite.name, run.scores)
    show("Moved", [moved], moved.notes[0])
    log.info("%s", moved.notes[0])
