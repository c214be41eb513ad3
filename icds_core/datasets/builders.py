"""Datasets that are generated: DEF2DEF and WORD2DEF from WordNet, and minimal pairs from a treebank."""

import json
import random
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations
from pathlib import Path

import conllu
import numpy as np
import polars as pl
from conllu import Token
from pydantic import Field, PositiveInt

from icds_core.base.errors import IcdsError
from icds_core.base.files import read_text
from icds_core.base.settings import Settings
from icds_core.catalog.wordlists import DEFAULT_STOPWORDS, first_synsets, wordnet_lines
from icds_core.datasets.dataset import Dataset, items_of, make_items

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
Edit = list[str]
_NOUNS = ("NOUN", "PROPN")
_ARGUMENTS = ("nsubj", "nsubj:pass", "obj", "iobj", "obl")


class _Sentence:
    def __init__(self, tokens: conllu.TokenList) -> None:
        self.tokens = [token for token in tokens if isinstance(token["id"], int)]
        self.words: list[str] = [token["form"] for token in self.tokens]
        if self.tokens[0]["upos"] != "PROPN" and self.words[0].istitle() and self.words[0] != "I":
            self.words[0] = self.words[0].lower()

    def below(self, head: Token, *relations: str) -> list[Token]:
        return [each for each in self.tokens if each["head"] == head["id"] and each["deprel"] in relations]

    def nouns_below(self, head: Token, *relations: str) -> list[Token]:
        return [each for each in self.below(head, *relations) if each["upos"] in _NOUNS and self.phrase(each)]

    def phrase(self, head: Token, without: tuple[str, ...] = ("case", "cc", "punct")) -> range:
        """The places of a word and all that hangs from it. It is empty if they are not one run."""
        inside, level = [head], [each for each in self.tokens if each["head"] == head["id"]]
        level = [each for each in level if each["deprel"] not in without]
        while level:
            inside += level
            level = [each for each in self.tokens if each["head"] in {above["id"] for above in level}]
        places = sorted(each["id"] - 1 for each in inside)
        return range(places[0], places[-1] + 1) if places[-1] - places[0] + 1 == len(places) else range(0)

    def swap(self, one: range, other: range) -> Edit:
        (first, second), words = sorted((one, other), key=lambda run: run.start), self.words
        runs = range(first.start), second, range(first.stop, second.start), first, range(second.stop, len(words))
        return [words[place] for run in runs for place in run]

    def with_tag(self, tag: str) -> list[Token]:
        return [each for each in self.tokens if each["upos"] == tag]


def _feature(token: Token, name: str) -> str | None:
    return dict[str, str](token["feats"] or {}).get(name)


def _swapped_arguments(sentence: _Sentence, *, oblique: bool) -> Iterator[Edit]:
    for verb in sentence.with_tag("VERB"):
        for one, other in combinations(sentence.nouns_below(verb, *_ARGUMENTS), 2):
            if ("obl" in (one["deprel"], other["deprel"])) == oblique:
                yield sentence.swap(sentence.phrase(one), sentence.phrase(other))


def _swapped_adjectives(sentence: _Sentence) -> Iterator[Edit]:
    for one, other in combinations([each for each in sentence.with_tag("ADJ") if each["deprel"] == "amod"], 2):
        if one["head"] != other["head"]:
            yield sentence.swap(*(range(each["id"] - 1, each["id"]) for each in (one, other)))


def _passives(sentence: _Sentence, participles: Mapping[str, str]) -> Iterator[Edit]:
    words = sentence.words
    for verb in sentence.with_tag("VERB"):
        subjects, objects = sentence.nouns_below(verb, "nsubj"), sentence.nouns_below(verb, "obj")
        participle = participles.get(verb["lemma"], verb["form"] if verb["form"].endswith("ed") else None)
        if not (subjects and objects and participle) or verb["lemma"] == "have" or sentence.below(verb, "conj"):
            continue
        agent, patient, place = sentence.phrase(subjects[0]), sentence.phrase(objects[0]), verb["id"] - 1
        if agent.stop > place or patient.start != place + 1:
            continue
        finite = (("is", "are"), ("was", "were"))[_feature(verb, "Tense") == "Past"]
        forms = {"Fin": finite[_feature(objects[0], "Number") == "Plur"], "Inf": "be"}
        be = forms.get(_feature(verb, "VerbForm") or "", "being" if verb["form"].endswith("ing") else "been")
        if all(each["lemma"] != "do" for each in sentence.below(verb, "aux")):
            before = [*words[: agent.start], *words[patient.start : patient.stop], *words[agent.stop : place]]
            yield [*before, be, participle, "by", *words[agent.start : agent.stop], *words[patient.stop :]]


def _frontings(sentence: _Sentence) -> Iterator[Edit]:
    words = sentence.words
    for verb in sentence.with_tag("VERB"):
        for oblique in sentence.nouns_below(verb, "obl") if verb["head"] == 0 else ():
            if (run := sentence.phrase(oblique, ())).start >= verb["id"]:
                yield [*words[run.start : run.stop], ",", *words[: run.start], *words[run.stop :]]


def _swapped_conjuncts(sentence: _Sentence) -> Iterator[Edit]:
    for first in (each for tag in (*_NOUNS, "ADJ") for each in sentence.with_tag(tag)):
        conjuncts = [] if sentence.below(first, "cop") else sentence.below(first, "conj")
        if len(conjuncts) == 1 and conjuncts[0]["upos"] == first["upos"]:
            one, other = sentence.phrase(first, ("case", "conj", "punct")), sentence.phrase(conjuncts[0])
            if one and other and one.stop < other.start:
                yield sentence.swap(one, other)


def _shortenings(sentence: _Sentence) -> Iterator[Edit]:
    for token in sentence.tokens:
        if token["deprel"] in ("amod", "nmod") and 0 < len(run := sentence.phrase(token, ())) <= 4:
            yield [*sentence.words[: run.start], *sentence.words[run.stop :]]


def _text(words: Iterable[str]) -> str:
    text = " ".join(words)
    return text[0].upper() + text[1:]


def _one_of(kinds: Mapping[str, Iterator[Edit]], sentence: _Sentence) -> tuple[str, str] | None:
    """The first kind that it allows, so the rarest come first. The same sentence always gets the same edit."""
    for kind, edits in kinds.items():
        if texts := [_text(edit) for edit in edits if _text(edit).lower() != _text(sentence.words).lower()]:
            return kind, texts[int(random.Random(texts[0]).random() * len(texts))]
    return None


def build_minimal_pairs(files: Iterable[Path]) -> Dataset:
    """From the gold trees of an English treebank. Nobody rated them.

    A sentence stands in two pairs: one in which who does what to whom is kept (1), and one in which it is changed (0).
    """
    sentences = [_Sentence(tokens) for path in files for tokens in conllu.parse(read_text(path))]
    participles = {
        token["lemma"]: token["form"].lower()
        for sentence in sentences
        for token in sentence.with_tag("VERB")
        if (_feature(token, "VerbForm"), _feature(token, "Tense")) == ("Part", "Past")
    }
    rows: list[tuple[str, str, float, str, str, str]] = []
    for text, each in {_text(each.words): each for each in sentences if len(each.words) <= MOST_WORDS}.items():
        changing = {"arguments": _swapped_arguments(each, oblique=False)}
        changing |= {"obliques": _swapped_arguments(each, oblique=True), "adjectives": _swapped_adjectives(each)}
        keeping = {"passive": _passives(each, participles), "conjuncts": _swapped_conjuncts(each)}
        keeping |= {"fronted": _frontings(each), "shortened": _shortenings(each)}
        if (changed := _one_of(changing, each)) and (kept := _one_of(keeping, each)):
            group = str(len(rows) // 2)
            for gold, (kind, edited) in enumerate((changed, kept)):
                rows.append((text, edited, gold, changed[0], group, json.dumps({"edit": kind})))
    return Dataset(items_of("The treebank", ("text_a", "text_b", "gold", "subset", "group", "details"), rows))
