"""DEF2DEF and WORD2DEF, built from WordNet.

NLTK's reader needs byte offsets that hold and files that some copies lack, and its lemmatiser has changed
between releases. This one gives the same datasets from every copy.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.datasets.dataset import Dataset, make_items

PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
TAGS = {"n": "noun", "v": "verb", "j": "adj", "a": "adj", "r": "adv"}

# WordNet's rules of detachment, as suffix:ending.
_DETACHMENTS = {
    "noun": "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
_RULES = {pos: [rule.split(":") for rule in rules.split()] for pos, rules in _DETACHMENTS.items()}
_SUFFIXES = {pos: tuple(suffix for suffix, _ in rules) for pos, rules in _RULES.items()}


class WordNet:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if not any("WordNet 3.0" in line for line in self._lines("index.noun", licence=True)):
            raise IcdsError(f"{folder} does not hold version 3.0 of WordNet.")
        self._first_synset: dict[str, dict[str, str]] = {}
        self._glosses: dict[str, dict[str, str]] = {}
        self._irregular: dict[str, dict[str, list[str]]] = {}
        for pos in PARTS_OF_SPEECH:
            # An index line ends in its synsets, by frequency of use; its third field counts them.
            index = (line.split() for line in self._lines(f"index.{pos}"))
            self._first_synset[pos] = {fields[0]: fields[-int(fields[2])] for fields in index}
            self._glosses[pos] = {line[:8]: line.partition("|")[2] for line in self._lines(f"data.{pos}")}
            self._irregular[pos] = {form: bases for form, *bases in map(str.split, self._lines(f"{pos}.exc"))}

    def _lines(self, name: str, *, licence: bool = False) -> Iterator[str]:
        if not (self._folder / name).is_file():
            raise IcdsError(f"{self._folder} is not a WordNet database: it has no {name}.")
        with (self._folder / name).open(encoding="utf-8") as stream:
            yield from (line for line in stream if line.strip() and line.startswith(" ") == licence)

    def _base_forms(self, word: str, pos: str) -> list[str]:
        regular = [word.removesuffix(suffix) + ending for suffix, ending in _RULES[pos] if word.endswith(suffix)]
        forms = [word, *self._irregular[pos].get(word, regular)]
        return [form for form in forms if form in self._first_synset[pos]]

    def defined(self, words: set[str]) -> set[str]:
        """Those that have a `definition`, of some words in lower case. This goes by each rule, and not by each word."""
        found: set[str] = set()
        for pos, known in self._first_synset.items():
            irregular = self._irregular[pos]
            found |= known.keys() | {form for form, bases in irregular.items() if any(each in known for each in bases)}
            for suffix, ending in _RULES[pos]:
                found |= {
                    each.removesuffix(ending) + suffix for each in known if each.endswith(ending)
                } - irregular.keys()
        return words & found

    def lemma(self, word: str) -> str:
        """The word lemmatised as a noun, a verb, an adverb and an adjective in turn."""
        for pos in ("noun", "verb", "adv", "adj"):
            if word.endswith(_SUFFIXES[pos]) or word in self._irregular[pos]:  # or else it can only stay
                word = min(self._base_forms(word, pos), key=len, default=word)
        return word

    def definition(self, word: str, pos: str | None = None) -> str | None:
        """The first synset's gloss without examples, cut at the first semicolon, with a final full stop."""
        word = word.lower().replace(" ", "_")
        for part in [pos] if pos else PARTS_OF_SPEECH:
            for form in self._base_forms(word, part):
                gloss = re.sub(r'"[^"]*"', "", self._glosses[part][self._first_synset[part][form]])
                return gloss.strip().lstrip("; ").partition(";")[0].rstrip(" :,").removesuffix(".") + "."
        return None


def build_def2def(pairs: Dataset, wordnet: WordNet, *, use_pos: bool = False) -> Dataset:
    """Replaces each word by its first definition, and keeps the pair's rating."""
    sides = _words_with_pos(pairs, use_pos)
    definitions = _definitions(sides, wordnet)
    text_a, text_b = (pl.Series([definitions.get(word) for word in side], dtype=pl.String) for side in sides)
    defined = pairs.items.with_columns(word_a=pl.col("text_a"), word_b=pl.col("text_b"), text_a=text_a, text_b=text_b)
    defined = defined.drop_nulls(["text_a", "text_b"])
    lost = pairs.items.height - defined.height
    notes = (
        [f"{lost:,} of {pairs.items.height:,} pairs are left out, as {_undefined(sides, definitions)}"] if lost else []
    )
    items = make_items(f"The DEF2DEF of these words{'' if not notes else f' ({notes[0]})'}", **defined.to_dict())
    return Dataset(items, unscored=pairs.unscored + lost, notes=notes)


def build_word2def(
    pairs: Dataset,
    wordnet: WordNet,
    vocabulary: Collection[str],
    stopwords: Collection[str],
    *,
    pool_size: int,
    negatives: int,
    seed: int,
    use_pos: bool = False,
    excluded: Iterable[str] = (),
) -> Dataset:
    """Pairs each word's definition with that word, and with `negatives` random words of a pool."""
    if negatives > pool_size:
        raise IcdsError(f"{negatives:,} negatives cannot be drawn from a pool of {pool_size:,} words.")
    barred = {word.lower() for word in excluded}
    theirs = {wordnet.definition(word) for word in barred} - {None}  # a synonym would bring the same text in
    sides = [
        [word for word in side if word[0].lower() not in barred and wordnet.definition(*word) not in theirs]
        for side in _words_with_pos(pairs, use_pos)
    ]
    definitions = _definitions(sides, wordnet)
    words = {word for side in sides for word, _ in side}
    eligible = pool_words(vocabulary, {word.lower() for word in words} | barred, stopwords, wordnet)
    if len(eligible) < pool_size:
        raise IcdsError(f"The vocabulary gives {len(eligible):,} pool words, fewer than `pool_size` ({pool_size:,}).")
    random = np.random.RandomState(seed)  # unlike Generator's, its stream is the same in every NumPy release
    pool = [eligible[place] for place in random.permutation(len(eligible))[:pool_size]]
    by_group, candidates = {}, {}
    for word, pos in sorted(definitions):
        group = f"{word} ({pos})" if pos else word
        by_group[group] = definitions[word, pos]
        candidates[group] = [word, *(pool[place] for place in random.permutation(pool_size)[:negatives])]
    lost = len({word for side in sides for word in side}) - len(definitions)
    notes = (
        [f"{lost:,} of {lost + len(definitions):,} words are left out, as {_undefined(sides, definitions)}"]
        if lost
        else []
    )
    if barred and sum(map(len, sides)) == 2 * pairs.items.height:
        notes.append("`exclude` holds none of the words")
    items = word_definition_items("The WORD2DEF of these words", by_group, candidates)
    return Dataset(items, unscored=lost * (negatives + 1), notes=notes)


def pool_words(
    vocabulary: Collection[str], taken: Collection[str], stopwords: Collection[str], wordnet: WordNet
) -> list[str]:
    """The lemmas that may serve as negatives, sorted so that a seed always draws the same ones."""
    plain = {word for word in filter(re.compile("[a-z]+").fullmatch, vocabulary) if word not in taken}
    lemmas = set(map(wordnet.lemma, wordnet.defined(plain)))
    return sorted(
        wordnet.defined({each for each in lemmas if each in vocabulary and not (each in taken or each in stopwords)})
    )


def word_definition_items(
    where: str, definitions: Mapping[str, str], candidates: Mapping[str, list[str]]
) -> pl.DataFrame:
    """WORD2DEF's rows. The first of each group's candidates is the word defined."""
    groups = [group for group, words in candidates.items() for _ in words]
    return make_items(
        where,
        text_a=[definitions[group] for group in groups],
        text_b=[word for words in candidates.values() for word in words],
        gold=[float(place == 0) for words in candidates.values() for place in range(len(words))],
        group=groups,
        word_a=[candidates[group][0] for group in groups],
    )


Word = tuple[str, str]  # with its part of speech, or "" for any


def _words_with_pos(pairs: Dataset, use_pos: bool) -> list[list[Word]]:
    if not use_pos:
        return [[(word, "") for word in pairs.items[f"text_{side}"]] for side in "ab"]
    details = [json.loads(detail or "{}") for detail in pairs.items["details"]]
    if not all("pos_a" in detail for detail in details):
        raise IcdsError("`use_pos` needs words that carry tags, such as sun-n, run-v and red-j.")
    return [
        [(word, TAGS[detail[f"pos_{side}"]]) for word, detail in zip(pairs.items[f"text_{side}"], details, strict=True)]
        for side in "ab"
    ]


def _definitions(sides: list[list[Word]], wordnet: WordNet) -> dict[Word, str]:
    found = {word: wordnet.definition(*word) for side in sides for word in side}
    return {word: definition for word, definition in found.items() if definition}


def _undefined(sides: list[list[Word]], definitions: Mapping[Word, str]) -> str:
    words = sorted({word[0] for side in sides for word in side if word not in definitions})
    return f"WordNet lacks {', '.join(words[:5])}" + (f" and {len(words) - 5:,} more" if len(words) > 5 else "")
