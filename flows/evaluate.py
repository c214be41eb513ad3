"""The flow that runs a suite."""

from contextlib import ExitStack
from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from flows.build import build_dataset
from flows.suites import find_suite
from icds_core.catalog.entries import load_catalog
from icds_core.evaluation.run import Outcome, evaluate
from tasks.runner import PrefectRunner


@flow(name="icds-evaluate", flow_run_name=lambda: Path(flow_run.parameters["suite"]).stem, persist_result=False)
def evaluate_suite(
    suite: str,
    out: Path,
    catalogs: tuple[Path, ...] = (),
    skip_unavailable: bool = False,
    workers: int | None = None,
    corpus: str | None = None,
) -> Outcome:
    """Plans a suite's grid, computes what the store lacks in Ray actors, and writes the result tables."""
    with ExitStack() as cleanup:
        runner = PrefectRunner(cleanup, build_dataset, workers)
        return evaluate(
            find_suite(suite).with_corpus(corpus),
            load_catalog(catalogs),
            runner,
            out=out,
            skip_unavailable=skip_unavailable,
        )
