"""A suite of six shards whose embedder can stop in the middle of the fourth, so that a test can strike."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import icds_core
from tasks.local_ray import environment
from tests.support import toys
from tests.support.processes import wait_for

CALLS = 6  # one for each shard
EMBEDDER = """
import os, time, warnings, zlib
from pathlib import Path
import numpy as np
from lengths import WIDTH

SIGNALS = Path({signals!r})

def embed(texts, seed):
    with (SIGNALS / "calls").open("a") as calls:
        gpu = os.environ.get("CUDA_VISIBLE_DEVICES") or "-"
        print(zlib.crc32(repr(texts).encode()), os.environ["ICDS_HOME"], gpu, file=calls)
    if (SIGNALS / "set").exists() and len((SIGNALS / "calls").read_text().splitlines()) >= 4:
        (SIGNALS / "set").write_text(str(os.getpid()))
        (SIGNALS / "set").rename(SIGNALS / "sprung")
        time.sleep(600)
    warnings.warn("The owl is not what it seems.")
    table = np.random.RandomState(int(Path(seed).read_text())).normal(size=(997, WIDTH))
    return [[table[zlib.crc32(word.encode()) % 997] for word in text] for text in texts]
"""
SUITE = {
    "datasets": "many.tsv",
    "embedders": {"name": "trapped.py:embed", "arguments": {"seed": "seed.txt"}, "version": 1},
    "compositions": ["inf", "sum"],
    "language": "en",
}


class Trap:
    def __init__(self, signals):
        self._signals, random = signals, np.random.RandomState(0)
        texts = [" ".join(f"w{number}" for number in row) for row in random.randint(60, size=(6_000, 4))]
        pairs = list(zip(texts[::2], texts[1::2], strict=True))
        toys.write_pairs("many.tsv", [(a, b, len(set(a.split()) & set(b.split()))) for a, b in pairs])
        Path("trapped.py").write_text(EMBEDDER.format(signals=str(signals)))
        Path("lengths.py").write_text("WIDTH = 16\n")
        Path("seed.txt").write_text("7")
        toys.write_suite("suite.yaml", **SUITE)
        with environment({"ICDS_STORE": "undisturbed-store"}):
            axes = {"embedder": SUITE["embedders"], "composition": SUITE["compositions"], "language": "en"}
            icds_core.score("many.tsv", out="undisturbed", **axes)
        assert len(self.calls()) == CALLS
        (signals / "calls").write_text("")

    def calls(self):
        """Each call's texts, node and GPU."""
        return [line.split() for line in (self._signals / "calls").read_text().splitlines()]

    def set(self):
        (self._signals / "set").touch()

    def sprung(self, run):
        """The id of the actor's process, once it has stopped."""
        wait_for((self._signals / "sprung").exists, "the trap", while_running=run)
        return int((self._signals / "sprung").read_text())


@contextmanager
def trap():
    with tempfile.TemporaryDirectory() as signals:
        yield Trap(Path(signals))


def assert_undisturbed(out="results", tolerance=1e-4):
    """The same rows, none twice, and values within the tolerance."""
    for name, keys in (
        ("scores", ["config_id", "subset", "metric"]),
        ("predictions", ["config_id", "item_id"]),
        ("items", "item_id"),
    ):
        ours, theirs = (
            icds_core.scan(name, folder).drop("folder", "run_id", strict=False).sort(keys).collect()
            for folder in (out, "undisturbed")
        )
        if name == "scores":  # a Ray job has a working folder of its own
            placeless = pl.col("spec").str.replace('"base": "[^"]*"', "")
            ours, theirs = ours.with_columns(placeless), theirs.with_columns(placeless)
        assert theirs.height
        assert not ours.select(pl.struct(keys).is_duplicated().any()).item()
        assert_frame_equal(ours, theirs, rel_tol=0, abs_tol=tolerance)
