"""From a suite to its distinct, possible cells."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from icds_core.algebra.composition import COMPOSITIONS, INCREMENTAL, Composition
from icds_core.algebra.similarity import Similarity
from icds_core.catalog.fetch import Fetcher
from icds_core.datasets.loading import DatasetSource
from icds_core.embedding.embedders import Embedder, Model
from icds_core.errors import IcdsError, unknown_name
from icds_core.evaluation.cells import Cell, ImpossibleError, make_phrase_recipe, make_recipe, needs_words
from icds_core.evaluation.failures import Failures
from icds_core.evaluation.resolver import Resolver, Skipped
from icds_core.progress import log
from icds_core.store import Store
from icds_core.suite import Grid, ParserSpec, SimilaritySpec, Suite
from icds_core.syntax.parsers import RELEASED, ROLES, TreeSource, rules_for

LARGEST_GRID = 1_000_000
DEFAULT_PARSER = ParserSpec(name="stanza")
# When a value of one axis is skipped, the axes whose values might have had their only possible cells with it.
_MAY_NEED = {
    "dataset": {"similarity", "embedder", "readout"},
    "embedder": {"composition", "direction"},
    "parser": {"dataset", "embedder", "structure", "direction", "composition", "readout", "similarity"},
}


@dataclass
class Plan:
    suite: Suite
    skipped: list[Skipped]
    cells: list[Cell] = field(default_factory=list)
    duplicates: int = 0
    impossible: Counter[str] = field(default_factory=Counter)  # how many cells, by reason
    failures: Failures = field(default_factory=Failures)  # a run adds those that it meets

    @property
    def datasets(self) -> list[DatasetSource]:
        return list({cell.dataset.name: cell.dataset for cell in self.cells}.values())

    @property
    def models(self) -> list[Model]:
        return list(dict.fromkeys(cell.embedder.model for cell in self.cells))

    @property
    def parsers(self) -> list[TreeSource]:
        return list(dict.fromkeys(cell.recipe.parser for cell in self.cells if cell.recipe.parser))

    @property
    def presets(self) -> dict[str, dict[str, Any]]:
        """The options that each embedder's name stands for."""
        return {cell.embedder.name: cell.embedder.preset for cell in self.cells}

    @property
    def to_download(self) -> list[str]:
        names = [name for dataset in self.datasets for name in dataset.to_download]
        names += [cell.embedder.model.to_download or "" for cell in self.cells]
        names += [parser.to_download or "" for parser in self.parsers]
        return list(dict.fromkeys(filter(None, names)))


def make_plan(suite: Suite, fetcher: Fetcher, store: Store, *, skip_unavailable: bool = False) -> Plan:
    """Finds, and with a downloading fetcher fetches, all that the suite needs. Nothing is built or embedded."""
    blocks = suite.settings.blocks
    if (size := sum(math.prod(len(axis) for _, axis in grid if axis) for grid in blocks)) > LARGEST_GRID:
        raise IcdsError(f"The suite asks for {size:,} cells; the limit is {LARGEST_GRID:,}.")
    settings, failures = suite.settings, Failures()
    resolver = Resolver(suite.base, fetcher, store, settings.language, skip_unavailable, settings.corpus, failures)
    plan = Plan(suite, resolver.skipped, failures=failures)
    distinct: dict[tuple[str, str], Cell] = {}
    for grid in blocks:
        for cell in _cells_of(grid, resolver, plan.impossible):
            plan.duplicates += distinct.setdefault((cell.dataset.name, cell.config_id), cell) is not cell
    plan.cells = list(distinct.values())
    if not plan.cells:
        raise (
            failures.as_error()
            if failures
            else IcdsError(" ".join(["Nothing is left to score.", *(each.reason for each in plan.skipped)]))
        )
    for failure in failures:
        log.warning("%s failed, and the run goes on without it: %s", failure.name, failure.reason)
    names = [dataset.name for dataset in plan.datasets]
    if unknown := [name for name in suite.settings.choose_on or () if name not in names]:
        raise unknown_name("dataset to choose on", unknown[0], names, "It must be one of those that are scored.")
    if set(names) <= set(suite.settings.choose_on or ()):
        raise IcdsError("There is no dataset to report on, beside those to choose on.")
    return plan


def default_composition(embedder: Embedder, *, tree_asked_for: bool) -> Composition:
    """A sentence encoder's own pooling, unless the user's other settings speak of word vectors; else `inf`."""
    if embedder.view.preferences:
        return COMPOSITIONS[INCREMENTAL]
    has_head = embedder.model.facts is not None and embedder.model.facts.has_head
    return COMPOSITIONS["model" if has_head and embedder.is_default_view and not tree_asked_for else "inf"]


def default_parser(resolver: Resolver, language: str, *, own: TreeSource | None, in_a_row: bool) -> TreeSource | None:
    """`own` stands for the trees that came with the texts."""
    if own:
        return own
    return rules_for(language) if in_a_row else resolver.parser(DEFAULT_PARSER, language)


def _cells_of(grid: Grid, resolver: Resolver, impossible: Counter[str]) -> Iterator[Cell]:
    """A grid's possible cells. A value with none is an error, unless what was skipped might have given it one."""
    similarities = [resolver.similarity(spec) for spec in grid.similarities or [SimilaritySpec(name="cosine")]]
    possible: set[tuple[str, str]] = set()
    refused: dict[tuple[str, str], str] = {}
    excused: set[str] = set()
    for choice in _choices(grid, resolver):
        if isinstance(choice, str):
            excused |= _MAY_NEED[choice]
            continue
        for similarity in similarities:
            values = [*choice.values(), ("similarity", similarity.name + str(similarity.beta))]
            try:
                cell = choice.cell(similarity)
            except ImpossibleError as reason:
                impossible[str(reason)] += 1
                refused |= {value: str(reason) for value in values if value not in refused}
            else:
                possible.update(values)
                yield cell
    if not excused and (
        unused := [name for name in grid.structures or () if ("structure", name) not in {*possible, *refused}]
    ):
        log.warning("The structure %s is not used, since no composition asked for depends on order.", unused[0])
    for (axis, name), cause in refused.items():
        if (axis, name) not in possible and axis not in excused:
            raise IcdsError(f"This is not possible: {cause}.")


@dataclass(frozen=True)
class _Choice:
    """One value of every axis but the similarity."""

    dataset: DatasetSource
    embedder: Embedder
    composition: Composition
    parser: TreeSource | None
    structure: str
    direction: str
    readout: str

    @property
    def needs_roles(self) -> bool:
        return self.readout != "text" or self.embedder.view.preferences is not None

    def values(self) -> list[tuple[str, str]]:
        values = [("dataset", self.dataset.name), ("composition", self.composition.name), ("readout", self.readout)]
        values.append(("embedder", f"{self.embedder.name} {self.embedder.view}"))
        if self.parser:
            values.append(("parser", self.parser.id))
        return (
            values
            if self.composition.order_free
            else [*values, ("structure", self.structure), ("direction", self.direction)]
        )

    def cell(self, similarity: Similarity) -> Cell:
        if similarity.beta == "per_group" and not _has_groups(self.dataset):
            raise ImpossibleError(f"{self.dataset.name} has no groups to estimate β in")
        options = self.embedder.view.preferences
        if similarity.plugin and options and options.association:
            raise ImpossibleError(f"the sparse vectors of {self.embedder.name} cannot go to a plug-in similarity")
        if self.composition.name == INCREMENTAL and self.structure == "constituency":
            raise ImpossibleError(f"`{INCREMENTAL}` follows dependencies, not constituents")
        if self.needs_roles:
            recipe = make_phrase_recipe(self.embedder, self.composition, self.direction, self.readout, self.dataset)
        else:
            recipe = make_recipe(self.embedder, self.composition, self.parser, self.structure, self.direction)
        return Cell(self.dataset, self.embedder, recipe, similarity)


def _choices(grid: Grid, resolver: Resolver) -> Iterator[_Choice | str]:
    """A choice that needs something skipped is given as the name of that thing's axis."""
    compositions = [resolver.composition(spec) for spec in grid.compositions or ()]
    datasets = [resolver.dataset(spec) for spec in grid.datasets or ()]
    for found in filter(None, datasets):
        if not (found.format.built or found.to_download):
            found.data  # noqa: B018 (a bad file should stop the run before any model is fetched)
    tree_asked_for = bool(grid.structures or grid.directions or grid.parsers)
    for dataset, spec in product(datasets, grid.embedders or ()):
        language = dataset.language if dataset else None
        embedder = resolver.embedder(spec, language)
        if dataset is None or embedder is None:
            yield "embedder" if dataset else "dataset"
            continue
        for named, structure, direction, readout, composition in product(
            grid.parsers or [None],
            grid.structures or ["sequence"],
            grid.directions or ["l2r"],
            grid.readouts or ["text"],
            compositions or [default_composition(embedder, tree_asked_for=tree_asked_for)],
        ):
            parser = resolver.parser(named, str(language)) if named else None
            choice = _Choice(dataset, embedder, composition, None, structure, direction, readout)
            if choice.needs_roles or not needs_words(embedder, composition, structure):
                yield choice
                continue
            if not named:
                in_a_row = composition.order_free or structure == "sequence"
                own = RELEASED if dataset.format.has_trees else None if dataset.roles is None else ROLES
                parser = default_parser(resolver, str(language), own=own, in_a_row=in_a_row)
            yield replace(choice, parser=parser) if parser else "parser"


def _has_groups(dataset: DatasetSource) -> bool:
    if dataset.format.built or dataset.to_download:
        return dataset.format.has_groups or not dataset.format.built
    return dataset.data.groups is not None
