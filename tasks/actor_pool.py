"""A pool of Ray actors that each load one model, once, and take jobs until none is left."""

from dataclasses import dataclass
from typing import Any

import psutil

from icds_core.errors import IcdsError, describe
from icds_core.evaluation.work import Work, WorkerHost
from icds_core.progress import Advance


@dataclass(frozen=True)
class PoolSize:
    actors: int
    cpus_each: int
    gpus_each: int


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
    # A job only writes to the store under its own keys, so running it again after a crash is safe.
    host = ray.remote(num_cpus=size.cpus_each, num_gpus=size.gpus_each, max_restarts=1, max_task_retries=1)(WorkerHost)
    actors = [host.remote(work.load, size.cpus_each) for _ in range(size.actors)]
    jobs, idle = iter(work.jobs), list(actors)
    running: dict[Any, tuple[Any, int]] = {}
    try:
        while True:
            while idle and (job := next(jobs, None)):
                actor = idle.pop()
                running[actor.run.remote(job[1])] = (actor, job[0])
            if not running:
                return
            for done in ray.wait(list(running), timeout=1)[0]:
                _result(ray, done, work)
                actor, texts = running.pop(done)
                idle.append(actor)
                advance(texts)
    finally:
        for actor in actors:
            ray.kill(actor)


def _result(ray: Any, done: Any, work: Work) -> None:
    try:
        ray.get(done)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, IcdsError | OSError):
            raise error.cause from None
        raise
    except ray.exceptions.RayError as error:
        raise IcdsError(
            f"{work.name}: a worker died, and again when restarted ({describe(error)}). "
            "If memory ran out, try fewer `--workers`. Finished work is kept."
        ) from error
