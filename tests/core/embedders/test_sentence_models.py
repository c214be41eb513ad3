"""The model that runs is the one that was asked for, and gives what its own library gives."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from model2vec import StaticModel
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer

import icds_core
from icds_core.base.errors import IcdsError
from tests.support import reference, toys
from tests.support.commands import table
from tests.support.tiny_transformers import SIZE

pytestmark = pytest.mark.usefixtures("no_report")

TEXTS = ["The old cat chased a mouse.", "owl 猫 purrs", " ".join(["cat"] * 500 + ["tea"] * 100)]


def compose(text, composition=None, **options):
    return icds_core.compose(text, embedder={"name": "./model", **options}, composition=composition)


def saved(*chain, **settings):
    SentenceTransformer(modules=chain, device="cpu", **settings).save("model", create_model_card=False)
    return SentenceTransformer("model", device="cpu")


def close(expected):
    return pytest.approx(expected, abs=1e-5)


@pytest.fixture
def static(tiny_models):
    """A tokeniser, and a vector for each of its pieces."""
    tokeniser = Tokenizer.from_file(f"{tiny_models['bert']}/tokenizer.json")
    return tokeniser, np.random.RandomState(0).normal(size=(tokeniser.get_vocab_size(), 8)).astype(np.float32)


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize("default", [{}, {"prompts": {"q": "tea is "}, "default_prompt_name": "q"}])
def test_a_prefix_is_the_encoders_prompt_and_replaces_a_default_one(tiny_models, include_prompt, default):
    model = saved(
        modules.Transformer(tiny_models["bert"]), modules.Pooling(16, include_prompt=include_prompt), **default
    )
    assert compose("the owl") == close(model.encode("the owl"))
    assert compose("the owl", prefix="we saw ") == close(model.encode("the owl", prompt="we saw "))
    assert compose("owl", "sum", prefix="we saw ", words="alone") == close(model.encode("owl", prompt="we saw "))


@pytest.mark.parametrize("library", ["model2vec", "model2vec, with weights", "sentence-transformers"])
def test_a_static_sentence_model_equals_its_own_encode_and_its_pieces_compose(static, library, caplog):
    tokeniser, vectors = static
    weights = np.linspace(0.5, 2, len(vectors), dtype=np.float32) if "weights" in library else None
    if library == "sentence-transformers":
        model = saved(modules.StaticEmbedding(tokeniser, vectors), modules.Dense(8, 4))
    else:
        StaticModel(vectors, tokeniser, normalize=True, weights=weights).save_pretrained("model")
        model = StaticModel.from_pretrained("model")
    for text, expected in zip(TEXTS, model.encode(TEXTS), strict=True):
        assert compose(text) == close(expected)
    assert "1 of 7 tokens are unknown" in caplog.text
    assert ("truncated" in caplog.text) == library.startswith("model2vec")
    pieces = vectors if weights is None else vectors * weights[:, None]
    words = {word: pieces[tokeniser.token_to_id(word)] for word in ("the", "owl", "hunts")}
    expected = close(reference.fold(list(words), words, "inf"))
    assert compose("The owl hunts", "inf") == expected
    assert compose("The owl 猫 hunts", "inf", words="alone") == expected
    assert not compose("").any()


def test_a_static_sentence_model_is_scored_by_its_own_pooling(static, toy):
    model = StaticModel(static[1], static[0])
    model.save_pretrained("model")
    toys.write_pairs("pairs.tsv", [*toys.PAIRS, ("", "cat", 1), ("猫", "cat", 2)])
    (row,) = toys.pooled("pairs.tsv", embedder="./model", out="results")
    expected = [reference.cosine(*model.encode([a, b])) for a, b, _ in toys.PAIRS]
    assert (row["composition"], table("predictions")["prediction"].to_list()) == ("model", close([*expected, 0, 0]))


@pytest.mark.parametrize("default_route", ["query", "document"])
def test_a_router_takes_the_route_that_its_encode_takes(tiny_models, static, default_route):
    routes = (
        [modules.StaticEmbedding(*static)],
        [modules.Transformer(tiny_models["bert"]), modules.Pooling(16), modules.Dense(16, 8)],
    )
    model = saved(modules.Router.for_query_document(*routes, default_route=default_route), modules.Normalize())
    for text, expected in zip(TEXTS[:2], model.encode(TEXTS[:2]), strict=True):
        assert compose(text) == close(expected)
    assert len(compose("the owl", "inf")) == {"query": 8, "document": 16}[default_route]


def test_a_model_whose_sizes_stand_under_text_config(tiny_models):
    text = {**SIZE, "vocab_size": 400, "num_key_value_heads": 1, "head_dim": 8}
    config = hf.Gemma3Config(
        text_config=text, vision_config={**SIZE, "image_size": 28, "patch_size": 14}, mm_tokens_per_image=4
    )
    model, tokeniser = (
        hf.Gemma3ForConditionalGeneration(config).eval(),
        hf.AutoTokenizer.from_pretrained(tiny_models["gpt2"]),
    )
    for part in (model, tokeniser):
        part.save_pretrained("model")
    with torch.no_grad():
        layers = model(**tokeniser("the owl hunts", return_tensors="pt"), output_hidden_states=True).hidden_states
    for layer in (1, 3):
        assert compose("the owl hunts", "mean", layer=layer) == close(layers[layer][0].mean(0).numpy())


@pytest.mark.parametrize(
    ("name", "file", "change", "cause"),
    [
        ("bert", "config.json", {"auto_map": {"AutoModel": "own.Model"}}, "`auto_map` in config.json"),
        (
            "dense",
            "config.json",
            {"auto_map": {"AutoConfig": "own.Config"}, "model_type": "own"},
            "`auto_map` in config",
        ),
        ("gpt2", "tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["own.Cutter", None]}}, "in tokenizer_config"),
        ("dense", "modules.json", {"type": "own.Reader"}, "the module own.Reader"),
        ("dense", "modules.json", {"type": "sentence_transformers.models.BoW"}, "starts with a BoW module"),
    ],
)
def test_a_model_with_code_of_its_own_is_refused_by_name(tiny_models, name, file, change, cause, toy):
    path = Path(shutil.copytree(tiny_models[name], "model"), file)
    settings = json.loads(path.read_text())
    (settings[0] if file == "modules.json" else settings).update(change)
    path.write_text(json.dumps(settings))
    with pytest.raises(IcdsError, match=cause):
        compose("the owl")
    with pytest.raises(IcdsError, match=cause):
        icds_core.compose("the owl", embedder="vectors.txt", transform={"name": "norm", "p": "./model"})
