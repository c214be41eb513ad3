"""A run that is killed outright cannot tell Prefect so. An automation on the server notices that it has gone silent."""

from datetime import timedelta

from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.events.schemas.events import ResourceSpecification

from icds_core.base.errors import describe
from icds_core.base.progress import log

AUTOMATION = "icds-silent-runs"
SILENCE = timedelta(minutes=10)  # a run sends a heartbeat every three
_HEARTBEAT = "prefect.flow-run.heartbeat"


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
