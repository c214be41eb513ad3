"""The folder holds the scores of `shared_texts` as commit bbbbd86 wrote them."""

import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest

import icds_core
from tests.support import shared_texts
from tests.support.commands import CHECKOUT, snapshot, table

EVERY_ROW = ("results", "--metric", "*", "--subset", "*", "--format", "json")
KEY = ["config_id", "subset", "metric"]


@pytest.fixture(autouse=True)
def _earlier_results():
    shutil.copytree(CHECKOUT / "tests/data/results-format-1-shared-texts", "results")
    shared_texts.write()


def test_they_are_shown_as_a_run_gives_them_now_and_the_tables_stay(cli):
    before, stored = snapshot("results"), table("scores").sort(KEY)
    now = icds_core.score("shared.tsv", **shared_texts.SETTINGS).sort(KEY)
    shown = pl.DataFrame(json.loads(cli(*EVERY_ROW))).sort(KEY)
    assert shown.select(*KEY, "value").equals(stored.select(*KEY, "value"))
    assert now.select(KEY).equals(stored.select(KEY))
    # Another processor wrote the folder, and BLAS kernels round the last bit differently.
    assert now["value"].to_list() == pytest.approx(stored["value"].to_list(), rel=0, abs=1e-14)
    assert ((now["ci_high"] - now["ci_low"]) > 1.02 * (stored["ci_high"] - stored["ci_low"])).all()
    for end in ("ci_low", "ci_high"):
        assert shown[end].to_list() == pytest.approx(now[end].to_list())
    assert shown["note"].to_list() == now["note"].to_list()
    cli("report")
    intervals = json.loads(re.search(r'"interval":(\[.*?"\])', Path("results/report.html").read_text())[1])
    ends = now.filter(subset="all", metric="pearson")["ci_low", "ci_high"].rows()
    assert sorted(intervals) == sorted(f"[{low:.3f}, {high:.3f}]" for low, high in ends)
    assert snapshot("results") == before


def test_without_predictions_none_is_shown(cli, caplog):
    shutil.rmtree("results/predictions")
    assert {(row["ci_low"], row["ci_high"]) for row in json.loads(cli(*EVERY_ROW))} == {(None, None)}
    assert "No interval is shown for 24 scores" in caplog.text
    assert "[" not in cli("results")
    cli("report")


def test_history_keeps_the_intervals_that_the_run_gave():
    stored = table("history")
    icds_core.score("shared.tsv", out="results", embedder="vectors.txt", composition="max", language="en")
    earlier = table("history").filter(composition="sum")
    assert earlier.select(stored.columns).equals(stored)
    assert set(earlier["ci_method"]) == {"unwidened"}
    assert set(table("scores")["ci_method"]) == {"bootstrap"}
