"""The flow that teaches an encoder."""

from pathlib import Path

from flows.running import icds_flow, running, show
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.finder import Finder
from icds_core.train import Training, TrainSettings
from tasks import stages
from tasks.placement import RunOptions


@icds_flow("icds-train", lambda given: given["out"].name)
def train_encoder(
    settings: TrainSettings, out: Path, catalogs: tuple[Path, ...], workers: int | None, where: RunOptions
) -> Training:
    """Parses, edits and tunes in Ray actors, doing only what the store lacks."""
    with running(out, where, workers) as executor:
        finder = Finder(load_catalog(catalogs), executor=executor)
        with finder.store.in_use():
            steps = [*stages.editing, *(stages.tuning if settings.out else ())]
            training = stages.in_turn(steps, stages.fetch_for_training(settings, finder))
        done = f"Taught {training.teacher.name} on" if settings.out else "Wrote"
        show("Gains", filter(None, [training.gains]), f"{done} {training.examples.height:,} examples.")
        return training
