"""A run on one machine is struck in the middle of a shard, and still ends with an undisturbed run's scores."""

import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import psutil
import pytest

import icds_core
from icds_core.base.folders import home
from tests.support import toys
from tests.support.cluster import OWN_MOUNTS, can_mount
from tests.support.commands import ICDS, icds, table
from tests.support.processes import family, started, survivors
from tests.support.trap import CALLS, SUITE, assert_undisturbed

pytestmark = [pytest.mark.operations, pytest.mark.filterwarnings("ignore:The owl")]
ONE_WORKER = [ICDS, "run", "suite.yaml", "--workers", 1]


def repeats(trap):
    """How many of the embedder's calls were made once, and how many twice."""
    return Counter(Counter(texts for texts, *_ in trap.calls()).values())


def test_an_actor_killed(trap, prefect_url):
    trap.set()
    with started(ONE_WORKER, log := Path("log")) as run:
        os.kill(trap.sprung(run), signal.SIGKILL)
        assert run.wait(240) == 0, log.read_text()
    assert repeats(trap) == {1: CALLS - 1, 2: 1}
    assert "a worker died" in table("runs")["warnings"].item()
    assert_undisturbed()


def test_the_driver_killed_and_run_again_with_more_workers(trap, prefect_url):
    trap.set()
    with started(ONE_WORKER, Path("log"), env=os.environ | {"PREFECT_API_URL": ""}) as run:
        trap.sprung(run)
        assert "A run is using the store" in icds("store", "prune", "--older-than", 0, fails=True).stderr
        processes = family(run)
        assert any("prefect_process" in " ".join(each.cmdline()) for each in psutil.Process(run.pid).children())
        run.kill()
    # Ray's two agents may spend a minute trying to report the death to a head that has died too.
    assert {name for name, *_ in survivors(processes)} <= {"ray::DashboardAgent", "ray::RuntimeEnvAgent"}
    icds("run", "suite.yaml", "--workers", 2)
    assert not survivors(processes, 70)
    assert repeats(trap) == {1: CALLS - 1, 2: 1}
    assert_undisturbed()


def test_ctrl_c_at_a_terminal_ends_every_process(trap):
    trap.set()
    with started(ONE_WORKER, log := Path("log"), start_new_session=True) as run:
        trap.sprung(run)
        processes = family(run)
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(60) == 130
    assert not survivors(processes, seconds=15)
    assert "Traceback" not in log.read_text()
    assert table("runs")["status"].to_list() == ["failed"]


def test_two_runs_at_once_on_one_output(trap, prefect_url):
    for name, compositions in (("a", ["inf"]), ("b", ["sum", "inf"])):
        toys.write_suite(f"{name}.yaml", **SUITE | {"compositions": compositions})
    with started([ICDS, "run", "a.yaml"], Path("a.log")) as a, started([ICDS, "run", "b.yaml"], Path("b.log")) as b:
        assert (a.wait(400), b.wait(400)) == (0, 0), Path("a.log").read_text() + Path("b.log").read_text()
    assert table("runs")["status"].to_list() == ["completed"] * 2
    assert_undisturbed()


@pytest.mark.parametrize(("full", "size"), [("store", "400k"), ("results", "40k")])
def test_a_full_disk(trap, prefect_url, full, size):
    if not can_mount():
        pytest.skip("needs Linux mount namespaces")
    (disk := home() / "store" if full == "store" else Path("results").absolute()).mkdir()
    script = f"""
        mount -t tmpfs -o size={size} none {disk}
        {ICDS} run suite.yaml --workers 1 2> first.log && exit 1
        find results -name '*.parquet' > tables
        mount -o remount,size=100m {disk} && {ICDS} run suite.yaml && cp -r results copied
    """
    done = subprocess.run([*OWN_MOUNTS, "sh", "-c", script], capture_output=True, text=True)
    first = Path("first.log").read_text()
    assert done.returncode == 0, first + done.stderr
    assert re.search(f"\nError: There is no room left on the disk of {disk}. Finished work is kept.*\n$", first)
    assert "Traceback" not in first
    assert not re.search("scores|predictions|items", Path("tables").read_text())
    assert repeats(trap)[1] >= 2
    assert_undisturbed("copied")


def test_truncated_files_in_the_store_are_found_and_only_they_are_rebuilt(trap, prefect_url):
    icds_core.score("many.tsv", embedder=SUITE["embedders"], composition=SUITE["compositions"], language="en")
    for file in (next((home() / "store").rglob("values.npy")), *(home() / "store").rglob("predictions.npz")):
        os.truncate(file, 100)
    assert icds("run", "suite.yaml").stderr.count("is damaged and will be made again") == 3
    assert repeats(trap) == {1: CALLS - 1, 2: 1}
    assert_undisturbed()
