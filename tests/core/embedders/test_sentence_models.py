"""The model that runs is the one that was asked for, and gives what its own library gives."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from model2vec import StaticModel
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer, models, pre_tokenizers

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


AUTO_MAP = {"AutoConfig": "owner/code--own.Config", "AutoModel": "owner/code--own.Model"}


@pytest.mark.parametrize("kind", ["nomic_bert", "gte", "jina_embeddings_v3", "eurobert"])
def test_a_model_that_transformers_took_over_needs_no_code_of_its_own(tiny_models, kind):
    torch.manual_seed(0)
    ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "mask_token_id": 4}
    config = hf.AutoConfig.for_model(kind, vocab_size=100, max_position_embeddings=64, **ids, **SIZE)
    for part in (hf.AutoModel.from_config(config), hf.AutoTokenizer.from_pretrained(tiny_models["bert"])):
        part.save_pretrained("network")
    # As in Nomic's models, the sentence encoder reads beyond the network's stated positions.
    saved(modules.Transformer("network"), modules.Pooling(16))
    for file, change in (
        ("config.json", {"auto_map": AUTO_MAP}),
        ("sentence_bert_config.json", {"max_seq_length": 550}),
    ):
        Path("model", file).write_text(json.dumps(json.loads(Path("model", file).read_text()) | change))
    expected = SentenceTransformer("model", device="cpu", local_files_only=True).encode(TEXTS)
    assert icds_core.Encoder(embedder="./model").encode(TEXTS) == close(expected)


@pytest.mark.parametrize(
    ("settings", "truncated"),
    [
        ({"text": {"max_length": 6}}, 2),
        ({"common": {"max_length": 6}, "text": {"max_length": 50}}, 2),
        ({"text": {"max_length": 100}}, 0),
        ({"text": {"truncation": False}}, 0),
        ({"text": {"add_special_tokens": False}}, 1),
        ({"text": {"padding": "max_length", "max_length": 80, "padding_side": "left"}}, 0),
    ],
)
def test_a_models_processing_kwargs_are_honoured(tiny_models, settings, truncated, caplog):
    reader = modules.Transformer(tiny_models["bert"], processing_kwargs=settings, max_seq_length=20)
    texts = ["the owl", TEXTS[0], " ".join(["cat"] * 30 + ["tea"] * 30)]
    expected = saved(reader, modules.Pooling(16)).encode(texts)
    assert icds_core.Encoder(embedder="./model").encode(texts) == close(expected)
    assert re.findall(r"(\d) of 3 texts had to be truncated", caplog.text) == [str(truncated)] * bool(truncated)


def test_a_sparse_encoder_gets_no_mean_in_place_of_its_own_pooling(tiny_models):
    file = Path(shutil.copytree(tiny_models["dense"], "model"), "config_sentence_transformers.json")
    file.write_text(json.dumps({"model_type": "SparseEncoder"}))
    with pytest.raises(IcdsError, match="not a sentence encoder"):
        compose("the owl", "model")


UNREAD = [("สวัสดี", "ขอบคุณ", 1), ("😀 😀", "😡 🚗", 2)]
POOLINGS = {
    "model": ({}, {}),
    "cls": ({}, {"composition": "cls"}),
    "mean": ({}, {"composition": "mean", "transform": {"name": "centre", "fit_on": "texts.txt"}}),
    "words": ({"words": "mean"}, {"composition": "inf"}),
    "alone": ({"words": "alone"}, {"composition": "sum"}),
    "greedy": ({"words": "mean"}, {"similarity": "greedy"}),
}


@pytest.mark.parametrize("pooling", POOLINGS)
def test_texts_read_as_nothing_but_the_unknown_token_are_unknown(tiny_models, pooling, cli):
    options, axes = POOLINGS[pooling]
    axes = {"embedder": {"name": tiny_models["dense"], **options}, **axes}
    Path("texts.txt").write_text("".join(f"{pair[0]}\n" for pair in toys.PAIRS))
    toys.write_pairs("pairs.tsv", [*toys.PAIRS, *UNREAD])
    (row,) = toys.pooled("pairs.tsv", out="results", **axes)
    assert (row["n_unknown_tokens"], row["n_empty_pairs"]) == (6, 2)
    assert table("predictions")["prediction"].to_list()[-2:] == [0, 0]
    left, right, _ = zip(*UNREAD, strict=True)
    assert not (encoder := icds_core.Encoder(**axes)).similarity(left, right).any()
    assert not encoder.similarity(*([f"{text}." for text in side] for side in (left, right))).any()
    if pooling not in ("model", "greedy"):
        cli("export", "--config", row["config_id"], "--words", 10, "--out", "e")
        exported = SentenceTransformer("e", device="cpu", trust_remote_code=True, local_files_only=True)
        assert not exported.encode([*left, *right]).any()


def test_an_unknown_word_beside_marks_that_are_left_out_is_unknown(tiny_models):
    embedder = {"name": tiny_models["bert"], "words": "mean", "punctuation": "drop"}
    assert icds_core.Encoder(embedder=embedder).encode(["สวัสดี.", "owl สวัสดี."]).any(axis=1).tolist() == [False, True]


@pytest.mark.parametrize("kind", ["transformer", "static"])
def test_the_space_that_sentencepiece_puts_before_an_unknown_word_is_no_known_word(tiny_models, kind, caplog):
    tokeniser = Tokenizer(models.Unigram([(piece, -1.0) for piece in ("<pad>", "<unk>", "▁", "▁owl", "s")], 1))
    tokeniser.pre_tokenizer = pre_tokenizers.Metaspace()
    if kind == "static":
        saved(modules.StaticEmbedding(tokeniser, np.eye(5, dtype=np.float32)))
    else:
        hf.AutoModel.from_pretrained(tiny_models["bert"]).save_pretrained("model")
        hf.PreTrainedTokenizerFast(tokenizer_object=tokeniser, unk_token="<unk>").save_pretrained("model")
    vectors = icds_core.Encoder(embedder="./model").encode(["😀", "สวัสดี ครับ", "owl s"])
    assert vectors.any(axis=1).tolist() == [False, False, True]
    assert "6 of 9 tokens are unknown" in caplog.text
