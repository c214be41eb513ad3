"""Single files that ICDS writes among the user's own. The store remembers them, so that no other is replaced."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from icds_core.base.errors import IcdsError
from icds_core.base.hashing import digest
from icds_core.cache import open_store
from icds_core.io.addresses import address_of, place_name
from icds_core.io.checksums import checksum
from icds_core.io.objects import remote_files

STAGE = "written"


def _content_key(file: Path) -> str | None:
    """None where there is nothing to lose."""
    if address := address_of(file):
        return next((each.checksum for each in remote_files(address) if str(each) == address), None)
    if file.is_symlink() or file.is_dir():
        return digest(None)
    return checksum(file) if file.exists() and file.stat().st_size else None


def require_ours(*files: Path) -> None:
    for file in files:
        if (key := _content_key(file)) and open_store().get(STAGE, key) is None:
            raise IcdsError(
                f"{place_name(file)} would be lost: the store does not show that ICDS wrote it as it is now. "
                "Choose another name, or remove it."
            )


@contextmanager
def replacing(*files: Path) -> Iterator[None]:
    """For a block that writes these files."""
    require_ours(*files)
    yield
    for key in filter(None, map(_content_key, files)):
        with open_store().put(STAGE, key):
            pass
