"""What a run shows in Prefect's dashboard: its log, its progress, its cards, and how it ended.

Days of work must not end because the dashboard was closed, so all of it waits on `server_answers`.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from datetime import timedelta
from typing import Any
from uuid import UUID

import httpx
from prefect import Flow, State
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import ArtifactCreate, LogCreate
from prefect.client.schemas.filters import ArtifactFilter, FlowFilter, FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.events.schemas.events import ResourceSpecification
from prefect.exceptions import MissingContextError, ObjectNotFound
from prefect.logging import get_run_logger
from prefect.settings import get_current_settings
from prefect.states import Scheduled

from icds_core.base.errors import describe
from icds_core.base.executor import Job
from icds_core.base.privacy import without_home
from icds_core.base.progress import Advance, Listener, log
from tasks.endings import Ending, hand_over

SECONDS_BETWEEN_UPDATES = 2
SECONDS_BETWEEN_TRIES = 60
SECONDS_BETWEEN_LOOKS = 5
AUTOMATION = "icds-silent-runs"
SILENCE = timedelta(minutes=10)  # a run sends a heartbeat every three
_HEARTBEAT = "prefect.flow-run.heartbeat"
_MOST_DRAWS = 30
_OPEN_STEPS = TaskRunFilter.model_validate({"state": {"type": {"any_": ["PENDING", "RUNNING"]}}})

_missed_at: float | None = None
_usual_retries = get_current_settings().client.max_retries


def server_answers() -> bool:
    """While it does not, Prefect repeats no request, each of which would hold the run up for a minute."""
    global _missed_at
    if _missed_at is None or time.monotonic() - _missed_at >= SECONDS_BETWEEN_TRIES:
        (settings := get_current_settings().client).max_retries = 0
        with get_client(sync_client=True) as client:
            is_gone = client.api_healthcheck() is not None
        was_gone, _missed_at = _missed_at is not None, time.monotonic() if is_gone else None
        if not is_gone:
            settings.max_retries = _usual_retries
        elif not was_gone:
            log.warning("Prefect's server does not answer. The run goes on, and the dashboard gets its end later.")
    return _missed_at is None


def if_it_answers(request: Callable[..., Any], *given: Any, **named: Any) -> Any:
    with suppress(httpx.HTTPError, ObjectNotFound):
        return request(*given, **named) if server_answers() else None
    return None


def _to_run_log(level: int, message: str) -> None:
    if _missed_at is None:
        with suppress(MissingContextError):  # from a thread that belongs to no task
            get_run_logger().log(level, "%s", without_home(message))


@contextmanager
def logged_to_prefect() -> Iterator[None]:
    logging.raiseExceptions = False  # or Prefect prints an error for each batch of lines that it cannot send
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler := Listener(_to_run_log))
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def progress_card(advance: Advance, job: Job, size: int) -> Iterator[Advance]:
    """It goes when the job ends, or a finished run's answer would be lost among full bars."""
    card = if_it_answers(create_progress_artifact, 0.0, description=job.name)
    done, updated = 0, 0.0

    def both(amount: int, total: int | None = None) -> None:
        nonlocal done, updated
        advance(amount, total)
        done += amount
        if card and done < size and time.monotonic() - updated >= SECONDS_BETWEEN_UPDATES:
            text = f"{job.name}: {done:,} of {size:,} {job.unit}"
            if_it_answers(update_progress_artifact, card, 100 * done / size, description=text)
            updated = time.monotonic()

    try:
        yield both
    finally:
        if card:
            with get_client(sync_client=True) as client:
                if_it_answers(client.delete_artifact, card)


def post_cards(ending: Ending) -> None:
    """The dashboard sorts them by ids that the server draws at random, so they are drawn until the first leads."""
    cards = [ArtifactCreate(**card, type="markdown", flow_run_id=ending.id) for card in reversed(ending.cards)]
    with get_client(sync_client=True) as client:
        bars = ArtifactFilter.model_validate({"flow_run_id": {"any_": [ending.id]}, "type": {"any_": ["progress"]}})
        for bar in client.read_artifacts(artifact_filter=bars):  # of jobs that ended while the server was down
            client.delete_artifact(bar.id)
        ids = [client.create_artifact(card).id for card in cards]
        for _ in range(_MOST_DRAWS):
            if not ids or ids[-1] == max(ids):
                break
            for at in (ids.index(max(ids)), -1):
                client.delete_artifact(ids[at])
                ids[at] = client.create_artifact(cards[at]).id
    ending.cards = []


def tell(ending: Ending) -> bool:
    """Gives the server what it lacks of a run that is over. False if the run is another server's."""
    with suppress(ObjectNotFound, httpx.HTTPStatusError), get_client(sync_client=True) as client:
        if ending.id:
            run = client.read_flow_run(ending.id)
        else:
            due: State[Any] = Scheduled(scheduled_time=ending.began)
            run = client.create_flow_run(Flow(lambda: None, name=ending.flow), ending.subject, state=due)
            line = {"name": log.name, "level": logging.ERROR, "message": ending.message, "timestamp": ending.began}
            client.create_logs([LogCreate.model_validate(line | {"flow_run_id": run.id})])
        is_open = not ending.id or run.state_type in (StateType.RUNNING, StateType.CRASHED)
        ending.id, kind = run.id, StateType(ending.state)
        post_cards(ending)
        if is_open and run.state_type != kind:
            _end_steps(client, run.id, kind)
            client.set_flow_run_state(run.id, State(type=kind, message=ending.message), force=True)
        return True
    return False


def settle(*, with_refused: bool) -> None:
    """Ends what this machine's runs have left open. Those that were refused are only for its own dashboard."""
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        hand_over(lambda ending: bool(ending.id or with_refused) and tell(ending))
        # Prefect itself marks a silent run as crashed, from whatever machine, but leaves its steps running.
        ours = FlowFilter.model_validate({"name": {"like_": "icds-"}})
        crashed = FlowRunFilter.model_validate({"state": {"type": {"any_": ["CRASHED"]}}})
        for run in client.read_flow_runs(flow_filter=ours, flow_run_filter=crashed, task_run_filter=_OPEN_STEPS):
            _end_steps(client, run.id, StateType.CRASHED)


@contextmanager
def settling(*, with_refused: bool) -> Iterator[None]:
    """Now and every few seconds, for a command that stays."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(SECONDS_BETWEEN_LOOKS):
            settle(with_refused=with_refused)

    settle(with_refused=with_refused)
    threading.Thread(target=copy_context().run, args=[watch], daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _end_steps(client: SyncPrefectClient, run: UUID, kind: StateType) -> None:
    its_own = FlowRunFilter.model_validate({"id": {"any_": [run]}})
    for step in client.read_task_runs(flow_run_filter=its_own, task_run_filter=_OPEN_STEPS):
        client.set_task_run_state(step.id, State(type=kind, message="It ended with its run."), force=True)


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
