"""Prefect with no set-up: a temporary server on loopback, whose database lives under ICDS_HOME."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock

from icds_core.errors import IcdsError, describe
from icds_core.paths import home
from icds_core.progress import progress
from tasks.environment import keep_loopback_off_proxies

STARTUP_SECONDS = 180  # Prefect's own 20 is barely enough on two cores


def configure_prefect() -> None:
    """Prefect reads these when it is imported, so this comes first."""
    os.environ.update({"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"})
    os.environ["PREFECT_HOME"] = str(home() / "prefect")
    os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
    # The dashboard gets every log line and traceback; the terminal gets our own messages.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    (home() / "prefect").mkdir(parents=True, exist_ok=True)
    keep_loopback_off_proxies()


@contextmanager
def prefect_server() -> Iterator[None]:
    """The server at PREFECT_API_URL, which must answer, or else a temporary one."""
    with ExitStack() as stack:
        with progress("Starting Prefect", None, "servers"):
            if url := os.environ.get("PREFECT_API_URL"):
                _require_answer(url)
            else:
                _start_temporary(stack)
        try:
            yield
        finally:
            _flush_to_server()


def _require_answer(url: str) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise IcdsError(f"The Prefect server at PREFECT_API_URL ({url}) does not answer: {describe(error)}")


def _start_temporary(stack: ExitStack) -> None:
    from prefect.server.api.server import SubprocessASGIServer
    from prefect.settings import PREFECT_API_URL, temporary_settings

    server = SubprocessASGIServer()
    stack.callback(server.stop)
    try:
        with FileLock(home() / "prefect" / "start.lock"):  # two servers must not create the database at once
            server.start(STARTUP_SECONDS)
    except Exception as error:
        raise IcdsError(
            f"Prefect's server did not start ({describe(error)}). `icds score` works without it."
        ) from error
    stack.enter_context(temporary_settings({PREFECT_API_URL: server.api_url}))


def _flush_to_server() -> None:
    """Logs and task states travel in the background, and must arrive before the server stops."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)
