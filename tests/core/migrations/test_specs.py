"""A row's spec gives its system again: whoever wrote the row, and whatever today's defaults are."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import icds_core
from flows.suites import find_suite
from icds_core import Encoder
from icds_core.base.executor import Executor
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.finder import Finder
from icds_core.embedders.table import StaticEmbedder, TableOptions
from icds_core.evaluation.plan import dry_plan
from icds_core.evaluation.resolver import Resolver
from icds_core.migrations.specs_1 import spec_of
from icds_core.run import evaluate
from icds_core.systems.spec import SystemSpec
from tests.support import toys
from tests.support.commands import CHECKOUT

pytestmark = pytest.mark.usefixtures("no_report")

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
        lowercase: bool | str = False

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


def test_each_cell_of_a_built_in_suite_follows_from_its_spec(mirror):
    for suite in ("quick", "structure", "beyond", "icds-2022", "dependency-2021", "multilingual"):  # they share a store
        plan = dry_plan(find_suite(suite).with_controls(True), Finder(), skip_unavailable=True, may_build=False)
        resolver, cells = (
            Resolver(Finder(may_download=False, may_build=False)),
            [c for c in plan.every_cell if not c.parts],
        )
        for cell in cells[:: 1 + len(cells) // 300]:
            resolver.known_as(cell.dataset.name, cell.dataset)
            spec = SystemSpec(**json.loads(cell.settings["spec"]))
            again = resolver.system(spec, cell.dataset.features)
            assert again.settings == {name: cell.settings[name] for name in again.settings}


def test_an_old_id_does_not_excuse_a_changed_turkish_system(toy, monkeypatch):
    entry = {"kind": "embedder", "licence": "-", "citation": "-", "sources": [{"path": "vectors.txt"}]}
    monkeypatch.setenv("ICDS_CATALOG", "mine.yaml")
    toys.write_suite("mine.yaml", entries={"mine": entry})
    (row,) = toys.pooled("pairs.tsv", embedder="mine", language="tr", out="results")
    toys.write_suite("mine.yaml", entries={"mine": entry | {"options": {"key_pattern": "{word}s"}}})
    with pytest.raises(icds_core.IcdsError, match="has changed"):
        Encoder.from_results("results", row["config_id"])


@pytest.mark.parametrize("is_old", [False, True])
def test_files_of_one_name_in_two_folders_stay_apart(toy, is_old):
    Path("a").mkdir()
    shutil.copy("pairs.tsv", "other.tsv")
    toys.write_vectors("a/vectors.txt", {word: vector[::-1][:2] for word, vector in toys.VECTORS.items()})
    for name, text in (("c+d.txt", "cat dog"), ("c.txt", "cat sleeps"), ("a/c.txt", "dog old")):
        Path(name).write_text(f"{text}\n" * 3)
    fits = [{"name": "centre", "fit_on": each} for each in ("c.txt", "../c.txt", ["../c+d.txt", "c.txt"])]
    axes = {"embedders": ["vectors.txt", "../vectors.txt"], "transforms": ["none", *fits]}
    toys.write_suite("a/suite.yaml", datasets="../other.tsv", language="en", **axes)
    run = evaluate(find_suite("a/suite.yaml"), load_catalog(), Executor(), out="results", report=False)
    toys.pooled("pairs.tsv", embedder="a/vectors.txt", out="results")
    if is_old:
        for file in Path("results/scores").iterdir():
            rows = pl.read_parquet(file)
            rows.select(rows.columns[: rows.columns.index("n_unlisted_tokens")]).write_parquet(
                file, metadata={"icds_format_version": "1"}
            )
    assert run.scores["config_id"].n_unique() == 8
    for config in run.scores["config_id"].unique():
        assert set(icds_core.score(["pairs.tsv", "other.tsv"], config=config)["config_id"]) == {config}


def test_a_lone_words_last_layer_is_not_taken_for_the_models_pooling(toy, tiny_models):
    alone = {"name": str(tiny_models["dense"]), "words": "alone"}
    rows = toys.pooled("pairs.tsv", embedder=[alone, alone | {"layer": -1}], composition="sum", out="results")
    assert len({row["config_id"] for row in rows}) == 2
    for row in rows:
        assert set(icds_core.score("pairs.tsv", config=row["config_id"])["config_id"]) == {row["config_id"]}


def test_a_hub_model_is_scored_again_at_the_commit_that_was_scored(toy, tiny_models):
    model = Path("hub/models--me--tiny").absolute()
    for commit, name in (("a", "bert"), ("b", "dense")):
        shutil.copytree(tiny_models[name], model / "snapshots" / (commit * 40))
    (model / "refs").mkdir()
    script = f"""
import icds_core
from pathlib import Path
Path("{model}/refs/main").write_text("a" * 40)
(config,) = set(icds_core.score("pairs.tsv", embedder="me/tiny", composition="sum", out="results")["config_id"])
Path("{model}/refs/main").write_text("b" * 40)
assert set(icds_core.score("pairs.tsv", embedder="me/tiny", composition="sum")["config_id"]) != {{config}}
assert set(icds_core.score("pairs.tsv", config=config)["config_id"]) == {{config}}
"""
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(model.parent)}
    subprocess.run([sys.executable, "-c", script], env=offline, check=True)


@pytest.mark.parametrize(
    ("embedder", "options", "compounds"),
    [("glove", {}, "cut"), ("minilm-static", {"words": "alone"}, None), ("mine.py:embed", {}, None)],
)
def test_only_an_old_tables_row_gets_the_compounds_of_its_day(embedder, options, compounds):
    row = icds_core.scan("scores", DATA / "results-e197a39").collect().filter(composition="sum").row(0, named=True)
    row |= {"embedder": embedder, "options": json.dumps(json.loads(row["options"]) | options)}
    assert json.loads(spec_of(row, {}))["embedder"].get("compounds") == compounds
