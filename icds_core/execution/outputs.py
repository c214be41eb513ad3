"""Work on a run's output. It may lie on the driver's own disk, where a cluster's nodes cannot reach it."""

import os
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

from icds_core.base.errors import IcdsError, full_disk_named
from icds_core.execution.work import Runner
from icds_core.io.folders import Folder, LocalFolder
from icds_core.io.transactions import require_writable

T = TypeVar("T")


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


def call_in(folder: Folder, runner: Runner, name: str, pairs: int, actions: Sequence[Callable[[], T]]) -> list[T]:
    """As `Runner.call`. The driver does what went to a worker that cannot use the folder."""
    if not runner.offloads(pairs):
        return [action() for action in actions]
    sign = _Sign(folder, f".seen-{uuid.uuid4().hex}", os.getuid())
    with full_disk_named(folder):
        folder.write(sign.name, b"")
    try:
        answers = runner.call(name, [partial(_if_seen, sign, action) for action in actions], pairs)
    finally:
        with suppress(OSError, IcdsError):
            folder.delete([sign.name])
    return [answer[0] if answer else action() for answer, action in zip(answers, actions, strict=True)]
