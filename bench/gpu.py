"""Checks the embedder and the kernels on a GPU against the CPU's results, and times them: python -m bench.gpu

It needs only NumPy, Numba, PyTorch and transformers, and no network. Where sentence-transformers is installed, that is
timed too. It ends with an error at the first result that differs.
"""

import argparse
import os
import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import transformers

from bench.networks import built_models, difference, encoder_of, made_up_texts, sentence_vectors
from bench.timing import HEADER, Row, side_by_side, within
from icds_core.algebra import device_kernel, kernel
from icds_core.algebra.kernel import Program, Terms, compile_forest, compile_groups
from icds_core.base.arrays import Floats, Ints, on_host
from icds_core.base.hardware import DEVICE_VARIABLE, device
from icds_core.embedders import network_encoder
from icds_core.embedders.network_encoder import TransformerEncoder
from icds_core.embedders.view import View
from icds_core.syntax.trees import CLOSE, OPEN, Forest

# As a share of a vector's length. The two halves keep 11 and 8 significant bits.
TOLERANCES = {None: 1e-4, "float16": 2e-2, "bfloat16": 1e-1}
TEXTS_ON_THE_CPU = 500


def pieces(encoder: TransformerEncoder, texts: list[str], layer: int) -> tuple[torch.Tensor, Ints]:
    encoding = encoder.encode(texts, [View(layers=(layer,))])
    return encoding.states[layer], encoding.offsets


def embedding(folder: Path, texts: list[str]) -> Iterator[Row]:
    """Every piece's vector, in the last layer and in a pass that ends early."""
    with patch.dict(os.environ, {DEVICE_VARIABLE: "cpu"}), patch.dict(network_encoder.PAD_UP_TO, cpu=0):
        plain = encoder_of(folder)
    for precision, tolerance in TOLERANCES.items():
        encoder = encoder_of(folder, precision)
        for layer in (encoder.network.layers, 1):
            rivals = (partial(_on_host, pieces, each, texts, layer) for each in (encoder, plain))
            seconds, answers = side_by_side(*rivals, rounds=1)
            work = f"{folder.name}, layer {layer} in {precision or 'float32'}; the CPU in float32"
            yield Row(work, *seconds, agreement=within(tolerance, difference(*answers)))


def _on_host(find: Callable[..., tuple[torch.Tensor, Ints]], *given: object) -> Floats:
    return on_host(find(*given)[0])


def composing(folder: Path, texts: list[str]) -> Iterator[Row]:
    """Over sequences and random trees, beside copying the pieces to the CPU and composing them there."""
    table, bounds = pieces(encoder := encoder_of(folder), texts, encoder.network.layers)
    rows = np.arange(len(table))
    programs = {
        "sequences": compile_groups(bounds, rows, rows + 1),
        "trees, from the right": compile_forest(_random_trees(bounds), rows, rows + 1, backwards=True),
    }
    folds = {"inf": (1, 1, 1), "inf_squared": (1, 1, 2), "ind": (1, 0), "avg": (0.25, -0.5)}
    work = [(name, "fold", settings) for name, settings in folds.items()]
    work += [(name, "pool", (name,)) for name in ("sum", "mean", "max")]
    for shape, program in programs.items():
        for name, function, settings in work:
            yield _kernels(f"`{name}` over {shape}", function, table, program, *settings)
    chance = np.random.default_rng(0)
    partners = np.where(chance.random(len(rows)) < 0.5, chance.permutation(rows), -1)
    terms = Terms(bounds, rows, partners, chance.integers(4, size=len(rows)), chance.random(len(rows)) + 0.5)
    yield _kernels("binding to roles", "bind", table, terms, chance.choice([-1.0, 1.0], (4, table.shape[1])))


def _kernels(name: str, function: str, table: torch.Tensor, plan: Program | Terms, *settings: object) -> Row:
    def on_device() -> Floats:
        levels = device_kernel.levels_of(plan, table.device) if isinstance(plan, Program) else plan
        return on_host(getattr(device_kernel, function)(table, levels, *settings))

    seconds, answers = side_by_side(
        on_device, lambda: getattr(kernel, function)(on_host(table), plan, *settings), rounds=3
    )
    work = f"{name}, {len(table):,} pieces; the CPU's kernel"
    return Row(work, *seconds, agreement=within(1e-4, difference(*answers)))


def _random_trees(bounds: Ints) -> Forest:
    chance, codes, offsets = random.Random(0), list[int](), [0]
    for start, stop in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
        parts = [[piece] for piece in range(start, stop)]
        while len(parts) > 1:
            at = chance.randrange(len(parts) - 1)
            parts[at : at + 2] = [[OPEN, *parts[at], *parts[at + 1], CLOSE]]
        codes += parts[0] if parts else []
        offsets.append(len(codes))
    return Forest(np.array(codes, np.int32), np.array(offsets))


def beside_sentence_transformers(folder: Path, texts: list[str], scratch: Path) -> Iterator[Row]:
    from sentence_transformers import SentenceTransformer

    peer = SentenceTransformer(str(folder), device=device(), model_kwargs={"dtype": torch.float32})
    peer.save(str(with_head := scratch / "with-head"), create_model_card=False)
    exact, sizes = peer.encode(texts), (32, 512)
    for precision in (None, "float16"):
        ours, peer = encoder_of(with_head, precision), peer.half() if precision else peer
        rivals = [partial(sentence_vectors, ours, texts), *(partial(peer.encode, texts, batch_size=n) for n in sizes)]
        seconds, answers = side_by_side(*rivals, rounds=3)
        agreement = within(TOLERANCES[precision], difference(answers[0], exact))
        for size, theirs in zip(sizes, seconds[1:], strict=True):
            work = f"{folder.name} in {precision or 'float32'}; sentence-transformers, in batches of {size}"
            yield Row(work, seconds[0], theirs, agreement=agreement)


def cramped(folder: Path, texts: list[str]) -> Row:
    """With little more memory than the weights and the results take, so that batches must halve."""
    encoder = encoder_of(folder)
    embed = partial(_on_host, pieces, encoder, texts, encoder.network.layers)
    exact, before = embed(), encoder.budget.tokens
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 3 * exact.nbytes + 2**26
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties(0).total_memory)
    try:
        (seconds,), (answer,) = side_by_side(embed, rounds=1)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    work = f"{folder.name}, short of memory: {before:,} tokens a pass became {encoder.budget.tokens:,}"
    return Row(work, seconds, agreement=within(1e-4, difference(answer, exact)))


def rows(folders: list[Path], texts: list[str], scratch: Path) -> Iterator[Row]:
    for folder in folders:
        yield from embedding(folder, texts[:TEXTS_ON_THE_CPU])
    yield from composing(folders[0], texts)
    if find_spec("sentence_transformers"):
        yield from beside_sentence_transformers(folders[0], texts, scratch)
    if device() == "cuda":
        yield cramped(folders[0], texts)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.gpu", description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="folders; by default, two with random weights")
    parser.add_argument("--texts", type=Path, help="a file with a text on each line; by default, made-up ones")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, with a GPU's batches and tiny models")
    given = parser.parse_args()
    if given.rehearse:
        os.environ[DEVICE_VARIABLE] = "cpu"
        network_encoder.PAD_UP_TO["cpu"] = network_encoder.PAD_UP_TO["cuda"]
    elif device() != "cuda":
        raise SystemExit(f"PyTorch {torch.__version__} sees no GPU here, so nothing was checked.")
    count, width, layers = (100, 32, 2) if given.rehearse else (5_000, 768, 12)
    texts = given.texts.read_text("utf-8").splitlines() if given.texts else made_up_texts(count)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    name = "A rehearsal on the CPU" if given.rehearse else torch.cuda.get_device_name()
    print(f"{name}, PyTorch {torch.__version__}, {len(texts):,} texts\n\n{HEADER}")
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(given.models or built_models(Path(scratch), width, layers), texts, Path(scratch)):
            print(row, flush=True)
    lacking = (
        "" if find_spec("sentence_transformers") else " sentence-transformers is not installed, and was not timed."
    )
    print(f"\nEvery result agrees with the CPU's.{lacking}")


if __name__ == "__main__":
    main()
