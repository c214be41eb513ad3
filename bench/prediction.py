"""What more workers would gain: the jobs that a run's log records, played again on any number of them.

The log gives a stage's number of jobs, their total time and the longest. The others are taken to be equally long.
The driver's time between stages stays as it was. A further worker's time to load its model is not added.
"""

import heapq
import re
from collections import deque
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
    stages = []
    for end, found in ((time, found) for time, line in log if (found := _STAGE.search(line))):
        seconds, count, total, longest = (float(each.replace(",", "")) for each in found.groups())
        others = [(total - longest) / max(count - 1, 1)] * int(count - 1)
        stages.append(Stage(end - seconds, end, [longest, *others]))
    return stages


def _awaited(stages: Sequence[Stage], number: int) -> list[int]:
    """A stage follows the one that ended just before it began. If no other was running then, it follows all."""
    ended = [at for at in range(number) if stages[at].end <= stages[number].start + _ROUNDING]
    if not ended:
        return []
    moment = stages[ended[-1]].end
    return ended[-1:] if any(each.start + _ROUNDING < moment < each.end for each in stages) else ended


def predicted_seconds(log: Log, workers: int) -> float:
    """From the start of the first stage on a worker to the log's last line."""
    stages = stages_in(log)
    awaited = [_awaited(stages, number) for number in range(len(stages))]
    left, waiting, free, now = [len(each.jobs) for each in stages], deque[tuple[float, int]](), workers, 0.0
    first = min(each.start for each in stages)
    events = [(each.start - first, False, at) for at, each in enumerate(stages) if not awaited[at]]
    heapq.heapify(events)  # (time, whether a job ends or else a stage begins, its stage)
    while events:
        now, is_end, number = heapq.heappop(events)
        if not is_end:
            waiting.extend((seconds, number) for seconds in stages[number].jobs)
        else:
            free, left[number] = free + 1, left[number] - 1
            for at in (at for at, earlier in enumerate(awaited) if number in earlier):
                if not any(left[each] for each in awaited[at]):
                    heapq.heappush(events, (now + max(0, stages[at].start - stages[awaited[at][-1]].end), False, at))
        while free and waiting:
            seconds, number = waiting.popleft()
            heapq.heappush(events, (now + seconds, True, number))
            free -= 1
    return now + log[-1][0] - stages[-1].end


def predictions(work: str, log: Log, of_one: Log | None = None) -> Iterator[Row]:
    """`of_one` is the log of one worker, where that gets other jobs."""
    for workers in (2, 8, 64):
        beside = f"{work}: {workers} workers of one core, beside one; a prediction"
        yield Row(beside, predicted_seconds(log, workers), predicted_seconds(of_one or log, 1))
