"""Work for a pool of workers, and the runners that a run hands its steps to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from icds_core.base.progress import Advance, progress
from icds_core.cache.input_files import Paths

T = TypeVar("T")


class Worker(Protocol):
    def run(self, job: Any) -> None:
        """Does one job and puts the result in the store. Doing it twice is harmless."""


@dataclass(frozen=True)
class Work:
    name: str
    load: Callable[[], Worker]  # called once in each process
    jobs: Iterable[tuple[int, Any]]  # (size, job), made only as they are handed out
    count: int
    size: int  # of all jobs, in `unit`
    memory_bytes: int  # that one worker may need
    uses_gpu: bool = False  # where there is one
    unit: str = "texts"
    inputs: Callable[[Any], Iterable[Paths]] = lambda job: ()  # the bundles of files outside the store that a job reads

    @classmethod
    def of(
        cls, name: str, load: Callable[[], Worker], jobs: Sequence[tuple[int, Any]], memory_bytes: int, unit: str
    ) -> "Work":
        return cls(name, load, jobs, len(jobs), sum(size for size, _ in jobs), memory_bytes, unit=unit)


class Runner:
    """Runs everything in this process. The Prefect and Ray runner overrides all but `do`."""

    name = "in process"

    def step(self, name: str, action: Callable[[], T]) -> T:
        return action()

    def build(self, name: str, action: Callable[[], object]) -> None:
        """Builds a dataset."""
        action()

    def do(self, work: Work) -> None:
        """A step that hands the work's jobs out, if it has any, and shows its progress."""

        def watched() -> None:
            self.prepare()
            with progress(work.name, work.size, work.unit) as advance:
                self.distribute(work, advance)

        if work.count:
            self.step(work.name, watched)

    def prepare(self) -> None:
        """Called before each `distribute`, outside its progress bar."""

    def distribute(self, work: Work, advance: Advance) -> None:
        worker = work.load()
        for size, job in work.jobs:
            worker.run(job)
            advance(size)
