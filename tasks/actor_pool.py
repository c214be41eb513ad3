"""A pool of Ray actors that each load one model, once, and take jobs until none is left.

A job goes only to an actor that has been placed and has answered, so one that waits for room holds nothing up.
"""

import time
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import cache
from typing import Any

from icds_core.base.errors import ClusterError, IcdsError, LostConnectionError, describe
from icds_core.base.progress import Advance, log
from icds_core.cache import Store
from icds_core.cache.input_files import FileBundle, NotHereError
from icds_core.execution.nodes import Probe
from icds_core.execution.work import Work
from icds_core.execution.worker_host import WorkerHost
from tasks.placement import MOST_THREADS, Node, Request, Shape, no_node_fits, placement

TRIES = 3
PATIENCE_SECONDS = 15  # with no actor placed, before asking for fewer cores


def live_nodes(ray: Any) -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


@dataclass
class _Job:
    size: int
    content: Any
    failures: int = 0  # deaths of its worker, and lost connections
    inputs_sent: bool = False


@dataclass(eq=False)
class _Actor:
    handle: Any
    shape: Shape
    job: _Job | None = None  # None while it is starting


class ActorPool:
    def __init__(self, ray: Any, work: Work, store: Store, request: Request, probe: Probe | None = None) -> None:
        self._ray, self._work, self._store, self._request, self._probe = ray, work, store, request, probe
        self._fresh, self._again = (_Job(*each) for each in work.jobs), deque[_Job]()
        self._left = work.count
        self._busy: dict[Future[Any], _Actor] = {}
        self._bundle = cache(FileBundle.of)
        self._most_cpus, self._failed_starts = MOST_THREADS, 0
        self._last_work = self._last_fit = time.monotonic()
        self._warned: set[str] = set()

    def run(self, advance: Advance) -> None:
        try:
            while self._left:
                self._resize()
                for done in wait(self._busy, timeout=1, return_when=FIRST_COMPLETED).done:
                    actor = self._busy[done]
                    lives = self._settle(actor, done, advance)
                    if lives and (job := self._again.popleft() if self._again else next(self._fresh, None)):
                        self._hand_out(actor, job)
                    else:
                        self._ray.kill(actor.handle)
                    del self._busy[done]
        finally:
            for actor in self._busy.values():
                self._ray.kill(actor.handle)

    def _resize(self) -> None:
        """Follows the nodes as they come and go."""
        work, nodes, now = self._work, live_nodes(self._ray), time.monotonic()
        if any(actor.job for actor in self._busy.values()):
            self._last_work = now
        elif now - self._last_work > PATIENCE_SECONDS:
            log.info("%s: waiting for room on the cluster.", work.name)
            self._last_work, self._most_cpus = now, 1
        count, shape = placement(self._request, nodes, work, self._most_cpus)
        if shape.room_on(nodes):
            self._last_fit = now
        elif now - self._last_fit >= self._request.wait:
            raise no_node_fits(shape, nodes)
        for future, actor in list(self._busy.items()):
            if actor.job is None and actor.shape != shape:
                self._ray.kill(self._busy.pop(future).handle)
        for _ in range(min(count, self._left) - len(self._busy)):
            host = self._ray.remote(num_cpus=shape.cpus, num_gpus=shape.gpus, memory=shape.memory or None)(WorkerHost)
            actor = _Actor(host.remote(shape.cpus, shape.gpus > 0), shape)
            # Plain futures, since Ray's own waiting garbles the exception that Prefect raises on SIGTERM.
            self._busy[actor.handle.prepare.remote(self._store, work.load, self._probe).future()] = actor

    def _bundles(self, job: _Job) -> list[FileBundle]:
        return [self._bundle(paths) for paths in self._work.inputs(job.content) if paths]

    def _hand_out(self, actor: _Actor, job: _Job) -> None:
        actor.job = job
        self._busy[actor.handle.run.remote(job.content, self._bundles(job)).future()] = actor

    def _settle(self, actor: _Actor, done: Future[Any], advance: Advance) -> bool:
        """Whether the actor lived through its call. An error of the job itself is raised."""
        job = actor.job
        try:
            messages = done.result()
        except self._ray.exceptions.RayTaskError as error:
            self._after_error(job, error)
            return True
        except self._ray.exceptions.RayError as error:
            self._after_death(job, error)
            return False
        self._failed_starts = 0
        if job:
            for message in (each for each in messages if each not in self._warned):
                log.warning("%s: %s", self._work.name, message)
            self._warned.update(messages)
            self._left -= 1
            advance(job.size)
        return True

    def _after_error(self, job: _Job | None, error: Any) -> None:
        if job and isinstance(error.cause, NotHereError) and not job.inputs_sent:
            for bundle in self._bundles(job):
                bundle.send(self._store)
            job.inputs_sent = True
            self._again.append(job)
        elif job and isinstance(error.cause, LostConnectionError) and job.failures + 1 < TRIES:
            job.failures += 1
            log.warning("%s: a job lost its connection to the storage, and is done again.", self._work.name)
            self._again.append(job)
        elif isinstance(error.cause, IcdsError | OSError):
            raise error.cause from None
        else:
            raise IcdsError(f"{self._work.name} failed with {describe(error.cause)}") from error

    def _after_death(self, job: _Job | None, error: Exception) -> None:
        name = self._work.name
        if job is None:
            self._failed_starts += 1
            if self._failed_starts >= TRIES * len(self._busy):
                raise ClusterError(f"{name}: the workers die as they start ({describe(error)}).") from error
            return
        job.failures += 1
        if job.failures >= TRIES:
            raise IcdsError(
                f"{name}: a worker died on the same job {TRIES} times ({describe(error)}). "
                "If memory ran out, try fewer `--workers`. Finished work is kept."
            ) from error
        log.warning("%s: a worker died, and its job goes to another.", name)
        self._again.append(job)  # a job only writes to the store under its own keys, so doing it again is safe
