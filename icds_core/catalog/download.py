"""Downloading one address: atomic, checked, retried."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from icds_core.errors import IcdsError, UnavailableError
from icds_core.hashing import checksum, read_checksum
from icds_core.paths import written_aside
from icds_core.progress import Advance, log, progress

T = TypeVar("T")

PAUSES_BETWEEN_TRIES = (1.0, 3.0)
PROBE_SECONDS = 4.0


class TransientError(UnavailableError):
    """A failure that another try may not meet."""


def error_for_status(status: int) -> type[UnavailableError]:
    return TransientError if status >= 500 or status in (408, 429) else UnavailableError


def retried(attempt: Callable[[], T], *, patient: bool) -> T:
    for pause in PAUSES_BETWEEN_TRIES if patient else ():
        try:
            return attempt()
        except TransientError as error:
            log.info("Trying again: %s.", error)
            time.sleep(pause)
    return attempt()


def within_seconds(seconds: float, attempt: Callable[[], T]) -> T:
    """Gives up on a call that hangs. Socket time-outs would not do: they do not cover looking a name up."""
    results: list[T] = []
    errors: list[Exception] = []

    def call() -> None:
        try:
            results.append(attempt())
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    thread.join(seconds)
    if results:
        return results[0]
    raise errors[0] if errors else TransientError(f"no answer within {seconds:.0f} s")


def host_answers(url: str) -> bool:
    """A quick look, so that an optional entry costs seconds on a network that swallows requests."""
    import requests

    try:
        within_seconds(PROBE_SECONDS, lambda: requests.head(url, timeout=PROBE_SECONDS))
    except (requests.RequestException, TransientError):
        return False
    return True


def require_checksum(path: Path, expected: str, what: str, advice: str, *, afresh: bool = True) -> None:
    algorithm, _, value = expected.partition(":")
    actual = (read_checksum if afresh else checksum)(path, algorithm)
    if actual != value:
        raise IcdsError(f"Wrong checksum for {what}: its {algorithm} is {actual}, not {value}. {advice}")


def download(url: str, expected: str, target: Path, *, what: str, patient: bool) -> None:
    with written_aside(target) as scratch:
        retried(lambda: _transfer(url, scratch, what, 60 if patient else PROBE_SECONDS), patient=patient)
        require_checksum(scratch, expected, f"{what} from {url}", "The download was not kept.")


def _transfer(url: str, file: Path, what: str, longest_silence: float) -> None:
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.ERROR)
    host = urlsplit(url).hostname
    try:
        with progress(f"Downloading {what}", None, "bytes") as advance:
            pooch.HTTPDownloader(progressbar=_Bar(advance), timeout=(10, longest_silence), chunk_size=2**18)(
                url, file, None
            )
    except requests.HTTPError as error:
        status = error.response.status_code if error.response is not None else 0
        raise error_for_status(status)(f"{host} answered HTTP {status}") from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise TransientError(f"the transfer from {host} broke off") from error
    except requests.RequestException as error:
        raise TransientError(f"{host} cannot be reached ({type(error).__name__})") from error


class _Bar:
    """The part of tqdm's interface that pooch drives."""

    def __init__(self, advance: Advance) -> None:
        self.total = 0
        self._advance = advance
        self._finished = False

    def update(self, amount: int) -> None:
        if not self._finished:
            self._advance(amount, self.total or None)

    def reset(self) -> None:
        self._finished = True  # pooch now reports the whole size once more

    def close(self) -> None:
        self._finished = True
