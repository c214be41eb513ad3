"""From one grid to its possible cells."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from icds_core.algebra.composition import COMPOSITIONS, INCREMENTAL, Composition
from icds_core.algebra.similarity import Similarity
from icds_core.datasets.loading import DatasetSource
from icds_core.embedding.bags import BAGS
from icds_core.embedding.embedders import Embedder
from icds_core.embedding.transforms.transform import NO_TRANSFORM, OF_SENTENCES, Transform
from icds_core.errors import IcdsError
from icds_core.evaluation.cells import (
    Cell,
    ImpossibleError,
    make_phrase_recipe,
    make_recipe,
    make_target_recipe,
    needs_words,
    with_transform,
)
from icds_core.evaluation.resolver import Resolver
from icds_core.progress import log
from icds_core.suite import Grid, ParserSpec, SimilaritySpec, TransformSpec
from icds_core.syntax.parsers import RELEASED, ROLES, TreeSource, rules_for
from icds_core.syntax.phrases import TARGET

DEFAULT_PARSER = ParserSpec(name="stanza")
# When a value of one axis is skipped, the axes whose values might have had their only possible cells with it.
_MAY_NEED = {
    "dataset": {"similarity", "embedder", "readout", "transform"},
    "embedder": {"composition", "direction", "transform"},
    "transform": {"embedder", "composition"},
    "parser": {"dataset", "embedder", "structure", "direction", "composition", "readout", "similarity", "transform"},
}

Place = tuple[object, ...]  # in a grid, but for the dataset


def default_composition(embedder: Embedder, transform: Transform, *, tree_asked_for: bool) -> Composition:
    """A baseline's or a model's own way, unless the user's other settings speak of word vectors; else `inf`."""
    if embedder.view.preferences and not embedder.view.context:
        return COMPOSITIONS[INCREMENTAL]
    if embedder.view.is_bag:
        return COMPOSITIONS[BAGS[embedder.model.name]]
    if transform.name in OF_SENTENCES:
        return COMPOSITIONS["mean"]
    has_head = embedder.model.facts is not None and embedder.model.facts.has_head
    is_plain = embedder.is_default_view and not tree_asked_for and transform == NO_TRANSFORM
    return COMPOSITIONS["model" if has_head and is_plain else "inf"]


def in_context(embedder: Embedder) -> Embedder:
    """A preference model for whole sentences, where its `context` is not given."""
    view = embedder.view
    return replace(embedder, view=replace(view, context="both")) if view.preferences and not view.context else embedder


def default_parser(resolver: Resolver, language: str, *, own: TreeSource | None, in_a_row: bool) -> TreeSource | None:
    """`own` stands for the trees that came with the texts."""
    if own:
        return own
    return rules_for(language) if in_a_row else resolver.parser(DEFAULT_PARSER, language)


def cells_of(grid: Grid, resolver: Resolver, impossible: Counter[str]) -> Iterator[tuple[Place, Cell]]:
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
                yield (*choice.place, similarity), cell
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
    transform: Transform
    place: Place

    @property
    def needs_roles(self) -> bool:
        view = self.embedder.view
        return self.readout not in ("text", TARGET) or bool(view.preferences and not view.context)

    def values(self) -> list[tuple[str, str]]:
        values = [("dataset", self.dataset.name), ("composition", self.composition.name), ("readout", self.readout)]
        values += [("embedder", str(self.place[0])), ("transform", str(self.place[1]))]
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
        if self.readout not in (readouts := self.dataset.format.readouts or [self.readout]):
            raise ImpossibleError(f"{self.dataset.name} takes the read-out `{'` or `'.join(readouts)}`")
        if similarity.plugin and self.embedder.view.is_sparse:
            raise ImpossibleError(f"the sparse vectors of {self.embedder.name} cannot go to a plug-in similarity")
        if self.composition.name == INCREMENTAL and self.structure == "constituency":
            raise ImpossibleError(f"`{INCREMENTAL}` follows dependencies, not constituents")
        if self.needs_roles:
            recipe = make_phrase_recipe(self.embedder, self.composition, self.direction, self.readout, self.dataset)
        elif self.readout == TARGET:
            recipe = make_target_recipe(self.embedder, self.parser, self.dataset)
        else:
            recipe = make_recipe(self.embedder, self.composition, self.parser, self.structure, self.direction)
        return Cell(self.dataset, self.embedder, with_transform(recipe, self.transform, self.embedder), similarity)


def _choices(grid: Grid, resolver: Resolver) -> Iterator[_Choice | str]:
    """A choice that needs something skipped is given as the name of that thing's axis."""
    compositions = [resolver.composition(spec) for spec in grid.compositions or ()]
    datasets = [resolver.dataset(spec) for spec in grid.datasets or ()]
    for found in filter(None, datasets):
        if not (found.format.built or found.to_download):
            found.data  # noqa: B018 (a bad file should stop the run before any model is fetched)
    specs = [each for spec in grid.embedders or () for each in spec.each_layer]
    for dataset, (number, spec) in product(datasets, enumerate(specs)):
        embedder = resolver.embedder(spec, dataset.language if dataset else None)
        if dataset is None or embedder is None:
            yield "embedder" if dataset else "dataset"
            continue
        for turn, wanted in enumerate(grid.transforms or [TransformSpec(name="none")]):
            if transform := resolver.transform(wanted, str(dataset.language), dataset):
                yield from _choices_with(grid, resolver, dataset, embedder, transform, compositions, (number, turn))
            else:
                yield "transform"


def _choices_with(
    grid: Grid,
    resolver: Resolver,
    dataset: DatasetSource,
    given: Embedder,
    transform: Transform,
    compositions: list[Composition],
    place: Place,
) -> Iterator[_Choice | str]:
    language, form = str(dataset.language), dataset.format
    tree_asked_for = bool(grid.structures or grid.directions or grid.parsers)
    or_default: list[Composition | None] = [*compositions] or [None]
    for named, structure, direction, readout, asked in product(
        grid.parsers or [None],
        grid.structures or ["sequence"],
        grid.directions or ["l2r"],
        grid.readouts or (form.readouts or ["text"])[:1],
        or_default,
    ):
        parser = resolver.parser(named, language) if named else None
        is_parsed = dataset.roles is None and (named or form.has_labels or readout == TARGET)
        embedder = in_context(given) if is_parsed else given
        composition = asked or default_composition(embedder, transform, tree_asked_for=tree_asked_for)
        own_place = (*place, named, structure, direction, grid.readouts and readout, asked)
        choice = _Choice(dataset, embedder, composition, None, structure, direction, readout, transform, own_place)
        if choice.needs_roles or not (readout == TARGET or needs_words(embedder, composition, structure)):
            yield choice
            continue
        if not named:
            reads_labels = embedder.view.context is not None
            has_trees = form.has_labels if reads_labels else form.has_trees
            own = RELEASED if has_trees else None if dataset.roles is None else ROLES
            in_a_row = composition.order_free or structure == "sequence" or readout == TARGET
            parser = default_parser(resolver, language, own=own, in_a_row=in_a_row and not reads_labels)
        yield replace(choice, parser=parser) if parser else "parser"


def _has_groups(dataset: DatasetSource) -> bool:
    if dataset.format.built or dataset.to_download:
        return dataset.format.has_groups or not dataset.format.built
    return dataset.data.groups is not None
