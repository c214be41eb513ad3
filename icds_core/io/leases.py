"""A lock for storage that has none: each holder keeps a marker fresh, and gives way to any rival's.

It needs only that a listing shows what was just written. Ages go by the server's clock.
"""

import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from icds_core.base.errors import StorageError
from icds_core.base.progress import log
from icds_core.io.folders import BusyError, Folder, StillHeld

LAPSES_AFTER_SECONDS = 60.0


@contextmanager
def lease(folder: Folder, name: str, *, shared: bool, wait: bool) -> Iterator[StillHeld]:
    marker, told = f"{name}/{'shared' if shared else 'sole'}-{uuid.uuid4().hex}", False
    try:
        while _has_rival(folder, name, marker, shared):
            folder.delete([marker])
            if not wait:
                raise BusyError(f"{folder} is in use.")
            if not told:
                log.info("Waiting for another run that is using %s.", folder)
                told = True
            time.sleep(random.uniform(0.2, 2))
        with _renewed(folder, marker) as still_held:
            yield still_held
    finally:
        with suppress(StorageError):  # it lapses
            folder.delete([marker])


def _has_rival(folder: Folder, name: str, marker: str, shared: bool) -> bool:
    folder.write(marker, b"held")
    times = {each.name: each.modified for each in folder.files(name)}
    if marker not in times:
        raise StorageError(f"{folder} does not list a file that was just written, so runs cannot share it safely.")
    now = times.pop(marker)
    lapsed = {other for other, renewed in times.items() if now - renewed > LAPSES_AFTER_SECONDS}
    folder.delete(lapsed)
    return any(not (shared and "/shared-" in other) for other in times.keys() - lapsed)


@contextmanager
def _renewed(folder: Folder, marker: str) -> Iterator[StillHeld]:
    released, renewed, longest_gap = threading.Event(), time.time(), 0.0  # the wall clock runs on in a laptop's sleep

    def renew() -> None:
        nonlocal renewed, longest_gap
        while not released.wait(LAPSES_AFTER_SECONDS / 6):
            with suppress(StorageError):
                started = time.time()
                folder.write(marker, b"held")
                renewed, longest_gap = started, max(longest_gap, time.time() - renewed)

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield lambda: max(longest_gap, time.time() - renewed) < LAPSES_AFTER_SECONDS * 3 / 4
    finally:
        released.set()
        thread.join()
