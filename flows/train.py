"""The flow that teaches an encoder."""

from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from flows.running import running
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.finder import Finder
from icds_core.train import Training, TrainSettings
from tasks import stages
from tasks.dashboard import publish_tables
from tasks.placement import RunOptions


@flow(name="icds-train", flow_run_name=lambda: flow_run.parameters["out"].name, persist_result=False)
def train_encoder(
    settings: TrainSettings, out: Path, catalogs: tuple[Path, ...], workers: int | None, where: RunOptions
) -> Training:
    """Parses, edits and tunes in Ray actors, doing only what the store lacks."""
    with running(out.name, out, where, workers) as executor:
        finder = Finder(load_catalog(catalogs), executor=executor)
        with finder.store.in_use():
            training = stages.fetch_for_training(settings, finder)
            training = stages.parse_for_training(training)
            training = stages.edit(training)
            if settings.out:
                training = stages.tune(training)
                training = stages.write_model(training)
        if training.gains:
            publish_tables("Gains", out.name, [training.gains])
        return training
