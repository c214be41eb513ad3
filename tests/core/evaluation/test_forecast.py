from importlib.util import find_spec
from pathlib import Path

import pytest

import icds_core
from flows.cli.first_look import first_look
from icds_core.catalog.finder import Finder
from icds_core.datasets import loading
from icds_core.evaluation.computing import forecast
from icds_core.evaluation.suite import load_suite
from tests.support import toys

pytestmark = pytest.mark.usefixtures("toy")


def forecast_for(*embedders):
    toys.write_suite("suite.yaml", datasets="pairs.tsv", embedders=list(embedders))
    finder = Finder()
    return forecast(first_look(load_suite(Path("suite.yaml")), Path("out"), finder, skip_unavailable=False), finder)


def test_workers_start_early_only_for_the_models_that_have_work(tiny_models):
    bert = str(tiny_models["bert"])
    both = forecast_for("vectors.txt", bert)
    assert (both.jobs, both.uses_gpu) == (2, True)
    assert all(map(find_spec, both.modules))
    icds_core.score("pairs.tsv", embedder=bert)
    assert forecast_for(bert) is None
    table = forecast_for("vectors.txt", bert)
    assert (table.jobs, table.uses_gpu) == (1, False)
    assert set(table.modules) < set(both.modules)


def test_a_large_file_is_work_before_there_is_a_plan(monkeypatch):
    monkeypatch.setattr(loading, "MANY_PAIRS", 0)
    found = forecast_for("vectors.txt")
    assert found.jobs == 1 < found.most_jobs
