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
from icds_core.embedders import network, network_encoder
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


def test_int8_is_stored_by_its_bits_and_every_worker_takes_those(tiny_models, monkeypatch):
    settings = {
        "embedder": {"name": tiny_models["dense"], "precision": "int8"},
        "composition": "mean",
        "out": "results",
    }
    rows = []
    for bits in (7, 8):
        monkeypatch.setattr("icds_core.embedders.transformer.int8_bits", lambda bits=bits: bits)
        rows += toys.pooled("pairs.tsv", **settings)
    assert rows[0]["config_id"] == rows[1]["config_id"]
    assert rows[0]["value"] != rows[1]["value"]
    assert [json.loads(row["sources"])["int8 weights"] for row in rows] == ["7 bits", "8 bits"]


@pytest.mark.parametrize("bits", [7, 8])
def test_int8_weights_have_the_bits_asked_for_on_a_processor_that_takes_seven(bits, monkeypatch):
    monkeypatch.setattr(network, "weight_bits", lambda: 7)
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(256, 8, bias=False), torch.randint(2, (3, 256)) * 255.0
    layer.weight.data = layer.weight.data.sign() * torch.rand(8, 256) ** 0.1
    step = layer.weight.data.abs().amax(1, keepdim=True) / (2 ** (bits - 1) - 1)
    expected = x @ ((layer.weight.data / step).round() * step).T
    network.quantise(layer, bits)
    assert torch.allclose(layer(x), expected, atol=0.01)


def test_an_overflow_in_half_precision_is_an_error(tiny_models):
    model = hf.AutoModel.from_pretrained(tiny_models["gpt2"])
    model.wte.weight.data *= 1e8
    for part in (model, hf.AutoTokenizer.from_pretrained(tiny_models["gpt2"])):
        part.save_pretrained("huge")
    with pytest.raises(IcdsError, match="overflows float16"):
        toys.pooled("pairs.tsv", embedder={"name": "./huge", "precision": "float16"})


def test_a_gpt2_that_is_sped_up_gives_the_same_numbers(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")  # oneDNN runs on any
    torch.manual_seed(0)
    model = hf.GPT2LMHeadModel(hf.GPT2Config(vocab_size=500, n_embd=256, n_layer=1, n_head=4, initializer_range=0.1))
    for weights in model.eval().parameters():
        weights.data += 0.1 * torch.randn_like(weights)
    with torch.inference_mode():
        expected = model(ids := torch.randint(500, (3, 9))).logits
        network.speed_up(model)
        assert (model(ids).logits - expected).abs().max() < 1e-4 * expected.abs().max()


@pytest.mark.parametrize("operator", [lambda *_: torch.zeros(2, 3), None], ids=["wrong", "gone"])
def test_a_private_operator_that_has_changed_is_not_used(operator, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", operator, raising=False)
    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", operator, raising=False)
    layer, x = torch.nn.Linear(400, 400), torch.ones(2, 400)
    expected = layer(x)
    network.speed_up(layer)
    assert torch.equal(layer(x), expected)
    with pytest.raises(IcdsError, match="does not work in PyTorch"):
        network.weight_bits.__wrapped__()


def test_int8_is_refused_where_pytorch_lacks_onednn(tiny_models, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    monkeypatch.setattr(network, "weight_bits", network.weight_bits.__wrapped__)
    with pytest.raises(IcdsError, match="needs oneDNN, which this build of PyTorch"):
        icds_core.Encoder(embedder={"name": tiny_models["bert"], "precision": "int8"})
