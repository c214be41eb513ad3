"""A suite's own table, and running a suite on a model of the user's."""

import subprocess
from pathlib import Path

import pytest

from flows.suites import find_suite
from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.finder import Finder
from icds_core.evaluation.plan import dry_plan
from icds_core.run import evaluate
from tests.support import study as made_up
from tests.support import toys
from tests.support.commands import table

pytestmark = pytest.mark.usefixtures("toy")
TABLE = {
    "title": "Mine",
    "columns": [
        {"title": "B", "dataset": "b.tsv", "metric": "spearman"},
        {"title": "A's x", "dataset": "a.tsv", "subset": "x"},
        {"title": "mean", "dataset": "both"},
    ],
    "rivals": [{"name": "Theirs", "source": "An article", "figures": [0.9991, None, 0.5]}],
}


def test_the_table_has_systems_then_controls_then_rivals_and_goes_into_a_paper(cli, program):
    for seed, name in enumerate(("a.tsv", "b.tsv")):
        made_up.write_pairs(name, seed)
    mean = {"name": "mean", "of": ["a.tsv", "b.tsv"], "label": "both"}
    suite = toys.write_suite(
        "mine.yaml", datasets=mean, embedders="vectors.txt", compositions="sum", controls="overlap", table=TABLE
    )
    found = evaluate(find_suite(suite), load_catalog(), Executor(), out=Path("results"), report=False).findings[0]
    assert [row[0] for row in found.texts()[1:]] == ["vectors.txt · sum", "overlap (control)", "Theirs (published)"]
    value = (
        table("scores").filter(embedder="vectors.txt", dataset="a.tsv", subset="x", metric="pearson")["value"].item()
    )
    assert (found.texts()[1][2], found.texts()[3][1:]) == (f"{value:.3f}", ["0.999", "", "0.500"])
    latex = cli("results", "--table", "mine", "--format", "latex")
    assert latex.count(r"\textbf") == 3 and r"\midrule Theirs (published) & 0.999 &" in latex and "An article" in latex
    Path("t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{latex}\end{{document}}"
    )
    subprocess.run([program("pdflatex"), "-halt-on-error", "t.tex"], check=True, capture_output=True)
    with pytest.raises(IcdsError, match="Did you mean 'mine'"):
        cli("results", "--table", "mien")


@pytest.mark.parametrize(("suite", "datasets"), [("standard", 8), ("structure", 8), ("multilingual", 5)])
def test_each_suite_takes_a_users_model_and_needs_only_its_own_sets(suite, datasets, monkeypatch):
    monkeypatch.setenv("ICDS_MIRROR", "")
    plan = dry_plan(
        find_suite(suite).with_embedders(["vectors.txt"]), finder := Finder(), skip_unavailable=False, may_build=False
    )
    names = {dataset.name for dataset in plan.datasets}
    shown = {each.dataset for each in plan.suite.settings.table.columns}
    assert shown | {name for study in plan.studies for name in study.dev_sets} == names and len(shown) == datasets
    assert {cell.embedder.name for cell in plan.cells} == {"vectors.txt", "overlap", "tfidf", "length", "frequency"}
    if "sts-dev-clean" in names:  # it is what the seven sets leave of two others
        names |= {"stsb-dev", "stsb-train", "sick", *(f"sts{year}" for year in range(2012, 2017))}
    assert {label.split()[0] for label in finder.to_download} & {*finder.catalog.names("dataset")} <= names


def test_a_name_may_stand_for_a_table_in_each_language():
    for language, vectors in (("es", toys.VECTORS), ("fr", {word: each[:2] for word, each in toys.VECTORS.items()})):
        toys.write_vectors(f"{language}.txt", vectors)
    datasets = [{"name": "pairs.tsv", "language": language, "label": language} for language in ("es", "fr")]
    rows = toys.pooled({"name": "mean", "of": datasets}, embedder="<language>.txt")
    alone = [toys.pooled(each, embedder=f"{each['label']}.txt")[0]["value"] for each in datasets]
    assert [row["value"] for row in rows] == pytest.approx([*alone, sum(alone) / 2])
    assert {row["embedder"] for row in rows} == {"*.txt"}


def test_a_path_on_the_command_line_starts_from_the_working_folder(cli):
    Path("elsewhere").mkdir()
    toys.write_suite(
        "elsewhere/mine.yaml", datasets="../pairs.tsv", embedders="missing.txt", grids=[{}, {"embedders": "gone.txt"}]
    )
    planned = cli("run", "elsewhere/mine.yaml", "--embedder", "vectors.txt", "--control", "length", "--dry-run")
    assert [line.split()[3] for line in planned.splitlines() if line.startswith("pairs.tsv")] == [
        "vectors.txt",
        "length",
    ]
    with pytest.raises(IcdsError, match="names its own embedders"):
        find_suite("quick").with_embedders(["vectors.txt"])


def test_a_path_for_each_language_starts_from_the_working_folder_too():
    toys.write_vectors("es.txt", toys.VECTORS)
    (spec,) = find_suite("multilingual").with_embedders(["<language>.txt"]).settings.embedders
    assert spec.name == str(Path("<language>.txt").absolute())
