"""Roles and the scope of negation, from trees that are written out here."""

import pytest

from icds_core.catalog.finder import Finder
from icds_core.catalog.wordlists import read_antonyms
from icds_core.syntax.negation import AFFIXED, negated_words
from icds_core.syntax.roles import find_roles, grammar_of
from tests.support import labelled

NEGATIVE = {AFFIXED: ["impossible"], "ADJ": ["cold"], "VERB": ["fail"]}


def roles(tree, language="en"):
    tokens = labelled.tokens("", labelled.OTHER, tree)  # other texts before it must not matter
    found, forms = find_roles(tokens, grammar_of(language)), tokens["form"]
    return [f"{forms[at]}={found.of(at)}" for at in found.usual_order[5:].tolist() if found.is_content[at]]


def negated(tree, language="en", negative=NEGATIVE):
    tokens, grammar = labelled.tokens(tree, labelled.OTHER), grammar_of(language)
    found = find_roles(tokens, grammar)
    return " ".join(tokens["form"].filter(negated_words(tokens, found, grammar, negative) & found.is_content))


@pytest.mark.parametrize(
    "tree",
    [
        labelled.ACTIVE,
        labelled.PASSIVE,
        labelled.ACTIVE.replace("obj", "dobj"),
        "a/DET/2/det mouse/NOUN/4/nsubjpass was/AUX/4/auxpass chased/VERB/0/ROOT by/ADP/4/agent the/DET/8/det "
        "old/ADJ/8/amod cat/NOUN/5/pobj",
    ],
)
def test_a_passive_has_its_actives_roles_and_order_in_either_scheme(tree):
    assert roles(tree) == ["old=agent", "cat=agent", "chased=predicate", "mouse=patient"]


@pytest.mark.parametrize(
    ("language", "tree"),
    [
        ("de", "die/DET/2/nk B/NOUN/3/oa V/VERB/0/ROOT der/DET/5/nk A/NOUN/3/sb"),
        ("de", "A/NOUN/2/sb hat/AUX/0/ROOT/haben B/NOUN/4/oa V/VERB/2/oc/jagen"),
        ("de", "A/NOUN/2/sb wird/AUX/0/ROOT/werden B/NOUN/4/oa V/VERB/2/oc/v"),  # a future
        ("de", "B/NOUN/2/sb wurde/AUX/0/ROOT/werden vom/ADP/5/sbp A/NOUN/3/nk V/VERB/2/oc/jagen"),
        ("de", "B/NOUN/2/sb ist/AUX/0/ROOT vom/ADP/5/sbp A/NOUN/3/nk V/VERB/6/oc/jagen worden/AUX/2/oc/werden"),
        ("de", "B/NOUN/2/sb wurde/AUX/0/ROOT/werden vom/ADP/5/sbp A/NOUN/3/nk V/VERB/2/oc/v"),
        ("pt", "B/NOUN/3/nsubj:pass foi/AUX/3/aux:pass/ser V/VERB/0/ROOT pelo/ADP/5/case A/NOUN/3/obl:agent"),
        ("es", "B/NOUN/3/nsubj:pass fue/AUX/3/aux:pass/ser V/VERB/0/root por/ADP/5/case A/NOUN/3/obl:agent"),
        ("es", "B/NOUN/3/nsubj fue/AUX/3/aux/ser V/VERB/0/ROOT por/ADP/5/case A/NOUN/3/obj"),
        ("es", "A/NOUN/3/nsubj ha/AUX/3/aux/haber V/VERB/0/ROOT al/ADP/5/case B/NOUN/3/obj"),
    ],
)
def test_other_languages_parsers_give_the_same_roles(language, tree):
    assert roles(tree, language) == ["A=agent", "V=predicate", "B=patient"]


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        ("A/NOUN/2/nsubj V/VERB/0/root B/NOUN/2/iobj C/NOUN/2/obj", "A=agent V=predicate C=patient B=oblique:to"),
        (
            "to/ADP/2/case B/NOUN/4/obl A/NOUN/4/nsubj V/VERB/0/root C/NOUN/4/obj",
            "A=agent V=predicate C=patient B=oblique:to",
        ),
        (
            "A/NOUN/4/nsubj and/CCONJ/3/cc B/NOUN/1/conj V/VERB/0/root C/ADV/4/advmod",
            "A=agent B=agent V=predicate C=other",
        ),
        ("A/NOUN/3/nsubj is/AUX/3/cop B/ADJ/0/root or/CCONJ/5/cc C/ADJ/3/conj", "A=agent B=patient C=patient"),
        ("A/NOUN/2/nsubj is/AUX/0/ROOT B/ADJ/2/acomp", "A=agent B=patient"),
        ("A/NOUN/0/root from/ADP/3/case B/NOUN/1/nmod", "A=other B=oblique:from"),
        ("A/NOUN/2/nsubj V/VERB/0/root B/NOUN/4/nsubj W/VERB/2/ccomp", "A=agent V=predicate B=agent W=predicate"),
    ],
)
def test_obliques_conjuncts_copulas_and_inner_clauses(tree, expected):
    assert " ".join(roles(tree)) == expected


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        ("A/NOUN/3/nsubj n’t/PART/3/neg V/VERB/0/root B/NOUN/3/obj", "A V B"),
        ("no/DET/2/det A/NOUN/3/nsubj V/VERB/0/root B/NOUN/3/obj", "A V B"),
        ("A/NOUN/2/nsubj V/VERB/0/root B/NOUN/5/nsubj not/PART/5/advmod W/VERB/2/ccomp", "B W"),
        ("A/NOUN/3/nsubj not/PART/3/advmod V/VERB/0/root but/CCONJ/5/cc W/VERB/3/conj", "A V"),
        ("A/NOUN/2/nsubj V/VERB/0/root without/ADP/4/case B/NOUN/2/obl", "B"),
        ("A/NOUN/2/nsubj V/VERB/0/ROOT without/ADP/2/prep B/NOUN/3/pobj", "B"),
        ("A/NOUN/2/nsubj V/VERB/0/ROOT without/ADP/2/prep W/VERB/3/pcomp", "W"),
        ("A/NOUN/2/nsubj V/VERB/0/root without/SCONJ/4/mark W/VERB/2/advcl", "W"),
        ("V/VERB/0/root no/DET/4/det -/PUNCT/4/punct B/NOUN/5/compound C/NOUN/1/obj", "B"),
        ("A/NOUN/4/nsubj not/PART/4/advmod only/ADV/4/advmod V/VERB/0/root", ""),
        ("no/INTJ/3/discourse A/NOUN/3/nsubj V/VERB/0/root", ""),
        ("A/NOUN/3/nsubj is/AUX/3/cop cold/ADJ/0/root", "A cold"),
        ("A/NOUN/4/nsubj is/AUX/4/cop not/PART/4/advmod cold/ADJ/0/root", ""),
        ("A/NOUN/4/nsubj is/AUX/4/cop not/PART/4/advmod impossible/ADJ/0/root", ""),
        ("unboxed/ADJ/2/amod A/NOUN/3/nsubj V/VERB/0/root united/ADJ/5/amod B/NOUN/3/obj", "unboxed A"),
        ("cold/ADJ/2/amod A/NOUN/3/nsubj V/VERB/0/root", ""),
        ("A/NOUN/2/nsubj failed/VERB/0/root/fail to/PART/4/mark V/VERB/2/xcomp", "A failed V"),
    ],
)
def test_a_negation_reaches_as_far_as_the_tree_says(tree, expected):
    assert negated(tree) == expected


def test_two_negators_of_one_clause_are_one_negation_and_a_language_has_its_own():
    tree = "A/NOUN/3/nsubj ne/PART/3/advmod V/VERB/0/root pas/PART/3/advmod"
    assert (negated(tree, "fr-ca", {}), negated(tree, "en", {})) == ("A V", "")


def test_a_contracted_preposition_is_its_plain_one():
    assert roles("V/VERB/0/root au/ADP/3/case B/NOUN/1/obl:arg", "fr") == roles("V/VERB/0/root B/NOUN/1/iobj", "fr")


def test_a_tree_5000_levels_deep():
    tree = "not/PART/2/advmod V/VERB/0/root B/NOUN/2/obj " + " ".join(f"B/NOUN/{at}/compound" for at in range(3, 5003))
    assert roles(tree) == ["V=predicate", *["B=patient"] * 5001]
    assert negated(tree).count("B") == 5001


@pytest.mark.outside
def test_of_two_antonyms_one_is_negative():
    finder = Finder()
    found = read_antonyms(finder.find("wordnet", "resource").path)
    for words, pairs in [
        (
            found.adjectives,
            ["hot cold", "good bad", "hot chilly", "high low", "happy unhappy", "great small", "same different"],
        ),
        (found.verbs, ["include exclude", "accept reject", "increase decrease", "come exclude"]),
        (found.affixed, ["possible impossible", "agree disagree", "harmful harmless"]),
    ]:
        assert [[word in words for word in pair.split()] for pair in pairs] == [[False, True]] * len(pairs)
