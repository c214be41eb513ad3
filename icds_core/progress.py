"""What a run tells the user while it works. All of it goes to standard error."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from icds_core.errors import counted

log = logging.getLogger("icds")

SECONDS_BETWEEN_LINES = 15


class Advance(Protocol):
    def __call__(self, amount: int, total: int | None = None) -> None:
        """Reports `amount` more done, and the total if it has only now become known."""


@contextmanager
def progress(what: str, total: int | None, unit: str) -> Iterator[Advance]:
    """A bar on a terminal, and a log line now and then anywhere else."""
    if not log.isEnabledFor(logging.INFO):
        yield lambda amount, total=None: None
        return
    started = time.monotonic()
    with (_bar if sys.stderr.isatty() else _lines)(what, total, unit) as advance:
        yield advance
    size = "" if total is None else f"{counted(total, unit.removesuffix('s'))} in "
    log.info("%s: %s%.1f s", what, size, time.monotonic() - started)


@contextmanager
def _bar(what: str, total: int | None, unit: str) -> Iterator[Advance]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.SpinnerColumn(),
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.DownloadColumn() if unit == "bytes" else rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
    )
    with rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(what, total=total)
        yield lambda amount, total=None: bar.update(task, advance=amount, total=total)


@contextmanager
def _lines(what: str, expected: int | None, unit: str) -> Iterator[Advance]:
    done, last_line = 0, time.monotonic()

    def advance(amount: int, total: int | None = None) -> None:
        nonlocal done, last_line
        done, total = done + amount, total or expected
        if done != total and time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info("%s: %s%s %s", what, f"{done:,}", f" of {total:,}" if total else "", unit)

    yield advance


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
