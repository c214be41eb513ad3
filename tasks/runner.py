"""The runner that makes each step of a run a Prefect task, and hands the heavy ones to Ray."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from icds_core.datasets.loading import DatasetSource
from icds_core.evaluation.work import Runner, Work
from icds_core.progress import Advance, progress
from tasks.actor_pool import run_in_pool
from tasks.local_ray import local_ray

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
    """Ray starts only when there is work for it, and stops with `cleanup`."""

    name = "Prefect and Ray"

    def __init__(self, cleanup: ExitStack, build: Callable[[DatasetSource], None], workers: int | None) -> None:
        self._cleanup, self._build, self._workers = cleanup, build, workers
        self._ray: Any = None

    def step(self, name: str, action: Callable[[], T]) -> T:
        return as_task(name, action)

    def build(self, dataset: DatasetSource) -> None:
        self._build(dataset)

    def prepare(self) -> None:
        if self._ray is None:
            with progress("Starting Ray", None, "servers"):
                self._ray = self._cleanup.enter_context(local_ray())

    def distribute(self, work: Work, advance: Advance) -> None:
        run_in_pool(self._ray, work, advance, most_actors=self._workers)
