"""The runner that makes each step of a run a Prefect task, and hands the heavy ones to Ray."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from icds_core.base.errors import counted
from icds_core.base.progress import Advance, log, progress
from icds_core.cache import open_store
from icds_core.execution.nodes import Probe, probing
from icds_core.execution.work import Runner, Work
from tasks.actor_pool import ActorPool, live_nodes
from tasks.cluster import check_nodes, joined
from tasks.dashboard_output import with_progress_artifact
from tasks.local_ray import local_ray
from tasks.placement import Request, Shape, no_node_fits

T = TypeVar("T")


def as_task(name: str, action: Callable[[], T]) -> T:
    """Prefect tracks the step, and keeps nothing: the store knows better what is still valid."""
    results: list[T] = []

    @task(name=name.partition(" with ")[0], task_run_name=lambda: name, cache_policy=NO_CACHE, persist_result=False)
    def step() -> None:
        results.append(action())

    step()
    return results[0]


class PrefectRunner(Runner):
    """A cluster is joined and checked at once; a private Ray starts only for work. Both end with `cleanup`."""

    name = "Prefect and Ray"

    def __init__(
        self,
        cleanup: ExitStack,
        build: Callable[[str, Callable[[], object]], None],
        cluster: str | None,
        request: Request,
    ) -> None:
        self._cleanup, self._build, self._request, self._store = cleanup, build, request, open_store()
        self._ray: Any = None
        self._probe: Probe | None = None
        if cluster:
            self.name = f"Prefect and the Ray cluster {cluster}"
            self.step("Check the cluster", lambda: self._join(cluster))

    def _join(self, cluster: str) -> None:
        self._ray = self._cleanup.enter_context(joined(cluster))
        self._require_fit()
        self._probe = self._cleanup.enter_context(probing(self._store))
        check_nodes(self._ray, self._probe)
        nodes = live_nodes(self._ray)
        sizes = (counted(int(sum(node.get(name, 0) for node in nodes)), name) for name in ("CPU", "GPU"))
        log.info(
            "The cluster has %s, %s and %s; the store is %s.", counted(len(nodes), "node"), *sizes, self._store.place
        )

    def _require_fit(self) -> None:
        """Now, and not after hours of other work."""
        shape, nodes = Shape(self._request.cpus or 1, self._request.gpus or 0), live_nodes(self._ray)
        if not (self._request.wait or shape.room_on(nodes)):
            raise no_node_fits(shape, nodes)

    def step(self, name: str, action: Callable[[], T]) -> T:
        return as_task(name, action)

    def build(self, name: str, action: Callable[[], object]) -> None:
        self._build(name, action)

    def prepare(self) -> None:
        if self._ray is None:
            with progress("Starting Ray", None, "servers"):
                self._ray = self._cleanup.enter_context(local_ray())
            self._request = self._request.for_this_machine(live_nodes(self._ray))
            self._require_fit()

    def distribute(self, work: Work, advance: Advance) -> None:
        pool = ActorPool(self._ray, work, self._store, self._request, self._probe)
        pool.run(with_progress_artifact(advance, work))
