"""The embedder and the device kernel on a GPU: python -m bench.gpu TEXTS MODEL_FOLDER...

TEXTS has a text on each line. It needs only NumPy, Numba, PyTorch and sentence-transformers.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from bench.timing import HEADER, Row, side_by_side, within
from icds_core.algebra.compositions.general import General
from icds_core.algebra.program import compile_forest
from icds_core.base.arrays import Floats, on_host
from icds_core.embedders.networks.encoder import TransformerEncoder
from icds_core.embedders.networks.model_facts import read_model_facts
from icds_core.embedders.networks.network import Network
from icds_core.embedders.view import View
from icds_core.syntax.trees import Forest


def encoder_of(folder: Path, precision: str | None = None) -> TransformerEncoder:
    facts = read_model_facts(folder)
    return TransformerEncoder(Network(folder, layers=facts.layers, has_head=facts.has_head, precision=precision))


def sentence_vectors(encoder: TransformerEncoder, texts: list[str]) -> Floats:
    """As a worker does it: each distinct text once."""
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    return encoder.encode(list(places), [View()]).head[[places[text] for text in texts]]


def difference(ours: Floats, theirs: Floats) -> float:
    """The largest of any vector, as a share of its length."""
    return float((np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)).max())


def rows(texts: list[str], folder: Path) -> Iterator[Row]:
    peer = SentenceTransformer(str(folder), device="cuda", model_kwargs={"dtype": torch.float32})
    exact = peer.encode(texts)
    for precision, tolerance in ((None, 1e-4), ("float16", 1e-2)):
        ours, peer = encoder_of(folder, precision), peer.half() if precision else peer
        sizes = (32, 512)
        rivals = [partial(sentence_vectors, ours, texts), *(partial(peer.encode, texts, batch_size=n) for n in sizes)]
        seconds, answers = side_by_side(*rivals, rounds=3)
        for size, theirs in zip(sizes, seconds[1:], strict=True):
            work = f"{folder.name}, {precision or 'float32'}; `encode` with batches of {size}"
            yield Row(work, seconds[0], theirs, agreement=within(tolerance, difference(answers[0], exact)))
    yield composing(encoder_of(folder), list(dict.fromkeys(texts)), folder.name)
    yield cramped(encoder_of(folder), texts, exact, folder.name)


def composing(encoder: TransformerEncoder, texts: list[str], name: str) -> Row:
    view = View(layers=(encoder.network.layers,))
    encoding = encoder.encode(texts, [view])
    table, bounds = encoding.piece_vectors(view), encoding.offsets
    forest = Forest(np.arange(len(texts), dtype=np.int32), np.arange(len(texts) + 1))
    program, inf = compile_forest(forest, bounds[:-1], bounds[1:]), General("inf", 1.0, ratio_power=1)
    seconds, answers = side_by_side(
        lambda: inf.apply(table, program), lambda: inf.apply(on_host(table), program), rounds=5
    )
    work = f"{name}, `inf` over {len(table):,} pieces; copying them to the CPU's kernel"
    return Row(work, *seconds, agreement=within(1e-4, difference(*answers)))


def cramped(encoder: TransformerEncoder, texts: list[str], exact: Floats, name: str) -> Row:
    """With little more memory than the weights take, so that batches must halve."""
    torch.cuda.empty_cache()
    before, whole = encoder.budget.tokens, torch.cuda.get_device_properties().total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**28) / whole)
    (seconds,), (answer,) = side_by_side(partial(sentence_vectors, encoder, texts), rounds=1)
    torch.cuda.set_per_process_memory_fraction(1.0)
    work = f"{name}, 256 MiB free: {before:,} tokens a pass became {encoder.budget.tokens:,}"
    return Row(work, seconds, agreement=within(1e-4, difference(answer, exact)))


if __name__ == "__main__":
    lines = Path(sys.argv[1]).read_text("utf-8").splitlines()
    print(f"{torch.cuda.get_device_name()}; {len(lines):,} texts, {len(set(lines)):,} distinct\n{HEADER}")
    for model in sys.argv[2:]:
        for row in rows(lines, Path(model)):
            print(row, flush=True)
