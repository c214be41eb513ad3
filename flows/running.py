"""What every flow does around its work, and the two small flows that build a dataset and encode a file."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from datetime import UTC
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from prefect import flow
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled

from icds_core.base.errors import reason_of
from icds_core.base.executor import Executor
from icds_core.base.folders import BusyError, open_folder
from icds_core.base.text_table import TextTable
from icds_core.datasets.loading import DatasetSource
from icds_core.evaluation.writer import write_dataset
from icds_core.run import PartlyFailedError
from tasks import stages
from tasks.cluster import cluster_address, require_lasting
from tasks.dashboard import logged_to_prefect, publish_tables, watch_for_silent_runs
from tasks.placement import RunOptions
from tasks.ray_executor import RayExecutor

SCHEDULE_LOCK = ".scheduled"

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
