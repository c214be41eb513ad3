"""A network's graph gives what PyTorch gives, or is not used."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.embedders import cpu_graph
from tests.support import toys

pytestmark = pytest.mark.usefixtures("toy")
TEXTS = [*(text for pair in toys.PAIRS for text in pair[:2]), "tea", "owl " * 300]


@pytest.fixture
def passes(monkeypatch):
    """Of graphs, which even a tiny model now gets."""
    monkeypatch.setenv("ICDS_DEVICE", "cpu")
    found, run = [], cpu_graph.Graph.__call__
    monkeypatch.setattr(cpu_graph.Graph, "__call__", lambda *given: found.append(1) or run(*given))
    return found


@pytest.mark.parametrize(
    ("name", "options", "transform"),
    [
        ("bert", {}, None),
        ("roberta", {"layer": [1, 2], "combine": "concat"}, None),
        ("gpt2", {"layer": 2, "prefix": "we saw the "}, None),
        ("t5", {}, None),
        ("dense", {}, None),
        ("bert", {"layer": 0, "words": "mean"}, "gpt2"),
    ],
)
def test_a_graph_gives_pytorchs_vectors(tiny_models, name, options, transform, passes, monkeypatch):
    settings = {"embedder": {"name": tiny_models[name], **options}}
    settings |= {"transform": {"name": "norm", "p": tiny_models[transform]}} if transform else {}
    expected = icds_core.Encoder(**settings).encode(TEXTS)
    assert not passes
    monkeypatch.setattr(cpu_graph, "FEWEST_WEIGHTS", 0)
    (encoder := icds_core.Encoder(**settings)).encode("tea")
    passes.clear()
    assert encoder.encode(TEXTS) == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert passes
    if not transform:  # the next takes the graph from the store
        monkeypatch.setattr(torch.onnx, "export", None)
        passes.clear()
        assert icds_core.Encoder(**settings).encode(TEXTS) == pytest.approx(expected, rel=1e-3, abs=1e-4)
        assert passes


def probe(size):
    return dict.fromkeys(("input_ids", "attention_mask"), torch.ones((2, size), dtype=torch.long))


@pytest.mark.parametrize(("limit", "holds"), [(100, True), (10, False)])
def test_a_trace_that_holds_only_for_short_texts_is_not_used(limit, holds):
    table = torch.nn.Embedding(3, 4)

    def run(inputs):
        return [table(inputs["input_ids"]) * (2 if inputs["input_ids"].shape[1] > limit else 1)]

    assert bool(cpu_graph.as_graph(table, run, [probe(5), probe(50)])) == holds


@pytest.mark.parametrize("name", ["bert", "t5", "prompted"])
def test_an_int8_vector_is_near_the_exact_one_and_the_same_in_any_batch(tiny_models, name):
    exact, small = (
        icds_core.Encoder(embedder={"name": tiny_models[name], "precision": each}) for each in ("float32", "int8")
    )
    together, expected = small.encode(TEXTS), exact.encode(TEXTS)
    errors = np.linalg.norm(together - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert 1e-5 < errors.min() <= errors.max() < 0.05
    alone = np.stack([small.encode(text) for text in TEXTS])
    assert np.median(np.abs(alone - together)) < 1e-6


@pytest.mark.parametrize("every", [1, 2, 3, 4])
def test_the_largest_integers_do_not_overflow(every):
    model = torch.nn.Sequential(torch.nn.Embedding(2, 64), torch.nn.Linear(64, 32, bias=False))
    model[0].weight.data = (torch.arange(64) > 0).float().repeat(2, 1)
    model[1].weight.data = (torch.arange(64) % every == 0).float().repeat(32, 1)
    graph = cpu_graph.as_graph(model, lambda inputs: [model(inputs["input_ids"])], [probe(5)])
    assert graph.quantise() == 1
    assert graph(probe(5))[0].numpy() == pytest.approx(model(probe(5)["input_ids"]).detach().numpy(), rel=0.01)


def test_int8_is_refused_for_a_model_with_no_product_to_change(tiny_models):
    with pytest.raises(IcdsError, match="cannot be run in `precision: int8`"):
        icds_core.Encoder(embedder={"name": tiny_models["gpt2"], "precision": "int8"}).encode("tea")


@pytest.mark.outside
def test_onnx_runtime_keeps_no_events_to_report(tmp_path):
    def files_after(code):
        plain = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
        subprocess.run([sys.executable, "-c", code], env=plain | {"HOME": str(tmp_path / "empty")}, check=True)
        return list((tmp_path / "empty").rglob("*onnxruntime*"))

    (tmp_path / "empty").mkdir()
    assert not files_after(
        "import torch; from icds_core.embedders.cpu_graph import as_graph; table = torch.nn.Embedding(3, 4);"
        "probe = dict.fromkeys(['input_ids', 'attention_mask'], torch.ones((1, 2), dtype=torch.long));"
        "assert as_graph(table, lambda inputs: [table(inputs['input_ids'])], [probe])"
    )
