"""The public encoder beside model2vec and sentence-transformers, `icds encode`'s memory, and a plug-in's speed."""

import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from model2vec import StaticModel
from sentence_transformers import SentenceTransformer

import icds_core
from bench.commands import fresh_store, icds
from bench.encoders import folder_of
from bench.networks import difference
from bench.timing import Row, at_most, faster, side_by_side, within
from icds_core.base.arrays import unit_rows
from icds_core.base.files import lines_of
from icds_core.base.folders import mirror
from icds_core.catalog.finder import Finder

MANUAL = Path(__file__).parents[1] / "docs/how-to/composition.md"


def sentences(count: int) -> list[str]:
    """Distinct ones of 5 to 40 words, from the sample of Wikipedia."""
    found: dict[str, None] = {}
    finder = Finder()
    for file in sorted(finder.find("wikipedia-sample", "corpus").path.rglob("*.bz2"), reverse=True):
        for line in lines_of(file):
            cut = () if line.startswith("<") else re.split(r"(?<=[a-z][.!?]) (?=[A-Z])", line)
            found |= {each: None for each in cut if 4 <= each.count(" ") < 40}
        if len(found) >= count:
            break
    return list(found)[:count]


def static_rows(count: int) -> Iterator[Row]:
    texts = sentences(count)
    with tempfile.TemporaryDirectory() as folder:
        icds("export", "--preset", "whitened", "--out", Path(folder, "model"))
        peer = StaticModel.from_pretrained(Path(folder, "model"))
    # A new encoder for each round, so that none has met these words before.
    encoders = [icds_core.Encoder(preset="whitened") for _ in range(3)]
    for each in (*encoders, peer):
        each.encode(["Ready?"])
    seconds, (ours, theirs) = side_by_side(lambda: encoders.pop().encode(texts), partial(peer.encode, texts), rounds=3)
    cosines = (unit_rows(ours) * theirs).sum(axis=1)[ours.any(axis=1)]
    agreement = f"{np.mean(cosines > 0.9999):.2%} of the cosines are over 0.9999"
    within(0.01, float(np.mean(cosines <= 0.9999)))
    yield at_most(1, f"`whitened`, {len(texts):,} sentences, beside model2vec", *seconds, agreement)


def transformer_rows(count: int) -> Iterator[Row]:
    texts = sentences(count)
    ours, peer = icds_core.Encoder(embedder="minilm"), SentenceTransformer(str(folder_of("minilm")), device="cpu")
    for each in (ours, peer):
        each.encode(["Ready?"])
    seconds, vectors = side_by_side(partial(ours.encode, texts), partial(peer.encode, texts), rounds=1)
    yield faster(1.3, f"MiniLM, {len(texts):,} sentences", *seconds, within(1e-4, difference(*vectors)))


def memory_rows(count: int) -> Iterator[Row]:
    texts, runs = sentences(10 * count), []
    with tempfile.TemporaryDirectory() as folder:
        file, command = Path(folder, "texts.txt"), ("--preset", "whitened", "--out", Path(folder, "vectors.parquet"))
        for size in (1, count, 10 * count):  # the first converts the table and fits the transform
            file.write_text("".join(f"{text}\n" for text in texts[:size]), "utf-8")
            runs.append(icds("encode", file, *command, watch=True))
    _, few, many = runs
    sizes = f"{few.largest_bytes / 1e9:.2f} and {many.largest_bytes / 1e9:.2f} GB"
    work = f"`icds encode`, {count:,} and {len(texts):,} lines: {few.seconds:.1f} s and"
    yield Row(work, many.seconds, None, "1.5 times the memory", many.largest_bytes <= 1.5 * few.largest_bytes, sizes)


def plugin_rows() -> Iterator[Row]:
    """With the parses stored, and a new cell each time."""
    code = next(
        block for block in re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL) if "(batch" in block
    )
    with fresh_store() as scratch:
        (scratch / "mine.py").write_text(code)
        table, values = Path(mirror() or ".", "vectors_sample/vectors.bin"), iter(range(1, 100))
        score = partial(icds_core.score, "stsb-dev", embedder=table, parser="spacy")

        def plugin() -> None:
            score(
                composition={"name": f"{scratch}/mine.py:by_role", "arguments": {"subject": next(values)}, "version": 1}
            )

        def built_in() -> None:
            score(composition={"lambda": 1, "mu": 1 / next(values)}, structure="dependency")

        plugin()
        built_in()
        seconds, _ = side_by_side(plugin, built_in, rounds=5)
    yield at_most(3, "the manual's plug-in that reads labels, on `stsb-dev`, beside a built-in tree", *seconds, "")
