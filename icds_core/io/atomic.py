"""Writing a file or folder that others see whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from icds_core.base.errors import IcdsError
from icds_core.io.addresses import address_from


def require_disk(target: Path) -> None:
    if address := address_from(str(target), Path()):
        raise IcdsError(f"This command writes to a disk, and not to an address such as {address}.")


@contextmanager
def written_aside(target: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or folder, which becomes `target` only if the block succeeds."""
    require_disk(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        try:
            scratch.replace(target)
        except OSError:
            if not (scratch.is_dir() and target.is_dir()):  # else another process made the same folder first
                raise
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        else:
            scratch.unlink(missing_ok=True)
