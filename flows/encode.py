"""The flow that encodes a file of texts."""

from collections.abc import Callable
from pathlib import Path

from prefect import flow

from flows.run_options import RunOptions
from flows.running import running
from icds_core.execution.work import Runner


def encode_on_ray(
    action: Callable[[Runner], None], subject: str, out: Path, where: RunOptions, workers: int | None
) -> None:
    @flow(name="icds-encode", flow_run_name=lambda: subject, persist_result=False)
    def encode() -> None:
        with running(subject, out, where, workers) as runner:
            action(runner)

    encode()
