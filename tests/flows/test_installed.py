"""The package as users get it: built, installed elsewhere, and run among files of their own."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import nbclient
import nbformat
import pytest

from docs import notebook
from tasks.local_ray import environment
from tests.support import toys
from tests.support.commands import CHECKOUT, icds, table

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def source_repository(folder):
    for name in ("icds_core", "tasks", "flows"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "data_catalog.yaml", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Source"]):
        run(*git, *arguments, cwd=folder)
    return folder


def installed(route, tmp_path_factory):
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
    return place


@pytest.mark.operations
@pytest.mark.long
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_tutorial_runs_when_installed(route, prefect_url, tmp_path_factory, monkeypatch):
    """As its page from a wheel, and as its notebook from a git address."""
    place = installed(route, tmp_path_factory)
    monkeypatch.setenv("PATH", f"{place / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("ICDS_MIRROR", "")
    shown = as_a_page() if route == "wheel" else as_a_notebook(place)
    numbers = [float(each) for each in re.findall(r"^-?\d\.\d+$", shown, re.MULTILINE)[:3]]
    assert numbers[1] < numbers[0] < numbers[2] == pytest.approx(1)
    assert all(each in shown for each in ("sum → mine.py:fading", "The choice", "(2, 384)", "tensor([[1.0000"))
    paper = Path("table.tex").read_text()
    assert all(each in paper for each in ("def2def-simlex999 (dev)", "the baseline", r"\label{tab:mine}"))
    assert "The answer" in Path("results/report.html").read_text()


def as_a_page():
    shown = ""
    for language, file, code in notebook.steps():
        if file:
            Path(file).write_text(code)
        else:
            shown += run(*(["sh", "-ec"] if language == "sh" else ["python", "-c"]), code)
    return shown


def as_a_notebook(place):
    cells = nbformat.read(CHECKOUT / "docs/tutorial.ipynb", 4)
    kernel = [str(place / "bin/python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (folder := place / "share/jupyter/kernels/installed").mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps({"argv": kernel, "display_name": "ICDS", "language": "python"}))
    with environment({"JUPYTER_PATH": str(place / "share/jupyter"), "IPYTHONDIR": str(place / "ipython")}):
        nbclient.NotebookClient(cells, kernel_name="installed", timeout=900).execute()
    outputs = (output for cell in cells.cells for output in cell.get("outputs", ()))
    return "".join(output.text for output in outputs if output.get("name") == "stdout")


def test_the_notebook_is_the_tutorial():
    assert (CHECKOUT / "docs/tutorial.ipynb").read_text("utf-8") == notebook.notebook(), "run `make docs`"


@pytest.mark.operations
def test_run_works_when_installed_and_beside_a_users_tasks_and_flows(toy, prefect_url, tmp_path_factory):
    place = installed("wheel", tmp_path_factory)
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


def test_the_readmes_five_lines_run():
    (code,) = re.findall(r"```python\n(.*?)```", (CHECKOUT / "README.md").read_text("utf-8"), re.DOTALL)
    exec(code, names := {})
    assert names["vectors"].shape == (2, 384)
    assert names["scores"].filter(config_id=names["encoder"].config_id, metric="pearson")["value"].item() > 0.1
