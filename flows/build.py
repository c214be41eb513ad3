"""The flow that builds DEF2DEF and WORD2DEF datasets."""

from collections.abc import Callable

from prefect import flow

from tasks.runner import as_task


def build_dataset(name: str, action: Callable[[], object], write: Callable[[], object] | None = None) -> None:
    """Builds a dataset into the store, as a flow of its own or inside a running one. `write` copies it to a file."""
    steps = {"Build": action} | ({"Write Parquet": write} if write else {})

    @flow(name="icds-build-dataset", flow_run_name=lambda: name, persist_result=False)
    def build() -> None:
        for step in steps.items():
            as_task(*step)

    build()
