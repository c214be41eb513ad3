import resource
import subprocess

import pytest

import icds_core
from tests.support.commands import ICDS

pytestmark = pytest.mark.usefixtures("toy", "no_report")


def test_a_label_may_start_with_two_hyphens(cli):
    icds_core.score("pairs.tsv", embedder=["overlap", {"name": "vectors.txt", "label": "--mine"}], out="results")
    assert "A is --mine" in cli("compare", "--mine", "overlap")
    assert cli("explain", "--mine") == cli("explain", "embedder=--mine")
    slip = subprocess.run([ICDS, "compare", "--mine", "overlap", "--reslts", "x"], capture_output=True, text=True)
    assert "No such option" in slip.stderr


def test_a_disk_that_fills_under_parquet_is_named():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4_000, 4_000))

    icds_core.score("pairs.tsv", embedder="vectors.txt")  # so that only the tables are left to write
    command = [ICDS, "score", "pairs.tsv", "--embedder", "vectors.txt", "--out", "results"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    assert done.stderr.splitlines()[-1].startswith("Error: There is no room left on the disk of")
    assert "thrift" not in done.stderr
