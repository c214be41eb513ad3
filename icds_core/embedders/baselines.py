"""The embedders that serve as controls: `overlap`, `tfidf`, `length` and `frequency`."""

import hashlib
import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from icds_core.algebra.similarity import Similarity
from icds_core.base.errors import IcdsError
from icds_core.base.settings import Axis
from icds_core.base.store import Store, digest, package_versions
from icds_core.catalog.wordlists import WORDFREQ, wordfreq_code
from icds_core.embedders.base import Embedder, EmbedderOptions, EmbedderRequest, Model, WordOptions, sparse_word_vectors
from icds_core.embedders.view import View, WordEncoder, WordVectors, is_punctuation
from icds_core.syntax.texts import DEFAULT_TEXT, FIT, TextFeatures
from icds_core.syntax.trees import Words

_OF_BAGS = {"overlap": "max", "tfidf": "sum"}  # whether a word occurs, and how often
_OF_CONTROLS = {"length": "sum", "frequency": "mean"}
_SENTENCE_WORDS = 20
_COLUMN_BYTES = 5  # of a word's hash. Two words of a pair share a column about once in ten billion pairs
_WITHOUT_FREQUENCIES = "Leave the control `frequency` out, by naming the others with --control."
_WITHOUT_DOCUMENTS = "Give tfidf a text of your own: {name: tfidf, documents: texts.txt}."


class BagOptions(WordOptions):
    documents: Axis[str] = None


@dataclass(frozen=True)
class Bag(Model):
    """TF-IDF takes its weights from the sentences that it is `fitted_on`."""

    frequencies: str | None = None  # or else from this language's frequencies in wordfreq

    kind = "bag of words"
    names = _OF_BAGS
    Options = BagOptions

    @classmethod
    def find(cls, request: EmbedderRequest, options: BagOptions) -> Embedder:
        name = request.name
        if options.documents and name == "overlap":
            raise IcdsError("Embedder 'overlap' weighs every word alike, and has no option `documents`.")
        usual = DEFAULT_TEXT if request.language.partition("-")[0] == "en" else WORDFREQ
        wanted = sorted(set(options.documents or [usual])) if name == "tfidf" else []
        view = options.view(name, is_sparse=True)
        if wanted == [WORDFREQ]:
            code = wordfreq_code(request.language, _WITHOUT_DOCUMENTS)
            model = cls(digest(name, code, package_versions(WORDFREQ))[:16], name, frequencies=code)
        else:
            assert request.find_texts
            documents = tuple(request.find_texts(each, request.language, request.finder) for each in wanted)
            model = cls(digest(name, [each.id for each in documents])[:16], name, fitted_on=documents)
        return Embedder(name, model, view, composition=_OF_BAGS[name])

    def open(self, store: Store) -> "BagEncoder":
        sentences = (each.sentences(store)["sequence"].struct.field("words") for each in self.fitted_on)
        return BagEncoder([words for each in sentences for words in each.to_list()], self.frequencies)

    def options(self, view: View) -> dict[str, Any]:
        documents = WORDFREQ if self.frequencies else "+".join(each.name for each in self.fitted_on)
        return {"baseline": self.name, "documents": documents or None}

    def sources(self, name: str) -> dict[str, str]:
        return {f"text {each.name}": each.id for each in self.fitted_on} or super().sources(name)

    def sees_context(self, view: View) -> bool:
        return False


def _terms(view: View, words: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFC", word) for word in view.spelled(words)]


class BagEncoder(WordEncoder):
    characters_per_batch = 20_000

    def __init__(self, documents: Sequence[Sequence[str]], frequencies: str | None) -> None:
        """With neither, every word weighs 1."""
        self._count, self._language = len(documents), frequencies
        self._holding = cache(lambda view: Counter(term for words in documents for term in set(_terms(view, words))))

    def _idf(self, terms: list[str], view: View) -> list[float]:
        if self._language is None:  # smoothed, as if one more document held every word
            holding = self._holding(view)
            return [1 + math.log((1 + self._count) / (1 + holding[term])) for term in terms]
        from wordfreq import word_frequency

        # The documents are sentences whose words are drawn by their frequencies.
        shares = (1.0 if is_punctuation(term) else word_frequency(term, self._language, minimum=1e-8) for term in terms)
        return [1 - math.log(1 - (1 - share) ** _SENTENCE_WORDS) for share in shares]

    def word_vectors(self, view: View, words: Words) -> WordVectors:
        terms, numbers = _terms(view, words.types), words.numbers
        weights = np.array(self._idf(terms, view))
        hashes = (hashlib.blake2b(term.encode(), digest_size=_COLUMN_BYTES).digest() for term in terms)
        columns = np.fromiter(map(int.from_bytes, hashes), np.int64)
        parts = weights[numbers], columns[numbers], np.arange(len(numbers) + 1)
        return sparse_word_vectors(sparse.csr_array(parts, (len(numbers), 256**_COLUMN_BYTES)), words.offsets)


@dataclass(frozen=True)
class Surface(Model):
    language: str | None = None  # of the frequencies

    kind = "control"
    names = _OF_CONTROLS
    Options = EmbedderOptions

    @classmethod
    def find(cls, request: EmbedderRequest, options: EmbedderOptions) -> Embedder:
        name = request.name
        code = wordfreq_code(request.language, _WITHOUT_FREQUENCIES) if name == "frequency" else None
        model = cls(digest(name, code, code and package_versions(WORDFREQ))[:16], name, language=code)
        view = View(lowercase=True, punctuation=False)
        return Embedder(name, model, view, composition=_OF_CONTROLS[name])

    def open(self, store: Store) -> WordEncoder:
        return SurfaceEncoder(self.language)

    def options(self, view: View) -> dict[str, Any]:
        return {"baseline": self.name, "punctuation": None}

    def sees_context(self, view: View) -> bool:
        return False

    def similarities(self, texts: TextFeatures) -> list[Similarity]:
        """How near the two numbers are; and, where the task has a side, every way in which they could give it away."""
        has_side = texts.has_candidates or texts.task == FIT
        sided = ("a_minus_b", "b_minus_a") if texts.is_ordered else ("b", "minus_b") if has_side else ()
        return [Similarity(name) for name in ("euclidean", *sided)]


@dataclass
class SurfaceEncoder(WordEncoder):
    language: str | None

    def word_vectors(self, view: View, words: Words) -> WordVectors:
        """1 for each word, or its Zipf frequency: from 0.5 for one that wordfreq lacks, to nearly 8."""
        from wordfreq import zipf_frequency

        code = self.language
        numbers = [zipf_frequency(form, code, minimum=0.5) if code else 1.0 for form in view.spelled(words.types)]
        return WordVectors.from_rows(np.array(numbers, np.float32).reshape(-1, 1), words.numbers)
