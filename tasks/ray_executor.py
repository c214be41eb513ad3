"""The executor that runs jobs on Ray's actors.

It asks Ray for no restarts or retries. An actor that Ray restarts keeps its size and its job, and waits in silence if
no node has room for it any more; and Ray's retry prints a traceback. Here a job goes to an actor that has answered.
"""

import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, NoReturn

from icds_core.base.errors import ClusterError, IcdsError, InfrastructureError, LostConnectionError, describe, plural
from icds_core.base.executor import Executor, Job, K, Work, sizes_of
from icds_core.base.progress import log, progress
from icds_core.base.store import open_store
from icds_core.base.worker import (
    Answer,
    Assignment,
    FileBundle,
    ForeignFolderError,
    MissingFilesError,
    Probe,
    Worker,
    probing,
    sign_in,
)
from tasks.cluster import check_nodes, join_cluster, live_nodes
from tasks.dashboard import with_progress_artifact
from tasks.local_ray import local_ray
from tasks.placement import MOST_THREADS, Request, Shape, no_node_fits, placement

TRIES = 3
PATIENCE_SECONDS = 15  # with no actor placed, before asking for less
IDLE_SECONDS = 10  # that an actor is kept for the next stage, which then need not import its libraries again
# The driver goes over fewer pairs in the time that it would take to start workers, or to hand over to running ones.
PAIRS_WORTH_A_START, PAIRS_WORTH_A_HANDOVER = 100_000, 10_000


def effort(seconds: Sequence[float]) -> str | None:
    """Of the jobs that took so long. Models overlap, so the clock does not tell what one of them cost."""
    if not seconds:
        return None
    return f"{plural(len(seconds), 'job')}: {sum(seconds):.1f} s in all, the longest {max(seconds):.1f} s"


class _Item(NamedTuple):
    number: int
    content: Any


class _Queue:
    """One job's inputs, and what has become of them."""

    def __init__(self, work: Work, on_failure: Callable[[IcdsError], None]) -> None:
        self.job, self._inputs, self._on_failure = work.job, work.inputs, on_failure
        self._sizes = sizes_of(work.inputs, work.sizes)
        self._fresh, self.again = (_Item(*each) for each in enumerate(work.inputs)), deque[_Item]()
        self.results: list[Any] = [None] * len(self._sizes)
        self.left, self.running = len(self._sizes), 0  # those that are left include those that are running
        self.failures, self.has_sent_files = Counter[int](), set[int]()  # by the input's number
        self._seconds, self._warned, self._bundle = list[float](), set[str](), cache(FileBundle.of)
        self.context = ExitStack()

    def open(self, ray: Any) -> None:
        job, size = self.job, sum(self._sizes)
        advance = self.context.enter_context(progress(job.name, size, job.unit, remark=lambda: effort(self._seconds)))
        self._advance = with_progress_artifact(advance, job, size)
        sign = self.context.enter_context(sign_in(job.folder)) if job.folder else None
        self.assignment = ray.put(Assignment(job, self._inputs if isinstance(self._inputs, Sequence) else None, sign))

    @property
    def has_waiting(self) -> bool:
        return self.left > self.running

    def take(self) -> tuple[_Item, Any]:
        """The next input, and what stands for it in a call."""
        item = self.again.popleft() if self.again else next(self._fresh)
        self.running += 1
        return item, item.number if isinstance(self._inputs, Sequence) else item.content

    def bundles(self, item: _Item) -> list[FileBundle]:
        return [self._bundle(paths) for paths in self.job.files(item.content) if paths]

    def finish(self, item: _Item, answer: Answer) -> None:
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

    def fail(self, error: IcdsError) -> None:
        self.left = 0
        with suppress(IcdsError), self.context:  # so that the log does not show it as done
            raise error
        self._on_failure(error)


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
        self._has_worked, self._failed_starts = False, 0
        if cluster:
            self.name = f"Prefect and the Ray cluster {cluster}"
            self._ray = cleanup.enter_context(join_cluster(cluster))
            self._require_fit()
            self._probe = cleanup.enter_context(probing(self._store))
            check_nodes(self._ray, self._probe)

    def map(self, job: Job, inputs: Iterable[Any], sizes: Sequence[int] | None = None) -> list[Any]:
        if job.pairs is not None and job.pairs < (PAIRS_WORTH_A_HANDOVER if self._has_worked else PAIRS_WORTH_A_START):
            return super().map(job, inputs, sizes)
        self._run([queue := _Queue(Work(job, inputs, sizes), _raise)])
        return queue.results

    def map_all(self, works: Mapping[K, Work], on_failure: Callable[[K, IcdsError], None]) -> None:
        self._run([_Queue(work, partial(on_failure, key)) for key, work in works.items()])

    def workers_for(self, job: Job) -> int:
        self._start_ray()
        return placement(self._request, live_nodes(self._ray), sys.maxsize, job.memory_bytes)[0]

    def _start_ray(self) -> None:
        if self._ray is None:
            self._ray = self._cleanup.enter_context(local_ray())
            self._request = self._request.for_this_machine(live_nodes(self._ray))
            self._require_fit()

    def _require_fit(self) -> None:
        """Now, and not after hours of other work."""
        shape, nodes = Shape(self._request.cpus or 1, self._request.gpus or 0), live_nodes(self._ray)
        if not (self._request.wait or shape.room_on(nodes)):
            raise no_node_fits(shape, nodes)

    def _run(self, queues: list[_Queue]) -> None:
        """Networks come first, as their jobs are the longest. Where they get GPUs, the rest need other actors."""
        queues = sorted((each for each in queues if each.left), key=lambda each: not each.job.uses_gpu)
        if not queues:
            return
        self._start_ray()
        if not self._has_worked:
            self._cleanup.callback(self._end, self._actors)
        self._has_worked = True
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
        looked = fitted = worked = time.monotonic()
        while left := sum(queue.left for queue in queues):
            if (now := time.monotonic()) - looked >= 1:
                nodes, looked = live_nodes(self._ray), now
            if any(actor.item for actor in self._actors):
                worked = now
            elif now - worked > PATIENCE_SECONDS:
                log.info("%s: waiting for room on the cluster.", name)
                worked, is_crowded = now, True
            if planned_for != (nodes, is_crowded):
                most_cpus = 1 if is_crowded else MOST_THREADS
                count, shape = placement(self._request, nodes, left, memory, uses_gpu=uses_gpu, most_cpus=most_cpus)
                if planned_for is None:  # an earlier stage's actors may do
                    self._end(actor for actor in self._actors if not actor.shape.serves(shape, jobs))
                shape, planned_for = shape if is_crowded else shape.with_spare_memory(nodes), (nodes, is_crowded)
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
                    self._hand_out(actor, min(waiting, key=actor.reluctance))

    def _hand_out(self, actor: _Actor, queue: _Queue) -> None:
        assignment = None if actor.queue is queue else queue.assignment
        actor.queue, (actor.item, argument) = queue, queue.take()
        actor.ask(actor.handle.run.remote(assignment, argument, queue.bundles(actor.item)))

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
        if not (queue and item):
            if error and not has_died:
                _raise_cause(error, name)
            return
        queue.running -= 1
        try:
            if error is None:
                queue.finish(item, call.result())
            else:
                (_after_death if has_died else self._after_error)(queue, item, error)
        except InfrastructureError:
            raise
        except IcdsError as fault:
            queue.fail(fault)

    def _after_error(self, queue: _Queue, item: _Item, error: Any) -> None:
        if isinstance(error.cause, MissingFilesError) and item.number not in queue.has_sent_files:
            for bundle in queue.bundles(item):
                bundle.send(self._store)
            queue.has_sent_files.add(item.number)
            queue.again.append(item)
        elif isinstance(error.cause, LostConnectionError) and queue.failures[item.number] + 1 < TRIES:
            queue.failures[item.number] += 1
            log.warning("%s: a job lost its connection to the storage, and is done again.", queue.job.name)
            queue.again.append(item)
        elif isinstance(error.cause, ForeignFolderError):
            queue.finish(item, Answer(queue.job.start()(item.content), [], 0))
        else:
            _raise_cause(error, queue.job.name)


def _after_death(queue: _Queue, item: _Item, error: Any) -> None:
    queue.failures[item.number] += 1
    if queue.failures[item.number] >= TRIES:
        raise IcdsError(
            f"{queue.job.name}: a worker died on the same job {TRIES} times ({describe(error)}). "
            "If memory ran out, try fewer `--workers`. Finished work is kept."
        ) from error
    log.warning("%s: a worker died, and its job goes to another.", queue.job.name)
    queue.again.append(item)


def _raise_cause(error: Any, name: str) -> NoReturn:
    """What was raised in the actor, without Ray's wrapping."""
    if isinstance(error.cause, IcdsError | OSError):
        raise error.cause from None
    raise IcdsError(f"{name} failed with {describe(error.cause)}") from error


def _raise(error: IcdsError) -> NoReturn:
    raise error
