"""What more workers would gain: the jobs that a run's log records, played again on any number of them.

The log gives each model's number of jobs, their total time and the longest. The others are taken to be equally long.
The driver's time between stages stays as it was. A further worker's time to load its model is not added.
"""

import heapq
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench.timing import Row

_STAGE = re.compile(r"in ([\d.]+) s \(([\d,]+) jobs?: ([\d.]+) s in all, the longest ([\d.]+) s\)")
_ROUNDING = 0.1  # seconds, in the log

Log = Sequence[tuple[float, str]]  # each line, with the time at which it came


@dataclass(frozen=True)
class Stage:
    start: float
    end: float
    jobs: list[float]  # their seconds


def stages_in(log: Log) -> list[Stage]:
    """A stage has a line for each of its models, and they start together."""
    stages: list[Stage] = []
    for end, found in ((time, found) for time, line in log if (found := _STAGE.search(line))):
        seconds, count, total, longest = (float(each.replace(",", "")) for each in found.groups())
        others = [(total - longest) / max(count - 1, 1)] * int(count - 1)
        if stages and end - seconds < stages[-1].end - _ROUNDING:
            stages[-1] = Stage(stages[-1].start, end, [*stages[-1].jobs, longest, *others])
        else:
            stages.append(Stage(end - seconds, end, [longest, *others]))
    return stages


def predicted_seconds(log: Log, workers: int) -> float:
    """From the start of the first stage on a worker to the log's last line."""
    seconds, ended = 0.0, None
    for stage in stages_in(log):
        busy = [0.0] * workers
        for job in sorted(stage.jobs, reverse=True):
            heapq.heapreplace(busy, busy[0] + job)
        seconds += max(busy) + (0 if ended is None else max(0, stage.start - ended))
        ended = stage.end
    return seconds + log[-1][0] - (ended or 0)


def longest_jobs(log: Log) -> str:
    """What no number of workers shortens."""
    named = ((line.partition(" ")[0], _STAGE.search(line)) for _, line in log)
    return ", ".join(f"{name} {found[4]}" for name, found in named if found and float(found[4]) >= 0.25)


def predictions(work: str, log: Log, start_up: Log | None = None) -> Iterator[Row]:
    """`start_up` is the log of the same on next to no input, whose time is taken off."""

    def seconds(workers: int) -> float:
        return predicted_seconds(log, workers) - (predicted_seconds(start_up, workers) if start_up else 0)

    for workers in (2, 8, 64):
        beside = f"{work}: {workers} workers of one core, beside one; a prediction"
        yield Row(beside, seconds(workers), seconds(1), agreement=longest_jobs(log) * (workers == 64))
