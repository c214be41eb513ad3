import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.base.text_table import Score, TextTable
from icds_core.reports.formats import as_markdown
from tests.support import study as made_up
from tests.support.commands import CHECKOUT, table
from tests.support.latex import compiled
from tests.support.study import ODD_NAME

pytestmark = pytest.mark.usefixtures("study")


def pearson(**where):
    return table("scores").filter(subset="all", metric="pearson", **where).sort("value", descending=True)


def test_by_default_the_main_pooled_metric_best_first(cli):
    rows = json.loads(cli("results", "--dataset", "test.tsv", "--format", "json"))
    assert [row["value"] for row in rows] == pearson(dataset="test.tsv")["value"].to_list()
    best = rows[0]
    shown = cli("results", "--top", "1")
    assert f"{best['value']:.4f} [{best['ci_low']:.4f}, {best['ci_high']:.4f}]" in shown
    assert "The top 1 of each" in shown


@pytest.mark.parametrize(
    ("conditions", "count"),
    [
        (["composition=sum|avg", "similarity!=dot"], 12),
        (["direction=null"], 8),
        (["mu=-0.50"], 16),
        ([f"embedder={ODD_NAME}"], 20),
        (["lowercase=auto", "subset=*", "metric=spearman"], 120),
    ],
)
def test_conditions(cli, conditions, count):
    assert len(json.loads(cli("results", "--format", "json", *(f"--where={each}" for each in conditions)))) == count


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--where", "compositon=sum"], "Did you mean 'composition'"),
        (["--where", "composition=sum|infi"], "Unknown composition 'infi'. Did you mean 'inf'"),
        (["--where", "sum"], "is not a condition"),
        (["--where", "composition=sum", "--where", "direction=l2r"], "No score meets all"),
        (["--results", "nowhere"], "nowhere holds no results"),
        (["--pivot", "embeder"], "Did you mean 'embedder'"),
        (["--sql", "select nothing from scores"], "The query failed"),
        (["--sql", "select 1", "--top", "1"], "stands alone"),
        (["--average", "--dataset", "dev.tsv"], "two or more datasets"),
        (["--choose-on", "dev"], "Did you mean 'dev.tsv'"),
    ],
)
def test_bad_queries(cli, arguments, cause):
    with pytest.raises(IcdsError, match=cause):
        cli("results", *arguments)


def test_the_best_on_the_test_data_is_labelled_and_averaged_through_fishers_z(cli):
    arguments = ("results", "--pivot", "dataset", "--best-per", "composition", "--average")
    (row,) = (row for row in json.loads(cli(*arguments, "--format", "json")) if row["composition"] == "avg")
    best = [pearson(dataset=name, composition="avg")["value"][0] for name in ("dev.tsv", "test.tsv")]
    assert [row["dev.tsv"], row["test.tsv"], row["chosen_on_test"]] == [*best, True]
    assert row["Fisher mean"] == pytest.approx(np.tanh(np.arctanh(best).mean()))
    shown = cli(*arguments)
    assert f"{best[1]:.4f}*" in shown
    assert "chosen on the test data" in shown


def test_a_choice_on_dev_data_ignores_the_test_data(cli):
    # The test set's ratings are turned round, so that its own best is the dev set's worst.
    test = pl.read_csv("test.tsv", separator="\t")
    test.with_columns(-pl.col("gold")).write_csv("test.tsv", separator="\t")
    scores = made_up.run(choose_on="dev.tsv")
    on_dev = pearson(dataset="dev.tsv").unique("embedder", keep="first")["config_id"].to_list()
    chosen = scores.drop_nulls("selection")
    assert set(chosen.select("config_id", "dataset", "selection").rows()) == {
        (each, "test.tsv", "chosen on dev.tsv") for each in on_dev
    }
    assert pearson(dataset="test.tsv")["config_id"][0] not in on_dev
    asked = ("results", "--choose-on", "dev.tsv", "--best-per", "embedder", "--dataset", "test.tsv")
    assert {row["config_id"] for row in json.loads(cli(*asked, "--format", "json"))} == set(on_dev)
    assert "Each configuration was chosen on dev.tsv, by Pearson." in cli(*asked)
    assert "a choice made on the test data" in cli(*asked, "--top", "1")
    assert "chosen on dev" not in cli("results", "--where", "selection!=null")
    made_up.run(choose_on="dev.tsv", composition="ind")
    assert table("scores").drop_nulls("selection")["composition"].unique().to_list() == ["ind"]
    icds_core.score("test.tsv", embedder={"name": "vectors.txt", "label": "late", "punctuation": "drop"}, out="results")
    assert "Left out, with no score on dev.tsv: 1 configuration of late" in cli(*asked)
    with pytest.raises(IcdsError, match=r"Unknown dataset to choose on 'stsb-dev'"):
        made_up.run(choose_on="stsb-dev")


def test_a_choice_goes_by_the_metric_that_is_named_or_shown_and_says_which(cli):
    gold = pl.read_csv("dev.tsv", separator="\t")["gold"]
    systems = {"linear": gold + 0.1 * (-1.0) ** np.arange(90), "ranked": (gold * 9).exp()}
    for name, values in systems.items():
        Path("theirs.txt").write_text("\n".join(map(str, values)))
        for dataset in ("dev.tsv", "test.tsv"):
            cli("import", dataset, "theirs.txt", "--name", name, "--out", "two")
    for options, name, by in (
        ([], "linear", "Pearson"),
        (["--metric", "spearman"], "ranked", "Spearman"),
        (["--choose-by", "spearman"], "ranked", "Spearman"),
        (["--metric", "spearman", "--choose-by", "pearson"], "linear", "Pearson"),
        (["--metric", "*"], "linear", "Pearson"),
    ):
        shown = cli("results", "--results", "two", "--choose-on", "dev.tsv", *options)
        assert f"embedder {name}" in shown
        assert f"chosen on dev.tsv, by {by}." in shown
    with pytest.raises(IcdsError, match=r"dev\.tsv has no roc_auc to choose by. It has: pearson"):
        cli("results", "--choose-on", "dev.tsv", "--choose-by", "roc_auc")
    options = ("--embedder", "vectors.txt", "--choose-on", "dev.tsv", "--choose-by", "spearman", "--out", "by")
    assert "chosen on dev.tsv, by Spearman." in cli("score", "dev.tsv", "test.tsv", *options)
    assert set(table("scores", "by")["selection"]) == {None, "chosen on dev.tsv by spearman"}
    assert "cosine = " in cli("explain", "vectors.txt", "--results", "by", "--dataset", "test.tsv", "--item", 0)


def test_a_second_copy_of_a_dataset_does_not_narrow_the_mean(cli):
    def width(*names):
        icds_core.score(
            [{"name": file, "label": label} for file, label in names], embedder="vectors.txt", out=names[1][1]
        )
        rows = json.loads(cli("results", "--results", names[1][1], "--average", "--format", "json"))
        return [np.arctanh(row["ci_high"]) - np.arctanh(row["ci_low"]) for row in rows]

    one, _, mean = width(("dev.tsv", "a"), ("dev.tsv", "b"))
    assert mean == pytest.approx(one)
    one, other, mean = width(("dev.tsv", "a"), ("test.tsv", "c"))
    assert mean == pytest.approx(np.hypot(one, other) / 2, rel=0.02)


def test_sql_and_several_folders(cli):
    made_up.run(out="other", composition="ind")
    query = "select folder, count(distinct config_id) as n from predictions group by folder order by n"
    assert (
        cli("results", "--results", "results", "--results", "other", "--sql", query, "--format", "csv")
        == "folder,n\nother,8\nresults,20\n"
    )
    assert icds_core.scan("runs", "results", "other").collect()["folder"].to_list() == ["results", "other"]


def test_a_users_text_stays_text_in_csv_and_markdown(cli):
    for arguments in (
        ["--format", "csv"],
        ["--format", "csv", "--pivot", "embedder"],
        ["--sql", "select embedder from scores", "--format", "csv"],
    ):
        cells = {cell for row in csv.reader(io.StringIO(cli("results", *arguments))) for cell in row}
        assert f"'{ODD_NAME}" in cells
        assert not any(cell.startswith("=") for cell in cells)
    assert "PT" in cli("results", "--sql", "select finished - started as took from runs", "--format", "csv")
    assert "ratings" in cli("results", "--sql", "select * from items limit 1", "--format", "csv")
    lines = [line for line in cli("results", "--format", "markdown", "--no-marks").splitlines() if line.startswith("|")]
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in lines}) == 1
    assert not re.search(r"(?<!\\)[<$]", "".join(lines))


def test_the_latex_table_compiles_with_the_best_in_bold_and_marks_that_agree_with_compare(cli, program):
    only = ("--where", "similarity=cosine", "--where", "composition!=sum")
    source = cli("results", "--pivot", "dataset", *only, "--format", "latex")
    ranked = pearson(dataset="test.tsv", similarity="cosine").filter(pl.col("composition") != "sum")
    assert rf"\textbf{{{ranked['value'][0]:.3f}}} \\" in source
    tests = json.loads(
        cli("compare", *ranked["config_id"], "--against-first", "--dataset", "test.tsv", "--format", "json")
    )
    assert {each["differs"] for each in tests} == {True, False}
    for each in tests:
        assert (rf"{each['value_b']:.3f}\rlap{{$^{{\dagger}}$}} \\" in source) == each["differs"]
    more = cli("results", "--best-per", "embedder", "--average", "--format", "latex")
    assert "Not tested" not in more and more.count("Fisher mean &") == 2
    more += cli("compare", *ranked["config_id"][:2], "--format", "latex")
    text = compiled(program, f"{source}\n{more}").replace(" ", "")
    assert all(part in text for part in ("=1+1<imgsrc=xonerror=alert(1)></script>$a", "b$50%&{c}\\d|", "λ#"))


def test_the_manuals_recipes_run():
    blocks = re.findall(r"(?s)```python\n(.*?)```", (CHECKOUT / "docs/recipes.md").read_text())
    made_up.run(out="other", composition="ind")
    made_up.run()
    names = {}
    for block in blocks:
        exec(block, names)
    frames = {name: value for name, value in names.items() if isinstance(value, pl.DataFrame)}
    assert len(frames) >= len(blocks) - 1 > 5
    assert [name for name, frame in frames.items() if not frame.height] == []
    assert names["best"].filter(dataset="test.tsv")["value"].max() == pearson(dataset="test.tsv")["value"][0]
    again = names["recomputed"].join(pearson(), on=["config_id", "dataset"])
    assert again["pearson"].to_list() == pytest.approx(again["value"].to_list(), abs=1e-6)


@pytest.mark.usefixtures("study")
def test_a_table_for_a_paper_has_its_baseline_its_order_its_dev_column_and_a_caption_in_words(cli):
    fixed = ["--embedder", "vectors.txt", "--where", "direction!=r2l", "--format", "latex", "--label", "tab:x"]
    latex = cli(
        "results",
        *fixed,
        "--dataset",
        "test.tsv",
        "--dataset",
        "dev.tsv",
        "--pivot",
        "dataset",
        "--where",
        "similarity=cosine",
        "--baseline",
        "composition=avg",
    )
    assert "& test.tsv & dev.tsv" in latex
    rows = {line.split()[0]: line for line in latex.splitlines()}
    assert rows["sum"].count("ddagger") == 2 and "dagger" not in rows["avg"]
    caption = next(line for line in latex.splitlines() if line.startswith(r"\caption"))
    assert caption.startswith(
        r"\caption{Pearson correlation with the gold scores on test.tsv and dev.tsv, over all pairs."
    )
    assert all(each in caption for each in ("punctuation is kept", "the baseline, avg", "paired bootstrap"))
    chosen = cli("results", *fixed, "--best-per", "composition", "--choose-on", "dev.tsv", "--pivot", "dataset")
    assert "& dev.tsv (dev) & test.tsv" in chosen and "chosen on dev.tsv, by Pearson" in chosen
    assert r"\label{tab:x}" in chosen and "where embedder=vectors.txt and direction!=r2l." in chosen
    assert not re.search(r"\b[0-9a-f]{8}\b", cli("results", *fixed))


def test_a_terminal_table_wraps_at_spaces_aligns_figures_and_takes_no_text_as_markup():
    rows = [["[bold]a[/bold] :smile: b", "0.5†"], ["猫猫", "0.4 "]]
    assert TextTable("", ["system", "its score"], rows).lines(20) == [
        "system            its",
        "                score",
        "─────────────────────",
        "[bold]a[/bold]   0.5†",
        ":smile: b",
        "猫猫             0.4",
    ]


def test_a_section_in_markdown_cleans_each_text_before_it_is_escaped():
    rows = [["/my_home/a|b", Score(0.5, top=0.5)], ["c", None]]
    shown = TextTable("Of /my_home", ["system", "score"], rows, ["A note."], lead=["First."], digits=2)
    assert as_markdown(shown, section=True, clean=lambda text: text.replace("/my_home", "HOME")).split("\n\n") == [
        "### Of HOME",
        "First.",
        "| system | score |\n| --- | ---: |\n| HOME/a\\|b | **0.50** |\n| c |  |",
        "The best is in bold.",
        "A note.",
    ]
