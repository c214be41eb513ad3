"""A named Prefect task for each stage. Each takes the last one's result, so the dashboard shows them as a pipeline."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from icds_core import run, train
from icds_core.corpus import build

P = ParamSpec("P")
T = TypeVar("T")


def as_task(name: str, stage: Callable[P, T]) -> Callable[P, T]:
    """Prefect tracks the stage, and keeps nothing: the store knows better what is still valid."""
    return task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)(stage)


fetch = as_task("Fetch", run.fetch)
plan = as_task("Plan", run.plan)
parse = as_task("Parse", run.parse)
fit = as_task("Fit", run.fit)
predict = as_task("Predict", run.predict)
score = as_task("Score", run.score)
choose = as_task("Choose", run.choose)
write = as_task("Write the tables", run.write)
report = as_task("Report", run.report_on)

fetch_corpus = as_task("Fetch the corpus", build.fetch)
read_corpus = as_task("Read", build.read)
parse_corpus = as_task("Parse the corpus", build.parse)
count_corpus = as_task("Count", build.count)
train_word2vec = as_task("Train word2vec", build.train)
write_corpus = as_task("Write the counts", build.write)

fetch_for_training = as_task("Fetch", lambda settings, finder: train.Training(settings, finder))
parse_for_training = as_task("Parse the corpus", train.parse)
edit = as_task("Edit", train.edit)
tune = as_task("Tune", train.tune)
write_model = as_task("Score and write the model", train.write)
