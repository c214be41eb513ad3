"""Writing a file or folder that others see whole or not at all."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from icds_core.base.errors import IcdsError, full_disk_named
from icds_core.io.addresses import address_from, address_of


@contextmanager
def written_aside(target: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or folder, which becomes `target` only if the block succeeds."""
    if address := address_from(str(target), Path()):
        raise IcdsError(f"This command writes to a disk, and not to an address such as {address}.")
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


@contextmanager
def folder_replaced(target: Path, listing: str) -> Iterator[Path]:
    """Yields an empty folder, which becomes `target` if the block succeeds. The block writes the JSON file `listing`.

    An earlier folder is replaced only if it holds nothing but the `contents` that its own `listing` names.
    """
    if target.exists():
        try:
            ours = {*json.loads((target / listing).read_bytes())["contents"], listing}
        except (OSError, ValueError, KeyError, TypeError):
            ours = set()
        found = {file.relative_to(target) for file in target.rglob("*") if file.is_file()}
        if not target.is_dir() or any(
            file.as_posix() not in ours and "__pycache__" not in file.parts for file in found
        ):
            raise IcdsError(f"{target} holds other files, which would be lost. Choose another folder.")
        if target.resolve() == Path.cwd():
            raise IcdsError("The working folder cannot be replaced. Name a folder inside it.")
    earlier = target.resolve().with_name(f".{uuid.uuid4().hex}.earlier")
    with full_disk_named(target), written_aside(target if address_of(target) else target.resolve()) as scratch:
        scratch.mkdir()
        yield scratch
        if target.exists():
            target.resolve().rename(earlier)
    shutil.rmtree(earlier, ignore_errors=True)
