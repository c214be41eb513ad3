"""A score shows what it rests on, wherever it is shown."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor
from icds_core.base.settings import as_list
from icds_core.base.text_table import TextTable
from icds_core.catalog.entries import load_catalog
from icds_core.evaluation.suite import make_suite
from icds_core.preferences.settings import PRESETS
from icds_core.reports.formats import as_markdown
from icds_core.reports.latex import as_latex
from icds_core.results.caveats import PARTLY_TUNED, TUNED
from icds_core.run import evaluate
from icds_core.systems.spec import PRESET_SYSTEMS, PRESETS_CHOSEN_ON
from tests.support import browser, toys
from tests.support.commands import CHECKOUT, table

KNOWN, OTHERS = [f"k{letter}" for letter in "abcdefgh"], [f"u{letter}" for letter in "abcdefgh"]
BOTH = ["full.txt", "thin.txt"]
THIN = "(25% known)"


def write_set(name, seed, unknown=3, subset=None):
    """Texts of one known word and some others. The gold is the cosine of the known words, so `thin.txt` scores 1."""
    random, rows = np.random.default_rng(seed), []
    vectors = dict(zip(KNOWN + OTHERS, np.random.default_rng(0).normal(size=(16, 4)), strict=True))
    toys.write_vectors("full.txt", vectors)
    toys.write_vectors("thin.txt", {word: vectors[word] for word in KNOWN})
    for at in range(60):
        a, b = random.choice(KNOWN, 2)
        gold = vectors[a] @ vectors[b] / np.linalg.norm(vectors[a]) / np.linalg.norm(vectors[b])
        count = unknown if subset is None or at < 10 else 0
        texts = [
            " ".join([word, *random.choice(OTHERS, count), *[word] * (3 - count if count else 3 + at)])
            for word in (a, b)
        ]
        rows.append((*texts, round(gold, 4), "rare" if count and subset else "usual"))
    toys.write_pairs(name, rows, ("text_a", "text_b", "gold", "subset"))


def run(**settings):
    suite = make_suite("mine", {"embedders": BOTH, "compositions": "sum", "language": "en"} | settings)
    return evaluate(suite, load_catalog(), Executor(), out=Path("results"), report=False)


def flat(text):
    return " ".join(text.split())


@pytest.fixture
def thin():
    write_set("test.tsv", 1)
    write_set("dev.tsv", 2)
    write_set("easy.tsv", 3, unknown=0)


def test_a_thin_score_has_its_share_beside_it_and_is_not_the_best(thin, cli):
    said = flat(
        cli(
            "score",
            "test.tsv",
            "--embedder",
            "full.txt",
            "--embedder",
            "thin.txt",
            "--composition",
            "sum",
            "--out",
            "results",
        )
    )
    full, few = (table("scores").filter(subset="all", metric="pearson", embedder=name) for name in BOTH)
    assert few["value"][0] == pytest.approx(1) and full["value"][0] < 0.9
    assert "full.txt scores Pearson" in said and "thin.txt is left aside" in said and f"1.0000 {THIN}" in said
    assert few["note"][0].startswith("the embedder knows 25% of the tokens") and "knows" not in full["note"][0]
    assert f"1.0000 {THIN}" in flat(cli("results"))
    markdown, latex = (cli("results", "--format", form) for form in ("markdown", "latex"))
    assert f"| 1.000 {THIN}" in markdown and f"**{full['value'][0]:.3f}**" in markdown and markdown.count("**") == 2
    assert r"(25\% known)" in latex and r"\textbf{1.000}" not in latex and "†" not in markdown
    assert json.loads(cli("results", "--format", "json"))[0]["embedder"] == "full.txt"
    (row,) = json.loads(cli("results", "--pivot", "embedder", "--format", "json"))
    assert row["thin.txt caveat"] == "25% known"
    (row,) = json.loads(cli("results", "--best-per", "composition", "--format", "json"))
    assert row["embedder"] == "full.txt"
    compared = cli("compare", *BOTH, "--format", "markdown")
    assert f"1.0000 {THIN}" in compared and "B is higher" in compared
    assert json.loads(cli("compare", *BOTH, "--format", "json"))[0]["caveat_b"] == "25% known"


def test_half_is_enough():
    write_set("test.tsv", 1, unknown=2)
    (answer,) = run(datasets="test.tsv").answers
    assert answer.best["embedder"] == "thin.txt"


def test_words_that_are_filtered_out_do_not_pass_for_known(thin):
    Path("stop.txt").write_text("\n".join(KNOWN[:4]))
    scores = icds_core.score("test.tsv", embedder={"name": "thin.txt", "stopwords": "stop.txt"}, language="en")
    row = scores.row(0, named=True)
    read = row["n_tokens"] - row["n_filtered_tokens"]
    assert row["n_filtered_tokens"] and f"knows {100 * (read - row['n_unknown_tokens']) // read}% of" in row["note"]


def test_where_every_system_is_thin_none_is_the_best(thin, cli):
    outcome = run(
        datasets="test.tsv", embedders="thin.txt", compositions=["sum", "max"], similarities=["cosine", "dot"]
    )
    ((board,), _) = outcome.leaderboards(top=None, subsets=False)
    assert board.lead[0].startswith("No system is named the best") and outcome.answers[0].best is None
    assert as_markdown(board, section=True).count(f" {THIN} |") == len(board.rows)  # as the dashboard has it
    assert "**" not in cli("results", "--format", "markdown")
    cli("report")
    assert "No system is named the best" in Path("results/report.html").read_text()


@pytest.mark.parametrize("empty_texts", ["zero", "drop"])
def test_most_pairs_empty(empty_texts):
    write_set("unused.tsv", 1)
    rows = [(" ".join(KNOWN[: 2 + at % 6]), OTHERS[at % 8] if at < 24 else KNOWN[at % 7], at % 5) for at in range(40)]
    toys.write_pairs("test.tsv", rows)
    (answer,) = run(datasets="test.tsv", embedders={"name": "thin.txt", "empty_texts": empty_texts}).answers
    assert answer.best is None and "(60% of the pairs have an empty text" in answer.sentences()[0]


def test_a_mean_has_the_share_of_its_worst_part(thin, cli):
    write_set("parts.tsv", 4, subset=True)
    scores = run(datasets=[{"name": "mean", "of": ["easy.tsv", "parts.tsv"]}]).scores
    marked = scores.filter(pl.col("note").str.contains("knows 25%"))
    assert set(marked["embedder", "dataset"].rows()) == {("thin.txt", "parts.tsv")}
    assert set(marked.filter(pl.col("metric").str.starts_with("pearson"))["subset", "metric"].rows()) == {
        ("rare", "pearson"),
        ("all", "pearson_fisher_mean"),
    }
    write_set("test.tsv", 1)
    outcome = run(datasets=[{"name": "mean", "of": ["easy.tsv", "test.tsv"], "label": "two"}])
    mean = outcome.scores.filter(dataset="two", embedder="thin.txt").row(0, named=True)
    assert 2 * mean["n_unknown_tokens"] < mean["n_tokens"] and "knows 25%" in mean["note"]
    query = ("--dataset", "easy.tsv", "--dataset", "test.tsv", "--metric", "pearson", "--average", "--format", "json")
    toys.write_vectors("other.txt", {word: np.random.default_rng(at).normal(size=4) for at, word in enumerate(KNOWN)})
    run(datasets=["easy.tsv", "test.tsv"], embedders="other.txt")
    rows = json.loads(cli("results", "--pivot", "dataset", "--embedder", "other.txt", *query))
    assert [(row["Fisher mean caveat"], "easy.tsv caveat" in row) for row in rows] == [("25% known", False)]


def test_a_thin_system_is_never_chosen(thin, cli, caplog):
    study = {"name": "s", "choose_on": "dev.tsv", "datasets": "test.tsv", "against": {"embedders": "thin.txt"}}
    outcome = run(studies=[study])
    assert outcome.scores.drop_nulls("selection")["embedder"].unique().to_list() == ["full.txt"]
    shown = cli("results", "--study", "s", "--format", "markdown")
    assert "1 configuration could not be chosen" in shown and f"1.000 {THIN}" in shown
    assert {row["embedder"] for row in json.loads(cli("results", "--choose-on", "dev.tsv", "--format", "json"))} == {
        "full.txt"
    }
    with pytest.raises(IcdsError, match="knows 25% of the tokens"):
        cli("results", "--choose-on", "dev.tsv", "--embedder", "thin.txt")
    alone = run(datasets=["dev.tsv", "test.tsv"], embedders="thin.txt", choose_on="dev.tsv")
    assert not alone.scores["selection"].count() and "No configuration is chosen" in caplog.text


def test_the_report_shows_the_share_and_saves_clean_latex(thin, program):
    embedders = ["full.txt", {"name": "thin.txt", "label": "--thin\x1b[31m\x07"}]
    icds_core.score("test.tsv", embedder=embedders, composition="sum", language="en", out="results")
    with browser.opened(program("chromium"), "results/report.html") as page:
        assert [flat(each) for each in page.locator("#board tbody .main").all_inner_texts()][1] == "1.0000 25% known"
        latex = browser.saved(page, page.locator("#leaderboard .saving button", has_text="LaTeX")).decode()
        assert r"1.0000 (25\% known)" in latex and "-{}-thin" in latex and latex.replace("\n", "").isprintable()
        for box in range(2):
            page.locator("#board input").nth(box).check()
        assert THIN in page.inner_text("#pair") and "B is higher, but rests on too little" in page.inner_text("#pair")


def test_no_control_character_reaches_markdown_or_latex():
    odd = "a\x1b[31m\x00\u202eb"
    shown = TextTable(odd, [odd], [[odd]], [odd], lead=[odd])
    for text in (as_markdown(shown), as_markdown(shown, section=True), as_latex(shown, "tab:x")):
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("options", [{"ordered": True}, {"task": "direction", "header": True}])
@pytest.mark.parametrize(
    ("embedder", "similarity", "is_blind"),
    [("unit.txt", "inclusion", True), ("full.txt", "inclusion", False), ("full.txt", "cosine", True)],
)
def test_no_direction_can_be_seen(cli, options, embedder, similarity, is_blind):
    write_set("unused.tsv", 1)
    vectors = np.random.default_rng(0).normal(size=(8, 4))
    toys.write_vectors(
        "unit.txt", dict(zip(KNOWN, (vectors / np.linalg.norm(vectors, axis=1)[:, None]).round(4), strict=True))
    )
    pairs = [(a, b, at % 5) for at, (a, b) in enumerate((a, b) for a in KNOWN for b in KNOWN if a < b)]
    toys.write_pairs("plain.tsv", pairs)
    columns = ("text_a", "text_b", "gold")[: 2 if "task" in options else 3]
    toys.write_pairs("order.tsv", [row[: len(columns)] for row in pairs], columns)
    datasets = [{"name": "order.tsv", "label": "order", **options}, "plain.tsv"]
    scores = run(datasets=datasets, embedders=embedder, similarities=similarity).scores
    noted = scores.filter(pl.col("note").str.contains("no direction can be seen"))
    assert set(noted["dataset"]) == ({"order"} if is_blind else set())
    rows = cli("results", "--pivot", "dataset", "--format", "markdown").split("\n\n")[1].splitlines()[2:]
    assert len(rows) == 1 and rows[0].count("(no direction)") == is_blind


def test_a_table_is_suggested_only_if_it_has_a_score(thin, capsys):
    from flows.cli.summary import print_outcome

    for dataset, is_suggested in (("easy.tsv", False), ("test.tsv", True)):
        columns = [{"title": "T", "dataset": "test.tsv"}]
        outcome = run(datasets=dataset, table={"title": "Mine", "columns": columns})
        print_outcome(outcome, Path("results"), top=None, subsets=False)
        assert ("--table mine" in capsys.readouterr().out) == is_suggested


@pytest.mark.parametrize("test", ["both", "bootstrap", "williams"])
def test_williams_t_stands_beside_the_calibrated_marks(cli, test):
    write_set("test.tsv", 1, unknown=1)
    outcome = run(datasets="test.tsv", test=test)
    ((board, _), legend), t = outcome.leaderboards(top=None, subsets=False), None
    t = json.loads(cli("compare", "thin.txt", "full.txt", "--test", "williams", "--format", "json"))[0]["t"]
    assert ("paired bootstrap" in " ".join(legend)) == (test != "williams")
    assert (f"{t:.2f}" in board.rows[1]) == ("the 2022 article's test" in " ".join(legend)) == (test == "both")
    assert (f"(t = {t:.2f})" in cli("results", "--test", test, "--format", "markdown")) == (test == "both")


def test_a_published_figure_is_never_set_beside_a_control(thin):
    from icds_core.reports.overview import reproduce

    published = [{"source": "S", "published": 0.5, "where": {"dataset": "test.tsv", "metric": "pearson"}}]
    outcome = run(
        datasets="test.tsv",
        embedders="thin.txt",
        controls=["overlap", "shuffled"],
        compositions="inf",
        published=published,
    )
    (found,) = reproduce(outcome.plan.suite.settings.published, outcome.scores)
    assert (found.best["embedder_label"], found.candidates) == ("thin.txt", 1)


def test_a_lone_rater_has_no_agreement(thin):
    rows = [("r1", a, b, at % 7) for at, (a, b) in enumerate((a, b) for a in KNOWN for b in OTHERS)]
    toys.write_pairs("rated.tsv", rows, ("rater", "word1", "word2", "score"))
    ((board,), _) = run(datasets="rated.tsv", embedders="full.txt").leaderboards(top=None, subsets=False)
    assert any(note.startswith("The raters' agreement is not known: no rater") for note in board.notes)


def tuned(scores, *columns):
    return set(scores.filter("is_main", subset="all").drop_nulls("selection")[*columns, "selection"].rows())


@pytest.mark.usefixtures("mirror")
def test_a_set_on_which_the_defaults_were_chosen_says_so(cli):
    same = {"name": "explicit-2021", "label": "spelled", **PRESETS["explicit"]}
    others = ["explicit-2021", {"name": "explicit", "label": "changed", "fillers": 31}]
    settings = {"corpus": "wikipedia-sample-counts", "out": "results"}
    sets = [{"name": "ks2014", "label": "mine"}, "ml2010", "ml2008"]
    scores = icds_core.score(sets, embedder=["explicit", *others], **settings)
    assert tuned(scores, "dataset", "embedder") == {("mine", "explicit", TUNED), ("ml2010", "explicit", TUNED)}
    assert tuned(icds_core.score("ks2014", embedder=same, corpus=settings["corpus"]), "embedder") == {
        ("spelled", TUNED)
    }
    shown = cli("results", "--embedder", "explicit", "--pivot", "dataset", "--format", "markdown")
    assert shown.count(" (tuned here) |") == 5 and "| ml2010 adjectivenouns" in shown
    boards = json.loads(re.search('id="boards">(.*?)</script>', Path("results/report.html").read_text())[1])
    assert {each["dataset"] for each in boards if "tuned here" in each["caveat"]["labels"]} == {"mine", "ml2010"}
    (kinds,) = ({other["name"] for other in each["others"]} for each in boards if each["dataset"] == "ml2010")
    assert kinds == set(scores.filter(dataset="ml2010")["subset"]) - {"all"}


def test_a_preset_is_known_by_its_settings(thin, cli):
    """Any table will do, and a user's file stands in for the set."""
    datasets = [{"name": "test.tsv", "label": name} for name in ("a", "b")]
    whiten = {"name": "whiten", "weighted": True, "strength": 0.75, "alpha": 2.0, "p": "wordfreq", "fit_on": "wordfreq"}
    toys.write_vectors("words.txt", toys.VECTORS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PRESETS_CHOSEN_ON, "whitened", ("a",))
        named = run(datasets=datasets, embedders="words.txt", compositions=None, preset="whitened").scores
        transforms = [whiten, whiten | {"alpha": 1}]
        spelled = run(
            datasets=datasets, embedders="words.txt", transforms=transforms, compositions=["sum", "inf"]
        ).scores
    assert tuned(named, "dataset") == {("a", TUNED)}
    assert tuned(spelled, "dataset", "composition") == {("a", "sum", TUNED), ("a", "inf", TUNED)}
    assert spelled.drop_nulls("selection")["options"].str.contains('"alpha": 2').all()


def test_a_choice_and_a_tuning_do_not_displace_each_other(thin, monkeypatch):
    monkeypatch.setitem(PRESET_SYSTEMS, "mine", {"embedders": "full.txt", "compositions": "sum"})
    monkeypatch.setitem(PRESETS_CHOSEN_ON, "mine", ("test.tsv",))
    both = {"datasets": ["dev.tsv", "test.tsv"], "embedders": "full.txt"}
    run(**both, choose_on="dev.tsv")
    assert tuned(table("scores"), "composition") == {("sum", f"chosen on dev.tsv; {TUNED}")}
    run(**both, compositions="max", choose_on="dev.tsv")
    run(**both, similarities="dot")
    assert tuned(table("scores"), "composition") == {("sum", TUNED), ("max", "chosen on dev.tsv")}
    scores = run(datasets={"name": "mean", "of": ["dev.tsv", "test.tsv"], "label": "two"}, embedders="full.txt").scores
    assert tuned(scores, "dataset") == {("test.tsv", TUNED), ("two", PARTLY_TUNED)}


def test_the_presets_sets_are_those_of_their_studies():
    studies = {
        study["name"]: {each["name"] if isinstance(each, dict) else each for each in as_list(study["choose_on"])}
        | ({study["keep"]["dataset"]} if "keep" in study else set())
        for suite in ("beyond", "structure", "phrases")
        for study in yaml.safe_load((CHECKOUT / f"flows/suites/{suite}.yaml").read_text())["studies"]
    }
    names = {"whitened": "static vectors", "whitened-clean": "static vectors, for the seven sets"}
    assert {name: studies[names.get(name, name)] for name in PRESET_SYSTEMS} == {
        name: set(sets) for name, sets in PRESETS_CHOSEN_ON.items()
    }


def test_a_system_keeps_one_row_where_a_set_gives_it_inclusion(thin):
    columns = [{"title": name, "dataset": name} for name in ("easy.tsv", "order")]
    ordered = {"name": "test.tsv", "label": "order", "ordered": True}
    grids = [{"datasets": "easy.tsv"}, {"datasets": ordered, "similarities": "inclusion"}]
    shown = run(embedders="full.txt", grids=grids, table={"title": "T", "columns": columns}).findings[0]
    assert [[cell is not None for cell in row] for row in shown.rows] == [[True] * 3]
    assert "On order, `inclusion` stands in for the cosine." in shown.notes


def test_a_choice_that_cannot_leave_out_shared_pairs_is_refused(thin, cli):
    shared = Path("test.tsv").read_text().splitlines(keepends=True)[1:6]
    Path("dev.tsv").write_text(Path("dev.tsv").read_text() + "".join(shared))
    run(datasets=["dev.tsv", "test.tsv"], embedders="full.txt", compositions=["sum", "max"], predictions="none")
    with pytest.raises(IcdsError, match="cannot be left out of the choice, since its predictions were not kept"):
        cli("results", "--choose-on", "dev.tsv")


def test_a_study_sees_a_thin_part_of_a_mean(thin):
    mean = {"name": "mean", "of": ["easy.tsv", "dev.tsv"], "label": "two"}
    outcome = run(studies=[{"name": "s", "choose_on": mean, "datasets": "test.tsv"}])
    assert outcome.scores.filter(dataset="two").sort("value")["embedder"][-1] == "thin.txt"
    assert outcome.scores.drop_nulls("selection")["embedder"].unique().to_list() == ["full.txt"]


def test_each_way_of_looking_words_up_has_its_own_label(thin):
    ways = [{"name": "full.txt", "lowercase": a, "compounds": b} for a in ("auto", True) for b in ("auto", "cut")]
    scores = run(datasets="easy.tsv", embedders=ways).labelled_scores
    endings = ("", " compounds=cut", " compounds=auto lowercase=true", " lowercase=true")
    assert set(scores["embedder_label"]) == {f"full.txt{ending}" for ending in endings}
