import re
from pathlib import Path

import numpy as np
import pytest

import icds_core
from tests.support import reference, toys
from tests.support.commands import CHECKOUT

pytestmark = pytest.mark.usefixtures("toy")


def test_the_public_names():
    assert icds_core.__all__ == [
        "Encoder",
        "IcdsError",
        "best",
        "compare",
        "compose",
        "load_dataset",
        "load_pairs",
        "scan",
        "score",
    ]


def test_texts_trees_and_vectors_can_be_compared():
    tree = [["the", "old", "cat"], ["chased", ["a", "mouse"]]]
    settings = {"embedder": "vectors.txt", "composition": "joint", "direction": "r2l"}
    a, b = (
        reference.fold(each, toys.VECTORS, "joint", "r2l") for each in (tree, [["a", "dog", "sleeps", "."], ["tea"]])
    )
    assert icds_core.compare(tree, "A dog sleeps. Tea", **settings) == pytest.approx(reference.cosine(a, b), abs=1e-6)
    assert icds_core.compare(a, tree, **settings) == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: icds_core.compare("cat", "dog"), "with an `embedder`"),
        (lambda: icds_core.compare("cat", "dog", embedder="vectors.txt", composition="summ"), "Did you mean 'sum'"),
        (lambda: icds_core.compare(np.ones(2), np.ones(3)), "of one length"),
        (lambda: icds_core.compare(np.ones(2), np.ones(2), similarity="icm"), "Only `score` estimates"),
        (lambda: icds_core.compose(["cat", 3], embedder="vectors.txt"), "not 3"),
        (
            lambda: icds_core.compose(["cat"], embedder="vectors.txt", structure="dependency"),
            "has its structure already",
        ),
        (lambda: icds_core.compose("cat", embedder="vectors.txt", composition=["sum", "inf"]), "one value for each"),
    ],
)
def test_misuse_gets_a_message(call, message):
    with pytest.raises(icds_core.IcdsError, match=message):
        call()


@pytest.mark.outside
def test_the_manuals_python_runs():
    (code,) = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    names = {}
    exec(code, names)
    assert names["vector"].shape == (384,)
    assert names["scores"]["value"].is_between(0, 1).all()


def test_a_loop_finds_its_system_once_until_a_file_changes(toy, monkeypatch):
    found, find = [], icds_core.api.named_system
    monkeypatch.setattr(icds_core.api, "named_system", lambda *given, **named: found.append(1) or find(*given, **named))
    Path("sub").mkdir()
    for second, expected in (("0 1", 0), ("1 0", 1)):
        Path("sub/two.txt").write_text(f"cat 1 0\ndog {second}\n")
        assert [icds_core.compare("cat", "dog", embedder="sub/two.txt") for _ in range(3)] == [expected] * 3
    assert len(found) == 2
