"""Work for a pool of workers, and the runners that a run hands its steps to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, TypeVar

from icds_core.base.errors import counted
from icds_core.base.progress import Advance, progress
from icds_core.cache.input_files import Paths

T = TypeVar("T")

_BYTES_PER_PAIR = 2_500  # of a dataset in memory, with all that its tests derive from it


def memory_for(pairs: int) -> int:
    """The bytes of a worker that has loaded datasets of so many pairs."""
    return 2**30 + _BYTES_PER_PAIR * pairs


class Worker(Protocol):
    def run(self, job: Any) -> Any:
        """Does one job, and puts the result in the store unless it is small. Doing it twice is harmless."""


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
    is_light: bool = False  # done sooner than a worker would start
    names_warnings: bool = True  # its jobs' warnings do not say by themselves what they are about

    @classmethod
    def of(
        cls, name: str, load: Callable[[], Worker], jobs: Sequence[tuple[int, Any]], memory_bytes: int, unit: str
    ) -> "Work":
        return cls(name, load, jobs, len(jobs), sum(size for size, _ in jobs), memory_bytes, unit=unit)

    @classmethod
    def of_calls(
        cls, name: str, calls: Sequence[tuple[int, Callable[[], Any]]], unit: str, pairs: int, files: Sequence[Paths]
    ) -> "Work":
        """Each job calls one function. Between them, they load datasets of so many `pairs`."""
        load = partial(_Caller, [action for _, action in calls])
        jobs = [(size, number) for number, (size, _) in enumerate(calls)]
        work = cls.of(name, load, jobs, memory_for(pairs), unit)
        return replace(work, inputs=lambda _: files, names_warnings=False)


@dataclass(frozen=True)
class Forecast:
    """A guess at a run's first work. A wrong one costs only a worker's start."""

    jobs: int  # that will be there at once, and so share the cores out
    most_jobs: int  # soon after
    uses_gpu: bool
    modules: tuple[str, ...]  # that its workers will import


@dataclass(frozen=True)
class _Caller:
    """A worker gets all the functions at once, so what they share is loaded once."""

    actions: Sequence[Callable[[], Any]]

    def run(self, number: int) -> Any:
        return self.actions[number]()


@dataclass
class Done:
    results: list[Any]  # in the order of the jobs
    seconds: list[float] = field(default_factory=list)  # that each took on a worker

    @property
    def effort(self) -> str | None:
        """Stages overlap, so the time on the clock does not tell what one of them cost."""
        if not self.seconds:
            return None
        jobs = counted(len(self.seconds), "job")
        return f"{jobs}: {sum(self.seconds):.1f} s in all, the longest {max(self.seconds):.1f} s"


class Runner:
    """Runs everything in this process. The Prefect and Ray runner overrides all but `do` and `call`."""

    name = "in process"

    def step(self, name: str, action: Callable[[], T]) -> T:
        return action()

    def build(self, name: str, action: Callable[[], object]) -> None:
        """Builds a dataset."""
        action()

    def side_by_side(self, actions: Sequence[Callable[[], None]]) -> None:
        """Each action may `do` work, and may wait for an action that stands before it."""
        for action in actions:
            action()

    def offloads(self, pairs: int) -> bool:
        """Whether going over so many pairs is worth a worker."""
        return False

    def workers_for(self, pairs: int) -> int:
        """How many can go over so many pairs at once."""
        return 1

    def call(self, name: str, actions: Sequence[Callable[[], T]], pairs: int, files: Sequence[Paths] = ()) -> list[T]:
        """The small results of functions that go over so many pairs, and may run on any node."""
        if not self.offloads(pairs):
            return [action() for action in actions]
        return self.do(Work.of_calls(name, [(1, action) for action in actions], "parts", pairs, files))

    def do(self, work: Work) -> list[Any]:
        """A step that hands the work's jobs out, if it has any, and shows its progress. Gives the jobs' results."""

        def watched() -> list[Any]:
            if not work.is_light:
                self.prepare()
            with progress(work.name, work.size, work.unit, remark=lambda: done.effort) as advance:
                done = self.distribute(work, advance)
            return done.results

        return self.step(work.name, watched) if work.count else []

    def prepare(self) -> None:
        """Called before work goes to workers, outside its progress bar."""

    def distribute(self, work: Work, advance: Advance) -> Done:
        worker, results = work.load(), []
        for size, job in work.jobs:
            results.append(worker.run(job))
            advance(size)
        return Done(results)
