"""The plug-ins that get a batch, and those for transforms, parsers and metrics."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import icds_core
from icds_core import Encoder, IcdsError
from icds_core.stats import metric
from tests.support import toys
from tests.support.commands import table
from tests.support.manual import plugin_examples

V = toys.VECTORS
SHOW = """
import json
def show(batch):
    names = ("words", "lemmas", "pos", "heads", "relations", "known", "text", "offsets")
    with open("seen.json", "w") as file:
        json.dump({name: getattr(batch, name).tolist() for name in names}, file)
    return batch.sum(batch.vectors)
"""
PASSIVE = """
1 A a DET _ _ 2 det _ _
2 mouse mouse NOUN _ _ 4 nsubj:pass _ _
3 was be AUX _ _ 4 aux:pass _ _
4 chased chase VERB _ _ 0 root _ _
5 by by ADP _ _ 7 case _ _
6 the the DET _ _ 7 det _ _
7 cat cat NOUN _ _ 4 obl:agent _ _
"""


@pytest.fixture(autouse=True)
def _files(toy):
    Path("mine.py").write_text("\n\n".join([*plugin_examples(), SHOW]))


def test_a_batch_has_the_same_labels_under_any_parser(spacy_model):
    Path("trees.conllu").write_text(PASSIVE.lstrip().replace(" ", "\t"))
    for parser in ("spacy", "trees.conllu"):
        Encoder(embedder="vectors.txt", parser=parser, composition="mine.py:show").encode(
            ["", "A mouse was chased by the cat"]
        )
        seen = json.loads(Path("seen.json").read_text())
        assert seen["relations"] == ["det", "obj", "aux", "root", "case", "det", "nsubj"]
        assert seen["lemmas"] == ["a", "mouse", "be", "chase", "by", "the", "cat"]
        assert [seen["heads"][word] for word in (0, 1, 3, 6)] == [1, 3, -1, 3]
        assert (seen["words"][0], seen["pos"][3], seen["text"], seen["offsets"]) == ("A", "VERB", [1] * 7, [0, 0, 7])
        assert seen["known"] == [True, True, False, True, False, True, True]


def test_the_manuals_composition_tells_a_subject_from_an_object(spacy_model):
    encoder = Encoder(
        embedder="vectors.txt", parser="spacy", composition={"name": "mine.py:by_role", "arguments": {"subject": 3}}
    )
    one, other = encoder.encode(["The cat chased a dog.", "The dog chased a cat."])
    assert one[:6] == pytest.approx(other[:6])
    assert (one[6:], other[6:]) == (
        pytest.approx(3 * V["cat"] - V["dog"], abs=1e-5),
        pytest.approx(3 * V["dog"] - V["cat"], abs=1e-5),
    )


def test_a_word_in_pieces_reaches_a_batch_as_their_mean(tiny_models):
    Path("plain.py").write_text("def total(batch): return batch.sum(batch.vectors)")
    ours = Encoder(embedder=tiny_models["bert"], parser="rules-1", composition="plain.py:total").encode(
        "The zebra is old"
    )
    means = icds_core.compose(
        "The zebra is old", embedder={"name": tiny_models["bert"], "words": "mean"}, composition="sum"
    )
    assert ours == pytest.approx(means, abs=1e-5)


def test_transforms_and_a_parser_do_what_they_say():
    Path("words.txt").write_text("cat\ndog\nowl\n")
    median = np.median([V["cat"], V["dog"], V["owl"]], axis=0)
    for transform, expected in {"signs": np.sign(V["tea"]), "LessMedian": V["tea"] - median}.items():
        setting = {"name": f"mine.py:{transform}"} | ({"fit_on": "words.txt"} if transform != "signs" else {})
        assert icds_core.compose("tea", embedder="vectors.txt", transform=setting) == pytest.approx(expected, abs=1e-6)
    chained = icds_core.compose("the old cat", embedder="vectors.txt", parser="mine.py:chain", structure="dependency")
    assert chained == pytest.approx(icds_core.compose(["the", ["old", "cat"]], embedder="vectors.txt"))


@pytest.mark.parametrize(
    ("axis", "code"),
    [
        ("transform", "def f(vectors): return vectors + {}"),
        (
            "transform",
            "class f:\n def fit(self, vectors, weights): return dict(k={})\n def __call__(self, v, k): return v + k",
        ),
        ("composition", "def f(batch): return batch.sum(batch.vectors) + {}"),
        (
            "parser",
            "def f(texts): return [[[dict(form=w, head=n) for n, w in enumerate(t.split()[:{}])]] for t in texts]",
        ),
        ("metric", "def f(gold, predictions): return {}"),
    ],
)
def test_an_edit_gives_a_new_score(axis, code):
    found = []
    for number in (2, 3):
        Path("edited.py").write_text(code.format(number))
        scores = icds_core.score("pairs.tsv", **{"embedder": "vectors.txt", "parser": "rules-1", axis: "edited.py:f"})
        found.append(scores["value"].to_list())
    assert found[0] != found[1]


@pytest.mark.parametrize(
    ("axis", "code", "message"),
    [
        ("composition", "def f(batch): return batch.vectors", "a row for each of"),
        ("composition", "def f(batch): return batch.sum(batch.vectors) * float('nan')", "NaN or infinity for"),
        ("composition", "def f(batch): return batch.relations", "the parser gives none"),
        ("composition", "def f(batch): return batch.nothing", r"failed at bad.py, line 1"),
        ("composition", "def f(batch): return batch.sum(batch.vectors - batch.vectors.mean(0))", "when it is alone"),
        ("composition", "def f(b): return b.sum(b.vectors)", "one parameter called `batch`"),
        ("transform", "def f(vectors): return vectors - vectors.mean(0)", "when it is alone"),
        ("transform", "def f(vectors): return vectors[1:]", "a row for each of"),
        (
            "transform",
            "class f:\n def fit(self, v, w): self.m = 1\n def __call__(self, v): return v",
            "must return a dictionary",
        ),
        ("parser", "def f(texts): return []", "a list of sentences for each text"),
        ("parser", "def f(texts): return [[t.split()] for t in texts]", "a list of mappings"),
        ("parser", "def f(texts): return [[[dict(form=w, head=0) for w in t.split()]] for t in texts]", "roots"),
        ("parser", "def f(texts): return [[[dict(form='zzz', head=0)]] for t in texts]", "do not spell the text"),
        ("metric", "def f(gold, predictions): return gold", "one number"),
    ],
)
def test_a_faulty_plug_in_gets_a_message(axis, code, message):
    Path("bad.py").write_text(code)
    with pytest.raises(IcdsError, match=message):
        icds_core.score("pairs.tsv", **{"embedder": "vectors.txt", "parser": "rules-1", axis: "bad.py:f"})


def write_shared_pairs(name, seed):
    random = np.random.RandomState(seed)
    texts = [" ".join(random.choice(toys.WORDS, 3)) for _ in range(40)]
    toys.write_pairs(name, [(*random.choice(texts, 2, replace=False), random.rand()) for _ in range(150)])


def test_a_metric_has_an_interval_and_a_test_like_ours(cli, monkeypatch):
    write_shared_pairs("shared.tsv", 0)
    Path("r.py").write_text(
        "import numpy as np\ndef r(gold, predictions): return 100 * np.corrcoef(gold, predictions)[0, 1]"
    )
    settings = {"embedder": "vectors.txt", "composition": ["max", "inf"], "metric": ["r.py:r", "mine.py:kendall"]}
    rows = {row["metric"]: row for row in icds_core.score("shared.tsv", **settings, out="results").to_dicts()}
    predictions = table("predictions").filter(config_id=rows["pearson"]["config_id"])
    assert rows["mine.py:kendall"]["value"] == pytest.approx(stats.kendalltau(*predictions["gold", "prediction"])[0])
    for column in ("value", "ci_low", "ci_high"):
        assert rows["r.py:r"][column] == pytest.approx(100 * rows["pearson"][column], abs=0.3)
    assert "for shared texts" in rows["r.py:r"]["note"]
    compare = ("compare", "composition=max", "composition=inf", "--resamples", 1000, "--format", "json", "--metric")
    (ours,), (theirs,) = (json.loads(cli(*compare, metric)) for metric in ("pearson", "r.py:r"))
    assert theirs["p"] == pytest.approx(ours["p"], abs=0.01)
    Path("r.py").write_text("def r(gold, predictions): return predictions.std()")
    with pytest.raises(IcdsError, match="has changed since"):
        cli(*compare, "r.py:r")
    monkeypatch.setattr(metric, "MOST_LEFT_OUT", 100)
    assert "that of Pearson's" in icds_core.score("shared.tsv", **settings).filter(metric="r.py:r")["note"][0]


def test_a_choice_may_go_by_a_metric_with_any_range(cli):
    write_shared_pairs("dev.tsv", 1)
    Path("big.py").write_text("def size(gold, predictions): return 10 + predictions.mean()")
    settings = {"embedder": "vectors.txt", "composition": ["sum", "max", "inf"], "metric": "big.py:size"}
    scores = icds_core.score(
        ["dev.tsv", "pairs.tsv"], **settings, choose_on="dev.tsv", choose_by="big.py:size", out="results"
    )
    assert set(scores.drop_nulls("selection")["composition"]) == {"max"}
    assert "big.py:size" in cli("results", "--metric", "big.py:size")
    cli("report")
    assert "big.py:size" in Path("results/report.html").read_text("utf-8")


def test_an_installed_package_names_its_plug_ins(monkeypatch):
    site, offers = Path("site-packages"), {"compositions": "product", "similarities": "overlap", "embedders": "Table"}
    offers |= {"transforms": "signs", "parsers": "chain", "metrics": "kendall"}
    (info := site / "lab-1.0.dist-info").mkdir(parents=True)
    (site / "lab_plugins.py").write_text(Path("mine.py").read_text())
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "".join(f"[icds.{axis}]\nlab = lab_plugins:{name}\n" for axis, name in offers.items())
    )
    monkeypatch.syspath_prepend(site.absolute())
    np.savez("vectors.npz", **V)

    def values(name_of):
        axes = {
            axis: name_of(group)
            for axis, group in zip(
                ("composition", "similarity", "embedder", "transform", "parser", "metric"), offers, strict=True
            )
        }
        axes["embedder"] = {"name": axes["embedder"], "arguments": {"file": "vectors.npz"}, "lowercase": True}
        return icds_core.score("pairs.tsv", **axes, structure="dependency")

    by_name, by_file = values(lambda _: "lab"), values(lambda axis: f"mine.py:{offers[axis]}")
    assert by_name["value"].drop_nulls().to_list() == by_file["value"].to_list()
    assert by_name.select("composition", "similarity", "transform", "parser", "metric").row(-1) == ("lab",) * 5
    with pytest.raises(IcdsError, match="Did you mean 'lab'"):
        Encoder(embedder="vectors.txt", transform="labb")


def test_the_manuals_commands_run(cli, spacy_model):
    np.savez("vectors.npz", **V)
    for line in "".join(plugin_examples("sh")).splitlines():
        line = line.replace("stsb-dev", "pairs.tsv").replace("minilm-static", "vectors.txt")
        assert "mine.py:" in cli(*shlex.split(line)[1:])
