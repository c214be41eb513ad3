"""Minimal pairs, generated from the gold trees of an English treebank. Nobody rated them.

A sentence stands in two pairs: one in which who does what to whom is kept (1), and one in which it is changed (0).
"""

import json
import random
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import conllu

from icds_core.base.files import read_text
from icds_core.datasets.dataset import Dataset, make_items

MOST_WORDS = 30
Token = Any  # of the conllu library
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

    def swapped(self, one: range, other: range) -> Edit:
        (first, second), words = sorted((one, other), key=lambda run: run.start), self.words
        runs = range(first.start), second, range(first.stop, second.start), first, range(second.stop, len(words))
        return [words[place] for run in runs for place in run]

    def tagged(self, tag: str) -> list[Token]:
        return [each for each in self.tokens if each["upos"] == tag]


def _feature(token: Token, name: str) -> str | None:
    return (token["feats"] or {}).get(name)


def _swapped_arguments(sentence: _Sentence, *, oblique: bool) -> Iterator[Edit]:
    for verb in sentence.tagged("VERB"):
        for one, other in combinations(sentence.nouns_below(verb, *_ARGUMENTS), 2):
            if ("obl" in (one["deprel"], other["deprel"])) == oblique:
                yield sentence.swapped(sentence.phrase(one), sentence.phrase(other))


def _swapped_adjectives(sentence: _Sentence) -> Iterator[Edit]:
    for one, other in combinations([each for each in sentence.tagged("ADJ") if each["deprel"] == "amod"], 2):
        if one["head"] != other["head"]:
            yield sentence.swapped(*(range(each["id"] - 1, each["id"]) for each in (one, other)))


def _passives(sentence: _Sentence, participles: Mapping[str, str]) -> Iterator[Edit]:
    words = sentence.words
    for verb in sentence.tagged("VERB"):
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


def _fronted(sentence: _Sentence) -> Iterator[Edit]:
    words = sentence.words
    for verb in sentence.tagged("VERB"):
        for oblique in sentence.nouns_below(verb, "obl") if verb["head"] == 0 else ():
            if (run := sentence.phrase(oblique, ())).start >= verb["id"]:
                yield [*words[run.start : run.stop], ",", *words[: run.start], *words[run.stop :]]


def _swapped_conjuncts(sentence: _Sentence) -> Iterator[Edit]:
    for first in (each for tag in (*_NOUNS, "ADJ") for each in sentence.tagged(tag)):
        conjuncts = [] if sentence.below(first, "cop") else sentence.below(first, "conj")
        if len(conjuncts) == 1 and conjuncts[0]["upos"] == first["upos"]:
            one, other = sentence.phrase(first, ("case", "conj", "punct")), sentence.phrase(conjuncts[0])
            if one and other and one.stop < other.start:
                yield sentence.swapped(one, other)


def _shortened(sentence: _Sentence) -> Iterator[Edit]:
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


def build_minimal_pairs(files: Mapping[str, Path]) -> Dataset:
    sentences = [_Sentence(tokens) for path in files.values() for tokens in conllu.parse(read_text(path))]
    participles = {
        token["lemma"]: token["form"].lower()
        for sentence in sentences
        for token in sentence.tagged("VERB")
        if (_feature(token, "VerbForm"), _feature(token, "Tense")) == ("Part", "Past")
    }
    rows: list[tuple[str, str, float, str, str, str]] = []
    for text, each in {_text(each.words): each for each in sentences if len(each.words) <= MOST_WORDS}.items():
        changing = {"arguments": _swapped_arguments(each, oblique=False)}
        changing |= {"obliques": _swapped_arguments(each, oblique=True), "adjectives": _swapped_adjectives(each)}
        keeping = {"passive": _passives(each, participles), "conjuncts": _swapped_conjuncts(each)}
        keeping |= {"fronted": _fronted(each), "shortened": _shortened(each)}
        if (changed := _one_of(changing, each)) and (kept := _one_of(keeping, each)):
            group = str(len(rows) // 2)
            for gold, (kind, edited) in enumerate((changed, kept)):
                rows.append((text, edited, gold, changed[0], group, json.dumps({"edit": kind})))
    names = ("text_a", "text_b", "gold", "subset", "group", "details")
    return Dataset(make_items("The treebank", **{name: [row[at] for row in rows] for at, name in enumerate(names)}))
