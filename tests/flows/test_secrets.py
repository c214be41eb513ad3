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

KEY, PASSWORD, TOKEN = "sk-live-77aa", "hunter/2pw", "tok99zz"
SERVICE = f"""
import warnings
def embed(texts, api_key, options=None, file=None):
    if api_key != {KEY[::-1]!r}[::-1]:
        raise ValueError(f"the server refuses {{api_key}}")
    warnings.warn(f"slow answer for {{api_key}}")
    return [[[len(word), ord(word[0])] for word in text] for text in texts]
def add(a, b, token): return a + len(token) * b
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
    for secret in (KEY, "hunter", TOKEN, *map(str, others)):
        assert secret not in text, text[max(0, text.index(secret) - 200) :][:400]


def service(home, key=KEY):
    options = {"headers": {"Authorization": f"Bearer {TOKEN}"}, "proxy": f"http://me:{PASSWORD}@localhost"}
    arguments = {"api_key": key, "options": options, "file": str(home / "stop.txt")}
    return {"name": f"{home}/service.py:embed", "arguments": arguments}


@pytest.mark.parametrize("working_folder", ["alice/work", "."])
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
