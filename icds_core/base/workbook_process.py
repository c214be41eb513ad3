"""The process that reads a workbook: it prints each row that holds anything, as a line of JSON.

The library lays a sheet out as one rectangle, and aborts if that does not fit. So it runs apart, with bounded memory.
"""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

MEMORY_BYTES = 800 * 2**20
_CELLS_AT_A_TIME = 100_000
_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}


def _limit_memory() -> None:
    import psutil

    # Where the system sets no such limit, an abort still ends only this process.
    with suppress(ImportError, ValueError):
        import resource

        limit = psutil.Process().memory_info().vms + MEMORY_BYTES
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    """A formula's error is given as a spreadsheet shows it. The library would leave the cell blank."""
    batch, errors = sheet.to_arrow_with_errors()
    shown: dict[int, dict[int, str]] = {}
    for error in errors.errors if errors else ():
        kind = found[1] if (found := re.search(r"Error\((\w+)\)", error.detail)) else "Value"
        shown.setdefault(error.position[0], {})[error.position[1]] = _ERRORS.get(kind, f"#{kind.upper()}!")
    step = max(1, _CELLS_AT_A_TIME // max(batch.num_columns, 1))
    for start in range(0, batch.num_rows, step):
        columns = (column.to_pylist() for column in batch.slice(start, step).columns)
        for number, cells in enumerate(zip(*columns, strict=True), start):
            if any(cells) or number in shown:
                yield number + 1, [shown.get(number, {}).get(at, cell or "") for at, cell in enumerate(cells)]


def main(path: str, wanted: str | None = None) -> None:
    import fastexcel
    import pyarrow

    pyarrow.array([""]).to_pylist()  # its allocator reserves addresses when first used
    _limit_memory()
    try:
        book = fastexcel.read_excel(Path(path).read_bytes())
        if wanted not in (None, *book.sheet_names):
            print(json.dumps({"error": f"has no sheet '{wanted}'. It has: {', '.join(book.sheet_names)}."}))
        for name in (name for name in book.sheet_names if wanted in (None, name)):
            for line, cells in _rows(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")):
                print(json.dumps({"sheet": name, "line": line, "cells": cells}))
    except fastexcel.FastExcelError as error:
        print(json.dumps({"error": f"cannot be read as a workbook: {str(error).strip().splitlines()[0][:300]}"}))


if __name__ == "__main__":
    main(*sys.argv[1:])
