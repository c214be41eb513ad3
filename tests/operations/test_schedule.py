"""A real schedule on a real server, and the dashboard in a real browser."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from icds_core.base.folders import open_folder
from tests.support import corpora, prefect_api, toys
from tests.support.browser import QUIET
from tests.support.commands import ICDS, icds, table
from tests.support.processes import family, started, survivors, wait_for

pytestmark = [pytest.mark.operations, pytest.mark.long]
EMBEDDER = """
import logging
def embed(texts):
    logging.warning("Mind the gap.")
    return [[[len(word), ord(word[0]) % 7] for word in text] for text in texts]

class Broken:
    def __init__(self):
        raise OSError("no weights")
"""


def ask(address, path, **query):
    return prefect_api.ask(f"{address}/api", path, **query)


def ended_runs(address, flow):
    ended = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}, "deployment_id": {"is_null_": False}}
    return ask(address, "flow_runs/filter", flows={"name": {"any_": [flow]}}, flow_runs=ended, sort="START_TIME_ASC")


def served(process, log):
    return wait_for(lambda: re.search(r"http://\S+(?=\n)", log.read_text()), "its address", while_running=process)[0]


def test_a_schedule_fires_and_the_dashboard_shows_its_runs_and_earlier_ones(toy, program):
    Path("tasks.py").write_text(EMBEDDER)  # by this name it would hide our own package
    embed = {"name": "tasks.py:embed", "version": 1}
    toys.write_suite("earlier.yaml", datasets="pairs.tsv", embedders=["tasks.py:Broken", embed])
    icds("run", "earlier.yaml", fails=True)
    toys.write_suite("nightly.yaml", datasets="pairs.tsv", embedders=["vectors.txt", embed])
    icds("score", "pairs.tsv", "--embedder", "vectors.txt")

    command = [ICDS, "serve", "nightly.yaml", "--cron", "* * * * *", "--port", 0]
    with started(command, log := Path("log"), env=os.environ | {"PREFECT_RUNNER_POLL_FREQUENCY": "2"}) as serving:
        address = served(serving, log)
        assert address in icds("dashboard", fails=True).stderr
        wait_for(lambda: ended_runs(address, "icds-evaluate"), "the first run", while_running=serving)
        toys.write_vectors("vectors.txt", dict(list(toys.VECTORS.items())[1:]))
        first, second = wait_for(lambda: len(runs := ended_runs(address, "icds-evaluate")) > 1 and runs, "the next")[:2]
        assert (first["state_type"], second["state_type"]) == ("COMPLETED", "COMPLETED"), log.read_text()
        assert table("runs").filter(suite="nightly").sort("started")["n_computed"].to_list()[:2] == [0, 1]
        deployments = ask(address, "deployments/filter")
        assert sorted((each["name"].split()[0], len(each["schedules"])) for each in deployments) == [
            ("corpus", 0),
            ("nightly", 1),
        ]

        (earlier,) = ask(address, "flow_runs/filter", flow_runs={"name": {"any_": ["earlier"]}})
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET).new_page()
            page.route(lambda url: not url.startswith(address), lambda route: route.abort())
            page.set_viewport_size({"width": 1500, "height": 1300})

            def shows(path, *texts):
                path, _, tab = path.partition("#")
                page.goto(f"{address}/v2{path}")
                if tab:
                    page.get_by_role("tab", name=tab).click()
                for text in texts:
                    expect(page.get_by_text(text).first).to_be_visible(timeout=60_000)
                page.screenshot(path=f"{len(list(Path().glob('*.png')))}.png")

            def artifact(run, kind):
                found = ask(address, "artifacts/filter", flow_runs={"id": {"any_": [run["id"]]}})
                ours = (each for each in found if each["description"])  # Prefect adds one to a failed run
                return next(
                    f"/artifacts/artifact/{each['id']}" for each in ours if each["description"].startswith(kind)
                )

            assert re.fullmatch(r"nightly \d{4}-\d\d-\d\d \d\d:\d\d UTC", second["name"])
            shows("/runs", second["name"], "earlier")
            shows(f"/runs/flow-run/{earlier['id']}#Logs", "Embedding with tasks.py:embed: Mind the gap.")
            shows(f"/runs/flow-run/{second['id']}#Task Runs", "Predict", "Write the tables")
            shows(f"/runs/flow-run/{second['id']}#Artifacts", "leaderboard-nightly", "moved-nightly")
            value = table("scores").filter(embedder="vectors.txt", metric="pearson")["value"].item()
            shows(artifact(second, "Leaderboard"), "pairs.tsv: 5 pairs", "The best of 2 systems", f"{value:.4f}")
            shows(artifact(second, "Moved"), "1 of 2 scores moved", "embedder vectors.txt", f"{value:.4f}")
            shows(artifact(earlier, "Failures"), "OSError: no weights")

        processes = family(serving)
        serving.send_signal(signal.SIGINT)
        serving.wait(90)
    assert not survivors(processes)


def test_a_scheduled_corpus_build_is_followed_by_its_evaluation(prefect_url):
    Path("text.conllu").write_text(corpora.clauses(300, seed=0))
    toys.write_pairs("phrases.tsv", corpora.CLAUSE_PAIRS, corpora.CLAUSE_COLUMNS)
    toys.write_suite("phrases.yaml", datasets="phrases.tsv", embedders="explicit-2021", language="en")
    settings = json.dumps({"sources": ["text.conllu"], "language": "en", "word2vec": False})
    command = [ICDS, "serve", "phrases.yaml", "--cron", "* * * * *", "--build-corpus", settings, "--corpus", "counted"]
    with started(command, log := Path("log"), env=os.environ | {"PREFECT_RUNNER_POLL_FREQUENCY": "2"}) as serving:
        address = served(serving, log)
        assert address == prefect_url.removesuffix("/api")
        (run, *_) = wait_for(lambda: ended_runs(address, "icds-evaluate"), "the evaluation", while_running=serving)
        assert run["state_type"] == "COMPLETED", log.read_text()
        with open_folder("results").lock(f".scheduled-{run['deployment_id']}"):  # as a long run holds it
            due = ask(address, f"deployments/{run['deployment_id']}/create_flow_run", state={"type": "SCHEDULED"})
            cancelled = {"id": {"any_": [due["id"]]}, "state": {"type": {"any_": ["CANCELLED"]}}}
            wait_for(lambda: ask(address, "flow_runs/filter", flow_runs=cancelled), "the overlapping run to give way")
    assert json.loads(table("scores")["options"][0])["corpus_words"] == 900
