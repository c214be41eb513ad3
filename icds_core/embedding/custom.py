"""The embedder over a user's own function or class."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from icds_core.arrays import Mask
from icds_core.embedding.encoding import Leaves, View
from icds_core.errors import IcdsError, excerpt
from icds_core.plugins import Plugin
from icds_core.syntax.trees import Words


class CustomEncoder:
    """Calls `embed(texts)`, where each text is a list of words, for a vector or None for each word.

    A class is made once, with the entry's `arguments`, and its instance is called. A function gets them on
    every call.
    """

    characters_per_batch = 100_000

    def __init__(self, plugin: Plugin, arguments: Mapping[str, Any]) -> None:
        self._plugin, self.name = plugin, plugin.label
        self._width: int | None = None
        self._embed, self._arguments = plugin.load(), arguments
        if isinstance(self._embed, type):
            try:
                self._embed, self._arguments = self._embed(**arguments), {}
            except Exception as error:
                raise plugin.failure(error) from error

    def encode(self, texts: Sequence[str], views: Collection[View]) -> "CustomEncoding":
        return CustomEncoding(self, np.zeros(len(texts), bool))

    def leaves(self, texts: list[list[str]]) -> Leaves:
        try:
            answers = [list(answer) for answer in self._embed([list(text) for text in texts], **self._arguments)]
            vectors = [None if item is None else np.asarray(item, np.float32) for text in answers for item in text]
        except Exception as error:
            raise self._plugin.failure(error) from error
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
        return Leaves.from_vectors(vectors, self._width or 0)


@dataclass(frozen=True)
class CustomEncoding:
    encoder: CustomEncoder
    truncated: Mask

    def leaves(self, view: View, words: Words) -> Leaves:
        forms = view.spelled(words.forms)
        return self.encoder.leaves([forms[start:stop] for start, stop in pairwise(words.offsets)])
