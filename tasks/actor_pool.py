"""A run's Ray actors, and the jobs that they are given.

A job goes only to an actor that has just answered, so one that waits for room, or has died unnoticed, holds nothing up.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from icds_core.base.errors import ClusterError, IcdsError, InfrastructureError, LostConnectionError, describe
from icds_core.base.executor import Done, FileBundle, NotHereError, Work
from icds_core.base.progress import Advance, log
from icds_core.base.store import Store
from icds_core.base.worker import Answer, Probe, WorkerHost
from tasks.placement import MOST_THREADS, Node, Request, Shape, no_node_fits, placement

TRIES = 3


@dataclass
class Job:
    number: int
    size: int
    content: Any
    failures: int = 0  # deaths of its worker, and lost connections
    inputs_sent: bool = False


class JobQueue:
    """Any thread may change it, under the pool's lock. Its own thread logs its `news`, and so into its own task."""

    def __init__(self, work: Work, load: Any, store: Store, advance: Advance) -> None:
        self.work, self.load, self._store, self._advance = work, load, store, advance
        self._fresh, self._again = (Job(number, *each) for number, each in enumerate(work.jobs)), deque[Job]()
        self.left = work.count  # those under way included
        self.done = Done([None] * work.count)
        self.news = deque[Callable[[], None]]()
        self.error: BaseException | None = None
        self.changed = threading.Event()
        self._bundle = cache(FileBundle.of)
        self._warned: set[str] = set()

    def next_job(self) -> Job | None:
        return self._again.popleft() if self._again else next(self._fresh, None)

    def bundles(self, job: Job) -> list[FileBundle]:
        return [self._bundle(paths) for paths in self.work.inputs(job.content) if paths]

    def tell(self, action: Callable[..., None], *given: object) -> None:
        self.news.append(partial(action, *given))
        self.changed.set()

    def fail(self, error: BaseException) -> None:
        self.error = self.error or error
        self.changed.set()

    @contextmanager
    def to_blame(self) -> Iterator[None]:
        """An error in the block ends this work, and no other."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def finish(self, job: Job, answer: Answer) -> None:
        for message in (each for each in answer.warnings if each not in self._warned):
            self.tell(log.warning, "%s%s", f"{self.work.name}: " * self.work.names_warnings, message)
        self._warned.update(answer.warnings)
        self.done.results[job.number] = answer.result
        self.done.seconds.append(answer.seconds)
        self.tell(self._advance, job.size)
        self.left -= 1

    def after_error(self, job: Job | None, error: Any) -> None:
        """An error of the job itself is raised."""
        if job and isinstance(error.cause, NotHereError) and not job.inputs_sent:
            for bundle in self.bundles(job):
                bundle.send(self._store)
            job.inputs_sent = True
            self._again.append(job)
        elif job and isinstance(error.cause, LostConnectionError) and job.failures + 1 < TRIES:
            job.failures += 1
            self.tell(log.warning, "%s: a job lost its connection to the storage, and is done again.", self.work.name)
            self._again.append(job)
        elif isinstance(error.cause, IcdsError | OSError):
            raise error.cause from None
        else:
            raise IcdsError(f"{self.work.name} failed with {describe(error.cause)}") from error

    def after_death(self, job: Job, error: Exception) -> None:
        job.failures += 1
        if job.failures >= TRIES:
            raise IcdsError(
                f"{self.work.name}: a worker died on the same job {TRIES} times ({describe(error)}). "
                "If memory ran out, try fewer `--workers`. Finished work is kept."
            ) from error
        self.tell(log.warning, "%s: a worker died, and its job goes to another.", self.work.name)
        self._again.append(job)


PATIENCE_SECONDS = 15  # with no actor placed, before asking for less
IDLE_SECONDS = 10  # that an actor is kept for the next stage, which then need not import its libraries again
SMALL_BYTES = 3 * 2**29  # of work that is done beside the network of the last
_LOOK_SECONDS = 1


def live_nodes(ray: Any) -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


@dataclass(eq=False)
class _Actor:
    handle: Any
    shape: Shape
    queue: JobQueue | None = None  # None while it is idle
    job: Job | None = None  # None while it takes its queue's work on
    call: "Future[Any] | None" = None
    answered: float | None = None  # when it last did


@dataclass
class _Demand:
    actors: int  # the most that the work can use
    shape: Shape
    fitted: float  # when a node last had room for that


class ActorPool:
    """Several threads may `run` work at once. Whichever of them wakes up serves all."""

    def __init__(self, ray: Any, store: Store, request: Request, probe: Probe | None = None) -> None:
        self._ray, self._store, self._request, self._probe = ray, store, request, probe
        self._host = ray.remote(WorkerHost)
        self._lock = threading.Lock()
        self._demands: dict[JobQueue, _Demand] = {}
        self._actors: list[_Actor] = []
        self._nodes: list[Node] = []
        self._looked = self._last_work = -float("inf")
        self._is_crowded, self._is_stopped, self._failed_starts = False, False, 0
        self.threads = 0  # that may yet bring work, and for which cores are left

    def run(self, work: Work, advance: Advance) -> Done:
        queue = JobQueue(work, self._ray.put(work.load), self._store, advance)
        with self._lock:
            if self._is_stopped:
                raise _stopped()
            if not self._demands:
                self._last_work, self._is_crowded = time.monotonic(), False
            self._demands[queue] = _Demand(0, Shape(1), time.monotonic())
        try:
            while True:
                with self._lock:
                    queue.changed.clear()
                    self._turn()
                    is_over = not queue.left
                while queue.news:
                    queue.news.popleft()()
                if queue.error:
                    raise queue.error
                if is_over:
                    return queue.done
                queue.changed.wait(_LOOK_SECONDS)
        finally:
            with self._lock:
                del self._demands[queue]
                for actor in self._actors_of(queue):
                    self._end(actor)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """All work ends with an error, and so does any that comes during the block."""
        with self._lock:
            self._is_stopped = True
            for queue in self._demands:
                queue.fail(_stopped())
        try:
            yield
        finally:
            self._is_stopped = False

    def close(self) -> None:
        for actor in list(self._actors):
            self._end(actor)

    def _actors_of(self, queue: JobQueue | None) -> list[_Actor]:
        return [actor for actor in self._actors if actor.queue is queue]

    def _end(self, actor: _Actor) -> None:
        self._actors.remove(actor)
        self._ray.kill(actor.handle)

    def _turn(self) -> None:
        for actor in list(self._actors):
            if actor.queue and actor.call and actor.call.done() and not actor.queue.error:
                with actor.queue.to_blame():
                    self._settle(actor, actor.queue, actor.call)
        self._weigh_demands()
        for actor in self._actors_of(None):
            self._find_work(actor)
        while queue := self._neediest(self._can_grow):
            self._assign(self._start(self._demands[queue].shape), queue)

    def _start(self, shape: Shape) -> _Actor:
        host = self._host.options(num_cpus=shape.cpus, num_gpus=shape.gpus, memory=shape.memory or None)
        self._actors.append(_Actor(host.remote(shape.cpus, shape.gpus > 0, self._store, self._probe), shape))
        return self._actors[-1]

    def _weigh_demands(self) -> None:
        """Follows the nodes as they come and go."""
        now, queues = time.monotonic(), [queue for queue in self._demands if queue.left and not queue.error]
        if now - self._looked >= _LOOK_SECONDS:
            self._nodes, self._looked = live_nodes(self._ray), now
        if any(actor.call and actor.answered for actor in self._actors):
            self._last_work = now
        elif queues and now - self._last_work > PATIENCE_SECONDS:
            queues[0].tell(log.info, "%s: waiting for room on the cluster.", queues[0].work.name)
            self._last_work, self._is_crowded = now, True
        jobs = sum(queue.left for queue in queues) + max(0, self.threads - len(queues))
        for queue in queues:
            demand, work = self._demands[queue], queue.work
            place = partial(placement, self._request, self._nodes, jobs, work.memory_bytes, uses_gpu=work.uses_gpu)
            count, shape = place(most_cpus=1 if self._is_crowded else MOST_THREADS)
            if shape.gpus and not all(other.work.uses_gpu for other in queues):  # they have more use for the cores
                count, shape = place(most_cpus=1)
            demand.actors = min(count, queue.left)
            demand.shape = shape if self._is_crowded else shape.with_spare_memory(self._nodes)
            if shape.room_on(self._nodes):
                demand.fitted = now
            elif now - demand.fitted >= self._request.wait:
                queue.fail(no_node_fits(shape, self._nodes))
            for actor in self._unplaced(queue):
                is_outdated = self._is_crowded or not actor.shape.room_on(self._nodes) or actor.shape.gpus != shape.gpus
                if (is_outdated and actor.shape != demand.shape) or len(self._actors_of(queue)) > demand.actors:
                    self._end(actor)

    def _unplaced(self, queue: JobQueue) -> list[_Actor]:
        return [actor for actor in self._actors_of(queue) if actor.answered is None]

    def _can_grow(self, queue: JobQueue) -> bool:
        demand, held = self._demands[queue], [actor.shape for actor in self._actors if actor.queue]
        if len(self._actors_of(queue)) >= demand.actors:
            return False
        most = self._request.workers
        return len(held) < most if most else not held or demand.shape.fits_beside(held, self._nodes)

    def _neediest(self, wants: Callable[[JobQueue], bool]) -> JobQueue | None:
        """Networks first, as their jobs are the longest. Each work gets an actor before any gets two, to load less."""
        queues = (queue for queue in self._demands if queue.left and not queue.error and wants(queue))
        return min(queues, key=lambda queue: (not queue.work.uses_gpu, len(self._actors_of(queue))), default=None)

    def _find_work(self, idle: _Actor) -> None:
        """An actor of the wrong shape makes room for one of the right shape."""
        queue = self._neediest(lambda queue: bool(self._unplaced(queue)) or self._can_grow(queue))
        if queue is None:
            if time.monotonic() - (idle.answered or 0) > IDLE_SECONDS:
                self._end(idle)
        elif idle.shape.serves(self._demands[queue].shape, queue.work):
            if not self._can_grow(queue):
                self._end(self._unplaced(queue)[-1])
            self._assign(idle, queue)
        else:
            self._end(idle)

    def _assign(self, actor: _Actor, queue: JobQueue) -> None:
        actor.queue = queue
        has_room = queue.work.uses_gpu or queue.work.memory_bytes <= SMALL_BYTES  # a network makes room for itself
        self._await(actor, queue, actor.handle.take_on.remote(queue.load, has_room))

    def _hand_out(self, actor: _Actor, queue: JobQueue, job: Job) -> None:
        actor.job = job
        self._await(actor, queue, actor.handle.run.remote(job.content, queue.bundles(job)))

    def _await(self, actor: _Actor, queue: JobQueue, reference: Any) -> None:
        # A plain future, since Ray's own waiting garbles the exception that Prefect raises on SIGTERM.
        actor.call = call = reference.future()
        call.add_done_callback(lambda _: queue.changed.set())

    def _settle(self, actor: _Actor, queue: JobQueue, call: "Future[Any]") -> None:
        job, actor.job, actor.call = actor.job, None, None
        try:
            answer = call.result()
        except self._ray.exceptions.RayTaskError as error:
            queue.after_error(job, error)
        except self._ray.exceptions.RayError as error:
            self._after_death(actor, queue, job, error)
            return
        else:
            if job:
                queue.finish(job, answer)
        self._failed_starts, actor.answered = 0, time.monotonic()
        leaves = job is not None and self._is_needed_elsewhere(actor, queue)
        if not leaves and (following := queue.next_job()):
            self._hand_out(actor, queue, following)
        else:
            actor.queue = None

    def _is_needed_elsewhere(self, actor: _Actor, queue: JobQueue) -> bool:
        """Work that came a moment later would otherwise start only when this is done. A network is not left."""
        if queue.work.uses_gpu or sum(bool(each.answered) for each in self._actors_of(queue)) < 2:
            return False
        other = self._neediest(lambda other: not self._actors_of(other) and self._demands[other].actors > 0)
        return other is not None and actor.shape.serves(self._demands[other].shape, other.work)

    def _after_death(self, actor: _Actor, queue: JobQueue, job: Job | None, error: Exception) -> None:
        actors = len(self._actors)
        self._end(actor)
        if job:
            queue.after_death(job, error)
            return
        self._failed_starts += actor.answered is None
        if self._failed_starts >= TRIES * actors:
            raise ClusterError(f"{queue.work.name}: the workers die as they start ({describe(error)}).") from error


def _stopped() -> InfrastructureError:
    return InfrastructureError("The run was stopped before this step could end.")
