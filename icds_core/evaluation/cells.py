"""One cell of the grid, with every setting resolved."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from icds_core.algebra.composition import COMPOSITIONS, INCREMENTAL, MODEL_POOLINGS, Composition
from icds_core.algebra.similarity import Similarity
from icds_core.datasets.loading import DatasetSource
from icds_core.embedding.embedders import Embedder
from icds_core.embedding.encoding import View
from icds_core.embedding.transforms.transform import NO_TRANSFORM, Transform
from icds_core.hashing import digest
from icds_core.syntax.links import PARSE_COLUMNS
from icds_core.syntax.parsers import ROLES, TreeSource
from icds_core.syntax.phrases import PHRASE_SHAPE, TARGET, readout_shape
from icds_core.syntax.trees import shape_of


class ImpossibleError(Exception):
    """These settings cannot go together. The message says why."""


@dataclass(frozen=True)
class Recipe:
    """How a text becomes one vector. An axis that does not apply is None."""

    view: View
    composition: Composition
    parser: TreeSource | None = None
    structure: str | None = None
    direction: str | None = None
    readout: str = "text"
    transform: Transform | None = None

    @property
    def by_phrases(self) -> bool:
        """Whether the 2021 method composes it from a phrase's roles."""
        return self.view.preferences is not None and self.view.context is None

    @property
    def shape(self) -> str:
        if self.by_phrases:
            return PHRASE_SHAPE
        if self.readout not in ("text", TARGET):
            return readout_shape(self.readout, self.direction)
        return shape_of(self.structure or "sequence", self.direction or "l2r")

    @property
    def columns(self) -> list[str]:
        """What it reads of its parser's table."""
        parse = () if self.view.context is None else (PHRASE_SHAPE,) if self.parser == ROLES else PARSE_COLUMNS
        return list(dict.fromkeys([self.shape, *parse]))

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Without the settings that do not apply, so that a new one leaves existing identities alone."""
        settings = self.view.identity | {
            "composition": self.composition.identity,
            "parser": self.parser and self.parser.id,
        }
        settings |= {"structure": self.structure, "direction": self.direction}
        settings["readout"] = None if self.readout == "text" else self.readout
        settings["transform"] = self.transform and self.transform.identity
        return {name: value for name, value in settings.items() if value is not None}


def needs_words(embedder: Embedder, composition: Composition, structure: str) -> bool:
    """A transformer's poolings, and its pieces in a row, need no tokeniser but its own."""
    in_a_row = composition.order_free or structure == "sequence"
    return composition.name not in MODEL_POOLINGS and not (embedder.view.words == "pieces" and in_a_row)


def make_recipe(
    embedder: Embedder, composition: Composition, parser: TreeSource | None, structure: str, direction: str
) -> Recipe:
    """Raises ImpossibleError. `parser` is None where `needs_words` is false."""
    _check_view(embedder, composition, parser)
    if direction == "both" and not composition.order_free:
        raise ImpossibleError(f"only `{INCREMENTAL}` composition has the direction `both`")
    if composition.name in MODEL_POOLINGS:
        return Recipe(_pooling_view(embedder, composition.name), composition)
    wanted = "sequence" if composition.order_free else structure
    if parser and not parser.structures:
        raise ImpossibleError(f"{parser.name} cannot find the words of a language without spaces, so name a parser")
    if parser and wanted not in parser.structures:
        raise ImpossibleError(f"the parser {parser.name} gives no {wanted} trees")
    if composition.order_free:
        return Recipe(embedder.view, composition, parser)
    return Recipe(embedder.view, composition, parser, structure, direction)


def _check_view(embedder: Embedder, composition: Composition, parser: TreeSource | None) -> None:
    view = embedder.view
    if view.preferences and view.context is None:
        raise ImpossibleError(
            f"{embedder.name} needs phrases whose words have roles, such as those of gs2011, or a parser"
        )
    if composition.name == INCREMENTAL and view.preferences:
        raise ImpossibleError(f"`{INCREMENTAL}` takes phrases with roles, and no `context`")
    if composition.name == INCREMENTAL:
        raise ImpossibleError(f"`{INCREMENTAL}` needs a preference model, which {embedder.name} is not")
    if view.context and parser and "dependency" not in parser.structures:
        raise ImpossibleError(f"{embedder.name} needs dependency trees, and the parser {parser.name} gives none")
    if view.is_sparse and composition.plugin:
        raise ImpossibleError(f"the sparse vectors of {embedder.name} cannot go to a plug-in composition")


def make_target_recipe(embedder: Embedder, parser: TreeSource | None, dataset: DatasetSource) -> Recipe:
    """The mean of the leaves inside a text's target. Raises ImpossibleError."""
    if not dataset.has_targets:
        raise ImpossibleError(
            f"the read-out `{TARGET}` needs one <strong>word</strong> in every text of {dataset.name}"
        )
    return replace(make_recipe(embedder, COMPOSITIONS["mean"], parser, "sequence", "l2r"), readout=TARGET)


def with_transform(recipe: Recipe, transform: Transform, embedder: Embedder) -> Recipe:
    """Raises ImpossibleError."""
    view, name = recipe.view, transform.name
    if transform == NO_TRANSFORM:
        return recipe
    if recipe.composition.name in MODEL_POOLINGS:
        raise ImpossibleError(f"a transform changes word vectors, which `{recipe.composition.name}` does not read")
    if recipe.by_phrases:
        raise ImpossibleError(f"a transform needs the word vectors of {embedder.name}, so give it a `context`")
    if view.is_sparse and transform.samples:
        raise ImpossibleError(f"`{name}` needs dense vectors, and those of {embedder.name} are sparse")
    if view.context not in (None, "none") and transform.samples:
        raise ImpossibleError(f"`{name}` is fitted on unparsed text, so it needs {embedder.name} with `context: none`")
    if view.words == "pieces" and transform.needs_whole_words:
        raise ImpossibleError(
            f"weighing by p needs whole words, so give {embedder.name} `words: mean` or `words: first`"
        )
    return replace(recipe, transform=transform)


def make_phrase_recipe(
    embedder: Embedder, composition: Composition, direction: str, readout: str, dataset: DatasetSource
) -> Recipe:
    """For a preference model, or for the vector of one word: both need roles. Raises ImpossibleError."""
    view, roles = embedder.view, dataset.roles
    if roles is None:
        needs = f"the read-out `{readout}`" if readout != "text" else embedder.name
        hint = ", or else a parser" if readout == "text" else ""
        raise ImpossibleError(f"{needs} needs phrases whose words have roles, which {dataset.name} does not give{hint}")
    if readout in ("subject", "object") and readout not in roles:
        raise ImpossibleError(f"not every phrase of {dataset.name} has a word for the read-out `{readout}`")
    if composition.name == INCREMENTAL:
        if view.context or not view.preferences:
            _check_view(embedder, composition, None)
        return Recipe(view, composition, ROLES, "dependency", direction, readout)
    if view.preferences and not view.context and composition.name != "sum":
        raise ImpossibleError(f"{embedder.name} composes by `{INCREMENTAL}` or `sum`, not by `{composition.name}`")
    if readout == "dependent" and direction == "both":
        raise ImpossibleError(f"only `{INCREMENTAL}` composition has the direction `both`")
    if view.words == "pieces":
        view = replace(view, words="first", punctuation=True)
    return Recipe(view, COMPOSITIONS["sum"], ROLES, None, direction if readout == "dependent" else None, readout)


def _pooling_view(embedder: Embedder, pooling: str) -> View:
    view, facts = embedder.view, embedder.model.facts
    if embedder.model.kind != "transformer" or view.words == "alone":
        raise ImpossibleError(f"{embedder.name} has word vectors only, and no `{pooling}` pooling")
    if view.stopwords or view.punctuation is False:
        raise ImpossibleError(f"`{pooling}` sees the whole text, so {embedder.name} cannot leave words out of it")
    if pooling == "cls":
        if facts and not facts.has_cls:
            raise ImpossibleError(f"{embedder.name} has no special first token for `cls`")
        return View(layers=view.layers, combine=view.combine)
    if facts and not facts.has_head:
        raise ImpossibleError(f"{embedder.name} is not a sentence encoder, and has no `model` pooling")
    if view.layers != (facts.layers if facts else -1,):
        raise ImpossibleError(f"the `model` pooling of {embedder.name} reads the last layer, and no other")
    return View()


@dataclass(frozen=True, eq=False)
class Cell:
    dataset: DatasetSource
    embedder: Embedder
    recipe: Recipe
    similarity: Similarity

    @cached_property
    def config_id(self) -> str:
        """A hash of the resolved settings. Names play no part in it, and nor does the dataset."""
        scoring = {"similarity": self.similarity.identity, "drop_empty": self.embedder.drop_empty}
        return digest(self.embedder.model.key, self.recipe.identity, scoring)[:16]

    @property
    def settings(self) -> dict[str, Any]:
        """The columns of the `scores` table that describe this cell."""
        recipe, composition = self.recipe, self.recipe.composition
        composed = recipe.readout == "text" or composition.name == INCREMENTAL  # else one word is taken as it is
        return {
            "config_id": self.config_id,
            "dataset": self.dataset.name,
            "language": self.dataset.language,
            "embedder": self.embedder.name,
            "embedder_id": self.embedder.model.id,
            "transform": recipe.transform and recipe.transform.name,
            "parser": recipe.parser and recipe.parser.name,
            "structure": recipe.structure,
            "direction": recipe.direction,
            "composition": composition.name if composed else None,
            "lambda": composition.lambda_ if composed else None,
            "mu": composition.mu if composed else None,
            "readout": recipe.readout,
            "similarity": self.similarity.name,
            "options": as_json(self._options()),
            "sources": as_json(self._sources()),
        }

    def _options(self) -> dict[str, Any]:
        view, facts, beta = self.recipe.view, self.embedder.model.facts, self.similarity.beta
        layers = view.layers or ()
        return {
            "layer": "last"
            if facts and layers == (facts.layers,)
            else list(layers)
            if layers[1:]
            else next(iter(layers), None),
            "combine": view.combine,
            "precision": self.embedder.model.precision,
            "prefix": self.embedder.model.prefix or None,
            "words": view.words,
            "lowercase": view.lowercase,
            "stopwords": self.embedder.stop_list and self.embedder.stop_list.name,
            "punctuation": None if view.punctuation is None else "keep" if view.punctuation else "drop",
            "unknown": view.unknown,
            "empty_texts": "drop" if self.embedder.drop_empty else "zero",
            "parser_model": self.recipe.parser and self.recipe.parser.model,
            "beta": "fixed" if isinstance(beta, float) else beta,
            "context": view.context,
            "documents": "+".join(each.name for each in self.embedder.model.documents) or None,
            **(self.recipe.transform.options if self.recipe.transform else {}),
            **(self.embedder.model.preference_model(view).described if self.embedder.model.corpus else {}),
        }

    def _sources(self) -> dict[str, str | None]:
        """The version behind each name that can change its meaning."""
        recipe, model, stop_list = self.recipe, self.embedder.model, self.embedder.stop_list
        sources: dict[str, str | None] = {f"embedder {self.embedder.name}": model.id}
        if model.corpus:
            sources = {f"corpus {model.corpus.name}": model.corpus.counts.checksum[:16]}
            sources |= {f"vectors {model.resource.name}": model.resource.checksum[:16]} if model.resource else {}
        if model.documents:
            sources = {f"text {each.name}": each.id for each in model.documents}
        if recipe.transform:
            sources |= recipe.transform.sources
        if recipe.parser and recipe.parser.is_stored:
            sources[f"parser {recipe.parser.model or recipe.parser.name}"] = recipe.parser.id
        if stop_list:
            sources[f"stopwords {stop_list.name}"] = stop_list.checksum[:16]
        for plugin in filter(None, (recipe.composition.plugin, self.similarity.plugin)):
            sources[f"plug-in {plugin.label}"] = plugin.checksum[:16]
        return sources


def as_json(values: dict[str, Any]) -> str:
    return json.dumps({key: value for key, value in values.items() if value is not None}, sort_keys=True)
