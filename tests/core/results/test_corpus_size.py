"""The figure of score against corpus size."""

from pathlib import Path

import polars as pl
import pytest

import icds_core
from icds_core.migrations import open_results
from icds_core.reports.sweeps import score_by_corpus_size
from icds_core.results.filters import with_labels
from tests.support import toys
from tests.support.corpora import CLAUSES, counts_table

pytestmark = pytest.mark.usefixtures("no_report")

PHRASES = [
    ("coach", "run", "team", "lead", 6),
    ("athlete", "run", "race", "train", 2),
    ("manager", "train", "club", "run", 3),
    ("manager", "lead", "team", "run", 5),
    ("coach", "train", "race", "lead", 1),
]
MORE = {"athlete train team": 2, "coach run club": 3, "manager lead race": 1}


def scored(words, clauses, compositions):
    name = f"counts-{words}.parquet"
    counts_table(clauses).write_parquet(name, metadata={"icds_words": str(words), "icds_language": "en"})
    toys.write_pairs("phrases.tsv", PHRASES, ("subject", "verb", "object", "landmark", "score"))
    icds_core.score("phrases.tsv", embedder="explicit-2021", corpus=name, composition=compositions, out="results")
    return with_labels(open_results(Path("results")).scores()).filter("is_main", subset="all")


@pytest.mark.figures
def test_a_line_joins_the_scores_of_one_system_over_two_sizes_or_more(cli):
    assert not list(score_by_corpus_size(scored(40_000_000, CLAUSES | MORE, ["incremental", "sum"])))
    scores = scored(4_000_000, CLAUSES, ["incremental"])
    (chart,) = score_by_corpus_size(scores)
    (panel,), (name,) = chart.figure.axes, chart.figure.legends[0].get_texts()
    expected = scores.filter(composition="incremental").sort(pl.col("options").str.contains("40000000"))["value"]
    assert expected.n_unique() == 2
    assert panel.lines[0].get_xydata().T.tolist() == [[4e6, 4e7], expected.to_list()]
    assert panel.get_xscale() == "log" and name.get_text().startswith("explicit-2021 · incremental")
    cli("report", "--figures", "figures")
    assert Path("figures/corpus-size.pdf").exists()
    assert "Score against corpus size" in Path("results/report.html").read_text("utf-8")
