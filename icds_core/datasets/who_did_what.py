"""A small set that needs structure. It is made from templates, with its own trees, and so needs no download.

The two answers to a question have the very same words, so a bag of words can only guess.
"""

import json
import random
import re

from icds_core.datasets.dataset import CHOICE, Dataset, items_of
from icds_core.syntax.tokens import Sentence, parse_table
from icds_core.syntax.trees import CLOSE, OPEN, SHAPES

QUESTIONS_OF_A_KIND = 50
_NOUNS = "doctor pilot farmer teacher lawyer singer soldier nurse painter sailor student judge driver baker".split()
_ADJECTIVES = "old young tall angry tired clever famous quiet".split()
_VERBS = "thank follow help visit call warn push watch".split()  # all take -ed
_TIMES = "yesterday today".split()

Word = tuple[str, str, str, str]  # its form, lemma, tag and relation


def _noun_phrase(words: list[str], relation: str) -> list[Word]:
    """Its noun comes last."""
    *adjectives, noun = words
    by = [("by", "by", "ADP", "case")] * (relation == "obl:agent")
    modifiers = [("the", "the", "DET", "det"), *((each, each, "ADJ", "amod") for each in adjectives)]
    return [*by, *modifiers, (noun, noun, "NOUN", relation)]


def _sentence(agent: list[str], verb: str, patient: list[str], time: str, form: str) -> Sentence:
    """`form` is active, passive, or fronted, where the time comes first."""
    root, when = [(f"{verb}ed", verb, "VERB", "root")], [(time, time, "NOUN", "obl:tmod")]
    if form == "passive":
        was = [("was", "be", "AUX", "aux:pass")]
        phrases = [_noun_phrase(patient, "nsubj:pass"), was, root, _noun_phrase(agent, "obl:agent")]
    else:
        phrases = [_noun_phrase(agent, "nsubj"), root, _noun_phrase(patient, "obj")]
    phrases = [when, *phrases] if form == "fronted" else [*phrases, when]
    words = [word for phrase in phrases for word in phrase]
    heads, brackets, verb_at = list[int](), list[int](), words.index(root[0])
    for phrase in phrases:
        places = range(len(heads), len(heads) + len(phrase))
        heads += [places[-1]] * (len(phrase) - 1) + [-1 if phrase is root else verb_at]
        brackets += [OPEN, *places, CLOSE]
    forms, lemmas, tags, relations = map(list, zip(*words, strict=True))
    spans = [each.span() for each in re.finditer(r"\S+", " ".join(forms))]
    return Sentence(forms, spans, lemmas, tags, heads, relations, brackets)


def build_who_did_what() -> Dataset:
    """A sentence stands with a rewording of itself, and with that rewording after two nouns or adjectives swap."""
    chance, rows, sentences = random.Random(0), list[tuple[object, ...]](), dict[str, Sentence]()

    def drawn(words: list[str]) -> list[str]:
        return sorted(words, key=lambda _: chance.random())  # only `random()` is the same in every release of Python

    for kind in ("fronted", "passive", "adjectives"):
        for _ in range(QUESTIONS_OF_A_KIND):
            (a, b, *_), (x, y, *_), (verb, *_), (time, *_) = map(drawn, (_NOUNS, _ADJECTIVES, _VERBS, _TIMES))
            true, swapped = (([x, a], [y, b]), ([y, a], [x, b])) if kind == "adjectives" else (([a], [b]), ([b], [a]))
            form = "fronted" if kind == "fronted" else "passive"
            three = [
                _sentence(agent, verb, patient, time, its)
                for (agent, patient), its in ((true, "active"), (true, form), (swapped, form))
            ]
            text, right, wrong = texts = [" ".join(each.words) for each in three]
            sentences |= zip(texts, three, strict=True)
            group = str(len(rows) // 2)
            rows += [(text, right, 1.0, group, kind), (text, wrong, 0.0, group, kind)]
    names, details = ("text_a", "text_b", "gold", "group", "subset"), json.dumps({"task": CHOICE})
    trees = parse_table(list(sentences), [[each] for each in sentences.values()], SHAPES)
    return Dataset(items_of("who-did-what", names, rows, details=details), trees)
