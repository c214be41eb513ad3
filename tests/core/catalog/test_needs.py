"""Plans that are made before what they name is at hand."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

import icds_core
from icds_core import Encoder
from icds_core.base.folders import home
from icds_core.catalog import hub
from tests.support import released, toys
from tests.support.server import serve

OLD, NEW = "a" * 40, "b" * 40
CREDITS = {"licence": "-", "citation": "-"}

pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.usefixtures("no_report")]


@pytest.fixture
def branches(tiny_models, monkeypatch):
    """A hub on which o/m is BERT at one commit and RoBERTa at another."""
    heads, root = {"main": OLD}, Path("hub/models--o--m").absolute()

    def download(repository, revision, hurried):
        commit = heads.get(revision, revision)
        folder = root / "snapshots" / commit
        shutil.copytree(tiny_models["bert" if commit == OLD else "roberta"], folder, dirs_exist_ok=True)
        (root / "refs").mkdir(exist_ok=True)
        if revision == "main":
            (root / "refs/main").write_text(commit)
        return hub.Snapshot(folder, sorted(file.name for file in folder.iterdir()))

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(root.parent))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(hub, "_download", download)
    return heads


def in_catalog(monkeypatch, **entry):
    monkeypatch.setenv("ICDS_CATALOG", toys.write_suite("catalog.yaml", entries={"mine": CREDITS | entry}))
    (home() / "downloads").unlink()  # the user's own, which other tests share


def test_a_commit_is_fetched_though_main_is_in_the_cache(branches, tiny_models, caplog):
    icds_core.compose("a cat", embedder="o/m")
    pinned = icds_core.compose("a cat", embedder={"name": "o/m", "revision": NEW})
    assert np.array_equal(pinned, icds_core.compose("a cat", embedder=tiny_models["roberta"]))
    assert "could not be had" not in caplog.text


@pytest.mark.parametrize("name", ["o/m", "mine"])
def test_a_system_keeps_its_commit_when_the_hub_moves_on(branches, monkeypatch, name):
    in_catalog(monkeypatch, kind="embedder", sources=[{"hub": "o/m"}])
    config_id = icds_core.score("pairs.tsv", embedder=name, out="results")["config_id"][0]
    vector = (encoder := Encoder(embedder=name)).encode("a cat")
    encoder.save("saved")
    branches["main"] = NEW
    for again in (Encoder.from_results("results", config_id), Encoder.load("saved")):
        assert np.array_equal(again.encode("a cat"), vector)
    assert Encoder(embedder=name).config_id != config_id


def test_an_archive_may_turn_out_to_hold_a_transformer(tiny_models, monkeypatch, cli):
    content = Path(shutil.make_archive("model", "zip", Path(tiny_models["bert"]).parent, "bert")).read_bytes()
    with serve(lambda *_: (200, content)) as (address, requests):
        source = {"url": f"{address}/m.zip", "member": "bert", "checksum": hashlib.sha256(content).hexdigest()}
        in_catalog(monkeypatch, kind="embedder", sources=[source])
        suite = toys.write_suite("s.yaml", datasets="pairs.tsv", embedders="mine", compositions="cls")
        assert ("still to be downloaded: mine" in cli("run", suite, "--dry-run"), requests) == (True, [])
        assert icds_core.compose("a cat", embedder={"name": "mine", "layer": 1}, composition="cls").shape == (16,)


def test_a_file_of_pairs_may_turn_out_to_have_roles(monkeypatch):
    content = released.FILES["phrases.csv"].encode()
    with serve(lambda *_: (200, content)) as (address, _):
        checksum = hashlib.sha256(content).hexdigest()
        in_catalog(monkeypatch, kind="dataset", checksum=checksum, sources=[{"url": f"{address}/p.csv"}])
        assert set(icds_core.score("mine", embedder="vectors.txt", readout="subject")["readout"]) == {"subject"}
