import json
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from icds_core.catalog.entries import load_catalog
from icds_core.evaluation.run import evaluate
from icds_core.execution.work import Runner
from icds_core.results.filters import filtered, prepared
from icds_core.results.report.charts import charts_of
from icds_core.results.tables import scan
from icds_core.suite.loading import make_suite
from tests.support import toys
from tests.support.commands import table
from tests.support.study import ODD_NAME

pytestmark = pytest.mark.usefixtures("study")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def opened(program):
    @contextmanager
    def open_(file):
        """Fails on any console message, error or dialog, and on any request but for the file itself."""
        address, events = Path(file).absolute().as_uri(), []
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET).new_page(offline=True)
            for kind in ("console", "pageerror", "dialog"):
                page.on(kind, lambda event: events.append(event))
            page.on("request", lambda request: request.url.startswith((address, "data:")) or events.append(request))
            page.goto(address)
            yield page
        assert events == []

    return open_


def column(page, name):
    headings = page.locator("#board th").all_text_contents()
    return page.locator(f"#board td:nth-child({headings.index(name) + 1})").all_text_contents()


def test_a_run_writes_a_report_that_works_offline(opened, cli):
    published = [{"source": "Table 9", "published": 0.123, "where": {"composition": "sum", "metric": "pearson"}}]
    embedders = ["vectors.txt", {"name": "missing.vec", "optional": True}]
    settings = {
        "datasets": ["test.tsv"],
        "embedders": embedders,
        "compositions": ["sum", "mean"],
        "published": published,
    }
    evaluate(make_suite("mine", settings), load_catalog(), Runner(), out=Path("results"))
    best = table("scores").filter(dataset="test.tsv", subset="all", metric="pearson").sort("value", descending=True)
    with opened("results/report.html") as page:
        page.select_option("#dataset", label="test.tsv")
        assert column(page, "Pearson") == [f"{value:.4f}" for value in best["value"]]
        assert column(page, "95% interval")[0] == f"[{best['ci_low'][0]:.3f}, {best['ci_high'][0]:.3f}]"
        # `mean` is `sum` but for its length, so under the cosine the two are equal.
        assert (column(page, "#")[:3], column(page, "vs. best")[:2]) == (["=1", "=1", "3"], ["best", "tied"])
        assert column(page, "vs. best")[-2:] == ["worse", ""]
        assert ODD_NAME in column(page, "embedder")

        for descending in (True, False):
            page.get_by_role("button", name="Spearman").click()
            values = list(map(float, column(page, "Spearman")))
            assert values == sorted(values, reverse=descending)
        page.get_by_role("button", name="composition").click()
        assert column(page, "composition") == sorted(best["composition"])
        page.fill("#filter", "AVG dot")
        assert set(column(page, "composition")) == {"avg"}
        assert page.text_content("#range") == "1–4 of 4"

        assert page.eval_on_selector_all("img", "images => images.map(each => each.naturalWidth > 0)") == [True] * 4
        assert "0.1230" in page.text_content("#published")
        assert all(
            text in page.text_content("#coverage")
            for text in ("skipped the embedder missing.vec", "tokens unknown", ODD_NAME)
        )
        assert best["run_id"].max() in page.text_content("#provenance")
        assert "Gamallo" in page.text_content("#citations")
    written = Path("results/report.html").read_bytes()
    cli("report", "--out", "again.html")
    assert Path("again.html").read_bytes() == written


def test_ten_thousand_configurations_stay_one_page_at_a_time(opened, cli):
    (file,) = Path("results/scores").glob("test*")
    old = pl.read_parquet(file)
    number = pl.col("number")
    many = old.filter(config_id=old["config_id"][0], subset="all").join(
        pl.DataFrame({"number": range(9_980)}), how="cross"
    )
    many = many.with_columns(
        pl.col("value", "ci_low", "ci_high") * 0.5 - number / 1e5,
        config_id=number.cast(pl.String).str.zfill(16),
        composition=pl.lit("lambda_mu"),
        mu=number / 1e4,
    )
    pl.concat([old, many.drop("number")]).write_parquet(file, metadata={"icds_format_version": "1"})
    cli("report", "--dataset", "test.tsv")
    assert Path("results/report.html").stat().st_size < 2_000_000
    with opened("results/report.html") as page:
        assert "The leading 12 of 9,983 are shown." in page.text_content("#figures")
        page.get_by_role("button", name="#").click()
        page.get_by_role("button", name="Next").click()
        assert page.text_content("#range") == "26–50 of 10,000"
        assert len(column(page, "#")) == 25
        page.fill("#filter", "μ=0.4321")
        assert column(page, "composition") == ["λ=1 μ=0.4321"]


def test_the_bars_are_the_best_of_the_other_settings_and_say_so():
    scores = filtered(prepared(scan("scores").collect()), [])
    chart = next(chart for chart in charts_of(scores) if chart.name == "compositions")
    panel = chart.figure.axes[1]
    names = [label.get_text() for label in chart.figure.axes[0].get_yticklabels()]
    drawn = {names[round(bar.get_y() + bar.get_height() / 2)]: bar.get_width() for bar in panel.patches}
    assert drawn == pytest.approx(
        dict(scores.filter(dataset=panel.get_title()).group_by("composition").agg(pl.col("value").max()).rows())
    )
    assert "chosen on the test data" in chart.caption


def test_all_five_figures_save_as_svg_and_pdf(cli):
    rows = [(*toys.WORDS[at : at + 4], at % 4) for at in range(9)]
    toys.write_pairs("phrases.tsv", rows, ("subject", "verb", "object", "landmark", "score"))
    cli("score", "phrases.tsv", "--embedder", "vectors.txt", "--structure", "dependency", "--out", "results")
    cli("report", "--figures", "figures")
    assert "Not all were run with the same embedders" in Path("figures/captions.txt").read_text()
    for name in ("embedders", "compositions", "similarities", "structures", "scatter"):
        assert ElementTree.parse(f"figures/{name}.svg").getroot().tag.endswith("svg")
        assert Path(f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")


def test_a_fault_in_the_report_does_not_lose_the_run(cli, monkeypatch, caplog):
    monkeypatch.setattr("icds_core.results.report.charts.charts_of", lambda scores: 1 / 0)
    rows = json.loads(cli("score", "dev.tsv", "--embedder", "vectors.txt", "--out", "new", "--format", "json"))
    assert table("scores", "new").height == len(rows)
    assert "The tables are written, but the report is not" in caplog.text
