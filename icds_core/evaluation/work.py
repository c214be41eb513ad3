"""Work for a pool of workers, and the runners that a run hands its steps to."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from icds_core.datasets.loading import DatasetSource
from icds_core.progress import Advance

T = TypeVar("T")


class Worker(Protocol):
    def run(self, job: Any) -> None:
        """Does one job and puts the result in the store. Doing it twice is harmless."""


@dataclass(frozen=True)
class Work:
    name: str
    load: Callable[[], Worker]  # called once in each process
    jobs: Iterable[tuple[int, Any]]  # (number of texts, job), made only as they are handed out
    count: int
    texts: int
    memory_bytes: int  # that one worker may need
    uses_gpu: bool = False  # where there is one


class WorkerHost:
    """What a Ray actor runs. It lives here because a user's own tasks.py hides that package from Ray's workers."""

    def __init__(self, load: Callable[[], Worker], threads: int) -> None:
        self._load, self._threads = load, threads
        self._worker: Worker | None = None

    def run(self, job: Any) -> None:
        if self._worker is None:  # not in __init__, where an error would reach the driver as a dead actor
            self._worker = self._load()
            threadpool_limits(self._threads)
            if torch := sys.modules.get("torch"):
                torch.set_num_threads(self._threads)
        self._worker.run(job)


class Runner:
    """Runs everything in this process. The Prefect and Ray runner overrides each method."""

    name = "in process"

    def step(self, name: str, action: Callable[[], T]) -> T:
        return action()

    def build(self, dataset: DatasetSource) -> None:
        dataset.data  # noqa: B018 (building is its first use)

    def prepare(self) -> None:
        """Called before each `distribute`, outside its progress bar."""

    def distribute(self, work: Work, advance: Advance) -> None:
        worker = work.load()
        for texts, job in work.jobs:
            worker.run(job)
            advance(texts)
