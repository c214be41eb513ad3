"""What a run shows in Prefect's dashboard: its log, its progress, its tables, and that it has gone silent."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import httpx
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.events.schemas.events import ResourceSpecification
from prefect.exceptions import MissingContextError
from prefect.logging import get_run_logger

from icds_core.base.errors import describe
from icds_core.base.executor import Job
from icds_core.base.privacy import shareable, without_home
from icds_core.base.progress import Advance, Listener, log
from icds_core.base.text_table import TextTable
from icds_core.reports.formats import as_markdown

SECONDS_BETWEEN_UPDATES = 2
SECONDS_BETWEEN_TRIES = 600
AUTOMATION = "icds-silent-runs"
SILENCE = timedelta(minutes=10)  # a run sends a heartbeat every three
_HEARTBEAT = "prefect.flow-run.heartbeat"

_silent_until = 0.0


def _to_run_log(level: int, message: str) -> None:
    with suppress(MissingContextError):  # from a thread that belongs to no task
        get_run_logger().log(level, "%s", without_home(message))


@contextmanager
def logged_to_prefect() -> Iterator[None]:
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler := Listener(_to_run_log))
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _if_it_answers(request: Callable[..., Any], *given: Any, **named: Any) -> Any:
    """Days of work must not end because the dashboard was closed."""
    global _silent_until
    if time.monotonic() >= _silent_until:
        try:
            return request(*given, **named)
        except httpx.HTTPError:
            log.warning("Prefect's server does not answer. The run goes on, but the dashboard will lack some of it.")
            _silent_until = time.monotonic() + SECONDS_BETWEEN_TRIES
    return None


def with_progress_artifact(advance: Advance, job: Job, size: int) -> Advance:
    artifact = _if_it_answers(create_progress_artifact, 0.0, description=job.name)
    done, updated = 0, 0.0

    def both(amount: int, total: int | None = None) -> None:
        nonlocal done, updated
        advance(amount, total)
        done += amount
        if artifact and (done == size or time.monotonic() - updated >= SECONDS_BETWEEN_UPDATES):
            text = f"{job.name}: {done:,} of {size:,} {job.unit}"
            _if_it_answers(update_progress_artifact, artifact, 100 * done / max(size, 1), description=text)
            updated = time.monotonic()

    return both


def publish_tables(kind: str, subject: str, tables: Iterable[TextTable]) -> None:
    """Under one key for each kind and subject, so that the dashboard keeps their history."""
    key = re.sub(r"[^a-z0-9]+", "-", f"{kind} {subject}".lower()).strip("-")
    narrow = (table.without(*table.expendable) for table in tables)  # as the page is
    text = "\n\n".join(as_markdown(table, section=True, clean=shareable) for table in narrow)
    _if_it_answers(create_markdown_artifact, text, key=key, description=f"{kind}: {subject}")


def watch_for_silent_runs() -> None:
    """An automation of that name is left as it is, so its owner can change it or turn it off."""
    ours = ResourceSpecification({"prefect.resource.role": "flow", "prefect.resource.name": "icds-*"})
    trigger = EventTrigger(
        match_related=ours,
        after={_HEARTBEAT},
        expect={_HEARTBEAT, *(f"prefect.flow-run.{end}" for end in ("Completed", "Failed", "Cancelled", "Crashed"))},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        within=SILENCE,
    )
    message = "It went silent. Its finished work is kept."
    crash = ChangeFlowRunState(name=None, state=StateType.CRASHED, message=message, force=False)
    description = "Marks a run of ICDS as crashed when its heartbeats stop."
    try:
        with get_client(sync_client=True) as client:
            if not client.read_automations_by_name(AUTOMATION):
                client.create_automation(
                    AutomationCore(name=AUTOMATION, description=description, trigger=trigger, actions=[crash])
                )
    except Exception as error:
        log.warning("Prefect refused an automation (%s), so a killed run would stay Running there.", describe(error))
