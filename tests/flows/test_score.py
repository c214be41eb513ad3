import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from icds_core.base.text_table import TextTable
from icds_core.results.tables import SCORES
from tests.support import toys
from tests.support.commands import icds, snapshot, table

pytestmark = pytest.mark.usefixtures("toy")
SCORE = ("score", "pairs.tsv", "--embedder", "vectors.txt")


def test_csv_is_the_scores_table_and_nothing_else():
    Path("loud.py").write_text("print('loading')\ndef add(a, b):\n    print('adding')\n    return a + b\n")
    compositions = ["--composition", "loud.py:add", "--composition", "{lambda: 1, mu: 0.3}"]
    done = icds(*SCORE, *compositions, "--similarity", "{name: icm, beta: 1.5}", "--format", "csv", "--out", "results")
    printed = pl.read_csv(io.StringIO(done.stdout), schema=SCORES)
    assert printed.equals(table("scores"))
    assert printed.select("mu", "beta").unique(maintain_order=True).rows() == [(None, 1.5), (0.3, 1.5)]


def test_the_table_shows_the_score_and_what_was_missed():
    toys.write_pairs("pairs.tsv", [*toys.PAIRS, ("[bold]purr", "cat", 1), ("a", "cat", "")])
    (row,) = json.loads(icds(*SCORE, "--format", "json").stdout)[:1]
    shown = icds(*SCORE).stdout
    assert f"{row['value']:.4f}" in shown
    assert "with no score: 1 pair" in shown
    assert f"4 of {row['n_tokens']} tokens unknown, 1 of the pairs with no known word" in shown
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*SCORE, "--composition", "infs", "--out", "results"), "Unknown composition 'infs'. Did you mean 'inf'?"),
        (("score", "absent.csv", "--embedder", "vectors.txt", "--out", "results"), "absent.csv does not exist"),
        (("run", "quik"), "Unknown suite 'quik'. Did you mean 'quick'?"),
        (("run", "absent.yaml"), "absent.yaml does not exist"),
        (("run", "suite.yaml"), "Did you mean 'minilm'?"),
        (("run", "--out", "gs://bucket/results"), "neither a path nor an address"),
        (("data", "fetch", "sik"), "Did you mean 'sick'?"),
        (("data", "build", "simlex999"), "is read as it is"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_results_whole(arguments, message):
    toys.pooled("pairs.tsv", embedder="vectors.txt", out="results")
    toys.write_suite("suite.yaml", datasets="simlex999", embedders="minlm")
    before = snapshot("results")
    done = icds(*arguments, fails=True)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
    assert message in done.stderr
    assert snapshot("results") == before


def test_a_dry_run_prints_the_plan_and_does_no_work():
    toys.pooled("pairs.tsv", embedder="vectors.txt", composition="sum")
    axes = {"compositions": ["sum", "inf"], "directions": ["l2r", "r2l"]}
    toys.write_suite("suite.yaml", datasets="pairs.tsv", embedders=["vectors.txt", "glove"], **axes)
    shown = icds("run", "suite.yaml", "--dry-run", env={"HOME": str(Path.cwd())}).stdout
    assert "6 cells (1 already stored, 2 duplicates dropped), 30 predictions" in shown
    assert "To download: glove (400 MB)" in shown
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"numpy", "polars", "pydantic"}), (list(SCORE), {"ray", "prefect", "torch", "gensim"})],
)
def test_commands_import_only_what_they_need(arguments, unwanted):
    code = f"import sys; from flows.cli import app; app({arguments}, standalone_mode=False); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in modules
    assert not unwanted & set(modules)


def test_a_narrow_terminal_loses_columns_and_never_cuts_a_name():
    table = TextTable(
        "", ["name", "Pearson", "Spearman"], [["a-long-name", "-0.1234", "null"]], expendable=("Spearman",)
    )
    assert table.lines()[2] == "a-long-name  -0.1234      null"
    assert table.lines(20)[2] == table.lines(5)[2] == "a-long-name  -0.1234"


def test_collapsed_texts_and_unequal_samples_are_pointed_out():
    toys.write_pairs("pairs.tsv", [*toys.PAIRS, ("purr", "cat", 1), ("cat cat", "dog", 2)])
    shown = icds(
        *SCORE, "--embedder", "{name: vectors.txt, empty_texts: drop}", "--composition", "{lambda: 1, mu: 2}"
    ).stdout
    assert "1 of the pairs with a text whose words compose to the zero vector" in " ".join(shown.split())
    assert "scored on different pairs" in shown


def test_properties_prints_table_2_with_counter_examples():
    shown = icds("properties").stdout
    assert ["ind", "holds", "holds", "fails", "holds"] in [line.split() for line in shown.splitlines()]
    assert "cosine fails 8: " in shown


@pytest.mark.figures
def test_control_characters_are_shown_as_text():
    rows = [(*row, "\x1b[31mred") for row in toys.PAIRS] + [("\x1b[2Jcat", "dog", 1, "\x1b[31mred")]
    toys.write_pairs("pairs.tsv", rows, ("text_a", "text_b", "gold", "subset"))
    named = ("score", "pairs.tsv", "--embedder", '{name: vectors.txt, label: "\\e[1mv"}', "--out", "results")
    for arguments in (
        named,
        ("results", "--subset", "*", "--format", "markdown"),
        ("explain", "\x1b[1mv", "--item", 5),
    ):
        done = icds(*arguments)
        assert "\x1b" not in done.stdout + done.stderr
        assert "x1b" in done.stdout
    assert "\\x1b[31mred" in icds("results", "--subset", "zzz", fails=True).stderr


def test_a_report_that_could_not_be_written_is_not_announced():
    Path("results/report.html").mkdir(parents=True)
    done = icds(*SCORE, "--out", "results")
    assert "the report is not" in done.stderr
    assert ("Tables are in results" in done.stdout, "report.html" in done.stdout) == (True, False)
