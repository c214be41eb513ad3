"""Each transform against its formula, written plainly."""

import gzip
import json
import logging
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
import wordfreq

import icds_core
from icds_core.base.errors import IcdsError
from icds_core.embedders.network import Network
from icds_core.syntax.tokeniser import Tokeniser
from icds_core.syntax.tokens import as_batch, parse_table
from icds_core.transforms import fitting
from icds_core.transforms.probabilities import Surprisal, WordFreq, read_word_counts
from tests.support import corpora, reference, toys
from tests.support.commands import table

pytestmark = [pytest.mark.usefixtures("toy", "sample"), pytest.mark.usefixtures("no_report")]
SAMPLE = ["the old cat chased the mouse", "a dog sleeps", "the owl hunts a mouse", "the tea is cold", "the cat is zzz"]
TOKENS = [word for line in SAMPLE for word in line.split() if word != "zzz"]
COUNTS = {word: 2**place for place, word in enumerate(reversed(toys.WORDS))}
P = {word: count / sum(COUNTS.values()) for word, count in COUNTS.items()}


@pytest.fixture
def sample():
    Path("sample.txt").write_text("\n".join(SAMPLE))
    Path("counts.txt").write_text("".join(f"{word} {count}\n" for word, count in COUNTS.items()))


def transformed(words, embedder="vectors.txt", **transform):
    return np.array([icds_core.compose(word, embedder=embedder, transform=transform) for word in words], float)


def rows(words):
    return np.array([toys.VECTORS[word] for word in words])


def words_of(*texts):
    return as_batch(parse_table(texts, Tokeniser("en").parse(texts), ["sequence"])["sequence"])[0]


@pytest.mark.parametrize("weighted", [True, False])
def test_the_linear_transforms_do_to_their_sample_what_they_promise(weighted):
    words = TOKENS if weighted else sorted(set(TOKENS))
    centred, fit = rows(words) - rows(words).mean(axis=0), {"fit_on": "sample.txt", "weighted": weighted}
    assert transformed(words, name="centre", **fit) == pytest.approx(centred, abs=1e-5)
    assert transformed(words, name="standardise", **fit) == pytest.approx(centred / centred.std(axis=0), abs=1e-5)
    left, spreads, right = np.linalg.svd(centred / np.sqrt(len(words)), full_matrices=False)
    kept = centred @ right[2:].T @ right[2:]
    assert transformed(words, name="remove_top", components=2, **fit) == pytest.approx(kept, abs=1e-5)
    white = transformed(words, name="whiten", **fit)
    assert np.cov(white.T, bias=True) == pytest.approx(np.eye(6), abs=1e-4)
    half = np.sqrt(len(words)) * (left * np.sqrt(spreads)) @ right
    assert transformed(words, name="whiten", strength=0.5, **fit) == pytest.approx(half, abs=1e-4)


def test_wordfreq_weighs_its_words_by_their_frequency_and_two_samples_count_alike():
    shares = wordfreq.get_frequency_dict("en")
    words = [word for word in toys.WORDS if word != "."]
    mean = np.average(rows(words), axis=0, weights=[shares[word] for word in words])
    assert transformed(["cat"], name="centre", weighted=True)[0] == pytest.approx(rows(["cat"])[0] - mean, abs=1e-5)
    both = transformed(["cat"], name="centre", fit_on=["wordfreq", "sample.txt"])[0]
    assert both == pytest.approx(rows(["cat"])[0] - (mean + rows(TOKENS).mean(axis=0)) / 2, abs=1e-5)


def test_whitening_drops_a_direction_that_holds_only_rounding():
    flat = {word: np.append(vector, 7 - vector.sum()) for word, vector in toys.VECTORS.items()}  # as after LayerNorm
    toys.write_vectors("flat.txt", flat)
    white = transformed(TOKENS, "flat.txt", name="whiten", fit_on="sample.txt")
    assert np.linalg.eigvalsh(np.cov(white.T, bias=True)) == pytest.approx([0, 1, 1, 1, 1, 1, 1], abs=1e-4)


def test_norms_follow_p_and_by_default_the_squared_norm_is_the_information():
    words = ["the", "owl"]
    squares = (transformed(words, name="norm") ** 2).sum(axis=1)
    assert squares == pytest.approx([-np.log(wordfreq.get_frequency_dict("en")[word]) for word in words])
    found = transformed(words, name="whiten", fit_on="sample.txt", alpha=2, p="counts.txt")
    white = transformed(words, name="whiten", fit_on="sample.txt")
    lengths = np.log([P[word] for word in words]) ** 2
    assert found == pytest.approx(white * (lengths / np.linalg.norm(white, axis=1))[:, None], abs=1e-4)


def test_marks_and_clitics_are_common_and_a_word_with_no_frequency_is_counted():
    values, unlisted = WordFreq("en").surprisals([], words_of("The owl isn't qzxqzx."))
    the, owl, _, clitic, nonsense, stop = values
    assert stop == the < clitic < owl < nonsense
    assert unlisted.tolist() == [False] * 4 + [True, False]
    escaped = words_of("owl").respelled({0: "-LRB-"})
    assert WordFreq("en").surprisals([], escaped)[0].tolist() == [the]
    Path("few.txt").write_text("the 5\ncat 2\n")
    (row,) = toys.pooled("pairs.tsv", embedder="vectors.txt", transform={"p": "few.txt"})
    texts = " ".join(text for pair in toys.PAIRS for text in pair[:2]).lower().replace(".", "").split()
    assert row["note"].startswith(f"{sum(word not in ('the', 'cat') for word in texts)} tokens have no frequency")


@pytest.mark.parametrize(
    "text",
    [
        "the 5\n, 3\nThe 1\n",
        "word\tcount\nthe\t6\n,\t3\n",
        'word,n\r\n"the",6\r\n",",3\r\n',
        "the;6.0\n,;3\n\n",
        "   6 the\n   3 ,\n",
        'count,word\n6,the\n3,","\n',
        "Word\tFREQcount\tCDcount\nthe\t6\t1\n,\t3\t1\n",
        "# From my corpus\nword;count\nthe;6\n,;3\n",
    ],
)
def test_word_counts_as_people_save_them(text):
    Path("some.txt").write_text(text)
    assert dict(read_word_counts(Path("some.txt")).rows()) == {"the": 6, ",": 3}


@pytest.mark.parametrize(
    "line", ["cat", "cat 1,024", "cat\t1,024", "cat -1", "the\tDET\t5", 'cat,"1,024"', "cat,about 5", "cat,N,5"]
)
def test_a_line_that_is_no_count_is_refused(line):
    Path("some.txt").write_text(f"the 5\n{line}\n")
    with pytest.raises(IcdsError, match="line 2: expected a word and its count"):
        read_word_counts(Path("some.txt"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("the\tNaN\ncat\t2\ndog\t3\n", "line 1: expected a word and its count"),
        ("the\t5.000\ncat\t120\n", "line 1: 5.000 may be thousands"),
        ("the\t5\ncat\t2\nTotal\t7\n", "line 3: this is the sum"),
    ],
)
def test_counts_that_could_be_misread_are_refused(text, message):
    Path("some.txt").write_text(text)
    with pytest.raises(IcdsError, match=message):
        read_word_counts(Path("some.txt"))


def test_words_that_look_like_layout_are_words():
    Path("some.txt").write_text("1,000\t4\nx,y\t2\ntotal\t5\n")
    assert dict(read_word_counts(Path("some.txt")).rows()) == {"1,000": 4, "x,y": 2, "total": 5}


def test_p_from_a_built_corpus():
    corpora.build(corpora.write_clauses(), language="en")
    toys.write_vectors("team.txt", {"team": [3, 4], "runs": [1, 0]})
    squares = (transformed(["team", "runs"], "team.txt", p="./corpus") ** 2).sum(axis=1)
    assert squares == pytest.approx(-np.log([4 / 32, 4 / 32]))


@pytest.mark.parametrize("name", ["sif", "usif"])
def test_sif_and_usif_equal_their_articles_algorithms(name):
    size, length = len(P), np.mean([len(line.split()) for line in SAMPLE])
    common = np.mean([share > 1 - (1 - 1 / size) ** length for share in P.values()])
    a = 0.05 if name == "sif" else (1 - common) / (common * size / 2)

    def mean(text):
        words = [word for word in text.split() if word in P]
        if name == "sif":
            return np.mean([a / (a + P[word]) * toys.VECTORS[word] for word in words], axis=0)
        units = rows(words) / np.linalg.norm(rows(words), axis=1, keepdims=True)
        return np.mean([a / (P[word] + a / 2) * unit for word, unit in zip(words, units, strict=True)], axis=0)

    _, spreads, tops = np.linalg.svd(np.array([mean(line) for line in SAMPLE]))
    shares = [1, 1] if name == "sif" else spreads[:2] ** 2 / (spreads[:2] ** 2).sum()
    vector = mean(text := "a cold owl chased the dog")
    expected = vector - sum(share * (vector @ top) * top for share, top in zip(shares, tops, strict=False))
    options = {"fit_on": "sample.txt", "p": "counts.txt", "components": 2} | ({"a": a} if name == "sif" else {})
    assert transformed([text], name=name, **options)[0] == pytest.approx(expected, abs=1e-5)


def test_surprisal_is_the_language_models_own_loss_even_past_its_window(tiny_models):
    folder = tiny_models["gpt2"]
    model, tokeniser = hf.AutoModelForCausalLM.from_pretrained(folder), hf.AutoTokenizer.from_pretrained(folder)

    def loss(ids):
        ids = torch.tensor([[tokeniser.bos_token_id, *ids]])
        return model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) if ids.shape[1] > 1 else 0

    ends = [loss(tokeniser(text)["input_ids"]) for text in ("", "the", "the owl", "the owl zigzags")]
    reader, texts = Surprisal(Path(folder)), ["a cat", "the owl zigzags", ""]
    assert reader.surprisals(texts, words_of(*texts))[0][2:] == pytest.approx(np.diff(ends), rel=1e-4)
    (vector,) = transformed(["owl"], p=folder)
    assert vector @ vector == pytest.approx(loss(tokeniser("owl")["input_ids"]), rel=1e-4)
    long = " ".join(["the owl hunts a mouse"] * 130)
    ids, (values, unlisted) = tokeniser(long)["input_ids"], reader.surprisals([long], words_of(long))
    assert len(ids) > 512 and not unlisted.any()
    assert values.sum() == pytest.approx(loss(ids[:511]) + loss(ids[256:]) - loss(ids[256:511]), rel=1e-4)
    with pytest.raises(IcdsError, match="predicts the next word"):
        Surprisal(Path(tiny_models["bert"]))


def test_a_transformers_pieces_are_centred_as_it_gives_them_in_context(tiny_models):
    plain = {"embedder": tiny_models["bert"], "composition": "sum"}
    pieces = sum(len(line.replace("zzz", "z z z").split()) for line in SAMPLE)
    mean = sum(icds_core.compose(line, **plain) for line in SAMPLE) / pieces
    found = icds_core.compose("the owl", transform={"name": "centre", "fit_on": "sample.txt"}, **plain)
    assert found == pytest.approx(icds_core.compose("the owl", **plain) - 2 * mean, abs=1e-4)


def test_a_grid_of_transforms_gives_what_each_gives_alone_and_is_recorded(cli):
    transforms = ["none", {"name": "whiten", "fit_on": "sample.txt", "strength": [0.5, 1], "alpha": [0, 1]}, "norm"]
    embedder = {"name": "vectors.txt", "unknown": "zero"}
    toys.write_pairs("pairs.tsv", [("A zzz cat.", "The dog zzz", 2), *toys.PAIRS])
    scores = toys.pooled("pairs.tsv", embedder=embedder, transform=transforms, composition="avg", out="results")
    assert Counter(row["transform"] for row in scores) == {None: 1, "whiten": 4, "norm": 1}
    for row in scores[1:]:
        options = json.loads(row["options"])
        own = {name: options[name] for name in ("strength", "alpha", "fit_on") if name in options}
        vectors = dict(zip(toys.WORDS, transformed(toys.WORDS, name=row["transform"], **own), strict=True))
        texts = (["a", "zzz", "cat", "."], ["the", "dog", "zzz"])
        expected = reference.cosine(*(reference.fold(text, vectors | {"zzz": np.zeros(6)}, "avg") for text in texts))
        found = table("predictions").filter(config_id=row["config_id"], item_id=0)["prediction"].item()
        assert found == pytest.approx(expected, abs=1e-5)
    assert "text sample.txt" in json.loads(scores[1]["sources"])
    assert "sample.txt" in [each["entry"] for each in json.loads(table("runs")["data"].item())]
    assert "whiten strength=0.5 fit_on=sample.txt alpha=1" in cli("results")
    shown = cli("explain", scores[-1]["config_id"], "--item", 1)
    assert f"IC {-np.log(wordfreq.get_frequency_dict('en')['cat']):.4g}" in shown and "not the stored" not in shown


def test_a_fit_is_stored_follows_its_text_and_sees_the_pairs_only_if_asked(caplog):
    def score(fit_on):
        return toys.pooled("pairs.tsv", embedder="vectors.txt", transform={"name": "centre", "fit_on": fit_on})[0]

    first = score("sample.txt")
    toys.write_pairs("pairs.tsv", toys.PAIRS[1:])
    with caplog.at_level(logging.INFO, "icds"):
        assert score("sample.txt")["config_id"] == first["config_id"]
    assert "Fitting" not in caplog.text and "is fitted on" not in caplog.text
    assert score("scored")["value"] != score("sample.txt")["value"]
    assert "is fitted on" not in caplog.text
    assert score("pairs.tsv")["value"] == score("scored")["value"]
    Path("sample.txt").write_text("\n".join([*SAMPLE, "The dog sleeps."]))
    assert score("sample.txt")["config_id"] != first["config_id"]
    assert "sample.txt is fitted on, and holds 1 of the 8 texts of pairs.tsv" in caplog.text


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        ("whitten", "Did you mean 'whiten'"),
        ({"name": "centre", "components": 2}, "no option `components`"),
        ({"name": "whiten", "p": "counts.txt"}, "needs `alpha` too"),
        ({"name": "remove_top", "components": 6}, "cannot remove 6 components"),
        ({"name": "whiten", "fit_size": 10}, "needs at least 7 vectors"),
        ({"name": "centre", "fit_on": "missing.txt"}, "does not exist"),
        ({"name": "sif", "fit_on": "wordfreq"}, "has only words"),
        ({"p": "wikipedia-sample-counts"}, "no counts of words"),
        ({"p": "vectors.txt"}, "line 1: expected a word and its count"),
        ({"alpha": {"from": 0, "to": 1, "step": 0.3}}, "miss 1"),
    ],
    ids=str,
)
def test_bad_settings_are_named(transform, message):
    with pytest.raises(IcdsError, match=message):
        icds_core.score("pairs.tsv", embedder="vectors.txt", transform=transform)


@pytest.mark.parametrize(
    "content",
    [gzip.compress(b"the cat", mtime=0), b'<doc id="1">\nthe cat', b'{"text": "the cat"}', b"1\tcat" + b"\t_" * 8],
)
def test_only_plain_text_is_fitted_on(content):
    Path("odd.txt").write_bytes(content)
    with pytest.raises(IcdsError, match="needs a plain file"):
        transformed(["cat"], name="centre", fit_on="odd.txt")


def test_what_a_transform_cannot_reach(tiny_models):
    with pytest.raises(IcdsError, match="needs whole words"):
        icds_core.score("pairs.tsv", embedder=tiny_models["bert"], transform="norm")
    with pytest.raises(IcdsError, match="which `model` does not read"):
        icds_core.score("pairs.tsv", embedder=tiny_models["dense"], transform="centre", composition="model")
    with pytest.raises(IcdsError, match="is in en, but the pairs are in es"):
        icds_core.score("pairs.tsv", embedder="vectors.txt", transform="sif", language="es")


def test_a_preset_fills_in_only_what_is_left_open():
    from icds_core.systems.spec import PRESET_SYSTEMS

    recipe, text = PRESET_SYSTEMS["whitened"], "The old cat sleeps."
    spelled = {"transform": recipe["transforms"], "composition": recipe["compositions"]}
    spelled["embedder"] = recipe["embedders"] | {"name": "vectors.txt"}
    assert np.array_equal(
        icds_core.compose(text, preset="whitened", embedder="vectors.txt"), icds_core.compose(text, **spelled)
    )
    (row,) = toys.pooled("pairs.tsv", preset="whitened", embedder="vectors.txt", composition="max")
    assert (row["transform"], row["composition"], json.loads(row["options"])["punctuation"]) == (
        "whiten",
        "max",
        "drop",
    )
    (row,) = toys.pooled("pairs.tsv", preset="whitened", embedder={"name": "vectors.txt", "punctuation": "keep"})
    assert json.loads(row["options"])["punctuation"] == "keep"


@pytest.mark.parametrize("name", ["whiten", "sif"])
def test_a_fit_in_parts_is_the_fit_of_the_whole(tiny_models, name, monkeypatch):
    chance = np.random.RandomState(0)
    Path("text.txt").write_text("".join(f"{' '.join(chance.choice(toys.WORDS[:-1], n))}\n" for n in range(2, 22)))
    embedders = [{"name": tiny_models["gpt2"], "words": words, "layer": 2} for words in ("mean", "alone")]
    transform = {"name": name, "fit_on": "text.txt", **({"strength": 0.25} if name == "whiten" else {})}
    values = []
    for parts in (8, 1):
        monkeypatch.setattr(fitting, "PARTS", parts)
        monkeypatch.setenv("ICDS_STORE", f"store-{parts}")
        values.append([row["value"] for row in toys.pooled("pairs.tsv", embedder=embedders, transform=transform)])
    assert values[0] == pytest.approx(values[1], abs=1e-4)
    assert not list(Path("store-8/v1/fit-parts").iterdir())


def test_one_pass_over_lone_words_serves_both_ways_of_reading_them(tiny_models, monkeypatch):
    embedders = [{"name": tiny_models["bert"], "words": words, "layer": 2} for words in ("alone", "mean")]
    transform, passed, forward = {"name": "centre", "fit_size": 400}, [], Network.hidden_states
    monkeypatch.setattr(
        Network, "hidden_states", lambda *given: passed.append(len(given[1]["input_ids"])) or forward(*given)
    )
    together = toys.pooled("pairs.tsv", embedder=embedders, transform=transform)[0]["value"]
    assert 400 < sum(passed) < 480
    monkeypatch.setenv("ICDS_STORE", "other")
    assert toys.pooled("pairs.tsv", embedder=embedders[0], transform=transform)[0]["value"] == pytest.approx(
        together, abs=1e-4
    )
