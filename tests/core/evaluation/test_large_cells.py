from functools import partial
from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import icds_core
from icds_core.base.executor import Executor
from icds_core.catalog.entries import load_catalog
from icds_core.evaluation import computing, predicting, writer
from icds_core.evaluation.suite import load_suite
from icds_core.run import PartlyFailedError, evaluate
from tasks.local_ray import environment
from tests.support import toys


class Many(Executor):
    def __init__(self):
        self.jobs = {}

    def map(self, job, inputs, sizes=None):
        if results := super().map(job, inputs, sizes):
            self.jobs[job.name] = len(results)
        return results


def write_pairs(kind):
    chance = np.random.RandomState(0)
    texts = [" ".join(chance.choice(toys.WORDS, 3)) for _ in range(40)] + ["qqq"]
    pairs = dict.fromkeys(map(tuple, chance.choice(texts, (150, 2))))
    if kind == "rated":
        rows = [(*pair, chance.randint(5), "xy"[at % 2], rater) for at, pair in enumerate(pairs) for rater in "pqr"]
        toys.write_pairs("many.tsv", rows, ("text_a", "text_b", "gold", "subset", "rater"))
    else:
        rows = [(*pair, chance.randint(2), at // 5) for at, pair in enumerate(pairs)]
        toys.write_pairs("many.tsv", rows, ("text_a", "text_b", "gold", "group"))


def take_as_large(monkeypatch):
    for module in (computing, predicting, writer):
        monkeypatch.setattr(module, "MANY_PAIRS", 100)


def run(executor, out, store=None):
    with environment({"ICDS_STORE": f"{store or out}-store"}):
        evaluate(load_suite(Path("suite.yaml")), load_catalog(), executor, out=out, report=False)


@pytest.mark.parametrize("kind", ["rated", "labelled"])
def test_workers_that_share_the_resamples_give_what_one_job_gives(toy, kind, monkeypatch):
    write_pairs(kind)
    embedders = ["vectors.txt", {"name": "vectors.txt", "empty_texts": "drop"}]
    grid = {"embedders": embedders, "compositions": ["sum", "inf", "avg"], "similarities": ["cosine", "icm"]}
    toys.write_suite("suite.yaml", datasets=["many.tsv", "pairs.tsv"], language="en", **grid)
    run(Executor(), "whole")
    take_as_large(monkeypatch)
    run(executor := Many(), "shared")
    assert (executor.jobs["Resampling many.tsv"], executor.jobs["Scoring many.tsv"]) == (63, 12)
    assert "Resampling pairs.tsv" not in executor.jobs
    for table, keys in (("scores", ["subset", "metric"]), ("predictions", ["item_id"])):
        one, other = (
            icds_core.scan(table, out).drop("folder", "run_id", strict=False).sort("dataset", "config_id", *keys)
            for out in ("whole", "shared")
        )
        assert_frame_equal(one.collect(), other.collect(), rel_tol=0, abs_tol=1e-12)


def test_a_cell_stands_once_in_the_predictions_whichever_file_had_it(toy, monkeypatch):
    write_pairs("labelled")
    suite = partial(toys.write_suite, "suite.yaml", datasets="many.tsv", language="en", embedders="vectors.txt")
    suite(compositions=["sum", "inf"])
    run(Executor(), "results")
    before = icds_core.scan("predictions", "results").collect()
    take_as_large(monkeypatch)
    suite(compositions=["inf", "max"])
    for _ in range(2):
        run(Executor(), "results", "other")
        after = icds_core.scan("predictions", "results").collect()
        assert after.height == after.n_unique(["config_id", "item_id"]) == before.height * 3 // 2
        assert_frame_equal(after.join(before, "config_id", "semi"), before, check_row_order=False)
    assert len(list(Path("results/predictions").rglob("*.parquet"))) == 3


def test_a_model_that_fails_leaves_the_others_large_cells_scored(toy, monkeypatch):
    write_pairs("labelled")
    Path("broken.py").write_text("def embed(texts):\n    raise ValueError('no vectors today')\n")
    toys.write_suite("suite.yaml", datasets="many.tsv", language="en", embedders=["broken.py:embed", "vectors.txt"])
    take_as_large(monkeypatch)
    with pytest.raises(PartlyFailedError, match="no vectors today"):
        run(executor := Many(), "results")
    assert executor.jobs["Scoring many.tsv"] == 1
    assert set(icds_core.scan("scores", "results").collect()["embedder"]) == {"vectors.txt"}


def test_a_large_cell_with_no_score_says_why(toy, monkeypatch):
    toys.write_pairs("many.tsv", [(f"qq{at}", f"zz{at}", at % 5) for at in range(120)] + [("cat", "qq", 1)])
    toys.write_suite("suite.yaml", datasets="many.tsv", language="en", embedders="vectors.txt")
    take_as_large(monkeypatch)
    run(executor := Many(), "results")
    assert executor.jobs["Resampling many.tsv"] == 64
    assert set(icds_core.scan("scores", "results").collect()["null_reason"]) == {"constant predictions"}
