"""The baselines that need no vectors: each word is a dimension of its own."""

import math
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from icds_core.arrays import Mask
from icds_core.embedding.encoding import Leaves, View, distinct
from icds_core.embedding.sparse_words import sparse_leaves
from icds_core.syntax.trees import Words

# Each one's own composition: whether a word occurs, and how often.
BAGS = {"overlap": "max", "tfidf": "sum"}


def _terms(view: View, words: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFC", word) for word in view.spelled(words)]


@dataclass(frozen=True)
class Documents:
    count: int
    holding: Counter[str]  # how many hold each word

    @classmethod
    def of(cls, texts: Sequence[Sequence[str]], view: View) -> "Documents":
        return cls(len(texts), Counter(term for words in texts for term in set(_terms(view, words))))

    def idf(self, term: str) -> float:
        """Smoothed, as if one more document held every word."""
        return 1 + math.log((1 + self.count) / (1 + self.holding[term]))


class BagEncoder:
    characters_per_batch = 20_000

    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        """Without documents, every word weighs 1."""
        self.documents = cache(lambda view: Documents.of(documents, view))

    def encode(self, texts: Sequence[str], views: Collection[View]) -> "BagEncoding":
        return BagEncoding(self, np.zeros(len(texts), bool))


@dataclass(frozen=True)
class BagEncoding:
    """Its dimensions hold for one batch only, so a pair's texts must share a batch."""

    encoder: BagEncoder
    truncated: Mask

    def leaves(self, view: View, words: Words) -> Leaves:
        (terms, numbers), documents = distinct(_terms(view, words.forms)), self.encoder.documents(view)
        weights = np.array([documents.idf(term) for term in terms])
        parts = weights[numbers], numbers, np.arange(len(numbers) + 1)
        return sparse_leaves(sparse.csr_array(parts, (len(numbers), max(1, len(terms)))), words.offsets)
