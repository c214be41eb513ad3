import json
from pathlib import Path

import pytest

from icds_core import load_dataset
from icds_core.base.errors import IcdsError
from icds_core.catalog.finder import Finder
from icds_core.datasets.dataset import Dataset, shared_pairs
from icds_core.datasets.loading import find_dataset
from icds_core.datasets.ratings import read_fit_items, read_phrases, relations_of
from icds_core.stats.summary import task_of

FIT = "eat,pizza,patient,6.5\neat,pizza,agent,1\ncut,knife,instrument,7\n"
FIT_ITEMS = [("eat", "pizza", ["obj"], 6.5), ("eat", "pizza", ["nsubj"], 1), ("cut", "knife", ["obl:with"], 7)]
IDIOMS = "cash cow,1\napple juice,5\nrule of thumb,2\n"
IDIOM_ITEMS = [("cash", "cow", None, 1), ("apple", "juice", None, 5), ("rule", "of thumb", None, 2)]


def file(text):
    (path := Path("mine.csv")).write_text(text, encoding="utf-8")
    return path


def rows(items):
    wanted = items.select("text_a", "text_b", "details", "gold").rows()
    return [(a, b, json.loads(details or "{}").get("relations"), gold) for a, b, details, gold in wanted]


def loaded(text, **options):
    return rows(load_dataset({"name": str(file(text)), **options}))


@pytest.mark.parametrize(
    ("name", "count", "subsets", "first"),
    [
        ("sp10k", 6000, ["nsubj", "obj", "amod"], ("say", "friend", ["nsubj"], 7.5)),
        ("keller-lapata", 360, ["obj", "amod"], ("sponsor", "exhibition", ["obj"], 0.4096)),
        ("pado", 414, ["agent", "patient", "recipient"], ("advise", "banker", ["nsubj"], 6)),
        ("mcrae", 1444, ["agent", "patient"], ("abandon", "baby", ["nsubj"], 3)),
        ("ferretti-instruments", 248, [], ("serve", "plate", ["obl:with"], 5.9)),
        ("ferretti-locations", 277, [], ("serve", "library", ["obl:in", "obl:at", "obl:on"], 2.4)),
        ("compounds-en", 279, [], ("car", "park", None, 4.2)),
        ("compounds-pt", 180, [], ("bebida", "alcoólica", None, 5)),
        ("reddy2011", 90, [], ("end", "user", None, 4.25)),
        ("farahmand2015", 1042, [], ("academy", "award", None, 0)),
    ],
)
def test_the_public_sets(mirror, name, count, subsets, first):
    dataset = Dataset(load_dataset(name))
    assert (dataset.items.height, list(dataset.subsets)[1:], rows(dataset.items)[0]) == (count, subsets, first)
    assert (dataset.task, task_of(dataset).of_pairs[0]) == ("idiom" if first[2] is None else "fit", "spearman")


@pytest.mark.parametrize(("language", "pairs"), [("es", 192), ("gl", 190), ("pt", 192)])
def test_the_phrase_sets_in_three_languages(mirror, language, pairs):
    items = load_dataset(f"svo-{language}")
    assert (items.height, json.loads(items["details"][0])["roles_a"]) == (pairs, ["subject", "verb", "object"])
    assert language != "es" or ("tabla llamar ojo", "tabla atraer ojo", None, 1.1) in rows(items)


def test_compounds_that_two_sets_hold_are_found(mirror):
    sets = [Dataset(load_dataset(name)) for name in ("farahmand2015", "compounds-en", "reddy2011")]
    ours, *theirs = (
        [f"{a} {b}".lower().replace("grass roots", "grass root") for a, b, *_ in rows(each.items)] for each in sets
    )
    for other, compounds in zip(sets[1:], theirs, strict=True):
        expected = [compound in compounds for compound in ours]
        assert any(expected) and shared_pairs(sets[0], [other]).tolist() == expected


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("verb,noun,role,score\n" + FIT, {}),
        ("Verb,Noun,Role,Rating\neat-v,pizza-n,ARG1,6.5\neat-v,pizza-n,a0,1\ncut-v,knife-n,AM-MNR,7\n", {}),
        ("head;relation;dependent;score\neat;dobj;pizza;6,5\neat;Subject;pizza;1\ncut;prep_with;knife;7\n", {}),
        (FIT, {"task": "fit", "columns": {"head": 1, "dependent": 2, "role": 3, "gold": 4}}),
        ("v,n,slot,mean\n" + FIT, {"columns": {"verb": "v", "noun": "n", "role": "slot"}}),
        ("verb,noun,role,score\n" + FIT + "cut,air,instrument,\n", {}),
    ],
)
def test_a_file_of_thematic_fit(text, options):
    assert loaded(text, **options) == FIT_ITEMS


def test_ratings_are_averaged_within_a_role_and_an_order():
    ratings = ["a,obj,b,1,r1", "a,dobj,b,3,r2", "b,obj,a,5,r1", "a,nsubj,b,7,r1"]
    found = loaded("\n".join(["head,relation,dependent,score,rater", *ratings]))
    assert found == [("a", "b", ["obj"], 2), ("b", "a", ["obj"], 5), ("a", "b", ["nsubj"], 7)]


def test_one_role_may_be_given_for_every_row():
    found = loaded("verb,noun,score\neat,pizza,6\neat,honour,1\ncut,cake,7\n", role="patient")
    assert [relations for _, _, relations, _ in found] == [["obj"]] * 3


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("compound,score\n" + IDIOMS, {}),
        ("Phrase,Compositionality\ncash-cow,1\napple_juice,5\nrule  of thumb,2\n", {}),
        ("idiom,idiomaticity\ncash cow,5\napple juice,1\nrule of thumb,4\n", {}),
        ("compound,non-compositionality\ncash cow,5\napple juice,1\nrule of thumb,4\n", {}),
        ("compound,score\ncash cow,5\napple juice,1\nrule of thumb,4\n", {"high": "idiomatic"}),
        ("compound,idiomaticity\n" + IDIOMS, {"high": "literal"}),
        (IDIOMS, {"task": "idiom"}),
        ("compound,score,Remarks\ncash cow,1,hard\napple juice,5,\nrule of thumb,2,ask again\n", {}),
        ("Compounds\n\nCompound; Mean rating\ncash cow; 1,0\napple juice; 5,0\nrule of thumb; 2,0\n", {}),
        ("nc,idiomaticity\ncash cow,5\napple juice,1\nrule of thumb,4\n", {"task": "idiom"}),
    ],
)
def test_a_file_of_idioms_is_high_for_literal_phrases(text, options):
    assert loaded(text, **options) == IDIOM_ITEMS


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("phrase,paraphrase,score\n", {}),
        ("head,dependent,score\n", {}),
        ("compound,head,score\n", {"group": "head"}),
        ("Compounds\nword1,word2,score\n", {}),
        ("", {}),
    ],
)
def test_two_texts_and_a_score_are_pairs(header, columns):
    path = file(f"{header}cash cow,money,4\nred tape,rules,5\nexpression,phrase,\nhot dog,cat,1\n")
    items = load_dataset({"name": str(path), "columns": columns})
    assert (items["text_a"][0], items["details"][0]) == ("cash cow", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("verb,noun,role,score\n" + FIT + "eat,fork,tool,3\n", "line 5: 'tool' is no role.*instrument.*nsubj"),
        ("verb,noun,role,score\n" + FIT + "eat,,agent,3\n", "line 5: the dependent is missing"),
        ("verb,noun,role\neat,pizza,agent\n", "icds corpus fit"),
        ("compound\ncash cow\napple juice\n", "icds corpus idioms"),
        ("compound,score\n" + IDIOMS + "butterfly,1\n", "line 5: 'butterfly' is one word"),
        ("compound,head,compositionality\ncash cow,cow,1\n", "task: idiom"),
    ],
)
def test_faulty_files_are_refused(text, message):
    with pytest.raises(IcdsError, match=message):
        loaded(text)


def test_lists_need_no_scores():
    items = [("eat", ("obj",), "pizza"), ("eat", ("nsubj",), "pizza"), ("cut", ("obl:with",), "knife")]
    assert read_fit_items(file("verb,noun,role,score\n" + FIT)) == items
    assert read_fit_items(file("head,relation,dependent\neat,dobj,pizza\n")) == items[:1]
    assert read_phrases(file("compound,score\n" + IDIOMS)) == ["cash cow", "apple juice", "rule of thumb"]
    assert read_phrases(file("rule of thumb\nfirst come, first served\n\nkick the bucket\nred tape\n"))[1:3] == [
        "first come, first served",
        "kick the bucket",
    ]
    assert read_phrases(file(IDIOMS)) == read_phrases(file("compounds\ncash cow\napple juice\nrule of thumb\n"))
    assert relations_of("Recipient") == ("iobj", "obl:to")
    with pytest.raises(IcdsError, match="no rows"):
        read_phrases(file("compound\n"))


@pytest.mark.parametrize(
    ("name", "task"), [("sp10k", "fit"), ("pado", "fit"), ("reddy2011", "idiom"), ("svo-es", None)]
)
def test_a_catalog_sets_task_is_known_before_it_is_read(name, task):
    assert find_dataset(name, {}, Finder(may_download=False)).features.task == task
