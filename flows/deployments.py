"""The flows as Prefect deployments, served from this process."""

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import Flow, State
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.runner import Runner
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType

from flows.corpus import count_corpus
from flows.evaluate import evaluate_suite
from icds_core.base.folders import absolute_place
from icds_core.base.store import digest

Parameters = dict[str, Any]


def serve_flows(evaluations: Sequence[Parameters], corpus: Parameters, cron: str, timezone: str) -> None:
    """If the corpus has settings, it takes the schedule and the evaluations follow it. Otherwise it is run by hand."""
    runner, schedule, builds = Runner(name="icds"), Cron(cron, timezone=timezone), "settings" in corpus
    scoring = [
        _deploy(runner, evaluate_suite, Path(each["suite"]).stem, each, None if builds else schedule)
        for each in evaluations
    ]
    _deploy(runner, count_corpus, "corpus", corpus, schedule if builds else None, followed_by=scoring if builds else ())
    asyncio.run(runner.start())


def _deploy(
    runner: Runner,
    flow: Flow[..., Any],
    subject: str,
    parameters: Parameters,
    schedule: Schedule | None,
    followed_by: Sequence[UUID] = (),
) -> Any:
    out = absolute_place(parameters["out"])
    # Serving the same suite and output again replaces the deployment; anything else is another.
    name = f"{subject} to {Path(out).name} ({digest(out, parameters.get('suite'))[:6]})"
    return runner.add_flow(
        flow.with_options(on_completion=[_tell, _starting(followed_by)], on_failure=[_tell], on_crashed=[_tell]),
        name.translate(str.maketrans("/%&><", "-----")),
        description=f"Writes to {out}.",
        parameters=parameters,
        schedule=schedule,
        enforce_parameter_schema=False,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def _tell(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    why = "" if state.is_completed() else f" {state.message}"
    print(f"{flow_run.name}: {state.name}.{why}", file=sys.stderr, flush=True)


def _starting(deployments: Sequence[UUID]) -> Any:
    def start_what_follows(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
        with get_client(sync_client=True) as client:
            for deployment in deployments:
                client.create_flow_run_from_deployment(deployment)

    return start_what_follows
