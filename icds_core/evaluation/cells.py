"""One cell of the grid: a system on a dataset."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from icds_core.base.hashing import digest, package_versions
from icds_core.datasets.dataset import Dataset
from icds_core.datasets.source import DatasetSource
from icds_core.evaluation import measuring
from icds_core.evaluation.stored_shards import CutKey
from icds_core.pipeline.recipe import SHUFFLED
from icds_core.pipeline.system import System
from icds_core.stats.metrics.base import Metric
from icds_core.syntax.parsers.base import GivenTrees


@dataclass(frozen=True, eq=False)
class Cell(System):
    dataset: DatasetSource
    metrics: tuple[Metric, ...] = ()  # beside those of the dataset's task
    parts: tuple["Cell", ...] = ()  # of a mean: the same system on each of its datasets

    @classmethod
    def mean_of(cls, parts: Sequence["Cell"], dataset: DatasetSource) -> "Cell":
        """It is described as the system on plain texts is."""
        plain = min(parts, key=lambda part: isinstance(part.recipe.parser, GivenTrees))
        return replace(plain, dataset=dataset, parts=tuple(parts))

    @cached_property
    def config_id(self) -> str:
        ids = [part.config_id for part in self.parts] or [super().config_id]
        return ids[0] if len(set(ids)) == 1 else digest(ids)[:16]

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"dataset": self.dataset.name, "language": self.dataset.language}

    @property
    def sources(self) -> dict[str, str]:
        read = (part.dataset for part in self.parts if part.dataset.is_read)  # a dry run downloads none
        return super().sources | {f"dataset {each.name}": each.facts.id for each in read}

    @property
    def given(self) -> Dataset:
        return self.as_given(self.dataset.data)

    @property
    def given_id(self) -> str:
        return digest(self.dataset.facts.id, self.recipe.control == SHUFFLED)

    @cached_property
    def cut(self) -> CutKey:
        transform = self.recipe.transform
        return CutKey(self.given_id, self.embedder.model.is_slow or bool(transform and transform.language_model))

    @cached_property
    def measurement_key(self) -> str:
        """Covers everything that can change the numbers measured for its pairs."""
        own = self.similarity.plugin.key if self.similarity.plugin else None
        aligning = self.similarity.alignment and (self.similarity.identity, package_versions("POT"))
        return digest(measuring.STAGE_VERSION, self.given_id, self.vectors_key, own or aligning)


def with_parts(cells: Iterable[Cell]) -> list[Cell]:
    """A mean comes after the cells that it is the mean of."""
    return [each for cell in cells for each in (*cell.parts, cell)]
