"""`make test-gpu`, as far as it can be tried with no GPU."""

import os
import subprocess
import sys

import pytest

from tests.support.commands import CHECKOUT

pytestmark = pytest.mark.outside
NOT_ON_A_GPU_BOX = ["polars", "pyarrow", "pydantic", "ray", "prefect", "gensim", "spacy", "sentence_transformers"]


def check(*arguments, first=""):
    script = f"import sys\n{first}\nfrom bench.gpu import main\nmain()"
    variables = os.environ | {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, cwd=CHECKOUT, env=variables, capture_output=True, text=True)


def test_it_needs_few_packages_and_notices_a_kernel_that_is_slightly_wrong():
    first = f"""
sys.modules.update(dict.fromkeys({NOT_ON_A_GPU_BOX}))
from icds_core.algebra import device_kernel
bind = device_kernel.bind
device_kernel.bind = lambda *given: 1.001 * bind(*given)
"""
    done = check("--rehearse", first=first)
    assert done.stderr.endswith("The answers differ by 0.001, where 0.0001 is allowed.\n"), done.stderr
    assert "gpt2, layer 1 in bfloat16" in done.stdout
    assert "`max` over trees" in done.stdout.splitlines()[-1]


def test_with_no_gpu_it_does_not_pass():
    done = check()
    assert done.returncode == 1
    assert "sees no GPU here, so nothing was checked" in done.stderr
