from collections import Counter
from pathlib import Path

import conllu as conllu_library
import polars as pl
import pytest

from icds_core.base.errors import IcdsError
from icds_core.corpus import counting, formats
from icds_core.corpus.folder import COUNTS, LEXICAL, TRIPLE
from tests.support.corpora import build, conllu, triples

# Each sentence as UD has it, as spaCy's English models have it, and its triples.
BOTH_WAYS = {
    "passive": (
        "Voles/vole/NOUN/3/nsubj:pass are/be/AUX/3/aux:pass eaten/eat/VERB/0/root by/by/ADP/5/case "
        "Owls/Owl/NOUN/3/obl:agent",
        "Voles/vole/NOUN/3/nsubjpass are/be/AUX/3/auxpass eaten/eat/VERB/0/ROOT by/by/ADP/3/agent Owls/Owl/NOUN/4/pobj",
        "eat obj vole, eat nsubj owl",
    ),
    "agent that is not marked as one": (
        "Voles/vole/NOUN/3/nsubj:pass are/be/AUX/3/aux:pass eaten/eat/VERB/0/root by/by/ADP/5/case owls/owl/NOUN/3/obl",
        "Voles/vole/NOUN/3/nsubjpass are/be/AUX/3/auxpass eaten/eat/VERB/0/ROOT by/by/ADP/3/agent owls/owl/NOUN/4/pobj",
        "eat obj vole, eat nsubj owl",
    ),
    "prepositions": (
        "Hunt/hunt/VERB/0/root By/by/ADP/3/case light/light/NOUN/1/obl of/of/ADP/5/case stars/star/NOUN/3/nmod",
        "Hunt/hunt/VERB/0/ROOT By/by/ADP/1/prep light/light/NOUN/2/pobj of/of/ADP/3/prep stars/star/NOUN/4/pobj",
        "hunt obl:by light, light nmod:of star",
    ),
    "two prepositions": (
        "Fly/fly/VERB/0/root out/out/ADP/4/case of/of/ADP/4/case barns/barn/NOUN/1/obl",
        "Fly/fly/VERB/0/ROOT out/out/ADP/1/prep of/of/ADP/2/prep barns/barn/NOUN/3/pobj",
        "fly obl:of barn",
    ),
    "fixed words": (
        "birds/bird/NOUN/0/root such/such/ADJ/4/case as/as/ADP/2/fixed owls/owl/NOUN/1/nmod",
        "birds/bird/NOUN/0/ROOT such/such/ADJ/3/amod as/as/ADP/1/prep owls/owl/NOUN/3/pobj",
        "bird nmod:as owl",
    ),
    "a place beside an agent": (
        "was/be/AUX/2/aux:pass built/build/VERB/0/root by/by/ADP/4/case lakes/lake/NOUN/2/obl by/by/ADP/6/case "
        "men/man/NOUN/2/obl:agent",
        "was/be/AUX/2/auxpass built/build/VERB/0/ROOT by/by/ADP/2/prep lakes/lake/NOUN/3/pobj by/by/ADP/2/agent "
        "men/man/NOUN/5/pobj",
        "build obl:by lake, build nsubj man",
    ),
    "an elided preposition": (
        "verre/verre/NOUN/0/root d'/de/ADP/3/case eau/eau/NOUN/1/nmod",
        "verre/verre/NOUN/0/ROOT d'/de/ADP/1/prep eau/eau/NOUN/2/pobj",
        "verre nmod:de eau",
    ),
    "copula": (
        "Owls/owl/NOUN/4/nsubj are/be/AUX/4/cop often/often/ADV/4/advmod wise/wise/ADJ/0/root",
        "Owls/owl/NOUN/2/nsubj are/be/AUX/0/ROOT often/often/ADV/2/advmod wise/wise/ADJ/2/acomp",
        "wise nsubj owl, wise advmod often",
    ),
    "copula in a conjunct": (
        "Hunt/hunt/VERB/0/root and/and/CCONJ/4/cc be/be/AUX/4/cop quiet/quiet/ADJ/1/conj",
        "Hunt/hunt/VERB/0/ROOT and/and/CCONJ/1/cc be/be/AUX/1/conj quiet/quiet/ADJ/3/acomp",
        "hunt conj quiet",
    ),
    "there is": (
        "There/there/PRON/2/expl are/be/VERB/0/root owls/owl/NOUN/2/nsubj",
        "There/there/PRON/2/expl are/be/VERB/0/ROOT owls/owl/NOUN/2/attr",
        "be nsubj owl",
    ),
    "coordination": (
        "owls/owl/NOUN/0/root bats/bat/NOUN/1/conj and/and/CCONJ/4/cc moths/moth/NOUN/1/conj",
        "owls/owl/NOUN/0/ROOT bats/bat/NOUN/1/conj and/and/CCONJ/2/cc moths/moth/NOUN/2/conj",
        "owl conj bat, owl conj moth",
    ),
    "objects and possessors": (
        "Give/give/VERB/0/root back/back/ADV/1/compound:prt owls/owl/NOUN/1/iobj Ann/Ann/PROPN/6/nmod:poss "
        "'s/'s/PART/4/case voles/vole/NOUN/1/obj",
        "Give/give/VERB/0/ROOT back/back/ADV/1/prt owls/owl/NOUN/1/dative Ann/Ann/PROPN/6/poss "
        "'s/'s/PART/4/case voles/vole/NOUN/1/dobj",
        "give iobj owl, give obj vole, vole nmod:poss ann",
    ),
}


def counted(text, **settings):
    Path("corpus.conllu").write_text(text)
    record = build("corpus.conllu", language="en", **settings).record
    return triples(), record["left_out"]


@pytest.mark.parametrize("name", BOTH_WAYS)
def test_both_label_sets_give_the_same_triples(name):
    in_ud, in_spacy, expected = BOTH_WAYS[name]
    wanted = dict.fromkeys((tuple(triple.split()) for triple in expected.split(", ")), 1)
    assert counted(conllu(in_ud))[0] == counted(conllu(in_spacy))[0] == wanted


def test_ranges_empty_nodes_a_literal_underscore_and_no_final_blank_line():
    rows = conllu("Owls/owl/NOUN/3/nsubj do/do/AUX/3/aux hunt/_/VERB/0/root _/_/NOUN/3/obj").strip().split("\n")
    text = "\n".join(["# a comment", "0.1\tx" + "\t_" * 8, "1-2\tOwlsdo" + "\t_" * 8, *rows])
    found, left_out = counted(text)
    assert found == {("hunt", "nsubj", "owl"): 1}
    assert left_out == {
        "ranges and empty nodes": 2,
        "dependencies with a word that is not all letters": 1,
        "lemmas that were missing, for which the form stands in": 1,
    }
    assert ("hunt", "obj", "_") in counted(text, rules={"alphabetic": False})[0]


@pytest.mark.parametrize(
    ("sentence", "cause"),
    [
        ("a/a/NOUN/2/dep b/b/NOUN/1/dep c/c/VERB/0/root", "it has a cycle"),
        ("a/a/NOUN/1/conj", "it has a cycle"),
        ("a/a/NOUN/0/root b/b/VERB/0/root", "it has more than one root"),
        ("a/a/NOUN/7/dep b/b/VERB/0/root", "a word has no head in the sentence"),
        ("a/a/NOUN/_/_", "a word has no head in the sentence"),
    ],
)
def test_a_tree_that_is_none_names_file_and_sentence(sentence, cause, monkeypatch):
    monkeypatch.setattr(formats, "LINES_PER_BLOCK", 2)
    good = "Owls/owl/NOUN/2/nsubj hunt/hunt/VERB/0/root"
    with pytest.raises(IcdsError, match=rf"corpus\.conllu, sentence 3 \(line 7\) is not a dependency tree: {cause}"):
        counted(conllu(good, good, sentence))


def test_a_tree_5000_levels_deep():
    assert counted(conllu(" ".join(f"a/a/NOUN/{n}/{'conj' if n else 'root'}" for n in range(5_000))))[0] == {
        ("a", "conj", "a"): 4_999
    }


def test_labels_of_another_scheme_are_refused():
    with pytest.raises(IcdsError, match="neither UD's nor those of spaCy's models"):
        counted(conllu("uilen/uil/NOUN/2/su vangen/vangen/VERB/0/ROOT muizen/muis/NOUN/2/obj1"))


def test_spacys_german_labels_are_counted_as_uds():
    passive = "Mäuse/Maus/NOUN/2/sb werden/werden/AUX/0/ROOT von/von/ADP/7/sbp Eulen/Eule/NOUN/3/nk in/in/ADP/7/mo "
    assert counted(conllu(passive + "Scheunen/Scheune/NOUN/5/nk gejagt/jagen/VERB/2/oc"))[0] == {
        ("jagen", "obj", "maus"): 1,
        ("jagen", "nsubj", "eule"): 1,
        ("jagen", "obl:in", "scheune"): 1,
    }


def test_ewt_in_many_parts_equals_a_plain_count(mirror, monkeypatch):
    monkeypatch.setattr(formats, "LINES_PER_BLOCK", 7_000)
    monkeypatch.setattr(counting, "WORDS_PER_JOB", 4_000)
    monkeypatch.setattr(counting, "ROWS_PER_GROUP", 100)
    monkeypatch.setattr(counting, "ROWS_PER_MERGE", 1_000)
    file = mirror / "ud_ewt/en_ewt-ud-dev.conllu"
    names = {"amod": "amod", "obj": "obj", "nsubj:pass": "obj", "nsubj": "nsubj", "nsubj:outer": "nsubj"}
    names |= {"obl:agent": "nsubj"}
    expected = Counter()
    for sentence in conllu_library.parse(file.read_text()):
        words = {word["id"]: word for word in sentence}
        for word in (word for word in sentence if word["deprel"] in names):
            pair = words[word["head"]], word
            if all(each["upos"] in LEXICAL and each["lemma"].isalpha() for each in pair):
                head, dependent = ((each["lemma"].lower(), each["upos"]) for each in pair)
                expected[*head, names[word["deprel"]], *dependent] += 1
    build(file, language="en")
    table = pl.read_parquet("corpus/counts.parquet")
    assert table.schema == COUNTS
    assert table.equals(table.unique(TRIPLE).sort(TRIPLE))
    assert len(expected) > 2_000
    assert {row[:5]: row[5] for row in table.filter(pl.col("relation").is_in(names.values())).rows()} == expected
