"""Scoring a few cells of very many pairs on many workers, which share the bootstrap's resamples out.

A resample depends only on its number. So the scores and intervals are those that one job would give.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise

import numpy as np

from icds_core.base.hashing import digest
from icds_core.cache import Store
from icds_core.datasets.source import MANY_PAIRS
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.measuring import measured
from icds_core.evaluation.predicting import Predicted, predict
from icds_core.evaluation.scoring import score_cell, scores_key
from icds_core.evaluation.stored_shards import CutKey, StoredShards
from icds_core.execution.work import Runner, Work
from icds_core.stats.intervals import RESAMPLES
from icds_core.stats.summary import resampled_scores

STAGE = "predictions"
_PARTS = "resamples"
CELLS_PER_JOB = 8  # they share the drawing, which takes as long as a cell
MOST_PARTS = 16  # each sorts its cells' predictions again


@dataclass(frozen=True)
class LargeCells:
    """Of one dataset."""

    cells: list[Cell]
    parts: int  # of the resamples

    def score(self, shards: Mapping[CutKey, StoredShards], store: Store, runner: Runner) -> None:
        cells, dataset = self.cells, self.cells[0].dataset

        def do(verb: str, jobs: Iterable[tuple[int, Callable[[], None]]], unit: str) -> None:
            runner.do(Work.of_calls(f"{verb} {dataset.name}", list(jobs), unit, dataset.facts.pairs, ()))

        left = (cell for cell in cells if not store.get(STAGE, scores_key(cell)))
        alike = [list(each) for _, each in groupby(left, lambda cell: (cell.measurement_key, cell.cut))]
        do("Predicting", ((len(each), partial(_predict, each, shards[each[0].cut], store)) for each in alike), "cells")
        parts = [range(*ends) for ends in pairwise(RESAMPLES * at // self.parts for at in range(self.parts + 1))]
        groups = [cells[at : at + CELLS_PER_JOB] for at in range(0, len(cells), CELLS_PER_JOB)]
        do("Resampling", ((1, partial(_resample, some, part, store)) for some in groups for part in parts), "parts")
        do("Scoring", ((1, partial(_score, cell, parts, store)) for cell in cells), "cells")


def large_cells(cells: Sequence[Cell], runner: Runner) -> list[LargeCells]:
    """Those that are too few to keep the workers busy, by dataset."""
    by_dataset: dict[str, list[Cell]] = {}
    for cell in (cell for cell in cells if cell.dataset.facts.pairs >= MANY_PAIRS):
        by_dataset.setdefault(cell.dataset.name, []).append(cell)
    found = []
    for alike in by_dataset.values():
        jobs = -(-len(alike) // CELLS_PER_JOB)
        if (parts := min(-(-runner.workers_for(alike[0].dataset.facts.pairs) // jobs), MOST_PARTS)) > 1:
            found.append(LargeCells(alike, parts))
    return found


def _predict(cells: Sequence[Cell], shards: StoredShards, store: Store) -> None:
    """They share a measurement."""
    values, coverage = measured(cells[0].measurement_key, shards, store)
    for cell in cells:
        predicted = predict(cell, values, coverage, store)
        with store.put(STAGE, scores_key(cell)) as draft:
            np.savez(draft.folder / "items.npz", allow_pickle=False, **predicted.arrays)
            np.savez(draft.folder / "subsets.npz", *(array for each in predicted.subsets.values() for array in each))
            (draft.folder / "facts.json").write_text(json.dumps([predicted.facts, predicted.bound]))


def _predictions(cell: Cell, store: Store) -> Predicted:
    folder = store.require(STAGE, scores_key(cell)).folder
    facts, bound = json.loads((folder / "facts.json").read_bytes())
    with np.load(folder / "items.npz") as arrays, np.load(folder / "subsets.npz") as flat:
        subsets = {name: (flat[f"arr_{2 * at}"], flat[f"arr_{2 * at + 1}"]) for at, name in enumerate(facts)}
        return Predicted(dict(arrays), subsets, facts, bound)


def _part_key(cell: Cell, part: range) -> str:
    return digest(scores_key(cell), part.start, part.stop)


def _resample(cells: Sequence[Cell], part: range, store: Store) -> None:
    for cell in (cell for cell in cells if not store.get(_PARTS, _part_key(cell, part))):
        subsets, dataset = _predictions(cell, store).subsets, cell.dataset
        found = resampled_scores(dataset.data, subsets, cell.metrics, dataset.metric, part)
        with store.put(_PARTS, _part_key(cell, part)) as draft:
            draft.facts["scores"] = list(found)
            np.save(draft.folder / "values.npy", np.reshape([*found.values()], (len(found), len(part))))


def _score(cell: Cell, parts: Sequence[range], store: Store) -> None:
    stored = [store.require(_PARTS, _part_key(cell, part)) for part in parts]
    values = np.hstack([np.load(each.file("values.npy")) for each in stored])
    resampled = {(subset, name): row for (subset, name), row in zip(stored[0].facts["scores"], values, strict=True)}
    score_cell(cell, _predictions(cell, store), store, resampled)
