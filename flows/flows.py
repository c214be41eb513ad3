"""The Prefect flows."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from datetime import UTC
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from prefect import flow
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled

from flows.suites import find_suite
from icds_core.base.errors import reason_of
from icds_core.base.executor import Executor
from icds_core.base.folders import BusyError, open_folder
from icds_core.base.progress import log
from icds_core.base.text_table import TextTable
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.finder import Finder
from icds_core.corpus.build import CorpusBuild
from icds_core.corpus.folder import CorpusSettings
from icds_core.datasets.loading import DatasetSource
from icds_core.evaluation.writer import write_dataset
from icds_core.reports.changes import changed_scores
from icds_core.reports.overview import study_table
from icds_core.run import PartlyFailedError, Run
from tasks import stages
from tasks.cluster import cluster_address, require_lasting
from tasks.dashboard import logged_to_prefect, publish_tables, watch_for_silent_runs
from tasks.placement import RunOptions
from tasks.ray_executor import RayExecutor

SCHEDULE_LOCK = ".scheduled"
ROWS_IN_ARTIFACT = 10

P = ParamSpec("P")
T = TypeVar("T")


def cancelled_if_busy(run: Callable[P, T]) -> Callable[P, T]:
    """A run that comes due while its deployment's last is still going would find nothing to do after it."""

    @wraps(run)
    def guarded(*given: P.args, **named: P.kwargs) -> Any:
        try:
            return run(*given, **named)
        except BusyError:
            return Cancelled(message="This deployment's last run is still going.")

    return guarded


def run_name(subject: str) -> str:
    """A deployment's runs differ only in their time."""
    return f"{subject} {flow_run.scheduled_start_time.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if deployment.id else subject


@contextmanager
def running(subject: str, out: Path, where: RunOptions, workers: int | None) -> Iterator[RayExecutor]:
    with ExitStack() as cleanup:
        cleanup.enter_context(logged_to_prefect())
        try:
            cleanup.enter_context(chdir(where.folder or "."))
            cleanup.enter_context(where.store_chosen())
            require_lasting(out, where.store)
            if deployment.id:
                watch_for_silent_runs()  # a work pool starts it without our command
                # Not Prefect's concurrency limit, whose slot stays taken for good if its server is killed mid-run.
                cleanup.enter_context(open_folder(out).lock(f"{SCHEDULE_LOCK}-{deployment.id}", wait=False))
                cleanup.enter_context(open_folder(out).lock(SCHEDULE_LOCK))
            yield RayExecutor(cleanup, where.request(workers), cluster_address(where.cluster))
        except BusyError:
            raise
        except Exception as error:
            publish_tables("Failures", subject, [_failures(error)])
            raise


def _failures(error: Exception) -> TextTable:
    if isinstance(error, PartlyFailedError) and error.outcome:
        rows = [[failure.name, failure.reason] for failure in error.outcome.plan.failures]
        return TextTable("Failures", ["what", "why"], rows, str(error).splitlines()[-1:])
    return TextTable("Failures", ["what", "why"], [["the run", reason_of(error)]])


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


def _subject(out: str | Path) -> str:
    return Path(out).absolute().name


@flow(name="icds-corpus", flow_run_name=lambda: run_name(_subject(flow_run.parameters["out"])), persist_result=False)
@cancelled_if_busy
def count_corpus(
    settings: CorpusSettings,
    out: str | Path,
    catalogs: tuple[str | Path, ...] = (),
    workers: int | None = None,
    where: RunOptions | None = None,
) -> CorpusBuild:
    """Reads, samples, parses, counts and merges in Ray actors, doing only what the store lacks."""
    with running(_subject(out), Path(out), where or RunOptions(), workers) as executor:
        build = CorpusBuild(settings, out, Finder(load_catalog([*map(Path, catalogs)])), executor)
        with build.store.in_use():
            build = stages.fetch_corpus(build)
            build = stages.read_corpus(build)
            build = stages.parse_corpus(build)
            build = stages.count_corpus(build)
            build = stages.train_word2vec(build)
            build = stages.write_corpus(build)
        publish_tables("Corpus", _subject(out), [build.summary()])
        return build


def build_dataset(dataset: DatasetSource, file: Path) -> None:
    """Builds it into the store, and copies it to the file."""

    @flow(name="icds-build-dataset", flow_run_name=lambda: dataset.name, persist_result=False)
    def build() -> None:
        stages.as_task("Build", lambda: dataset.read().id)()
        stages.as_task("Write Parquet", lambda: write_dataset(dataset, file))()

    build()


def encode_on_ray(
    action: Callable[[Executor], None], subject: str, out: Path, where: RunOptions, workers: int | None
) -> None:
    @flow(name="icds-encode", flow_run_name=lambda: subject, persist_result=False)
    def encode() -> None:
        with running(subject, out, where, workers) as executor:
            stages.as_task("Encode", action)(executor)

    encode()
