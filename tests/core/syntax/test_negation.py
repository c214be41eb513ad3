"""The scope of negation, under spaCy's real parser and under UD's labels. The expected words are model-labelled."""

import numpy as np
import pytest

import icds_core
from icds_core.syntax.labels import to_ud
from icds_core.syntax.negation import AFFIXED, negated_words
from icds_core.syntax.parsers.spacy import SpacyParser
from icds_core.syntax.roles import find_roles, grammar_of
from icds_core.syntax.tokens import parse_table, tokens_of
from tests.support import labelled, toys

SCOPES = {
    "Invoice no 123 was paid.": "",
    "Invoice no. 123 was paid.": "",
    "It was the No 1 hit.": "",
    "There is no 24-hour service.": "There is 24 hour service",
    "There is no man playing a guitar.": "There is man playing guitar",
    "There is no dog that barks.": "There is dog that barks",
    "No man who smokes is healthy.": "man healthy",
    "No two people agree.": "two people agree",
    "No, she left.": "",
    "No, she did not leave.": "she leave",
    "Didn't she call?": "",
    "Didn't she call": "",
    "Did she not call?": "",
    "Didn't she buy eggs, milk and tea?": "",
    "Has nobody called?": "",
    "She called, didn't she?": "",
    "The soup is good, isn't it?": "",
    "She didn't call, did she?": "She call",
    "She did not call. Did he?": "She call",
    "Why didn't she call?": "she call",
    "Who did not sign the letter?": "Who sign letter",
    "Did she say that he did not call?": "he call",
    "If she doesn't call, will you leave?": "she call",
    "Would you like coffee without sugar?": "sugar",
    "Don't you touch it.": "you touch it",
    "Don't touch it, will you?": "touch it",
    "I wonder whether or not she called.": "",
    "She is either late or not coming.": "coming",
    "Do not wash or dry it.": "wash dry it",
    "She did not call, write, or visit.": "She call write visit",
    "The letter was not signed or sent.": "letter signed sent",
    "The room is not big or bright.": "room big bright",
    "The dog is not running and jumping.": "dog running jumping",
    "She did not call and went home.": "She call",
    "She did not call and will write.": "She call",
    "She did not call, and he left.": "She call",
    "She did not call and did not write.": "She call write",
    "She called, he did not answer.": "he answer",
    "Nobody came and helped her.": "Nobody came helped her",
    "She did not call but wrote a letter.": "She call",
    "She did not want to sing but to dance.": "She want sing",
    "She did not buy tea but coffee.": "tea",
    "She bought tea, not coffee.": "coffee",
    "Not the cat but the dog ate the fish.": "cat",
    "She bought not only bread but also milk.": "",
    "Neither the cat nor the dog ate the fish.": "cat dog ate fish",
    "She did not call, nor did she write.": "She call she write",
    "She booked a room with no view.": "view",
    "She booked a room with no view and no bath.": "view bath",
    "A dog with no collar is running.": "collar",
    "She left for no reason.": "reason",
    "She has a car and no money.": "money",
    "The room has no view.": "room has view",
    "She spoke to nobody.": "She spoke nobody",
    "None of the students passed.": "None students passed",
    "Not all birds fly.": "birds fly",
    "She no longer works here.": "She no longer works here",
    "She called not long ago.": "long",
    "Without a coat she left.": "coat",
    "She left without eating or drinking.": "eating drinking",
    "She did not leave without her coat.": "She leave",
}


def negated_by_text(tokens, language="en", negative=None):
    grammar = grammar_of(language)
    roles = find_roles(tokens, grammar)
    tokens = tokens.with_columns(negated=negated_words(tokens, roles, grammar, negative or {}) & roles.is_content)
    return [" ".join(text.filter("negated")["form"]) for text in tokens.partition_by("article")]


def test_under_spacy_a_negation_has_the_scope_that_a_reader_gives_it(spacy_model):
    texts = [*SCOPES]
    parses = parse_table(texts, SpacyParser(spacy_model).parse(texts), ["dependency_l2r"])
    assert dict(zip(texts, negated_by_text(to_ud(tokens_of(parses)[1])), strict=True)) == SCOPES


@pytest.mark.parametrize(
    ("language", "tree", "expected"),
    [
        ("en", "A/NOUN/4/nsubj no/DET/3/det 123/NUM/1/nummod V/VERB/0/root", ""),
        ("en", "did/AUX/4/aux n't/PART/4/advmod A/PRON/4/nsubj V/VERB/0/root ?/PUNCT/4/punct", ""),
        (
            "en",
            "why/ADV/5/advmod did/AUX/5/aux n't/PART/5/advmod A/PRON/5/nsubj V/VERB/0/root ?/PUNCT/5/punct",
            "why A V",
        ),
        ("en", "V/VERB/0/root ,/PUNCT/3/punct is/AUX/1/parataxis not/PART/3/advmod A/PRON/3/nsubj ?/PUNCT/1/punct", ""),
        ("en", "not/PART/2/advmod V/VERB/0/root or/CCONJ/4/cc W/VERB/2/conj B/PRON/2/obj", "V W B"),
        ("en", "not/PART/2/advmod V/VERB/0/root ,/PUNCT/4/punct W/VERB/2/conj or/CCONJ/6/cc X/VERB/2/conj", "V W X"),
        ("en", "not/PART/2/advmod V/VERB/0/root or/CCONJ/5/cc A/PRON/5/nsubj W/VERB/2/conj", "V"),
        ("en", "not/PART/2/advmod V/VERB/0/root or/CCONJ/5/cc will/AUX/5/aux W/VERB/2/conj", "V"),
        ("en", "V/VERB/0/root B/NOUN/1/obj with/ADP/5/case no/DET/5/det C/NOUN/2/nmod", "C"),
        ("en", "V/VERB/0/root B/NOUN/1/obj with/ADP/5/case no/DET/5/det C/NOUN/1/obl", "C"),
        ("en", "V/VERB/0/root to/ADP/3/case nobody/PRON/1/obl", "V nobody"),
        ("en", "V/VERB/0/root neither/CCONJ/3/cc:preconj B/NOUN/1/obj nor/CCONJ/5/cc C/NOUN/3/conj", "V B C"),
        ("en", "neither/CCONJ/2/cc:preconj V/VERB/0/root nor/CCONJ/4/cc W/VERB/2/conj", "V W"),
        ("en", "V/VERB/0/root not/PART/3/advmod B/NOUN/1/obj but/CCONJ/5/cc C/NOUN/3/conj", "B"),
        ("en", "V/VERB/0/root B/NOUN/1/obj ,/PUNCT/5/punct not/PART/5/advmod C/NOUN/2/conj", "C"),
        ("en", "no/ADV/2/advmod longer/ADV/3/advmod V/VERB/0/root", "no longer V"),
        ("en", "not/PART/2/advmod all/DET/3/det A/NOUN/4/nsubj V/VERB/0/root", "A V"),
        ("de", "A/PRON/2/sb V/VERB/0/ROOT nicht/PART/2/ng B/NOUN/2/oa sondern/CCONJ/4/cd C/NOUN/5/cj", "B"),
        ("es", "no/ADV/3/advmod ,/PUNCT/3/punct V/VERB/0/root", ""),
        ("es", "¿/PUNCT/3/punct no/ADV/3/advmod V/VERB/0/root ?/PUNCT/3/punct", ""),
        ("es", "no/ADV/2/advmod V/VERB/0/root W/VERB/2/xcomp nada/PRON/3/obj", "no V W nada"),
        ("es", "no/ADV/2/advmod V/VERB/0/root B/NOUN/2/obj de/ADP/5/case nadie/PRON/3/nmod", "no V B nadie"),
        ("es", "V/VERB/0/root sin/ADP/4/case ningún/DET/4/det B/NOUN/1/obl", "B"),
        ("es", "sin/ADP/3/advmod embargo/NOUN/1/fixed V/VERB/0/root", ""),
        ("fr", "ne/ADV/2/advmod V/VERB/0/root pas/ADV/2/advmod seulement/ADV/2/advmod", ""),
        ("fr", "V/VERB/0/root un/DET/3/det pas/NOUN/1/obj", ""),
    ],
)
def test_so_it_has_under_other_labels_and_in_other_languages(language, tree, expected):
    assert negated_by_text(labelled.tokens(labelled.OTHER, tree, labelled.OTHER), language) == ["", expected, ""]


def test_a_conjunct_shares_a_negator_but_not_an_antonym():
    plain = "A/NOUN/3/nsubj is/AUX/3/cop cold/ADJ/0/root or/CCONJ/5/cc B/ADJ/3/conj"
    denied = "A/NOUN/4/nsubj is/AUX/4/cop not/PART/4/advmod cold/ADJ/0/root or/CCONJ/6/cc B/ADJ/4/conj"
    negative = {AFFIXED: [], "ADJ": ["cold"], "VERB": []}
    assert negated_by_text(labelled.tokens(plain, denied), negative=negative) == ["A cold", "B"]


def test_the_vectors_turn_over_the_negated_words_and_no_others(spacy_model):
    words = "invoice paid she call wash dry booked room view".split()
    toys.write_vectors("own.txt", dict(zip(words, np.eye(len(words)), strict=True)))
    texts = ["Invoice no 123 was paid", "Didn't she call?", "Do not wash or dry it", "She booked a room with no view"]

    def structure(negation):
        composition = {"name": "roles", "negation": negation, "pair_share": 0}
        return np.hsplit(icds_core.Encoder(embedder="own.txt", composition=composition).encode(texts), 2)[1]

    turned = structure("negators") * structure("none") < 0
    assert [np.array(words)[row].tolist() for row in turned] == [[], [], ["wash", "dry"], ["view"]]
