"""The flow that builds DEF2DEF and WORD2DEF datasets."""

from collections.abc import Callable
from pathlib import Path

from prefect import flow

from icds_core.datasets.loading import DatasetSource
from icds_core.results.writer import write_dataset
from tasks.runner import as_task


def build_dataset(dataset: DatasetSource, file: Path | None = None) -> None:
    """Builds a dataset into the store, as a flow of its own or inside a running one, and copies it to `file`."""
    steps: dict[str, Callable[[], object]] = {f"Build with {dataset.format_name}": lambda: dataset.data}
    if file:
        steps["Write Parquet"] = lambda: write_dataset(dataset, file)

    @flow(name="icds-build-dataset", flow_run_name=lambda: dataset.name, persist_result=False)
    def build() -> None:
        for name, action in steps.items():
            as_task(name, action)

    build()
