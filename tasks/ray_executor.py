"""The executor that makes each step of a run a Prefect task, and hands the heavy ones to Ray."""

import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack
from contextvars import copy_context
from typing import Any, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from icds_core.base.errors import counted
from icds_core.base.executor import Done, Executor, Work, memory_for
from icds_core.base.progress import Advance, log
from icds_core.base.store import open_store
from icds_core.base.worker import Probe, probing
from tasks.actor_pool import ActorPool, live_nodes
from tasks.cluster import check_nodes, joined
from tasks.dashboard import with_progress_artifact
from tasks.local_ray import local_ray
from tasks.placement import Request, Shape, no_node_fits, placement

T = TypeVar("T")

# The driver goes over fewer pairs in the time that it would take to start workers, or to hand over to running ones.
PAIRS_WORTH_A_START, PAIRS_WORTH_A_HANDOVER = 100_000, 10_000


def as_task(name: str, action: Callable[[], T]) -> T:
    """Prefect tracks the step, and keeps nothing: the store knows better what is still valid."""
    results: list[T] = []

    @task(name=name.partition(" with ")[0], task_run_name=lambda: name, cache_policy=NO_CACHE, persist_result=False)
    def step() -> None:
        results.append(action())

    step()
    return results[0]


class RayExecutor(Executor):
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
        self._pool: ActorPool | None = None
        self._light_work = threading.Lock()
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

    def offloads(self, pairs: int) -> bool:
        return pairs >= (PAIRS_WORTH_A_HANDOVER if self._pool else PAIRS_WORTH_A_START)

    def workers_for(self, pairs: int) -> int:
        self.prepare()
        return placement(self._request, live_nodes(self._ray), sys.maxsize, memory_for(pairs))[0]

    def prepare(self) -> None:
        if self._ray is None:
            self._ray = self._cleanup.enter_context(local_ray())
            self._request = self._request.for_this_machine(live_nodes(self._ray))
            self._require_fit()
        if self._pool is None:
            self._pool = ActorPool(self._ray, self._store, self._request, self._probe)
            self._cleanup.callback(self._pool.close)

    def side_by_side(self, actions: Sequence[Callable[[], None]]) -> None:
        """A thread for each, which mostly waits for its workers. The first error stops the others."""
        self.prepare()  # here, since Ray's processes end with the thread that started them
        pool = self._pool
        assert pool
        with ThreadPoolExecutor(len(actions)) as threads:
            try:
                pool.threads = len(actions)
                running = {threads.submit(copy_context().run, action) for action in actions}
                while running:
                    # Ctrl-C may reach another thread, and Python then acts on it only when this one wakes.
                    ended, running = wait(running, timeout=0.5, return_when=FIRST_COMPLETED)
                    pool.threads = len(running)
                    for each in ended:
                        each.result()
            finally:
                with pool.stopped():
                    threads.shutdown()
                pool.threads = 0

    def distribute(self, work: Work, advance: Advance) -> Done:
        advance = with_progress_artifact(advance, work)
        if work.is_light:
            with self._light_work:
                return super().distribute(work, advance)
        assert self._pool
        return self._pool.run(work, advance)
