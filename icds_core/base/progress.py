"""What a run tells the user while it works. All of it goes to standard error."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any, Protocol

from icds_core.base.errors import counted, printable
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
    tell: Callable[..., None] = _print if shown else log.info
    if not (log.isEnabledFor(logging.INFO) if shown is None else shown):
        yield lambda amount, total=None: None
        return
    started = time.monotonic()
    with _bar(what, total, unit) if sys.stderr.isatty() else _lines(what, total, unit, tell) as advance:
        yield advance
    size = "" if total is None else f"{counted(total, unit.removesuffix('s'))} in "
    tell("%s: %s%.1f s%s", what, size, time.monotonic() - started, f" ({note})" if (note := remark()) else "")


def _print(message: str, *values: object) -> None:
    print(message % values, file=sys.stderr, flush=True)


@cache
def _bars() -> Any:
    """One display, since stages run side by side."""
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.SpinnerColumn(),
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
        rich.TextColumn("{task.fields[pace]}"),
    )
    return rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def _bar(what: str, total: int | None, unit: str) -> Iterator[Advance]:
    from rich.filesize import decimal

    pace = _Pace(total, unit)

    def advance(amount: int, total: int | None = None) -> None:
        speed = pace.after(amount, total)
        bars.update(task, advance=amount, total=total, pace=f"{decimal(pace.done)}, " * (unit == "bytes") + speed)

    with _bars_change:
        bars = _bars()
        bars.start()
        task = bars.add_task(printable(what), total=total, pace="")
    try:
        yield advance
    finally:
        with _bars_change:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()
                _bars.cache_clear()


@contextmanager
def _lines(what: str, expected: int | None, unit: str, tell: Callable[..., None]) -> Iterator[Advance]:
    pace, last_line = _Pace(expected, unit), time.monotonic()

    def advance(amount: int, total: int | None = None) -> None:
        nonlocal last_line
        speed = pace.after(amount, total)
        if pace.done != pace.total and time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            tell("%s: %s%s %s, %s", what, f"{pace.done:,}", f" of {pace.total:,}" if pace.total else "", unit, speed)

    yield advance


class _Pace:
    def __init__(self, total: int | None, unit: str) -> None:
        self.done, self.total, self._unit, self._started = 0, total, unit, time.monotonic()

    def after(self, amount: int, total: int | None) -> str:
        """The speed so far, and the time left at that speed."""
        self.done, self.total = self.done + amount, total or self.total
        speed = self.done / max(time.monotonic() - self._started, 1e-9)
        left = f", {timedelta(seconds=round((self.total - self.done) / speed))} left" if self.total and speed else ""
        return f"{speed:,.{0 if speed >= 10 else 2}f} {self._unit}/s{left}"


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gathers the distinct warnings logged in the block, for the run's record."""
    messages: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.getMessage() not in messages:
                messages.append(record.getMessage())

    # Any handler turns off logging's fallback to standard error, which a notebook relies on.
    fallback = [] if log.hasHandlers() or logging.lastResort is None else [logging.lastResort]
    handlers = [Collector(logging.WARNING), *fallback]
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
