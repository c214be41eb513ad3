"""Edits of real parses. The expected sentences are model-written."""

import re

import polars as pl
import pytest

from icds_core.catalog.finder import Finder
from icds_core.syntax.parsers.spacy import SpacyParser
from icds_core.syntax.tokens import dependency_sentence, token_table
from icds_core.training import examples
from icds_core.training.edits import CHANGES, REWORDINGS
from icds_core.training.english import sentences_of, text_of
from icds_core.training.lexicon import Lexicon

EDITS = [
    ("voice", "The dogs chased him.", "He was chased by the dogs."),
    ("voice", "The letters are written by a clerk.", "A clerk writes the letters."),
    ("voice", "The cat did not eat the apples.", "The apples were not eaten by the cat."),
    ("voice", "They have cut the jobs.", "The jobs have been cut by them."),
    ("converse", "The girl bought a hat from the boy.", "The boy sold a hat to the girl."),
    ("converse", "The lamp is above the beds.", "The beds are below the lamp."),
    ("converse", "The farmer owns the field.", "The field belongs to the farmer."),
    ("converse", "The nurse married the pilot.", "The pilot married the nurse."),
    ("not with an antonym", "The room is hot.", "The room is not cold."),
    ("dative", "The girl gave the teacher an apple.", "The girl gave an apple to the teacher."),
    ("conjuncts", "She bought eggs and milk.", "She bought milk and eggs."),
    ("possessive", "He painted the king's house.", "He painted the house of the king."),
    ("moved phrase", "The children played in the garden.", "In the garden, the children played."),
    ("relative clause", "She bought an old car.", "She bought a car that is old."),
    ("cleft", "The doctor opened the door.", "It was the doctor who opened the door."),
    ("arguments", "She loves the dogs.", "The dogs love her."),
    ("arguments", "The thief was seen by the guards.", "The guards were seen by the thief."),
    ("obliques", "The man placed the box on the table.", "The man placed the table on the box."),
    ("words", "The flight from Paris to Rome was late.", "The flight from Rome to Paris was late."),
    ("adjectives", "An old man bought a red car.", "A red man bought an old car."),
    ("negation", "The dog barks.", "The dog does not bark."),
    ("negation", "They didn't sign the letter.", "They signed the letter."),
    ("antonym", "The team won the game.", "The team lost the game."),
]
# Each of these would be ungrammatical, or would get the wrong label.
NO_EDITS = [
    ("arguments", "The nurse married the pilot."),
    ("obliques", "The lamp is near the table."),
    ("obliques", "The army left in the morning."),
    ("words", "She bought eggs and apples."),
    ("words", "The nurse married the pilot."),
    ("converse", "The boy is under arrest."),
    ("converse", "There is a painting on the wall."),
    ("converse", "The army lost a helicopter to the rebels."),
    ("voice", "The boy has a bicycle."),
    ("voice", "The man washed his hands."),
    ("negation", "The man never saw any birds."),
    ("adjectives", "Several birds have blue wings."),
    ("relative clause", "She opened the next door."),
]


@pytest.fixture(scope="module")
def lexicon(_outside):
    return Lexicon(Finder().find("wordnet", "resource").path)


@pytest.fixture(scope="module")
def trees(spacy_model):
    texts = [text for _, text, *_ in (*EDITS, *NO_EDITS)]
    parses = zip(texts, SpacyParser(spacy_model).parse(texts), strict=True)
    return {text: tree for text, (parsed,) in parses for tree in sentences_of(token_table([("", parsed)]))}


def edited(name, tree, lexicon):
    return {text_of(each) for each in (REWORDINGS | CHANGES)[name][0](tree, lexicon)}


@pytest.mark.parametrize(("name", "text", "expected"), EDITS)
def test_an_edit_is_written_grammatically(trees, lexicon, name, text, expected):
    assert expected in edited(name, trees[text], lexicon)


@pytest.mark.parametrize(("name", "text"), NO_EDITS)
def test_an_edit_that_would_mislead_is_not_made(trees, lexicon, name, text):
    assert not edited(name, trees[text], lexicon)


def test_universal_labels_give_the_edits_of_spacys(trees, lexicon):
    tree = "The/the/DET/2/det thief/thief/NOUN/4/nsubj:pass was/be/AUX/4/aux:pass seen/see/VERB/0/root "
    tree += "by/by/ADP/7/case the/the/DET/7/det guards/guard/NOUN/4/obl ././PUNCT/4/punct"
    words = [
        dict(zip(("form", "lemma", "upos", "head", "deprel"), each.split("/"), strict=True)) for each in tree.split()
    ]
    (own,) = sentences_of(token_table([("", dependency_sentence([w | {"head": int(w["head"])} for w in words]))]))
    assert edited("voice", own, lexicon) == {"The guards saw the thief."}
    for name in REWORDINGS | CHANGES:
        assert edited(name, own, lexicon) == edited(name, trees[text_of(own)], lexicon)


@pytest.mark.parametrize("seed", range(3))
def test_an_example_has_four_texts_and_a_swap_keeps_their_words(trees, lexicon, seed):
    found = [each for tree in trees.values() for each in examples.examples_of(tree, lexicon, seed)]
    assert found == [each for tree in trees.values() for each in examples.examples_of(tree, lexicon, seed)]
    assert {each[5] for each in found} == set(CHANGES)
    for *texts, _, change, _ in found:
        assert len(set(texts)) == 4
        if change == "words":
            before, after = (sorted(re.findall(r"\b(?!an?\b)\w+", text.lower())) for text in texts[::2])
            assert before == after


def test_the_draw_keeps_to_the_shares_and_leaves_out_a_sets_texts_however_they_are_written():
    rows = [(f"a {n} {kind}", "b", "c", "d", "", kind, "") for n in range(400) for kind in CHANGES]
    rows += [("a", "b", "c", "It isn't here.", "", "words", "")] * 9
    found = pl.DataFrame(rows, examples.EXAMPLES, orient="row")
    everything = examples.drawn(found, 10**6, ["it is not here"], seed=0)
    assert everything.height == 400 * len(CHANGES)
    assert examples.drawn(found.reverse(), 99, [], seed=0).equals(examples.drawn(found, 99, [], seed=0))
    shares = dict(examples.drawn(found, 1000, [], seed=0)["change"].value_counts(normalize=True).rows())
    assert shares == pytest.approx({name: share for name, (_, share) in CHANGES.items()}, abs=0.002)
