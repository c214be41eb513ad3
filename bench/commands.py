"""The `icds` command, as a user starts it."""

import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from subprocess import PIPE, STDOUT

import psutil

from bench.timing import Row
from icds_core.base.folders import mirror
from icds_core.catalog.finder import Finder
from icds_core.evaluation.plan import Plan, fetch, make_plan
from icds_core.evaluation.suite import Suite
from tasks.local_ray import environment

ICDS = Path(sys.executable).with_name("icds")
EMPTY_FLOW = """
from tasks.local_prefect import configure_prefect, prefect_server
from icds_core.base.hardware import collect_garbage_seldom
collect_garbage_seldom()
configure_prefect()
with prefect_server():
    from prefect import flow
    flow(lambda: None, name="empty")()
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    largest_bytes: int  # the peak of any one process
    log: list[tuple[float, str]]  # each line of its output, with the seconds since its start
    own_bytes: int  # the peak of the command's own process, which is a run's driver
    own_cpu: float  # seconds
    cpu: float  # of all its processes

    @property
    def output(self) -> str:
        return "".join(line for _, line in self.log)


def timed(*command: object, watch: bool = False) -> Run:
    """With `watch`, its processes are looked at four times a second, for their memory and their CPU time."""
    started, peaks, used = time.perf_counter(), dict[int, int](), dict[int, float]()
    log: list[tuple[float, str]] = []
    with subprocess.Popen(list(map(str, command)), stdout=PIPE, stderr=STDOUT, text=True) as process:
        lines = ((time.perf_counter() - started, line) for line in process.stdout or ())
        (reader := threading.Thread(target=log.extend, args=[lines])).start()
        root = psutil.Process(process.pid)
        while watch and process.poll() is None:
            for each in (root, *root.children(recursive=True)):
                with suppress(psutil.Error, OSError):
                    used[each.pid] = sum(each.cpu_times()[:2])
                    if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{each.pid}/status").read_text()):
                        peaks[each.pid] = 1024 * int(peak[1])
            time.sleep(0.25)
        status, seconds = process.wait(), time.perf_counter() - started
        reader.join()
    own = peaks.get(root.pid, 0), used.get(root.pid, 0)
    run = Run(seconds, max(peaks.values(), default=0), log, *own, sum(used.values()))
    if status:
        raise SystemExit(run.output)
    return run


def icds(*arguments: object, watch: bool = False) -> Run:
    return timed(ICDS, *arguments, watch=watch)


@contextmanager
def fresh_store() -> Iterator[Path]:
    """Yields a scratch folder. Downloads stay where they are."""
    with tempfile.TemporaryDirectory() as scratch, environment({"ICDS_STORE": f"{scratch}/store"}):
        yield Path(scratch)


def under(limit: float, work: str, seconds: float, agreement: str = "") -> Row:
    return Row(work, seconds, None, f"{limit:g} s", seconds <= limit, agreement)


def starting() -> Iterator[Row]:
    yield under(0.4, "`icds --help`", median(icds("--help").seconds for _ in range(9)))
    with fresh_store():
        score = ("score", "stsb-test", "--embedder", Path(mirror() or ".", "vectors_sample/vectors.bin"))
        icds(*score)  # converts the table
        seconds = [icds(*score, "--composition", f"{{lambda: 1, mu: 0.{n}}}").seconds for n in range(1, 6)]
    yield under(3, "`icds score`, a new cell of STS-B", median(seconds))


def running_again() -> Iterator[Row]:
    with fresh_store() as scratch:
        command = ("run", "quick", "--out", scratch / "results")
        yield Row("`icds run quick`, the first time", (first := icds(*command)).seconds)
        again, empty = zip(*((icds(*command), timed(sys.executable, "-c", EMPTY_FLOW)) for _ in range(3)), strict=True)
    for run in again:
        boards = [
            each.output[each.output.rindex("\ndef2def-simlex999:") :].partition("Cells:")[0] for each in (first, run)
        ]
        if re.search("Starting Ray|Embedding|Scoring", run.output) or boards[0] != boards[1]:
            raise SystemExit(f"The second run did work, or gave other scores:\n{run.output}")
    ours, theirs = (median(run.seconds for run in runs) for runs in (again, empty))
    work = f"`quick` again, beyond an empty Prefect flow's {theirs:.1f} s"
    yield under(2, work, ours - theirs, "no Ray, no model, equal leaderboards")


def planned(suite: Suite) -> Plan:
    finder = Finder()
    return make_plan(suite, fetch(suite, finder))
