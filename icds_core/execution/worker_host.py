"""What a Ray actor runs. It lives here because a user's own tasks.py hides that package from Ray's workers.

It imports little, so that the thread counts are set before the libraries read them.
"""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from icds_core.base.hardware import DEVICE_VARIABLE, collect_garbage_seldom
from icds_core.base.progress import log
from icds_core.cache import Store
from icds_core.cache.input_files import FileBundle
from icds_core.execution.nodes import Probe

if TYPE_CHECKING:
    from icds_core.execution.work import Worker

MOST_WARNINGS = 20  # of one job
_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ImportWarning, ResourceWarning)


class WorkerHost:
    def __init__(self, threads: int, has_gpu: bool) -> None:
        self._threads, self._has_gpu = threads, has_gpu
        self._worker: Worker | None = None
        collect_garbage_seldom()
        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"), str(threads)))
        os.environ.update({"HF_HUB_DISABLE_TELEMETRY": "1", "TOKENIZERS_PARALLELISM": str(threads > 1).lower()})
        if not has_gpu:  # any that it could see belongs to another actor
            os.environ.update({"CUDA_VISIBLE_DEVICES": "", DEVICE_VARIABLE: "cpu"})

    def prepare(self, store: Store, load: Callable[[], "Worker"], probe: Probe | None) -> None:
        """Its answer tells that the actor has been placed, on a node that is fit for work."""
        self._store, self._load = store, load
        if probe:
            probe.answer()

    def run(self, job: Any, bundles: Iterable[FileBundle]) -> list[str]:
        """Gives the job's warnings."""
        with _warnings_gathered() as messages:
            for bundle in bundles:
                bundle.receive(self._store)
            is_first = self._worker is None
            if self._worker is None:
                self._worker = self._load()
                self._fit_libraries()
            self._worker.run(job)
            if is_first:  # a model, and PyTorch with it, may load only when it is first used
                self._fit_libraries()
        gc.collect()  # a cycle in a library or a plug-in may hold a job's arrays
        if is_first:
            gc.freeze()  # so that collecting after each job need not look at the model again
        return list(messages)

    def _fit_libraries(self) -> None:
        from threadpoolctl import threadpool_limits

        threadpool_limits(self._threads)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(self._threads)
            if self._has_gpu and not torch.cuda.is_available():
                log.warning("A worker was given a GPU that its PyTorch cannot use, so it ran on the CPU.")


@contextmanager
def _warnings_gathered() -> Iterator[dict[str, None]]:
    """Ours, and those that a plug-in or a library logs or issues."""
    messages: dict[str, None] = {}

    def keep(message: str) -> None:
        messages[message if len(messages) < MOST_WARNINGS else "A job had more warnings than are shown."] = None

    class Gatherer(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            keep(record.getMessage())

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if not issubclass(category, _FOR_DEVELOPERS):
            keep(f"{category.__name__}: {message}")

    logging.getLogger().addHandler(handler := Gatherer(logging.WARNING))
    shown, warnings.showwarning = warnings.showwarning, show
    try:
        yield messages
    finally:
        warnings.showwarning = shown
        logging.getLogger().removeHandler(handler)
