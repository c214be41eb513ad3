"""Thematic fit and idioms, scored against ratings and asked about by command."""

import io
import json
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.preferences.thematic_fit import SmoothedOptions, ThematicFit
from icds_core.reports.leaderboard import gaps_of
from icds_core.reports.paper_table import option_notes
from icds_core.results.filters import with_labels
from icds_core.results.labels import setup_label
from tests.support import toys, village
from tests.support.commands import icds, table
from tests.support.preferences import open_model
from tests.support.village import IDIOM, LITERAL, VECTORS, cosine, unit

pytestmark = pytest.mark.usefixtures("no_report")

FIT = [("feed", "gate", "patient", 6), ("feed", "gate", "agent", 5), ("feed", "crab", "patient", 1)]
FIT += [("haul", "reef", "patient", 7), ("haul", "cow", "agent", 2), ("qq", "cow", "agent", 3)]
PHRASES = [*zip(LITERAL, (5, 4), strict=True), (IDIOM, 1), ("tame gate", 4.5), ("hen reef", 2)]
ON_TABLE = {"embedder": "table.txt", "corpus": "village"}


@pytest.fixture(autouse=True)
def _files():
    village.write()
    toys.write_pairs("fit.tsv", FIT, ("verb", "noun", "role", "score"))
    toys.write_pairs("idioms.tsv", PHRASES, ("compound", "compositionality"))


def scored(dataset, **settings):
    """The main row, and its predictions."""
    row = icds_core.score(dataset, **settings, out="results").filter("is_main", subset="all").row(0, named=True)
    found = table("predictions").filter(config_id=row["config_id"], dataset=row["dataset"]).sort("item_id")
    return row, found["prediction"].to_list()


def probability(verb, noun, role):
    seen = Counter(each[2 if role == "agent" else 4] for each in village.lemmas() if each[3] == verb)
    return seen[noun] / seen.total()


def test_each_item_has_its_own_role_and_one_that_cannot_be_scored_gets_the_lowest_score():
    row, found = scored("fit.tsv", **ON_TABLE, similarity="probability")
    assert found == pytest.approx([*(probability(*each[:3]) for each in FIT[:-1]), 0])
    assert (row["metric"], row["n"], row["n_empty_pairs"], row["composition"]) == ("spearman", 6, 1, None)
    assert json.loads(row["options"]).items() >= {"corpus": "village", "corpus_words": 3_200}.items()
    row, found = scored("fit.tsv", **ON_TABLE)
    assert row["similarity"] == "smoothed"
    fit = ThematicFit(open_model("village").slots, lambda words: np.array([VECTORS[word] for word, _ in words]))
    items = [(verb, ("nsubj",) if role == "agent" else ("obj",), noun) for verb, noun, role, _ in FIT[:-1]]
    expected = fit.smoothed(items, SmoothedOptions())
    assert found == pytest.approx([*expected, expected.min()], rel=1e-4)
    assert scored("fit.tsv", embedder={"name": "table.txt", "empty_texts": "drop"}, corpus="village")[0]["n"] == 5


def test_a_preference_model_is_tested_by_its_own_preferences():
    row, found = scored("fit.tsv", embedder="explicit", corpus="village")
    model = open_model("village", "explicit")
    slot = model.slots.find(model.slots.numbers([("feed", "VERB")]), "obj", 0)
    expected = cosine(model.sums(model.weights(slot)).toarray(), model.space.vectors([("gate", "NOUN")]).toarray())
    assert (row["similarity"], found[0]) == ("prototype", pytest.approx(expected))


def compositionality(phrase, alpha, words="contexts", apart=True, components=2, normalise=False):
    (first, second), seen, centroid = phrase.split(), village.around(), village.centroid_of()
    own = seen[second, "amod" if first == "tame" else "compound", first]
    if words == "vectors":
        return cosine(village.observed_of()(own), alpha * VECTORS[second] + (1 - alpha) * VECTORS[first])
    rest = np.linalg.svd([unit(centroid(seen[word])) for word in VECTORS])[2][components:]
    head, dependent = (
        unit(rest @ centroid(seen[word] - own - Counter({other: 10**6}) if apart else seen[word]))
        for word, other in ((second, first), (first, second))
    )
    composed = alpha * head + (1 - alpha) * dependent
    return unit(rest @ centroid(own)) @ (unit(composed) if normalise else composed)


@pytest.mark.parametrize(
    "options", [{}, {"words": "vectors"}, {"apart": False, "components": 0, "normalise": True}], ids=str
)
def test_compositionality_sets_the_observed_vector_beside_the_composed_one(options):
    similarity = {"name": "compositionality", **options}
    for composition, alpha in ((None, 0.5), ({"name": "weighted", "alpha": 0.8}, 0.8)):
        row, found = scored("idioms.tsv", **ON_TABLE, similarity=similarity, composition=composition)
        expected = [compositionality(phrase, alpha, **options) for phrase, _ in PHRASES[:-1]]
        assert found == pytest.approx([*expected, min(expected)], abs=1e-4)
        assert row["n_empty_pairs"] == 1
    if options:  # the leading direction of so small a corpus is its one difference of topic
        assert np.argmin(found[:3]) == 2


def test_in_the_window_space_a_phrase_is_weighted_as_a_word_is():
    seen, words = village.around(), list(village.POS)
    joint = np.array([[seen[word][context] for context in words] for word in words], float)

    def ppmi(counts):
        row = np.array([counts[context] for context in words], float)
        return np.log2(np.maximum(row * joint.sum() / (row.sum() * joint.sum(axis=0)), 1))

    basis = np.linalg.svd([unit(ppmi(seen[word])) for word in words])[2][:6]
    expected = cosine(basis @ ppmi(seen["barn", "compound", "hay"]), basis @ (ppmi(seen["barn"]) + ppmi(seen["hay"])))
    settings = {
        "embedder": {"name": "window", "svd": 6},
        "similarity": {"name": "compositionality", "words": "vectors"},
    }
    assert scored("idioms.tsv", corpus="village", **settings)[1][0] == pytest.approx(expected, abs=1e-4)


def test_only_the_phrases_that_a_corpus_has_can_be_scored():
    whole = scored("idioms.tsv", **ON_TABLE)[1]
    row, found = scored({"name": "idioms.tsv", "seen_in": "village", "min_count": 50}, **ON_TABLE)
    assert (row["dataset"], found) == ("idioms.tsv(seen_in=village, min_count=50)", pytest.approx(whole[:3]))
    with pytest.raises(IcdsError, match="`seen_in` picks among idioms"):
        icds_core.score({"name": "fit.tsv", "seen_in": "village"}, **ON_TABLE)


def test_the_controls_are_frequency_and_the_two_words_cosine(cli):
    from wordfreq import zipf_frequency

    rows = icds_core.score(["fit.tsv", "idioms.tsv"], **ON_TABLE, controls=True, out="results")

    def of(dataset, condition, **columns):
        (config_id,) = rows.filter(condition, dataset=dataset, **columns)["config_id"].unique()
        return table("predictions").filter(config_id=config_id, dataset=dataset).sort("item_id")["prediction"].to_list()

    has = pl.col("options").str.contains
    assert of("fit.tsv", has("word-cosine")) == pytest.approx(
        [*(cosine(VECTORS[v], VECTORS[n]) for v, n, *_ in FIT[:-1]), 0]
    )
    assert of("fit.tsv", has("frequency"), similarity="b") == pytest.approx(
        [zipf_frequency(each[1], "en") for each in FIT]
    )
    assert of("idioms.tsv", has("word-cosine")) == pytest.approx(
        [cosine(*map(VECTORS.get, each.split())) for each, _ in PHRASES]
    )
    texts = [" ".join(words) for words in village.lemmas()]
    assert of("idioms.tsv", has("phrase-count")) == [sum(phrase in text for text in texts) for phrase, _ in PHRASES]
    assert not rows.filter(has("shuffled|random-trees")).height
    assert "icds corpus idioms" in cli("explain", "control=phrase-count", "--item", "0")


def test_a_corpus_has_one_count_of_phrases_and_the_controls_have_short_names(cli):
    village.write("hamlet", 200)
    embedders = ["table.txt", "window", {"name": "table.txt", "corpus": "hamlet"}]
    icds_core.score(
        "idioms.tsv", embedder=embedders, transform=["none", "whiten"], corpus="village", controls=True, out="results"
    )
    rows = with_labels(table("scores").with_columns(folder=pl.lit(""))).filter("is_main", subset="all")
    labels = sorted(map(setup_label, rows.to_dicts()))
    counts = ["phrase-count [hamlet, 1,600 words]", "phrase-count [village, 3,200 words]"]
    assert [each for each in labels if "phrase-count" in each] == counts
    assert "table.txt control=word-cosine" in labels
    assert not {"overlap", "tfidf"} & {*rows["embedder"]} and "length" in rows["embedder"]
    assert "phrase-count [hamlet" in " ".join(cli("results").split())


def test_the_notes_tell_what_became_of_an_item_that_cannot_be_scored():
    def notes(similarity, **options):
        embedder = {"name": "table.txt", **options}
        rows = icds_core.score("fit.tsv", embedder=embedder, corpus="village", similarity=similarity)
        return ", ".join(gaps_of(rows.filter("is_main", subset="all").to_dicts())), " ".join(option_notes(rows))

    gaps, caption = notes("smoothed")
    assert gaps == "1 of the pairs unscored, and given the lowest score"
    assert "gets the lowest score" in caption and "zero vector" not in caption
    assert notes("smoothed", empty_texts="drop")[0] == "1 of the pairs unscored, and dropped"
    assert all("zero vector" in each and "lowest score" in each for each in notes(["smoothed", "cosine"]))


def test_a_function_of_two_vectors_gets_a_phrases_words_as_they_are_written():
    Path("mine.py").write_text("def first(a, b):\n    return a\n")
    rated = [("hay barn", 1), ("tame gate", 2), ("feed gate", 3), ("haul reef", 4)]
    toys.write_pairs("mixed.tsv", rated, ("compound", "compositionality"))
    own, head, dependent = (
        scored("mixed.tsv", **ON_TABLE, composition=composition)[1]
        for composition in ("mine.py:first", "head", {"name": "weighted", "alpha": 0})
    )
    assert own == pytest.approx([*dependent[:2], *head[2:]], abs=1e-6) and own[2:] != pytest.approx(dependent[2:])


@pytest.mark.parametrize(
    ("dataset", "settings", "cause"),
    [
        (
            "clauses.tsv",
            {"similarity": "smoothed"},
            "`smoothed` scores ratings of thematic fit, and clauses.tsv has none",
        ),
        ("fit.tsv", {"similarity": "compositionality"}, "scores ratings of idioms"),
        ("fit.tsv", {"similarity": "prototype"}, "`prototype` needs a preference model"),
        ("idioms.tsv", {"composition": "observed"}, "cannot set a phrase's own vector beside that of `observed`"),
        ("idioms.tsv", {"composition": "plf"}, "is fitted on the embedder's vectors, so it needs .*words: vectors"),
        ("fit.tsv", {"embedder": "explicit", "transform": "whiten"}, "`prototype` .* takes no transform"),
        ("idioms.tsv", {"language": "pt"}, "The corpus village is in en, but the texts are in pt"),
    ],
)
def test_what_cannot_be_is_refused(dataset, settings, cause):
    with pytest.raises(IcdsError, match=cause):
        icds_core.score(dataset, **ON_TABLE | settings)


def test_the_commands_give_the_scored_predictions(cli):
    def asked(*arguments):
        return pl.read_csv(
            io.StringIO(cli("corpus", *arguments, "--embedder", "table.txt", "--corpus", "village", "--csv"))
        )

    Path("unrated.csv").write_text("verb,noun,role\n" + "".join(",".join(each[:3]) + "\n" for each in FIT))
    fit = asked("fit", "unrated.csv")
    assert fit["fit"].to_list() == pytest.approx([*scored("fit.tsv", **ON_TABLE, preset="thematic-fit")[1][:-1], None])
    assert fit["count"][0] == sum(each[3:5] == ["feed", "gate"] for each in village.lemmas())
    assert asked("fit", "feed", "object", "gate", "crab").equals(fit[[0, 2]])
    Path("list.txt").write_text("".join(f"{phrase}\n" for phrase, _ in PHRASES))
    listed, expected = asked("idioms", "list.txt"), scored("idioms.tsv", **ON_TABLE, preset="idioms")[1]
    found = dict(listed.select("phrase", "compositionality").rows())
    assert [found[phrase] for phrase, _ in PHRASES] == pytest.approx([*expected[:-1], None], abs=1e-6)
    own = dict(asked("idioms", "--relation", "compound").select("phrase", "compositionality").rows())
    assert own == pytest.approx({phrase: found[phrase] for phrase in (IDIOM, *LITERAL)}, abs=1e-6)
    assert list(own.values()) == sorted(own.values())
    shown = cli("corpus", "idioms", "--embedder", "table.txt", "--corpus", "village", "--top", "2")
    assert "The first 2 of" in shown and "[village, 3,200 words]" in shown


def test_inflected_words_score_as_their_lemmas_do(cli, caplog):
    header = ("subject", "verb", "object", "subject2", "verb2", "object2", "score")
    rows = [(f"{a[0].title()}s", *a[1:], f"{b[0]}s", *b[1:], at % 7) for at, (a, b) in enumerate(village.PAIRS)]
    toys.write_pairs("plurals.tsv", rows, header)
    for settings in ({"embedder": "window", "corpus": "village"}, ON_TABLE | {"composition": "relational"}):
        assert scored("plurals.tsv", **settings)[1] == pytest.approx(scored("clauses.tsv", **settings)[1])
    assert "goats as goat" in caplog.text.lower()
    rows = [(verb, noun + "s" * (noun != "qq"), *rest) for verb, noun, *rest in FIT]
    toys.write_pairs("fits.tsv", rows, ("verb", "noun", "role", "score"))
    assert scored("fits.tsv", **ON_TABLE)[1] == pytest.approx(scored("fit.tsv", **ON_TABLE)[1])
    ask = ("corpus", "fit", "--embedder", "table.txt", "--corpus", "village", "feed", "patient")
    assert cli(*ask, "gates,", "crabs", "--csv").endswith(cli(*ask, "gate", "crab", "--csv"))
    assert "a word or a slot: 'feed qq'." in " ".join(cli(*ask, "gate", "qq").split())


def test_a_list_of_phrases_is_read_as_people_write_it(cli):
    Path("list.txt").write_text("hay barn\n1. Hay barns\nthe hay barn.\nhayloft\nhen reef\n")
    shown = cli("corpus", "idioms", "list.txt", "--embedder", "table.txt", "--corpus", "village", "--csv")
    found = {phrase: rest for phrase, *rest in pl.read_csv(shown[shown.index("phrase,count") :].encode()).rows()}
    assert found["1. Hay barns"] == found["the hay barn."] == found["hay barn"] and found["hay barn"][0] == 200
    assert (found["hayloft"], found["hen reef"]) == ([None, None], [0, None])


def test_a_role_of_english_prepositions_is_refused_in_another_language():
    toys.write_pairs("it.tsv", [(*each[:2], "location", each[3]) for each in FIT], ("verb", "noun", "role", "score"))
    with pytest.raises(IcdsError, match="`location` stands for English prepositions"):
        icds_core.score("it.tsv", embedder="table.txt", similarity="cosine", language="it")


@pytest.mark.operations
def test_workers_give_what_one_process_does():
    grids = [
        {"datasets": "clauses.tsv", "embedders": ["table.txt", "window"], "compositions": ["relational", "plf"]},
        {"datasets": ["fit.tsv", "idioms.tsv"], "embedders": "table.txt"},
    ]
    icds("run", toys.write_suite("suite.yaml", grids=grids, corpus="village"), "--store", "apart", "--workers", "2")
    found = table("scores").filter("is_main", subset="all")
    for grid in grids:
        settings = {"embedder": grid["embedders"], "composition": grid.get("compositions"), "corpus": "village"}
        own = icds_core.score(grid["datasets"], **settings).filter("is_main", subset="all")
        both = own.join(found, ["dataset", "config_id"])
        assert both.height == own.height and both["value"].to_list() == pytest.approx(both["value_right"].to_list())


def test_a_measure_takes_no_vectors():
    with pytest.raises(IcdsError, match="`smoothed` asks a corpus"):
        icds_core.compare(np.ones(3), np.ones(3), similarity="smoothed")


def test_a_corpus_that_is_counted_with_another_window_is_another_version():
    def versions():
        rows = icds_core.score("idioms.tsv", embedder=["table.txt", "window"], corpus="village")
        return {json.loads(each)["corpus village"] for each in rows["sources"]}

    before = versions()
    village.write(rules={"window": 2})
    assert len(before) == 1 and len(before | versions()) == 2
