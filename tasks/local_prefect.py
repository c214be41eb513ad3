"""Prefect with no set-up: a server on loopback, whose database lives under ICDS_HOME."""

import os
import secrets
import socket
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from icds_core.base.errors import IcdsError, describe
from icds_core.base.folders import home
from icds_core.base.progress import log, progress
from tasks.local_ray import environment, keep_off_proxies

STARTUP_SECONDS = 180  # Prefect's own 20 is barely enough on two cores


def _folder() -> Path:
    return home() / "prefect"


def configure_prefect() -> None:
    """Prefect reads these when it is imported, so this comes first."""
    os.environ.update({"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"})
    os.environ["PREFECT_HOME"] = str(_folder())
    os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
    # The dashboard gets every log line and traceback; the terminal gets our own messages.
    for handler in ("CONSOLE", "DEBUG"):
        os.environ.setdefault(f"PREFECT_LOGGING_HANDLERS_{handler}_LEVEL", "CRITICAL")
    _folder().mkdir(parents=True, exist_ok=True)
    keep_off_proxies()


def known_server() -> str | None:
    """The API at PREFECT_API_URL, or that of a running `icds dashboard`."""
    if url := os.environ.get("PREFECT_API_URL"):
        return url
    with suppress(Timeout), FileLock(_folder() / "dashboard.lock", timeout=0):
        return None
    with suppress(FileNotFoundError):
        return (_folder() / "dashboard.url").read_text() or None
    return None


def _warn_of_profile() -> None:
    """`prefect cloud login` writes to Prefect's own home, which is not ours."""
    with suppress(OSError, ValueError, KeyError):
        written = tomllib.loads((Path.home() / ".prefect/profiles.toml").read_text("utf-8"))
        log.warning(
            "Your Prefect profile names %s, but ICDS reads no profiles. "
            "To report there, set PREFECT_API_URL, and for Prefect Cloud also PREFECT_API_KEY.",
            written["profiles"][written["active"]]["PREFECT_API_URL"],
        )


@contextmanager
def prefect_server() -> Iterator[None]:
    """A known server, which must answer, or else a temporary one. Import Prefect only within the block."""
    configure_prefect()
    with ExitStack() as stack:
        with progress("Starting Prefect", None, "servers"):
            if url := known_server():
                stack.enter_context(_client_of(url))
                _require_answer(url)
            else:
                _warn_of_profile()
                # It keeps other users of the machine out.
                stack.enter_context(environment({"PREFECT_SERVER_API_AUTH_STRING": f"icds:{secrets.token_hex(16)}"}))
                stack.enter_context(_own_server(0, temporary=True))
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        from tasks.dashboard import server_answers, settle, watch_for_silent_runs

        watch_for_silent_runs()
        settle(with_refused=False)
        try:
            yield
        finally:
            if server_answers():  # logs and steps travel in the background, and must arrive before it stops
                APILogWorker.drain_all(timeout=10)
                EventsWorker.drain_all(timeout=10)


def record_refusal(flow: str, subject: str, error: Exception) -> None:
    """A run that failed before its flow began, as on bad input. No server is started for it."""
    from tasks.endings import Ending, has_begun

    if has_begun():
        return
    (ending := Ending(flow=flow, subject=subject)).fail(error)
    if not (url := os.environ.get("PREFECT_API_URL")):
        ending.save()
        return
    configure_prefect()
    with suppress(httpx.HTTPError), _client_of(url):  # the first error is the one to report
        from tasks.dashboard import tell

        tell(ending)


@contextmanager
def dashboard(port: int) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
    """The whole server, with its pages and its scheduler. Local runs report to it while it lasts."""
    lock, note = FileLock(_folder() / "dashboard.lock", timeout=2), _folder() / "dashboard.url"
    try:
        lock.acquire()
    except Timeout:
        where = f", at {note.read_text().removesuffix('/api')}" if note.exists() else ""
        raise IcdsError(f"The dashboard is running already{where}.") from None
    with ExitStack() as stack:
        stack.callback(lock.release)
        note.unlink(missing_ok=True)
        with progress("Starting Prefect", None, "servers"):
            address, process = stack.enter_context(_own_server(port, temporary=False))
        from tasks.dashboard import settling

        stack.enter_context(settling(with_refused=True))
        note.write_text(f"{address}/api")
        stack.callback(note.unlink)
        yield address, process


@contextmanager
def _own_server(port: int, *, temporary: bool) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
    try:
        listening = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise IcdsError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Choose another --port."
        ) from None
    address, log_file = f"http://127.0.0.1:{listening.getsockname()[1]}", _folder() / "server.log"
    settings = {
        "PREFECT_API_URL": f"{address}/api",
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": address,  # or any page in the user's browser could start runs
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(_folder() / "pages"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_ENABLED": str(not temporary),
    }
    script, kind = Path(__file__).with_name("prefect_process.py"), "temporary" if temporary else "whole"
    with ExitStack() as stack:
        if password := os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
            stack.enter_context(environment({"PREFECT_API_AUTH_STRING": password}))
        with FileLock(_folder() / "start.lock"):  # two servers must not create the database at once
            with listening, log_file.open("wb") as errors:
                process = subprocess.Popen(
                    [sys.executable, "-P", script, str(listening.fileno()), kind],
                    env=os.environ | settings,
                    stdin=subprocess.PIPE,
                    stdout=errors,
                    stderr=errors,
                    pass_fds=[listening.fileno()],
                    start_new_session=True,  # Ctrl-C must leave it time to record that the run was stopped
                )
            stack.enter_context(process)  # closing its input ends it
            stack.enter_context(_client_of(f"{address}/api"))
            try:
                httpx.get(f"{address}/api/health", timeout=STARTUP_SECONDS).raise_for_status()
            except httpx.HTTPError as error:
                raise IcdsError(
                    f"Prefect's server did not start; {log_file} says why. `icds score` works without it."
                ) from error
        yield address, process


@contextmanager
def _client_of(url: str) -> Iterator[None]:
    with environment({"PREFECT_API_URL": url}):
        from prefect.settings import temporary_settings

        with temporary_settings({"api.url": url, "api.auth_string": os.environ.get("PREFECT_API_AUTH_STRING")}):
            yield


def _require_answer(url: str) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise IcdsError(f"The Prefect server at {url} does not answer: {describe(error)}")
        try:
            client.read_flows(limit=1)
        except Exception as error:
            raise IcdsError(
                f"The Prefect server at {url} refuses this run ({describe(error)}). "
                "If it has a password, put it in PREFECT_API_AUTH_STRING. Prefect Cloud takes PREFECT_API_KEY."
            ) from error
