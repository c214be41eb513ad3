"""Printing: results on standard output, everything else on standard error."""

import logging
import os
import shutil
import sys

from icds_core.base.errors import printable
from icds_core.base.progress import log
from icds_core.base.text_table import TextTable, wrapped

WIDTH = 80  # of a run's answer, where it goes to no terminal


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


def print_prose(*paragraphs: str) -> None:
    print_lines(*(line for each in paragraphs for line in wrapped(printable(each), _room(WIDTH))))


def print_table(table: TextTable, width: int | None = None) -> None:
    """It is fitted to the terminal, or else to `width`. No name or figure is ever cut."""
    room = _room(width)
    bold, plain = ("\x1b[1m", "\x1b[0m") if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else ("", "")
    if table.title:
        print(bold + "\n".join(wrapped(printable(table.title), room)) + plain)
    lead = [*wrapped(" ".join(table.lead), room), ""] if table.lead else []
    notes = (line for note in table.notes for line in wrapped(note, room))
    print_lines(*lead, *(table.lines(room) if table.rows or not lead else ()), *notes, "")


def _room(width: int | None) -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else width
