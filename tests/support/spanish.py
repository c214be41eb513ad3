"""A model-labelled Spanish treebank of a dozen sentences, with made-up ratings and vectors."""

import numpy as np

from tests.support import toys

# Each word is form/lemma/tag/head/relation. "de el" is written "del".
_THE, _STOP = "El/el/DET/2/det", "././PUNCT/3/punct"
_ANIMALS = ["gato", "perro", "niño", "búho"]
SENTENCES = [
    *(
        (
            f"{_THE} {noun}/{noun}/NOUN/3/nsubj duerme/dormir/VERB/0/root {_STOP}",
            f"(S (NP (DET El) (NOUN {noun})) (VP (VERB duerme)) (PUNCT .))",
        )
        for noun in _ANIMALS
    ),
    *(
        (
            f"{_THE} {noun}/{noun}/NOUN/3/nsubj come/comer/VERB/0/root un/uno/DET/5/det pez/pez/NOUN/3/obj {_STOP}",
            f"(S (NP (DET El) (NOUN {noun})) (VP (VERB come) (NP (DET un) (NOUN pez))) (PUNCT .))",
        )
        for noun in _ANIMALS
    ),
    *(
        (
            f"{_THE} {noun}/{noun}/NOUN/3/nsubj sale/salir/VERB/0/root de/de/ADP/6/case el/el/DET/6/det "
            f"río/río/NOUN/3/obl {_STOP}",
            f"(S (NP (DET El) (NOUN {noun})) (VP (VERB sale) (PP (ADP de) (NP (DET el) (NOUN río)))) (PUNCT .))",
        )
        for noun in _ANIMALS
    ),
]
_WORDS = [[word.split("/") for word in words.split()] for words, _ in SENTENCES]
TEXTS = [" ".join(word[0] for word in words).replace("de el", "del").replace(" .", ".") for words in _WORDS]
BRACKETS = "".join(f"(ROOT {tree})\n" for _, tree in SENTENCES)
PAIRS = [(TEXTS[a], TEXTS[b], gold) for a, b, gold in [(0, 1, 4), (0, 5, 1), (4, 6, 3.5), (8, 9, 4.5), (3, 10, 0.5)]]
_FORMS = sorted({word[0].lower() for words in _WORDS for word in words})
VECTORS = dict(zip(_FORMS, np.random.RandomState(1).normal(size=(len(_FORMS), 6)).round(3), strict=True))


def conllu():
    lines = []
    for text, words in zip(TEXTS, _WORDS, strict=True):
        lines.append(f"# text = {text}")
        for number, (form, lemma, tag, head, relation) in enumerate(words, 1):
            if form == "de":
                lines.append(f"{number}-{number + 1}\tdel" + "\t_" * 8)
            space = "SpaceAfter=No" if number == len(words) - 1 else "_"
            lines.append("\t".join([str(number), form, lemma, tag, tag, "_", head, relation, "_", space]))
        lines.append("")
    return "\n".join(lines) + "\n"


def write_files():
    toys.write_pairs("pares.tsv", PAIRS)
    toys.write_vectors("vectores.txt", VECTORS)
