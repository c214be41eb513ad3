"""Choices among candidates, and ordered pairs. The questions are model-labelled, and mean nothing."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.stats.intervals import SharedQuestions
from tests.support import toys

pytestmark = pytest.mark.usefixtures("no_report")

ROWS = [("cat", "dog", "tea", "owl"), ("owl", "mouse", "cold", "old"), ("tea", "cold", "cat", "dog, old")]
PAIRS = [(row[0], text, float(not at)) for row in ROWS for at, text in enumerate(row[1:])]
PLANE = {"a": [1, 0], "b": [2, 1], "c": [0, 1], "d": [4, 2], "e": [-1, 0]}


def saved(frame, kind):
    getattr(frame, f"write_{kind}")(name := f"mine.{kind}")
    return name


def read(name, **options):
    return icds_core.load_dataset({"name": name, **options}).select("text_a", "text_b", "gold").rows()


def right(rows):
    return [text for _, text, gold in rows if gold]


def accuracy(rows, header=("anchor", "positive", "negative_1", "negative_2"), options=None, **settings):
    toys.write_vectors("plane.txt", PLANE)
    toys.write_pairs("mine.tsv", rows, header)
    (row,) = toys.pooled({"name": "mine.tsv", **(options or {})}, "accuracy", **{"embedder": "plane.txt", **settings})
    return row["value"], row["n"]


@pytest.mark.parametrize("kind", ["csv", "json", "ndjson", "parquet"])
def test_every_layout_gives_the_same_questions(kind):
    wide = pl.DataFrame(ROWS, ["Anchor", "Positive", "Negative 1", "Negative 2"], orient="row")
    assert read(saved(wide, kind)) == PAIRS
    named = {"anchor": "x", "positive": "y", "negative": ["z", 4]}
    assert read(saved(pl.DataFrame(ROWS, [*"xyzw"], orient="row"), kind), columns=named) == PAIRS
    cell = repr if kind == "csv" else list  # as pandas writes a list
    listed = [{"query": a, "pos": cell([b]), "neg": cell(wrong)} for a, b, *wrong in ROWS]
    assert read(saved(pl.DataFrame(listed), kind)) == PAIRS
    for answers in ([0, 1, 2], [1, 2, 3], "ABC", [row[1] for row in ROWS]):
        options = [cell([*wrong[:at], right, *wrong[at:]]) for at, (_, right, *wrong) in enumerate(ROWS)]
        picked = pl.DataFrame({"input": [row[0] for row in ROWS], "options": options, "label": list(answers)})
        found = read(saved(picked, kind))
        assert sorted(found) == sorted(PAIRS) and [gold for *_, gold in found[::4]] == [1, 1, 1]  # in the file's order


def test_answers_that_may_count_from_either_end_are_not_guessed():
    Path("mine.json").write_text(json.dumps([{"input": "a", "sentences": [*"bcd"], "label": 2}]))
    with pytest.raises(IcdsError, match="`answers: from-0` or `answers: from-1`"):
        read("mine.json")
    assert [right(read("mine.json", answers=form)) for form in ("from-0", "from-1")] == [["d"], ["c"]]


def test_one_form_of_answer_holds_for_a_whole_file_and_columns_count_by_their_names():
    Path("mine.csv").write_text("question,option_1,option_2,answer\nfruit,pear,owl,pear\nlegs,2,many,2\n")
    assert right(read("mine.csv")) == ["pear", "2"]
    options = {f"option_{number}": f"c{number}" for number in range(1, 11)}
    Path("mine.jsonl").write_text(json.dumps({"input": "a", "answer": "B", **options}, sort_keys=True))
    assert right(read("mine.jsonl")) == ["c2"]


def test_lists_as_python_prints_them_and_prose_in_brackets():
    for cell in ("('b', \"c's\")", "[np.str_('b'), np.str_(\"c's\")]", "['b'\n \"c's\"]"):
        frame = pl.DataFrame({"anchor": "a", "positive": "[he said 'no']", "negative": cell})
        assert [text for _, text, _ in read(saved(frame, "csv"))] == ["[he said 'no']", "b", "c's"]


def test_a_header_of_unusual_names_and_a_label_that_plays_no_part_are_pointed_out(caplog):
    Path("mine.csv").write_text("specific,general\npoodle,dog\nowl,bird\n")
    with pytest.raises(IcdsError, match=r"line 1 may hold the columns' names.*`header: true` or `header: false`"):
        read("mine.csv", task="direction")
    assert len(read("mine.csv", task="direction", header=False)) == 6
    assert right(read("mine.csv", task="direction", header=True)) == ["dog", "bird"]
    Path("mine.csv").write_text("premise,hypothesis,label\npoodle,dog,1\nbird,owl,0\n")
    read("mine.csv", task="direction")
    assert "column 'label' plays no part" in caplog.text


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("anchor,positive,negative\na,b,c\na,,c\n", {}, "line 3 has no `positive`"),
        ("anchor,positive,negative\na,b,c,d\n", {}, "line 2 has 4 fields"),
        ("anchor,option_1,option_2,answer\na,b,c,0\na,b,c,7\n", {}, "line 3: the answer '7' is none of its 2"),
        ("x,y,z\na,b,c\n", {"columns": {"anchor": "x", "positive": "y", "negative": "w"}}, "Unknown column 'w'"),
        ("x,y,z\na,b,c\n", {"columns": {"anchor": "x", "positive": "y"}}, "cannot be told apart"),
        ("x,y,z\na,b,c\n", {"columns": {"anchor": 1, "positive": 2, "negative": 2}}, "two roles"),
        ("x,y,z\na,b,c\n", {"columns": {"anchor": 1, "gold": 2}}, "has no column `gold`"),
        ("x,y,z\na,b,c\n", {"columns": {"anchor": 1, "positive": 2, "negative": [3, 9]}}, "no column 9"),
        ("anchor,positive,negative\na,b,c\nanchor,positive,negative\n", {}, "line 3 repeats the header"),
        ("anchor,positive,negative\na,b,\"['c', nan]\"\n", {}, "holds more than plain texts"),
        ("anchor,positive,negative\na,b,['C:\\users']\n", {}, "holds more than plain texts"),
        ("anchor,positive,negative\na,b,c\n", {}, "1 question, which is too few"),
        ("premise,hypothesis\na,b\nb,c\n", {}, "task: direction"),
    ],
)
def test_a_fault_is_named(text, options, message):
    Path("mine.csv").write_text(text)
    with pytest.raises(IcdsError, match=message):
        read("mine.csv", **options)


def test_rated_pairs_with_such_names_stay_rated_pairs():
    for header in (("anchor", "positive", "score"), ("input", "options", "label"), ("question", "sentence", "label")):
        toys.write_pairs("mine.tsv", toys.PAIRS, header)
        assert read("mine.tsv") == toys.PAIRS


def test_a_tie_among_k_earns_one_in_k_wherever_the_right_one_stands():
    assert accuracy(["abce", "acbe", "abde", "adbc"]) == ((1 + 0 + 1 / 2 + 1 / 2) / 4, 4)
    header = ("anchor", "option_1", "option_2", "option_3", "answer")
    assert accuracy([("a", "b", "d", "b b", 3)], header, composition="sum") == (pytest.approx(1 / 3), 1)


def test_a_question_that_loses_a_candidate_is_dropped_whole():
    rows = ["abce", "acbe", ("a", "c", "unknown", "e")]
    assert accuracy(rows) == (1.5 / 3, 3)
    assert accuracy(rows, embedder={"name": "plane.txt", "empty_texts": "drop"}) == (0.5, 2)


def test_a_direction_needs_a_similarity_that_sees_it():
    Path("mine.py").write_text("def holds(a, b): return a @ b / (b @ b)")
    settings = {"rows": ["da", "ba", "db", "cd"], "header": ("premise", "hypothesis"), "options": {"task": "direction"}}
    assert accuracy(**settings, similarity="mine.py:holds") == (0.75, 4)
    assert accuracy(**settings) == (0.75, 4)  # by `inclusion`
    assert accuracy(**settings, similarity="cosine") == (0.5, 4)


def test_accuracy_has_the_binomial_interval_and_is_compared_by_questions(cli):
    toys.write_vectors("words.txt", {f"w{at}": np.random.RandomState(at).normal(size=3) for at in range(1200)})
    toys.write_pairs(
        "mine.tsv", np.reshape([f"w{at}" for at in range(1200)], (-1, 3)), ("anchor", "positive", "negative")
    )
    row, _ = toys.pooled("mine.tsv", "accuracy", embedder=["words.txt", "overlap"], out="results")
    half = 1.96 * np.sqrt(row["value"] * (1 - row["value"]) / 400)
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((row["value"] - half, row["value"] + half), abs=0.006)
    (test,) = json.loads(cli("compare", "words.txt", "overlap", "--format", "json", "--resamples", 1000))
    assert (test["n"], test["unit"], test["value_b"], test["test"]) == (400, "questions", 0.5, "bootstrap")


def test_questions_that_share_any_text_are_linked_whole():
    random = np.random.RandomState(0)
    texts, influence = random.randint(60, size=(30, 3)), random.normal(size=30)
    pairs = np.array([(row[0], other) for row in texts for other in row[1:]])
    linked = np.array([[bool({*a} & {*b}) for b in texts] for a in texts]) & ~np.eye(30, dtype=bool)
    found = SharedQuestions(pairs, np.repeat(np.arange(30), 2))._across_units(np.repeat(influence / 2, 2)[None]).item()
    assert found == pytest.approx(influence @ linked @ influence)


@pytest.mark.parametrize("similarity", ["cosine", "dot", "euclidean", "icm"])
def test_rounding_does_not_tell_two_orders_of_the_same_words_apart(similarity):
    random = np.random.RandomState(0)
    toys.write_vectors("wide.txt", {word: random.normal(size=50) for word in toys.WORDS})
    texts = [random.permutation(toys.WORDS[:-1])[:9] for _ in range(120)]
    rows = [
        (" ".join(a[:4]), " ".join(b), " ".join(random.permutation(b)))
        for a, b in zip(texts[::2], texts[1::2], strict=True)
    ]
    settings = {"embedder": "wide.txt", "composition": ["sum", "mean"], "similarity": similarity}
    toys.write_pairs("choice.tsv", rows, ("anchor", "positive", "negative"))
    toys.write_pairs("same.tsv", [(b, other, int(other == b)) for _, b, c in rows for other in (b, c)])
    scores = icds_core.score(["choice.tsv", "same.tsv"], **settings)
    assert scores["value"].to_list() == [0.5] * 4


def test_unusual_names_above_sentences_and_a_column_of_ids_are_no_question():
    Path("file").write_text("key,caption,same,foil\n" + "".join(f"q{n},A cat.,A kitten.,A car.\n" for n in range(2)))
    items = icds_core.load_dataset({"name": "file", "task": "choice"})
    assert items.select("text_a", "text_b").rows() == [("A cat.", "A kitten."), ("A cat.", "A car.")] * 2


@pytest.mark.parametrize(("task", "names"), [("direction", "text_a,text_b"), ("choice", "anchor,positive,negative")])
def test_the_usual_names_above_single_words_leave_no_doubt(task, names):
    rows = [",".join(word + end for end in "xyz"[: names.count(",") + 1]) for word in ("cat", "owl")]
    Path("file").write_text("\n".join([names, *rows]))
    assert icds_core.load_dataset({"name": "file", "task": task})["text_a"].gather([0, 2]).to_list() == ["catx", "owlx"]
