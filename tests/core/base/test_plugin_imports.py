"""Whatever a plug-in reads, an edit to it gives a new score, unless the plug-in declares a version."""

import shutil
import sys
from pathlib import Path

import pytest

import icds_core
from tests.support import toys
from tests.support.commands import icds, table

pytestmark = pytest.mark.usefixtures("no_report")

ON_PATH = "import sys\nsys.path.insert(0, LIBRARY)\n"
BY_NAME = "importlib.import_module('wei' + 'ghts')"
# What stands at the top of the plug-in, and how its function gets the weight.
WAYS = {
    "sys.path": (ON_PATH + "import weights\n", "weights.WEIGHT"),
    "sys.path, put back": (ON_PATH + "from weights import WEIGHT\nsys.path.pop(0)\n", "WEIGHT"),
    "through another module": (ON_PATH + "from middle import WEIGHT\n", "WEIGHT"),
    "a computed name": (ON_PATH + f"import importlib\nweights = {BY_NAME}\n", "weights.WEIGHT"),
    "a computed name, when called": (ON_PATH + "import importlib\n", f"{BY_NAME}.WEIGHT"),
    "a file that is run": ("import runpy\n", "runpy.run_path(LIBRARY + '/weights.py')['WEIGHT']"),
    "a text that pathlib reads": ("import pathlib\nexec(pathlib.Path(LIBRARY, 'weights.py').read_text())\n", "WEIGHT"),
    "an archive": ("import sys\nsys.path.insert(0, LIBRARY + '.zip')\nimport weights\n", "weights.WEIGHT"),
    "a data file": ("WEIGHT = int(open(LIBRARY + '/weights.py').read()[-2])\n", "WEIGHT"),
    "a data file of a module": (ON_PATH + "from reader import WEIGHT\n", "WEIGHT"),
    "a text that is run": ("with open(LIBRARY + '/weights.py') as file:\n    exec(file.read())\n", "WEIGHT"),
}


@pytest.fixture(autouse=True)
def _library(toy, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("library").mkdir()
    Path("library/middle.py").write_text("from weights import WEIGHT\n")
    Path("library/reader.py").write_text("WEIGHT = int(open('library/weights.py').read()[-2])\n")
    Path("plain.py").write_text("".join(f"by{n} = lambda a, b: a + {n} * b\n" for n in (2, 3)))
    yield
    for name in ("weights", "middle"):
        sys.modules.pop(name, None)


def write(top, body, weight=2):
    Path("mine.py").write_text(f"LIBRARY = {str(Path('library').absolute())!r}\n{top}\n{body}\n")
    Path("library/weights.py").write_text(f"WEIGHT = {weight}\n")
    shutil.make_archive("library", "zip", "library")


def scored(composition, **settings):
    return toys.pooled("pairs.tsv", embedder="vectors.txt", composition=composition, **settings)[0]


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_to_a_module_that_a_plugin_loads(way):
    top, weight = WAYS[way]
    rows = []
    for value in (2, 3):
        write(top, f"def blend(a, b):\n    return a + {weight} * b", value)
        rows.append(scored("mine.py:blend", out="results"))
        assert rows[-1]["value"] == scored(f"plain.py:by{value}")["value"]
    assert table("scores").filter(metric="pearson")["value"].to_list() == [rows[1]["value"]]


@pytest.mark.parametrize(
    ("axis", "code"),
    [
        ("composition", "def f(a, b): return a + K * b"),
        ("similarity", "def f(a, b): return a[0] + K * b[0]"),
        ("transform", "def f(vectors): return vectors + K"),
        ("transform", "class f:\n def fit(self, v, w): return dict(k=K)\n def __call__(self, v, k): return v + k"),
        ("embedder", "def f(texts): return [[[K, len(word)] for word in text] for text in texts]"),
        ("parser", "def f(ts): return [[[dict(form=w, head=n) for n, w in enumerate(t.split()[:K])]] for t in ts]"),
    ],
)
def test_a_version_keeps_results_until_it_changes(axis, code, caplog):
    def value(k, **version):
        Path("k").write_text(str(k))
        settings = {"embedder": "vectors.txt", axis: {"name": "mine.py:f", **version}}
        return toys.pooled("pairs.tsv", out="results", **settings)[0]["value"]

    Path("mine.py").write_text(f"K = int(open('k').read())\n{code}")
    first = value(2, version=1)
    assert value(3, version=1) == first != value(3, version="1.1")
    assert "afresh" not in caplog.text
    assert value(2) == first != value(3)
    assert "mine.py:f declares no `version`, so its results are computed afresh" in caplog.text
    assert table("runs").sort("finished")["n_reused"].to_list() == [0, 1, 0, 0, 0]
    assert table("history")["config_id"].n_unique() == 1


@pytest.mark.parametrize("axis", ["embedder", "transform", "composition", "similarity", "parser"])
def test_a_built_in_takes_no_version(axis):
    names = {
        "embedder": "vectors.txt",
        "transform": "norm",
        "composition": "sum",
        "similarity": "dot",
        "parser": "rules-1",
    }
    with pytest.raises(icds_core.IcdsError, match="`version`"):
        icds_core.score("pairs.tsv", **names | {axis: {"name": names[axis], "version": 1}})


def test_each_set_of_arguments_has_a_module_of_its_own():
    Path("mine.py").write_text("kept = {}\ndef blend(a, b, k): return a + kept.setdefault('k', k) * b")
    both = [{"name": "mine.py:blend", "arguments": {"k": k}} for k in (2, 3)]
    rows = toys.pooled("pairs.tsv", embedder="vectors.txt", composition=both)
    assert [row["value"] for row in rows] == [scored(f"plain.py:by{k}")["value"] for k in (2, 3)]


def test_two_encoders_keep_the_code_that_they_loaded_and_leave_no_module_behind():
    encoders, before = [], list(sys.path)
    for weight in (2, 3):
        Path("helper.py").write_text(f"WEIGHT = {weight}\n")
        Path("mine.py").write_text(
            "import helper\ndef blend(a, b):\n    from helper import WEIGHT\n    return WEIGHT * b"
        )
        encoders.append(icds_core.Encoder(embedder="vectors.txt", composition="mine.py:blend"))
    for weight, encoder in zip((2, 3), encoders, strict=True):
        assert encoder.encode("the cat") == pytest.approx(weight * toys.VECTORS["cat"])
    assert ("helper" in sys.modules, sys.path) == (False, before)


@pytest.mark.parametrize("way", ["import weights", BY_NAME])
@pytest.mark.outside
def test_across_processes_with_pythonpath(way):
    statement = way if way.startswith("import ") else f"weights = {way}"
    for value in (2, 3):
        write("import importlib", f"def blend(a, b):\n    {statement}\n    return a + weights.WEIGHT * b", value)
        arguments = ("--embedder", "vectors.txt", "--composition", "mine.py:blend", "--out", "results")
        icds("score", "pairs.tsv", *arguments, env={"PYTHONPATH": str(Path("library").absolute())})
        assert table("scores")["value"][0] == scored(f"plain.py:by{value}")["value"]


def test_two_modules_that_swap_their_contents():
    for value, other in ((2, 3), (3, 2)):
        write(ON_PATH + "import weights, middle", "def blend(a, b):\n    return a + weights.WEIGHT * b", value)
        Path("library/middle.py").write_text(f"WEIGHT = {other}\n")
        assert scored("mine.py:blend")["value"] == scored(f"plain.py:by{value}")["value"]


def test_a_module_that_the_notebook_imported_before_the_edit():
    write("import weights", "def blend(a, b):\n    return a + weights.WEIGHT * b")
    sys.path.insert(0, str(Path("library").absolute()))
    assert __import__("weights").WEIGHT == 2
    Path("library/weights.py").write_text("WEIGHT = 3\n")
    assert scored("mine.py:blend")["value"] == scored("plain.py:by3")["value"]


def test_an_embedders_module_is_in_the_key_of_its_fitted_transform_too():
    body = f"def embed(texts):\n    return [[[len(w) * {BY_NAME}.WEIGHT, 1] for w in text] for text in texts]"
    Path("words.txt").write_text("a bcd\n")
    for value in (2, 3):
        write(ON_PATH + "import importlib", body, value)
        centred = icds_core.compose(
            "hello", embedder="mine.py:embed", transform={"name": "centre", "fit_on": "words.txt"}
        )
        assert centred.tolist() == pytest.approx([(5 - 2) * value, 0])
