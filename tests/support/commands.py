"""Running the installed `icds` command."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl

ICDS = str(Path(sys.executable).with_name("icds"))
CHECKOUT = Path(__file__).parents[2]


def icds(*arguments, fails=False, command=(ICDS,), env=None, timeout=900):
    done = subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, env=os.environ | (env or {}), timeout=timeout
    )
    assert (done.returncode != 0) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def table(name, out="results"):
    return pl.scan_parquet(f"{out}/{name}/**/*.parquet").collect()


def snapshot(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*.parquet")}
