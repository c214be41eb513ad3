import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from icds_core.algebra import kernel
from icds_core.algebra.compositions.registry import COMPOSITIONS, composition_with
from icds_core.algebra.kernel import compile_forest
from icds_core.base.arrays import offsets_of
from icds_core.syntax.trees import Forest, flatten
from tests.support import reference

RANDOM = np.random.RandomState(0)
VECTORS = {f"w{n}": (RANDOM.normal(size=37) * RANDOM.uniform(0.2, 5)).astype(np.float32) for n in range(12)}
VECTORS["zero"] = np.zeros(37, np.float32)
TREES = st.lists(st.recursive(st.sampled_from([*VECTORS, "unknown"]), lambda inner: st.lists(inner, max_size=4)))


@pytest.fixture(scope="module", params=["numba", "cpu", *["cuda"] * torch.cuda.is_available()])
def composed(request):
    """By the compiled kernel, and by the PyTorch one on each device that there is."""
    return partial(composed_on, request.param)


def composed_on(device, trees, composition, direction="l2r", vectors=VECTORS):
    rows = {word: row for row, word in enumerate(vectors)}
    words, codes = [], []
    for own_words, own_codes in map(flatten, trees):
        codes.append([code + len(words) if code >= 0 else code for code in own_codes])
        words += own_words
    forest = Forest(np.concatenate(codes).astype(np.int32), offsets_of([len(own) for own in codes]))
    first = np.array([rows.get(word, 0) for word in words], int)
    program = compile_forest(forest, first, first + [word in rows for word in words], backwards=direction == "r2l")
    function = COMPOSITIONS[composition] if isinstance(composition, str) else composition_with(*composition)
    table = np.array(list(vectors.values()), np.float32)
    return function.apply(table if device == "numba" else torch.as_tensor(table, device=device), program)


@pytest.mark.parametrize("direction", ["l2r", "r2l"])
@pytest.mark.parametrize("composition", ["sum", "avg", "ind", "joint", "inf", "inf_squared", (0.25, 0.5), (1.3, -0.7)])
@settings(max_examples=40)
@given(trees=st.lists(TREES, min_size=1, max_size=4))
def test_kernel_equals_the_plain_reference_on_random_trees(composed, trees, composition, direction):
    for tree, vector in zip(trees, composed(trees, composition, direction), strict=True):
        expected = reference.fold(tree, VECTORS, composition, direction)
        expected = np.zeros(37) if expected is None else expected
        assert np.linalg.norm(vector - expected) <= 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize(("pooling", "plain"), [("sum", np.sum), ("mean", np.mean), ("max", np.max)])
def test_poolings_take_all_known_leaves_at_once(composed, pooling, plain):
    vectors = composed([["w0", ["w1", "unknown", ["w2"]]], ["unknown"]], pooling)
    assert vectors[0] == pytest.approx(plain([VECTORS[word] for word in ("w0", "w1", "w2")], axis=0), abs=1e-5)
    assert not vectors[1].any()


PLANE = {"x": [3, 0], "y": [0, 4], "minus": [-3, 0], "zero": [0, 0], "slant": [3, 4]}


@pytest.mark.parametrize(
    ("tree", "composition", "expected"),
    [
        (["x", "y"], "ind", [3, 4]),
        (["x", "y"], "avg", [1.5, 2]),
        (["x", "slant"], "joint", 5 * np.array([6, 4]) / 52**0.5),
        (["x", "slant"], "inf", (34 - 0.6 * 9) ** 0.5 * np.array([6, 4]) / 52**0.5),
        (["x", "zero"], "inf", [3, 0]),
        (["x", "zero"], "avg", [1.5, 0]),
        (["x", "unknown"], "avg", [3, 0]),
        (["x", ["unknown", []]], "avg", [3, 0]),
        (["zero", "zero"], "inf", [0, 0]),
        (["x", "minus"], "ind", [0, 0]),
        (["x", "minus", "y"], "ind", [0, 4]),
        (["slant", "slant"], (1, 3), [0, 0]),
    ],
)
def test_cases_worked_by_hand(composed, tree, composition, expected):
    assert composed([tree], composition, vectors=PLANE)[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("direction", ["l2r", "r2l"])
def test_a_tree_5000_levels_deep(composed, direction):
    tree, expected = "w0", VECTORS["w0"].astype(float)
    for level in range(5000):
        tree, expected = (
            [f"w{level % 12}", tree],
            reference.merge(VECTORS[f"w{level % 12}"].astype(float), expected, "inf"),
        )
    assert composed([tree], "inf", direction)[0] == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_overflow_shows_and_does_not_pass_for_zero(composed):
    assert np.isnan(composed([["w0", "w1"] * 200], (100, 0))).all()


@pytest.mark.outside
def test_kernel_and_transformer_import_on_a_bare_gpu_box():
    absent = ["polars", "pyarrow", "pydantic", "gensim", "ray", "prefect", "sentence_transformers"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
    code += "import icds_core.algebra.compositions.base, icds_core.algebra.device_kernel\n"
    code += "import icds_core.embedders.network_encoder"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_program_that_is_shared_among_threads_gives_the_same(monkeypatch):
    table, rows = np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32), np.arange(60)
    program = kernel.compile_groups(np.array([0, 0, 5, 6, 30, 30, 41, 60, 60]), rows, rows + 1)

    def results():
        bounded = np.zeros(8, int)
        return [
            each.tolist()
            for each in (kernel.fold(table, program, 1, 0.5, 0, bounded), bounded, kernel.pool(table, program, "mean"))
        ]

    expected = results()
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setattr(kernel, "_STEPS_WORTH_A_THREAD", 20)
    assert results() == expected
