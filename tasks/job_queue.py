"""The jobs of one piece of work, and what becomes of one that fails."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from icds_core.base.errors import IcdsError, LostConnectionError, describe
from icds_core.base.progress import Advance, log
from icds_core.cache import Store
from icds_core.cache.input_files import FileBundle, NotHereError
from icds_core.execution.work import Done, Work
from icds_core.execution.worker_host import Answer

TRIES = 3


@dataclass
class Job:
    number: int
    size: int
    content: Any
    failures: int = 0  # deaths of its worker, and lost connections
    inputs_sent: bool = False


class JobQueue:
    """Any thread may change it, under the pool's lock. Its own thread logs its `news`, and so into its own task."""

    def __init__(self, work: Work, load: Any, store: Store, advance: Advance) -> None:
        self.work, self.load, self._store, self._advance = work, load, store, advance
        self._fresh, self._again = (Job(number, *each) for number, each in enumerate(work.jobs)), deque[Job]()
        self.left = work.count  # those under way included
        self.done = Done([None] * work.count)
        self.news = deque[Callable[[], None]]()
        self.error: BaseException | None = None
        self.changed = threading.Event()
        self._bundle = cache(FileBundle.of)
        self._warned: set[str] = set()

    def next_job(self) -> Job | None:
        return self._again.popleft() if self._again else next(self._fresh, None)

    def bundles(self, job: Job) -> list[FileBundle]:
        return [self._bundle(paths) for paths in self.work.inputs(job.content) if paths]

    def tell(self, action: Callable[..., None], *given: object) -> None:
        self.news.append(partial(action, *given))
        self.changed.set()

    def fail(self, error: BaseException) -> None:
        self.error = self.error or error
        self.changed.set()

    @contextmanager
    def to_blame(self) -> Iterator[None]:
        """An error in the block ends this work, and no other."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def finish(self, job: Job, answer: Answer) -> None:
        for message in (each for each in answer.warnings if each not in self._warned):
            self.tell(log.warning, "%s%s", f"{self.work.name}: " * self.work.names_warnings, message)
        self._warned.update(answer.warnings)
        self.done.results[job.number] = answer.result
        self.done.seconds.append(answer.seconds)
        self.tell(self._advance, job.size)
        self.left -= 1

    def after_error(self, job: Job | None, error: Any) -> None:
        """An error of the job itself is raised."""
        if job and isinstance(error.cause, NotHereError) and not job.inputs_sent:
            for bundle in self.bundles(job):
                bundle.send(self._store)
            job.inputs_sent = True
            self._again.append(job)
        elif job and isinstance(error.cause, LostConnectionError) and job.failures + 1 < TRIES:
            job.failures += 1
            self.tell(log.warning, "%s: a job lost its connection to the storage, and is done again.", self.work.name)
            self._again.append(job)
        elif isinstance(error.cause, IcdsError | OSError):
            raise error.cause from None
        else:
            raise IcdsError(f"{self.work.name} failed with {describe(error.cause)}") from error

    def after_death(self, job: Job, error: Exception) -> None:
        job.failures += 1
        if job.failures >= TRIES:
            raise IcdsError(
                f"{self.work.name}: a worker died on the same job {TRIES} times ({describe(error)}). "
                "If memory ran out, try fewer `--workers`. Finished work is kept."
            ) from error
        self.tell(log.warning, "%s: a worker died, and its job goes to another.", self.work.name)
        self._again.append(job)
