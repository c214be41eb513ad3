"""Two real nodes and a real S3 server. The second node has a declared GPU, and none of the user's files."""

import io
import json
import os
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest

import icds_core
from icds_core.base.folders import home
from tests.support import corpora, spanish, toys
from tests.support.cluster import can_mount, ray_cluster
from tests.support.commands import ICDS, icds
from tests.support.processes import family, kill_family, started, survivors
from tests.support.trap import CALLS, assert_undisturbed

pytestmark = [
    pytest.mark.operations,
    pytest.mark.xdist_group("cluster"),
    pytest.mark.usefixtures("prefect_url"),
    pytest.mark.filterwarnings("ignore:The owl"),
]


@pytest.fixture(scope="module")
def _cluster(s3_server, tmp_path_factory):
    if not can_mount():
        pytest.skip("needs Linux mount namespaces")
    with ray_cluster(s3_server.variables) as cluster:
        cluster.add_node(cpus=2, gpus=1, blind_to=tmp_path_factory.getbasetemp())
        yield cluster


@pytest.fixture
def cluster(_cluster, monkeypatch):
    for name, value in _cluster.variables.items():
        monkeypatch.setenv(name, value)
    return _cluster


@pytest.fixture
def on_cluster(cluster, bucket):
    return ["--cluster", cluster.address, "--store", f"{bucket}/store", "--out", f"{bucket}/out"]


def test_two_nodes_write_to_s3_and_a_plug_in_reaches_them_with_its_files(trap, bucket, on_cluster):
    done = icds("run", "suite.yaml", *on_cluster, "--gpus-per-worker", 0)
    assert "The cluster has 2 nodes, 3 CPUs and 1 GPU" in done.stderr
    assert done.stderr.count("UserWarning: The owl is not what it seems.") == 1
    assert {gpu for *_, gpu in trap.calls()} == {"-"}
    assert any("node2" in node for _, node, _ in trap.calls())
    assert_undisturbed(f"{bucket}/out")
    assert not (home() / "store").exists()
    options = {
        name.lower(): os.environ[name] for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    }
    plain = pl.scan_parquet(f"{bucket}/out/scores/**/*.parquet", storage_options=options | {"aws_region": "us-east-1"})
    assert plain.collect().height == 6

    assert "0 computed, 2 reused" in icds("run", "suite.yaml", *on_cluster, "--workers", 1).stdout
    assert len(trap.calls()) == CALLS


def test_a_node_removed_in_the_middle_of_a_shard(trap, cluster, bucket, on_cluster, tmp_path):
    node = cluster.add_node(cpus=4)
    trap.set()
    command = [ICDS, "run", "suite.yaml", *on_cluster, "--gpus-per-worker", 0, "--workers", 1]
    with started(command, log := tmp_path / "log") as run:
        assert trap.sprung(run) in [each.pid for each in family(node)]
        kill_family(node)
        assert run.wait(240) == 0, log.read_text()
    assert "a worker died" in log.read_text()
    assert len(trap.calls()) == CALLS + 1
    assert_undisturbed(f"{bucket}/out")


def test_a_run_whose_gpus_have_left_ends_and_says_so(trap, cluster, on_cluster, tmp_path):
    node = cluster.add_node(cpus=1, gpus=2)
    trap.set()
    with started([ICDS, "run", "suite.yaml", *on_cluster, "--gpus-per-worker", 2], log := tmp_path / "log") as run:
        trap.sprung(run)
        kill_family(node)
        assert run.wait(240) == 1
    assert "Error: A worker needs 1 CPU and 2 GPU, and no node has that" in log.read_text()


def test_fractions_of_a_gpu_place_the_embedder_on_the_node_that_has_it(trap, bucket, on_cluster):
    icds("run", "suite.yaml", *on_cluster, "--gpus-per-worker", 0.5)
    assert {(Path(node).parent.name, gpu) for _, node, gpu in trap.calls()} == {("node2", "0")}
    assert_undisturbed(f"{bucket}/out")


def test_a_transformer_and_stanza_reach_the_gpu_node_and_one_broken_model_stops_no_other(
    tiny_models, stanza_models, bucket, on_cluster
):
    spanish.write_files()
    shutil.copytree(tiny_models["bert"], "broken")
    Path("broken/model.safetensors").write_bytes(b"cut short")
    axes = {"structure": "dependency", "parser": {"name": "stanza", "model": stanza_models}}
    sound = ["vectores.txt", tiny_models["bert"]]
    grid = {f"{axis}s": values for axis, values in axes.items()}
    toys.write_suite("es.yaml", datasets="pares.tsv", language="es", embedders=["./broken", *sound], **grid)
    done = icds("run", "es.yaml", *on_cluster, fails=True)
    assert "Error: broken failed: The model in " in done.stderr
    for step in ("Parsing with stanza", "Embedding with .*bert"):
        assert re.search(f"{step}: A worker was given a GPU that its PyTorch cannot", done.stderr), done.stderr
    here = icds_core.score("pares.tsv", language="es", embedder=sound, **axes)
    there = icds_core.scan("scores", f"{bucket}/out").collect()
    assert there["config_id"].equals(here["config_id"])
    assert there["value"].to_list() == pytest.approx(here["value"].to_list(), abs=1e-4)
    assert icds_core.scan("runs", f"{bucket}/out").collect()["status"].item() == "failed"


def test_a_corpus_in_s3_is_counted_and_scored_without_coming_to_the_driver(s3_server, cluster, bucket, on_cluster):
    for number in range(3):
        s3_server.write(f"{bucket}/text/{number}.conllu", corpora.clauses(200, seed=number).encode())
    icds("corpus", "build", f"{bucket}/text", "--language", "en", *on_cluster)
    fetched = {file.name for file in (home() / "copies").rglob("*")}
    assert not {"0.conllu", "000000.parquet"} & fetched
    assert json.loads(s3_server.read(f"{bucket}/out/corpus.json"))["words"] == 3 * 200 * 3

    toys.write_pairs("phrases.tsv", corpora.CLAUSE_PAIRS, corpora.CLAUSE_COLUMNS)
    toys.write_suite("s.yaml", datasets="phrases.tsv", embedders=["explicit-2021", "dense"], language="en")
    icds("run", "s.yaml", "--corpus", f"{bucket}/out", *on_cluster[:4])
    here = icds_core.score("phrases.tsv", embedder=["explicit-2021", "dense"], corpus=f"{bucket}/out", language="en")
    assert here["value"].null_count() == 0
    assert icds_core.scan("scores").collect()["value"].to_list() == pytest.approx(here["value"].to_list(), abs=1e-4)


def test_a_saved_system_encodes_a_file_on_a_node_that_has_none_of_its_files(toy, s3_server, bucket, on_cluster):
    Path("mine.py").write_text("def shifted(a, b):\n    return a + 2 * b\n")
    encoder = icds_core.Encoder(embedder="vectors.txt", transform="norm", composition="mine.py:shifted")
    encoder.save("system")
    lines = [" ".join(words) for words in np.random.RandomState(0).choice([*toys.WORDS, ""], (25_000, 3))]
    Path("texts.txt").write_text("".join(f"{line}\n" for line in lines))
    system = ["--system", "system", "--trust-code"]
    # Only the second node has two CPUs.
    icds("encode", "texts.txt", *system, *on_cluster[:4], "--cpus-per-worker", 2, "--out", f"{bucket}/vectors.npy")
    assert np.array_equal(np.load(io.BytesIO(s3_server.read(f"{bucket}/vectors.npy"))), encoder.encode(lines))


def test_a_ray_job_runs_on_its_cluster_and_ctrl_c_stops_it(trap, cluster, bucket, tmp_path):
    job = ["run", "suite.yaml", "--cluster", cluster.jobs_address, "--store", f"{bucket}/store", "--workers", 1]
    assert "results would be lost" in icds(*job, fails=True).stderr
    trap.set()
    with started([ICDS, *job, "--out", f"{bucket}/out"], tmp_path.parent / "job.log") as run:
        actor = [psutil.Process(trap.sprung(run))]
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130
    assert not survivors(actor)
    shown = icds(*job, "--out", f"{bucket}/out").stdout
    assert "The cluster has 2 nodes" in shown
    assert "Starting Ray" not in shown
    assert_undisturbed(f"{bucket}/out")


def test_a_killed_driver_frees_the_cluster(trap, on_cluster, tmp_path):
    trap.set()
    with started([ICDS, "run", "suite.yaml", *on_cluster, "--workers", 1], tmp_path / "log") as run:
        actor = [psutil.Process(trap.sprung(run))]
        run.kill()
    assert not survivors(actor)


@pytest.mark.parametrize(
    ("options", "variables", "message"),
    [
        ([], {}, "does not see the store"),
        (["--gpus-per-worker", 2], {}, "needs 1 CPU and 2 GPU, and no node has that"),
        ([], {"RAY_AUTH_TOKEN": "0" * 64}, "refuses this run. Put its token in RAY_AUTH_TOKEN"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(toy, cluster, options, variables, message):
    toys.write_suite("suite.yaml", datasets="pairs.tsv", embedders="vectors.txt")
    done = icds("run", "suite.yaml", "--cluster", cluster.address, *options, env=variables, fails=True)
    assert message in done.stderr.splitlines()[-1]
    assert not Path("results").exists()


def test_a_shared_mount_serves_as_store_and_output(trap, cluster):
    icds(
        "run",
        "suite.yaml",
        "--cluster",
        cluster.address,
        "--store",
        cluster.shared / "store",
        "--out",
        cluster.shared / "out",
    )
    assert_undisturbed(cluster.shared / "out")
