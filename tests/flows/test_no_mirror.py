"""What is built in runs for someone who has neither a mirror nor conda."""

import bz2
import json
import os
import re
import sys
from pathlib import Path

import polars as pl
import pytest

import icds_core
from flows.suites import find_suite
from icds_core import Encoder, IcdsError
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.finder import Finder
from icds_core.corpus import wikipedia
from icds_core.evaluation.plan import dry_plan
from icds_core.evaluation.suite import make_suite
from icds_core.systems.spec import PRESET_SYSTEMS
from tests.support import corpora, toys
from tests.support.commands import CHECKOUT, icds, table
from tests.support.hub_wikipedia import hub_with, shard_of

SUITES = sorted(file.stem for file in (CHECKOUT / "flows/suites").glob("*.yaml"))


@pytest.mark.parametrize("name", [*SUITES, *PRESET_SYSTEMS])
def test_every_entry_that_is_needed_has_an_address(name, monkeypatch, cli):
    monkeypatch.setenv("ICDS_MIRROR", "")
    monkeypatch.setenv("ICDS_HOME", "empty")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    dataset = {"thematic-fit": "pado", "idioms": "reddy2011"}.get(name, "stsb-test")
    suite = find_suite(name) if name in SUITES else make_suite(name, {"datasets": dataset, "preset": name})
    finder = Finder(catalog := load_catalog())
    plan = dry_plan(suite, finder, skip_unavailable=False, may_build=False)
    needed = {label.split()[0] for label in finder.to_download} & {*catalog.names()}
    assert needed and plan.cells
    for entry in needed:
        assert {source.place for source in catalog.get(entry).entry.sources} & {"url", "hub", "pip"}, entry
    if name in SUITES:
        shown = cli("run", name, "--dry-run")
        assert "<language>" not in shown
        counts_wikipedia = name in ("beyond", "dependency-2021", "phrases")
        assert ("wikipedia-en-40m (420 MB" in " ".join(shown.split())) == counts_wikipedia


def articles(number):
    """50 of 96 words each."""
    nouns, verbs = corpora.NOUNS, ["hunted", "saw", "chased", "feared"]
    lines = [f"The {nouns[n % 6]} {verbs[n % 4]} the {nouns[n * 5 // 3 % 6]} today." for n in range(number, 99)]
    return [(f"{number}.{n}", "\n".join(["A heading", *lines[n : n + 16]])) for n in range(50)]


@pytest.fixture
def no_mirror(spacy_model, monkeypatch, tmp_path):
    monkeypatch.setenv("ICDS_MIRROR", "")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub-cache"))
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    toys.write_pairs("clauses.tsv", corpora.CLAUSE_PAIRS, corpora.CLAUSE_COLUMNS)


def fetched(requests):
    return [
        re.search(r"\.(\w+)/train-0*(\d+)", path).groups()
        for method, path in requests
        if "resolve" in path and method == "GET"
    ]


BUILD = "import json, sys; from tests.support.corpora import build; build('wikipedia', **json.loads(sys.argv[1]))"


def test_only_the_shards_that_are_needed_are_fetched(no_mirror):
    def build(**settings):
        given = json.dumps({"parser": "spacy", "language": "en"} | settings)
        icds("-c", BUILD, given, command=[sys.executable], env=hub | {"PYTHONPATH": str(CHECKOUT)})
        return json.loads(Path("corpus/corpus.json").read_text())

    with hub_with(en=[shard_of(articles(number)) for number in range(3)]) as (hub, requests):
        record = build(words=5_000)
        assert fetched(requests) == [("en", "0"), ("en", "1")]
        assert (record["words"], record["words_in_sources"]) == (53 * 96, 100 * 96)
        assert record["left_out"]["list items and headings"] == 100
        assert {each["entry"] for each in record["sources"]} == {"wikipedia"}
    assert build(words=100)["words"] == 2 * 96  # with no network


@pytest.mark.long
@pytest.mark.operations
def test_a_preference_model_counts_wikipedia_for_itself(no_mirror, prefect_url):
    embedders = [{"name": "explicit", "min_word": 1}, {"name": "explicit-2021", "optional": True}]
    toys.write_suite("optional.yaml", datasets="clauses.tsv", embedders=["overlap", embedders[1]], language="en")
    toys.write_suite("needed.yaml", datasets="clauses.tsv", embedders=embedders, language="en")
    with hub_with(en=[shard_of(articles(0))]) as (hub, requests):
        assert "Skipped the embedder explicit-2021" in icds("run", "optional.yaml", "--dry-run", env=hub).stdout
        assert not requests
        told = icds("run", "needed.yaml", env=hub).stderr
    assert told.index("420 MB to download for English, and up to") < told.index("Fetching 20231101.en")
    scores = table("scores").filter(metric="spearman", subset="all")
    assert [json.loads(each)["corpus"] for each in scores["options"]] == ["wikipedia-en-40m"] * 2
    assert scores["value"].null_count() == 0
    again = icds_core.score("clauses.tsv", config=scores["config_id"][0]).filter(metric="spearman", subset="all")
    assert again["value"][0] == scores["value"][0]
    (encoder := Encoder(embedder=embedders[0], parser="spacy")).save("saved")
    os.rename(Path(os.environ["ICDS_HOME"], "corpora"), "elsewhere")  # noqa: PTH104
    vectors = [each.encode("The owl hunted the vole.") for each in (encoder, Encoder.load("saved"))]
    assert vectors[0].nnz and not (vectors[0] != vectors[1]).nnz


@pytest.mark.operations
def test_a_million_words_give_real_scores(mirror, no_mirror, prefect_url, monkeypatch):
    files = sorted((mirror / "wikipedia_sample/AA").iterdir())[:16]
    texts = [bz2.decompress(file.read_bytes()).decode() for file in files]
    shards = [
        shard_of(re.findall(r'(?s)<doc [^>]*title="(.*?)">\n(.*?)</doc>', "".join(texts[at : at + 4])))
        for at in range(0, 16, 4)
    ]
    with hub_with(en=shards) as (hub, requests):
        icds("corpus", "build", "wikipedia", "--words", "1M", "--parser", "spacy", "--out", "wiki", env=hub)
    assert fetched(requests) == [("en", "0"), ("en", "1")]
    monkeypatch.setenv("ICDS_MIRROR", str(mirror))  # for the dataset
    icds("score", "gs2011", "--embedder", "explicit", "--corpus", "wiki", "--out", "results")
    row = table("scores").filter(metric="spearman", subset="all").row(0, named=True)
    assert (row["n"], json.loads(row["options"])["corpus_words"] // 10**5) == (199, 10)
    assert row["ci_low"] > 0


def test_parquet_is_read_as_json_lines_are(spacy_model, monkeypatch):
    monkeypatch.setattr(wikipedia, "BYTES_PER_PIECE", 2_000)
    rows = pl.DataFrame([*articles(0)[:20], ("empty", "")], ["title", "text"], orient="row")
    rows.write_ndjson("texts.jsonl")
    rows.select(Text=pl.col("text").replace("", None), n=1).write_parquet("texts.bin", row_group_size=3)
    records = [
        corpora.build(f"texts.{kind}", out=kind, parser="spacy", language="en").record for kind in ("jsonl", "bin")
    ]
    assert corpora.triples("bin") == corpora.triples("jsonl")
    assert [(each["words"], each["left_out"]["articles with no prose"]) for each in records] == [(20 * 98, 1)] * 2
    Path("cut.parquet").write_bytes(Path("texts.bin").read_bytes()[:-20])
    pl.DataFrame({"text": [1]}).write_parquet("numbers.parquet")
    rows.rename({"text": "body"}).write_parquet("other.parquet")
    for name, cause in {
        "cut": "cut short",
        "numbers": "not strings",
        "other": "no column `text`.*give them to --corpus",
    }.items():
        with pytest.raises(IcdsError, match=f"{name}.parquet.*{cause}"):
            corpora.build(f"{name}.parquet", parser="spacy")


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"embedder": "<language>_core_news_md"}, "no embedder gl_core_news_md for the language gl. To supply one"),
        ({"embedder": "explicit"}, "run `icds corpus build wikipedia --language gl --words 40M`"),
        ({"embedder": "tfidf"}, "language gl. Give tfidf a text of your own"),
        ({"embedder": "frequency"}, "language gl. Leave the control `frequency` out"),
        ({"embedder": "vectors.txt", "preset": "whitened"}, "language gl. Give a fitted transform a text of your own"),
    ],
)
def test_a_language_that_lacks_a_resource_is_told_what_to_do(toy, settings, advice, monkeypatch):
    monkeypatch.setenv("ICDS_MIRROR", "")
    with pytest.raises(IcdsError, match=advice):
        icds_core.score("pairs.tsv", language="gl", **settings)


def test_the_advice_for_such_a_language_works(toy):
    Path("counts.txt").write_text("".join(f"{word} {2 + n}\n" for n, word in enumerate(toys.WORDS)))
    whiten = {"name": "whiten", "weighted": True, "alpha": 1, "p": "counts.txt", "fit_on": "pairs.tsv"}
    for settings in (
        {"embedder": "vectors.txt", "transform": whiten},
        {"embedder": {"name": "tfidf", "documents": "pairs.tsv"}},
    ):
        assert toys.pooled("pairs.tsv", language="gl", **settings)[0]["value"] is not None
