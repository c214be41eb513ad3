"""What is shared holds no password, no token, no plug-in's key, and no path of the home folder."""

import hashlib
import json
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import pytest

import icds_core
from icds_core import Encoder, IcdsError
from tests.support import corpora, toys
from tests.support.commands import icds
from tests.support.server import serve

KEY, PASSWORD, TOKEN, PIN = "sk-live-77aa", "hunter/2pw", "tok99zz", 837192045511
SERVICE = f"""
import warnings
def embed(texts, api_key, options=None, file=None):
    if api_key != {KEY[::-1]!r}[::-1]:
        raise ValueError(f"the server refuses {{api_key}}")
    warnings.warn(f"slow answer for {{api_key}}")
    return [[[len(word), ord(word[0])] for word in text] for text in texts]
def add(a, b, token): return a + len(token) * b
def any_of(a, b, **given): return a + sum(len(open(x).read() if x.endswith('.txt') else x) for x in given.values()) * b
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The user's files are in a home folder, and named by their full paths."""
    monkeypatch.setenv("HOME", str(folder := tmp_path / "alice"))
    (folder / "work").mkdir(parents=True)
    monkeypatch.chdir(folder / "work")
    toys.write_vectors(folder / "vectors.txt", toys.VECTORS)
    toys.write_pairs(folder / "pairs.tsv", toys.PAIRS)
    (folder / "stop.txt").write_text("the\n")
    (folder / "service.py").write_text(SERVICE)
    return folder


def shared_text(*folders):
    def text(file):
        if file.suffix == ".parquet":
            return str(pl.read_parquet_metadata(file)) + pl.read_parquet(file).write_json()
        return file.read_bytes().decode(errors="ignore")

    return "\n".join(text(file) for folder in folders for file in Path(folder).rglob("*") if file.is_file())


def assert_private(text, *others):
    assert text
    for secret in (KEY, "hunter", TOKEN, str(PIN), *map(str, others)):
        assert secret not in text, text[max(0, text.index(secret) - 200) :][:400]


def service(home, key=KEY):
    options = {"headers": {"Authorization": f"Bearer {TOKEN}"}, "proxy": f"http://me:{PASSWORD}@localhost"}
    options |= {"cookie": {"session": TOKEN}, "password": PIN, "openaiKey": KEY, "log": str(home / "none.log")}
    arguments = {"api_key": key, "options": options, "file": str(home / "stop.txt")}
    return {"name": f"{home}/service.py:embed", "arguments": arguments}


@pytest.mark.parametrize("working_folder", ["alice/work", "."])
@pytest.mark.figures
def test_results_exports_and_logs(home, cli, caplog, monkeypatch, working_folder):
    monkeypatch.chdir(home.parent / working_folder)
    content = (home / "vectors.txt").read_bytes()
    with serve(lambda *_: (200, content)) as (address, _):
        url = f"{address.replace('//', '//me:hunter2@')}/v.txt?token={TOKEN}"
        entry = {"kind": "embedder", "licence": "-", "citation": "-", "checksum": hashlib.sha256(content).hexdigest()}
        monkeypatch.setenv("ICDS_CATALOG", "catalog.yaml")
        toys.write_suite("catalog.yaml", entries={"private": entry | {"sources": [{"url": url}]}})
        table = {"name": str(home / "vectors.txt"), "stopwords": str(home / "stop.txt")}
        embedders = [service(home), "private", table, {"name": url.replace("hunter2", PASSWORD), "optional": True}]
        centre = {"name": "centre", "fit_on": str(home / "pairs.tsv")}
        scores = icds_core.score(home / "pairs.tsv", embedder=embedders, transform=centre, out="shared/results")
    assert scores["embedder"].n_unique() == 3
    printed = cli("report", "--results", Path("shared/results").absolute()) and cli("data", "list", "private")
    for number, embedder in enumerate(embedders[:3]):
        flags = "--embedder", json.dumps(embedder) if number != 1 else embedder, "--transform", json.dumps(centre)
        cli("export", *flags, "--out", f"shared/export-{number}")
        cli("encode", home / "stop.txt", *flags, "--out", f"shared/{number}.parquet")
    corpora.build(corpora.write_clauses(home / "toy.conllu"), out="shared/corpus")
    assert_private(shared_text("shared"), home)
    assert_private(printed + caplog.text)
    config = scores.filter(pl.col("embedder").str.contains("vectors"))["config_id"][0]
    assert Encoder.from_results("shared/results", config).config_id == config


def test_a_secret_comes_from_the_environment(home, monkeypatch):
    settings = {"embedder": {"name": "~/service.py:embed", "arguments": {"api_key": {"from_env": "MY_KEY"}}}}
    with pytest.raises(IcdsError, match="variable MY_KEY, which is not set"):
        Encoder(**settings).encode("cat")
    monkeypatch.setenv("MY_KEY", "sk-wrong")
    with pytest.raises(IcdsError, match=r"the server refuses \*\*\*"):
        icds_core.score("~/pairs.tsv", out="results", **settings)
    monkeypatch.setenv("MY_KEY", KEY)
    (config,) = icds_core.score("~/pairs.tsv", out="results", **settings)["config_id"].unique()
    Encoder.from_results("results", config).save("saved")
    assert Encoder.load("saved", trust_code=True).encode("cat").tolist() == [3, 99]
    assert_private(shared_text("results", "saved"), "sk-wrong")


def test_one_that_was_written_out_is_asked_of_the_environment_later(home, monkeypatch):
    embedder = {"name": "~/service.py:embed", "arguments": {"api_key": KEY}}
    (config,) = icds_core.score("~/pairs.tsv", embedder=embedder, out="results")["config_id"].unique()
    Encoder(embedder=embedder).save("saved")
    with pytest.raises(IcdsError, match="ICDS_EMBED_API_KEY"):
        Encoder.from_results("results", config).encode("cat")
    monkeypatch.setenv("ICDS_EMBED_API_KEY", KEY)
    for encoder in (Encoder.from_results("results", config), Encoder.load("saved", trust_code=True)):
        assert (encoder.config_id, encoder.encode("cat").tolist()) == (config, [3, 99])


def test_what_only_looks_like_a_secret_still_changes_the_scores(home):
    def values(*tokens):
        compositions = [{"name": "~/service.py:add", "arguments": {"token": each}} for each in tokens]
        return icds_core.score("~/pairs.tsv", embedder="~/vectors.txt", composition=compositions)["value"]

    assert not np.allclose(values("qx"), values("qxqxqx"))
    Encoder(embedder="~/vectors.txt", composition={"name": "~/service.py:add", "arguments": {"token": KEY}}).save("s")
    assert_private(shared_text("s"))
    with pytest.raises(IcdsError, match="taken for a secret"):
        values("qx", "qxqxqx")


def test_a_value_from_a_stand_in_variable_is_never_served_from_the_store(home, monkeypatch):
    settings = {"embedder": "~/vectors.txt", "composition": {"name": "~/service.py:add", "arguments": {"token": "qx"}}}
    first = icds_core.score("~/pairs.tsv", out="results", **settings).row(0, named=True)
    for token, is_same in (("qx", True), ("qxqxqx", False)):
        monkeypatch.setenv("ICDS_ADD_TOKEN", token)
        assert (icds_core.score("~/pairs.tsv", config=first["config_id"])["value"][0] == first["value"]) == is_same


def test_ordinary_arguments_stay_as_they_are(home, cli):
    def composition(**arguments):
        return {"name": "~/service.py:any_of", "arguments": arguments}

    def score(*compositions):
        return toys.pooled("~/pairs.tsv", embedder="~/vectors.txt", composition=compositions, out="results")

    rows = score(composition(key="sum", pad_token="[PAD]"), composition(key="maximum", pad_token="[PAD]"))
    assert "key=sum, pad_token=[PAD]" in rows[0]["composition"] and rows[0]["value"] != rows[1]["value"]
    for weight in ("1", "12345"):
        Path("w1.txt").write_text(weight)
        rows += score(composition(weight_key="w1.txt", log=str(home / "none.log")))
    assert rows[2]["value"] != rows[3]["value"]
    (encoder := Encoder.from_results("results", rows[3]["config_id"])).save("saved")
    assert np.array_equal(Encoder.load("saved", trust_code=True).encode("a cat"), encoder.encode("a cat"))
    assert_private(shared_text("results", "saved"), home)
    with pytest.raises(IcdsError, match="A copy of `api_key_file`"):
        Encoder(embedder="~/vectors.txt", composition=composition(api_key_file="w1.txt")).save("other")


def test_a_number_that_is_taken_for_a_secret_stays_a_number(home, cli):
    Path("scaled.py").write_text("def add(a, b, token): return a + token * b")
    composition = {"name": "scaled.py:add", "arguments": {"token": 271828}}
    flags = "--embedder", "~/vectors.txt", "--composition", json.dumps(composition), "--format", "json"
    (expected,) = toys.pooled("~/pairs.tsv", embedder="~/vectors.txt", composition=composition)
    assert json.loads(cli("score", "~/pairs.tsv", *flags))[0]["value"] == expected["value"]


def test_a_file_in_the_home_folder_is_found_by_its_full_path(home, cli, monkeypatch):
    monkeypatch.chdir(home.parent)
    icds_core.score("~/pairs.tsv", embedder="~/vectors.txt", out="results")
    assert "~/pairs.tsv" in cli("results", "--dataset", home / "pairs.tsv", "--embedder", home / "vectors.txt")


def test_results_find_their_files_in_another_home(home, monkeypatch):
    for name in ("pairs.tsv", "vectors.txt"):
        (home / name).rename(name)
    config = icds_core.score("pairs.tsv", embedder="vectors.txt", out="results")["config_id"][0]
    (bob := home.with_name("bob") / "work").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(bob.parent))
    monkeypatch.chdir(bob)
    toys.write_vectors("vectors.txt", {"cat": [1, 2]})
    assert Encoder.from_results(home / "work/results", config).width == 6
    assert icds_core.load_pairs(config, results=home / "work/results").height == 5


@pytest.mark.parametrize(
    "embedder",
    [
        f"https://me:{PASSWORD}@localhost/v.bin?token={TOKEN}",
        f"s3://AKIA:{PASSWORD}@bucket/v.bin",
        {"name": "~/service.py:embed", "arguments": [{"api_key": KEY}]},
    ],
)
def test_errors(home, embedder):
    with pytest.raises(IcdsError) as caught:
        icds_core.score("~/pairs.tsv", embedder=embedder)
    assert_private(str(caught.value))


@pytest.mark.long
@pytest.mark.operations
def test_a_flow_and_its_dashboard(home, prefect_url):
    toys.write_suite("keyed.yaml", datasets=str(home / "pairs.tsv"), embedders="~/vectors.txt")
    wrong = {"name": "~/service.py:embed", "label": "wrong", "arguments": {"api_key": TOKEN}}
    flags = [part for each in (service(home), wrong) for part in ("--embedder", json.dumps(each))]
    done = icds("run", "keyed.yaml", *flags, fails=True)
    assert "slow answer for ***" in done.stderr and "refuses ***" in done.stderr
    assert_private(done.stdout + done.stderr)
    assert_private(shared_text("results"), home)
    runs = httpx.post(f"{prefect_url}/flow_runs/filter", json={"flow_runs": {"name": {"any_": ["keyed"]}}})
    of_run = {"flow_run_id": {"any_": [runs.json()[0]["id"]]}}
    logs, artifacts = (httpx.post(f"{prefect_url}/{x}/filter", json={x: of_run}).text for x in ("logs", "artifacts"))
    assert "refuses" in logs and "refuses" in artifacts
    assert_private(runs.text + logs)
    assert_private(artifacts, home)
