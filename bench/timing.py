"""Timing rivals side by side, and printing the outcome."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any


def side_by_side(*rivals: Callable[[], Any], rounds: int) -> tuple[list[float], list[Any]]:
    """Each one's median seconds, and its last answer. They take turns, so that a slow minute hits them all alike."""
    seconds: list[list[float]] = [[] for _ in rivals]
    answers: list[Any] = [None] * len(rivals)
    for _ in range(rounds):
        for place, rival in enumerate(rivals):
            answers[place], started = None, time.perf_counter()
            answers[place] = rival()
            seconds[place].append(time.perf_counter() - started)
    return list(map(median, seconds)), answers


@dataclass(frozen=True)
class Row:
    work: str
    ours: float  # seconds
    theirs: float | None = None
    goal: str = ""
    met: bool | None = None
    agreement: str = ""

    def __str__(self) -> str:
        beside = ""
        if self.theirs is not None:
            ratio = self.ours / self.theirs
            beside = f"{self.theirs:.4g} s | " + (
                f"{ratio:.2f} times its time" if ratio > 1 else f"{1 / ratio:.2f} times faster"
            )
        verdict = {True: ": met", False: ": MISSED", None: ""}[self.met]
        return f"| {self.work} | {self.ours:.4g} s | {beside or ' | '} | {self.goal}{verdict} | {self.agreement} |"


HEADER = "| work | ICDS | peer | ratio | goal | same answer |\n|---|---|---|---|---|---|"


def at_most(times: float, work: str, ours: float, theirs: float, agreement: str) -> Row:
    return Row(work, ours, theirs, f"at most {times:g} times", ours <= times * theirs, agreement)


def faster(times: float, work: str, ours: float, theirs: float, agreement: str) -> Row:
    return Row(work, ours, theirs, f"{times:g} times faster", ours * times <= theirs, agreement)


def within(tolerance: float, difference: float) -> str:
    """A benchmark whose sides disagree has measured nothing."""
    if not difference <= tolerance:
        raise SystemExit(f"The answers differ by {difference:.2g}, where {tolerance:g} is allowed.")
    return f"within {difference:.0e}" if difference else "equal"
