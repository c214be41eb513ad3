"""The probability of a word: from wordfreq, a file, a corpus or a language model."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from heapq import nsmallest
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats, Mask
from icds_core.base.errors import IcdsError, excerpt
from icds_core.base.executor import located
from icds_core.base.files import read_lines
from icds_core.base.hashing import digest, package_versions
from icds_core.base.store import Store
from icds_core.base.tables import binary_format, read_table
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.catalog.wordlists import WORDFREQ, wordfreq_code
from icds_core.corpus.folder import word_counts_in
from icds_core.embedders.base import EmbedderRequest
from icds_core.embedders.networks.model_facts import is_transformer
from icds_core.embedders.transformer import Transformer, TransformerOptions
from icds_core.embedders.view import is_punctuation
from icds_core.syntax.spelling import folded, has_dotless_i
from icds_core.syntax.trees import Words

WITHOUT_WORDFREQ = (
    "Give a fitted transform a text of your own as `fit_on`. One that weighs words, as `sif` or `alpha` do, also "
    "needs word counts as `p`, such as a folder from `icds corpus build`."
)
_CLITIC = re.compile(r"n't|'(s|re|ve|ll|d|m)")  # which our parsers cut off, and wordfreq does not
_HEADING = re.compile(r"(?i)(?!(nan?|n/a|null|inf|infinity)$)[^\W\d]")
_GROUPED = re.compile(r"[1-9]\d{0,2}\.\d{3}")


class Probabilities(Protocol):
    def surprisals(self, texts: Sequence[str], words: Words) -> tuple[Floats, Mask]:
        """−log p of each word, in nats; and which words have no p of their own."""


class Frequencies:
    """Case is ignored. An unlisted word counts as the rarest one, and an unlisted mark as the commonest."""

    def __init__(self, shares: dict[str, float], language: str) -> None:
        self._shares, self._dotless_i = shares, has_dotless_i(language)
        self.listed = np.fromiter(shares.values(), np.float64)
        self._range = float(self.listed.min()), float(self.listed.max())

    def _share(self, word: str) -> float:
        return self._shares.get(word, 0.0)

    def surprisals(self, texts: Sequence[str], words: Words) -> tuple[Floats, Mask]:
        forms, numbers = [folded(form, dotless_i=self._dotless_i) for form in words.types], words.numbers
        rarest, commonest = self._range
        shares = np.array([self._shares.get(form, 0.0) if form.isalpha() else 0.0 for form in forms])
        for at in np.flatnonzero(shares == 0).tolist():
            is_mark = is_punctuation(words.types[at])
            shares[at] = self._shares.get(forms[at], commonest) if is_mark else self._share(forms[at])
        return -np.log(np.maximum(shares, rarest))[numbers], (shares == 0)[numbers]


class WordFreq(Frequencies):
    def __init__(self, language: str) -> None:
        import wordfreq

        self._code = wordfreq_code(language, WITHOUT_WORDFREQ)
        self._share = lru_cache(maxsize=200_000)(self._share)  # type: ignore[method-assign]
        super().__init__(wordfreq.get_frequency_dict(self._code), language)
        self._contracted = [(word, share) for word, share in self._shares.items() if "'" in word]

    def _share(self, word: str) -> float:
        import wordfreq

        if self._code == "en" and _CLITIC.fullmatch(word):
            return sum(share for listed, share in self._contracted if listed.endswith(word))
        if self._code == "en" and word.isascii() and word.isalpha():  # wordfreq would only look it up again
            return self._shares.get(word, 0.0)
        try:
            return self._shares.get(word) or float(wordfreq.word_frequency(word, self._code))  # numbers, compounds
        except ImportError:  # some languages need a tokeniser of their own for that
            return 0.0

    def commonest(self, count: int) -> dict[str, float]:
        """Of the words that are all letters, each with its share."""
        words = nsmallest(count, ((-share, word) for word, share in self._shares.items() if word.isalpha()))
        return {word: -share for share, word in words}


def read_word_counts(path: Path, language: str = "en") -> pl.DataFrame:
    """Two columns, a word and its count, with or without a header. Words that differ only in case add up."""
    if binary_format(path):
        table = read_table(path, encoding=None, delimiter=None, quoted=None, sheet=None)
        rows = [(row.line, row.cells) for row in table.rows]
    else:
        rows = [(number, _cells(line)) for number, line in enumerate(read_lines(path), 1) if line.strip(" \t,;")]
    totals: dict[str, float] = {}
    rows = [row for row in rows if not row[1][0].startswith("sep=")]
    for place, (line, cells) in enumerate(rows):
        count = _number(cells[1]) if len(cells) == 2 else None
        if count is None and (place or len(cells) != 2 or not _HEADING.match(cells[1])):
            raise IcdsError(f"{path}, line {line}: expected a word and its count, not {excerpt(' '.join(cells))}.")
        if _GROUPED.fullmatch(cells[1]):
            raise IcdsError(f"{path}, line {line}: {cells[1]} may be thousands or a fraction. Write whole numbers.")
        if place == len(rows) - 1 and cells[0].lower() in ("total", "sum") and count == sum(totals.values()):
            raise IcdsError(f"{path}, line {line}: this is the sum of the counts above it. Remove the line.")
        if count:
            word = folded(cells[0], dotless_i=has_dotless_i(language))
            totals[word] = totals.get(word, 0) + count
    if len(totals) < 2:
        raise IcdsError(f"{path} has counts of fewer than two words.")
    return pl.DataFrame({"word": list(totals), "count": list(totals.values())})


def _cells(line: str) -> list[str]:
    """The count comes last, so the word itself may be a comma."""
    found = re.fullmatch(r"""(?s)\s*("(?:[^"]|"")+"|\S.*?)\s*([\t,; ])\s*"?([^\s,;"]+)"?[\s,;]*""", line)
    if not found or "\t" in found[1]:
        return [line]
    quoted = len(found[1]) > 2 and found[1][0] == found[1][-1] == '"'
    if not quoted and found[2] != "\t" and re.search(r"\w[,;](?!\d)|\S[,; ]\s*[\d.]+$", found[1]):
        return [line]  # a third column, or a count such as 1,024
    return [found[1][1:-1].replace('""', '"') if quoted else found[1], found[3]]


def _number(text: str) -> float | None:
    try:
        return value if math.isfinite(value := float(text)) and value >= 0 else None
    except ValueError:
        return None


def of_counts(counts: pl.DataFrame, language: str) -> Frequencies:
    return Frequencies(dict(counts.select("word", pl.col("count") / pl.col("count").sum()).iter_rows()), language)


COUNTS_STAGE, _COUNTS_VERSION = "word-counts", 2


@dataclass(frozen=True)
class ProbabilitySource:
    id: str
    name: str = field(compare=False)
    resource: Resource | None = field(default=None, compare=False)  # of counts or of a model
    language: str = ""
    is_model: bool = False

    @property
    def key(self) -> str:
        """For the store. The words of one file are folded differently in some languages."""
        return digest(_COUNTS_VERSION, self.id, has_dotless_i(self.language))

    def open(self, store: Store) -> Probabilities:
        if self.resource is None:
            return WordFreq(self.language)
        if not self.is_model:
            file = store.require(COUNTS_STAGE, self.key).file("counts.parquet")
            return of_counts(pl.read_parquet(file, glob=False), self.language)
        from icds_core.transforms.surprisal import Surprisal  # PyTorch takes seconds to import

        return Surprisal(located(self.resource.path))


def wordfreq_source(language: str) -> ProbabilitySource:
    code = wordfreq_code(language, WITHOUT_WORDFREQ)
    return ProbabilitySource(digest(package_versions(WORDFREQ), code)[:16], WORDFREQ, language=code)


def find_probabilities(name: str, language: str, finder: Finder) -> ProbabilitySource:
    if name == WORDFREQ:
        return wordfreq_source(language)
    catalog, store = finder.catalog, finder.store
    is_listed = name in catalog.listed
    request = EmbedderRequest(name, finder)
    if name in catalog.names("embedder") if is_listed else is_transformer(finder.path(name)) or request.repository:
        if not Transformer.claims(request):
            raise IcdsError(f"`p` names frequencies or a language model, and {name} is a table.")
        model = Transformer.find(request, TransformerOptions()).model
        return ProbabilitySource(model.id, model.name, model.resource, is_model=True)
    if not (is_listed or finder.names_file(name)):
        catalog.get(
            name, "embedder", "wordlist", hint=f"`p` is {WORDFREQ}, a language model, or a file of word counts."
        )
    if name in catalog.names("counts", "corpus"):
        raise IcdsError(f"'{name}' has no counts of words for `p`. A folder from `icds corpus build` has them.")
    resource = word_counts_in(finder.find(name, "wordlist"))
    source = ProbabilitySource(resource.checksum[:16], resource.name, resource, language)
    if not resource.is_pending and store.get(COUNTS_STAGE, source.key) is None:
        counts = read_word_counts(resource.path, language)
        with store.put(COUNTS_STAGE, source.key) as draft:
            counts.write_parquet(draft.folder / "counts.parquet")
    return source
