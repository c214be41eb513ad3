"""From one grid to its possible cells."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from icds_core.algebra.compositions.registry import find_composition
from icds_core.algebra.similarity import SimilaritySpec, find_similarity
from icds_core.base.errors import IcdsError, ImpossibleError
from icds_core.base.progress import log
from icds_core.datasets.source import DatasetSource
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.choices import GridChoice, Position, choices_of
from icds_core.evaluation.resolver import Resolver
from icds_core.stats.metrics.base import Metric
from icds_core.stats.summary import main_metric
from icds_core.suite.settings import Grid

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
    for written in grid.compositions or ():  # a misspelt name is refused before any dataset is read
        find_composition(written, resolver.finder)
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
        if dataset.is_pending and not dataset.is_checked:  # it may turn out to have roles or targets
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
