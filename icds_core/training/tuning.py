"""Tuning a sentence encoder on examples, with its untuned self as the teacher.

The job has several legs. Each ends with its state in the store, so a run that is killed goes on.
"""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.util import batch_to_device
from torch import Tensor
from torch.nn.functional import normalize

from icds_core.base.executor import Executor, Job, local_path
from icds_core.base.hardware import device
from icds_core.base.store import Store, digest, package_versions, source_checksum
from icds_core.embedders.model_facts import LOCAL
from icds_core.embedders.transformer import Transformer
from icds_core.training.recipe import Recipe

_KEPT, _CHANGED = ([0, 2], [1, 3]), ([0, 0, 1, 1], [2, 3, 2, 3])  # the pairs among an example's four texts
_TEXTS_AT_A_TIME = 32  # on a CPU, by length, so that little is padding
_WARM_UP = 0.05
STAGE, FILE, LEGS = "tuning", "state.pt", 25

Leg = tuple[str | None, str, list[tuple[list[tuple[str, ...]], float]]]  # the last leg's key, its own, and its steps


def _distance(cosine: Tensor) -> Tensor:
    """A cosine has no slope where two texts start out all but equal."""
    return (2 - 2 * cosine).clamp(min=1e-4).sqrt()


def loss_of(student: Tensor, teacher: Tensor, words: Tensor, recipe: Recipe) -> Tensor:
    """Each model has a unit vector for each example and each of its four texts. `words` has each example's length."""
    own, given = student @ student.mT, teacher @ teacher.mT
    keep = _distance(own[:, *_KEPT]) - _distance(given[:, *_KEPT].clamp(0.9, 0.97))
    ratio = words / (words + recipe.change)  # one edit says less of a long text
    change = _distance(ratio[:, None] * given[:, *_CHANGED]) - _distance(own[:, *_CHANGED])
    topics, theirs = normalize(student.mean(1), dim=1), normalize(teacher.mean(1), dim=1)
    stay = (topics - theirs).square().sum(1)
    return recipe.keep * keep.relu().square().mean() + change.relu().square().mean() + recipe.stay * stay.mean()


class Tuner:
    """Dropout stays off, and the word embeddings stay as they are."""

    def __init__(self, folder: Path, prefix: str, recipe: Recipe, place: str | None = None) -> None:
        transformers.logging.disable_progress_bar()
        self._recipe, self._device = recipe, place or device()
        plain = {"model_kwargs": {"attn_implementation": "eager"}}  # the fused one is slower on short texts
        self.teacher: Any = SentenceTransformer(str(folder), device=self._device, **LOCAL | plain).float().eval()
        if prefix:  # it is saved with the model, which was taught to expect it
            self.teacher.prompts["taught"], self.teacher.default_prompt_name = prefix, "taught"
        self.student: Any = deepcopy(self.teacher)
        self.student[0].auto_model.get_input_embeddings().requires_grad_(False)
        self._weights = {name: each for name, each in self.student.named_parameters() if each.requires_grad}
        self._optimiser = torch.optim.AdamW(self._weights.values(), weight_decay=0, fused=True)
        # The products run in bfloat16 where the hardware has it. The weights stay in float32.
        is_fast = self._device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
        self._is_halved = torch.cuda.is_bf16_supported() if self._device == "cuda" else is_fast

    def vectors(self, model: Any, texts: Sequence[str]) -> Tensor:
        order = torch.tensor([len(text) for text in texts]).argsort(stable=True)
        prompt, parts = model.prompts.get(model.default_prompt_name), []
        with torch.autocast(self._device, torch.bfloat16, enabled=self._is_halved):
            for some in order.split(_TEXTS_AT_A_TIME if self._device == "cpu" else len(texts)):
                inputs = model.preprocess([texts[at] for at in some], prompt=prompt)
                parts.append(model(batch_to_device(inputs, self._device))["sentence_embedding"].float())
        return normalize(torch.cat(parts)[order.argsort()], dim=1)

    def step(self, examples: Sequence[Sequence[str]], done: float) -> float:
        """`done` is the share of all steps, in the middle of this one. Gives the loss."""
        texts, shape = [text for example in examples for text in example], (len(examples), 4, -1)
        with torch.no_grad():
            given = self.vectors(self.teacher, texts).view(shape)
        words = torch.tensor([len(example[0].split()) for example in examples], device=self._device)
        loss = loss_of(self.vectors(self.student, texts).view(shape), given, words, self._recipe)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._weights.values(), 1, error_if_nonfinite=True)
        self._optimiser.param_groups[0]["lr"] = self._recipe.rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        self._optimiser.step()
        self._optimiser.zero_grad()
        return loss.item()

    def save_state(self, file: Path) -> None:
        torch.save({"weights": self._weights, "optimiser": self._optimiser.state_dict()}, file)

    def load_state(self, file: Path | None) -> None:
        """With no file, it starts from the teacher."""
        state = torch.load(file, self._device, weights_only=True) if file else None
        self.student.load_state_dict(state["weights"] if state else self.teacher.state_dict(), strict=False)
        self._optimiser.load_state_dict(state["optimiser"] if state else self._optimiser.state_dict() | {"state": {}})

    def save_model(self, state: Path, folder: Path) -> None:
        """With the weights moved part of the way back to the teacher's."""
        self.load_state(state)
        with torch.no_grad():
            for own, given in zip(self.student.parameters(), self.teacher.parameters(), strict=True):
                own.lerp_(given, self._recipe.back)
        self.student.save(str(folder), create_model_card=False)


def _run(store: Store, tuner: Tuner, leg: Leg) -> None:
    before, key, steps = leg
    if store.get(STAGE, key) is None:
        tuner.load_state(store.require(STAGE, before).file(FILE) if before else None)
        for examples, done in steps:
            tuner.step(examples, done)
        with store.put(STAGE, key) as stored:
            tuner.save_state(stored.folder / FILE)
    if before:
        store.remove(STAGE, before)


def tuned(teacher: Transformer, texts: pl.DataFrame, recipe: Recipe, store: Store, executor: Executor) -> str:
    """Names the last state in the store. `texts` has an example's four in each row."""
    rows = texts.rows()
    batches = [rows[start : start + recipe.batch] for start in range(0, len(rows), recipe.batch)]
    steps = [(batch, (at + 0.5) / len(batches)) for at, batch in enumerate(batches)]
    size = -(-len(steps) // LEGS)
    parts = [steps[start : start + size] for start in range(0, len(steps), size)]
    settings = recipe.model_dump(exclude={"back", "examples"})  # moving back needs no new tuning
    setup = digest(source_checksum(Tuner), teacher.key, package_versions(*teacher.libraries), settings, rows)
    keys = [digest(setup, number, size) for number in range(len(parts))]
    done = max((at + 1 for at, key in enumerate(keys) if store.get(STAGE, key)), default=0)
    legs = [*zip([None, *keys], keys, parts, strict=False)][done:]
    job = Job(
        "Tuning",
        partial(_run, store),
        lambda: Tuner(local_path(teacher.folder), teacher.prefix, recipe),
        "examples",
        memory_bytes=2 * teacher.memory_bytes,
        uses_gpu=True,
        files=lambda _: [(teacher.folder,)],
        in_order=True,
    )
    executor.map(job, iter(legs), [sum(len(batch) for batch, _ in steps) for *_, steps in legs])
    return store.require(STAGE, keys[-1]).reference(FILE)
