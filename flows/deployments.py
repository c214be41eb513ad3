"""The flows as Prefect deployments, served from this process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect import Flow, serve
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.events import DeploymentEventTrigger
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from flows.corpus import count_corpus
from flows.evaluate import evaluate_suite
from icds_core.hashing import digest
from icds_core.storage.addresses import absolute_place
from tasks.environment import environment

Parameters = dict[str, Any]


def serve_flows(evaluations: Sequence[Parameters], corpus: Parameters, cron: str, timezone: str) -> None:
    """If the corpus has settings, it takes the schedule and the evaluations follow it. Otherwise it is run by hand."""
    schedule = {"schedule": Cron(cron, timezone=timezone)}
    counting = _deployment(count_corpus, "corpus", corpus, schedule if "settings" in corpus else {})
    after_counting = DeploymentEventTrigger(
        expect={"prefect.flow-run.Completed"},
        match_related={"prefect.resource.role": "deployment", "prefect.resource.name": counting.name},
    )
    start = {"triggers": [after_counting]} if "settings" in corpus else schedule
    scoring = [_deployment(evaluate_suite, Path(each["suite"]).stem, each, start) for each in evaluations]
    # A user's own tasks.py or flows/ in the working folder must not hide ours from the process of a run.
    with environment({"PYTHONSAFEPATH": "1"}):
        serve(counting, *scoring, print_starting_message=False)


def _deployment(flow: Flow[..., Any], subject: str, parameters: Parameters, start: dict[str, Any]) -> Any:
    # A run that comes due while the last is still going would find nothing to do after it, so it is dropped.
    one_at_a_time = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    out = absolute_place(parameters["out"])
    # Serving the same suite and output again replaces the deployment; anything else is another.
    name = f"{subject} to {Path(out).name} ({digest(out, parameters.get('suite'))[:6]})"
    return flow.to_deployment(
        name.translate(str.maketrans("/%&><", "-----")),
        description=f"Writes to {out}.",
        parameters=parameters,
        enforce_parameter_schema=False,
        concurrency_limit=one_at_a_time,
        entrypoint_type=EntrypointType.MODULE_PATH,
        **start,
    )
