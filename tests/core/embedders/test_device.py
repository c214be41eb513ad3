"""The paths that a GPU takes: on one if there is one, and otherwise with its settings on the CPU."""

import json
import threading
from unittest.mock import patch

import pytest
import torch
import transformers as hf

import icds_core
from icds_core.algebra import device_kernel
from icds_core.base.errors import IcdsError
from icds_core.embedders import network_encoder
from icds_core.embedders.model_facts import TokenBudget
from icds_core.embedders.network import Network
from tasks.local_ray import environment
from tests.support import toys
from tests.support.commands import table

pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.usefixtures("no_report")]


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    def switch():
        for settings in (network_encoder.PAD_UP_TO, network_encoder.COMPOSES_WITH_TORCH):
            monkeypatch.setitem(settings, "cpu", settings["cuda"])
        monkeypatch.setattr(TokenBudget, "spend_on_cores", TokenBudget.spend)

    return switch


def predictions(out, embedder, **axes):
    with environment({"ICDS_STORE": f"{out}-store"}):
        icds_core.score("pairs.tsv", embedder=embedder, similarity="dot", out=out, **axes)
    return table("predictions", out)["prediction"].to_list()


def on_the_cpu(embedder, **axes):
    with environment({"ICDS_DEVICE": "cpu"}), patch.dict(network_encoder.PAD_UP_TO, cpu=0):
        return pytest.approx(predictions("plain", embedder, **axes), rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("name", ["bert", "roberta", "gpt2", "t5", "dense", "prompted"])
def test_padded_batches_composed_by_torch_give_the_cpus_numbers(tiny_models, name, as_on_a_gpu, monkeypatch):
    toys.write_pairs("pairs.tsv", [*toys.PAIRS, ("\u200b", "Owls hunt. We left.", 1)])
    views = [
        {},
        {"words": "mean", "layer": 1},
        {"words": "first", "layer": [1, 2], "combine": "concat"},
        {"words": "alone"},
    ]
    embedders = [{"name": tiny_models[name], **view} for view in views]
    own = {"dense": ["model"], "prompted": ["model"], "bert": ["cls"]}.get(name, [])
    axes = {"composition": ["mean", "max", "inf", "avg", *own], "direction": ["l2r", "r2l"]}
    expected = on_the_cpu(embedders, **axes)
    as_on_a_gpu()
    folds, masks, fold, forward = [], [], device_kernel.fold, Network.hidden_states
    monkeypatch.setattr(device_kernel, "fold", lambda *given: folds.append(given[0].device.type) or fold(*given))
    monkeypatch.setattr(
        Network, "hidden_states", lambda *given: masks.append(given[1]["attention_mask"]) or forward(*given)
    )
    assert predictions("device", embedders, **axes) == expected
    assert set(folds) == {"cuda" if torch.cuda.is_available() else "cpu"}
    assert sum(not mask.all() for mask in masks) > 1


def test_roles_are_bound_by_torch_as_on_the_cpu(tiny_models, spacy_model, as_on_a_gpu, monkeypatch):
    toys.write_pairs("pairs.tsv", [*toys.PAIRS, ("\u200b", "Owls never hunt. We left.", 1)])
    roles = {"name": "roles", "negation": "negators", "within": ["sum", "inf"], "pairs": ["both", "edges"]}
    expected = on_the_cpu(tiny_models["bert"], composition=roles, parser="spacy")
    as_on_a_gpu()
    bound, bind = [], device_kernel.bind
    monkeypatch.setattr(device_kernel, "bind", lambda *given: bound.append(1) or bind(*given))
    assert predictions("device", tiny_models["bert"], composition=roles, parser="spacy") == expected
    assert bound


def test_passes_on_several_cores_at_once_give_the_same_numbers(tiny_models, monkeypatch):
    embedders = [{"name": tiny_models[name], "layer": layer} for name in ("gpt2", "bert") for layer in (0, 2)]
    expected, before = on_the_cpu(embedders), torch.get_num_threads()
    threads, forward = set(), Network.hidden_states
    monkeypatch.setattr(Network, "hidden_states", lambda *given: threads.add(threading.get_ident()) or forward(*given))
    monkeypatch.setitem(network_encoder.TOKENS_PER_PASS, "cpu", 1)
    monkeypatch.setenv("ICDS_DEVICE", "cpu")
    torch.set_num_threads(2)
    try:
        assert predictions("cores", embedders) == expected
        assert len(threads) > 2 == torch.get_num_threads()
    finally:
        torch.set_num_threads(before)


def test_a_model_that_padding_would_disturb_gets_none(tiny_models, as_on_a_gpu):
    torch.manual_seed(0)
    size = {"hidden_size": 16, "embedding_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    hf.ConvBertModel(hf.ConvBertConfig(vocab_size=100, initializer_range=0.5, **size)).save_pretrained("conv")
    hf.AutoTokenizer.from_pretrained(tiny_models["bert"]).save_pretrained("conv")
    expected = on_the_cpu("./conv")
    as_on_a_gpu()
    assert predictions("device", "./conv") == expected


@pytest.mark.parametrize("where", ["forward", "composing"])
def test_batches_halve_when_memory_runs_out(tiny_models, where, as_on_a_gpu, monkeypatch, caplog):
    expected = on_the_cpu(tiny_models["bert"])
    as_on_a_gpu()
    owner, name, texts = {
        "forward": (Network, "hidden_states", lambda given: len(given[1]["input_ids"])),
        "composing": (device_kernel, "fold", lambda given: len(given[1].leaves)),
    }[where]
    real, room = getattr(owner, name), 2

    def cramped(*given):
        if texts(given) > room:
            raise torch.OutOfMemoryError
        return real(*given)

    monkeypatch.setattr(owner, name, cramped)
    assert predictions("device", tiny_models["bert"]) == expected
    assert "ran out of memory, so smaller batches" in caplog.text
    if where == "composing":
        room = 0
        with pytest.raises(IcdsError, match="too little free memory for even one text"):
            predictions("none", tiny_models["bert"])


@pytest.mark.parametrize("precision", ["float16", "bfloat16", "int8"])
def test_a_lower_precision_is_a_configuration_of_its_own(tiny_models, precision):
    embedders = [{"name": tiny_models["dense"], "precision": each} for each in (None, "float32", precision)]
    single, half = toys.pooled("pairs.tsv", embedder=embedders, composition="mean", out="results")
    assert [json.loads(row["options"]).get("precision") for row in (single, half)] == [None, precision]
    ours, theirs = (table("predictions").filter(config_id=row["config_id"])["prediction"] for row in (half, single))
    assert 0 < (ours - theirs).abs().max() < 0.01


def test_an_overflow_in_half_precision_is_an_error(tiny_models):
    model = hf.AutoModel.from_pretrained(tiny_models["gpt2"])
    model.wte.weight.data *= 1e8
    for part in (model, hf.AutoTokenizer.from_pretrained(tiny_models["gpt2"])):
        part.save_pretrained("huge")
    with pytest.raises(IcdsError, match="overflows float16"):
        toys.pooled("pairs.tsv", embedder={"name": "./huge", "precision": "float16"})


def test_a_prompted_models_own_pooling_gets_passes_of_the_budget(tiny_models, monkeypatch):
    encoder, sizes, own = icds_core.Encoder(embedder=tiny_models["prompted"]), [], Network.own_vectors
    monkeypatch.setattr(Network, "prompted", None)  # as for a model that does more than add its prompt
    monkeypatch.setattr(Network, "own_vectors", lambda *given: sizes.append(len(given[1])) or own(*given))
    encoder.encode([f"{a} {b}" for a in "abcdefghij" for b in "abcdefghij"])
    assert sizes == [100]
