"""Each folder results-<commit> is as that commit wrote it, in a copy of results-inputs.

It ran the suite of its name, then turkish.yaml, then `icds import test.tsv theirs.txt --name theirs`.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import icds_core
from icds_core.base.executor import Executor
from icds_core.base.folders import open_folder
from icds_core.catalog.entries import load_catalog
from icds_core.evaluation.suite import load_suite
from icds_core.results.tables import SCORES, TABLES
from icds_core.run import evaluate
from tests.support.commands import CHECKOUT, snapshot, table

pytestmark = pytest.mark.usefixtures("no_report")

DATA = CHECKOUT / "tests/data"
SYSTEM = ["dataset", "embedder", "transform", "composition", "similarity", "fixed", "stopwords", "control"]
KEY = [*SYSTEM, "subset", "metric"]


@pytest.fixture(params=["bbbbd86", "e197a39"])
def commit(request):
    shutil.copytree(DATA / "results-inputs", ".", dirs_exist_ok=True)
    shutil.copytree(DATA / f"results-{request.param}", "results")
    return request.param


def scanned(name, folder="results"):
    return icds_core.scan(name, folder).drop("folder").collect()


def by_system(scores):
    options = {name: pl.col("options").str.json_path_match(f"$.{name}") for name in ("beta", "stopwords", "control")}
    return scores.with_columns(fixed=options.pop("beta"), **options).sort(KEY)


def score_again(cli, commit, out):
    """The same systems, so with the lookup of that day spelled out."""
    for suite in (Path(f"{commit}.yaml"), Path("turkish.yaml")):
        table_of_then = "name: vectors.txt, lowercase: true, compounds: cut"
        written = suite.read_text().replace("name: vectors.txt", table_of_then)
        suite.write_text(written.replace("embedders: vectors.txt", f"embedders: {{{table_of_then}}}"))
        evaluate(load_suite(suite), load_catalog(), Executor(), out=Path(out), report=False)
    cli("import", "test.tsv", "theirs.txt", "--name", "theirs", "--out", out)


def add_a_system(out="results"):
    icds_core.score("other.tsv", embedder="vectors.txt", composition="max", language="en", out=out)


def test_reading_gives_every_row_and_writes_nothing(commit, cli):
    before = open_folder("results").files()
    for name, schema in TABLES.items():
        stored, found = table(name), scanned(name)
        corrected = ("ci_low", "ci_high", "note") if (commit, name) == ("bbbbd86", "scores") else ()
        assert found.schema == schema
        assert found.select(stored.columns).drop(corrected).equals(stored.drop(corrected))
    one, other = table("scores").filter(dataset="test.tsv")["config_id"].unique(maintain_order=True)[:2]
    assert one[:8] in cli("results", "--dataset", "test.tsv")
    cli("compare", one, other)
    cli("results", "--choose-on", "dev.tsv", "--best-per", "embedder")
    assert open_folder("results").files() == before


def test_the_typed_columns_are_those_that_a_run_gives_now(commit, cli):
    score_again(cli, commit, "new")
    old, new = (by_system(scanned("scores", each)) for each in ("results", "new"))
    exact = [*KEY, "is_main", "mean_kind", "n_datasets", "beta_outside", "signs_differ", "selection"]
    assert_frame_equal(*(each.select(*exact, "ci_method", "ci_unit", "ci_flag") for each in (old, new)))
    assert_frame_equal(*(each.select("value", "ci_low", "ci_high") for each in (old, new)), abs_tol=1e-6)
    assert_frame_equal(old.select("ci_widening"), new.select("ci_widening"), abs_tol=0.005)  # a note has two decimals
    assert_frame_equal(*(each.filter(pl.col("mean_kind").is_null()).select("n_unlisted_tokens") for each in (old, new)))
    assert all(old[name].any() for name in ("beta_outside", "signs_differ"))
    assert old["n_unlisted_tokens"].max() > 0 and old["ci_widening"].max() > 1


def test_adding_a_run_migrates_the_whole_folder(commit):
    before, predictions = {name: scanned(name) for name in ("scores", "history")}, snapshot("results/predictions")
    add_a_system()
    for name, old in before.items():
        assert table(name).schema == SCORES
        kept = table(name).filter(pl.col("composition").ne_missing("max"))
        assert_frame_equal(kept, old, check_row_order=False)
    assert all(file.read_bytes() == old for file, old in predictions.items() if "other-tsv" not in str(file))


def test_no_system_stands_twice_though_its_id_has_changed(commit, cli):
    for name in ("scores", "history", "predictions"):
        for file in snapshot(f"results/{name}"):
            version = {"icds_format_version": pl.read_parquet_metadata(file)["icds_format_version"]}
            pl.read_parquet(file).with_columns(config_id="0" + pl.col("config_id")).write_parquet(
                file, metadata=version
            )
    old = table("scores")
    score_again(cli, commit, "results")
    assert by_system(table("scores")).select(KEY).equals(by_system(old).select(KEY))
    assert set(table("predictions")["config_id"]) == set(table("scores")["config_id"])
    assert set(old["config_id"]) <= set(table("history")["config_id"]) - set(table("scores")["config_id"])


KILLED = """
import os, sys
import icds_core
from icds_core.base import folders

step, ending = sys.argv[1:]
done = getattr(folders.LocalFolder, step)
setattr(folders.LocalFolder, step, lambda *given: os.kill(os.getpid(), 9) if ending in f"{given[1:]}" else done(*given))
icds_core.score("other.tsv", embedder="vectors.txt", composition="max", language="en", out="results")
"""


@pytest.mark.parametrize(("step", "name"), [("write", "journal"), ("move", "history/")])
@pytest.mark.operations
def test_a_migration_that_is_killed_leaves_every_row_and_the_next_run_ends_it(commit, step, name):
    before = {each: scanned(each) for each in TABLES}
    assert subprocess.run([sys.executable, "-c", KILLED, step, name]).returncode == -9
    for each, old in before.items():
        assert_frame_equal(scanned(each), old)
    add_a_system()
    for each in ("scores", "history"):
        assert_frame_equal(
            table(each).filter(pl.col("composition").ne_missing("max")), before[each], check_row_order=False
        )


@pytest.mark.operations
def test_a_folder_in_a_bucket_is_read_unchanged_and_then_migrated(commit, bucket):
    folder = open_folder(bucket)
    for file, content in snapshot("results").items():
        folder.write(str(file.relative_to("results")), content)
    before = folder.files()
    assert_frame_equal(scanned("scores", bucket), scanned("scores"))
    assert folder.files() == before
    add_a_system(bucket)
    for name in ("scores", "history"):
        stored = pl.read_parquet(folder.local(name) / "*.parquet").filter(pl.col("composition").ne_missing("max"))
        assert_frame_equal(stored, scanned(name), check_row_order=False)
