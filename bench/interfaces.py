"""Each feature through each interface, on few texts and on many; and the small cases beside their peers."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
import torch
from model2vec import StaticModel
from sentence_transformers import SentenceTransformer

import icds_core
from bench.commands import icds
from bench.encoders import folder_of, pairs_of
from bench.networks import difference
from bench.systems import sentences
from bench.timing import Row, at_most, side_by_side, within
from icds_core.algebra.word_matching import align_all, align_pairs
from icds_core.base.arrays import unit_rows
from icds_core.embedders.cpu_graph import FEWEST_WEIGHTS  # noqa: F401 (it keeps ONNX Runtime from reporting)

# Each with whether a network or a parser makes it slow.
FEATURES = {
    "a table under `inf`": ({"embedder": "en_core_web_lg"}, False),
    "`whitened`": ({"preset": "whitened"}, False),
    "`roles-static`": ({"preset": "roles-static"}, True),
    "MiniLM": ({"embedder": "minilm"}, True),
}


def _interfaces(settings: dict[str, str], scratch: Path) -> dict[str, Callable[[list[str]], object]]:
    flags = [each for name, value in settings.items() for each in (f"--{name}", value)]
    icds("export", *flags, "--out", folder := scratch / "export")

    def command(texts: list[str]) -> None:
        (file := scratch / "texts.txt").write_text("\n".join(texts), "utf-8")
        icds("encode", file, *flags, "--out", scratch / "vectors.npy")

    def score(texts: list[str]) -> None:
        """Each text stands in two pairs, and there are at least three."""
        texts = [*texts, "A cat sleeps.", "Dogs bark."] if len(texts) == 1 else texts
        pairs = {"text_a": texts, "text_b": [*texts[1:], texts[0]], "gold": np.arange(len(texts)) % 5 / 2}
        pl.DataFrame(pairs).write_parquet(file := scratch / "pairs.parquet")
        icds_core.score(file, **settings)

    found = {"`icds encode`": command, "`score`": score, "`Encoder`": icds_core.Encoder(**settings).encode}
    found["its export"] = SentenceTransformer(str(folder), device="cpu", trust_remote_code=True).encode
    if (folder / "model.safetensors").exists():
        found["its export in `Encoder`"] = icds_core.Encoder(embedder=folder).encode
    return found


def rows(most: int, most_if_slow: int) -> Iterator[Row]:
    """Every call gets texts that no other of this feature has had."""
    every = sentences(6 * most)
    for feature, (settings, is_slow) in FEATURES.items():
        with tempfile.TemporaryDirectory() as scratch:
            fresh = iter(every)
            for name, run in _interfaces(settings, Path(scratch)).items():
                run(list(islice(fresh, 10)))
                for count in (1, 100, most_if_slow if is_slow else most):
                    rounds = 1 if count > 100 or name == "`icds encode`" else 5
                    (seconds,), _ = side_by_side(lambda: run(list(islice(fresh, count))), rounds=rounds)  # noqa: B023
                    yield Row(f"{feature}, {name}, {count:,} text{'s' * (count > 1)}", seconds)


def _one_by_one(encode: Callable[[str], object], texts: Iterator[str], count: int) -> np.ndarray:
    return np.array([encode(text) for text in islice(texts, count)])


def one_text_rows(count: int) -> Iterator[Row]:
    """A time is that of one call, on a sentence that it has not met."""
    texts = list(dict.fromkeys(pairs_of("stsb-test", None)[0]))

    def timed(*rivals: Callable[[str], object]) -> tuple[list[float], list[np.ndarray]]:
        for each in rivals:
            each("Ready?")
        seconds, answers = side_by_side(
            *(partial(_one_by_one, each, iter(texts), count // 5) for each in rivals), rounds=5
        )
        return [each / (count // 5) for each in seconds], answers

    with tempfile.TemporaryDirectory() as folder:
        icds("export", "--preset", "whitened", "--out", Path(folder, "model"))
        peer = StaticModel.from_pretrained(Path(folder, "model"))
    seconds, (ours, theirs) = timed(icds_core.Encoder(preset="whitened").encode, peer.encode)
    yield at_most(
        2, "one text, `whitened`, beside model2vec", *seconds, within(1e-4, difference(unit_rows(ours), theirs))
    )
    seconds, answers = timed(
        icds_core.Encoder(embedder="minilm").encode, SentenceTransformer(str(folder_of("minilm"))).encode
    )
    yield at_most(0.5, "one text, MiniLM, beside sentence-transformers", *seconds, within(1e-4, difference(*answers)))
    pairwise = icds_core.Encoder(preset="whitened").similarity_pairwise
    seconds, answers = timed(
        partial(icds_core.compare, "A cat.", preset="whitened"), lambda text: pairwise("A cat.", text)[0]
    )
    yield at_most(1.1, "`compare`, beside `Encoder`", *seconds, within(1e-6, np.abs(answers[0] - answers[1]).max()))


def int8_rows() -> Iterator[Row]:
    """The peer is the model as ONNX Runtime quantises it, in sorted batches of 32."""
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    texts, exact = list(dict.fromkeys(pairs_of("stsb-test", None)[0])), SentenceTransformer(str(folder_of("minilm")))
    model, names = exact[0].auto_model, ["input_ids", "attention_mask"]
    model.set_attn_implementation("eager")

    class Bare(torch.nn.Module):
        def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            return self.model(input_ids=ids, attention_mask=mask).last_hidden_state

    (bare := Bare()).model, probe = model, exact.tokenizer(texts[:8], padding=True, return_tensors="pt")
    with tempfile.TemporaryDirectory() as folder:
        whole, small, axes = f"{folder}/whole.onnx", f"{folder}/small.onnx", {name: {0: "a", 1: "b"} for name in names}
        options = {"input_names": names, "dynamic_axes": axes, "opset_version": 20, "dynamo": False}
        torch.onnx.export(bare.eval(), tuple(probe[name] for name in names), whole, **options)
        quantize_dynamic(whole, small, per_channel=True, reduce_range=True)
        session = onnxruntime.InferenceSession(small)

    def peer() -> np.ndarray:
        order, vectors = np.argsort(list(map(len, texts))), np.zeros((len(texts), 384), np.float32)
        for batch in np.split(order, range(32, len(order), 32)):
            inputs = exact.tokenizer([texts[at] for at in batch], padding=True, return_tensors="np")
            (states,) = session.run(None, {name: inputs[name] for name in names})
            vectors[batch] = (states * inputs["attention_mask"][..., None]).sum(axis=1)
        return unit_rows(vectors)

    (ours := icds_core.Encoder(embedder={"name": "minilm", "precision": "int8"})).encode(texts[:200])
    (seconds, answers), truth = side_by_side(partial(ours.encode, texts), peer, rounds=3), exact.encode(texts)
    least = [float((each * truth).sum(axis=1).min()) for each in answers]
    within(0.01, 1 - least[0])
    work = f"`int8` MiniLM, {len(texts):,} texts of STS-B, beside ONNX Runtime's own"
    yield at_most(1, work, *seconds, f"least cosines with float32: {least[0]:.3f} and {least[1]:.3f}")


def greedy_rows(count: int) -> Iterator[Row]:
    texts, system = pairs_of("stsb-test", count)[0], icds_core.Encoder(embedder="minilm", similarity="greedy")._system
    (left, right), options = (
        (system.of_texts(texts[side::2])[0].in_order() for side in (0, 1)),
        system.similarity.alignment,
    )

    def products() -> None:
        for start in range(0, len(left.units), 512):
            left.units[start : start + 512] @ right.units.T

    seconds, (ours, _) = side_by_side(partial(align_all, left, right, options), products, rounds=3)
    pairs = align_pairs(left.joined([left, right]), np.arange(count), count + np.arange(count), options)
    work = f"`greedy`, {count:,} by {count:,} texts, beside the products of their words"
    yield at_most(3, work, *seconds, within(1e-5, np.abs(np.diag(ours) - pairs).max()))
