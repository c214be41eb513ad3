"""From the axes of a grid to each choice of one value for each, with the defaults for those that are left open."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from icds_core.algebra.compositions.base import INCREMENTAL, Composition, OfWords
from icds_core.algebra.compositions.registry import COMPOSITIONS, CompositionSpec, find_composition
from icds_core.algebra.similarity import Similarity, find_similarity
from icds_core.algebra.word_matching import WordByWord
from icds_core.base.errors import ImpossibleError
from icds_core.datasets.loading import DatasetSource
from icds_core.embedders.base import Embedder
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.suite import Grid
from icds_core.syntax.parsers.base import BY_ROLES, RELEASED, ParserSpec, Rules, TreeSource
from icds_core.syntax.phrases import TARGET
from icds_core.syntax.texts import TextTraits
from icds_core.systems.recipe import (
    make_phrase_recipe,
    make_recipe,
    make_target_recipe,
    needs_words,
    reads_parses,
    with_transform,
)
from icds_core.systems.system import System
from icds_core.transforms.base import Transform
from icds_core.transforms.registry import NONE, TransformSpec

UNSPLIT = "rules-1 cannot find the words of a language without spaces. Name a parser, or rules-1 if spaces part them"

Position = tuple[object, ...]  # in a grid, but for the dataset


@dataclass(frozen=True)
class GridChoice:
    """One value of every axis but the similarity."""

    texts: TextTraits
    embedder: Embedder
    transform: Transform | None
    composition: Composition
    structure: str
    direction: str
    readout: str
    position: Position
    asked: Mapping[str, Any]  # by axis, as the user wrote it
    parser: TreeSource | None = None
    is_unsplit: bool = False  # the tokeniser was not asked for, and would take clauses for words

    @property
    def needs_roles(self) -> bool:
        return self.readout not in ("text", TARGET) or self.embedder.view.reads_roles

    def similarities(self, asked: Sequence[Similarity]) -> Sequence[Similarity]:
        """Those that go with its composition."""
        if isinstance(composition := self.composition, WordByWord):
            return [each for each in asked if each.alignment and composition.suits(each.alignment)]
        return self.embedder.model.similarities(self.texts) or [each for each in asked if not each.alignment]

    def system(self, similarity: Similarity) -> System:
        """Raises ImpossibleError."""
        texts, embedder = self.texts, self.embedder
        if self.is_unsplit:
            raise ImpossibleError(UNSPLIT)
        if similarity.beta == "per_group" and not texts.has_groups:
            raise ImpossibleError(f"{texts.name} has no groups to estimate β in")
        if self.readout not in (readouts := texts.readouts or [self.readout]):
            raise ImpossibleError(f"{texts.name} takes the read-out `{'` or `'.join(readouts)}`")
        if similarity.plugin and embedder.view.is_sparse:
            raise ImpossibleError(f"the sparse vectors of {embedder.name} cannot go to a plug-in similarity")
        if self.composition.name == INCREMENTAL and self.structure == "constituency":
            raise ImpossibleError(f"`{INCREMENTAL}` follows dependencies, not constituents")
        if (
            isinstance(self.composition, OfWords)
            and (self.needs_roles or self.readout == TARGET)
            and (similarity.alignment or self.composition.options)
        ):
            what = similarity.name if similarity.alignment else self.composition.name
            raise ImpossibleError(f"`{what}` needs the vectors of all the words of a text")
        if self.needs_roles:
            recipe = make_phrase_recipe(embedder, self.composition, self.direction, self.readout, texts)
        elif self.readout == TARGET:
            recipe = make_target_recipe(embedder, self.parser, texts)
        else:
            recipe = make_recipe(embedder, self.composition, self.parser, self.structure, self.direction)
        return System(embedder, with_transform(recipe, self.transform, embedder), similarity)


def choices_of(
    grid: Grid, resolver: Resolver, texts: TextTraits, scored: DatasetSource | None = None
) -> Iterator[GridChoice | str]:
    """A choice that needs something skipped is given as the name of that thing's axis."""
    compositions: list[tuple[CompositionSpec | None, Composition | None]] = [
        (spec, find_composition(spec, resolver.finder)) for spec in grid.compositions or ()
    ] or [(None, None)]
    alignments = [find_similarity(spec, resolver.finder).alignment for spec in grid.similarities or ()]
    readings = dict.fromkeys(map(WordByWord.for_options, filter(None, alignments)))
    with_words = [*([] if alignments and all(alignments) else compositions), *((None, each) for each in readings)]
    for number, spec in enumerate(each for swept in grid.embedders or () for each in swept.each_layer):
        if (embedder := resolver.embedder(spec, texts.language)) is None:
            yield "embedder"
            continue
        for turn, wanted in enumerate(grid.transforms or [TransformSpec(name=NONE)]):
            transform = resolver.transform(wanted, texts.language, scored)
            if transform is None and wanted.name != NONE:
                yield "transform"
                continue
            for parser, structure, direction, readout, (written, named) in product(
                grid.parsers or [None],
                grid.structures or [None],
                grid.directions or [None],
                grid.readouts or [None],
                compositions if embedder.model.similarities(texts) else with_words,
            ):
                asked: dict[str, Any] = {
                    "embedders": spec,
                    "transforms": wanted,
                    "parsers": parser,
                    "compositions": written,
                }
                asked |= {"structures": structure, "directions": direction, "readouts": readout}
                read = readout or (texts.readouts or ["text"])[0]
                is_parsed = texts.roles is None and bool(
                    parser or texts.has_labels or texts.is_parsed or read == TARGET
                )
                reading = _in_context(embedder) if is_parsed else embedder
                usual = named or _usual_composition(reading, transform, bool(structure or direction or parser))
                if (composition := resolver.composition(usual, texts.language)) is None:
                    yield "composition"
                    continue
                position = number, turn, parser, structure, direction, readout, named
                axes = structure or "sequence", direction or "l2r", read
                yield _with_parser(
                    GridChoice(texts, reading, transform, composition, *axes, position, asked), parser, resolver
                )


def _in_context(embedder: Embedder) -> Embedder:
    """A preference model for whole sentences, where its `context` is not given."""
    return replace(embedder, view=replace(embedder.view, context="both")) if embedder.view.reads_roles else embedder


def _usual_composition(embedder: Embedder, transform: Transform | None, tree_asked_for: bool) -> Composition:
    """A baseline's or a model's own way, unless the user's other settings speak of word vectors; else `inf`."""
    if embedder.view.reads_roles:
        return COMPOSITIONS[INCREMENTAL]
    otherwise = transform.method.composition if transform else None if tree_asked_for else embedder.pooling
    return COMPOSITIONS[embedder.composition or otherwise or "inf"]


def _with_parser(choice: GridChoice, named: ParserSpec | None, resolver: Resolver) -> GridChoice | str:
    texts, composition, is_target = choice.texts, choice.composition, choice.readout == TARGET
    parser = resolver.parser(named, texts.language) if named else None
    if choice.needs_roles or not (is_target or needs_words(choice.embedder, composition, choice.structure)):
        return choice
    if not named:
        reads_labels = (
            choice.embedder.view.context is not None if is_target else reads_parses(choice.embedder.view, composition)
        )
        if texts.has_labels if reads_labels else texts.has_trees:
            parser = RELEASED
        elif texts.roles is not None:
            parser = BY_ROLES
        elif not reads_labels and (composition.order_free or choice.structure == "sequence" or is_target):
            return replace(choice, parser=Rules.of(texts.language), is_unsplit=not texts.is_split)
        else:
            parser = resolver.parser(ParserSpec(name=composition.usual_parser), texts.language)
    return replace(choice, parser=parser) if parser else "parser"
