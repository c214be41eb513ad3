"""Dependency trees written on one line: `form/TAG/head/relation`, with heads from 1 and perhaps `/lemma`."""

from pathlib import Path

from icds_core.syntax.labels import to_ud
from icds_core.syntax.tokens import Sentence, parse_table, tokens_of


def _fields(tree):
    return [[*word.split("/"), word.split("/")[0].lower()][:5] for word in tree.split()]


def text_of(tree):
    return " ".join(form for form, *_ in _fields(tree))


def tokens(*trees):
    def sentence(tree):
        forms, tags, heads, relations, lemmas = map(list, zip(*_fields(tree), strict=True))
        return Sentence(forms, [(0, 1)] * len(forms), lemmas, tags, [int(head) - 1 for head in heads], relations)

    parses = parse_table(
        [*map(text_of, trees)], [[sentence(tree)] if tree else [] for tree in trees], ["dependency_l2r"]
    )
    return to_ud(tokens_of(parses)[1])


def write_conllu(name, trees):
    def block(tree):
        rows = enumerate(_fields(tree), 1)
        return "".join(
            f"{at}\t{f}\t{lemma}\t{tag}\t_\t_\t{head}\t{label}\t_\t_\n" for at, (f, tag, head, label, lemma) in rows
        )

    Path(name).write_text("\n".join(map(block, trees)) + "\n", "utf-8")
    return name


ACTIVE = "the/DET/3/det old/ADJ/3/amod cat/NOUN/4/nsubj chased/VERB/0/root a/DET/6/det mouse/NOUN/4/obj"
SWAPPED = "a/DET/2/det mouse/NOUN/3/nsubj chased/VERB/0/root the/DET/6/det old/ADJ/6/amod cat/NOUN/3/obj"
PASSIVE = (
    "a/DET/2/det mouse/NOUN/4/nsubj:pass was/AUX/4/aux:pass chased/VERB/0/root by/ADP/8/case the/DET/8/det "
    "old/ADJ/8/amod cat/NOUN/4/obl:agent"
)
NEGATED = (
    "the/DET/3/det old/ADJ/3/amod cat/NOUN/5/nsubj never/ADV/5/advmod chased/VERB/0/root a/DET/7/det mouse/NOUN/5/obj"
)
OTHER = "the/DET/2/det owl/NOUN/3/nsubj hunts/VERB/0/root/hunt a/DET/5/det mouse/NOUN/3/obj"
TREES = ACTIVE, SWAPPED, PASSIVE, NEGATED, OTHER
