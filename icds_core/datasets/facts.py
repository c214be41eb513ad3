"""What a run's driver knows of a dataset, so that only the workers need hold its pairs."""

from dataclasses import dataclass

import polars as pl

from icds_core.datasets.dataset import Dataset
from icds_core.datasets.targets import marks_note


@dataclass(frozen=True)
class DatasetFacts:
    id: str
    pairs: int
    texts: int  # distinct ones
    task: str | None
    roles: list[str] | None
    has_groups: bool
    has_targets: bool
    has_candidates: bool
    has_other_texts: bool
    unscored: int
    uncertain_trees: int
    reading: str | None
    notes: list[str]
    marks: str | None  # a note on marked targets

    @classmethod
    def of(cls, dataset: Dataset) -> "DatasetFacts":
        return cls(
            id=dataset.id,
            pairs=dataset.items.height,
            texts=len(dataset.texts),
            task=dataset.task,
            roles=None if dataset.roles is None else sorted(dataset.roles),
            has_groups=dataset.groups is not None,
            has_targets=dataset.targets is not None,
            has_candidates=dataset.has_candidates,
            has_other_texts=dataset.has_other_texts,
            unscored=dataset.unscored,
            uncertain_trees=dataset.uncertain_trees,
            reading=dataset.reading,
            notes=dataset.notes,
            marks=marks_note(pl.concat([dataset.items["text_a"], dataset.items["text_b"]])),
        )
