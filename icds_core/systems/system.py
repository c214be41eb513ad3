"""A system: an embedder, a recipe and a similarity, with every setting resolved."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from icds_core.algebra.compositions.base import INCREMENTAL
from icds_core.algebra.similarity import Similarity
from icds_core.base.hashing import digest, source_checksum
from icds_core.base.plugins import Plugin
from icds_core.datasets.dataset import Dataset, with_shuffled_words
from icds_core.embedders.base import Embedder
from icds_core.syntax.texts import SHUFFLED
from icds_core.systems.recipe import Recipe
from icds_core.transforms import fitting

_OF_VIEWS = ("combine", "words", "lowercase", "compounds", "key_pattern", "unknown", "context")


@dataclass(frozen=True, eq=False)
class System:
    embedder: Embedder
    recipe: Recipe
    similarity: Similarity

    @cached_property
    def config_id(self) -> str:
        """A hash of the resolved settings. Names play no part in it, and nor does the dataset."""
        scoring = {"similarity": self.similarity.identity, "drop_empty": self.embedder.drop_empty}
        return digest(self.embedder.model.key, self.recipe.identity, scoring)[:16]

    @cached_property
    def vectors_key(self) -> str:
        """For the store. It covers all that can change a text's vector."""
        model, recipe = self.embedder.model, self.recipe
        code = (
            model.versions,
            recipe.parser and recipe.parser.key,
            recipe.transform and (fitting.STAGE_VERSION, recipe.transform.versions),
            source_checksum(recipe.composition),
            recipe.composition.plugin and recipe.composition.plugin.key,
        )
        return digest(model.key, recipe.identity, recipe.view.dotless_i, code)

    @property
    def settings(self) -> dict[str, Any]:
        """The columns of the `scores` table that describe it."""
        recipe, composition = self.recipe, self.recipe.composition
        composed = recipe.readout == "text" or composition.name == INCREMENTAL  # else one word is taken as it is
        composed &= not recipe.keeps_words
        return {
            "config_id": self.config_id,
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
            "sources": as_json(self.sources),
        }

    def as_given(self, dataset: Dataset) -> Dataset:
        """The pairs as this system gets them."""
        return dataset.derived(with_shuffled_words) if self.recipe.control == SHUFFLED else dataset

    @property
    def plugins(self) -> list[Plugin]:
        return [*filter(None, (self.embedder.model.plugin, self.similarity.plugin)), *self.recipe.plugins]

    def _options(self) -> dict[str, Any]:
        view, beta = self.recipe.view, self.similarity.beta
        return {
            **{name: getattr(view, name) for name in _OF_VIEWS},
            "stopwords": self.embedder.stop_list and self.embedder.stop_list.name,
            "punctuation": None if view.punctuation is None else "keep" if view.punctuation else "drop",
            "empty_texts": "drop" if self.embedder.drop_empty else "zero",
            "parser_model": self.recipe.parser and self.recipe.parser.model,
            "control": self.recipe.control,
            "composition_options": self.recipe.composition.written_options,
            "similarity_options": self.similarity.written_options,
            "beta": "fixed" if isinstance(beta, float) else beta,
            **(self.recipe.transform.options if self.recipe.transform else {}),
            **self.embedder.model.options(view),
        }

    @property
    def sources(self) -> dict[str, str]:
        """The version behind each name that can change its meaning."""
        recipe, model, stop_list = self.recipe, self.embedder.model, self.embedder.stop_list
        sources = model.sources(self.embedder.name) | (recipe.transform.sources if recipe.transform else {})
        if recipe.parser and recipe.parser.is_stored:
            sources[f"parser {recipe.parser.model or recipe.parser.name}"] = recipe.parser.id
        if stop_list:
            sources[f"stopwords {stop_list.name}"] = stop_list.checksum[:16]
        return sources | {f"plug-in {each.label}": each.edition for each in self.plugins if each is not model.plugin}


def as_json(values: dict[str, Any]) -> str:
    return json.dumps({key: value for key, value in values.items() if value is not None}, sort_keys=True)
