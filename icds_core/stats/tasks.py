"""The kinds of task: which metrics a dataset gets unasked."""

from collections.abc import Callable
from dataclasses import dataclass

from icds_core.datasets.dataset import CHANGE, RANKING, Dataset
from icds_core.stats.metrics.base import Metric
from icds_core.stats.metrics.registry import METRICS

_GRADED = ("pearson", "spearman", "harmonic_mean")


@dataclass(frozen=True)
class Task:
    fits: Callable[[Dataset], bool]
    of_pairs: tuple[str, ...]  # the first is the main metric, unless there is one `of_groups`
    of_groups: tuple[str, ...] = ()  # these need whole groups, and so all the subsets together

    def metrics(self, *, pooled: bool) -> tuple[Metric, ...]:
        return tuple(METRICS[name] for name in (*(self.of_groups if pooled else ()), *self.of_pairs))


PHRASES = Task(lambda data: data.roles is not None, ("harmonic_mean", "pearson", "spearman"))
GRADED = Task(lambda data: True, _GRADED)
# The first that fits a dataset is its task.
TASKS = [
    Task(lambda data: data.has_questions, ("accuracy",)),
    Task(lambda data: data.task == RANKING, ("roc_auc",), ("map",)),
    Task(lambda data: data.task == CHANGE, _GRADED, ("change",)),
    Task(lambda data: data.binary, ("roc_auc",)),
    PHRASES,
    GRADED,
]


def task_of(dataset: Dataset, *, on_ratings: bool = False) -> Task:
    """Single ratings are graded, whatever their means are."""
    return next(task for task in ((PHRASES, GRADED) if on_ratings else TASKS) if task.fits(dataset))
