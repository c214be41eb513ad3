"""Opening what a colleague sends loses nothing and runs nothing."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from gensim.models import KeyedVectors

import icds_core
from icds_core import Encoder, IcdsError
from tests.conftest import use_home
from tests.support import corpora, toys

pytestmark = pytest.mark.usefixtures("toy")

MINE = """
from pathlib import Path
Path("ran").touch()
def add(a, b, k=1): return a + k * b
def dot(a, b): return a @ b
def same(vectors): return vectors
def embed(texts): return [[[len(word), ord(word[0])] for word in text] for text in texts]
def chain(texts): return [[[{"form": w, "head": n} for n, w in enumerate(text.split())]] for text in texts]
def gap(gold, predictions): return -abs(gold - predictions).mean()
"""


def score(**settings):
    rows = icds_core.score("pairs.tsv", **{"embedder": "vectors.txt", "language": "en", "out": "results"} | settings)
    return rows["config_id"][0]


def files():
    return {file: file.is_file() and file.read_bytes() for file in Path().rglob("*")}


@pytest.fixture
def as_colleague(tmp_path_factory, monkeypatch):
    """From here on, the store is empty. The plug-in leaves a trace whenever it is loaded anew."""

    def switch():
        Path("ran").unlink(missing_ok=True)
        here = Path.cwd()
        monkeypatch.chdir(shutil.copytree(here, tmp_path_factory.mktemp("sent") / "work"))
        shutil.rmtree(here)
        use_home(monkeypatch, tmp_path_factory.mktemp("home"))

    Path("mine.py").write_text(MINE)
    return switch


@pytest.mark.parametrize(
    "journal",
    [
        {"../notes.txt": None},
        {"scores/../../notes.txt": None},
        {"ABSOLUTE": None},
        {"link/notes.txt": None},
        {"../notes.txt": "0.partial"},
        {"stolen": "../../notes.txt"},
        {"later": "link.partial", "later/notes.txt": None},
        ["no", "mapping"],
    ],
)
def test_a_journal_that_leads_outside_is_damage(journal, cli):
    score()
    Path("notes.txt").write_text("mine")
    Path("results/.staging").mkdir()
    Path("results/.staging/0.partial").write_text("theirs")
    for link in ("results/link", "results/.staging/link.partial"):
        Path(link).symlink_to(Path.cwd())
    text = json.dumps(journal).replace("ABSOLUTE", str(Path("notes.txt").absolute()))
    Path("results/.staging/journal.json").write_text(text)
    before = files()
    for use in (lambda: cli("results"), lambda: cli("report"), lambda: icds_core.scan("runs"), score):
        with pytest.raises(IcdsError, match="is damaged"):
            use()
    assert files() == before


@pytest.mark.parametrize("link", [".staging", "scores", "predictions", ".lock"])
def test_a_run_follows_no_link_out_of_its_folder(link):
    Path("documents").mkdir()
    Path("documents/notes.txt").write_text("mine")
    Path("results").mkdir()
    Path("results", link).symlink_to("../documents/new" if link == ".lock" else "../documents")
    with pytest.raises(IcdsError, match="is damaged"):
        score()
    assert [file.name for file in Path("documents").iterdir()] == ["notes.txt"]


def uses(config, cli, trust):
    flag, keyword = ["--trust-code"] * trust, {"trust_code": trust}
    return [
        lambda: Encoder.from_results("results", config, **keyword),
        lambda: icds_core.score("pairs.tsv", config=config, **keyword),
        lambda: icds_core.load_pairs(config, **keyword),
        lambda: cli("explain", config, "--item", 0, *flag),
        lambda: cli("explain", config, "--texts", "a cat", "a dog", *flag),
        lambda: cli("score", "pairs.tsv", "--config", config, *flag),
        lambda: cli("encode", "vectors.txt", "--config", config, "--out", "v.npy", *flag),
        lambda: cli("export", "--config", config, "--out", "exported", *flag),
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"composition": "mine.py:add"},
        {"composition": "mine:add"},
        {"similarity": "mine.py:dot"},
        {"transform": "mine.py:same"},
        {"embedder": "mine.py:embed"},
        {"parser": "mine.py:chain", "structure": "dependency"},
    ],
    ids=str,
)
def test_a_plug_in_runs_only_with_consent(settings, as_colleague, cli):
    config = score(**settings)
    vector = Encoder.from_results("results", config).encode("a cat")
    as_colleague()
    for use in uses(config, cli, trust=False):
        with pytest.raises(IcdsError, match="trust_code=True or --trust-code"):
            use()
    assert config[:8] in cli("results") + cli("explain", config)
    assert not Path("ran").exists()
    assert np.array_equal(Encoder.from_results("results", config, trust_code=True).encode("a cat"), vector)
    assert Path("ran").exists()
    for use in uses(config, cli, trust=False)[:4]:  # once is enough
        use()


@pytest.mark.parametrize("way", range(8))
def test_each_way_takes_consent(way, as_colleague, cli):
    config = score(composition="mine.py:add")
    as_colleague()
    uses(config, cli, trust=True)[way]()
    assert Path("ran").exists()


def test_a_built_in_system_beside_a_plug_in_needs_no_consent_and_a_metric_does(as_colleague, cli):
    config = score(composition=["sum", "mine.py:add"], similarity=["cosine", "mine.py:dot"], metric="mine.py:gap")
    as_colleague()
    assert Encoder.from_results("results", config).config_id == config
    cli("report")
    with pytest.raises(IcdsError, match=r"mine\.py:gap.*trust_code"):
        icds_core.score("pairs.tsv", config=config)
    assert not Path("ran").exists()
    assert "mine.py:gap" in icds_core.score("pairs.tsv", config=config, metric="mine.py:gap")["metric"]


def edit_settings(old, new):
    (file,) = Path("results/scores").iterdir()
    edited = pl.read_parquet(file).with_columns(pl.col("spec").str.replace(old, new, literal=True))
    edited.write_parquet(file, metadata={"icds_format_version": "2"})


@pytest.mark.parametrize(
    "change",
    [
        lambda: Path("mine.py").write_text(Path("mine.py").read_text() + "\n# edited"),
        lambda: Path("helper.py").write_text("open('ran', 'w')"),
        lambda: edit_settings('"k": 2', '"k": {"from_env": "HOME"}'),
    ],
    ids=["source", "module of a computed name", "arguments"],
)
def test_consent_is_to_that_very_content(change, as_colleague):
    Path("mine.py").write_text(MINE + "import importlib; importlib.import_module('hel' + 'per')")
    Path("helper.py").write_text("")
    config = score(composition={"name": "mine.py:add", "arguments": {"k": 2}})
    Path("ran").unlink()
    change()
    with pytest.raises(IcdsError, match="trust_code"):
        Encoder.from_results("results", config)
    assert not Path("ran").exists()


def test_a_copy_of_a_known_plug_in_is_known_only_with_the_same_code_beside_it(as_colleague, monkeypatch):
    Path("mine.py").write_text(MINE + "import runpy; runpy.run_path('helper.py')")
    Path("helper.py").write_text("")
    config = score(composition="mine.py:add")
    Path("analysis.py").write_text("")
    Encoder.from_results("results", config)
    here = Path.cwd()
    monkeypatch.chdir(here.rename(here.with_name("moved")))
    Encoder.from_results("results", config)
    monkeypatch.chdir(Path.cwd().rename(here.with_name("sent")))
    Path("helper.py").write_text("open('ran', 'w')")
    with pytest.raises(IcdsError, match="trust_code"):
        Encoder.from_results("results", config)


def test_a_colleagues_run_in_a_shared_store_is_no_consent(as_colleague, monkeypatch, tmp_path_factory):
    config = score(composition="mine.py:add")
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("colleague")))
    with pytest.raises(IcdsError, match="trust_code"):
        Encoder.from_results("results", config)


class Trace:
    def __reduce__(self):
        return open, ("ran", "w")


def test_a_pickle_is_loaded_only_with_consent(as_colleague, cli):
    (table := KeyedVectors(6)).add_vectors(list(toys.VECTORS), list(toys.VECTORS.values()))
    table.trace = Trace()
    table.save("vectors.kv")
    config = score(embedder="vectors.kv")
    Encoder.from_results("results", config).save("saved")
    as_colleague()
    for use in uses(config, cli, trust=False):
        with pytest.raises(IcdsError, match=r"unpickles vectors\.kv.*trust_code"):
            use()
    assert Encoder.load("saved").config_id == config
    assert not Path("ran").exists()
    assert Encoder.from_results("results", config, trust_code=True).config_id == config
    assert Path("ran").exists()


def test_a_corpus_folder_cannot_bring_a_pickle():
    from icds_core.base.store import checksum

    corpora.build(corpora.write_clauses())
    Path("corpus/word2vec.bin").write_bytes(pickle.dumps(Trace()))
    record = json.loads(Path("corpus/corpus.json").read_text())
    record["files"]["word2vec.bin"] = checksum(Path("corpus/word2vec.bin"))
    Path("corpus/corpus.json").write_text(json.dumps(record, indent=2))
    toys.write_pairs("clauses.tsv", corpora.CLAUSE_PAIRS, corpora.CLAUSE_COLUMNS)
    with pytest.raises(IcdsError, match="is a pickle"):
        icds_core.score("clauses.tsv", embedder="dense", corpus="corpus", language="en")
    assert not Path("ran").exists()


@pytest.mark.parametrize("transform", [None, {"name": "centre", "fit_on": "pairs.tsv"}])
def test_an_edited_system_does_not_keep_its_id(transform):
    summing, joint = (Encoder(embedder="vectors.txt", transform=transform, composition=c) for c in ("sum", "joint"))
    summing.save("saved")
    assert Encoder.load("saved").config_id == summing.config_id
    Path("saved/icds.json").write_text(Path("saved/icds.json").read_text().replace('"sum"', '"joint"'))
    edited = Encoder.load("saved")
    assert np.array_equal(edited.encode("a cat sleeps"), joint.encode("a cat sleeps"))
    assert edited.config_id != summing.config_id
    assert transform or edited.config_id == joint.config_id


def test_a_system_with_no_listing_keeps_an_id_that_its_settings_give():
    (encoder := Encoder(embedder="vectors.txt", transform="centre")).save("saved")
    Path("saved/icds-files.json").unlink()
    assert Encoder.load("saved").config_id == encoder.config_id


@pytest.mark.parametrize("way", ["absolute", "upwards", "link", "stop list", "module"])
def test_a_saved_system_reaches_nothing_outside_its_folder(way, tiny_models):
    Encoder(embedder="vectors.txt").save("saved")
    record, outside = json.loads(Path("saved/icds.json").read_text()), str(Path("vectors.txt").absolute())
    record["sources"] = {}
    if way == "link":
        Path("saved/files/0/vectors.txt").unlink()
        Path("saved/files/0/vectors.txt").symlink_to(outside)
    elif way == "module":
        shutil.copytree(tiny_models["dense"], "saved/model")
        modules = json.loads(Path("saved/model/modules.json").read_text())
        modules[-1]["path"] = "../.."
        Path("saved/model/modules.json").write_text(json.dumps(modules))
        record["copies"]["vectors.txt"]["path"], record["spec"]["embedder"] = "model", {"name": "vectors.txt"}
    else:
        key = "stopwords" if way == "stop list" else "name"
        record["spec"]["embedder"][key] = "../vectors.txt" if way == "upwards" else outside
    Path("saved/icds.json").write_text(json.dumps(record))
    with pytest.raises(IcdsError, match="outside its folder"):
        Encoder.load("saved")


@pytest.mark.parametrize("similarity", ["cosine", "greedy"])
def test_columns_are_taken_and_sets_are_not(similarity):
    encoder, texts = Encoder(embedder="vectors.txt", similarity=similarity), ["a cat", "the dog"]
    expected = encoder.similarity(texts, texts)
    columns = pa.array(texts), pa.chunked_array([texts[:1], texts[1:]]), pl.Series(texts), pd.Series(texts, [7, 3])
    columns += (dict.fromkeys(texts).keys(),)
    for column in columns:
        assert np.array_equal(encoder.similarity(column, column), expected)
        assert encoder.similarity_pairwise(column, texts[::-1]) == pytest.approx([expected[0, 1]] * 2, abs=1e-6)
        assert similarity == "greedy" or np.array_equal(encoder.encode(column), encoder.encode(texts))
    for method in (encoder.similarity, encoder.similarity_pairwise):
        for unordered in ({"a cat": 1}, {"a dog"}):
            with pytest.raises(IcdsError, match="no order"):
                method(["a cat"], unordered)
