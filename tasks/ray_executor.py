"""The executor that runs jobs on Ray's actors.

It asks Ray for no restarts or retries. What Ray restarts keeps its size and its job, and waits in silence if no node
has room for it any more. Here a job goes only to an actor that has just answered.
"""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NoReturn

import joblib

from icds_core.base.errors import ClusterError, IcdsError, InfrastructureError, LostConnectionError, describe, plural
from icds_core.base.executor import Executor, Job, K, Work, sizes_of
from icds_core.base.progress import log, progress
from icds_core.base.store import PROBES, Store, open_store
from icds_core.base.worker import (
    Answer,
    Assignment,
    FileBundle,
    ForeignFolderError,
    MissingFilesError,
    Probe,
    Worker,
    sign_in,
)
from tasks.cluster import check_nodes, join_cluster, live_nodes
from tasks.dashboard import progress_card
from tasks.local_ray import local_ray
from tasks.placement import MOST_THREADS, Request, Shape, no_node_fits, placement

TRIES = 3
PATIENCE_SECONDS = 15  # with no actor placed, before asking for less
IDLE_SECONDS = 10  # that an actor is kept for the next stage, which then need not import its libraries again
# The driver goes over fewer pairs in the time that it would take to start workers, or to hand over to running ones.
PAIRS_WORTH_A_START, PAIRS_WORTH_A_HANDOVER = 100_000, 10_000
_DIED = "a worker died, and its job goes to another."
_LOST_CONNECTION = "a job lost its connection to the storage, and is done again."


def effort(seconds: Sequence[float]) -> str | None:
    """Of the jobs that took so long. Models overlap, so the clock does not tell what one of them cost."""
    if not seconds:
        return None
    return f"{plural(len(seconds), 'job')}: {sum(seconds):.2f} s in all, the longest {max(seconds):.2f} s"


@dataclass
class _Item:
    number: int
    content: Any
    failures: int = 0
    has_sent_files: bool = False


class _Queue:
    """One job's inputs, and what has become of them."""

    def __init__(self, work: Work, store: Store, on_failure: Callable[[IcdsError], None]) -> None:
        self.job, self._store, self._on_failure = work.job, store, on_failure
        self._listed = work.inputs if isinstance(work.inputs, Sequence) else None
        self._sizes = sizes_of(work.inputs, work.sizes)
        self._fresh, self._again = (_Item(*each) for each in enumerate(work.inputs)), deque[_Item]()
        self.results: list[Any] = [None] * len(self._sizes)
        self.left, self.running = len(self._sizes), 0  # those that are left include those that are running
        self._seconds, self._warned, self._bundle = list[float](), set[str](), cache(FileBundle.of)
        self.context = ExitStack()

    def open(self, ray: Any) -> None:
        job, size = self.job, sum(self._sizes)
        advance = self.context.enter_context(progress(job.name, size, job.unit, remark=lambda: effort(self._seconds)))
        self._advance = self.context.enter_context(progress_card(advance, job, size))
        sign = self.context.enter_context(sign_in(job.folder)) if job.folder else None
        self._assignment = ray.put(Assignment(job, self._listed, sign))

    @property
    def width(self) -> int:
        """How many actors it could keep at work."""
        return min(self.left, 1) if self.job.in_order else self.left

    @property
    def has_waiting(self) -> bool:
        return self.width > self.running

    def hand_to(self, actor: "_Actor") -> None:
        item = self._again.popleft() if self._again else next(self._fresh)
        assignment = None if actor.queue is self else self._assignment
        argument = item.content if self._listed is None else item.number
        actor.queue, actor.item = self, item
        actor.ask(actor.handle.run.remote(assignment, argument, self._bundles(item)))
        self.running += 1

    def settle(self, item: _Item, call: "Future[Answer]", has_died: bool) -> None:
        self.running -= 1
        try:
            if error := call.exception():
                self._recover(item, error, has_died)
            else:
                self._finish(item, call.result())
        except InfrastructureError:
            raise
        except IcdsError as fault:
            self.left = 0
            with suppress(IcdsError), self.context:  # so that the log does not show it as done
                raise
            self._on_failure(fault)

    def _bundles(self, item: _Item) -> list[FileBundle]:
        return [self._bundle(paths) for paths in self.job.files(item.content) if paths]

    def _recover(self, item: _Item, error: Any, has_died: bool) -> None:
        name, may_repeat = self.job.name, item.failures + 1 < TRIES
        if has_died and not may_repeat:
            raise IcdsError(
                f"{name}: a worker died on the same job {TRIES} times ({describe(error)}). "
                "If memory ran out, try fewer `--workers`. Finished work is kept."
            ) from error
        if has_died or (isinstance(error.cause, LostConnectionError) and may_repeat):
            item.failures += 1
            log.warning("%s: %s", name, _DIED if has_died else _LOST_CONNECTION)
            self._again.append(item)
        elif isinstance(error.cause, MissingFilesError) and not item.has_sent_files:
            for bundle in self._bundles(item):
                bundle.send(self._store)
            item.has_sent_files = True
            self._again.append(item)
        elif isinstance(error.cause, ForeignFolderError):
            self._finish(item, Answer(self.job.start()(item.content), [], 0))
        else:
            _raise_cause(error, name)

    def _finish(self, item: _Item, answer: Answer) -> None:
        subject = f"{self.job.name}: " if self.job.pairs is None else ""  # the others name their dataset
        for message in (each for each in answer.warnings if each not in self._warned):
            log.warning("%s%s", subject, message)
        self._warned.update(answer.warnings)
        self.results[item.number] = answer.result
        self._seconds.append(answer.seconds)
        self._advance(self._sizes[item.number])
        self.left -= 1
        if not self.left:
            self.context.close()


@dataclass(eq=False)
class _Actor:
    handle: Any
    shape: Shape
    call: "Future[Any] | None" = None
    queue: _Queue | None = None  # whose job it has loaded
    item: _Item | None = None  # None while it is only asked whether it is alive
    is_placed: bool = False  # it has answered
    since: float = field(default_factory=time.monotonic)  # its start, or its last answer

    def ask(self, reference: Any) -> None:
        # A plain future, since Ray's own waiting garbles the exception that Prefect raises on SIGTERM.
        self.call = reference.future()

    def reluctance(self, queue: _Queue) -> tuple[bool, bool, int]:
        """It stays with what it has loaded. Else networks go first, and then the job with the fewest actors."""
        return queue is not self.queue, not queue.job.uses_gpu, queue.running


class RayExecutor(Executor):
    """A cluster is joined and checked at once; a private Ray starts only for work. Both end with `cleanup`."""

    name = "Prefect and Ray"

    def __init__(self, cleanup: ExitStack, request: Request, cluster: str | None = None) -> None:
        self._cleanup, self._request, self._store = cleanup, request, open_store()
        self._ray: Any = None
        self._probe: Probe | None = None
        self._actors: list[_Actor] = []
        self._failed_starts = 0
        if cluster:
            self.name = f"Prefect and the Ray cluster {cluster}"
            self._use(cleanup.enter_context(join_cluster(cluster)))
            self._probe = Probe(cleanup.enter_context(sign_in(self._store.place, f"{PROBES}/")))
            check_nodes(self._ray, self._probe)

    def map(self, job: Job, inputs: Iterable[Any], sizes: Sequence[int] | None = None) -> list[Any]:
        if job.pairs is not None and job.pairs < (PAIRS_WORTH_A_HANDOVER if self._actors else PAIRS_WORTH_A_START):
            return super().map(job, inputs, sizes)
        self._run([queue := _Queue(Work(job, inputs, sizes), self._store, _raise)])
        return queue.results

    def map_all(self, works: Mapping[K, Work], on_failure: Callable[[K, IcdsError], None]) -> None:
        self._run([_Queue(work, self._store, partial(on_failure, key)) for key, work in works.items()])

    def _start_ray(self) -> None:
        if self._ray is None:
            cores = joblib.cpu_count()  # as a container limits them
            wanted = (self._request.workers or 0) * min(self._request.cpus or 1, cores)
            self._use(self._cleanup.enter_context(local_ray(**{"num_cpus": wanted} if wanted > cores else {})))
            self._request = self._request.for_this_machine(live_nodes(self._ray), cores if wanted > cores else None)

    def _use(self, ray: Any) -> None:
        """A request that no node meets fails now, and not after hours of other work."""
        self._ray = ray
        self._cleanup.callback(self._end, self._actors)
        shape, nodes = Shape(self._request.cpus or 1, self._request.gpus or 0), live_nodes(ray)
        if not (self._request.wait or shape.room_on(nodes)):
            raise no_node_fits(shape, nodes)

    def _run(self, queues: list[_Queue]) -> None:
        """Networks come first, as their jobs are the longest. Where they get GPUs, the rest need other actors."""
        queues = sorted((each for each in queues if each.left), key=lambda each: not each.job.uses_gpu)
        if not queues:
            return
        self._start_ray()
        has_gpus = placement(self._request, live_nodes(self._ray), 1, 0, uses_gpu=True)[1].gpus > 0
        on_gpus = [each for each in queues if each.job.uses_gpu and has_gpus]
        for alike in filter(None, (on_gpus, queues[len(on_gpus) :])):
            with ExitStack() as stack:
                stack.callback(lambda: self._end(actor for actor in self._actors if actor.item))
                for queue in alike:
                    stack.enter_context(queue.context)
                    queue.open(self._ray)
                self._drain(alike)

    def _drain(self, queues: list[_Queue]) -> None:
        """Keeps as many actors at work as the nodes, which come and go, have room for."""
        jobs, name = [queue.job for queue in queues], queues[0].job.name
        memory, uses_gpu = max(job.memory_bytes for job in jobs), jobs[0].uses_gpu
        nodes, is_crowded, planned_for = live_nodes(self._ray), False, None
        most_cpus = sys.maxsize if jobs[0].fills_a_node else MOST_THREADS
        count, shape = 1, Shape(1)
        looked = fitted = worked = time.monotonic()
        while left := sum(queue.width for queue in queues):
            if (now := time.monotonic()) - looked >= 1:
                nodes, looked = live_nodes(self._ray), now
            if any(actor.item for actor in self._actors):
                worked = now
            elif now - worked > PATIENCE_SECONDS:
                log.info("%s: waiting for room on the cluster.", name)
                worked, is_crowded = now, True
                most_cpus = max(1, shape.cpus // 2) if jobs[0].fills_a_node else 1
            if planned_for != (nodes, is_crowded, most_cpus):
                count, shape = placement(self._request, nodes, left, memory, uses_gpu=uses_gpu, most_cpus=most_cpus)
                count = self._request.within_memory(count, jobs)
                if planned_for is None:  # an earlier stage's actors may do
                    self._end(actor for actor in self._actors if not actor.shape.serves(shape, jobs))
                shape = shape if is_crowded else shape.with_spare_memory(nodes)
                planned_for = nodes, is_crowded, most_cpus
                self._end(actor for actor in self._actors if not actor.is_placed and actor.shape != shape)
            if shape.room_on(nodes):
                fitted = now
            elif now - fitted >= self._request.wait:
                raise no_node_fits(shape, nodes)
            while len(self._actors) < min(count, left):
                self._start_actor(shape)
            self._serve(queues)

    def _start_actor(self, shape: Shape) -> None:
        needs = {"num_cpus": shape.cpus, "num_gpus": shape.gpus, "memory": shape.memory or None}
        handle = self._ray.remote(**needs)(Worker).remote(shape.cpus, shape.gpus > 0, self._store, self._probe)
        self._actors.append(_Actor(handle, shape))

    def _end(self, actors: Iterable[_Actor]) -> None:
        for actor in list(actors):
            self._actors.remove(actor)
            self._ray.kill(actor.handle)

    def _serve(self, queues: list[_Queue]) -> None:
        """Waits a second at most for answers, and gives those who answered their next inputs."""
        if any(queue.has_waiting for queue in queues):
            for actor in (actor for actor in self._actors if not actor.call):
                actor.ask(actor.handle.check.remote())
        else:
            self._end(each for each in self._actors if not each.item and time.monotonic() - each.since > IDLE_SECONDS)
        wait([actor.call for actor in self._actors if actor.call], 1, FIRST_COMPLETED)
        for actor in list(self._actors):
            if actor.item and actor.queue and not actor.queue.left:  # another input of its job has failed
                self._end([actor])
            elif actor.call and actor.call.done():
                self._settle(actor, actor.call, queues[0].job.name)
                if actor in self._actors and (waiting := [queue for queue in queues if queue.has_waiting]):
                    min(waiting, key=actor.reluctance).hand_to(actor)

    def _settle(self, actor: _Actor, call: "Future[Any]", name: str) -> None:
        queue, item, error = actor.queue, actor.item, call.exception()
        actor.item = actor.call = None
        if has_died := error is not None and not isinstance(error, self._ray.exceptions.RayTaskError):
            self._failed_starts += not actor.is_placed
            if error and self._failed_starts >= TRIES * len(self._actors):
                raise ClusterError(f"{name}: the workers die as they start ({describe(error)}).") from error
            self._end([actor])
        else:
            self._failed_starts, actor.is_placed, actor.since = 0, True, time.monotonic()
        if queue and item:
            queue.settle(item, call, has_died)
        elif error and not has_died:
            _raise_cause(error, name)


def _raise_cause(error: Any, name: str) -> NoReturn:
    """What was raised in the actor, without Ray's wrapping."""
    if isinstance(error.cause, IcdsError | OSError):
        raise error.cause from None
    raise IcdsError(f"{name} failed with {describe(error.cause)}") from error


def _raise(error: IcdsError) -> NoReturn:
    raise error
