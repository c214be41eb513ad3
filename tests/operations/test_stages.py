"""A run is struck in each stage that its workers do, and still ends with an undisturbed run's scores and intervals."""

import random
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from icds_core.base.executor import Executor
from icds_core.base.folders import home
from icds_core.catalog.entries import load_catalog
from icds_core.datasets.loading import MANY_PAIRS
from icds_core.evaluation.suite import load_suite
from icds_core.run import evaluate
from tasks.local_ray import environment
from tasks.ray_executor import PAIRS_WORTH_A_HANDOVER
from tests.support import toys
from tests.support.commands import ICDS, icds, table
from tests.support.cutting_proxy import cutting_proxy
from tests.support.trap import assert_undisturbed

pytestmark = [pytest.mark.operations, pytest.mark.usefixtures("prefect_url")]

# The event in a worker at which each stage is struck: just before it publishes its work, or halfway through.
STRIKES = {
    "Fitting transforms": ("os.rename", "/fit-parts/"),
    "Adding up the fits": ("os.rename", "/fits/"),
    "Scoring": ("os.rename", "/v1/scores/"),
    "Testing the systems": ("os.rename", "/rankings/"),
    "Writing the tables": ("os.rename", "/results/scores/"),
    "Testing and drawing": ("import", "matplotlib"),
}
STRIKES_AT_LARGE_CELLS = {
    "Cutting into shards": ("os.rename", "/rivals/"),
    "Predicting": ("os.rename", "/v1/predictions/"),
    "Resampling": ("open", "bootstrap._count"),
    "Scoring many": ("os.rename", "/v1/scores/"),
    "Packing": ("os.rename", "/v1/packed/"),
}
# Python runs this in every process that it starts.
SITE = """
import os, signal, sys, time

def strike(event, given):
    for stage, (wanted, part) in {strikes!r}.items():
        if event == wanted and part in str(given[event == "os.rename"]) and "default_worker" in sys.argv[0]:
            try:
                os.mkdir(os.path.join({struck!r}, stage))
            except FileExistsError:
                return
            os.kill(int(open({victim!r}).read() or os.getpid()), signal.SIGKILL)
            time.sleep(600)

sys.addaudithook(strike)
"""
EMBEDDER = """
import zlib
import numpy as np

TABLE = np.random.RandomState(0).normal(size=(997, 16))

def embed(texts):
    return [[TABLE[zlib.crc32(word.encode()) % 997] for word in text] for text in texts]
"""


def write_pairs(count, chance):
    texts = [" ".join(chance.choice(toys.WORDS, 5)) for _ in range(3_000)]
    toys.write_pairs(
        "many.tsv", [(a, b, len({*a.split()} & {*b.split()})) for a, b in chance.choice(texts, (count, 2))]
    )


def run_undisturbed():
    with environment({"ICDS_STORE": "undisturbed-store"}):
        evaluate(load_suite(Path("suite.yaml")), load_catalog(), Executor(), out="undisturbed", report=False)


@pytest.fixture
def large_suite(toy):
    write_pairs(MANY_PAIRS, np.random.RandomState(0))
    toys.write_suite(
        "suite.yaml", datasets="many.tsv", language="en", compositions=["sum", "inf"], embedders="vectors.txt"
    )
    run_undisturbed()


@pytest.fixture
def suite(toy):
    write_pairs(PAIRS_WORTH_A_HANDOVER, chance := np.random.RandomState(0))
    Path("hashed.py").write_text(EMBEDDER)
    Path("plain.txt").write_text("".join(f"{' '.join(chance.choice(toys.WORDS, 9))}\n" for _ in range(200)))
    toys.write_suite(
        "suite.yaml",
        datasets="many.tsv",
        language="en",
        compositions=["sum", "inf"],
        grids=[
            {"embedders": "hashed.py:embed", "transforms": ["none", {"name": "remove_top", "fit_on": "plain.txt"}]},
            {"embedders": "vectors.txt"},
        ],
    )
    run_undisturbed()


@pytest.fixture
def struck(tmp_path, monkeypatch, request):
    """A folder with an entry for each stage that has been struck. The file `victim` may hold a process's id."""
    for name in ("struck", "site"):
        Path(name).mkdir()
    Path("victim").touch()
    places = {name: str(tmp_path / name) for name in ("struck", "victim")}
    strikes = STRIKES_AT_LARGE_CELLS if "large_suite" in request.fixturenames else STRIKES
    Path("site/sitecustomize.py").write_text(SITE.format(strikes=strikes, **places))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=":")
    return tmp_path / "struck"


def test_a_worker_killed_in_each_stage(suite, struck):
    log = icds("run", "suite.yaml").stderr
    assert sorted(re.findall(f"({'|'.join(STRIKES)}).*: a worker died", log)) == sorted(STRIKES), log
    assert_undisturbed(tolerance=1e-6)
    assert table("runs")["status"].to_list() == ["completed"]
    assert "hashed.py:embed" in Path("results/report.html").read_text()


@pytest.mark.long
def test_the_driver_killed_in_each_stage(suite, struck):
    for _ in STRIKES:
        if (struck / "Scoring").exists():  # with nothing to measure, a run of this size would start no worker
            for folder in (home() / "store/v1/measurements", *list((home() / "store/v1/scores").glob("[!.]*"))[:1]):
                shutil.rmtree(folder, ignore_errors=True)
        run = subprocess.Popen([ICDS, "run", "suite.yaml"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        Path("victim").write_text(str(run.pid))
        assert run.wait(240) == -signal.SIGKILL
        if len(list(struck.iterdir())) == len(STRIKES):  # two workers may strike at once
            break
    assert {each.name for each in struck.iterdir()} == set(STRIKES)
    icds("run", "suite.yaml")
    assert_undisturbed(tolerance=1e-6)
    assert "hashed.py:embed" in Path("results/report.html").read_text()


def test_a_worker_killed_in_each_stage_of_large_cells(large_suite, struck):
    log = icds("run", "suite.yaml", "--workers", "2").stderr
    assert re.findall(f"({'|'.join(STRIKES_AT_LARGE_CELLS)}).*: a worker died", log) == list(STRIKES_AT_LARGE_CELLS), (
        log
    )
    assert_undisturbed(tolerance=1e-6)


@pytest.mark.long
def test_the_driver_killed_in_each_stage_of_large_cells(large_suite, struck):
    for _ in STRIKES_AT_LARGE_CELLS:
        command = [ICDS, "run", "suite.yaml", "--workers", "2"]
        run = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        Path("victim").write_text(str(run.pid))
        assert run.wait(240) == -signal.SIGKILL
    assert {each.name for each in struck.iterdir()} == set(STRIKES_AT_LARGE_CELLS)
    icds("run", "suite.yaml", "--workers", "2")
    assert_undisturbed(tolerance=1e-6)


@pytest.mark.parametrize(("written", "stages"), [("suite", STRIKES), ("large_suite", STRIKES_AT_LARGE_CELLS)])
def test_answers_from_s3_cut_at_random(request, written, stages, s3_server, bucket):
    request.getfixturevalue(written)
    chance, cuts = random.Random(0), Counter()

    def should_cut(path):
        is_cut = cuts[path] < 3 and chance.random() < 0.4  # so that chance alone cannot use up a request's tries
        cuts[path] += is_cut
        return is_cut

    with cutting_proxy(s3_server.variables["AWS_ENDPOINT_URL"], should_cut) as proxy:
        places = ["--store", f"{bucket}/store", "--out", f"{bucket}/out", "--workers", "2"]
        log = icds("run", "suite.yaml", *places, env={"AWS_ENDPOINT_URL": proxy}).stderr
    assert all(re.search(f"{stage}.* in all", log) for stage in stages), log
    assert cuts.total() > 10
    assert_undisturbed(f"{bucket}/out", tolerance=1e-6)
