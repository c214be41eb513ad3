"""Changing this process's surroundings for a while."""

import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def keep_off_proxies(*hosts: str) -> None:
    """Our processes talk to each other on loopback or within a cluster, which a user's proxy cannot reach."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if listed != "*":
        direct = dict.fromkeys(filter(None, [*listed.split(","), "127.0.0.1", "localhost", *hosts]))
        os.environ.update(dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(direct)))


@contextmanager
def own_sigterm_kept() -> Iterator[None]:
    """The handler that Ray installs kills its processes under our feet."""
    handler = signal.getsignal(signal.SIGTERM)
    yield
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)
