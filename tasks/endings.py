"""How each run on this machine ended, kept on disk until Prefect's server has been told.

A run cannot always tell it: it may be killed, outlive the server, or be refused before any server has started.
This imports no Prefect, so that bad input is still reported at once.
"""

import fcntl
import re
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel, Field, ValidationError

from icds_core.base.errors import reason_of
from icds_core.base.folders import home
from icds_core.base.privacy import shareable
from icds_core.base.text_table import TextTable
from icds_core.reports.formats import as_markdown

_SECONDS_KEPT = 30 * 86_400  # of an ending that is for another server than the one in use

_held: dict[uuid.UUID | None, IO[str]] = {}  # a note stays locked for as long as its process lives


class Ending(BaseModel):
    """Until the run says otherwise, it is that of a killed one."""

    flow: str
    subject: str
    id: uuid.UUID | None = None  # Prefect's, if the run got so far
    began: datetime = Field(default_factory=lambda: datetime.now(UTC))
    state: str = "CRASHED"
    message: str = "Its process was killed. Its finished work is kept."
    cards: list[dict[str, Any]] = []  # the artifacts that the server lacks, the foremost first

    def add(self, kind: str, tables: Iterable[TextTable], summary: str = "") -> None:
        """Under one key for each kind and subject, so that the dashboard keeps their history."""
        key = re.sub(r"[^a-z0-9]+", "-", f"{kind} {self.subject}".lower()).strip("-")
        narrow = (table.without(*table.expendable) for table in tables)  # as the page is
        text = "\n\n".join(as_markdown(table, section=True, clean=shareable) for table in narrow)
        heading = TextTable("", [], [], [f"{kind}: {summary or self.subject}"])
        description = as_markdown(heading, section=True, clean=shareable)
        self.cards.append({"key": key, "description": description, "data": text or description})

    def fail(self, error: Exception) -> None:
        self.state, self.message = "FAILED", shareable(reason_of(error))
        lines = self.message.splitlines()
        self.add("Failures", [TextTable("Failures", [], [], lines)], " ".join(lines[:1]))
        self.cards.insert(0, self.cards.pop())

    def save(self) -> None:
        """A disk that is full, or has no locks, costs only the note."""
        with suppress(OSError):
            if self.id not in _held:
                _folder().mkdir(parents=True, exist_ok=True)
                stream: IO[str] = (_folder() / f"{uuid.uuid4().hex}.json").open("w", encoding="utf-8")
                fcntl.flock(stream, fcntl.LOCK_EX)
                _held[self.id] = stream
            (stream := _held[self.id]).seek(0)
            stream.write(self.model_dump_json())
            stream.truncate()
            if self.id is None:
                _held.pop(None).close()


def _folder() -> Path:
    return home() / "prefect" / "endings"


def has_begun() -> bool:
    """Whether a flow has run in this process, and so has a record of its own."""
    return bool(_held)


def hand_over(tell: Callable[[Ending], bool]) -> None:
    """Offers the ending of each run whose process is gone, and removes those that `tell` takes."""
    for file in _folder().glob("*.json"):
        with suppress(OSError, ValidationError), file.open("r+", encoding="utf-8") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            age = time.time() - file.stat().st_mtime  # fails if another process has just told it
            if tell(Ending.model_validate_json(stream.read())) or age > _SECONDS_KEPT:
                file.unlink()
