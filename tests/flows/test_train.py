import json
from pathlib import Path

import polars as pl
import pytest

from icds_core import train
from icds_core.base.errors import IcdsError
from icds_core.catalog.finder import Finder
from tests.support import corpora, toys
from tests.support.commands import icds, table


@pytest.mark.operations
def test_from_texts_to_a_model_that_is_scored_through_prefect_and_ray(tiny_models, spacy_model, prefect_url):
    Path("texts.txt").write_text("The cat chased the mouse.\nAn old man bought a red car.\nThe tea is cold.\n")
    done = icds("train", "texts.txt", "--embedder", tiny_models["dense"], "--out", "mine", "--examples", "four.parquet")
    examples = pl.read_parquet("four.parquet")
    assert ("The cat chased the mouse.", "The mouse chased the cat.") in examples.select("text", "changed").rows()
    assert f"on {examples.height} examples. The model is in mine." in done.stdout
    assert "Tuning: " in done.stderr
    toys.write_pairs("pairs.tsv", toys.PAIRS)
    icds("score", "pairs.tsv", "--embedder", "./mine", "--out", "results")
    assert table("scores").filter("is_main")["value"].is_not_null().to_list() == [True]


def training(**settings):
    Path("texts").mkdir(exist_ok=True)
    corpora.write_clauses("texts/toy.conllu")
    corpus = {"sources": [str(Path("texts").absolute())], "language": settings.pop("language", "en")}
    return train.Training(train.TrainSettings(corpus=corpus, **settings), Finder())


def test_the_card_has_the_scores_of_the_saved_model_and_no_sets_text_is_an_example(tiny_models, monkeypatch):
    toys.write_pairs("dev.tsv", [*toys.PAIRS, ("Coach trains team", "tea", 0)])
    monkeypatch.setattr(train, "DEV_SETS", ("dev.tsv",))
    monkeypatch.setattr(train, "TEST_SETS", ())
    done = training(embedder=tiny_models["dense"], out="mine", recipe={"rate": 0.01})
    done = train.write(train.tune(train.edit(train.parse(done))))
    assert "Athlete runs race." in done.examples["text"]
    assert "Coach trains team." not in done.examples["text"]

    (scores,) = json.loads(Path("mine", train.RECORD_FILE).read_text())["scores"]
    before, after = (toys.pooled("dev.tsv", embedder=each)[0]["value"] for each in (tiny_models["dense"], "./mine"))
    assert before != pytest.approx(after, abs=1e-3)
    assert [scores[name][0] for name in ("before", "after", "gain")] == pytest.approx([before, after, after - before])
    card = Path("mine/README.md").read_text()
    assert f"{after:.3f}".lstrip("-") in card
    assert "WordNet" in card

    train.write(train.tune(train.edit(train.parse(training(embedder="./mine", out="again")))))
    record = Path("again", train.RECORD_FILE).read_text()
    assert [each["entry"] for each in json.loads(record)["sources"]][:3] == ["texts", "wordnet", "dense"]
    assert str(Path.cwd().parent) not in record + card


def test_what_cannot_work_is_refused_before_any_work(tiny_models, toy):
    Path("full").mkdir()
    Path("full/notes.txt").write_text("Mine.")
    for settings, cause in [
        ({"language": "es", "examples": "four.parquet"}, "grammar of English, and the corpus is in es"),
        ({"embedder": "./vectors.txt", "out": "mine"}, "cannot be taught"),
        ({"embedder": tiny_models["gpt2"], "out": "mine"}, "cannot be taught"),
        ({"embedder": tiny_models["dense"], "out": "full"}, "full"),
        ({"embedder": tiny_models["dense"], "out": "mine", "examples": "mine/four.parquet"}, "lies inside"),
        ({"embedder": tiny_models["dense"], "out": "mine", "examples": "texts/four.parquet"}, "inside the corpus"),
        ({"examples": "full/notes.txt"}, "notes.txt"),
    ]:
        with pytest.raises(IcdsError, match=cause):
            training(**settings)
    assert Path("full/notes.txt").read_text() == "Mine."
