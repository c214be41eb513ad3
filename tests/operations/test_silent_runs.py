"""What Prefect's server makes of a run whose heartbeats stop."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import prefect_api
from tests.support.commands import ICDS
from tests.support.processes import started, wait_for

pytestmark = pytest.mark.operations

# The least silence that Prefect allows is ten seconds, which is less than the time between heartbeats.
FLOW = """
import sys, time
from datetime import timedelta
from pathlib import Path
from tasks.local_prefect import configure_prefect, prefect_server
configure_prefect()
from prefect import flow, task
from tasks import dashboard

name, dashboard.SILENCE = sys.argv[1], timedelta(seconds=10)

def wait():
    Path(name).touch()
    while Path(name).exists():
        time.sleep(0.1)

with prefect_server():
    flow(lambda: task(wait)(), name=name, flow_run_name=name)()
"""


def test_a_killed_run_becomes_crashed_and_one_that_only_slept_still_completes():
    with started([ICDS, "dashboard", "--port", 0], log := Path("log")) as dashboard:
        api = wait_for(lambda: re.search(r"http://\S+(?=\n)", log.read_text()), "it", while_running=dashboard)[0]

        def states():
            return {run["name"]: run["state_type"] for run in prefect_api.ask(f"{api}/api", "flow_runs/filter")}

        def steps(name):
            found = prefect_api.ask(f"{api}/api", "task_runs/filter", flow_runs={"name": {"any_": [name]}})
            return [step["state_type"] for step in found]

        runs = {}
        try:
            for name in ("icds-killed", "not-ours", "icds-asleep"):
                runs[name] = subprocess.Popen([sys.executable, "-c", FLOW, name])
                wait_for(Path(name).exists, name, while_running=runs[name])
            wait_for(lambda: steps("icds-asleep") == ["RUNNING"], "the last to run")
            runs["icds-killed"].kill()
            runs["not-ours"].kill()
            silent = {"icds-killed": "CRASHED", "not-ours": "RUNNING", "icds-asleep": "CRASHED"}
            wait_for(lambda: states() == silent, "the silence to be noticed", 120)
            wait_for(lambda: steps("icds-killed") == steps("icds-asleep") == ["CRASHED"], "their steps to end", 60)
            Path("icds-asleep").unlink()
            assert runs["icds-asleep"].wait(60) == 0
        finally:
            for run in runs.values():
                run.kill()
        assert states() == silent | {"icds-asleep": "COMPLETED"}
        wait_for(lambda: steps("icds-asleep") == ["COMPLETED"], "its step to complete", 60)
        assert steps("not-ours") == ["RUNNING"]
        assert len(prefect_api.ask(f"{api}/api", "automations/filter")) == 1
