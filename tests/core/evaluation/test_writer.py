import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import icds_core
from icds_core.base import s3
from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor
from icds_core.base.folders import open_folder
from icds_core.catalog.entries import load_catalog
from icds_core.evaluation.suite import load_suite, make_suite
from icds_core.reports import sections
from icds_core.results import tables as schema
from icds_core.run import evaluate, try_report
from tests.support import toys
from tests.support.commands import CHECKOUT, snapshot, table

pytestmark = pytest.mark.usefixtures("toy")
SCHEMAS = {
    "scores": schema.SCORES,
    "history": schema.SCORES,
    "predictions": schema.PREDICTIONS,
    "items": schema.ITEMS,
    "runs": schema.RUNS,
}


def score(dataset="pairs.tsv", embedder="vectors.txt", **settings):
    return icds_core.score(dataset, embedder=embedder, out="results", **settings)


def current(*columns):
    return sorted(table("scores").filter(metric="pearson").select(columns).rows())


def assert_consistent():
    scores, predictions, items = table("scores"), table("predictions"), table("items")
    assert not scores.select("dataset", "config_id", "subset", "metric").is_duplicated().any()
    assert items.n_unique("dataset") == items.n_unique(["dataset", "dataset_id"])
    assert predictions.join(items, on=["dataset", "dataset_id", "item_id", "gold"]).height == predictions.height
    again = predictions.group_by("dataset", "dataset_id", "config_id").agg(
        again=pl.corr("gold", "prediction"), rows=pl.len()
    )
    joined = again.join(scores.filter(metric="pearson"), on=["dataset", "dataset_id", "config_id"], how="full")
    assert np.allclose(joined["again"], joined["value"])
    assert joined["rows"].to_list() == joined["n"].to_list()
    for file in Path("results/predictions").rglob("*.parquet"):
        assert pl.read_parquet(file)["config_id"].is_sorted()


@pytest.mark.parametrize("rows_at_a_time", [7, 1000])
def test_runs_add_up_and_each_cell_stands_once(monkeypatch, rows_at_a_time):
    monkeypatch.setattr(schema, "_ROWS_AT_A_TIME", rows_at_a_time)
    toys.write_pairs("Other [1].tsv", toys.PAIRS[1:])
    score(composition=["sum", "inf", "ind"])
    score(["pairs.tsv", "Other [1].tsv"], composition=["inf", "avg", "joint"])
    assert_consistent()
    assert len(current("config_id")) == 5 + 3
    assert table("history").height == 3 * (3 + 6) + 2  # `joint` has its share of merges too
    assert sorted(table("runs").select("n_computed", "n_reused", "status").rows()) == [
        (3, 0, "completed"),
        (5, 1, "completed"),
    ]
    assert {name: table(name).schema for name in SCHEMAS} == SCHEMAS
    versions = {(file.parts[1], pl.read_parquet_metadata(file)["icds_format_version"]) for file in snapshot("results")}
    assert versions == {("scores", "2"), ("history", "2"), ("items", "1"), ("predictions", "1"), ("runs", "1")}


def test_a_new_version_of_a_dataset_replaces_the_old_and_history_keeps_it(caplog):
    toys.write_vectors("other.txt", dict(list(toys.VECTORS.items())[1:]))
    score(embedder=["vectors.txt", "other.txt"])
    toys.write_pairs("pairs.tsv", toys.PAIRS[1:])
    score()
    assert_consistent()
    assert current("embedder", "n") == [("vectors.txt", 4)]
    assert table("history")["dataset_id"].n_unique() == 2
    assert "the dataset changed" in caplog.text


def test_scores_of_an_edited_table_or_plug_in_are_not_left_looking_current():
    Path("mine.py").write_text("f = lambda a, b: a + 2 * b")
    score(composition=["mine.py:f", "sum"], similarity=["cosine", "dot"])
    Path("mine.py").write_text("f = lambda a, b: a + 3 * b")
    score(composition="mine.py:f")
    assert current("composition", "similarity") == [("mine.py:f", "cosine"), ("sum", "cosine"), ("sum", "dot")]
    toys.write_vectors("vectors.txt", dict(list(toys.VECTORS.items())[1:]))
    score()
    assert current("composition") == [("inf",)]
    assert_consistent()


def test_systems_that_differ_in_one_setting_do_not_replace_each_other():
    Path("mine.py").write_text("def embed(texts, n):\n    return [[[n, len(word)] for word in text] for text in texts]")
    for number in (1, 2):
        score(similarity={"name": "icm", "beta": 1 + number / 4})
        score(composition={"lambda": 1, "mu": number / 10})
        score(embedder={"name": "mine.py:embed", "arguments": {"n": number}, "label": f"mine-{number}"})
        score(transform={"name": "norm", "alpha": number, "p": "wordfreq"})
    assert len(current("config_id")) == 8


def test_earlier_rows_take_the_main_metric_of_the_latest_run():
    score(composition="sum")
    score({"name": "pairs.tsv", "metric": "spearman"}, composition="max")
    assert table("scores").filter("is_main")["composition", "metric"].rows() == [
        ("sum", "spearman"),
        ("max", "spearman"),
    ]
    assert sorted(table("history").filter("is_main")["metric"]) == ["pearson", "spearman"]


def test_files_of_one_name_in_two_folders_are_two_embedders():
    for number, folder in enumerate(map(Path, "ab")):
        folder.mkdir()
        toys.write_vectors(folder / "v.txt", dict(list(toys.VECTORS.items())[number:]))
        score(embedder=folder / "v.txt")
    assert current("embedder") == [("a/v.txt",), ("b/v.txt",)]


@pytest.mark.parametrize(("keep", "configurations"), [("all", 3), ("best", 1), ("none", 0)])
def test_a_suite_chooses_whose_predictions_are_kept(keep, configurations):
    axes = {
        "datasets": "pairs.tsv",
        "embedders": "vectors.txt",
        "compositions": ["sum", "avg", "max"],
        "predictions": keep,
    }
    scores = evaluate(make_suite("s", axes), load_catalog(), Executor(), out=Path("results")).scores
    ranked = scores.filter(metric="pearson").sort("value", descending=True)["config_id"]
    kept = {config for file in snapshot("results/predictions") for config in pl.read_parquet(file)["config_id"]}
    assert kept == set(ranked[:configurations])


def test_a_failed_run_is_recorded_and_earlier_results_stay_whole(monkeypatch):
    score()
    before = snapshot("results")
    Path("mine.py").write_text("f = lambda a, b: 1 / 0")
    with pytest.raises(IcdsError):
        score(composition=["sum", "mine.py:f"])
    monkeypatch.setattr(schema, "_stage_run", lambda *_: open("/no/such/folder", "w"))  # noqa: PTH123, SIM115
    with pytest.raises(FileNotFoundError):
        score(composition="sum")
    after = snapshot("results")
    assert before.items() <= after.items()
    assert [file.parent.name for file in after.keys() - before.keys()] == ["runs"]
    assert "ZeroDivisionError" in table("runs").filter(status="failed")["error"].item()


def test_a_run_records_where_its_numbers_came_from():
    score("simlex999")
    run = table("runs").row(0, named=True)
    (data,) = json.loads(run["data"])
    assert (data["checksum"][:8], data["citation"][:4]) == ("d5e05019", "Hill")
    assert json.loads(run["packages"])["polars"] == pl.__version__
    assert [model["name"] for model in json.loads(run["models"])] == ["vectors.txt", "rules-1"]


def test_a_folder_of_a_newer_format_or_a_file_is_not_written_to():
    Path("results/scores").mkdir(parents=True)
    pl.DataFrame({"x": [1]}).write_parquet("results/scores/a.parquet", metadata={"icds_format_version": "99"})
    with pytest.raises(IcdsError, match="has format version 99"):
        score()
    with pytest.raises(IcdsError, match="not a folder"):
        icds_core.score("pairs.tsv", embedder="vectors.txt", out="pairs.tsv/out")


def test_the_manual_names_every_column():
    manual = (CHECKOUT / "docs/results.md").read_text("utf-8")
    assert [name for columns in SCHEMAS.values() for name in columns if f"`{name}`" not in manual] == []


def test_two_suites_own_files_of_one_name_do_not_replace_each_other():
    for number, folder in enumerate(map(Path, "ab")):
        folder.mkdir()
        toys.write_vectors(folder / "v.txt", dict(list(toys.VECTORS.items())[number:]))
        suite = load_suite(toys.write_suite(folder / "s.yaml", datasets="../pairs.tsv", embedders="v.txt"))
        evaluate(suite, load_catalog(), Executor(), out=Path("results"))
    assert current("dataset", "embedder") == [("pairs.tsv", "a/v.txt"), ("pairs.tsv", "b/v.txt")]


def test_a_run_that_repeats_the_last_rewrites_neither_predictions_nor_report():
    def run(compositions):
        suite = make_suite("s", {"datasets": "pairs.tsv", "embedders": "vectors.txt", "compositions": compositions})
        evaluate(suite, load_catalog(), Executor(), out=Path("results"))
        return [file.stat().st_mtime_ns for file in (*snapshot("results/predictions"), Path("results/report.html"))]

    first = run(["sum", "inf"])
    assert run(["sum", "inf"]) == first
    assert not set(run(["sum", "inf", "max"])) & set(first)
    assert_consistent()


def test_an_interrupt_between_two_swaps_does_not_mix_versions(monkeypatch):
    score()
    toys.write_pairs("pairs.tsv", toys.PAIRS[1:])
    replace, interrupts = Path.replace, [KeyboardInterrupt()]

    def interrupted(self, target):
        if "predictions" in target.parts and interrupts:
            raise interrupts.pop()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        score()
    assert current("n") == [(4,)]
    assert_consistent()


KILLED_BETWEEN_SWAPS = """
import os, signal, sys
import icds_core
from icds_core.base import folders, s3

for kind in (folders.LocalFolder, s3.Bucket):
    kind.move = lambda *given, move=kind.move: os.kill(os.getpid(), 9) if "scores" in given[2] else move(*given)
icds_core.score("pairs.tsv", embedder="vectors.txt", out=sys.argv[1])
"""


@pytest.mark.parametrize("place", ["folder", pytest.param("bucket", marks=pytest.mark.operations)])
def test_a_writer_killed_between_two_swaps_is_read_whole_and_finished_by_the_next(place, request, monkeypatch):
    monkeypatch.setattr(s3, "LAPSES_AFTER_SECONDS", 1.5)
    out = request.getfixturevalue("bucket") if place == "bucket" else "results"
    icds_core.score("pairs.tsv", embedder="vectors.txt", out=out)
    toys.write_pairs("pairs.tsv", toys.PAIRS[1:])
    assert subprocess.run([sys.executable, "-c", KILLED_BETWEEN_SWAPS, out]).returncode == -9
    before = open_folder(out).files()
    tables = {name: icds_core.scan(name, out).collect() for name in SCHEMAS}
    assert open_folder(out).files() == before
    assert set(tables["scores"]["n"]) == {tables["predictions"].height} == {tables["items"].height} == {4}
    assert tables["runs"].height == 2
    icds_core.score("pairs.tsv", embedder="vectors.txt", composition="sum", out=out)
    assert not open_folder(out).files(".staging")
    assert icds_core.scan("predictions", out).collect().height == 8


@pytest.mark.operations
def test_a_reader_never_sees_half_a_table():
    def write():
        for round_ in range(8):
            toys.write_pairs("pairs.tsv", toys.PAIRS[round_ % 2 :])
            score(composition=["sum", "inf"])

    score(composition=["sum", "inf"])
    before, planned = table("predictions"), icds_core.scan("predictions").drop("folder")
    with ThreadPoolExecutor() as pool:
        writing, seen = pool.submit(write), set()
        while not writing.done():
            for name in ("scores", "predictions", "items"):
                rows = icds_core.scan(name).collect()
                seen.add((name, rows.height, rows["dataset_id"].n_unique()))
        writing.result()
    assert planned.collect().equals(before)
    assert seen == {("scores", 6, 1), ("predictions", 10, 1), ("predictions", 8, 1), ("items", 5, 1), ("items", 4, 1)}


def test_results_stored_in_format_1_open_whole_and_take_new_runs():
    """The files are as that format wrote them, and are never written again."""
    shutil.copytree(CHECKOUT / "tests/data/results-format-1", "results")
    before = {name: table(name) for name in SCHEMAS}
    score(composition="joint")
    for name, old in before.items():
        assert old.height
        kept = [each for each in old.columns if name != "scores" or each != "note"]  # it gains the interval's method
        assert old.join(table(name), on=kept, nulls_equal=True, how="anti").is_empty()
    assert current("composition") == [("inf",), ("joint",)]
    assert_consistent()


def test_a_predictions_file_that_is_cut_short_is_named(toy):
    toys.pooled("pairs.tsv", embedder="vectors.txt", out="results")
    (file,) = Path("results/predictions").rglob("*.parquet")
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(IcdsError, match=f"{file.name} is not a readable table"):
        toys.pooled("pairs.tsv", embedder="vectors.txt", composition="sum", out="results")


def test_a_slow_report_does_not_overwrite_a_later_runs(toy, monkeypatch):
    toys.pooled("pairs.tsv", embedder="vectors.txt", out="results")
    Path("results/report.html").unlink()
    has_read, citations = threading.Event(), sections.citations

    def slowly(runs):
        if not has_read.is_set():
            has_read.set()
            later.join(2)
        return citations(runs)

    def add_a_system():
        assert has_read.wait(60)
        toys.pooled("pairs.tsv", embedder="vectors.txt", composition="inf_squared", out="results")
        try_report(Path("results"), Executor(), 0)

    monkeypatch.setattr(sections, "citations", slowly)
    (later := threading.Thread(target=add_a_system)).start()
    try_report(Path("results"), Executor(), 0)
    later.join()
    assert "inf_squared" in Path("results/report.html").read_text()
