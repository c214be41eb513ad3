"""The package as users get it: built, installed elsewhere, and run among files of their own."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import toys
from tests.support.commands import CHECKOUT, icds, table

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def source_repository(folder):
    for name in ("icds_core", "tasks", "flows"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "data_catalog.yaml", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Source"]):
        run(*git, *arguments, cwd=folder)
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
@pytest.mark.operations
def test_run_works_when_installed_and_beside_a_users_tasks_and_flows(route, toy, prefect_url, tmp_path_factory):
    source, place = source_repository(tmp_path_factory.mktemp("source")), tmp_path_factory.mktemp("venv")
    venv.create(place, symlinks=True)
    python = place / "bin/python"
    # The libraries are borrowed by path, which does not bring the checkout's editable install along.
    (next(place.glob("lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    wanted = f"git+{source.as_uri()}"
    if route == "wheel":
        run(*PIP, "wheel", *OFFLINE, "--wheel-dir", place, source)
        wanted = next(place.glob("*.whl"))
    run(python, *PIP[1:], "install", "--ignore-installed", *OFFLINE, wanted)
    shutil.rmtree(source)
    assert run(python, "-c", "import tasks; print(tasks.__file__)").startswith(str(place))

    Path("tasks.py").write_text("def skew(a, b):\n    return a + 2 * b\n")
    Path("flows").mkdir()
    Path("flows/__init__.py").write_text("raise SystemExit('the wrong flows')\n")
    toys.write_suite(
        "suite.yaml",
        datasets=["pairs.tsv", "simlex999"],
        embedders="vectors.txt",
        compositions=["inf", "tasks.py:skew"],
    )
    assert "4 computed" in icds("run", "suite.yaml", command=[place / "bin/icds"]).stdout
    assert table("scores").filter(dataset="pairs.tsv")["value"].null_count() == 0
    assert "Unknown suite" in icds("run", "quik", command=[place / "bin/icds"], fails=True).stderr
    assert len(list(place.glob("lib/*/site-packages/flows/suites/*.yaml"))) == len(
        list((CHECKOUT / "flows/suites").glob("*.yaml"))
    )
