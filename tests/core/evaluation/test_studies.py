"""Sweeps, and choosing among them without the test data."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import icds_core
from flows.suites import find_suite
from icds_core.algebra import device_kernel
from icds_core.algebra.compositions.registry import composition_with
from icds_core.algebra.kernel import compile_forest
from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor
from icds_core.catalog.entries import load_catalog
from icds_core.reports.overview import study_table
from icds_core.reports.sweeps import heat_maps
from icds_core.results.filters import with_labels
from icds_core.run import PartlyFailedError, evaluate
from icds_core.syntax.trees import Forest
from tests.support import reference, toys
from tests.support.commands import table

SWEEP = {"lambda": [0.5, 1], "mu": {"from": 0.2, "to": 0.6, "step": 0.2}}


@pytest.fixture(autouse=True)
def _pairs(toy):
    """The gold scores of `dev` are one composition's cosines, and those of `test` another's."""
    random = np.random.RandomState(0)
    for name, composition in (("dev.tsv", (0.5, 0.4)), ("test.tsv", (1, 0.2))):
        pairs = [[random.choice(toys.WORDS[:-1], 5).tolist() for _ in "ab"] for _ in range(30)]
        gold = [reference.cosine(*(reference.fold(text, toys.VECTORS, composition) for text in pair)) for pair in pairs]
        toys.write_pairs(name, [(*map(" ".join, pair), value) for pair, value in zip(pairs, gold, strict=True)])


def run(test="bootstrap", **study):
    study = {"name": "mine", "choose_on": "dev.tsv", "datasets": "test.tsv", "compositions": SWEEP, **study}
    suite = toys.write_suite(
        "suite.yaml", language="en", embedders="vectors.txt", predictions="best", test=test, studies=[study]
    )
    return evaluate(find_suite(suite), load_catalog(), Executor(), out=Path("results"), report=False)


def test_a_suite_names_the_test_and_a_study_the_metric_to_choose_by(cli):
    (found,) = map(study_table, run("williams", choose_by="spearman", against=[{"embedders": "overlap"}]).studies)
    assert found.texts()[2][7] == "williams"
    assert "on dev.tsv (Spearman 1.0000)" in found.lead[0]
    cli("report")
    assert "Tests: Williams" in Path("results/report.html").read_text()
    with pytest.raises(IcdsError, match="has no map to choose by"):
        run(choose_by="map")


def test_only_the_winner_on_dev_meets_the_test_set_and_is_tested_against_each_rivals_best(cli):
    outcome = run(against=[{"embedders": "vectors.txt", "compositions": ["max", "sum"]}, {"embedders": "overlap"}])
    scores = table("scores").filter(metric="pearson")
    assert scores.filter(dataset="dev.tsv").height == 6
    (chosen,) = scores.filter(dataset="test.tsv", composition="lambda_mu").to_dicts()
    assert (chosen["lambda"], chosen["mu"], chosen["selection"]) == (0.5, 0.4, "chosen on dev.tsv")
    assert scores["selection"].count() == 1
    (found,) = map(study_table, outcome.studies)
    rival = scores.filter(embedder="vectors.txt", composition="sum").row(0, named=True)
    assert [row[2:4] for row in found.texts()[1:3]] == [
        ["chosen", f"{chosen['value']:.4f}"],
        ["vectors.txt · sum", f"{rival['value']:.4f}"],
    ]
    assert (found.texts()[2][5], found.texts()[2][7]) == (f"{chosen['value'] - rival['value']:.4f}", "bootstrap")
    assert found.lead[0].startswith("Chosen of 6 configurations on dev.tsv (Pearson 1.0000)")
    assert "λ=0.5 μ=0.4" in cli("explain", chosen["config_id"], "--dataset", "test.tsv", "--item", 0)
    assert (run().record.computed, run().record.reused) == (0, 7)


def test_pairs_that_a_reported_set_holds_are_left_out_of_every_kind_of_choice(caplog, cli):
    """By all the pairs of `both`, μ = 0.2 is the better; by those that `test` lacks, μ = 0.4 is perfect."""
    dev, test = (icds_core.load_dataset(name)["text_a", "text_b", "gold"].rows() for name in ("dev.tsv", "test.tsv"))
    toys.write_pairs("both.tsv", dev[:8] + [(b.upper(), a.replace(" ", "  "), gold) for a, b, gold in test])
    compositions, counted = (
        [{"lambda": 1, "mu": 0.2}, {"lambda": 0.5, "mu": 0.4}],
        "30 of the 38 pairs of both.tsv stand in test.tsv too",
    )
    (found,) = map(study_table, run(choose_on="both.tsv", compositions=compositions).studies)
    assert "(Pearson 1.0000): vectors.txt · λ=0.5 μ=0.4" in found.lead[0] and counted in found.notes[0]
    caplog.clear()
    rows = toys.pooled(
        ["both.tsv", "test.tsv"], embedder="vectors.txt", composition=compositions, choose_on="both.tsv", out="all"
    )
    assert rows[0]["value"] > rows[1]["value"] and [row["mu"] for row in rows if row["selection"]] == [0.4]
    assert counted in caplog.text
    shown = cli("results", "--results", "all", "--choose-on", "both.tsv")
    assert "μ=0.4" in shown and counted in shown


def test_nothing_is_chosen_on_pairs_that_are_all_reported(caplog):
    toys.write_pairs("test.tsv", icds_core.load_dataset("dev.tsv")["text_b", "text_a", "gold"].rows())
    with pytest.raises(IcdsError, match="has nothing to choose on"):
        run()
    scores = icds_core.score(["dev.tsv", "test.tsv"], embedder="vectors.txt", choose_on="dev.tsv")
    assert not scores["selection"].count() and "No configuration is chosen" in caplog.text


def test_only_a_studys_choice_gets_a_mean_and_controls_of_its_own():
    toys.write_pairs("other.tsv", toys.PAIRS)
    study = {"name": "mine", "choose_on": "dev.tsv", "compositions": SWEEP}
    mean = {"name": "mean", "of": ["test.tsv", "other.tsv"], "label": "both"}
    suite = toys.write_suite(
        "suite.yaml", datasets=mean, embedders="vectors.txt", controls=["shuffled", "length"], studies=[study]
    )
    scores = evaluate(find_suite(suite), load_catalog(), Executor(), out=None).scores.filter(dataset="both")
    assert scores["mu", "selection"].rows() == [(-2, None), (0.4, "chosen on dev.tsv"), (0.4, None)]


def test_a_rival_without_a_score_is_counted():
    toys.write_vectors("other.txt", {word: [1, 0] for word in toys.WORDS})
    (found,) = map(study_table, run(against={"embedders": "other.txt", "compositions": "max"}).studies)
    assert (len(found.rows), found.notes[0]) == (1, "Left out for want of a score: 1 result of the rivals.")


def test_no_choice_is_made_among_fewer_than_were_asked_for(caplog):
    Path("broken.py").write_text("def embed(texts):\n    raise OSError('no weights')\n")
    with pytest.raises(PartlyFailedError):
        run(embedders=["vectors.txt", "broken.py:embed"])
    assert "makes no choice" in caplog.text
    assert table("scores")["dataset"].unique().to_list() == ["dev.tsv"]


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"choose_on": {"name": "test.tsv", "label": "other"}}, "cannot both choose on test.tsv and report on it"),
        ({"against": {"compositions": "sum"}}, "has no `embedders`"),
        ({"grids": {"datasets": "dev.tsv"}}, "name none of their own"),
        ({"compositions": {"lambda": 1, "mu": {"from": 1, "to": 0}}}, "runs upwards"),
    ],
)
def test_a_study_that_cannot_be_sound_is_refused(study, message):
    with pytest.raises(IcdsError, match=message):
        run(**study)


def test_the_share_of_merges_inside_the_bound_on_either_kernel():
    inside = []
    for text in {text for pair in icds_core.load_dataset("dev.tsv")["text_a", "text_b"].rows() for text in pair}:
        total, *rest = (toys.VECTORS[word] for word in text.split())
        for vector in rest:
            small, large = sorted(map(np.linalg.norm, (total, vector)))
            inside.append(small / large >= 0.6)
            total = reference.merge(total, vector, (1, 0.6))
    rows = toys.pooled("dev.tsv", "merges_in_bound", embedder="vectors.txt", composition=SWEEP)
    assert [(row["lambda"], row["mu"]) for row in rows] == [(1, 0.2), (1, 0.4), (1, 0.6)]
    assert 0.1 < np.mean(inside) < 0.9
    assert (rows[2]["value"], rows[2]["note"]) == (pytest.approx(np.mean(inside)), f"of {len(inside)} merges")
    assert (rows[2]["n"], rows[2]["ci_low"]) == (icds_core.load_dataset("dev.tsv").height, None)

    vectors, bounds = np.array(list(toys.VECTORS.values()), np.float32), np.array([0, 5, 5, 6, 14])
    program = compile_forest(Forest(np.arange(4, dtype=np.int32), np.arange(5)), bounds[:-1], bounds[1:])
    counts = np.zeros((2, 4), np.int64)
    for own, kept in zip((vectors, device_kernel.torch.tensor(vectors)), counts, strict=True):
        composition_with(1, 0.6).apply(own, program, kept)
    assert counts[0].tolist() == counts[1].tolist() and counts.any()


@pytest.mark.figures
def test_a_range_of_layers_is_chosen_from_and_every_sweep_is_drawn(tiny_models, cli):
    layers = {"name": tiny_models["bert"], "label": "tiny", "layer": {"from": 0, "to": 3}}
    scores = icds_core.score(
        ["dev.tsv", "test.tsv"], embedder=layers, composition=["sum", "max"], choose_on="dev.tsv", out="results"
    )
    best = scores.filter(dataset="dev.tsv", metric="pearson").sort("value").row(-1, named=True)
    assert scores.drop_nulls("selection")["config_id"].unique().to_list() == [best["config_id"]]
    shown = cli("results", "--choose-on", "dev.tsv", "--where", "embedder=tiny", "--where", "transform=none")
    assert [each for each in scores["config_id"].unique() if each[:8] in shown] == [best["config_id"]]
    assert {json.loads(each)["layer"] for each in scores["options"]} == {0, 1, 2, "last"}
    axes = {
        "composition": SWEEP,
        "similarity": {"name": "icm", "beta": [1, 1.2, 1.4]},
        "transform": {"alpha": [0, 1, 2]},
    }
    icds_core.score("dev.tsv", embedder="vectors.txt", out="results", **axes)
    rows = with_labels(icds_core.scan("scores").collect()).filter(subset="all")
    charts = {chart.name: chart for chart in heat_maps(rows)}
    assert list(charts) == ["sweep-mu", "sweep-beta", "sweep-layer", "sweep-alpha"]
    top = rows.filter(embedder="vectors.txt", metric="pearson").sort("value").row(-1, named=True)
    own = rows.filter(
        transform_label=top["transform_label"], similarity_label=top["similarity_label"], mu=0.4, **{"lambda": 1}
    )
    score, share = (own.filter(metric=metric)["value"].item() for metric in ("pearson", "merges_in_bound"))
    cells = {text.get_position(): text.get_text() for text in charts["sweep-mu"].figure.axes[0].texts}
    assert len(cells) == 6 and cells[1, 0] == f"{score:.3f}\n{share:.0%}" and cells[1, 1].endswith("\n0%")
    cli("report")
    assert "Sweep of λ and μ" in Path("results/report.html").read_text()


def test_a_study_may_lose_only_so_much_on_the_set_that_it_keeps():
    """`dev` is best at one composition, and `kept` at another."""
    Path("kept.tsv").write_text(Path("test.tsv").read_text())

    def chosen(within):
        outcome = run(datasets="pairs.tsv", keep={"dataset": "kept.tsv", "within": within})
        (row,) = outcome.scores.filter(dataset="pairs.tsv", metric="pearson").to_dicts()
        return row["lambda"], row["mu"], outcome.studies[0].notes[0].partition(" scored")[0]

    assert chosen(0) == (1, 0.2, "kept.tsv only sets a limit: 5 configurations")
    assert chosen(2) == (0.5, 0.4, "kept.tsv only sets a limit: 0 configurations")
    with pytest.raises(IcdsError, match="names a development set twice"):
        run(keep={"dataset": "dev.tsv", "within": 0})


def test_a_studys_table_is_recorded_and_goes_into_a_paper(cli):
    (found,) = run(against=[{"embedders": "overlap"}]).studies
    shutil.rmtree("results/predictions")
    chosen, rival = json.loads(cli("results", "--study", found.name, "--format", "json"))
    assert (chosen["system"], rival["system"]) == ("chosen", "overlap")
    assert rival["chosen − it"] == pytest.approx(chosen["score"] - rival["score"])
    latex = cli("results", "--study", found.name, "--format", "latex", "--label", "tab:study")
    assert all(each in latex for each in (f"{rival['chosen − it']:.3f}", "Chosen of 6", r"\label{tab:study}"))
    assert "Holm" in latex
    toys.write_pairs("test.tsv", toys.PAIRS)
    toys.pooled("test.tsv", embedder="vectors.txt", out="results")
    with pytest.raises(IcdsError, match="until its data or systems change"):
        cli("results", "--study", found.name)
