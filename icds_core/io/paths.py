"""The paths that users write."""

import os
import re
from contextlib import suppress
from pathlib import Path

from icds_core.base.errors import IcdsError
from icds_core.base.privacy import without_home
from icds_core.io.addresses import address_from
from icds_core.io.buckets import Bucket
from icds_core.io.copies import copy_path


def anchored(name: str, base: Path) -> Path:
    """A path that the user wrote, read from the folder of the file that it was written in.

    For an s3:// address it is that of this machine's copy, which `Finder.path` brings up to date.
    """
    if address := address_from(name, base):
        return copy_path(Bucket.at(address))
    return (base / os.path.expanduser(name)).absolute()  # noqa: PTH111 (Path.expanduser fails on Excel's ~$name)


def exists(name: str, base: Path) -> bool:
    """For any text. In a bucket, it goes by this machine's copy."""
    with suppress(IcdsError):
        return os.path.exists(anchored(name, base))  # noqa: PTH110 (Path.exists fails on a long text)
    return False


def path_label(name: str, base: Path) -> str:
    """What result tables call a file: its path from the working folder, so `a/vectors.bin` is not `b/vectors.bin`."""
    if address := address_from(name, base):
        return address
    full = os.path.normpath(anchored(name, base))
    passes_home = without_home(full) != full and without_home(str(Path.cwd())) == str(Path.cwd())
    return without_home(full if passes_home else min(os.path.relpath(full), full, key=len))


def companions(path: Path) -> list[Path]:
    """The arrays that gensim saves beside a large model."""
    beside = (file for file in path.parent.iterdir() if file.name.startswith(path.name + "."))
    return sorted(file for file in beside if file.suffix in (".npy", ".npz"))


def looks_like_path(name: str) -> bool:
    return "/" in name or re.search(r"\.[A-Za-z]\w*$", name) is not None
