"""A figure credits no choice with another's gain."""

import polars as pl
import pytest

import icds_core
from icds_core.reports.charts import as_in_the_article, best_of_each
from icds_core.results.filters import with_labels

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
