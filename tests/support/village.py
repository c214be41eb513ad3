"""A made-up corpus of two topics with one idiom, and plain counts of it. Its labels are model-labelled."""

from collections import Counter
from pathlib import Path
from random import Random

import numpy as np

from tests.support import toys
from tests.support.corpora import build, conllu

FARM = {"nouns": "goat cow hen barn hay gate", "verbs": "feed herd milk", "adjectives": "muddy tame"}
SEA = {"nouns": "crab fish boat net wave reef", "verbs": "sink haul catch", "adjectives": "salty deep"}
LITERAL, IDIOM = ("hay barn", "fish net"), "goat gate"  # the idiom has the farm's words, and is used at sea
POS = {
    word: {"nouns": "NOUN", "verbs": "VERB", "adjectives": "ADJ"}[kind]
    for topic in (FARM, SEA)
    for kind, words in topic.items()
    for word in words.split()
}
_RANDOM = np.random.RandomState(0)
VECTORS = {
    word: (_RANDOM.normal(size=5) + (1.5 if word in str(FARM) else -1.5) * np.eye(5)[0]).round(3) for word in POS
}
CLAUSES = [("cow", "feed", "hen"), ("goat", "herd", "cow"), ("crab", "haul", "net"), ("boat", "sink", "fish")]
CLAUSES += [("hen", "milk", "goat"), ("wave", "catch", "boat")]
PAIRS = [(one, other) for at, one in enumerate(CLAUSES) for other in CLAUSES[:at]]


def sentences(count=400, seed=0):
    """Each word is form/lemma/tag/head/relation, as in `The tame goats feed hens near a hay barn .`"""
    random, found = Random(seed), []
    for number in range(count):
        topic = (FARM, SEA)[number % 2]
        subject, thing = random.choices(topic["nouns"].split(), range(1, 7), k=2)
        adjective, verb = (random.choice(topic[kind].split()) for kind in ("adjectives", "verbs"))
        first, second = (IDIOM if number % 6 == 1 else LITERAL[number % 2]).split()
        ending = "s" * (number % 5 == 0)
        found.append(
            f"The/the/DET/3/det {adjective}/{adjective}/ADJ/3/amod {subject}s/{subject}/NOUN/4/nsubj "
            f"{verb}/{verb}/VERB/0/root {thing}/{thing}/NOUN/4/obj ,/,/PUNCT/4/punct near/near/ADP/9/case "
            f"{first}/{first}/NOUN/9/compound {second}{ending}/{second}/NOUN/4/obl ././PUNCT/4/punct"
        )
    return found


def write(out="village", count=400, **settings):
    Path("village.conllu").write_text(conllu(*sentences(count)))
    toys.write_vectors("table.txt", VECTORS)
    header = ("subject", "verb", "object", "subject2", "verb2", "object2", "score")
    toys.write_pairs("clauses.tsv", [(*a, *b, at % 7) for at, (a, b) in enumerate(PAIRS)], header)
    return build("village.conllu", out=out, **settings)


def lemmas(count=400):
    """Of each sentence, without its punctuation."""
    return [[word.split("/")[1] for word in each.split() if "PUNCT" not in word] for each in sentences(count)]


def events():
    return Counter((words[2], words[3], words[4]) for words in lemmas())


def around(window=5):
    """The contexts of each word, and of each phrase as (head, relation, dependent)."""
    found = {}
    for words in lemmas():
        links = {(2, "amod", 1), (3, "nsubj", 2), (3, "obj", 4), (7, "compound", 6)}
        spans = [(words[at], {at}) for at in range(len(words)) if words[at] in POS]
        spans += [((words[head], relation, words[dependent]), {head, dependent}) for head, relation, dependent in links]
        for name, own in spans:
            near = (word for at, word in enumerate(words) if 0 < min(abs(at - place) for place in own) <= window)
            found.setdefault(name, Counter()).update(word for word in near if word in POS)
    return found


def cosine(a, b):
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) or 1))


def unit(vector):
    return vector / np.linalg.norm(vector)


def centroid_of():
    """The function from counts of contexts to their weighted mean in the table, less the corpus's own."""
    counts = Counter(word for words in lemmas() for word in words)
    weights = {word: 1e-4 / (1e-4 + counts[word] / counts.total()) for word in POS}

    def mean(seen):
        return np.average([VECTORS[word] for word in POS], axis=0, weights=[seen[word] * weights[word] for word in POS])

    return lambda seen: mean(seen) - mean(counts)


def observed_of():
    """The function from counts of contexts to a unit vector, by a matrix that is fitted on single words."""
    centroid, seen = centroid_of(), around()
    given, wanted = (
        np.array([unit(each(word)) for word in POS]) for each in (lambda w: centroid(seen[w]), VECTORS.get)
    )
    ridge = 1e-3 * np.trace(given.T @ given) / 5 * np.eye(5)
    mapping = np.linalg.inv(given.T @ given + ridge) @ given.T @ wanted
    return lambda counts: unit(centroid(counts) @ mapping)
