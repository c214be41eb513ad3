"""A cell is a system on a dataset. From one grid to its possible cells, and to their controls."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from icds_core.algebra.similarity import SimilaritySpec, find_similarity
from icds_core.base.errors import IcdsError, ImpossibleError
from icds_core.base.hashing import digest, package_versions
from icds_core.base.progress import log
from icds_core.datasets.dataset import Dataset
from icds_core.datasets.loading import DatasetSource
from icds_core.embedders.baselines import Bag, Surface
from icds_core.evaluation import measuring
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.shards import CutKey
from icds_core.evaluation.suite import Grid, SuiteSettings
from icds_core.stats.metrics.base import Metric
from icds_core.stats.summary import main_metric
from icds_core.syntax.parsers.base import GivenTrees
from icds_core.syntax.texts import RANDOM_TREES, SHUFFLED
from icds_core.systems.choices import GridChoice, Position, choices_of
from icds_core.systems.recipe import with_control
from icds_core.systems.system import System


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


# When a value of one axis is skipped, the axes whose values might have had their only possible cells with it.
_MAY_NEED = {
    "dataset": {"similarity", "embedder", "readout", "transform"},
    "embedder": {"composition", "direction", "transform"},
    "transform": {"embedder", "composition"},
    "composition": {"embedder", "transform", "readout", "similarity"},
    "parser": {"dataset", "embedder", "structure", "direction", "composition", "readout", "similarity", "transform"},
}


def similarities_of(grid: Grid) -> Sequence[SimilaritySpec]:
    return grid.similarities or [SimilaritySpec(name="cosine")]


def cells_of(
    grid: Grid, resolver: Resolver, impossible: Counter[str], metrics: tuple[Metric, ...], *, strict: bool = True
) -> Iterator[tuple[Position, Cell]]:
    """A grid's possible cells.

    If `strict`, a value with none is an error, unless what was skipped might have given it one.
    A mean brings its datasets with it, and has a cell for each position that is possible on all of them.
    """
    asked = [find_similarity(spec, resolver.finder) for spec in similarities_of(grid)]
    if grid.compositions and all(each.alignment for each in asked):
        log.warning("`%s` compares words, so it uses no composition.", asked[0].name)
    named = [resolver.dataset(spec) for spec in grid.datasets or ()]
    datasets, found = with_averaged(filter(None, named)), dict[tuple[str, Position], Cell]()
    possible: set[tuple[str, str]] = set()
    refused: dict[tuple[str, str], str] = {}
    excused = set() if all(named) else {*_MAY_NEED["dataset"]}
    for dataset in datasets:
        if dataset.metric:
            main_metric(dataset.metric, metrics)
        if dataset.averaged:
            yield from _means(dataset, found)
            continue
        if not (dataset.is_read or dataset.is_checked):  # it may turn out to have roles or targets
            excused |= _MAY_NEED["parser"]
        for choice in choices_of(grid, resolver, dataset.traits, dataset):
            if isinstance(choice, str):
                excused |= _MAY_NEED[choice]
                continue
            for similarity in choice.similarities(asked):
                values = [*_values(choice), ("similarity", str(similarity.identity))]
                try:
                    system = choice.system(similarity)
                except ImpossibleError as reason:
                    impossible[str(reason)] += 1
                    refused |= {value: str(reason) for value in values if value not in refused}
                else:
                    possible.update(values)
                    position = *choice.position, similarity
                    found[dataset.name, position] = Cell(system.embedder, system.recipe, similarity, dataset, metrics)
                    yield position, found[dataset.name, position]
    if not excused and (
        unused := [name for name in grid.structures or () if ("structure", name) not in {*possible, *refused}]
    ):
        log.warning("The structure %s is not used, since no composition asked for depends on order.", unused[0])
    for (axis, name), cause in refused.items():
        if strict and (axis, name) not in possible and axis not in excused:
            raise IcdsError(f"This is not possible: {cause}.")


def with_averaged(datasets: Iterable[DatasetSource]) -> list[DatasetSource]:
    """Each once, and a mean after the datasets that it is the mean of."""
    return list({each.name: each for dataset in datasets for each in (*dataset.averaged, dataset)}.values())


def _means(mean: DatasetSource, found: Mapping[tuple[str, Position], Cell]) -> Iterator[tuple[Position, Cell]]:
    for position in [position for name, position in found if name == mean.averaged[0].name]:
        parts = [found[part.name, position] for part in mean.averaged if (part.name, position) in found]
        if len(parts) == len(mean.averaged):
            yield position, Cell.mean_of(parts, mean)


def _values(choice: GridChoice) -> list[tuple[str, str]]:
    values = [("dataset", choice.texts.name), ("composition", choice.composition.name), ("readout", choice.readout)]
    values += [("embedder", str(choice.position[0])), ("transform", str(choice.position[1]))]
    values += [("parser", choice.parser.id)] if choice.parser else []
    of_tree = (
        [] if choice.composition.order_free else [("structure", choice.structure), ("direction", choice.direction)]
    )
    return values + of_tree


def baseline_cells(
    settings: SuiteSettings, resolver: Resolver, impossible: Counter[str], metrics: tuple[Metric, ...]
) -> list[Cell]:
    if not (grid := settings.control_grid).embedders:
        return []
    apart = replace(resolver, finder=resolver.finder.at(Path(__file__).parent))  # from a user's file called `length`
    return [cell for _, cell in cells_of(grid, apart, impossible, metrics, strict=False)]


def scrambled_cells(cells: Iterable[Cell], controls: Collection[str], impossible: Counter[str]) -> Iterator[Cell]:
    """Each system on shuffled words, and on random trees, wherever that makes it another."""
    for cell, control in product(cells, [name for name in (SHUFFLED, RANDOM_TREES) if name in controls]):
        try:
            found = [_scrambled(part, control) for part in cell.parts or [cell]]
        except ImpossibleError as reason:
            impossible[str(reason)] += 1
            continue
        if len(scrambled := list(filter(None, found))) == len(found):
            yield Cell.mean_of(scrambled, cell.dataset) if cell.parts else scrambled[0]


def _scrambled(cell: Cell, control: str) -> Cell | None:
    recipe = with_control(cell.recipe, control, cell.embedder, cell.dataset.traits)
    return replace(cell, recipe=recipe) if recipe else None


def warn_of_symmetry(cells: Iterable[Cell]) -> None:
    """Where the order of a pair matters, a similarity that cannot see it is worth a word."""
    blind: dict[str, dict[str, None]] = {}
    for cell in cells:
        if (
            cell.dataset.traits.is_ordered
            and cell.similarity.is_symmetric
            and not isinstance(cell.embedder.model, Bag | Surface)
        ):
            blind.setdefault(cell.dataset.name, {})[cell.similarity.name] = None
    for name, similarities in blind.items():
        log.warning("%s: the order of a pair matters, and %s is the same both ways.", name, " or ".join(similarities))
