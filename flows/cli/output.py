"""Printing: results on standard output, everything else on standard error."""

import logging
import sys
from typing import TYPE_CHECKING

from icds_core.progress import log

if TYPE_CHECKING:
    from icds_core.results.text_table import TextTable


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


def print_table(table: "TextTable") -> None:
    """A narrow terminal folds the cells, and never cuts a figure short. A file or pipe gets whole lines."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 1000)
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, name in enumerate(table.columns):
        cells = [row[place] for row in table.rows]
        numeric = any(cells) and all(cell.strip("-*0123456789.,") in ("", "null") for cell in cells)
        grid.add_column(Text(name), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold")
    for row in table.rows:
        grid.add_row(*map(Text, row))
    console.print(Text(table.title, "bold"))
    console.print(grid)
    for note in table.notes:
        console.print(Text(note, "dim"), soft_wrap=True)
    console.print()
