"""The controls that know one number of a text: how many words it has, or how common they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from icds_core.algebra.similarity import Similarity
from icds_core.base.hashing import digest, package_versions
from icds_core.cache.entries import Store
from icds_core.catalog.wordlists import WORDFREQ, wordfreq_code
from icds_core.datasets.traits import TextTraits
from icds_core.embedders.base import Embedder, EmbedderOptions, Model
from icds_core.embedders.encoding import WordEncoder, WordVectors
from icds_core.embedders.request import EmbedderRequest
from icds_core.embedders.view import View
from icds_core.syntax.trees import Words

_WITHOUT_FREQUENCIES = "Leave the control `frequency` out, by naming the others with --control."
_COMPOSITIONS = {"length": "sum", "frequency": "mean"}


@dataclass(frozen=True)
class Surface(Model):
    language: str | None = None  # of the frequencies

    kind = "control"
    names = _COMPOSITIONS
    Options = EmbedderOptions

    @classmethod
    def find(cls, request: EmbedderRequest, options: EmbedderOptions) -> Embedder:
        name = request.name
        code = wordfreq_code(request.language, _WITHOUT_FREQUENCIES) if name == "frequency" else None
        model = cls(digest(name, code, code and package_versions(WORDFREQ))[:16], name, language=code)
        view = View(lowercase=True, punctuation=False)
        return Embedder(name, model, view, composition=_COMPOSITIONS[name])

    def open(self, store: Store) -> "SurfaceEncoder":
        return SurfaceEncoder(self.language)

    def options(self, view: View) -> dict[str, Any]:
        return {"baseline": self.name, "punctuation": None}

    def sees_context(self, view: View) -> bool:
        return False

    def similarities(self, texts: TextTraits) -> list[Similarity]:
        """How near the two numbers are; and, where the task has a side, every way in which they could give it away."""
        sided = ("a_minus_b", "b_minus_a") if texts.is_ordered else ("b", "minus_b") if texts.has_candidates else ()
        return [Similarity(name) for name in ("euclidean", *sided)]


class SurfaceEncoder(WordEncoder):
    def __init__(self, language: str | None) -> None:
        self._language = language

    def word_vectors(self, view: View, words: Words) -> WordVectors:
        """1 for each word, or its Zipf frequency: from 0.5 for one that wordfreq lacks, to nearly 8."""
        import wordfreq

        code = self._language
        numbers = [
            wordfreq.zipf_frequency(form, code, minimum=0.5) if code else 1.0 for form in view.spelled(words.types)
        ]
        return WordVectors.from_rows(np.array(numbers, np.float32).reshape(-1, 1), words.numbers)
