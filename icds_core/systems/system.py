"""A system: a spec with its parts found, and once it is loaded, with its model open and its fits made."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from icds_core.algebra.similarity import MEASURE_CONTROLS, PHRASE_COUNT, Similarity
from icds_core.base.arrays import Arrays, Ints, distinct
from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor
from icds_core.base.plugins import Plugin
from icds_core.base.progress import progress
from icds_core.base.store import Store, digest, open_store, source_checksum
from icds_core.corpus.folder import Corpus
from icds_core.embedders.base import Embedder, Model
from icds_core.preferences.selection import PreferenceModel, prepare
from icds_core.syntax.parsers.base import RELEASED, Rules
from icds_core.syntax.spelling import UNSPACED_WORD
from icds_core.syntax.texts import FIT
from icds_core.syntax.tokeniser import is_split
from icds_core.systems.batch import Batch
from icds_core.systems.coverage import warn_of_gaps
from icds_core.systems.learning import index_of, learning_key
from icds_core.systems.pipeline import Pipeline, Vectors
from icds_core.systems.recipe import Recipe
from icds_core.systems.spec import SystemSpec
from icds_core.transforms import fitting

if TYPE_CHECKING:
    from icds_core.systems.resolver import SystemResolver

UNSPLIT = "rules-1 cannot find the words of a language without spaces. Name a parser, or rules-1 if spaces part them"
_OF_VIEWS = ("combine", "words", "lowercase", "compounds", "key_pattern", "unknown", "context")


@dataclass(frozen=True, eq=False)
class System:
    embedder: Embedder
    recipe: Recipe
    similarity: Similarity
    _: KW_ONLY
    spec: SystemSpec | None = None  # another system's imported predictions have none
    resolver: "SystemResolver | None" = None  # of a system by itself. It knows what the names were found to be
    loaded: Pipeline | None = None
    known_id: str | None = None  # that it was saved or scored under

    @cached_property
    def config_id(self) -> str:
        """A hash of the settings and of the models' content. Names play no part in it, and nor does the dataset."""
        if self._counted_in:
            return digest(PHRASE_COUNT, self._counted_in.id)[:16]
        scoring = {"similarity": self.similarity.identity, "drop_empty": self.embedder.drop_empty}
        return self.known_id or digest(self.embedder.model.key, self.recipe.identity, scoring)[:16]

    @property
    def _counted_in(self) -> Corpus | None:
        """The corpus, if it only counts phrases. That is one system, whichever embedder it was made from."""
        return self.recipe.corpus if self.recipe.control == PHRASE_COUNT else None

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
        return digest(model.key, recipe.identity, code, *([learning_key(model, recipe)] if recipe.corpus else []))

    @property
    def content_key(self) -> str:
        """Of a loaded system's vectors. It holds the fit, since a saved system lacks the texts of that."""
        fitted = {**((self.recipe.transform and self.recipe.transform.parameters) or {}), **(self.recipe.fit or {})}
        checksums = {name: hashlib.sha256(each.tobytes()).hexdigest() for name, each in fitted.items()}
        return digest(self.vectors_key, checksums)

    @property
    def settings(self) -> dict[str, Any]:
        """The columns of the `scores` table that describe it."""
        recipe, composition = self.recipe, self.recipe.composition
        composed = recipe.readout == "text" or composition.needs_preferences  # else one word is taken as it is
        composed &= not recipe.keeps_words and self.similarity.task != FIT and recipe.control not in MEASURE_CONTROLS
        settings = {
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
            "spec": self._spec_json,
        }
        if corpus := self._counted_in:
            options = as_json({"control": PHRASE_COUNT, "empty_texts": "zero", **corpus.described})
            settings |= {"embedder": PHRASE_COUNT, "embedder_id": corpus.id, "transform": None, "options": options}
        return settings

    @property
    def shared_settings(self) -> dict[str, Any]:
        """For a file that leaves this machine, and so names none of its folders."""
        return self.settings | {"spec": self.spec and self.spec.model_copy(update={"base": None}).as_json()}

    @cached_property
    def _spec_json(self) -> str | None:
        return self.spec.as_json() if self.spec else None

    @property
    def plugins(self) -> list[Plugin]:
        recipe = self.recipe
        parts = self.embedder.model, self.similarity, recipe.parser, recipe.transform, recipe.composition
        return [part.plugin for part in parts if part and part.plugin]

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
            **(self.recipe.corpus.described if self.recipe.corpus else {}),
            **self.embedder.model.options(view),
        }

    @property
    def sources(self) -> dict[str, str]:
        """The version behind each name that can change its meaning."""
        recipe, model, stop_list = self.recipe, self.embedder.model, self.embedder.stop_list
        sources = model.sources(self.embedder.name) | (recipe.transform.sources if recipe.transform else {})
        if recipe.parser and recipe.parser.is_stored:
            sources[f"parser {recipe.parser.model or recipe.parser.name}"] = recipe.parser.id
        sources |= recipe.corpus.sources if recipe.corpus else {}
        if stop_list:
            sources[f"stopwords {stop_list.name}"] = stop_list.checksum[:16]
        return sources | {f"plug-in {each.label}": each.edition for each in self.plugins if each is not model.plugin}

    def load(self, pipeline_of: Callable[[Model, Store], Pipeline] = Pipeline) -> Self:
        """Converts, indexes and fits in this process. It then holds what was fitted."""
        store = self.resolver.finder.store if self.resolver else open_store()
        pipeline, recipe = pipeline_of(self.embedder.model, store), self.recipe
        with store.in_use():
            prepare(self.indexes, store, Executor())
            pipeline.prepare(self.embedder, recipe)
            fit = pipeline.learner.fit_of(recipe) if recipe.composition.is_fitted else None
            parameters = pipeline.fitted.parameters(recipe.transform, recipe.view) if recipe.transform else {}
        return replace(self.with_fits(parameters, fit), loaded=pipeline)

    def with_fits(self, parameters: Arrays, fit: Arrays | None) -> Self:
        """Those of its transform, and of its composition."""
        transform = self.recipe.transform and replace(self.recipe.transform, parameters=parameters)
        return replace(self, recipe=replace(self.recipe, transform=transform, fit=fit))

    @property
    def indexes(self) -> list[PreferenceModel]:
        """The counts that it looks up, unless its embedder has them indexed."""
        looks_up = self.similarity.task == FIT or self.recipe.composition.needs_roles
        corpus = None if self.embedder.model.counted_from else self.recipe.corpus
        return [index_of(corpus)] if corpus and looks_up else []

    @property
    def pipeline(self) -> Pipeline:
        assert self.loaded, "`load` comes first"
        return self.loaded

    @cached_property
    def width(self) -> int:
        """A plug-in shows it only by a word that it knows."""
        recipe = self.recipe
        self.require_vectors()
        for word in ("a", "the", "1"):
            probe = Batch.of_tree([word], recipe.shape) if recipe.parser == RELEASED else Batch([word])
            if width := self.pipeline.vectors(probe, recipe)[0].shape[1]:
                return int(width)
        raise IcdsError(
            f"{self.embedder.name} knows no word of this text, so the width of its zero vector is not known."
        )

    def require_vectors(self) -> None:
        if self.recipe.keeps_words:
            raise IcdsError(
                f"`{self.similarity.name}` compares texts word by word, so this system gives no vector for a "
                "text. Compare texts with it, or name another similarity."
            )

    def vectors(self, batch: Batch, advance: Callable[[int], None] = lambda _: None) -> tuple[Vectors, Ints]:
        """And each text's coverage. For an alignment, they are its words."""
        parser = None if self.spec and self.spec.parser else self.recipe.parser
        is_unsplit = isinstance(parser, Rules) and not is_split(batch.texts, parser.language)
        if is_unsplit and any(map(UNSPACED_WORD.search, batch.texts)):
            raise IcdsError(f"This is not possible: {UNSPLIT}.")
        vectors, coverage = self.pipeline.vectors(batch, self.recipe, advance)
        if self.recipe.keeps_words:
            return vectors, coverage
        if not vectors.shape[1]:
            size = len(batch.texts), self.width
            vectors = sparse.csr_array(size) if self.recipe.view.is_sparse else np.zeros(size, np.float32)
        elif vectors.size:
            self.__dict__["width"] = vectors.shape[1]
        return vectors, coverage

    def of_texts(self, texts: list[str], *, shown: bool = False) -> tuple[Vectors, Ints]:
        """Composes each distinct text once. The coverage is added up. `shown` draws a progress bar."""
        different, places = distinct(texts)
        with progress("Encoding", len(different), "texts", shown=shown) as advance:
            vectors, coverage = self.vectors(Batch(different), advance)
        return vectors if len(different) == len(texts) else vectors[places], coverage[places].sum(axis=0)

    def encode(self, texts: list[str], *, shown: bool = False) -> Vectors:
        """A row for each text. What was unknown or truncated is logged as a warning."""
        vectors, totals = self.of_texts(texts, shown=shown)
        warn_of_gaps(self.embedder.name, totals, len(texts))
        return vectors


def as_json(values: dict[str, Any]) -> str:
    return json.dumps({key: value for key, value in values.items() if value is not None}, sort_keys=True)
