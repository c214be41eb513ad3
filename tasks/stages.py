"""A named Prefect task for each stage. Each takes the last one's result, so the dashboard shows them as a pipeline."""

from collections.abc import Callable, Iterable
from typing import ParamSpec, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from icds_core import run, train
from icds_core.corpus import build
from tasks.dashboard import server_answers

P = ParamSpec("P")
T = TypeVar("T")


def as_task(name: str, stage: Callable[P, T]) -> Callable[P, T]:
    """Prefect tracks the stage, and keeps nothing: the store knows better what is still valid."""
    tracked = task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)(stage)
    return lambda *given, **named: (tracked if server_answers() else stage)(*given, **named)


_COMPUTING = {"Parse": run.parse, "Fit": run.fit, "Predict": run.predict, "Score": run.score}

scoring = [as_task(*each) for each in ({"Fetch": run.fetch, "Plan": run.plan} | _COMPUTING).items()]
choosing = [
    as_task("Choose", run.choose),
    *(as_task(f"{name} for the winners", stage) for name, stage in _COMPUTING.items()),
]
writing = [as_task("Write the tables", run.write), as_task("Report", run.report_on)]

counting = [
    as_task("Fetch the corpus", build.fetch),
    as_task("Read", build.read),
    as_task("Parse the corpus", build.parse),
    as_task("Count", build.count),
    as_task("Write the counts", build.write),
    as_task("Train word2vec", build.train),
]

fetch_for_training = as_task("Fetch", lambda settings, finder: train.Training(settings, finder))
editing = [as_task("Parse the corpus", train.parse), as_task("Edit", train.edit)]
tuning = [as_task("Tune", train.tune), as_task("Score and write the model", train.write)]


def in_turn(steps: Iterable[Callable[[T], T]], work: T) -> T:
    for step in steps:
        work = step(work)
    return work
