"""The alignment similarities, which match two texts word by word and need no vector for either."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from icds_core.algebra.compositions.base import OfWords
from icds_core.algebra.embedded_words import EmbeddedWords
from icds_core.algebra.options import GreedyOptions, TransportOptions
from icds_core.base.arrays import Floats, Ints, offsets_of, sums_by_item
from icds_core.base.errors import IcdsError
from icds_core.catalog.finder import Finder
from icds_core.syntax.grammars import grammar_of
from icds_core.syntax.spelling import folded
from icds_core.syntax.tokens import LEMMA

_NUMERAL = r"^[+-]?\d[\d.,:/]*$"
_IN_THOUSANDS = r"^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_MOST_STEPS = 2**31 - 1  # of the network simplex; POT's own limit cuts it short on long texts


@dataclass(frozen=True)
class WordSets:
    """Text `t` has the words `first[t]:stop[t]`. The other arrays have an item for each word."""

    first: Ints
    stop: Ints
    places: Ints  # among its text's tokens
    units: Floats  # its vector at length 1; zero for an unknown word
    norms: Floats
    spellings: Ints  # a hash of its form or its lemma
    numbers: Ints  # 1 for a number in digits, 2 for one in words, and else 0
    roles: Ints  # a hash

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, texts: Any) -> "WordSets":
        return replace(self, first=self.first[texts], stop=self.stop[texts])

    @classmethod
    def joined(cls, parts: Sequence["WordSets"]) -> "WordSets":
        """A part in which no word has shown the embedder's width is widened."""
        before, width = offsets_of([len(part.norms) for part in parts]), max(part.units.shape[1] for part in parts)
        moved = [
            replace(
                part,
                first=part.first + start,
                stop=part.stop + start,
                units=np.pad(part.units, ((0, 0), (0, width - part.units.shape[1]))),
            )
            for part, start in zip(parts, before, strict=False)
        ]
        return cls(**{name: np.concatenate([vars(part)[name] for part in moved]) for name in vars(parts[0])})


@dataclass(frozen=True)
class WordByWord(OfWords):
    """It stands where a composition would, and leaves a text's words apart."""

    match: str = "vectors"
    with_roles: bool = False
    language: str | None = None  # where it matters

    usual_parser = "spacy"

    @classmethod
    def for_options(cls, options: TransportOptions) -> Self:
        return cls("words", match=options.match, with_roles=options.roles > 0)

    def suits(self, options: TransportOptions) -> bool:
        return replace(self, language=None) == self.for_options(options)

    @property
    def reads_labels(self) -> bool:
        return self.with_roles or self.match == "lemmas"

    @property
    def reads_trees(self) -> bool:
        return self.with_roles

    def for_language(self, language: str, finder: Finder) -> Self:
        return replace(self, language=language.partition("-")[0]) if self.with_roles else self

    def of_words(self, words: EmbeddedWords) -> WordSets:
        vectors, offsets = words.vectors(), words.words.offsets
        norms = np.linalg.norm(vectors, axis=1).astype(np.float64)
        kept = (norms != 0) if self.match == "vectors" else ~words.filtered
        forms = pl.Series([folded(form, dotless_i=words.dotless_i) for form in words.words.types], dtype=pl.String)
        spellings = forms.gather(words.words.numbers)
        in_digits, roles = spellings.str.contains(_NUMERAL), np.zeros(len(norms), np.uint64)
        numbers = in_digits.to_numpy().astype(np.int8)
        if self.match == "lemmas":
            # A compound that a table holds whole is no longer the parser's word.
            is_parsed = words.tagged["form"] == pl.Series(words.words.forms, dtype=pl.String)
            spellings = words.tagged.select(LEMMA).to_series().zip_with(is_parsed, spellings)
            numbers[((words.tagged["pos"] == "NUM") & ~in_digits).to_numpy()] = 2
        if self.with_roles:
            found = words.roles(grammar_of(self.language or ""))
            roles = pl.Series(found.names).hash().to_numpy()[found.numbers]
        bounds, places = offsets_of(sums_by_item(kept, offsets)), np.arange(len(norms)) - offsets[words.words.texts]
        units = vectors[kept] / np.where(norms == 0, 1, norms).astype(vectors.dtype)[kept, None]
        spellings = spellings.str.replace_all(",", "").zip_with(spellings.str.contains(_IN_THOUSANDS), spellings)
        hashes = spellings.hash().to_numpy()[kept]
        return WordSets(bounds[:-1], bounds[1:], places[kept], units, norms[kept], hashes, numbers[kept], roles[kept])


def matches(sets: WordSets, a: int, b: int, options: TransportOptions) -> tuple[Floats, Floats]:
    """For each word of text `a` and each of `b`: how alike they are, and their match's share in the similarity."""
    one, other = (slice(sets.first[text], sets.stop[text]) for text in (a, b))
    alike = (sets.units[one] @ sets.units[other].T).astype(np.float64).clip(-1, 1)
    if options.match != "vectors":
        alike[(sets.numbers[one, None] == sets.numbers[other]) & (sets.numbers[other] > 0)] = 0
        alike[sets.spellings[one, None] == sets.spellings[other]] = 1
    if options.roles:
        alike[(sets.roles[one, None] != sets.roles[other]) & (alike > 0)] *= 1 - options.roles
    if not alike.size or not np.isfinite(alike).all():
        return alike, np.zeros_like(alike)
    # An unknown word is taken to be rare, and weighs what the pair's heaviest word does.
    largest = max(sets.norms[one].max(), sets.norms[other].max()) or 1
    of_a, of_b = (np.where(sets.norms[side], sets.norms[side] / largest, 1) ** options.power for side in (one, other))
    of_a, of_b = of_a / of_a.sum(), of_b / of_b.sum()
    if isinstance(options, GreedyOptions):
        return alike, _greedy(alike, of_a, of_b, directed=options.directed)
    return alike, _transport(alike, of_a, of_b)


def _greedy(alike: Floats, of_a: Floats, of_b: Floats, *, directed: bool) -> Floats:
    shares = np.zeros_like(alike)
    shares[alike.argmax(axis=0), np.arange(len(of_b))] = of_b
    if directed:
        return shares
    shares[np.arange(len(of_a)), alike.argmax(axis=1)] += of_a
    return shares / 2


def _transport(alike: Floats, of_a: Floats, of_b: Floats) -> Floats:
    import ot  # it takes seconds to import

    shares, record = ot.emd(of_a, of_b, 1 - alike, numItermax=_MOST_STEPS, log=True)
    if record["warning"]:
        raise IcdsError(f"No optimal transport was found between two texts: {record['warning']}")
    return np.asarray(shares)


def aligned(sets: WordSets, left: Ints, right: Ints, options: TransportOptions) -> Floats:
    """The similarity of each pair of texts; 0 where one has no word."""
    found = (matches(sets, a, b, options) for a, b in zip(left.tolist(), right.tolist(), strict=True))
    return np.array([np.vdot(alike, shares) for alike, shares in found], np.float64)
