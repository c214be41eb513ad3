import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from icds_core import Encoder, IcdsError
from icds_core.vectors.files import is_pickle
from tests.conftest import use_home
from tests.support import toys
from tests.support.commands import CHECKOUT

TEXTS = [pair[0] for pair in toys.PAIRS]


@pytest.fixture
def move_away(tmp_path_factory, monkeypatch):
    """As to another machine: only the saved folder is left, and the store is empty."""

    def move():
        here, there = Path.cwd(), tmp_path_factory.mktemp("elsewhere")
        shutil.move("saved", there / "moved")
        monkeypatch.chdir(there)
        shutil.rmtree(here)
        use_home(monkeypatch, tmp_path_factory.mktemp("home"))

    return move


def edit_record(change):
    record = json.loads(Path("saved/icds.json").read_text())
    change(record)
    Path("saved/icds.json").write_text(json.dumps(record))


def test_a_saved_system_gives_the_same_vectors_elsewhere(settings, move_away):
    encoder, has_code = Encoder(**settings), "mine.py" in str(settings)
    vectors, similarities = sparse.csr_array(encoder.encode(TEXTS)), encoder.similarity(TEXTS, TEXTS)
    encoder.save("saved")
    assert not any(map(is_pickle, Path("saved").rglob("*.kv")))
    assert str(Path.cwd()) not in Path("saved/icds.json").read_text()
    move_away()
    if has_code:
        with pytest.raises(IcdsError, match="trust_code=True"):
            Encoder.load("moved")
    Encoder.load("moved", trust_code=has_code).save("moved")
    loaded = Encoder.load("moved", trust_code=has_code)
    again = sparse.csr_array(loaded.encode(TEXTS))
    assert (loaded.config_id, again.indices.tolist()) == (encoder.config_id, vectors.indices.tolist())
    assert np.array_equal(again.data, vectors.data)
    assert np.array_equal(loaded.similarity(TEXTS, TEXTS), similarities)


def test_a_catalog_entry_and_a_package_of_plug_ins_travel_with_it(toy, move_away, monkeypatch):
    entry = {"kind": "embedder", "licence": "-", "citation": "-", "sources": [{"path": "vectors.txt"}]}
    toys.write_suite("catalog.yaml", entries={"toy": entry | {"options": {"punctuation": "drop"}}})
    monkeypatch.setenv("ICDS_CATALOG", "catalog.yaml")
    Path("lab").mkdir()
    for name, code in {"__init__": "", "k": "K = 3", "f": "from lab.k import K\ndef f(a, b): return a + K * b"}.items():
        Path(f"lab/{name}.py").write_text(code)
    vectors = (encoder := Encoder(embedder="toy", composition="lab.f:f")).encode(TEXTS)
    encoder.save("saved")
    move_away()
    assert np.array_equal(Encoder.load("moved", trust_code=True).encode(TEXTS), vectors)


def test_format_1_still_loads():
    vector = Encoder.load(CHECKOUT / "tests/data/system-format-1").encode("The cat sees an owl.")
    # cat + owl less twice the mean of the three words, which is (1, 2); `the` is in the stop list.
    assert vector.tolist() == [1, -3]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: Path("saved/files/0/vectors.txt").write_text("cat 1 2"), "not the file that was saved"),
        (lambda: Path("saved/transform.safetensors").unlink(), "is missing"),
        (lambda: Path("saved/icds.json").write_text("{"), "holds no saved system"),
        (lambda: edit_record(lambda r: r.update(format_version=3)), "format version 3"),
        (lambda: edit_record(lambda r: r["sources"].update({"p wordfreq": "0"})), "p wordfreq here is not the one"),
        (lambda: edit_record(lambda r: r["copies"]["vectors.txt"].update(path="../vectors.kv")), "outside its folder"),
        (
            lambda: edit_record(
                lambda r: r.update(sources={}) or r["spec"]["embedder"].update(name=os.path.realpath("vectors.kv"))
            ),
            "outside its folder",
        ),
    ],
)
def test_a_damaged_or_altered_system_is_refused(files, damage, message):
    Encoder(embedder="vectors.txt", transform={"name": "centre", "fit_on": "words.txt"}).save("saved")
    damage()
    with pytest.raises(IcdsError, match=message):
        Encoder.load("saved")


def test_saving_loses_nothing(toy):
    (encoder := Encoder(embedder="vectors.txt")).save("saved")
    Path("saved/notes.txt").write_text("mine")
    for target in ("saved", "pairs.tsv", "."):
        with pytest.raises(IcdsError, match="which would be lost"):
            encoder.save(target)
    toys.write_vectors("vectors.txt", {"cat": [1, 2]})
    with pytest.raises(IcdsError, match="has changed since"):
        encoder.save("other")
    assert (Path("saved/notes.txt").read_text(), Path("other").exists()) == ("mine", False)


@pytest.mark.parametrize("weights", [{3: 10}, float("inf")])
def test_arguments_that_would_not_survive_are_refused(toy, weights):
    Path("mine.py").write_text("def f(a, b, weights): return a + b")
    encoder = Encoder(embedder="vectors.txt", composition={"name": "mine.py:f", "arguments": {"weights": weights}})
    with pytest.raises(IcdsError, match="would not be the same"):
        encoder.save("saved")


def test_a_tilde_is_the_home_folder_and_an_encoder_can_go_to_another_process(toy, cli, monkeypatch):
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    (encoder := Encoder(embedder="vectors.txt", transform="norm")).save("~/saved")
    cli("encode", shutil.copy("pairs.tsv", "texts.txt"), "--system=~/saved", "--out=~/v.npy")
    cli("export", "--system=~/saved", "--out=~/exported")
    assert {file.name for file in Path("home").iterdir()} >= {"saved", "v.npy", "exported"}
    assert np.array_equal(pickle.loads(pickle.dumps(encoder)).encode(TEXTS), encoder.encode(TEXTS))


def test_a_module_that_a_plug_in_loads_from_elsewhere_must_be_as_it_was(toy, tmp_path_factory):
    helper = tmp_path_factory.mktemp("library") / "far_weights.py"
    helper.write_text("WEIGHT = 2")
    Path("mine.py").write_text(
        f"import sys\nsys.path.append({str(helper.parent)!r})\nfrom far_weights import WEIGHT\nsys.path.pop()\n"
        "def embed(texts): return [[[WEIGHT, len(word)] for word in text] for text in texts]"
    )
    Encoder(embedder="mine.py:embed").save("saved")
    assert Encoder.load("saved", trust_code=True).encode("owl").tolist() == [2, 3]
    helper.write_text("WEIGHT = 30")
    with pytest.raises(IcdsError, match=r"far_weights\.py has changed"):
        Encoder.load("saved", trust_code=True)
