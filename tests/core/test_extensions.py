"""What every entry of each registry must do, and that the manual's examples of new ones do it."""

import importlib.util
import json
import pickle
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import icds_core
from icds_core.algebra.compositions.base import ModelPooling, OfWordBatch, OfWords
from icds_core.algebra.compositions.registry import COMPOSITIONS
from icds_core.embedders.registry import EMBEDDERS
from icds_core.stats.metric import Metric, Observations
from icds_core.stats.metrics import METRICS
from icds_core.syntax.parsers.registry import PARSERS
from icds_core.transforms.base import Method
from icds_core.transforms.registry import TRANSFORMS
from tests.support import corpora, released, toys
from tests.support.commands import table
from tests.support.manual import code_blocks, plugin_examples

pytestmark = pytest.mark.usefixtures("no_report")

TEXTS = [pair[0] for pair in toys.PAIRS], [pair[1] for pair in toys.PAIRS]


@pytest.fixture(autouse=True)
def _files(toy):
    Path("words.txt").write_text("".join(f"{text}\n" for side in TEXTS for text in side))
    Path("counts.csv").write_text(released.COUNTS.replace("vole", "mouse").replace("see", "chase"))
    Path("mine.py").write_text("\n\n".join(plugin_examples()))
    Path("trees.txt").write_text("".join(f"(S {text.replace('.', ' .')})\n" for side in TEXTS for text in side))
    np.savez("vectors.npz", **toys.VECTORS)


def holds_the_contract(**settings):
    """It is scored, can travel to a worker, and once saved gives the same predictions, text by text."""
    settings = {"embedder": "vectors.txt", **settings}
    (config_id,) = icds_core.score("pairs.tsv", **settings, out="results")["config_id"].unique()
    predictions = table("predictions").filter(config_id=config_id)["prediction"].to_list()
    assert len(set(predictions)) > 1
    (encoder := icds_core.Encoder(**settings)).save("saved")
    assert pickle.loads(pickle.dumps(encoder._system)).recipe == encoder._system.recipe
    loaded = icds_core.Encoder.load("saved", trust_code=True)
    assert [loaded.similarity(*pair).item() for pair in zip(*TEXTS, strict=True)] == pytest.approx(
        predictions, abs=1e-5
    )
    return encoder._system


@pytest.mark.parametrize("kind", EMBEDDERS, ids=lambda kind: kind.__name__)
def test_embedders(kind, request):
    examples = {
        "control": lambda: {"embedder": "frequency"},
        "table": lambda: {"embedder": "vectors.txt"},
        "transformer": lambda: {"embedder": request.getfixturevalue("tiny_models")["bert"]},
        "plug-in": lambda: {"embedder": {"name": "mine.py:Table", "arguments": {"file": "vectors.npz"}}},
        "preference model": lambda: (
            request.getfixturevalue("spacy_model")
            and {"embedder": "explicit", "corpus": "counts.csv", "parser": "spacy"}
        ),
    }
    settings = examples[kind.kind]() if kind.kind in examples else {"embedder": next(iter(kind.names))}
    assert type(holds_the_contract(**settings).embedder.model) is kind


@pytest.mark.parametrize("kind", TRANSFORMS, ids=lambda kind: kind.name)
def test_transforms(kind):
    options = {
        key: value for key, value in {"fit_on": "words.txt", "components": 2}.items() if key in kind.model_fields
    }
    assert type(holds_the_contract(transform={"name": kind.name, **options}).recipe.transform.method) is kind
    assert table("predictions")["prediction"].to_list() != pytest.approx(
        icds_core.Encoder(embedder="vectors.txt", composition=kind.composition).similarity_pairwise(*TEXTS), abs=1e-3
    )


@pytest.mark.parametrize("kind", PARSERS, ids=lambda kind: kind.kind)
def test_parsers(kind, request):
    settings = {"parser": {"file": "trees.txt", "plug-in": "mine.py:chain"}.get(kind.kind, kind.kind)}
    if kind.kind == "spacy":
        request.getfixturevalue("spacy_model")
    if kind.kind == "stanza":
        settings = {"parser": {"name": "stanza", "model": request.getfixturevalue("stanza_models")}}
    source = holds_the_contract(**settings).recipe.parser
    empty, sentences = source.open().parse(["", TEXTS[0][0]])
    assert (type(source), empty) == (kind, [])
    words = [TEXTS[0][0][slice(*span)] for each in sentences for span in each.spans]
    assert "".join(words).replace(" ", "") == TEXTS[0][0].replace(" ", "")


@pytest.mark.parametrize(
    "name", [name for name, each in COMPOSITIONS.items() if not (each.needs_preferences or each.needs_roles)]
)
@pytest.mark.outside
def test_compositions(name, request):
    settings = {"composition": name}
    if isinstance(COMPOSITIONS[name], ModelPooling):
        settings["embedder"] = request.getfixturevalue("tiny_models")["dense"]
    if isinstance(COMPOSITIONS[name], OfWords):
        settings["parser"] = request.getfixturevalue("spacy_model") and "spacy"
    if COMPOSITIONS[name].needs_corpus:
        clause = "old/old/ADJ/2/amod cat/cat/NOUN/3/nsubj chased/chased/VERB/0/root {0}/{0}/NOUN/3/obj"
        Path("text.conllu").write_text(corpora.conllu(*map(clause.format, ["mouse", "dog", "owl"] * 5)))
        settings["corpus"] = str(corpora.build("text.conllu").out)
    assert holds_the_contract(**settings).recipe.composition.name == name


@pytest.mark.parametrize("name", METRICS)
def test_metrics(name):
    metric, random = METRICS[name], np.random.default_rng(0)
    gold, units = np.tile([0.0, 1.0], 60), np.arange(120) // 2
    rows = Observations(gold, gold + random.normal(size=120), units, 60)
    for part in metric.parts or [metric]:
        assert part.why_undefined(rows) is None
        assert (
            part.value(replace(rows, predictions=gold))
            > part.value(rows)
            > part.value(replace(rows, predictions=-gold))
        )
        assert part.influence(rows).sum() == pytest.approx(0, abs=1e-9)
        resampled = part.resampled(rows, 200)
        assert resampled.min() < part.value(rows) < resampled.max()
        assert part.resampled(rows, range(70, 200)) == pytest.approx(resampled[70:])  # as workers share them
    assert name in icds_core.score("pairs.tsv", embedder="vectors.txt", metric=name)["metric"]


@pytest.mark.parametrize("name", ["pearson", "spearman", "roc_auc"])
def test_a_value_alone_gives_the_resamples_and_influences_that_the_formulas_do(name):
    metric, random = METRICS[name], np.random.default_rng(0)
    gold = random.integers(2 if name == "roc_auc" else 50, size=300).astype(float)
    rows = Observations(gold, gold + random.normal(0, gold.std(), 300), random.integers(100, size=300), 100)
    assert Metric.resampled(metric, rows, 20) == pytest.approx(metric.resampled(rows, 20))
    assert Metric.influence(metric, rows) == pytest.approx(metric.influence(rows), rel=0.1, abs=1e-4)


def test_the_manuals_extensions_need_only_their_registry_lines(monkeypatch, spacy_model, request):
    Path("added.py").write_text("\n\n".join(code_blocks("extending.md")))
    spec = importlib.util.spec_from_file_location("added", Path("added.py").absolute())
    monkeypatch.setitem(sys.modules, "added", added := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(added)
    for registry, kind in ((EMBEDDERS, added.Letters), (TRANSFORMS, added.Power), (PARSERS, added.Chain)):
        registry.insert(0, kind)
        request.addfinalizer(lambda registry=registry: registry.pop(0))
    monkeypatch.setitem(COMPOSITIONS, "nouns", added.Nouns("nouns"))
    monkeypatch.setitem(METRICS, "kendall", added.Kendall())
    test_embedders(added.Letters, request)
    test_parsers(added.Chain, request)
    test_compositions("nouns", request)
    test_metrics("kendall")
    swept = icds_core.score("pairs.tsv", embedder="letters", transform={"name": "power", "exponent": [0.5, 2]})
    assert {json.loads(each)["transform_options"]["exponent"] for each in swept["options"]} == {0.5, 2}
    assert swept.filter(metric="pearson")["value"].n_unique() == 2


def test_a_transform_may_change_the_width_and_have_options_to_filter_by(request, cli):
    class First(Method):
        name = "first"
        keep: int = 2

        def apply(self, vectors, parameters):
            return vectors[:, : self.keep]

    TRANSFORMS.append(First)
    request.addfinalizer(TRANSFORMS.pop)
    icds_core.score("pairs.tsv", embedder="vectors.txt", transform={"name": "first", "keep": [2, 3]}, out="results")
    encoder = icds_core.Encoder.from_results("results", "keep=3")
    assert encoder.encode(["qq"]).shape == encoder.encode(["cat"]).shape == (1, 3)


def test_a_compositions_fields_are_part_of_its_id(monkeypatch):
    @dataclass(frozen=True)
    class Shifted(OfWordBatch):
        shift: float = 0

        def compose(self, batch):
            return batch.sum(batch.vectors) + self.shift

    rows = []
    for shift in (1, 2):
        monkeypatch.setitem(COMPOSITIONS, "shifted", Shifted("shifted", shift=shift))
        rows += toys.pooled("pairs.tsv", embedder="vectors.txt", composition="shifted", parser="rules-1")
    assert all(rows[0][column] != rows[1][column] for column in ("config_id", "value"))
