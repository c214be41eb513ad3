"""One cell of the grid, with every setting resolved."""

import json
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from icds_core.algebra.composition import MODEL_POOLINGS, Composition
from icds_core.algebra.similarity import Similarity
from icds_core.datasets.loading import DatasetSource
from icds_core.embedding.embedders import Embedder
from icds_core.embedding.encoding import View
from icds_core.hashing import digest
from icds_core.syntax.parsers import TreeSource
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

    @property
    def shape(self) -> str:
        return shape_of(self.structure or "sequence", self.direction or "l2r")

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Without the settings that do not apply, so that a new one leaves existing identities alone."""
        settings = {field.name: getattr(self.view, field.name) for field in fields(View) if field.compare}
        settings |= {"composition": self.composition.identity, "parser": self.parser and self.parser.id}
        settings |= {"structure": self.structure, "direction": self.direction}
        return {name: value for name, value in settings.items() if value is not None}


def needs_words(embedder: Embedder, composition: Composition, structure: str) -> bool:
    """A transformer's poolings, and its pieces in a row, need no tokeniser but its own."""
    in_a_row = composition.order_free or structure == "sequence"
    return composition.name not in MODEL_POOLINGS and not (embedder.view.words == "pieces" and in_a_row)


def make_recipe(
    embedder: Embedder, composition: Composition, parser: TreeSource | None, structure: str, direction: str
) -> Recipe:
    """Raises ImpossibleError. `parser` is None where `needs_words` is false."""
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
        return digest(self.embedder.model.id, self.recipe.identity, scoring)[:16]

    @property
    def settings(self) -> dict[str, Any]:
        """The columns of the `scores` table that describe this cell."""
        recipe = self.recipe
        return {
            "config_id": self.config_id,
            "dataset": self.dataset.name,
            "language": self.dataset.language,
            "embedder": self.embedder.name,
            "embedder_id": self.embedder.model.id,
            "parser": recipe.parser and recipe.parser.name,
            "structure": recipe.structure,
            "direction": recipe.direction,
            "composition": recipe.composition.name,
            "lambda": recipe.composition.lambda_,
            "mu": recipe.composition.mu,
            "readout": "text",
            "similarity": self.similarity.name,
            "options": _json(self._options()),
            "sources": _json(self._sources()),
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
            "words": view.words,
            "lowercase": view.lowercase,
            "stopwords": self.embedder.stop_list and self.embedder.stop_list.name,
            "punctuation": None if view.punctuation is None else "keep" if view.punctuation else "drop",
            "unknown": view.unknown,
            "empty_texts": "drop" if self.embedder.drop_empty else "zero",
            "parser_model": self.recipe.parser and self.recipe.parser.model,
            "beta": "fixed" if isinstance(beta, float) else beta,
        }

    def _sources(self) -> dict[str, str | None]:
        """The version behind each name that can change its meaning."""
        recipe, model, stop_list = self.recipe, self.embedder.model, self.embedder.stop_list
        sources: dict[str, str | None] = {f"embedder {self.embedder.name}": model.id}
        if recipe.parser and recipe.parser.is_stored:
            sources[f"parser {recipe.parser.model or recipe.parser.name}"] = recipe.parser.id
        if stop_list:
            sources[f"stopwords {stop_list.name}"] = stop_list.checksum[:16]
        for plugin in filter(None, (recipe.composition.plugin, self.similarity.plugin)):
            sources[f"plug-in {plugin.label}"] = plugin.checksum[:16]
        return sources


def _json(values: dict[str, Any]) -> str:
    return json.dumps({key: value for key, value in values.items() if value is not None}, sort_keys=True)
