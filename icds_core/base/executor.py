"""Jobs, and the executor that runs them in this process."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from icds_core.base.errors import IcdsError, InfrastructureError
from icds_core.base.folders import Folder
from icds_core.base.progress import progress

Paths = tuple[Path, ...]  # files and folders that belong together
K = TypeVar("K")

_BYTES_PER_PAIR = 1_500  # of a dataset in memory, with all that its tests derive from it

copied_roots: dict[Paths, Path] = {}  # each bundle that this process lacked, and the folder that stands in for `/`


def local_path(path: Path, bundle: Paths = ()) -> Path:
    """Where this node has a path of the driver's, which is a bundle of its own unless one is named."""
    root = copied_roots.get(bundle or (path,))
    return root / path.relative_to(path.anchor) if root and path.is_absolute() else path


@dataclass(frozen=True)
class Job:
    """A function to call on each input, and what it needs of the process that calls it.

    `run` puts its result in the store unless that is small, and calling it twice is harmless.
    """

    name: str  # in the log
    run: Callable[..., Any]  # takes an input, after what `load` gave if there is one
    load: Callable[[], Any] | None = None  # called once in each process
    unit: str = "parts"  # of the inputs' sizes
    memory_bytes: int = 2**30
    uses_gpu: bool = False  # where there is one
    files: Callable[[Any], Iterable[Paths]] = lambda _: ()  # outside the store, that it reads for an input
    folder: Folder | None = None  # outside the store, that it writes to
    pairs: int | None = None  # that it goes over, if a few would be done sooner than a worker starts
    in_order: bool = False  # each input waits for the one before, so one worker takes them all
    fills_a_node: bool = False  # it cannot be divided, and gains from every core
    is_shown: bool = True  # in the log, even where this process does it

    @classmethod
    def over(cls, pairs: int, name: str, run: Callable[..., Any], **needs: Any) -> "Job":
        """A step between the stages, whose time and memory go by the datasets that it loads."""
        return cls(name, run, memory_bytes=2**30 + _BYTES_PER_PAIR * pairs, pairs=pairs, is_shown=False, **needs)

    def start(self) -> Callable[[Any], Any]:
        """Loads what it needs, and gives the function of one input."""
        return partial(self.run, self.load()) if self.load else self.run


class Work(NamedTuple):
    """The arguments of `Executor.map`."""

    job: Job
    inputs: Iterable[Any]
    sizes: Sequence[int] | None = None


def sizes_of(inputs: Iterable[Any], sizes: Sequence[int] | None) -> Sequence[int]:
    if sizes is not None:
        return sizes
    assert isinstance(inputs, Sequence), "inputs that are made one by one need their sizes"
    return [1] * len(inputs)


class Executor:
    """Runs jobs in this process. Its subclass in `tasks` runs them on Ray's actors."""

    name = "in process"

    def map(self, job: Job, inputs: Iterable[Any], sizes: Sequence[int] | None = None) -> list[Any]:
        """The job's result for each input, in order. `sizes` are the inputs', for the progress; by default 1 each.

        A list goes whole to each worker, so that what its items share is loaded once. The items of an iterator
        are made and sent one by one.
        """
        if not (sizes := sizes_of(inputs, sizes)):
            return []
        results = []
        with progress(job.name, sum(sizes), job.unit, shown=None if job.is_shown else False) as advance:
            run = job.start()
            for each, size in zip(inputs, sizes, strict=True):
                results.append(run(each))
                advance(size)
        return results

    def map_all(self, works: Mapping[K, Work], on_failure: Callable[[K, IcdsError], None]) -> None:
        """Does them in any order. One that fails stops no other, unless the storage or the cluster is at fault."""
        for key, work in works.items():
            try:
                self.map(*work)
            except InfrastructureError:
                raise
            except IcdsError as error:
                on_failure(key, error)
