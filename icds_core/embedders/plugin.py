"""A user's own function or class."""

from dataclasses import dataclass, field
from itertools import compress, pairwise
from typing import Any

import numpy as np
from pydantic import Field

from icds_core.base.errors import IcdsError, as_broken_model, excerpt
from icds_core.base.plugins import Plugin, Version, entry_point, names_plugin
from icds_core.base.store import Store, digest
from icds_core.embedders.base import Embedder, EmbedderRequest, Model, WordOptions
from icds_core.embedders.view import Unknown, View, WordEncoder, WordVectors
from icds_core.syntax.trees import Words


class PluginOptions(WordOptions):
    unknown: Unknown = "skip"
    arguments: dict[str, Any] = Field(default_factory=dict)
    version: Version = None


@dataclass(frozen=True)
class PluginEmbedder(Model):
    plugin: Plugin = field(kw_only=True)
    uses_gpu: bool = True
    is_slow: bool = True

    kind = "plug-in"
    Options = PluginOptions

    @classmethod
    def claims(cls, request: EmbedderRequest) -> bool:
        name = request.name
        return not request.listed and (
            names_plugin(name) or bool(not request.names_file and entry_point("embedders", name))
        )

    @classmethod
    def find(cls, request: EmbedderRequest, options: PluginOptions) -> Embedder:
        plugin = request.finder.plugin(request.name, "embedders", options.arguments, options.version)
        assert plugin is not None
        with as_broken_model():
            model = cls(digest(plugin.checksum, plugin.arguments_content)[:16], plugin.label, plugin=plugin.loaded())
        return Embedder(model.name, model, options.view(model.name, lowercase=False, unknown=options.unknown))

    def open(self, store: Store) -> "PluginEncoder":
        return PluginEncoder(self.plugin)

    def sources(self, name: str) -> dict[str, str]:
        return {f"embedder {name}": self.id if self.plugin.version is None else self.plugin.edition}


class PluginEncoder(WordEncoder):
    """Calls `embed(texts)`, where each text is a list of words, for a vector or None for each word."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin, self.name, self._embed = plugin, plugin.label, plugin.instance()
        self._width: int | None = None

    def word_vectors(self, view: View, words: Words) -> WordVectors:
        forms, is_word = view.spelled(words.forms), words.where(bool)  # a compound leaves blanks
        texts = [list(compress(forms[start:stop], is_word[start:stop])) for start, stop in pairwise(words.offsets)]
        with self._plugin.running():
            answers = [list(answer) for answer in self._embed([list(text) for text in texts])]
            vectors = [None if item is None else np.asarray(item, np.float32) for text in answers for item in text]
        if list(map(len, answers)) != list(map(len, texts)):
            raise IcdsError(f"The embedder {self.name} must return a list for each text, with an item for each word.")
        for word, vector in zip((word for text in texts for word in text), vectors, strict=True):
            if vector is not None:
                self._width = self._width or vector.size
                if vector.shape != (self._width,) or not np.isfinite(vector).all():
                    raise IcdsError(
                        f"The embedder {self.name} must return finite vectors of one length, "
                        f"but that of {excerpt(word)} is not finite or has the shape {vector.shape}."
                    )
        return WordVectors.from_vectors([None, *vectors], self._width or 0, np.where(is_word, np.cumsum(is_word), 0))
