import csv
import io
import json
import re
import shlex
import subprocess
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest

import icds_core
from icds_core.base.executor import Executor
from icds_core.catalog.entries import load_catalog
from icds_core.evaluation.suite import make_suite
from icds_core.run import evaluate
from tests.support import browser, toys
from tests.support.browser import LAPTOP, PHONE, column, saved
from tests.support.commands import table
from tests.support.latex import compiled
from tests.support.study import ODD_NAME

pytestmark = [pytest.mark.usefixtures("study"), pytest.mark.figures]
REPORT = "results/report.html"


@pytest.fixture
def opened(program):
    return partial(browser.opened, program("chromium"))


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a report's time."""
    monkeypatch.setattr("icds_core.reports.page._drawing_jobs", lambda *_: [])


def on_test_set(name="scores"):
    return table(name).filter(dataset="test.tsv", subset="all", metric="pearson").sort("value", descending=True)


def test_a_run_writes_a_report_that_works_offline(opened, cli):
    where = {"dataset": "test.tsv", "composition": "sum", "metric": "pearson"}
    settings = {
        "datasets": ["test.tsv"],
        "embedders": ["vectors.txt", {"name": "missing.vec", "optional": True}],
        "compositions": ["sum", "mean"],
        "published": [{"source": "Table 9", "published": 0.123, "where": where}],
    }
    evaluate(make_suite("mine", settings), load_catalog(), Executor(), out=Path("results"))
    best = on_test_set()
    with opened(REPORT) as page:
        assert f"with Pearson {best['value'][0]:.4f}" in page.text_content("#answer")
        assert f"{best['value'][0] - 0.123:.4f} above the highest published figure" in page.text_content("#answer")
        page.select_option("#dataset", label="test.tsv")
        # `mean` is `sum` but for its length, so under the cosine the two are one system.
        distinct = best.filter(pl.col("composition") != "mean")
        assert column(page, "Pearson") == [f"{value:.4f}" for value in distinct["value"]]
        assert column(page, "95% interval") == [
            f"[{a:z.3f}, {b:z.3f}]" for a, b in distinct["ci_low", "ci_high"].rows()
        ]
        assert "and 1 more with the same predictions" in page.text_content("#board tbody tr")
        assert column(page, "vs. best")[0] == "best"
        assert set(column(page, "vs. best")[1:]) <= {"tied", "worse"}
        assert any(ODD_NAME in name for name in column(page, "system"))

        for descending in (True, False):
            page.locator("#board").get_by_role("button", name=re.compile("^Spearman")).click()
            values = list(map(float, column(page, "Spearman")))
            assert values == sorted(values, reverse=descending)
        page.fill("#filter", "AVG dot")
        assert page.text_content("#range") == "1–4 of 4"
        page.fill("#filter", "mean")
        assert column(page, "system") == ["vectors.txt · mean · cosine"]

        names = page.eval_on_selector_all("figure", "all => all.map(each => each.dataset.name)")
        assert {"embedders", "compositions", "article-compositions", "scatter"} <= set(names)
        assert "0.1230" in page.text_content("#published")
        assert all(
            text in page.text_content("#coverage")
            for text in ("skipped the embedder missing.vec", "tokens unknown", ODD_NAME)
        )
        assert best["run_id"].max() in page.text_content("#provenance")
    written = Path(REPORT).read_bytes()
    cli("report", "--out", "again.html")
    assert Path("again.html").read_bytes() == written


@pytest.mark.usefixtures("no_figures")
def test_the_page_has_the_terminals_names_ranks_and_figures_and_filters_by_whole_words(opened, cli, monkeypatch):
    axes = ["--composition", "inf", "--composition", "inf_squared", "--composition", "sum", "--composition", "mean"]
    monkeypatch.setattr("flows.cli.summary.WIDTH", 120)  # so that no name takes two lines
    printed = cli("score", "test.tsv", "--embedder", "vectors.txt", *axes, "--out", "new")
    rows = re.findall(r"^ ?(\d+)  (\S.*?)(?: \(\+\d\))?  +(\d\.\d{4})(†| ) +(\[.*?\])", printed, re.MULTILINE)
    with opened("new/report.html") as page:
        assert len(rows) == 3
        shown = zip(
            *(column(page, name) for name in ("#", "system", "Pearson", "vs. best", "95% interval")), strict=True
        )
        assert [(*row[:3], "†" if row[3] == "worse" else " ", row[4]) for row in shown] == rows
        assert " ".join(page.text_content(".answer").split()) in " ".join(printed.split())
        for typed, count in (("inf", 1), ("inf_", 1), ("nf", 2)):
            page.fill("#filter", typed)
            assert len(column(page, "#")) == count


def test_the_address_keeps_the_view_through_a_reload_and_the_back_button(opened):
    with opened(REPORT) as page:
        page.select_option("#dataset", label="test.tsv")
        page.fill("#filter", "dot")
        page.locator("#board .link").first.click()
        page.get_by_role("link", name="Figures").click()

        def view():
            controls = [page.input_value(name) for name in ("#dataset", "#filter")]
            return controls, column(page, "Pearson"), page.text_content("#system h3")

        before = view()
        assert before[1][0] == f"{on_test_set().filter(similarity='dot')['value'][0]:.4f}"
        page.goto("about:blank")
        page.go_back()
        assert view() == before
        page.reload()
        assert view() == before


def test_a_system_is_shown_on_every_dataset_with_lines_that_score_it_again(opened, cli):
    with opened(REPORT) as page:
        page.select_option("#dataset", label="test.tsv")
        page.fill("#filter", "inf r2l dot")
        page.locator("#board .link").last.focus()
        page.keyboard.press("Enter")
        assert page.evaluate("document.activeElement.id") == "system"
        config = column(page, "id")[-1]
        shown, (command, line) = page.text_content("#system"), page.locator("#system pre").all_text_contents()
    own = table("scores").filter(pl.col("config_id").str.starts_with(config), subset="all", metric="pearson")
    assert own.height == 2 and own["embedder"][0] == ODD_NAME
    assert all(f"{value:.4f}" in shown for value in own["value"])
    expected = own.filter(dataset="test.tsv").select("config_id", "value").row(0)
    again = json.loads(cli(*shlex.split(command)[1:], "--format", "json"))[0]
    assert (again["config_id"], again["value"]) == expected
    assert eval(line, {"icds_core": icds_core}).select("config_id", "value").row(0) == expected


@pytest.mark.parametrize("order", [(1, 6), (6, 1)])
def test_two_systems_get_the_test_and_the_pairs_that_the_commands_give(opened, cli, order):
    with opened(REPORT) as page:
        ids = [column(page, "id")[at] for at in order]
        for each in ids:
            page.check(f"#pick-{each}")
        shown = page.text_content("#pair")
        items = page.locator("#pair table").last.locator("tbody td:first-child").all_text_contents()
        ranks = page.locator("#pair table").last.locator("tbody td:nth-child(5)").all_text_contents()
    where = ["--dataset", "dev.tsv"]
    (test,) = json.loads(cli("compare", *ids, *where, "--resamples", 1_000, "--format", "json"))
    assert f"{test['difference']:.4f}, with the interval [{test['ci_low']:.3f}, {test['ci_high']:.3f}]" in shown
    assert (f"p = {test['p']:.4f}" if test["p"] >= 1e-4 else "p < 0.0001") in shown
    listed = re.findall(r"^ *(\d+) +\S+ +\d+% +\S+ +(\d+)%", cli("explain", *ids, *where, "--top", 5), re.MULTILINE)
    assert [item for item, _ in listed] == items
    assert abs(int(listed[0][1]) - int(ranks[0].rstrip("%"))) <= 1


def test_tables_figures_and_citations_come_away(opened):
    with opened(REPORT) as page:
        page.click("#answer summary")
        rows = list(csv.reader(io.StringIO(saved(page, page.locator("#leaderboard > .saving button").first).decode())))
        tables = [
            saved(page, page.locator(f"{part} button:text('LaTeX')").first) for part in ("#leaderboard", "#answer")
        ]
        figure = page.locator("figure").first
        svg, pdf = (saved(page, figure.get_by_role("link", name=name)) for name in ("SVG", "PDF"))
        bibtex = saved(page, page.get_by_role("link", name="BibTeX")).decode()
    assert rows[0][:3] == ["#", "system", "Pearson"] and len(rows) == 21
    assert any(row[1].startswith(f"'{ODD_NAME}") for row in rows)
    assert ElementTree.fromstring(svg).tag.endswith("svg") and pdf.startswith(b"%PDF")
    assert "@article{amigo2022," in bibtex and "journal = {Computational Linguistics}" in bibtex
    assert all(each.startswith(b"% Needs") for each in tables)


@pytest.mark.usefixtures("no_figures")
def test_every_saved_table_fits_the_page_and_names_its_dataset_metric_and_filters(opened, cli, program):
    cli("report", "--where", "direction!=r2l", "--out", "narrowed.html")
    with opened("narrowed.html") as page:
        page.fill("#filter", "cosine")
        browser.open_everything(page)
        tables = browser.latex_tables(page)
        assert len(tables) == page.locator("table").count() > 10
        # As wide and as long as the leaderboard of `quick`.
        name = "minilm-static words=alone · inf_squared · dependency · r2l · en_core_web_sm-3.8.0 · euclidean"
        header = ["#", "system", "Pearson", "95% interval", "vs. best", "Williams t", "Spearman", "harmonic mean"]
        rows = [
            [str(at), name, "-0.0123", "[-0.101, -0.002]", "worse", "10.25", "0.1234", "0.1234"] for at in range(160)
        ]
        long = page.evaluate("rows => asLatex(rows, 'Long', [], 5)", [header, *rows])
    for each in tables:
        (caption,) = re.findall(r"\\caption.*", each)
        assert ".tsv" in caption and "Pearson" in caption and "where direction!=r2l" in caption, caption
    assert sum("match the filter “cosine”" in each for each in tables) == 1
    text = compiled(program, "\n".join([*tables, long]), size=11)
    assert text.count("0.0123") == 160 and "Left out for lack of room: Williams t, Spearman, harmonic mean" in text


@pytest.mark.usefixtures("no_figures")
def test_the_answer_across_datasets_comes_first_and_a_label_names_its_row_everywhere(opened, cli):
    icds_core.score(
        ["dev.tsv", "test.tsv"], embedder="vectors.txt", composition="max", label="Ours", language="en", out="results"
    )
    with opened(REPORT) as page:
        assert page.locator("main h3").first.inner_text() == "Across 2 datasets"
        assert "The best system is vectors.txt" in browser.latex_tables(page)[0]
        page.fill("#filter", "max")
        assert column(page, "system") == ["Ours"]
    for pivot in ([], ["--pivot", "dataset"]):
        assert "| Ours |" in cli("results", *pivot, "--format", "markdown", "--no-marks")


def test_a_filter_that_is_exact_brings_no_rows_that_match_a_part_of_it(opened):
    with opened(REPORT) as page:
        for typed, count in {
            "similarity=cosine": 10,
            "similarity=cos": 0,
            "cos": 10,
            '"cos"': 0,
            "composition=in": 0,
            "embedder=vectors": 0,
            "p": 0,  # a term of the page, and a part of the odd name
            "transform=none": 20,
        }.items():
            page.fill("#filter", typed)
            assert len(column(page, "#")) == count, typed


def test_back_closes_a_panel_and_leaves_the_keyboard_where_it_was(opened):
    with opened(REPORT) as page:
        ids = column(page, "id")
        page.click(f"#name-{ids[2]}")
        page.click(f"#name-{ids[3]}")
        page.go_back()
        page.wait_for_selector("#system", state="hidden")
        assert column(page, "id") == ids and page.evaluate("document.activeElement.id") == f"name-{ids[3]}"
        page.go_forward()
        page.locator("#system .close").click()
        for each in ids[:2]:
            page.check(f"#pick-{each}")
        page.go_back()
        page.wait_for_selector("#pair", state="hidden")
        assert page.locator("#board input:checked").count() == 1


@pytest.mark.usefixtures("no_figures")
def test_in_each_dataset_there_is_a_paired_test_or_the_reason_why_not(opened, cli, monkeypatch):
    for module in ("ranking", "page"):
        monkeypatch.setattr(f"icds_core.reports.{module}.MOST_HEAD_TO_HEAD", 12)
    monkeypatch.setattr("icds_core.reports.ranking.MOST_TESTED", 20)
    cli("score", "test.tsv", "--embedder", "vectors.txt", "--composition", "product", "--out", "results")

    def cells(panel, at):
        rows = page.locator(f"{panel} h4:text('On every dataset') + div tbody tr").all()
        return {row.locator("td").first.inner_text(): row.locator("td").nth(at).inner_text() for row in rows}

    with opened(REPORT) as page:
        page.select_option("#dataset", label="test.tsv")
        ids, marks = column(page, "id"), column(page, "vs. best")
        page.click(f"#name-{ids[1]}")
        assert set(cells("#system", 4).values()) <= {"best", "tied", "worse"}
        behind = cells("#system", 5)["test.tsv"]
        page.check(f"#pick-{ids[0]}")
        page.check(f"#pick-{ids[1]}")
        assert cells("#pair", 2)["test.tsv"] == behind != "" and cells("#pair", 3)["dev.tsv"]
        page.uncheck(f"#pick-{ids[1]}")
        page.check(f"#pick-{ids[17]}")
        assert "for B, the page holds the tests among the leading 12 systems" in cells("#pair", 4)["test.tsv"]
        page.click(f"#name-{ids[marks.index('')]}")
        assert cells("#system", 4)["test.tsv"] == "no test: only the leading 20 are tested"
        page.fill("#filter", "product")
        page.locator("#board .link").click()
        assert cells("#system", 4)["dev.tsv"] == "no test: it was not scored here"
        page.select_option("#dataset", label="dev.tsv")
        assert "was not scored on dev.tsv" in page.text_content("#ticked")


@pytest.mark.usefixtures("no_figures")
def test_a_parsers_name_is_explained_and_a_datasets_own_trees_stand_in_for_it(opened, cli):
    (file,) = Path("results/scores").glob("test*")
    scores, is_parsed = pl.read_parquet(file), pl.col("direction") == "r2l"
    with_model = pl.col("options").str.replace("{", '{"parser_model": "en_core_web_sm-3.8.0", ', literal=True)
    scores.with_columns(
        parser=pl.when(is_parsed)
        .then(pl.lit("spacy"))
        .when(composition="avg")
        .then(pl.lit("a.conllu"))
        .otherwise("parser"),
        options=pl.when(is_parsed).then(with_model).otherwise("options"),
    ).write_parquet(file, metadata={"icds_format_version": "2"})
    (file,) = Path("results/scores").glob("dev*")
    own_trees = pl.read_parquet(file).with_columns(parser=pl.lit("released"))
    own_trees.write_parquet(file, metadata={"icds_format_version": "2"})
    cli("report", "--out", "parsed.html")
    with opened("parsed.html") as page:
        page.select_option("#dataset", label="test.tsv")
        for name, meaning in (("en_core_web_sm-3.8.0", "model of the spaCy library"), ("a.conllu", "a file of trees")):
            page.fill("#filter", f"parser={name}")
            page.locator("#board .link").first.click()
            assert meaning in page.locator("#system tr", has_text=name).inner_text()
            page.locator("#system h3").get_by_role("button", name=name).focus()
            assert meaning in page.text_content("#meaning")
            assert "not scored here" not in page.text_content("#system")


def test_on_a_phone_nothing_is_clipped_and_a_tick_can_always_be_seen(opened):
    with opened(REPORT, PHONE) as page:
        page.locator("#board input").last.focus()
        page.keyboard.press("Space")
        name = column(page, "system")[-1]
        assert 0 < page.locator("#board input:checked:focus-visible").bounding_box()["y"] < PHONE["height"] - 18
        page.fill("#filter", "nothing")
        assert name in page.text_content("#ticked")
        page.get_by_role("button", name="Untick").click()
        page.fill("#filter", "")
        browser.open_everything(page)
        page.wait_for_selector(".stacked")
        assert (
            page.evaluate("[...document.querySelectorAll('html, .scroll')].filter(e => e.scrollWidth > e.clientWidth)")
            == []
        )
        for image in page.locator("figure img").all():
            image.scroll_into_view_if_needed()
            scale = image.evaluate("async image => (await image.decode(), image.width / image.naturalWidth)")
            assert scale * 8 * 96 / 72 >= 9.5  # pixels, of the charts' 8 points


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_scores_and_meanings_are_on_the_screen(opened, size):
    def is_on_screen(part):
        box = part.bounding_box()
        return box["x"] >= 0 and box["x"] + box["width"] <= size["width"]

    with opened(REPORT, size) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        cells = [each for each in page.locator("#board tbody tr").first.locator("td").all() if each.is_visible()]
        assert all(map(is_on_screen, cells))
        assert page.locator("#board td.main").first.is_visible()
        assert page.locator("#board td.faint").last.is_visible() == (size is LAPTOP)
        page.locator("#answer").get_by_role("button", name="Pearson").first.focus()
        assert "correlation" in page.text_content("#meaning")
        assert is_on_screen(page.locator("#meaning"))
        page.keyboard.press("Escape")
        assert page.locator("#meaning").is_hidden()


def test_in_print_no_score_is_cut_off(opened, program):
    with opened(REPORT) as page:
        intervals, others = column(page, "95% interval"), column(page, "id")
        page.pdf(path="report.pdf", format="A4")
    text = subprocess.run([program("pdftotext"), "report.pdf", "-"], capture_output=True, text=True, check=True).stdout
    assert [each for each in (*intervals, *others, "sum → inf") if each not in " ".join(text.split())] == []


def test_ten_thousand_configurations_stay_one_page_at_a_time(opened, cli):
    (file,) = Path("results/scores").glob("test*")
    old = pl.read_parquet(file)
    number = pl.col("number")
    many = old.filter(config_id=old["config_id"][0], subset="all").join(
        pl.DataFrame({"number": range(9_980)}), how="cross"
    )
    many = many.with_columns(
        pl.col("value", "ci_low", "ci_high") * 0.5 - number / 1e5,
        config_id=number.cast(pl.String).str.zfill(8) + "0" * 8,
        composition=pl.lit("lambda_mu"),
        mu=number / 1e4,
    )
    pl.concat([old, many.drop("number")]).write_parquet(file, metadata={"icds_format_version": "1"})
    whole = Path(REPORT).read_bytes()
    assert "report-narrowed.html" in cli("report", "--dataset", "test.tsv")
    assert Path(REPORT).read_bytes() == whole
    assert Path("results/report-narrowed.html").stat().st_size < 2_500_000
    with opened("results/report-narrowed.html") as page:
        assert "Only the two ends are shown." in page.text_content("#figures")
        page.get_by_role("button", name="Next").click()
        assert page.text_content("#range") == "26–50 of 10,000"
        assert len(column(page, "#")) == 25
        page.fill("#filter", "μ=0.4321")
        assert column(page, "system") == ["vectors.txt · λ=1 μ=0.4321 · cosine"]


def test_the_figures_save_as_svg_and_pdf_and_none_compares_unlike_systems(cli):
    rows = [(*toys.WORDS[at : at + 4], at % 4) for at in range(9)]
    toys.write_pairs("phrases.tsv", rows, ("subject", "verb", "object", "landmark", "score"))
    cli("score", "phrases.tsv", "--embedder", "vectors.txt", "--structure", "dependency", "--out", "results")
    cli("report", "--figures", "figures")
    assert not Path("figures/structures.svg").exists()
    for name in ("embedders", "compositions", "similarities", "directions", "scatter"):
        assert ElementTree.parse(f"figures/{name}.svg").getroot().tag.endswith("svg")
        assert Path(f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")


def test_a_fault_in_the_report_does_not_lose_the_run(cli, monkeypatch, caplog):
    monkeypatch.setattr("icds_core.reports.charts.scatter", lambda *_: 1 / 0)
    rows = json.loads(cli("score", "dev.tsv", "--embedder", "vectors.txt", "--out", "new", "--format", "json"))
    assert table("scores", "new").height == len(rows)
    assert "The tables are written, but the report is not" in caplog.text
