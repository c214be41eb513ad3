"""Faults that the user can mend. Each is shown as one message, with no traceback."""

import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from icds_core.base.privacy import without_secrets

BUSY_STATUSES = (408, 429, 500, 502, 503, 504)  # of HTTP: the request is worth another try
# As the system, NumPy and Polars put it. Polars hides the system's error where it writes Parquet's headers.
_NO_ROOM = r"No space left|Disk quota|File too large|enough free space|requested and \d+ written|thrift: transport"


class IcdsError(Exception):
    """Bad input, or a run that cannot go on. The message names the cause."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))


class UnavailableError(IcdsError):
    """A dataset, model or parser cannot be had. The message says how to supply it."""


class BrokenModelError(IcdsError):
    """A model is at hand, but cannot be loaded. A run goes on with its other models."""


class ImpossibleError(Exception):
    """These settings cannot go together. The message says why."""


class InfrastructureError(IcdsError):
    """The storage or the cluster has failed, so no other model would fare better."""


class StorageError(InfrastructureError):
    """A disk or a bucket cannot be read or written."""


class LostConnectionError(StorageError):
    """A fault that may pass, so the work is worth another try."""


class ClusterError(InfrastructureError):
    """The cluster cannot be reached, or cannot do the work."""


@contextmanager
def full_disk_named(place: object) -> Iterator[None]:
    """Each library reports a full disk in its own way, and none says which disk."""
    try:
        yield
    except Exception as error:
        if not (getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or re.search(_NO_ROOM, str(error))):
            raise
        raise StorageError(
            f"There is no room left on the disk of {place}. Finished work is kept: make room, and run it again."
        ) from error


def unknown_name(kind: str, name: object, valid: Iterable[str], hint: str = "") -> IcdsError:
    """The error for a mistyped name, offering the nearest valid one."""
    names = sorted(valid)
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    advice = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
    return IcdsError(f"Unknown {kind} '{name}'. {advice if names else 'There is none.'} {hint}".strip())


def describe(error: BaseException) -> str:
    """A library's exception as one short line."""
    lines = without_secrets(str(error)).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:300]}" if lines else type(error).__name__


def reason_of(error: BaseException) -> str:
    return str(error) if isinstance(error, IcdsError) else describe(error)


def excerpt(text: str, width: int = 60) -> str:
    return repr(text if len(text) <= width else text[:width] + "…")


def printable(text: str) -> str:
    """With control characters, other than line ends, written out. A terminal would obey them."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda found: ascii(found[0])[1:-1], text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def as_broken_model() -> Iterator[None]:
    try:
        yield
    except IcdsError as error:
        raise BrokenModelError(str(error)) from error
