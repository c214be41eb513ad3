"""Datasets that are generated: DEF2DEF and WORD2DEF from WordNet, and minimal pairs from a treebank."""

import json
import random
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

import conllu
import numpy as np
import polars as pl
from pydantic import Field, PositiveInt

from icds_core.base.errors import IcdsError
from icds_core.base.files import read_text
from icds_core.base.settings import Settings
from icds_core.catalog.wordlists import DEFAULT_STOPWORDS, first_synsets, wordnet_lines
from icds_core.datasets.dataset import Dataset, items_of, make_items
from icds_core.syntax import edits

Word = tuple[str, str]  # with its part of speech, or "" for any

PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
TAGS = {"n": "noun", "v": "verb", "j": "adj", "a": "adj", "r": "adv"}
_WORD2DEF_COLUMNS = ("text_a", "text_b", "gold", "group", "word_a")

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
    """Gives the same datasets from every copy.

    NLTK's reader needs byte offsets that hold and files that some copies lack, and its lemmatiser has changed
    between releases.
    """

    def __init__(self, folder: Path) -> None:
        if not any("WordNet 3.0" in line for line in wordnet_lines(folder / "index.noun", licence=True)):
            raise IcdsError(f"{folder} does not hold version 3.0 of WordNet.")
        self._first_synset: dict[str, dict[str, str]] = {}
        self._glosses: dict[str, dict[str, str]] = {}
        self._irregular: dict[str, dict[str, list[str]]] = {}
        for pos in PARTS_OF_SPEECH:
            self._first_synset[pos] = first_synsets(folder, pos)
            self._glosses[pos] = {line[:8]: line.partition("|")[2] for line in wordnet_lines(folder / f"data.{pos}")}
            exceptions = map(str.split, wordnet_lines(folder / f"{pos}.exc"))
            self._irregular[pos] = {form: bases for form, *bases in exceptions}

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


class Def2DefOptions(Settings):
    pairs: str
    wordnet: str = "wordnet"
    use_pos: bool = False


class Word2DefOptions(Def2DefOptions):
    vocabulary: str = "wordfreq-en"
    stopwords: str = DEFAULT_STOPWORDS
    pool_size: PositiveInt = 30_000
    negatives: PositiveInt = 100
    seed: int = Field(30, ge=0, lt=2**32)
    exclude: str | None = None  # a set of word pairs, whose words take no part
    balanced: bool = False  # the negatives are other defined words, and no pool is needed


def build_def2def(pairs: Dataset, wordnet: WordNet, options: Def2DefOptions) -> Dataset:
    """Replaces each word by its first definition, and keeps the pair's rating."""
    sides = _words_with_pos(pairs, options.use_pos)
    definitions = {word: wordnet.definition(*word) for side in sides for word in side}
    text_a, text_b = (pl.Series([definitions[word] for word in side], dtype=pl.String) for side in sides)
    defined = pairs.items.with_columns(word_a=pl.col("text_a"), word_b=pl.col("text_b"), text_a=text_a, text_b=text_b)
    defined = defined.drop_nulls(["text_a", "text_b"])
    lost = pairs.items.height - defined.height
    notes = [f"{lost:,} of {pairs.items.height:,} pairs are left out, as {_lacking(definitions)}"] if lost else []
    items = make_items(f"The DEF2DEF of these words{f' ({notes[0]})' if notes else ''}", **defined.to_dict())
    return Dataset(items, unscored=pairs.unscored + lost, notes=notes, odd_score=pairs.odd_score)


def build_word2def(
    pairs: Dataset,
    wordnet: WordNet,
    vocabulary: Collection[str],
    stopwords: Collection[str],
    excluded: Iterable[str],
    options: Word2DefOptions,
) -> Dataset:
    """Pairs each word's definition with that word, and with `negatives` random words of a pool."""
    barred = {word.lower() for word in excluded}
    theirs = {wordnet.definition(word) for word in barred} - {None}  # a synonym would bring the same text in
    every = {word: wordnet.definition(*word) for side in _words_with_pos(pairs, options.use_pos) for word in side}
    definitions = {word: text for word, text in every.items() if word[0].lower() not in barred and text not in theirs}
    groups = [(f"{word} ({pos})" if pos else word, word, text) for (word, pos), text in sorted(definitions.items())]
    defined = [(group, word, text) for group, word, text in groups if text]
    lost = len(groups) - len(defined)
    notes = [f"{lost:,} of {len(groups):,} words are left out, as {_lacking(definitions)}"] if lost else []
    if barred and definitions == every:
        notes.append("`exclude` holds none of the words")
    where, negatives, size = "The WORD2DEF of these words", options.negatives, options.pool_size
    chance = np.random.RandomState(options.seed)  # unlike Generator's, its stream is the same in every NumPy release
    if options.balanced:
        items = _balanced_items(where, defined, negatives, chance)
    else:
        if negatives > size:
            raise IcdsError(f"{negatives:,} negatives cannot be drawn from a pool of {size:,} words.")
        eligible = pool_words(vocabulary, {word.lower() for word, _ in definitions} | barred, stopwords, wordnet)
        if len(eligible) < size:
            raise IcdsError(f"The vocabulary gives {len(eligible):,} pool words, fewer than `pool_size` ({size:,}).")
        pool = [eligible[place] for place in chance.permutation(len(eligible))[:size]]
        items = word2def_items(where, defined, pool, negatives, chance)
    return Dataset(items, unscored=lost * (negatives + 1), notes=notes)


def _balanced_items(
    where: str, defined: list[tuple[str, str, str]], negatives: int, chance: np.random.RandomState
) -> pl.DataFrame:
    """The words stand in a circle, and each definition meets its own and the next, so all are drawn equally often."""
    if negatives >= len(defined):
        raise IcdsError(f"{negatives:,} negatives cannot be drawn from {len(defined) - 1:,} other defined words.")
    circle, right = [defined[at] for at in chance.permutation(len(defined))], {each[1:] for each in defined}
    rows = [
        (text, other, float((other, text) in right), group, word)
        for at, (group, word, text) in enumerate(circle)
        for _, other, _ in (circle[(at + step) % len(circle)] for step in range(negatives + 1))
    ]
    return items_of(where, _WORD2DEF_COLUMNS, rows)


def pool_words(
    vocabulary: Collection[str], taken: Collection[str], stopwords: Collection[str], wordnet: WordNet
) -> list[str]:
    """The lemmas that may serve as negatives, sorted so that a seed always draws the same ones."""
    plain = {word for word in filter(re.compile("[a-z]+").fullmatch, vocabulary) if word not in taken}
    lemmas = set(map(wordnet.lemma, wordnet.defined(plain)))
    return sorted(
        wordnet.defined({each for each in lemmas if each in vocabulary and not (each in taken or each in stopwords)})
    )


def word2def_items(
    where: str, defined: Iterable[tuple[str, str, str]], pool: list[str], negatives: int, chance: np.random.RandomState
) -> pl.DataFrame:
    """For each group's name, word and definition: the definition with its word, and then with words of the pool."""
    rows = []
    for group, word, text in defined:
        rows.append((text, word, 1.0, group, word))
        rows += [(text, pool[place], 0.0, group, word) for place in chance.permutation(len(pool))[:negatives]]
    return items_of(where, _WORD2DEF_COLUMNS, rows)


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


def _lacking(definitions: Mapping[Word, str | None]) -> str:
    words = sorted({word for (word, _), text in definitions.items() if not text})
    return f"WordNet lacks {', '.join(words[:5])}" + (f" and {len(words) - 5:,} more" if len(words) > 5 else "")


MOST_WORDS = 30
_ROLES = ("nsubj", "nsubj:pass", "obj", "iobj", "obl")


def _word(token: conllu.Token) -> edits.Word:
    form, tense, number = (dict(token["feats"] or {}).get(name) for name in ("VerbForm", "Tense", "Number"))
    of_verbs = {"Fin": "VBD" if tense == "Past" else "VBP", "Inf": "VB", "Part": "VBN" if tense == "Past" else ""}
    inflection = of_verbs.get(form or "", "") if token["upos"] == "VERB" else "NNS" * (number == "Plur")
    return edits.Word(
        token["form"], token["lemma"], token["upos"], token["deprel"], token["head"], inflection, token["id"]
    )


def _text(sentence: edits.Parsed) -> str:
    text = " ".join(word.form for word in sentence.words)
    return text[0].upper() + text[1:]


def _one_of(kinds: Mapping[str, Iterator[edits.Parsed]], text: str) -> tuple[str, str] | None:
    """The first kind that it allows, so the rarest come first. The same sentence always gets the same edit."""
    for kind, edited in kinds.items():
        if texts := [each for each in map(_text, edited) if each.lower() != text.lower()]:
            return kind, texts[int(random.Random(texts[0]).random() * len(texts))]
    return None


def build_minimal_pairs(files: Iterable[Path]) -> Dataset:
    """From the gold trees of an English treebank. Nobody rated them.

    A sentence stands in two pairs: one in which who does what to whom is kept (1), and one in which it is changed (0).
    """
    trees = (tokens for path in files for tokens in conllu.parse(read_text(path)))
    sentences = [edits.Parsed.of([_word(each) for each in tokens if isinstance(each["id"], int)]) for tokens in trees]
    known = {word.lemma: word.form.lower() for each in sentences for word in each.words if word.inflection == "VBN"}

    def participle(verb: edits.Word) -> str | None:
        return known.get(verb.lemma, verb.form if verb.form.endswith("ed") else None)

    rows: list[tuple[str, str, float, str, str, str]] = []
    for text, each in {_text(each): each for each in sentences if len(each.words) <= MOST_WORDS}.items():
        swaps = partial(edits.swapped_arguments, each, roles=_ROLES)
        changing = {"arguments": swaps(oblique=False), "obliques": swaps(oblique=True)}
        changing |= {"adjectives": edits.swapped_adjectives(each)}
        keeping = {"passive": edits.passives(each, participle), "conjuncts": edits.swapped_conjuncts(each)}
        keeping |= {"fronted": edits.frontings(each), "shortened": edits.shortenings(each)}
        if (changed := _one_of(changing, text)) and (kept := _one_of(keeping, text)):
            group = str(len(rows) // 2)
            for gold, (kind, edited) in enumerate((changed, kept)):
                rows.append((text, edited, gold, changed[0], group, json.dumps({"edit": kind})))
    return Dataset(items_of("The treebank", ("text_a", "text_b", "gold", "subset", "group", "details"), rows))
