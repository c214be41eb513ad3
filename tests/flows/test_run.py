import json
import re
import shutil
import signal
import subprocess
import time
from itertools import pairwise
from pathlib import Path

import polars as pl
import psutil
import pytest

import icds_core
from icds_core.base.folders import home
from icds_core.results.labels import IS_CONTROL
from tests.support import browser, latex, prefect_api, spanish, toys
from tests.support.commands import CHECKOUT, ICDS, icds, snapshot, table


def recorded(prefect_url, kind):
    return {(run["name"], run["state_type"]) for run in prefect_api.ask(prefect_url, f"{kind}/filter")}


def test_all_248_rows_of_the_static_grid(mirror, prefect_url):
    toys.write_suite(
        "static.yaml",
        datasets=["def2def-2022", "sts-2022"],
        embedders=[{"name": mirror / "vectors_sample/vectors.bin", "lowercase": True, "compounds": "cut"}],
        structures=["sequence", "constituency", "dependency"],
        directions=["l2r", "r2l"],
        compositions=["sum", "avg", "ind", "joint", "inf", "inf_squared"],
        similarities=["cosine", "dot", "euclidean", "icm"],
    )
    icds("run", "static.yaml")
    keys = ["dataset", "structure", "direction", "composition", "similarity"]
    ours = table("scores").filter(subset="all").pivot("metric", index=[*keys, "n", "beta"], values="value")
    expected = pl.read_csv(CHECKOUT / "tests/data/static_grid.csv", null_values="none")
    both = expected.join(ours, on=[*keys, "n"], nulls_equal=True, suffix="_ours")
    assert both.height == ours.height == 248
    assert both["pearson_ours"].to_list() == pytest.approx(both["pearson"].to_list(), abs=1e-4)
    assert both["spearman_ours"].to_list() == pytest.approx(both["spearman"].to_list(), abs=1e-3)
    assert both["beta"].to_list() == pytest.approx(both["icm_beta"].to_list(), abs=1e-4)


@pytest.mark.long
def test_quick_with_no_set_up_and_no_mirror_then_again_from_the_store(spacy_model_if_any, monkeypatch, program):
    cells = 162 if spacy_model_if_any else 120
    icds("data", "fetch", "minilm", "wordnet")
    monkeypatch.setenv("ICDS_MIRROR", "nowhere")
    no_network = {
        "https_proxy": "http://127.0.0.1:9",
        "http_proxy": "http://127.0.0.1:9",
        "no_proxy": "",
        "NO_PROXY": "",
    }
    own_downloads = Path("home/downloads")
    for name in ("wordnet", "spacy-en"):  # and not MEN, which the user may have fetched
        if (home() / "downloads" / name).exists():
            shutil.copytree(home() / "downloads" / name, own_downloads / name)
    monkeypatch.setenv("ICDS_HOME", str(own_downloads.parent.absolute()))
    first = icds("run", env=no_network)
    every = table("scores").filter(pl.col("metric").is_in(["pearson", "roc_auc"]))
    scores = every.filter(~IS_CONTROL)
    by_frequency = every.filter(embedder="frequency", similarity="b")
    assert by_frequency.filter(dataset="word2def-small")["value"].item() > 0.8
    assert by_frequency.filter(dataset="word2def-small-balanced")["value"].item() == pytest.approx(0.5, abs=0.01)
    assert dict(scores["dataset"].value_counts().rows()) == dict.fromkeys(
        ["def2def-simlex999", "def2def-wordsim353", "word2def-small", "word2def-small-balanced"], cells
    )
    assert scores["value"].null_count() == 0
    assert scores.filter(dataset="word2def-small", composition="model")["value"].min() > 0.9
    lines = first.stdout.splitlines()
    assert (lines[0], len(lines) <= 32, max(map(len, lines)) <= 80) == ("Across 5 datasets", True, True), first.stdout
    assert re.search(r"who-did-what +accuracy +0\.\d+ +0\.500 +minilm.* 1\.000", first.stdout)
    assert re.search("roles", first.stdout.partition("who-did-what  ")[2])
    assert "Skipped, as they cannot be had: def2def, stsb-test" in first.stdout
    assert [each["name"] for each in json.loads(table("runs")["skipped"].item())][:2] == ["def2def", "stsb-test"]

    second = icds("run", "quick", "--top", 3, env=no_network)
    assert f": 0 computed, {table('scores').filter('is_main', subset='all').height:,} reused" in second.stdout
    assert f"{scores['value'].max():.4f}" in second.stdout
    assert re.search(r"Skipped the dataset def2def: .* \$ICDS_MIRROR/men/", " ".join(second.stdout.split()))
    assert not re.search("Ray|Building|Parsing|Embedding|Scoring", second.stderr)

    with browser.opened(program("chromium"), "results/report.html") as page:
        browser.open_everything(page)
        tables = browser.latex_tables(page)
    assert len(tables) > 10
    assert "who-did-what accuracy" in latex.compiled(program, "\n\\clearpage\n".join(tables))


@pytest.mark.operations
def test_run_with_stanza_in_ray_equals_score_in_process_and_prefect_sees_it(stanza_models, prefect_url, monkeypatch):
    spanish.write_files()
    Path("mine.py").write_text("skew = lambda a, b: a + 2 * b\n")
    axes = {
        "structure": ["constituency", "dependency"],
        "composition": ["inf", "mine.py:skew"],
        "embedder": "vectores.txt",
    }
    axes["parser"] = {"name": "stanza", "model": stanza_models}
    toys.write_suite(
        "es.yaml", datasets="pares.tsv", language="es", **{f"{axis}s": values for axis, values in axes.items()}
    )
    icds("run", "es.yaml")
    monkeypatch.setenv("ICDS_HOME", str(Path("other").absolute()))
    icds_core.score("pares.tsv", language="es", out="in-process", **axes)
    assert table("scores").drop("run_id").equals(table("scores", "in-process").drop("run_id"))
    assert table("predictions").equals(table("predictions", "in-process"))
    assert ("es", "COMPLETED") in recorded(prefect_url, "flow_runs")
    tasks = prefect_api.ask(prefect_url, "task_runs/filter", flow_runs={"name": {"any_": ["es"]}})
    names = {task["id"]: task["name"] for task in tasks}
    arrows = {(names[each["id"]], task["name"]) for task in tasks for each in task["task_inputs"]["run"]}
    stages = ["Fetch", "Plan", "Parse", "Fit", "Predict", "Score", "Write the tables", "Report", "Show the scores"]
    assert arrows == set(pairwise(stages))
    assert {task["state_type"] for task in tasks} == {"COMPLETED"}


@pytest.mark.operations
def test_a_failure_in_a_worker_is_one_message_and_a_failed_run(toy, prefect_url):
    toys.pooled("pairs.tsv", embedder="vectors.txt", out="results")
    before = snapshot("results")
    Path("mine.py").write_text("f = lambda a, b: 1 / 0\n")
    toys.write_suite("broken.yaml", datasets="pairs.tsv", embedders="vectors.txt", compositions="mine.py:f")
    done = icds("run", "broken.yaml", fails=True)
    assert (
        done.stderr.splitlines()[-1]
        == "Error: The plug-in mine.py:f failed at mine.py, line 1: ZeroDivisionError: division by zero"
    )
    assert before.items() <= snapshot("results").items()
    assert ("broken", "FAILED") in recorded(prefect_url, "flow_runs")


def test_a_prefect_server_that_does_not_answer_is_an_error(toy):
    toys.write_suite("suite.yaml", datasets="pairs.tsv", embedders="vectors.txt")
    done = icds("run", "suite.yaml", env={"PREFECT_API_URL": "http://127.0.0.1:9/api"}, fails=True)
    assert "does not answer" in done.stderr


def test_data_build_is_a_flow_that_writes_parquet_that_reads_back(prefect_url):
    toys.write_pairs("words.tsv", [("cat", "dog", 3), ("cat", "owl", 2), ("tea", "owl", 0.5)])
    icds("data", "build", "def2def", "--pairs", "words.tsv", "--out", "built")
    (file,) = Path("built").glob("*.parquet")
    columns = ["text_a", "text_b", "gold"]
    built = icds_core.load_dataset({"name": "def2def", "pairs": "words.tsv"}).select(columns)
    assert built.equals(icds_core.load_dataset(file).select(columns))
    assert pl.read_parquet(file)["word_a"].to_list() == ["cat", "cat", "tea"]
    assert ("def2def(pairs=words.tsv)", "COMPLETED") in recorded(prefect_url, "flow_runs")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.operations
def test_a_stopped_run_leaves_no_process_behind(toy, prefect_url, stop):
    Path("slow.py").write_text("import time\ndef f(a, b):\n    open('started', 'w')\n    time.sleep(300)\n")
    toys.write_suite("suite.yaml", datasets="pairs.tsv", embedders="vectors.txt", compositions="slow.py:f")
    with subprocess.Popen([ICDS, "run", "suite.yaml"], stderr=subprocess.PIPE, text=True) as run:
        while not Path("started").exists() and run.poll() is None:
            time.sleep(0.1)
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(stop)
        assert "Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == 130
    assert children
    assert not [each for each in psutil.wait_procs(children, timeout=20)[1] if each.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.operations
def test_a_local_run_contacts_loopback_only(toy):
    """Traced where there is no network, so that a fault here reaches nothing."""
    isolated = ["unshare", "--net", "--map-root-user"]
    if not all(map(shutil.which, ("strace", "unshare", "ip"))) or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("needs strace, ip and Linux network namespaces")
    toys.write_suite("suite.yaml", datasets="pairs.tsv", embedders="vectors.txt")
    trace = "strace -f --seccomp-bpf -qq -e trace=connect,bind,sendto,sendmsg,sendmmsg -e signal=none -o trace"
    icds("run", "suite.yaml", command=[*isolated, "sh", "-c", f'ip link set lo up && exec {trace} "$@"', "sh", ICDS])
    calls = Path("trace").read_text(errors="replace")
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in calls


@pytest.mark.operations
def test_a_worker_reads_a_file_of_many_pairs_however_small_it_is(toy, prefect_url):
    a, b, gold = zip(*toys.PAIRS * 20_000, strict=True)
    pl.DataFrame({"text_a": a, "text_b": b, "gold": gold}).write_parquet("many.parquet")
    toys.write_suite("suite.yaml", datasets="many.parquet", embedders="vectors.txt", language="en")
    assert re.search(r"Reading many.parquet: .* \(1 job", icds("run", "suite.yaml").stderr)
    few = toys.pooled("pairs.tsv", embedder="vectors.txt")[0]["value"]
    assert table("scores").filter(metric="pearson").select("n", "value").row(0) == (100_000, pytest.approx(few))
