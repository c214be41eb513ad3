"""A row's spec gives its system again: whoever wrote the row, and whatever today's defaults are."""

import json
import shutil
from pathlib import Path

import pytest

import icds_core
from flows.suites import find_suite
from icds_core import Encoder
from icds_core.catalog.finder import Finder
from icds_core.embedders.table import StaticEmbedder, TableOptions
from icds_core.evaluation.plan import dry_plan
from icds_core.evaluation.resolver import Resolver
from icds_core.systems.spec import SystemSpec
from tests.support import toys
from tests.support.commands import CHECKOUT

DATA = CHECKOUT / "tests/data"


@pytest.mark.parametrize("release", ["bbbbd86", "e197a39"])
def test_every_system_of_an_earlier_release_is_scored_again_alike(release):
    shutil.copytree(DATA / "results-inputs", ".", dirs_exist_ok=True)
    shutil.copytree(DATA / f"results-{release}", "results")
    rows = icds_core.scan("scores").collect().filter("is_main", subset="all", dataset="test.tsv").drop_nulls("spec")
    assert rows.height > 5
    for row in rows.to_dicts():
        again = icds_core.score("test.tsv", config=row["config_id"], trust_code=True)
        (found,) = again.filter("is_main", subset="all", config_id=row["config_id"])["value"]
        assert found == pytest.approx(row["value"], abs=1e-6), row["spec"]


@pytest.mark.parametrize("release", ["bbbbd86", "e197a39"])
def test_a_turkish_system_keeps_its_id_and_its_lower_casing(release):
    shutil.copytree(DATA / "results-inputs", ".", dirs_exist_ok=True)
    shutil.copytree(DATA / f"results-{release}", "results")
    (old,) = icds_core.scan("scores").filter(dataset="turkish").collect()["config_id"].unique()
    encoder = Encoder.from_results("results", old, dataset="turkish")
    assert encoder.config_id == old != Encoder(embedder="vectors.txt", composition="sum", language="tr").config_id
    assert encoder._system.recipe.view.spelled(["IRMAK"]) == ["ırmak"]


def test_a_new_default_moves_no_stored_system(toy, monkeypatch):
    (row,) = toys.pooled("pairs.tsv", embedder="vectors.txt", composition="sum", out="results")
    (before := Encoder(embedder="vectors.txt", composition="sum")).save("saved")
    old = Encoder.load(DATA / "system-format-1").encode("Cat")

    class CaseKept(TableOptions):
        lowercase: bool = False

    monkeypatch.setattr(StaticEmbedder, "Options", CaseKept)
    assert not Encoder(embedder="vectors.txt", composition="sum").encode("Cat").any()
    for encoder in (Encoder.from_results("results", row["config_id"]), Encoder.load("saved")):
        assert encoder.encode("Cat").tolist() == before.encode("cat").tolist() != [0] * before.width
    assert old.any() and Encoder.load(DATA / "system-format-1").encode("Cat").tolist() == old.tolist()


def test_from_results_reads_no_suite(toy):
    (row,) = toys.pooled("pairs.tsv", embedder="vectors.txt", transform={"name": "norm", "alpha": 1}, out="results")
    shutil.rmtree("results/runs")
    Path("pairs.tsv").unlink()
    assert Encoder.from_results("results", row["config_id"]).config_id == row["config_id"]


@pytest.mark.parametrize("suite", ["quick", "structure", "beyond", "icds-2022", "dependency-2021", "multilingual"])
def test_each_cell_of_a_built_in_suite_follows_from_its_spec(suite, mirror):
    plan = dry_plan(find_suite(suite).with_controls(True), Finder(), skip_unavailable=True, may_build=False)
    resolver, cells = Resolver(Finder(may_download=False, may_build=False)), [c for c in plan.every_cell if not c.parts]
    for cell in cells[:: 1 + len(cells) // 300]:
        resolver.known_as(cell.dataset.name, cell.dataset)
        spec = SystemSpec(**json.loads(cell.settings["spec"]))
        again = resolver.system(spec, cell.dataset.features)
        assert again.settings == {name: cell.settings[name] for name in again.settings}
