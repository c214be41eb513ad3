import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
import transformers as hf
from sentence_transformers import SentenceTransformer

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.fetch import Fetcher
from icds_core.embedders.network import Network
from icds_core.embedders.network_encoder import TransformerEncoder
from icds_core.embedders.view import View
from tests.support import reference, toys

pytestmark = pytest.mark.usefixtures("no_report")


def states(folder, text):
    """Every layer's vectors of a text, straight from the library, with the special tokens' mask."""
    model, tokeniser = hf.AutoModel.from_pretrained(folder), hf.AutoTokenizer.from_pretrained(folder)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    inputs = tokeniser(text, return_tensors="pt", return_special_tokens_mask=True)
    with torch.no_grad():
        hidden = model(input_ids=inputs["input_ids"], output_hidden_states=True).hidden_states
    return np.stack([layer[0].numpy() for layer in hidden]), inputs["special_tokens_mask"][0].numpy() == 1


def compose(text, folder, composition="sum", direction=None, **options):
    return icds_core.compose(text, embedder={"name": folder, **options}, composition=composition, direction=direction)


def close(expected):
    return pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["bert", "roberta", "gpt2", "t5"])
def test_layers_and_poolings_equal_the_librarys_hidden_states(tiny_models, name):
    folder, text = tiny_models[name], "The owl hunts mice."
    layers, special = states(folder, text)
    pieces = layers[:, ~special]
    for layer in (0, 2, 3, -1, -2):
        assert compose(text, folder, "mean", layer=layer) == close(pieces[layer].mean(axis=0))
    assert compose(text, folder, "max") == close(pieces[3].max(axis=0))
    assert compose(text, folder, layer=[1, 3], combine="sum") == close((pieces[1] + pieces[3]).sum(axis=0))
    assert compose(text, folder, layer=[1, 2], combine="concat") == close(np.hstack(pieces[1:3]).sum(axis=0))
    for direction in ("l2r", "r2l"):
        expected = reference.fold(list(range(pieces.shape[1])), dict(enumerate(pieces[3])), "inf", direction)
        assert compose(text, folder, "inf", direction) == close(expected)
    if name != "gpt2":
        assert compose(text, folder, "cls", layer=2) == close(layers[2, 0])


@pytest.mark.parametrize("name", ["bert", "roberta", "gpt2", "t5", "dense", "prompted"])
def test_a_text_gets_the_same_vector_alone_and_among_longer_ones(toy, tiny_models, name):
    poolings = [
        "mean",
        "max",
        "inf",
        *(["cls"] if name != "gpt2" else []),
        *(["model"] if name in ("dense", "prompted") else []),
    ]
    scores = icds_core.score("pairs.tsv", embedder=tiny_models[name], composition=poolings, similarity="dot", out="out")
    predictions = pl.read_parquet("out/predictions/**/*.parquet")
    for config, pooling in scores.select("config_id", "composition").unique().rows():
        alone = [
            compose(a, tiny_models[name], pooling) @ compose(b, tiny_models[name], pooling) for a, b, _ in toys.PAIRS
        ]
        assert predictions.filter(config_id=config)["prediction"].to_list() == pytest.approx(alone, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("name", ["roberta", "gpt2"])
def test_later_words_get_the_pieces_that_they_have_in_running_text(tiny_models, name):
    layers, special = states(tiny_models[name], "we saw the owl")
    words = dict(zip(["we", "saw", "the", "owl"], layers[-1, ~special], strict=True))
    tree = ["we", ["saw", ["the", "owl"]]]
    assert compose(tree, tiny_models[name], "inf", words="first") == close(reference.fold(tree, words, "inf"))


def test_three_words_are_three_slots_even_if_one_has_no_piece(tiny_models, caplog):
    ice, hyphen, cold, tea = states(tiny_models["bert"], "ice-cold \u200b tea")[0][-1, 1:-1]
    words = ["ice-cold", "\u200b", "tea"]
    assert compose(words, tiny_models["bert"], words="mean") == close((ice + hyphen + cold) / 3 + tea)
    assert compose(words, tiny_models["bert"], words="first") == close(ice + tea)
    nested = reference.fold([[0, 1, 2], 3], dict(enumerate([ice, hyphen, cold, tea])), "inf", "r2l")
    assert compose(words, tiny_models["bert"], "inf", "r2l") == close(nested)
    assert "1 of 3 tokens are unknown" in caplog.text


def test_a_parsers_tree_over_contextual_vectors_keeps_repeated_words_apart(tiny_models, spacy_model):
    text = "The dog chased the cat."
    vectors = dict(enumerate(states(tiny_models["bert"], text)[0][-1, 1:-1]))
    embedder = {"name": tiny_models["bert"], "words": "mean", "punctuation": "drop"}
    found = icds_core.compose(text, embedder=embedder, parser="spacy", structure="dependency")
    assert found == close(reference.fold([2, [1, 0], [4, 3]], vectors, "inf"))


@pytest.mark.parametrize("name", ["bert", "roberta", "gpt2"])
def test_600_words_are_counted_as_truncated(tiny_models, name):
    toys.write_pairs("long.tsv", [*toys.PAIRS, (" ".join(["cat"] * 600), "cat", 5)])
    rows = toys.pooled("long.tsv", embedder=[tiny_models[name], {"name": tiny_models[name], "words": "mean"}])
    assert [row["n_truncated_texts"] for row in rows] == [1, 1]
    assert rows[1]["n_unknown_tokens"] >= 600 - 512


@pytest.mark.parametrize("name", ["dense", "prompted", "minilm"])
def test_the_model_pooling_equals_the_models_own_encode(tiny_models, name):
    catalog = load_catalog()
    folder = tiny_models.get(name) or str(Fetcher().fetch(catalog.get(name)).path)
    texts = ["  The Old cat chased a mouse. ", " ".join(["owl"] * 600)]
    for text, expected in zip(texts, SentenceTransformer(folder, device="cpu").encode(texts), strict=True):
        assert icds_core.compose(text, embedder=folder) == pytest.approx(expected, abs=1e-5)


def test_a_static_table_of_words_alone_keeps_their_norms(tiny_models):
    model = SentenceTransformer(tiny_models["dense"], device="cpu")
    del model[-1]
    words = dict(zip(["the", "owl", "purrs"], model.encode(["the", "owl", "purrs"]), strict=True))
    found = compose("The owl 猫 purrs", tiny_models["dense"], "inf", words="alone")
    assert found == close(reference.fold(list(words), words, "inf"))
    pieces = states(tiny_models["bert"], "purrs")[0][2, 1:-1]
    assert compose("purrs", tiny_models["bert"], words="alone", layer=2) == close(pieces.mean(axis=0))


def test_one_forward_pass_serves_every_layer_composition_and_direction(toy, tiny_models, monkeypatch):
    seen, forward, load = [], Network.hidden_states, Network.__init__
    monkeypatch.setattr(Network, "__init__", lambda *given, **named: load(*given, **named) or seen.clear())
    monkeypatch.setattr(
        Network, "hidden_states", lambda self, ids, layers: seen.extend(ids["input_ids"]) or forward(self, ids, layers)
    )
    embedders = [
        {"name": tiny_models["bert"], "layer": layer, "words": words}
        for layer in (1, 3)
        for words in ("pieces", "mean")
    ]
    rows = toys.pooled("pairs.tsv", embedder=embedders, composition=["cls", "sum", "inf"], direction=["l2r", "r2l"])
    assert len(rows) == 2 + 4 * 3
    assert len(seen) == 2 * len(toys.PAIRS)


def test_the_pass_ends_at_the_layer_asked_for(tiny_models):
    network, ran = Network(Path(tiny_models["gpt2"]), layers=3, has_head=False), []
    for number, block in enumerate(network.model.h):
        block.register_forward_hook(lambda *_, number=number: ran.append(number))
    network.hidden_states(network.inputs([[7, 8]]), [1])
    assert ran == [0]


@pytest.mark.parametrize(
    ("name", "options", "composition", "message"),
    [
        ("gpt2", {}, "cls", "no special first token"),
        ("bert", {}, "model", "not a sentence encoder"),
        ("dense", {"layer": 1}, "model", "reads the last layer"),
        ("bert", {"layer": 4}, "inf", "layers 0 to 3, and no layer 4"),
        ("bert", {"layer": [1, 2]}, "inf", "combine: sum"),
        ("bert", {"stopwords": True}, "inf", "needs whole words"),
    ],
)
def test_what_a_model_cannot_do_is_refused(toy, tiny_models, name, options, composition, message):
    with pytest.raises(IcdsError, match=message):
        icds_core.score("pairs.tsv", embedder={"name": tiny_models[name], **options}, composition=composition)


@pytest.mark.parametrize("name", ["bert", "dense"])
def test_missing_weights_are_not_filled_with_random_ones(tiny_models, name):
    config = Path(shutil.copytree(tiny_models[name], "model")) / "config.json"
    config.write_text(config.read_text().replace('"num_hidden_layers": 3', '"num_hidden_layers": 4'))
    with pytest.raises(IcdsError, match="lacks 16 weights"):
        compose("cat", "./model")


def test_released_trees_work_over_contextual_vectors_and_doubtful_places_are_counted(mirror, tiny_models, caplog):
    embedder = {"name": tiny_models["roberta"], "words": "mean"}
    rows = toys.pooled("def2def-2022", embedder=embedder, structure=["constituency", "dependency"])
    assert [(row["n"], row["n_unknown_tokens"]) for row in rows] == [(2993, 0)] * 2
    assert "in 9 texts, the released dependency tree does not say" in caplog.text


@pytest.mark.parametrize("name", ["bert", "roberta", "gpt2"])
def test_a_prefix_is_read_and_then_left_out(toy, tiny_models, name):
    folder = tiny_models[name]
    layers, special = states(folder, "we saw the owl")
    pieces, (two, three) = layers[-1, ~special], (sum(~states(folder, text)[1]) for text in ("we saw", "we saw the"))
    the, owl = pieces[two:three].mean(axis=0), pieces[three:].mean(axis=0)
    assert compose("the owl", folder, prefix="we saw ") == close(pieces[two:].sum(axis=0))
    assert compose("the owl", folder, "max", prefix="we saw ", words="mean") == close(np.maximum(the, owl))
    assert compose("owl", folder, prefix="we saw the ", words="alone") == close(owl)
    scores = icds_core.score("pairs.tsv", embedder=[folder, {"name": folder, "prefix": "we saw "}], composition="sum")
    assert scores.filter(metric="pearson").select(pl.col("config_id", "value", "options").n_unique()).row(0) == (2,) * 3


@pytest.fixture
def _on_the_cpu(monkeypatch):
    """Only there is a prefix read once, and are the pieces' vectors NumPy's."""
    monkeypatch.setenv("ICDS_DEVICE", "cpu")


def tokens_read(network, texts, view):
    """How many pieces the model's first layer gets, and the encoding."""
    sizes, embedding = [], network.model.get_input_embeddings()
    embedding.register_forward_hook(lambda _, given, __: sizes.append(given[0].numel()))
    encoding = TransformerEncoder(network).encode(texts, [view])
    return sum(sizes), encoding


@pytest.mark.parametrize(("name", "is_shared"), [("gpt2", True), ("bert", False), ("t5", False)])
@pytest.mark.parametrize("layer", [0, 2, 3])
@pytest.mark.usefixtures("_on_the_cpu")
def test_a_prefix_is_read_once_where_later_words_cannot_change_it(tiny_models, name, is_shared, layer):
    network, view = Network(Path(tiny_models[name]), layers=3, has_head=False, prefix="we saw "), View(layers=(layer,))
    layers, special = states(tiny_models[name], "we saw the owl")
    own = layers[layer, ~special][sum(~states(tiny_models[name], "we saw")[1]) :]
    read, encoding = tokens_read(network, ["the owl"], view)
    assert read == (len(own) if is_shared else len(special))
    assert encoding.piece_vectors(view) == close(own)
    _, among_others = tokens_read(network, ["the owl hunts", "the owl", "", "the cat"], view)
    assert among_others.piece_vectors(view)[slice(*among_others.offsets[1:3])] == close(own)


def test_a_prefix_is_read_again_before_a_very_long_text(tiny_models, monkeypatch):
    monkeypatch.setattr("icds_core.embedders.network._LONGEST", 3)
    network = Network(Path(tiny_models["gpt2"]), layers=3, has_head=False, prefix="we saw ")
    read, _ = tokens_read(network, ["the owl"], View(layers=(2,)))
    assert read == len(states(tiny_models["gpt2"], "we saw the owl")[1])


@pytest.mark.usefixtures("_on_the_cpu")
def test_a_text_that_stands_twice_in_a_batch_is_read_once(tiny_models):
    network, view = Network(Path(tiny_models["bert"]), layers=3, has_head=False), View(layers=(2,))
    texts = ["the owl", "a cat hunts the mice at night", "the owl"]
    read, encoding = tokens_read(network, texts, view)
    alone = [states(tiny_models["bert"], text) for text in texts]
    assert read == len(alone[0][1]) + len(alone[1][1])
    assert encoding.piece_vectors(view) == close(np.concatenate([layers[2, ~special] for layers, special in alone]))
    assert encoding.cls(view) == close(np.array([layers[2, 0] for layers, _ in alone]))


def test_a_prefix_is_no_special_token(tiny_models):
    with pytest.raises(IcdsError, match="cls"):
        compose("the owl", tiny_models["gpt2"], "cls", prefix="we saw ")


def test_layers_of_lone_words_that_share_a_pass_keep_their_own_vectors(toy, tiny_models):
    folder = tiny_models["bert"]
    embedder = {"name": folder, "words": "alone", "layers": [1, 2]}
    scores = icds_core.score("pairs.tsv", embedder=embedder, composition="sum", similarity="dot", out="out")
    predictions = pl.read_parquet("out/predictions/**/*.parquet")
    for layer in (1, 2):
        config = scores.filter(pl.col("options").str.contains(f'"layer": {layer}'))["config_id"][0]
        vectors = [[compose(text, folder, words="alone", layer=layer) for text in pair[:2]] for pair in toys.PAIRS]
        found = predictions.filter(config_id=config)["prediction"].to_list()
        assert found == pytest.approx([a @ b for a, b in vectors], rel=1e-4, abs=1e-4)
