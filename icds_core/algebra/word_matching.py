"""The alignment similarities, which match two texts word by word and need no vector for either."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numba import njit

from icds_core.algebra.compositions.base import OfWords
from icds_core.algebra.similarity import GreedyOptions, Similarity, TransportOptions
from icds_core.algebra.words import EmbeddedWords, WordShares, shares_by_text
from icds_core.base.arrays import Floats, Ints, Mask, offsets_of, places_in, runs_of, sums_by_item
from icds_core.base.errors import IcdsError
from icds_core.catalog.finder import Finder
from icds_core.syntax.roles import grammar_of
from icds_core.syntax.spelling import fold_case
from icds_core.syntax.tokens import LEMMA

_NUMERAL = r"^[+-]?\d[\d.,:/]*$"
_IN_THOUSANDS = r"^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
CHARACTERS_TO_ALIGN = 200_000  # at a time, since each word's vector is held
MOST_WORD_PAIRS = 16_000_000  # of two texts under `transport`, which needs them all at once
_WORD_PAIRS_AT_A_TIME = 2**22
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

    @property
    def is_zero(self) -> Mask:
        return np.asarray(self.first == self.stop)

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, texts: Any) -> "WordSets":
        return replace(self, first=self.first[texts], stop=self.stop[texts])

    def in_order(self) -> "WordSets":
        """With each text's words after those of the text before."""
        words, bounds = places_in(self.first, self.stop), offsets_of(self.stop - self.first)
        return WordSets(bounds[:-1], bounds[1:], *(each[words] for each in list(vars(self).values())[2:]))

    @classmethod
    def joined(cls, parts: Sequence["WordSets"]) -> "WordSets":
        """A part in which no word has shown the embedder's width is widened."""
        before, width = offsets_of([len(part.norms) for part in parts]), max(part.units.shape[1] for part in parts)
        moved = []
        for part, start in zip(parts, before, strict=False):
            units = np.pad(part.units, ((0, 0), (0, width - part.units.shape[1])))
            moved.append(replace(part, first=part.first + start, stop=part.stop + start, units=units))
        return cls(**{name: np.concatenate([vars(part)[name] for part in moved]) for name in vars(parts[0])})


@dataclass(frozen=True)
class WordByWord(OfWords):
    """It stands where a composition would, and leaves a text's words apart."""

    match: str = "vectors"
    with_roles: bool = False
    language: str | None = None  # where it matters

    usual_parser = "spacy"
    keeps_words = True

    @classmethod
    def for_options(cls, options: TransportOptions) -> Self:
        return cls("words", match=options.match, with_roles=options.roles > 0)

    @property
    def needs_labels(self) -> bool:  # type: ignore[override]
        return self.with_roles or self.match == "lemmas"

    @property
    def needs_heads(self) -> bool:  # type: ignore[override]
        return self.with_roles

    def for_language(self, language: str, finder: Finder) -> Self:
        return replace(self, language=language.partition("-")[0]) if self.with_roles else self

    def of_words(self, words: EmbeddedWords) -> WordSets:
        vectors, offsets = words.vectors(), words.words.offsets
        norms = np.linalg.norm(vectors, axis=1).astype(np.float64)
        kept = (norms != 0) if self.match == "vectors" else ~words.filtered
        forms = pl.Series([fold_case(form, dotless_i=words.dotless_i) for form in words.words.types], dtype=pl.String)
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

    def shares(self, words: EmbeddedWords, similarity: Similarity) -> WordShares:
        assert similarity.alignment
        sets, offsets, forms = self.of_words(words), words.words.offsets, words.words.forms
        found = matches(sets, 0, 1, similarity.alignment)
        places = [sets.places[sets.first[text] : sets.stop[text]] + offsets[text] for text in (0, 1)]
        gave, remarks = np.zeros((len(forms), 1)), {}
        pairs = pl.DataFrame({"a": places[0][found.in_a], "b": places[1][found.in_b], "share": found.share})
        pairs = (
            pairs.with_columns(alike=found.alike).group_by("a", "b").agg(pl.col("alike").first(), pl.col("share").sum())
        )
        for own, other in ("ab", "ba"):
            np.add.at(gave[:, 0], pairs[own].to_numpy(), (pairs["alike"] * pairs["share"]).to_numpy())
            chief = pairs.filter(pl.col("share") > 0).sort(-pl.col("share"), other).group_by(own).agg(pl.all().head(2))
            for word, partners, alike in chief.select(own, other, "alike").rows():
                remarks[word] = ", ".join(f"{forms[at]} {value:.2f}" for at, value in zip(partners, alike, strict=True))
        roles = words.roles(grammar_of(self.language or "")) if self.needs_labels else None
        texts = shares_by_text(words, roles, np.zeros(len(forms), bool), gave, remarks, with_roles=self.with_roles)
        return WordShares(("gave",), texts, found.total, is_alignment=True)


class Matches(NamedTuple):
    """Each has a word of either text, by its number there. The similarity is the sum of `alike` times `share`."""

    in_a: Ints
    in_b: Ints
    alike: Floats
    share: Floats

    @property
    def total(self) -> float:
        return float(self.alike @ self.share)


def matches(sets: WordSets, a: int, b: int, options: TransportOptions) -> Matches:
    one, other = (slice(sets.first[text], sets.stop[text]) for text in (a, b))
    if one.start == one.stop or other.start == other.stop:
        return Matches(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros(0))
    largest = max(sets.norms[one].max(), sets.norms[other].max())
    of_a, of_b = (_weights(sets.norms[side], largest, float(options.power)) for side in (one, other))
    if isinstance(options, GreedyOptions):
        return _greedy(sets, one, other, of_a, of_b, options)
    if len(of_a) * len(of_b) > MOST_WORD_PAIRS:
        raise IcdsError(
            f"`transport` would match {len(of_a):,} words with {len(of_b):,}; the limit is {MOST_WORD_PAIRS:,} "
            "pairs of words. Cut the texts, or use `greedy`."
        )
    return _transport(_alike(sets, one, other, options).astype(np.float64), of_a, of_b)


@njit(cache=True, nogil=True)
def _weights(norms: Floats, largest: float, power: float) -> Floats:
    """An unknown word is taken to be rare, and weighs what the pair's heaviest word does."""
    weights = np.ones(len(norms))
    for word in range(len(norms)):
        if norms[word]:
            weights[word] = (norms[word] / largest) ** power
    return weights / weights.sum()


def _alike(sets: WordSets, one: slice, other: slice, options: TransportOptions) -> Floats:
    alike = sets.units[one] @ sets.units[other].T
    alike.clip(-1, 1, out=alike)
    if options.match != "vectors":
        alike[(sets.numbers[one, None] == sets.numbers[other]) & (sets.numbers[other] > 0)] = 0
        alike[sets.spellings[one, None] == sets.spellings[other]] = 1
    if options.roles:
        alike[(sets.roles[one, None] != sets.roles[other]) & (alike > 0)] *= 1 - options.roles
    return alike


def _greedy(sets: WordSets, one: slice, other: slice, of_a: Floats, of_b: Floats, options: GreedyOptions) -> Matches:
    """A few words of `a` at a time, so that texts of any length fit in memory."""
    step, words_b = max(1, _WORD_PAIRS_AT_A_TIME // len(of_b)), np.arange(len(of_b))
    partners_of_a, best_of_a = [], []
    for start in range(0, len(of_a), step):
        alike = _alike(sets, slice(one.start + start, min(one.start + start + step, one.stop)), other, options)
        partners_of_a.append(alike.argmax(axis=1))
        best_of_a.append(alike[np.arange(len(alike)), partners_of_a[-1]])
        partners = alike.argmax(axis=0)
        best = alike[partners, words_b]
        if not start:
            partners_of_b, best_of_b = partners, best
        else:
            partners_of_b = np.where(best > best_of_b, start + partners, partners_of_b)
            best_of_b = np.maximum(best, best_of_b)
    if options.directed:
        return Matches(partners_of_b, words_b, best_of_b, of_b)
    in_a, in_b = np.concatenate([partners_of_b, np.arange(len(of_a))]), np.concatenate([words_b, *partners_of_a])
    return Matches(in_a, in_b, np.concatenate([best_of_b, *best_of_a]), np.concatenate([of_b, of_a]) / 2)


def _transport(alike: Floats, of_a: Floats, of_b: Floats) -> Matches:
    import ot  # it takes seconds to import

    if not np.isfinite(alike).all():  # the score says so
        return Matches(np.zeros(1, np.int64), np.zeros(1, np.int64), np.full(1, np.nan), np.ones(1))
    shares, record = ot.emd(of_a, of_b, 1 - alike, numItermax=_MOST_STEPS, log=True)
    if record["warning"]:
        raise IcdsError(f"No optimal transport was found between two texts: {record['warning']}")
    in_a, in_b = np.nonzero(shares)
    return Matches(in_a, in_b, alike[in_a, in_b], shares[in_a, in_b])


def align_pairs(sets: WordSets, left: Ints, right: Ints, options: TransportOptions) -> Floats:
    """The similarity of each pair of texts; 0 where one has no word."""
    return np.fromiter((matches(sets, a, b, options).total for a, b in zip(left, right, strict=True)), np.float64)


def align_all(left: WordSets, right: WordSets, options: TransportOptions) -> Floats:
    """The similarity of each text of `left` with each of `right`."""
    sets, shape = WordSets.joined([left, right]).in_order(), (len(left), len(right))
    if not isinstance(options, GreedyOptions):
        a, b = np.indices(shape).reshape(2, -1)
        return align_pairs(sets, a, b + len(left), options).reshape(shape)
    bounds, out = np.append(sets.first, len(sets.norms)), np.zeros(shape)
    of_b, bounds_b = slice(bounds[len(left)], None), bounds[len(left) :] - bounds[len(left)]
    step, power = max(1, _WORD_PAIRS_AT_A_TIME // max(bounds_b[-1], 1)), float(options.power)
    for run in runs_of((sets.stop - sets.first)[: len(left)], step) if bounds_b[-1] else ():
        first, own = bounds[run.start], bounds[run.start : run.stop + 1] - bounds[run.start]
        best_a = np.empty((own[-1], len(right)), np.float32)
        best_b = np.full((len(own) - 1, bounds_b[-1]), -1, np.float32)
        for start in range(0, own[-1], 2 * step):  # more than once only for a very long text
            alike = _alike(sets, slice(first + start, first + min(start + 2 * step, own[-1])), of_b, options)
            texts = own.searchsorted(np.arange(start, start + len(alike)), "right") - 1
            _keep_best(alike.astype(np.float32, copy=False), texts, bounds_b, best_a[start:], best_b)
        norms = sets.norms[first : first + own[-1]], sets.norms[of_b]
        means_b = _weighted_means(best_b, norms[1], bounds_b, norms[0], own, power)
        means_a = _weighted_means(best_a.T.copy(), norms[0], own, norms[1], bounds_b, power).T
        out[run] = means_b if options.directed else (means_a + means_b) / 2
    return out


@njit(cache=True, nogil=True)
def _keep_best(alike: Floats, texts: Ints, bounds: Ints, of_rows: Floats, of_columns: Floats) -> None:
    """Each row's best in each run of columns, and each column's best in the rows of each of `texts`."""
    for at in range(len(alike)):
        row, highest = alike[at], of_columns[texts[at]]
        for word in range(len(row)):
            highest[word] = np.maximum(highest[word], row[word])
        for text in range(len(bounds) - 1):
            best = np.float32(-1)
            for value in row[bounds[text] : bounds[text + 1]]:
                best = max(best, value)
            of_rows[at, text] = best


@njit(cache=True, nogil=True)
def _weighted_means(best: Floats, norms: Floats, bounds: Ints, others: Floats, theirs: Ints, power: float) -> Floats:
    """Over each text's words, of their best match in each other text. `best` and the result have a row for that."""
    means, largest = np.zeros((len(theirs) - 1, len(bounds) - 1)), np.zeros(len(theirs) - 1)
    for other in range(len(largest)):
        for norm in others[theirs[other] : theirs[other + 1]]:
            largest[other] = max(largest[other], norm)
    for text in range(len(bounds) - 1):
        first, own = bounds[text], norms[bounds[text] : bounds[text + 1]]
        if not len(own):
            continue
        heaviest, has_unknown = own.max(), own.min() == 0
        weights = _weights(own, heaviest, power)
        for other in range(len(largest)):
            if theirs[other] < theirs[other + 1]:
                if has_unknown:  # or else the other text moves no weight
                    weights = _weights(own, max(heaviest, largest[other]), power)
                for word in range(len(own)):
                    means[other, text] += weights[word] * best[other, first + word]
    return means
