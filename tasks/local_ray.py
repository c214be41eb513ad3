"""A private Ray instance that listens on loopback and contacts nothing.

By default Ray listens on every interface, finds its address by routing toward a public one, and asks cloud
metadata addresses where it runs, even with usage statistics off. Each setting here shuts one of those doors.
Import Ray only through `import_ray`, since it reads the first of them when it is imported.
"""

import logging
import os
import secrets
import signal
import site
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from icds_core.base.errors import ClusterError, describe
from icds_core.base.folders import home, written_aside
from icds_core.base.progress import progress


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


# Only jobs and small results pass through the object store; vectors and predictions never do.
OBJECT_STORE_BYTES = 256 * 2**20

# One for the life of the process, since Ray reads it only once. It keeps other users of the machine out.
_TOKEN = secrets.token_hex(32)

ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # binds to 127.0.0.1, on Linux too
NO_REPORTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",  # where "reporting is off" is reported to
}
# By default glibc gives a network's arrays back to the system after each layer, and then has them cleared again.
_MEMORY_KEPT = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20)}


@cache
def _require_first_import() -> None:
    if "ray" in sys.modules and not ON_LOOPBACK.items() <= os.environ.items():
        raise ClusterError("Ray was imported before ICDS could confine it to loopback. Start the run in a new process.")


def import_ray() -> Any:
    _require_first_import()
    os.environ.update(ON_LOOPBACK | NO_REPORTS)
    keep_off_proxies()
    import ray

    return ray


def _environment_of_workers() -> dict[str, str]:
    """A home of Ray's own, where an empty bootstrap file stops the metadata requests. All else stays where it was."""
    private = home() / "ray-home"
    with written_aside(private / "ray_bootstrap_config.yaml") as scratch:
        scratch.write_text("{}\n")
    with written_aside(private / ".aws") as scratch:  # no variable can say where the tokens of AWS's SSO are
        scratch.symlink_to(Path.home() / ".aws")
    return {
        **{name: os.environ.get(name, value) for name, value in _MEMORY_KEPT.items()},
        "HOME": str(private),
        "ICDS_HOME": str(home()),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_MODE": os.environ.get("RAY_AUTH_MODE", "token"),
        "RAY_AUTH_TOKEN": _TOKEN,
    }


@contextmanager
def local_ray(**resources: int) -> Iterator[Any]:
    """Yields the `ray` module, connected to a fresh instance, or to that of an outer block.

    `resources` replace those that Ray finds.
    """
    if (ray := import_ray()).is_initialized():
        yield ray
        return
    try:
        try:
            with (
                progress("Starting Ray", None, "servers"),
                environment(_environment_of_workers()),
                own_sigterm_kept(),
            ):
                ray.init(
                    address="local",
                    include_dashboard=False,
                    object_store_memory=OBJECT_STORE_BYTES,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                    **resources,
                )
        except Exception as error:
            raise ClusterError(f"Ray did not start ({describe(error)}). `icds score` works without it.") from error
        yield ray
    finally:
        ray.shutdown()
