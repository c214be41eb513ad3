"""A user's own file or entry with the name of a built-in one."""

from pathlib import Path

import pytest

from icds_core import Encoder, IcdsError
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.fetch import provenance_of
from icds_core.catalog.finder import Finder
from tests.support import toys

pytestmark = pytest.mark.usefixtures("toy")


def own_entry(name, kind, path, file="mine.yaml"):
    entry = {"kind": kind, "licence": "Ours", "citation": "None", "sources": [{"path": path}]}
    return Path(toys.write_suite(file, entries={name: entry}))


def test_a_file_wins_and_its_rows_say_so(caplog):
    expected = toys.pooled("pairs.tsv", embedder="vectors.txt")[0]["value"]
    Path("pairs.tsv").rename("stsb-test")
    Path("vectors.txt").rename("minilm")
    for start in ("", "./"):
        (row,) = toys.pooled(f"{start}stsb-test", embedder=f"{start}minilm")
        assert (row["dataset"], row["embedder"], row["value"]) == ("./stsb-test", "./minilm", expected)
    assert "The file ./minilm hides the built-in entry 'minilm'" in caplog.text


@pytest.mark.parametrize(("name", "kind"), [("minilm", "embedder"), ("wordnet", "resource")])
def test_a_folder_wins_only_as_a_path(name, kind, caplog):
    Path(name).mkdir()
    finder = Finder(may_download=False)
    assert finder.find(name, kind).path != Path(name).absolute()
    assert f"For the folder of that name, write ./{name}" in caplog.text
    assert (finder.find(f"./{name}", kind).name, finder.found[f"./{name}"].path) == (f"./{name}", Path(name).absolute())


def test_an_entry_wins_and_its_rows_say_so(monkeypatch, caplog):
    monkeypatch.setenv("ICDS_CATALOG", str(own_entry("glove", "embedder", "vectors.txt")))
    Path("glove").write_text("not even a file of that name goes before it")
    own, plain = toys.pooled("pairs.tsv", embedder="glove")[0], toys.pooled("pairs.tsv", embedder="vectors.txt")[0]
    assert (own["embedder"], own["value"]) == ("glove(own)", plain["value"])
    assert "'glove' hides the built-in entry of that name" in caplog.text
    finder = Finder()
    assert provenance_of(finder.find("glove"), finder.catalog)["licence"] == "Ours"


def test_what_a_built_in_entry_names_is_built_in():
    finder = Finder(load_catalog([own_entry("simlex999", "dataset", "pairs.tsv")]), may_download=False)
    Path("wordsim353").touch()
    inside = finder.at(finder.catalog.get("def2def").base)
    for name in ("simlex999", "wordsim353"):
        assert (finder.find(name).path.parent, inside.find(name).name) == (Path.cwd(), name)
        assert inside.find(name).path.parent != Path.cwd()
    assert provenance_of(inside.find("simlex999"), finder.catalog)["licence"] != "Ours"


def test_two_entries_of_the_users_cannot_share_a_name():
    with pytest.raises(IcdsError, match="'mine' is in the catalog already"):
        load_catalog([own_entry("mine", "dataset", "pairs.tsv", file) for file in ("a.yaml", "b.yaml")])


def test_a_datasets_entry_says_so_too_and_a_label_cannot_pass_for_one(monkeypatch):
    monkeypatch.setenv("ICDS_CATALOG", str(own_entry("stsb-test", "dataset", "pairs.tsv")))
    (row,) = toys.pooled("stsb-test", embedder="vectors.txt")
    assert (row["dataset"], row["n"]) == ("stsb-test(own)", 5)
    assert toys.pooled({"name": "pairs.tsv", "label": "sick"}, embedder="vectors.txt")[0]["dataset"] == "sick(own)"


def test_a_saved_system_keeps_the_file_that_won():
    Path("vectors.txt").rename("glove")
    Encoder(embedder="glove").save("saved")
    Path("glove").unlink()
    assert Encoder.load("saved").encode("cat") == pytest.approx(toys.VECTORS["cat"])
