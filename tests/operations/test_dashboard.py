"""What the dashboard shows of a run that finishes, fails, is killed, or outlives it."""

import os
import re
import signal
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import study, toys
from tests.support.browser import QUIET
from tests.support.commands import ICDS, icds
from tests.support.prefect_api import ask
from tests.support.processes import kill_family, started, wait_for

pytestmark = [pytest.mark.operations, pytest.mark.usefixtures("toy")]

# It waits in a worker for as long as the file `held` is there, and makes the file `waiting`.
EMBEDDER = """
import os, sys, time
from pathlib import Path

def embed(texts):
    if "default_worker" in sys.argv[0]:
        Path("{folder}/waiting").touch()
        while Path("{folder}/held").exists():
            time.sleep(0.1)
    return [[[len(word), ord(word[0]) % 7] for word in text] for text in texts]
"""
HELD = {
    "held": ["run", "held.yaml"],
    "texts.txt": ["encode", "texts.txt", "--embedder=held.py:embed", "--language=en", "--workers=1", "--out=v.npy"],
}
BAD_PAIRS = [("a cat", "a dog", 1), ("the owl", "tea", "lots"), ("cat", "dog", 2)]


@pytest.fixture
def held(tmp_path):
    Path("held.py").write_text(EMBEDDER.format(folder=tmp_path))
    Path("texts.txt").write_text("the cat\nthe old dog\n")
    toys.write_suite(
        "held.yaml", datasets="pairs.tsv", embedders={"name": "held.py:embed", "version": 1}, language="en"
    )
    Path("held").touch()


@contextmanager
def dashboard(*command):
    """Its API. It is stopped as by Ctrl-C."""
    env = os.environ | {"PREFECT_RUNNER_POLL_FREQUENCY": "2"}
    with started([ICDS, *(command or ["dashboard"]), "--port", 0], log := Path("dashboard.log"), env=env) as process:
        yield wait_for(lambda: re.search(r"http://\S+(?=\n)", log.read_text()), "it", while_running=process)[0] + "/api"
        process.send_signal(signal.SIGINT)
        process.wait(90)


def run_in(api, state, name):
    query = {"name": {"like_": name}, "state": {"type": {"any_": [state]}}}
    (run,) = wait_for(lambda: ask(api, "flow_runs/filter", flow_runs=query), f"{name} to be {state}")
    return run


def steps_of(api, run):
    found = ask(api, "task_runs/filter", flow_runs={"id": {"any_": [run["id"]]}}, sort="EXPECTED_START_TIME_ASC")
    return [(step["name"], step["state_type"]) for step in found]


def cards_of(api, run):
    """As the run's page asks for them."""
    query = {"flow_run_id": {"any_": [run["id"]]}, "type": {"not_any_": ["result"]}}
    return ask(api, "artifacts/filter", artifacts=query, sort="ID_DESC")


def assert_crashed(api, name, step):
    run = run_in(api, "CRASHED", name)
    wait_for(lambda: (step, "CRASHED") in steps_of(api, run), "its step to crash", 60)
    assert {state for other, state in steps_of(api, run) if other != step} <= {"COMPLETED"}


def test_a_finished_run_has_its_answer_first_and_steps_with_names_of_their_own(prefect_url, program):
    for seed, name in enumerate(("dev.tsv", "test.tsv")):
        study.write_pairs(name, seed)
    axes = {"embedders": "vectors.txt", "compositions": ["sum", "inf"]}
    studies = [{"name": "how", "choose_on": "dev.tsv", "datasets": ["test.tsv", "pairs.tsv"], **axes}]
    toys.write_suite("finished.yaml", datasets="pairs.tsv", language="en", studies=studies, **axes)
    printed = " ".join(icds("run", "finished.yaml").stdout.split())

    run = run_in(prefect_url, "COMPLETED", "finished")
    answer = run["state"]["message"]
    assert "vectors.txt" in answer and answer in printed
    assert cards_of(prefect_url, run)[0]["data"].startswith("### Across 2 datasets")
    wait_for(lambda: ("Show the scores", "COMPLETED") in steps_of(prefect_url, run), "the last step")
    names = [name for name, _ in steps_of(prefect_url, run)]
    assert len(names) == len(set(names)) == 14 and {"Predict", "Predict for the winners"} < set(names)
    with sync_playwright() as playwright:
        address = prefect_url.removesuffix("/api")
        page = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET).new_page()
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(f"{address}/v2/runs/flow-run/{run['id']}?tab=Artifacts")
        cards = page.get_by_test_id("flow-run-artifacts-grid").locator("> *")
        expect(cards).to_have_count(3, timeout=120_000)
        expect(cards.first).to_contain_text(answer, timeout=60_000)
        page.screenshot(path="run.png", full_page=True)


def test_a_killed_run_and_its_step_end_as_crashed_with_or_without_a_dashboard(held):
    with started([ICDS, *HELD["texts.txt"]], Path("log")) as run:
        wait_for(Path("waiting").exists, "the worker", while_running=run)
        with dashboard() as api:  # it shares the database of the run's own server
            found = run_in(api, "RUNNING", "texts.txt")
            wait_for(lambda: steps_of(api, found) == [("Encode", "RUNNING")], "the step")
        kill_family(run)
    Path("waiting").unlink()
    with dashboard() as api, started([ICDS, *HELD["held"]], Path("log")) as run:
        assert_crashed(api, "texts.txt", "Encode")
        wait_for(Path("waiting").exists, "the worker", while_running=run)
        found = run_in(api, "RUNNING", "held")
        wait_for(lambda: ("Predict", "RUNNING") in steps_of(api, found), "the step")
        assert [card["type"] for card in cards_of(api, found)] == ["progress"]
        kill_family(run)
        assert_crashed(api, "held", "Predict")


@pytest.mark.parametrize(("name", "answer"), [("held", "held.py:embed"), ("texts.txt", "v.npy")])
def test_a_run_outlives_the_dashboard_which_gets_its_answer_later(held, name, answer):
    with ExitStack() as stack:
        with dashboard():
            run = stack.enter_context(started([ICDS, *HELD[name]], log := Path("log")))
            wait_for(Path("waiting").exists, "the worker", while_running=run)
        before = len(log.read_text().splitlines())
        Path("held").unlink()
        assert run.wait(180) == 0, log.read_text()
    lines = log.read_text().splitlines()[before:]
    assert len([line for line in lines if re.search("(?i)prefect|error|connect|service|api", line)]) == 1, lines
    assert answer in "".join(lines[1:])
    with dashboard() as api:
        found = run_in(api, "COMPLETED", name)
        assert answer in found["state"]["message"] and answer in cards_of(api, found)[0]["description"]
        assert "progress" not in {card["type"] for card in cards_of(api, found)}
        assert {state for _, state in steps_of(api, found)} == {"COMPLETED"}


def test_a_scheduled_run_fails_with_the_message_once_its_pairs_are_bad():
    toys.write_suite("nightly.yaml", datasets="pairs.tsv", embedders="vectors.txt")
    with dashboard("serve", "nightly.yaml", "--cron", "0 0 29 2 *") as api:
        (nightly,) = wait_for(lambda: ask(api, "deployments/filter", deployments={"name": {"like_": "nightly"}}), "it")
        toys.write_pairs("pairs.tsv", BAD_PAIRS)
        ask(api, f"deployments/{nightly['id']}/create_flow_run", state={"type": "SCHEDULED"})
        run = run_in(api, "FAILED", "nightly")
        assert "line 3: the score 'lots'" in run["state"]["message"]
        assert [(card["key"], "'lots'" in card["description"]) for card in cards_of(api, run)] == [
            ("failures-nightly", True)
        ]


def test_a_run_that_is_refused_at_once_is_a_failed_run_with_its_message():
    toys.write_pairs("bad.tsv", BAD_PAIRS)
    for name in ("bad", "later", "remote", "tried"):
        toys.write_suite(f"{name}.yaml", datasets="bad.tsv", embedders="vectors.txt")
    encoding = ["encode", "none.txt", "--embedder=vectors.txt", "--out=v.npy"]
    refused = {
        "bad": (["run", "bad.yaml"], "line 3: the score 'lots'"),
        "counts": (["corpus", "build", "none.txt", "--out=counts"], "none.txt"),
        "model": (["train", "--out=model", "--words=many"], "'many'"),
        "none.txt": ([*encoding, "--workers=1"], "none.txt"),
        "none.tsv": (["data", "build", "--pairs=none.tsv"], "none.tsv"),
    }
    for command in (*(each for each, _ in refused.values()), ["run", "tried.yaml", "--dry-run"], encoding):
        assert "Starting" not in icds(*command, fails=True).stderr
    with dashboard() as api:
        icds("run", "later.yaml", fails=True)
        icds("run", "remote.yaml", fails=True, env={"PREFECT_API_URL": api, "ICDS_HOME": str(Path("other").absolute())})
        causes = {name: cause for name, (_, cause) in refused.items()} | dict.fromkeys(("later", "remote"), "'lots'")
        for name, cause in causes.items():
            run = run_in(api, "FAILED", name)
            (line,) = ask(api, "logs/filter", logs={"flow_run_id": {"any_": [run["id"]]}})
            assert cause in run["state"]["message"] == line["message"]
            assert cause in cards_of(api, run)[0]["data"]
        assert len(ask(api, "flow_runs/filter")) == len(causes)
