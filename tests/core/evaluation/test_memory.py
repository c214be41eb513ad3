import gc
from pathlib import Path

import pytest

import icds_core
from icds_core.embedders.view import WordVectors
from icds_core.evaluation.measuring import MeasureWorker

pytestmark = pytest.mark.usefixtures("toy")


@pytest.mark.parametrize("embedder", ["vectors.txt", "bert"])
def test_a_job_frees_its_vectors_without_the_cycle_collector(embedder, tiny_models, monkeypatch):
    """Workers seldom run the collector, so a cycle here would keep every job's vectors."""
    run, left = MeasureWorker.run, []

    def counted(worker, job):
        gc.collect()
        gc.disable()
        try:
            before = sum(type(each) is WordVectors for each in gc.get_objects())
            run(worker, job)
            left.append(sum(type(each) is WordVectors for each in gc.get_objects()) - before)
        finally:
            gc.enable()

    monkeypatch.setattr(MeasureWorker, "run", counted)
    Path("sample.txt").write_text("The old cat sleeps.\nA dog sleeps.\n")
    icds_core.score(
        "pairs.tsv",
        embedder={"name": tiny_models[embedder], "words": "mean"} if embedder == "bert" else embedder,
        transform=["none", {"name": "centre", "fit_on": "sample.txt", "alpha": 1}],
        composition=["sum", "inf"],
    )
    assert left == [0]
