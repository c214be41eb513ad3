"""A suite of the first release, from an empty store, under that release and under this code."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import polars as pl

import icds_core
from bench.commands import Run, fresh_store, timed
from bench.prediction import predictions
from bench.timing import Row, faster, side_by_side, within
from tasks.environment import environment

RELEASE = "bbbbd86"
GOALS = {"quick": 1.5, "beyond": 3}
_CHECKOUT = Path(__file__).parents[1]


def _run(code: Path, suite: Path) -> tuple[Run, pl.DataFrame]:
    """Outside the checkout, since Ray's workers import from the working folder first."""
    with fresh_store() as scratch, chdir(scratch), environment({"PYTHONPATH": str(code)}):
        run = timed(sys.executable, "-Pc", "from flows.cli import main; main()", "run", suite, "--out", "out")
        print(f"{suite.stem}, {'now' if code == _CHECKOUT else RELEASE}: {run.seconds:.0f} s", file=sys.stderr)
        return run, scores_in(scratch / "out")


def scores_in(folder: Path) -> pl.DataFrame:
    is_ascii = ~pl.concat_str("text_a", "text_b").str.contains(r"[^\x00-\x7f]").any()
    datasets = icds_core.scan("items", folder).group_by("dataset").agg(is_ascii=is_ascii)
    return icds_core.scan("scores", folder).join(datasets, "dataset").collect()


def largest_change(ours: pl.DataFrame, theirs: pl.DataFrame) -> float:
    """Of Pearson's correlation or the ROC-AUC. Ranks also depend on how ties are found.

    Only datasets in ASCII count, since the release did not put curly quotes in plain spelling.
    """
    keys = ["dataset", "config_id", "subset", "metric"]
    wanted = theirs.filter(pl.col("metric").is_in(["pearson", "roc_auc"])).join(ours, keys, how="left")
    if wanted["run_id_right"].null_count():
        raise SystemExit("The release scored cells that this code does not.")
    return float(wanted.filter("is_ascii").select((pl.col("value") - pl.col("value_right")).abs().max()).item())


def rows(name: str, rounds: int) -> Iterator[Row]:
    """Both have the same packages. A first `quick` compiles each one's kernels, and is not timed."""
    with tempfile.TemporaryDirectory() as released:
        archive = subprocess.run(["git", "archive", RELEASE], cwd=_CHECKOUT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", released], input=archive, check=True)
        codes, suites = (_CHECKOUT, Path(released)), Path(released, "flows/suites")
        for code in codes:
            _run(code, suites / "quick.yaml")
        rivals = (partial(_run, code, suites / f"{name}.yaml") for code in codes)
        seconds, ((run, ours), (_, theirs)) = side_by_side(*rivals, rounds=rounds)
    yield faster(GOALS[name], f"`{name}`, beside the release", *seconds, within(1e-4, largest_change(ours, theirs)))
    yield from predictions(f"`{name}`", run.log)
