"""`icds explain` for the systems whose score is shared out among the words, and the frontier in the report."""

import re
from pathlib import Path

import pytest

import icds_core
from flows.suites import find_suite
from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor
from icds_core.catalog.entries import load_catalog
from icds_core.migrations import open_results
from icds_core.reports.sweeps import frontiers
from icds_core.results.filters import with_labels
from icds_core.run import evaluate
from tests.support import labelled, toys
from tests.support.commands import table

TEXTS = [*map(labelled.text_of, labelled.TREES)]
ROLES = {"name": "roles", "negation": "negators"}


@pytest.fixture(autouse=True)
def _trees(toy):
    labelled.write_conllu("trees.conllu", labelled.TREES)
    toys.write_pairs("pairs.tsv", [(TEXTS[0], text, gold) for gold, text in enumerate(TEXTS[1:])])


def scored(**settings):
    settings = {"embedder": "vectors.txt", "parser": "trees.conllu", **settings}
    return icds_core.score("pairs.tsv", **settings, out="results")["config_id"][0]


@pytest.mark.parametrize(
    "settings",
    [
        {"composition": ROLES},
        {"composition": ROLES | {"within": "inf"}},
        {"composition": ROLES, "embedder": "bert"},
        {"similarity": {"name": "transport", "roles": 0.5}},
        {"similarity": "greedy", "parser": None},
    ],
)
def test_what_the_words_of_either_text_gave_adds_up_to_the_prediction(settings, cli, request):
    if "embedder" in settings:
        settings = settings | {"embedder": request.getfixturevalue("tiny_models")["bert"]}
    shown = cli("explain", scored(**settings), "--item", 2)
    totals = [float(line.split()[-1]) for line in shown.splitlines() if "all words" in line]
    assert totals == pytest.approx([table("predictions")["prediction"][2]] * 2, abs=6e-4)
    assert "not the stored prediction" not in shown


def test_the_tree_and_its_roles_are_shown_and_drawn(cli):
    shown = cli("explain", scored(composition=ROLES), "--texts", TEXTS[2], TEXTS[3], "--picture", "pair.svg")
    assert re.search(r"└ cat +nsubj +agent .*\n +├ by +case", shown)
    assert re.search(r"├ never +advmod +negated other .* unknown", shown)
    assert re.search(r"By role: patient -[\d.]+, predicate -[\d.]+, agent -", shown)
    assert all(f"<!-- {text} -->" in Path("pair.svg").read_text() for text in ("negated patient", "nsubj", "mouse"))
    for arguments, message in [
        (["--item", 0, "--picture", "pair.gif"], "ends in .png"),
        (["--picture", "pair.png"], "one configuration and one pair"),
        (["--item", 0, "--texts", "a", "b"], "not both"),
    ]:
        with pytest.raises(IcdsError, match=message):
            cli("explain", "composition=roles", *arguments)
    with pytest.raises(IcdsError, match="No picture was drawn"):
        cli("explain", scored(composition="sum"), "--item", 0, "--picture", "pair.png")


@pytest.mark.figures
def test_a_frontier_follows_rho_and_holds_the_rivals(tiny_models):
    toys.write_pairs("other.tsv", [(TEXTS[1], text, gold) for gold, text in enumerate(TEXTS[2:] + TEXTS[:1])])
    columns = [{"title": "one", "dataset": "pairs.tsv"}, {"title": "two", "dataset": "other.tsv"}]
    rivals = [
        {"name": "Theirs", "source": "-", "figures": [0.1, 0.2]},
        {"name": "Half", "source": "-", "figures": [0.3]},
    ]
    suite = toys.write_suite(
        "suite.yaml",
        language="en",
        datasets=["pairs.tsv", "other.tsv"],
        embedders="vectors.txt",
        grids=[
            {"parsers": "trees.conllu", "compositions": ["sum", ROLES | {"rho": [0.6, 0.1, 0.3]}]},
            {"embedders": {"name": tiny_models["dense"], "label": "taught"}},
        ],
        table={"title": "Both", "columns": columns, "rivals": rivals, "frontiers": {"x": "one", "y": "two"}},
    )
    scores = evaluate(find_suite(suite), load_catalog(), Executor(), out=Path("results")).scores
    (chart,) = frontiers(with_labels(open_results().scores()), open_results().scan("runs").collect())
    line, plain, model, rival = (each.get_xydata().tolist() for each in chart.figure.axes[0].lines)
    values = scores.filter(metric="pearson").pivot("dataset", index="config_id", values="value").drop("config_id")
    assert [line, plain, model] == [[[*values.row(at)] for at in rows] for rows in ((2, 3, 1), (0, 4), (4,))]
    assert rival == [[0.1, 0.2]]
    assert [*next(each for each in chart.figure.axes[0].texts if each.get_text() == "taught").xy] == model[0]
    assert "The frontier: two against one" in Path("results/report.html").read_text()
