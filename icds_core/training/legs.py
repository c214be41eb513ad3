"""Tuning as a job of several legs. Each ends with its state in the store, so a run that is killed goes on."""

from functools import partial

import polars as pl

from icds_core.base.executor import Executor, Job, local_path
from icds_core.base.store import Store, digest, package_versions, source_checksum
from icds_core.embedders.transformer import Transformer
from icds_core.training.recipe import Recipe
from icds_core.training.tuning import Tuner

STAGE, FILE = "tuning", "state.pt"
LEGS = 25

Leg = tuple[str | None, str, list[tuple[list[tuple[str, ...]], float]]]  # the last leg's key, its own, and its steps


def _tuner(teacher: Transformer, recipe: Recipe) -> Tuner:
    return Tuner(local_path(teacher.folder), teacher.prefix, recipe)


def _run(store: Store, tuner: Tuner, leg: Leg) -> None:
    before, key, steps = leg
    if store.get(STAGE, key) is None:
        tuner.load_state(store.require(STAGE, before).file(FILE) if before else None)
        for examples, done in steps:
            tuner.step(examples, done)
        with store.put(STAGE, key) as stored:
            tuner.save_state(stored.folder / FILE)
    if before:
        store.remove(STAGE, before)


def tuned(teacher: Transformer, texts: pl.DataFrame, recipe: Recipe, store: Store, executor: Executor) -> str:
    """Names the last state in the store. `texts` has an example's four in each row."""
    rows = texts.rows()
    batches = [rows[start : start + recipe.batch] for start in range(0, len(rows), recipe.batch)]
    steps = [(batch, (at + 0.5) / len(batches)) for at, batch in enumerate(batches)]
    size = -(-len(steps) // LEGS)
    parts = [steps[start : start + size] for start in range(0, len(steps), size)]
    settings = recipe.model_dump(exclude={"back", "examples"})  # moving back needs no new tuning
    setup = digest(source_checksum(Tuner), teacher.key, package_versions(*teacher.libraries), settings, rows)
    keys = [digest(setup, number, size) for number in range(len(parts))]
    done = max((at + 1 for at, key in enumerate(keys) if store.get(STAGE, key)), default=0)
    legs = [*zip([None, *keys], keys, parts, strict=False)][done:]
    job = Job(
        "Tuning",
        partial(_run, store),
        partial(_tuner, teacher, recipe),
        "examples",
        memory_bytes=2 * teacher.memory_bytes,
        uses_gpu=True,
        files=lambda _: [(teacher.folder,)],
        in_order=True,
    )
    executor.map(job, iter(legs), [sum(len(batch) for batch, _ in steps) for *_, steps in legs])
    return store.require(STAGE, keys[-1]).reference(FILE)
