"""Printing: results on standard output, everything else on standard error."""

import logging
import os
import shutil
import sys
from typing import TYPE_CHECKING

from icds_core.base.errors import printable
from icds_core.base.progress import log

if TYPE_CHECKING:
    from icds_core.base.text_table import TextTable


class _LogLines(logging.Handler):
    """Shows each warning once, and finds standard error anew each time, since a progress bar redirects it."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.WARNING:
            print(message, file=sys.stderr, flush=True)
        elif message not in self._shown:
            self._shown.add(message)
            print(f"Warning: {message}", file=sys.stderr, flush=True)


def show_log() -> None:
    log.handlers = [_LogLines()]
    log.setLevel(logging.INFO)
    log.propagate = False


def print_lines(*lines: str) -> None:
    """For whatever may hold a user's text."""
    print(*map(printable, lines), sep="\n")


def print_data(text: str) -> None:
    """CSV or JSON: exactly as it is, unless it goes to a terminal."""
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)


def print_table(table: "TextTable") -> None:
    """On a narrow terminal the least needed columns are left out. No name or figure is ever cut."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    bold, plain = ("\x1b[1m", "\x1b[0m") if room and not os.environ.get("NO_COLOR") else ("", "")
    if table.title:
        print(f"{bold}{printable(table.title)}{plain}")
    print_lines(*table.lines(room), *table.notes, "")
