"""What a run tells the user while it works. All of it goes to standard error."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from functools import cache, partial
from typing import Any, Protocol

from icds_core.base.errors import plural, printable
from icds_core.base.privacy import without_secrets


def _as_printable(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(without_secrets(record.getMessage())), ()
    return True


log = logging.getLogger("icds")
log.addFilter(_as_printable)

SECONDS_BETWEEN_LINES = 15

_bars_change = threading.Lock()


class Advance(Protocol):
    def __call__(self, amount: int, total: int | None = None) -> None:
        """Reports `amount` more done, and the total if it has only now become known."""


@contextmanager
def progress(
    what: str,
    total: int | None,
    unit: str,
    *,
    shown: bool | None = None,
    remark: Callable[[], str | None] = lambda: None,
) -> Iterator[Advance]:
    """A bar on a terminal, and a line now and then anywhere else. Unless `shown` says, the log's level decides."""
    if not (log.isEnabledFor(logging.INFO) if shown is None else shown):
        yield lambda amount, total=None: None
        return
    tell: Callable[[str], None] = partial(print, file=sys.stderr, flush=True) if shown else log.info
    started = time.monotonic()
    with _bar(what, total, unit) if sys.stderr.isatty() else nullcontext(_Lines(what, total, unit, tell)) as advance:
        yield advance
    size = "" if total is None else f"{plural(total, unit.removesuffix('s'))} in "
    tell(f"{what}: {size}{time.monotonic() - started:.1f} s" + (f" ({note})" if (note := remark()) else ""))


@cache
def _bars() -> Any:
    """One display, since stages may run side by side."""
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.SpinnerColumn(),
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TextColumn("{task.completed:,.0f} {task.fields[unit]}"),
        rich.TimeElapsedColumn(),
        rich.TimeRemainingColumn(),
    )
    return rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def _bar(what: str, total: int | None, unit: str) -> Iterator[Advance]:
    with _bars_change:
        (bars := _bars()).start()
        task = bars.add_task(printable(what), total=total, unit=unit)
    try:
        yield lambda amount, total=None: bars.update(task, advance=amount, total=total)
    finally:
        with _bars_change:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()
                _bars.cache_clear()


class _Lines:
    """For a log, in which Rich would draw nothing until the end."""

    def __init__(self, what: str, total: int | None, unit: str, tell: Callable[[str], None]) -> None:
        self._what, self._total, self._unit, self._tell, self._done = what, total, unit, tell, 0
        self._started = self._last_line = time.monotonic()

    def __call__(self, amount: int, total: int | None = None) -> None:
        self._done, self._total = done, total = self._done + amount, total or self._total
        if done == total or (now := time.monotonic()) - self._last_line < SECONDS_BETWEEN_LINES:
            return
        self._last_line, speed = now, done / (now - self._started)
        count = f"{done:,} of {total:,}" if total else f"{done:,}"
        left = f", {timedelta(seconds=round((total - done) / speed))} left" if total and speed else ""
        self._tell(f"{self._what}: {count} {self._unit}, {speed:,.{0 if speed >= 10 else 2}f} {self._unit}/s{left}")


class Listener(logging.Handler):
    """Hands each message to a function, with its level. A warning that comes again is not handed on."""

    def __init__(self, hear: Callable[[int, str], object], level: int = logging.NOTSET) -> None:
        super().__init__(level)
        self._hear, self._warned = hear, set[str]()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.WARNING:
            self._hear(record.levelno, message)
        elif message not in self._warned:
            self._warned.add(message)
            self._hear(record.levelno, message)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gathers the distinct warnings logged in the block, for the run's record."""
    messages: list[str] = []
    # Any handler turns off logging's fallback to standard error, which a notebook relies on.
    fallback = [] if log.hasHandlers() or logging.lastResort is None else [logging.lastResort]
    handlers = [Listener(lambda _, message: messages.append(message), logging.WARNING), *fallback]
    for handler in handlers:
        log.addHandler(handler)
    try:
        yield messages
    finally:
        for handler in handlers:
            log.removeHandler(handler)


@contextmanager
def each_warning_once() -> Iterator[None]:
    seen = set[str]()

    def is_new(record: logging.LogRecord) -> bool:
        before = len(seen)
        seen.add(record.getMessage())
        return record.levelno < logging.WARNING or len(seen) > before

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
