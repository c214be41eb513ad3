"""Tuning a tiny model with random weights."""

from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from sentence_transformers import SentenceTransformer

from icds_core.base.executor import Executor
from icds_core.catalog.finder import Finder
from icds_core.embedders.registry import EmbedderSpec, find_embedder
from icds_core.training.recipe import Recipe
from icds_core.training.tuning import Tuner, loss_of, tuned
from tests.support.corpora import Watcher

RECIPE = Recipe(batch=4, rate=0.01, back=0)
PAIRS = list(permutations(("cat", "dog", "owl", "mouse"), 2))


def four(a, b):
    return f"the {a} chased the {b}", f"a {a} chased a {b}", f"the {b} chased the {a}", f"a {b} chased a {a}"


def teach(model, executor, recipe=RECIPE, rounds=4, **options):
    finder = Finder()
    teacher = find_embedder(EmbedderSpec(name=model, **options), "en", finder).model
    texts = pl.DataFrame([four(*pair) for pair in PAIRS] * rounds, orient="row")
    state = finder.store.file(tuned(teacher, texts, recipe, finder.store, executor))
    Tuner(teacher.folder, teacher.prefix, recipe).save_model(state, Path("taught"))
    return SentenceTransformer("taught", device="cpu")


def cosines(model):
    """With the rewording and with the swap."""
    vectors = np.stack([model.encode(four(*pair), normalize_embeddings=True) for pair in PAIRS])
    return np.einsum("ni,nki->k", vectors[:, 0], vectors[:, 1:3]) / len(PAIRS)


def test_the_loss_is_that_of_the_manual():
    torch.manual_seed(0)
    student, teacher = torch.nn.functional.normalize(torch.randn(2, 5, 4, 6) + 1.5, dim=3)
    recipe, lengths = Recipe(change=6, keep=2, stay=3), [3, 6, 9, 14, 26]

    def distance(cosine):
        return max(2 - 2 * cosine, 1e-4) ** 0.5

    def topic(vectors):
        return vectors.sum(0) / np.linalg.norm(vectors.sum(0))

    expected = 0
    for s, t, n in zip(student.numpy(), teacher.numpy(), lengths, strict=True):
        for i, j in (0, 1), (2, 3):
            expected += 2 * max(distance(s[i] @ s[j]) - distance(np.clip(t[i] @ t[j], 0.9, 0.97)), 0) ** 2 / 2
        for i, j in (0, 2), (0, 3), (1, 2), (1, 3):
            expected += max(distance(n / (n + 6) * t[i] @ t[j]) - distance(s[i] @ s[j]), 0) ** 2 / 4
        expected += 3 * np.sum((topic(s) - topic(t)) ** 2)
    assert loss_of(student, teacher, torch.tensor(lengths), recipe).item() == pytest.approx(expected / 5, rel=1e-5)


def test_a_swap_moves_away_and_a_rewording_stays(tiny_models):
    reworded, swapped = cosines(SentenceTransformer(tiny_models["prompted"], device="cpu"))
    assert swapped > reworded
    reworded, swapped = cosines(
        teach(tiny_models["prompted"], Executor(), RECIPE.model_copy(update={"batch": 12}), 100)
    )
    assert swapped < 0.8 < 0.9 < reworded


def test_a_prefix_is_saved_in_place_of_the_teachers_prompt(tiny_models):
    untuned = teach(tiny_models["prompted"], Executor(), RECIPE.model_copy(update={"back": 1}), 1, prefix="old ")
    given = SentenceTransformer(tiny_models["prompted"], device="cpu")
    np.testing.assert_allclose(untuned.encode("the cat"), given.encode("the cat", prompt="old "), atol=1e-6)


class Stopped(Executor):
    def map(self, job, inputs, sizes=None):
        super().map(job, [*inputs][:5], sizes[:5])
        raise KeyboardInterrupt


def test_a_stopped_run_goes_on_to_the_same_weights_and_moving_back_needs_no_tuning(tiny_models, monkeypatch):
    whole = teach(model := tiny_models["dense"], Executor()).state_dict()
    monkeypatch.setenv("ICDS_STORE", "another")
    with pytest.raises(KeyboardInterrupt):
        teach(model, Stopped())
    torch.testing.assert_close(teach(model, watcher := Watcher()).state_dict(), whole, rtol=0, atol=0)
    assert watcher.done == {"Tuning": 48 - 5 * 4}

    back = teach(model, watcher := Watcher(), RECIPE.model_copy(update={"back": 0.25})).state_dict()
    given = SentenceTransformer(model, device="cpu").state_dict()
    torch.testing.assert_close(back, {name: 0.75 * whole[name] + 0.25 * given[name] for name in whole})
    assert not watcher.done
