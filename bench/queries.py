"""Times the commands that read results, on 40 million made-up prediction rows and 10,000 configurations.

    python bench/queries.py FOLDER

The folder is filled on first use: a WORD2DEF-sized dataset under 528 configurations, and a small one under 10,000.
"""

import os
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

import icds_core

COMMANDS = [
    "results",
    "results --pivot dataset --best-per composition",
    "results --sql 'select config_id, avg(prediction) from predictions group by config_id limit 5'",
    "compare mu=0 mu=0.5 --dataset large.parquet",
    "report",
]


def fill() -> None:
    random, words = np.random.default_rng(0), [f"w{chr(97 + n % 26)}{n}" for n in range(2_000)]
    Path("vectors.txt").write_text("".join(f"{word} {' '.join(map(str, random.normal(size=8)))}\n" for word in words))

    def texts(count: int) -> list[str]:
        return [" ".join(row) for row in random.choice(words, (count, 5))]

    definitions = np.repeat(texts(751), 101)
    large = {"text_a": definitions, "text_b": random.choice(words, len(definitions)), "group": definitions}
    pl.DataFrame(large | {"gold": np.tile([1] + [0] * 100, 751)}).write_parquet("large.parquet")
    pl.DataFrame({"text_a": texts(30), "text_b": texts(30), "gold": random.random(30)}).write_parquet("small.parquet")
    for dataset, count in (("large.parquet", 528), ("small.parquet", 10_000)):
        sweep = [{"lambda": 1, "mu": round(step / count, 6)} for step in range(count)]
        icds_core.score(dataset, embedder="vectors.txt", composition=sweep, language="en", out="results")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        if sys.argv[2:] == ["--fill"]:
            return fill()
        if not Path("results").exists():  # in a process of its own, whose memory the timed ones do not inherit
            subprocess.run([sys.executable, Path(__file__).absolute(), ".", "--fill"], check=True)
        print(f"{icds_core.scan('predictions').select(pl.len()).collect().item():,} prediction rows")
        for command in COMMANDS:
            started = time.monotonic()
            child = subprocess.Popen(
                f"exec {Path(sys.executable).with_name('icds')} {command}", shell=True, stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds, failed = time.monotonic() - started, "  FAILED" * bool(status)
            print(f"{seconds:5.2f} s  {usage.ru_maxrss / 1e6:.2f} GB  icds {command}{failed}")
    return None


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
