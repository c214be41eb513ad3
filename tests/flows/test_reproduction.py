import json

import polars as pl
import pytest

import icds_core
from flows.suites import find_suite
from icds_core.catalog.finder import Finder
from icds_core.evaluation.plan import dry_plan
from icds_core.reports.overview import reproduce
from icds_core.results.records import PublishedFigure
from icds_core.results.tables import SCORES, table_of
from tests.support import toys
from tests.support.commands import icds, table


@pytest.mark.reproduction
@pytest.mark.parametrize(("suite", "count"), [("icds-2022", 12), ("dependency-2021", 44)])
def test_every_recomputed_figure_of_an_article_is_met(suite, count, mirror):
    shown = icds("run", suite, "--skip-unavailable", timeout=3600).stdout
    figures = [figure for figure in find_suite(suite).settings.published if figure.recomputed is not None]
    assert len(figures) == count
    for each in reproduce(figures, table("scores")):
        assert each.candidates == 1
        assert each.value == pytest.approx(each.figure.recomputed, abs=each.figure.tolerance)
        assert f"{each.value:.4f}" in shown


@pytest.mark.reproduction
@pytest.mark.parametrize(("embedder", "rival"), [("minilm", "all-MiniLM-L6-v2"), ("mpnet", "all-mpnet-base-v2")])
def test_a_sentence_encoder_gets_its_published_figures_on_the_seven_sets(embedder, rival, mirror):
    icds("run", "standard", "--embedder", embedder, timeout=3600)
    rows = {
        row.pop("system"): row for row in json.loads(icds("results", "--table", "standard", "--format", "json").stdout)
    }
    for column, published in rows[f"{rival} (published)"].items():  # MTEB has another release of SICK
        assert rows[f"{embedder} · model"][column] == pytest.approx(
            published, abs=0.005 if column == "SICK-R" else 0.002
        )


def test_a_figure_is_met_missed_or_not_run(toy):
    scores = pl.DataFrame(toys.pooled("pairs.tsv", embedder="vectors.txt", composition=["sum", "avg"]), SCORES)
    of_sum = scores["value"][0]
    figures = [
        PublishedFigure(source="-", where=where, recomputed=of_sum + offset, tolerance=0.001)
        for where, offset in [
            ({"composition": "sum"}, 0.0009),
            ({"composition": "sum"}, 0.0011),
            ({"layer": 2}, 0),
            ({}, 9),
        ]
    ]
    found = reproduce(figures, scores)
    assert [each.verdict for each in found[:3]] == ["met", "MISSED", "not run"]
    assert (found[3].value, found[3].candidates) == (scores["value"].max(), 2)


def test_the_articles_suites_can_be_planned(mirror, cli):
    for suite in ("icds-2022", "icds-2022-spacy"):
        shown = cli("run", suite, "--dry-run")
        assert all(name in shown for name in ("sts-2022", "sick", "def2def-2022", "word2def-2022", "word2def-balanced"))
        assert "frequency" in shown


def test_each_figure_of_the_2021_article_is_exactly_one_cell_of_its_suite(mirror):
    suite = find_suite("dependency-2021")
    plan = dry_plan(suite, Finder(), skip_unavailable=False, may_build=False)
    scored = {"subset": "all", "metric": "harmonic_mean", "value": 0.0}
    scores = table_of([cell.settings | scored for cell in plan.cells], SCORES)
    assert len(suite.settings.published) == 2 * 28 + 48
    assert {each.candidates for each in reproduce(suite.settings.published, scores)} == {1}


@pytest.mark.reproduction
def test_the_studies_of_structure_choose_the_presets(mirror):
    icds("run", "structure", timeout=7200)
    chosen = set(table("scores").filter(pl.col("selection").str.starts_with("chosen"))["config_id"])
    assert {icds_core.Encoder(preset=name).config_id for name in ("roles", "roles-static", "aligned")} <= chosen


@pytest.mark.reproduction
def test_the_studies_of_phrases_choose_the_presets(mirror):
    icds("run", "phrases", timeout=14400)
    chosen = table("scores").filter(pl.col("selection").str.starts_with("chosen"))
    for preset, dataset in [("thematic-fit", "pado"), ("idioms", "reddy2011")]:
        assert icds_core.score(dataset, preset=preset)["config_id"][0] in chosen["config_id"]
