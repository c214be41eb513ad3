"""The cells that stand beside a suite's systems as their controls."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

from icds_core.base.errors import ImpossibleError
from icds_core.base.progress import log
from icds_core.embedders.bags import Bag
from icds_core.embedders.surface import Surface
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.grid import cells_of
from icds_core.evaluation.resolver import Resolver
from icds_core.pipeline.recipe import RANDOM_TREES, SHUFFLED, with_control
from icds_core.stats.metrics.base import Metric
from icds_core.suite.settings import SuiteSettings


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
