"""Events, windows and phrases, beside plain counts; and what is said of a corpus that lacks them."""

import shutil
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.base.store import checksum
from icds_core.catalog.finder import Finder
from icds_core.corpus import counting, windows
from icds_core.corpus.contexts import Contexts
from icds_core.corpus.folder import PARTS, find_corpus
from icds_core.corpus.names import named_corpus
from tests.support import village
from tests.support.commands import CHECKOUT
from tests.support.corpora import Watcher, build, conllu


def contexts_in(folder):
    """Read with Polars alone, as the manual describes the files."""
    words, phrases = (pl.read_parquet(f"{folder}/{name}.parquet") for name in ("windows", "phrases"))
    names = [*words["lemma"], *phrases.select("head", "relation", "dependent").rows()]
    rows = pl.concat([each.select("contexts", "counts") for each in (words, phrases)]).rows()
    return {
        name: Counter(dict(zip(words["lemma"][at], n, strict=True))) for name, (at, n) in zip(names, rows, strict=True)
    }


@pytest.mark.parametrize("window", [1, 2, 5])
def test_they_are_the_plain_counts(window):
    village.write(rules={"window": window})
    events = pl.read_parquet("village/events.parquet").select("subject", "verb", "object", "count").rows()
    assert {row[:3]: row[3] for row in events} == village.events()
    counts = {row[:3]: row[3] for row in pl.read_parquet("village/counts.parquet").drop("^.*_pos$").rows()}
    expected = {name: seen for name, seen in village.around(window).items() if counts.get(name, 3) >= 3}
    assert contexts_in("village") == expected
    assert len(expected) < len(village.around(window))  # some phrases are too rare


def test_shards_change_no_byte_and_another_window_counts_no_dependency_again(monkeypatch):
    village.write("one-range")
    monkeypatch.setattr(windows, "OCCURRENCES_PER_MERGE", 700)
    village.write("whole")
    monkeypatch.setattr(counting, "WORDS_PER_JOB", 700)
    village.write("parts", executor=(watcher := Watcher()))
    assert watcher.done["Gathering"] == 4 < watcher.done["Summing"]
    for name in PARTS:
        assert pl.read_parquet(f"one-range/{name}").equals(pl.read_parquet(f"parts/{name}"))
        assert checksum(Path("whole", name)) == checksum(Path("parts", name))
    village.write("narrow", executor=(watcher := Watcher()), rules={"window": 1})
    assert set(watcher.done) == {"Gathering", "Summing", "Packing"}


def test_a_text_that_stands_twice_counts_twice_and_the_limits_keep_the_commonest(monkeypatch):
    village.write("once", count=100)
    shutil.copy("village.conllu", "again.conllu")
    build("village.conllu", "again.conllu", out="twice")
    once, twice = contexts_in("once"), contexts_in("twice")
    assert all(twice[name] == seen + seen for name, seen in once.items())
    monkeypatch.setattr(windows, "MOST_WORDS", 8)
    monkeypatch.setattr(windows, "MOST_PHRASES", 2)
    build("village.conllu", out="small")
    assert list(contexts_in("small")) == [*list(once)[:8], ("barn", "compound", "hay"), ("net", "compound", "fish")]


def test_a_phrase_is_found_as_people_write_it():
    Path("some.conllu").write_text(
        conllu(
            *["Sitting/sit/VERB/2/amod ducks/duck/NOUN/3/nsubj drown/drown/VERB/0/root"] * 3,
            *["sitting/sitting/NOUN/3/compound -/-/PUNCT/3/punct duck/duck/NOUN/0/root"] * 4,
            *["kicked/kick/VERB/0/root the/the/DET/3/det bucket/bucket/NOUN/1/obj"] * 2,
            "bucket/bucket/NOUN/3/nsubj:pass was/be/AUX/3/aux:pass kicked/kick/VERB/0/root",
            *["rule/rule/NOUN/0/root of/of/ADP/3/case thumb/thumb/NOUN/1/nmod"] * 5,
            *["red/red/ADJ/3/amod sticky/sticky/ADJ/3/amod tape/tape/NOUN/0/root"] * 6,
            *["New/New/PROPN/2/compound York/York/PROPN/0/root"] * 3,
            *["boat/boat/NOUN/2/compound house/house/NOUN/0/root"] * 3,
        )
    )
    build("some.conllu")
    contexts = Contexts(find_corpus("corpus", Finder()))
    expected = {"sitting duck": 7, "Sitting-Ducks": 7, "kick the bucket": 3, "rule of thumb": 5, "boat_house": 3}
    expected |= dict.fromkeys(("house boat", "red tape", "rule thumb", "kick red bucket", "duck", "no such"), 0)
    found = contexts.find(list(expected))
    assert {text: found.filter(item=at)["count"].sum() for at, text in enumerate(expected)} == expected
    written = dict(contexts.phrases.select("text", "as_name").rows())
    assert written.items() >= {"sitting ducks": 0, "kick bucket": 0, "rule of thumb": 0, "new york": 3}.items()


@pytest.mark.parametrize(
    "settings",
    [
        {"embedder": "window"},
        {"embedder": {"name": "explicit", "in_context": "events"}},
        {"embedder": "explicit", "composition": "relational"},
        {"embedder": "table.txt", "composition": "plf"},
    ],
    ids=str,
)
def test_a_model_that_needs_more_than_format_1_says_how_to_get_it(settings):
    village.write()
    old = str(CHECKOUT / "tests/data/files-e197a39/corpus")
    assert icds_core.score("clauses.tsv", embedder="explicit", composition="head", corpus=old).height
    with pytest.raises(IcdsError, match=r"has dependency counts only.*icds corpus build SOURCE"):
        icds_core.score("clauses.tsv", corpus=old, **settings)


def test_counting_again_into_a_folder_of_format_1_adds_the_tables():
    shutil.copytree(CHECKOUT / "tests/data/files-e197a39/corpus", "village")
    village.write()
    assert tuple(find_corpus("village", Finder()).parts) == PARTS


def test_a_size_of_wikipedia_is_the_sample_where_that_is_at_hand(mirror, monkeypatch):
    def name(written, language="en"):
        return named_corpus(written, language, Finder(may_download=False), "it").name

    assert (name("wikipedia-4m"), name(None)) == ("wikipedia-sample-4m", "wikipedia-sample-40m")
    assert (name("wikipedia-4m", "pt"), name("wikipedia-80m")) == ("wikipedia-pt-4m", "wikipedia-en-80m")
    monkeypatch.delenv("ICDS_MIRROR")
    assert name("wikipedia-4m") == "wikipedia-en-4m"
