"""A pool of Ray actors that each load one model, once, and take jobs until none is left."""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import psutil

from icds_core.errors import IcdsError, describe
from icds_core.evaluation.work import Work, WorkerHost
from icds_core.progress import Advance, log


@dataclass(frozen=True)
class PoolSize:
    actors: int
    cpus_each: int
    gpus_each: int


@dataclass(frozen=True)
class _Assignment:
    actor: Any
    job: Any
    size: int
    is_retry: bool = False


def pool_size(work: Work, *, cpus: int, gpus: int, free_bytes: int, most: int | None) -> PoolSize:
    """As many actors as there are jobs, cores and memory for; they share the cores out."""
    on_gpu = work.uses_gpu and gpus > 0
    fitting = most or free_bytes * 3 // 4 // work.memory_bytes
    actors = max(1, min(work.count, cpus, fitting, gpus if on_gpu else cpus))
    return PoolSize(actors, max(1, cpus // actors), int(on_gpu))


def run_in_pool(ray: Any, work: Work, advance: Advance, *, most_actors: int | None = None) -> None:
    resources = ray.cluster_resources()
    cpus, gpus = int(resources.get("CPU", 1)), int(resources.get("GPU", 0))
    size = pool_size(work, cpus=cpus, gpus=gpus, free_bytes=psutil.virtual_memory().available, most=most_actors)
    host = ray.remote(num_cpus=size.cpus_each, num_gpus=size.gpus_each)(WorkerHost)
    actors: list[Any] = []
    running: dict[Future[None], _Assignment] = {}

    def new_actor() -> Any:
        actors.append(host.remote(work.load, size.cpus_each))
        return actors[-1]

    def start(assignment: _Assignment) -> None:
        # A plain future, since Ray's own waiting garbles the exception that Prefect raises on SIGTERM.
        running[assignment.actor.run.remote(assignment.job).future()] = assignment

    jobs = iter(work.jobs)
    try:
        for amount, job in islice(jobs, size.actors):
            start(_Assignment(new_actor(), job, amount))
        while running:
            for done in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                assignment = running.pop(done)
                if not _survived(ray, done, work, last_try=assignment.is_retry):
                    # A job only writes to the store under its own keys, so doing it again is safe.
                    start(replace(assignment, actor=new_actor(), is_retry=True))
                    continue
                advance(assignment.size)
                for amount, job in islice(jobs, 1):
                    start(_Assignment(assignment.actor, job, amount))
    finally:
        for actor in actors:
            ray.kill(actor)


def _survived(ray: Any, done: Future[None], work: Work, *, last_try: bool) -> bool:
    """Whether a job's actor lived through it. An error of the job itself is raised."""
    try:
        done.result()
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, IcdsError | OSError):
            raise error.cause from None
        raise
    except ray.exceptions.RayError as error:
        if last_try:
            raise IcdsError(
                f"{work.name}: a worker died, and so did the next on the same job ({describe(error)}). "
                "If memory ran out, try fewer `--workers`. Finished work is kept."
            ) from error
        log.warning("%s: a worker died, and its job went to a new one.", work.name)
        return False
    return True
