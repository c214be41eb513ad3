"""A figure credits no choice with another's gain."""

import polars as pl
import pytest

import icds_core
from icds_core.migrations import open_results
from icds_core.reports.charts import as_in_the_article, best_of_each
from icds_core.reports.controls import control_tables
from icds_core.reports.sweeps import heat_maps
from icds_core.results.filters import with_labels
from icds_core.results.tables import Evidence
from tests.flows.test_caveats import write_set

pytestmark = pytest.mark.usefixtures("study", "no_report")


def main_scores(*values):
    """Of a plain table, of the same whitened and without punctuation, and of another table with two similarities."""
    dropped = {"name": "vectors.txt", "punctuation": "drop"}
    settings = [
        {"embedder": "vectors.txt"},
        {"embedder": dropped, "transform": {"name": "whiten", "fit_on": "dev.tsv"}},
        {"embedder": "narrow.txt", "composition": "max", "similarity": ["cosine", "dot"]},
    ]
    scores = pl.concat(icds_core.score("test.tsv", **{"composition": "sum"} | each) for each in settings)
    return with_labels(scores).filter("is_main", subset="all").with_columns(value=pl.Series(values))


def test_an_embedders_option_has_no_row_to_take_the_credit_for_a_transform():
    (chart,) = best_of_each(main_scores(0.3, 0.7, 0.5, 0.4), "embedder")
    (panel,), key = chart.figure.axes, chart.figure.get_supxlabel().splitlines()
    assert [each.get_text() for each in panel.get_yticklabels()] == ["vectors.txt", "narrow.txt"]
    assert [(each.get_text(), each.xy) for each in panel.texts] == [("1", (0.7, 0)), ("2", (0.5, 1))]
    assert key[0].startswith("1: punctuation=drop · whiten")
    assert key[-1] == "2: max"


def test_the_articles_charts_name_what_else_differs():
    compositions, similarities = as_in_the_article(main_scores(0.7, 0.3, 0.4, 0.5))
    assert compositions.figure.get_supxlabel() == "1: vectors.txt · cosine\n2: narrow.txt · dot"
    assert "also differ in their embedder, so" in similarities.caption


def test_a_thin_score_has_its_share_beside_it_and_leads_no_figure():
    write_set("test.tsv", 1)
    settings = {"embedder": ["full.txt", "thin.txt"], "composition": "sum", "language": "en", "controls": "overlap"}
    similarities = [{"name": "icm", "beta": beta} for beta in (1.1, 1.5, 1.9)]
    icds_core.score("test.tsv", similarity=similarities, out="new", **settings)
    scores = with_labels(open_results("new").scores()).filter(subset="all")
    (chart,) = best_of_each(scores.filter("is_main"), "embedder")
    (panel,) = chart.figure.axes
    assert [each.get_text() for each in panel.get_yticklabels()][-1] == "thin.txt"
    assert [each.xy[1] for each in panel.texts if "(25% known)" in each.get_text()] == [2]
    (maps,) = heat_maps(scores)
    boxes = {part.get_suptitle(): part.axes[0].lines[0].get_visible() for part in maps.figure.subfigs}
    assert {"25% known" in title: is_boxed for title, is_boxed in boxes.items()} == {True: False, False: True}
    assert all("knows under half" in each.caption for each in (chart, maps))
    (table,) = control_tables(scores.filter("is_main"), "bootstrap", Evidence())
    assert table.rows[0][2].startswith("full.txt")
