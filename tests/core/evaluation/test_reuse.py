import os
from pathlib import Path

import numpy as np
import pytest

import icds_core
from icds_core.base import store as store_module
from icds_core.base.errors import IcdsError
from icds_core.base.folders import home
from icds_core.evaluation.measuring import MeasureWorker
from tests.support import toys

pytestmark = pytest.mark.usefixtures("toy")


def value(embedder="vectors.txt", **settings):
    return toys.pooled("pairs.tsv", embedder=embedder, **settings)[0]["value"]


def rewrite(name, old, new):
    """An edit that keeps the file's size and time."""
    file, before = Path(name), Path(name).stat()
    assert len(old) == len(new)
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_finished_work_needs_no_worker_and_serves_new_similarities(monkeypatch):
    first = value()
    monkeypatch.delattr(MeasureWorker, "__init__")
    assert value() == first
    assert value(similarity="icm") != first


@pytest.mark.parametrize("remembered", [False, True])
@pytest.mark.parametrize(
    "edit",
    [
        ("pairs.tsv", "4.5", "0.5"),
        ("pairs.tsv", "dog sleeps", "cat sleeps"),
        ("vectors.txt", "cat ", "cot "),
        ("stop.txt", "old", "cat"),
        ("mine.py", "0.5", "0.9"),
        ("mine.py", "a @ b", "a @ a"),
        ("helper_of_mine.py", "2", "3"),
    ],
)
def test_a_changed_file_is_never_served_from_the_store(edit, remembered, monkeypatch):
    if remembered:
        monkeypatch.setattr(store_module, "REMEMBER_FROM_BYTES", 0)
    Path("stop.txt").write_text("old\n")
    Path("helper_of_mine.py").write_text("WEIGHT = 2\n")
    Path("mine.py").write_text(
        "from helper_of_mine import WEIGHT\nblend = lambda a, b: 0.5 * a + WEIGHT * b\nlike = lambda a, b: a @ b\n"
    )
    settings = {"composition": "mine.py:blend", "similarity": "mine.py:like"}
    embedder = {"name": "vectors.txt", "stopwords": "stop.txt"}
    before = value(embedder, **settings)
    rewrite(*edit)
    assert value(embedder, **settings) != before


def test_every_setting_has_its_own_result():
    toys.write_pairs("pairs.tsv", [*toys.PAIRS, ("The cat purrs. A dog sleeps.", "purr", 1)])
    options = [
        {},
        {"lowercase": False},
        {"punctuation": "drop"},
        {"stopwords": True},
        {"unknown": "zero"},
        {"empty_texts": "drop"},
    ]
    values = [value({"name": "vectors.txt", **own}, composition="avg", similarity="euclidean") for own in options]
    values += [value(direction="r2l"), value(), *(value(composition={"lambda": 1, "mu": mu}) for mu in (0.3, 0.31))]
    assert len(set(values)) == len(values)


def test_damaged_work_is_found_and_made_again(caplog):
    first = value()
    for file in (home() / "store").rglob("*"):
        if file.is_file() and file.name != "manifest.json":
            file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert value() == first
    assert caplog.text.count("is damaged and will be made again") == 6


def test_a_plug_in_gets_its_operands_in_text_order_and_may_change_them():
    Path("tasks.py").write_text("def skew(a, b):\n    a *= 10\n    return a + b\n")
    toys.write_vectors("digits.txt", {"a": [1, 0], "b": [2, 0], "c": [3, 0]})
    found = [
        icds_core.compose("a b c", embedder="digits.txt", composition="tasks.py:skew", direction=way)[0]
        for way in ("l2r", "r2l")
    ]
    assert found == [123, 33]


def test_a_plug_in_that_restates_a_built_in_scores_the_same():
    Path("mine.py").write_text(
        "import numpy as np\nfrom numpy.linalg import norm\n"
        "def joint(a, b):\n    return (a + b) / norm(a + b) * np.sqrt(a @ a + b @ b - a @ b)\n"
        "def cosine(a, b):\n    return a @ b / norm(a) / norm(b)\n"
    )
    assert np.isclose(value(composition="mine.py:joint", similarity="mine.py:cosine"), value(composition="joint"))


@pytest.mark.parametrize(
    ("source", "setting", "message"),
    [
        ("def f(a, b): return a[:2]", "composition", r"must return a vector of shape \(6,\)"),
        ("def f(a, b): return a * float('nan')", "composition", "returned NaN or infinity"),
        ("def f(a, b): return 1 / 0", "composition", "mine.py:f failed at mine.py, line 1: ZeroDivisionError"),
        ("def f(a, b): return a * b", "similarity", "must return one number"),
        ("def f(a, b): pass", "similarity", "returned nan"),
        ("def ff(a, b): pass", "similarity", "Did you mean 'ff'"),
        ("def f(a, b) pass", "similarity", "not valid Python"),
        ("raise SystemExit(2)", "similarity", "line 1: SystemExit"),
        ("import absent_library", "similarity", "line 1: ModuleNotFoundError"),
    ],
)
def test_a_bad_plug_in_gets_a_message(source, setting, message):
    Path("mine.py").write_text(source)
    with pytest.raises(IcdsError, match=message):
        value(**{setting: "mine.py:f"})


def test_each_plug_in_runs_its_own_helpers_even_when_it_imports_them_late():
    for weight, folder in enumerate(map(Path, "ab"), 2):
        folder.mkdir()
        (folder / "__init__.py").touch()
        (folder / "helper.py").write_text(f"from {folder}.deeper import WEIGHT\n")
        (folder / "deeper.py").write_text(f"WEIGHT = {weight}\n")
        (folder / "m.py").write_text("def f(a, b):\n    import helper\n    return a + helper.WEIGHT * b\n")
    Path("plain.py").write_text("".join(f"by{n} = lambda a, b: a + {n} * b\n" for n in (2, 3, 4)))
    rows = toys.pooled("pairs.tsv", embedder="vectors.txt", composition=["a/m.py:f", "b/m.py:f"])
    assert [row["value"] for row in rows] == [value(composition=f"plain.py:by{n}") for n in (2, 3)]
    rewrite("b/deeper.py", "3", "4")
    assert value(composition="b/m.py:f") == value(composition="plain.py:by4")


@pytest.mark.operations
def test_a_plug_in_may_be_an_installed_function():
    assert np.isclose(value(composition="numpy:add"), value(composition="sum"))


def test_files_anywhere_in_a_plug_ins_arguments_are_watched_through_links():
    Path("real").mkdir()
    Path("checkpoint").mkdir()
    Path("checkpoint/linked").symlink_to("../real")
    Path("real/power").write_text("1")
    Path("mine.py").write_text(
        "def embed(texts, parts):\n    power = float(open(parts[0] + '/linked/power').read())\n"
        "    return [[[1, len(word) ** power] for word in text] for text in texts]\n"
    )
    embedder = {"name": "mine.py:embed", "arguments": {"parts": [["checkpoint"]]}}
    before = value(embedder)
    rewrite("real/power", "1", "2")
    assert value(embedder) != before
