import os
import re
import shutil
import time
from pathlib import Path

import pytest

from icds_core.base.errors import IcdsError
from icds_core.base.folders import home
from icds_core.base.store import open_store
from tests.support import toys

pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.usefixtures("no_report")]


@pytest.fixture(params=["folder", "bucket"])
def store(request, monkeypatch):
    monkeypatch.setenv("ICDS_STORE", request.getfixturevalue("bucket") if request.param == "bucket" else "shared")
    store = open_store()
    toys.pooled("pairs.tsv", embedder="vectors.txt", composition=["sum", "inf"])
    with store.put("corpus-parses/parser", "key") as draft:
        (draft.folder / "tokens").write_bytes(b"x" * 2_000_000)
    store.place.write("v1/scores/killed/half", b"?")
    store.place.write("notes.txt", b"the user's own")
    return store


def stages(shown):
    return {stage: int(count) for stage, count in re.findall(r"(?m)^([a-z][\w-]+) +(\d+) ", shown)}


def test_prune_spares_the_recent_the_precious_and_what_is_not_ours(store, cli):
    everything = {"corpus-parses": 1, "datasets": 1, "tables": 1, "measurements": 2, "scores": 2, "leftovers": 1}
    everything |= {"shards": 1, "table-keys": 1}
    assert stages(shown := cli("store")) == everything
    assert re.search(r"corpus-parses +1 +2\.0 ", shown)
    assert len(stages(cli("store", "prune", "--older-than", 0, "--dry-run"))) == 7
    assert stages(cli("store", "prune")) == {"leftovers": 1}
    cli("store", "prune", "--older-than", 0)
    assert stages(cli("store")) == {"corpus-parses": 1}
    cli("store", "prune", "--older-than", 0, "--stage", "corpus-parses")
    assert stages(cli("store")) == {}
    assert store.place.read("notes.txt")


def test_prune_refuses_while_a_run_is_going(store, cli):
    with pytest.raises(IcdsError, match="A run is using the store"), store.in_use():
        cli("store", "prune", "--older-than", 0)
    with pytest.raises(IcdsError, match="Did you mean 'scores'"):
        cli("store", "prune", "--stage", "score")


def test_verify_removes_only_the_damaged(store, cli):
    (name,) = [file.name for file in store.place.files() if file.name.endswith("tokens")]
    store.place.write(name, b"y" * 2_000_000)
    assert cli("store", "verify") == "Entries: 8 sound, 1 damaged and removed.\n"
    assert "corpus-parses" not in stages(cli("store"))


def test_using_an_entry_keeps_it_young(cli):
    toys.pooled("pairs.tsv", embedder="vectors.txt", composition=["sum", "inf"])
    for file in (home() / "store").rglob("*"):
        os.utime(file, (time.time() - 40 * 86_400,) * 2)
    toys.pooled("pairs.tsv", embedder="vectors.txt", composition="sum")
    assert stages(cli("store", "prune")) == {"shards": 1, "measurements": 2, "scores": 1}


def test_damage_that_keeps_size_and_time_is_found_before_it_is_used(caplog):
    first = toys.pooled("pairs.tsv", embedder="vectors.txt", similarity="dot")[0]["value"]
    for file in (*Path(home()).rglob("values.npy"), *Path(home()).rglob("predictions.npz")):
        before = file.stat()
        file.write_bytes(file.read_bytes()[:-1] + b"?")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert toys.pooled("pairs.tsv", embedder="vectors.txt", similarity="dot", out="results")[0]["value"] == first
    assert caplog.text.count("is damaged") == 2


def test_a_copied_store_is_read_once_and_then_trusted_again(monkeypatch, caplog):
    with open_store().put("stage", "key") as draft:
        (draft.folder / "file").write_text("content")
    monkeypatch.setenv("ICDS_STORE", shutil.copytree(home() / "store", "copy"))
    assert open_store().get("stage", "key") and "damaged" not in caplog.text
    monkeypatch.setattr("hashlib.file_digest", lambda *_: pytest.fail("it was read again"))
    assert open_store().get("stage", "key")
