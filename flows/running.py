"""What every flow does around its work."""

from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from datetime import UTC
from pathlib import Path

from prefect.runtime import deployment, flow_run

from flows.build import build_dataset
from flows.where import Where
from icds_core.errors import reason_of
from icds_core.evaluation.run import PartlyFailedError
from icds_core.results.text_table import TextTable
from icds_core.storage.folders import open_folder
from tasks.cluster import cluster_address
from tasks.dashboard_output import logged_to_prefect, publish_tables
from tasks.ray_jobs import require_lasting
from tasks.runner import PrefectRunner

SCHEDULE_LOCK = ".scheduled"


def run_name(subject: str) -> str:
    """A deployment's runs differ only in their time."""
    return f"{subject} {flow_run.scheduled_start_time.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if deployment.id else subject


@contextmanager
def running(subject: str, out: Path, where: Where, workers: int | None) -> Iterator[PrefectRunner]:
    with ExitStack() as cleanup:
        cleanup.enter_context(logged_to_prefect())
        try:
            cleanup.enter_context(chdir(where.folder or "."))
            cleanup.enter_context(where.store_chosen())
            require_lasting(out)
            if deployment.id:  # several deployments, even on several servers, may share an output
                cleanup.enter_context(open_folder(out).lock(SCHEDULE_LOCK))
            yield PrefectRunner(cleanup, build_dataset, cluster_address(where.cluster), where.request(workers))
        except Exception as error:
            publish_tables("Failures", subject, [_failures(error)])
            raise


def _failures(error: Exception) -> TextTable:
    if isinstance(error, PartlyFailedError) and error.outcome:
        rows = [[failure.name, failure.reason] for failure in error.outcome.plan.failures]
        return TextTable("Failures", ["what", "why"], rows, str(error).splitlines()[-1:])
    return TextTable("Failures", ["what", "why"], [["the run", reason_of(error)]])
