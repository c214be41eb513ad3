"""Work for a pool of workers, the files that it reads, and the executor that runs it in this process."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from icds_core.base.errors import IcdsError, counted, full_disk_named
from icds_core.base.folders import Folder, LocalFolder, require_writable
from icds_core.base.hashing import checksum, digest, visible_files
from icds_core.base.paths import written_aside
from icds_core.base.progress import Advance, progress
from icds_core.base.s3 import copies_folder
from icds_core.base.store import Store

STAGE = "inputs"

Paths = tuple[Path, ...]

_received: dict[Paths, Path] = {}  # each bundle that this process lacked, and the folder that stands in for `/`


class NotHereError(Exception):
    """The node lacks a bundle, and so does the store. The driver can send it."""


def located(path: Path, bundle: Paths = ()) -> Path:
    """Where this node has a path of the driver's, which is a bundle of its own unless one is named."""
    root = _received.get(bundle or (path,))
    return root / path.relative_to(path.anchor) if root and path.is_absolute() else path


@dataclass(frozen=True)
class _File:
    path: Path
    stamp: tuple[int, ...]
    checksum: str

    def is_here(self) -> bool:
        """Equal times of change mean one file on a shared mount, which spares every node from reading it."""
        stamp = _stamp(self.path)
        return stamp == self.stamp or (stamp[0] == self.stamp[0] and checksum(self.path) == self.checksum)


@dataclass(frozen=True)
class FileBundle:
    """Files and folders that belong together, and keep their places relative to each other."""

    paths: Paths
    files: tuple[_File, ...]

    @classmethod
    def of(cls, paths: Paths) -> "FileBundle":
        files = (file for path in paths for file in ([path / name for name in visible_files(path)] or [path]))
        return cls(paths, tuple(_File(file, _stamp(file), checksum(file)) for file in files if file.is_file()))

    @cached_property
    def key(self) -> str:
        return digest([(str(file.path), file.checksum) for file in self.files])

    def _is_here(self) -> bool:
        return all(file.is_here() for file in self.files)

    def send(self, store: Store) -> None:
        if store.get(STAGE, self.key):
            return
        with store.put(STAGE, self.key) as draft:
            for number, file in enumerate(each.path for each in self.files):
                shutil.copyfile(file, draft.folder / str(number))
            if not self._is_here():
                raise IcdsError(f"{self.paths[0]} was changed while the run was going. Run it again.")

    def receive(self, store: Store) -> None:
        """Afterwards `located` knows the paths. On a shared mount nothing is copied."""
        if self.paths in _received or self._is_here():
            return
        stored = store.get(STAGE, self.key)
        if stored is None:
            raise NotHereError
        root = copies_folder() / "bundles" / self.key
        for number, file in enumerate(each.path for each in self.files):
            copy = Path(os.path.normpath(root / file.relative_to(file.anchor)))
            (root / file.parent.relative_to(file.anchor)).mkdir(parents=True, exist_ok=True)  # for a `..` in it
            if not (copy.exists() and checksum(copy) == stored.records[str(number)]["sha256"]):
                with full_disk_named(copies_folder()), written_aside(copy) as scratch:
                    shutil.copyfile(stored.file(str(number)), scratch)
        _received[self.paths] = root


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        stat = file.stat()
    except OSError:
        return (-1,)
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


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


class Executor:
    """Runs everything in this process. The Prefect and Ray executor overrides all but `do` and `call`."""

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


@dataclass(frozen=True)
class _Sign:
    """An empty file, by which a node tells the driver's folder from another of the same name."""

    folder: Folder
    name: str
    user: int

    @cached_property
    def is_seen(self) -> bool:
        if isinstance(self.folder, LocalFolder) and os.getuid() != self.user:
            return False  # the user could not replace the files that this node would write
        with suppress(OSError, IcdsError):
            if self.folder.read(self.name) is not None:
                require_writable(self.folder, self.folder)
                return True
        return False


def _if_seen(sign: _Sign, action: Callable[[], T]) -> list[T]:
    return [action()] if sign.is_seen else []


def call_in(folder: Folder, executor: Executor, name: str, pairs: int, actions: Sequence[Callable[[], T]]) -> list[T]:
    """As `Executor.call`. The driver does what went to a worker that cannot use the folder."""
    if not executor.offloads(pairs):
        return [action() for action in actions]
    sign = _Sign(folder, f".seen-{uuid.uuid4().hex}", os.getuid())
    with full_disk_named(folder):
        folder.write(sign.name, b"")
    try:
        answers = executor.call(name, [partial(_if_seen, sign, action) for action in actions], pairs)
    finally:
        with suppress(OSError, IcdsError):
            folder.delete([sign.name])
    return [answer[0] if answer else action() for answer, action in zip(answers, actions, strict=True)]
