"""What every flow does around its work, and the two small flows that build a dataset and encode a file."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, chdir, contextmanager
from contextvars import ContextVar
from datetime import UTC
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Flow, State
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled, Completed

from icds_core.base.errors import IcdsError, describe, plural
from icds_core.base.executor import Executor
from icds_core.base.folders import BusyError, open_folder, place_name
from icds_core.base.privacy import shareable
from icds_core.base.text_table import TextTable
from icds_core.datasets.loading import DatasetSource
from icds_core.evaluation.writer import write_dataset
from tasks.cluster import cluster_address, require_lasting
from tasks.dashboard import if_it_answers, logged_to_prefect, post_cards, watch_for_silent_runs
from tasks.endings import Ending
from tasks.placement import RunOptions
from tasks.ray_executor import RayExecutor
from tasks.stages import as_task

SCHEDULE_LOCK = ".scheduled"

P = ParamSpec("P")
T = TypeVar("T")

_ending = ContextVar[Ending]("ending")
_outcome = ContextVar[Future[Any]]("outcome")


class _LastingFlow(Flow[..., Any]):
    """Its caller gets what the work returned or raised, even if Prefect cannot record that."""

    def __call__(self, *given: Any, **named: Any) -> Any:
        _outcome.set(outcome := Future[Any]())
        try:
            super().__call__(*given, **named)
        except Exception as error:
            if not outcome.done():
                raise IcdsError(f"Prefect could not start the run ({describe(error)}).") from error
        return outcome.result()


def icds_flow(name: str, subject: Callable[[dict[str, Any]], str]) -> Callable[[Callable[P, T]], Flow[P, T]]:
    """`subject` names a run by its parameters. The runs of a deployment, which are alike, also get their time."""

    def run_name() -> str:
        due = f" {flow_run.scheduled_start_time.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if deployment.id else ""
        return subject(flow_run.parameters) + due

    def as_flow(work: Callable[P, T]) -> Flow[P, T]:
        @wraps(work)
        def recorded(*given: P.args, **named: P.kwargs) -> State[Any]:
            ending = Ending(flow=name, subject=subject(flow_run.parameters), id=flow_run.id)
            return _record(ending, lambda: work(*given, **named))

        return cast("Flow[P, T]", _LastingFlow(recorded, name=name, flow_run_name=run_name, persist_result=False))

    return as_flow


def _record(ending: Ending, work: Callable[[], object]) -> State[Any]:
    """Fills in the ending, posts its cards, and leaves it on disk in case the server does not hear of it."""
    _ending.set(ending)
    ending.save()
    ending.message, outcome = "", _outcome.get(Future())
    with logged_to_prefect():
        try:
            outcome.set_result(work())
            ending.state = "COMPLETED"
            return Completed(message=ending.message)
        except Exception as error:
            outcome.set_exception(error)
            if isinstance(error, BusyError) and deployment.id:  # it would find nothing to do after the last
                ending.state, ending.message = "CANCELLED", "This deployment's last run is still going."
                return Cancelled(message=ending.message)
            ending.fail(error)
            raise
        except BaseException:
            outcome.set_exception(KeyboardInterrupt())
            ending.message = "It was stopped. Its finished work is kept."
            raise
        finally:
            if_it_answers(post_cards, ending)
            ending.save()


def show(kind: str, tables: Iterable[TextTable], summary: str = "") -> None:
    """Gives the run a card. The first is the foremost, and its `summary` is what the run's state says."""
    (ending := _ending.get()).add(kind, tables, summary)
    ending.message = ending.message or shareable(summary)


@contextmanager
def running(out: Path, where: RunOptions, workers: int | None) -> Iterator[RayExecutor]:
    with chdir(where.folder or "."), where.store_chosen(), ExitStack() as cleanup:
        require_lasting(out, where.store)
        if deployment.id:
            watch_for_silent_runs()  # a work pool starts it without our command
            # Not Prefect's concurrency limit, whose slot stays taken for good if its server is killed mid-run.
            cleanup.enter_context(open_folder(out).lock(f"{SCHEDULE_LOCK}-{deployment.id}", wait=False))
            cleanup.enter_context(open_folder(out).lock(SCHEDULE_LOCK))
        yield RayExecutor(cleanup, where.request(workers), cluster_address(where.cluster))


def build_dataset(dataset: DatasetSource, file: Path) -> None:
    """Builds it into the store, and copies it to the file."""

    @icds_flow("icds-build-dataset", lambda _: dataset.name)
    def build() -> None:
        as_task("Build", lambda: dataset.read().id)()
        as_task("Write Parquet", lambda: write_dataset(dataset, file))()
        show("Dataset", [], f"Wrote {plural(dataset.data.items.height, 'pair')} to {file}.")

    build()


def encode_on_ray(
    action: Callable[[Executor], None], subject: str, out: Path, where: RunOptions, workers: int | None
) -> None:
    @icds_flow("icds-encode", lambda _: subject)
    def encode() -> None:
        with running(out, where, workers) as executor:
            as_task("Encode", action)(executor)
        show("Vectors", [], f"Wrote the vectors to {place_name(out)}.")

    encode()
