"""What a Ray actor runs. It lives here because a user's own tasks.py hides that package from Ray's workers.

It imports little, so that the thread counts are set before the libraries read them.
"""

import gc
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from icds_core.base.hardware import DEVICE_VARIABLE, collect_garbage_seldom
from icds_core.base.privacy import without_secrets
from icds_core.base.progress import log
from icds_core.cache import Store
from icds_core.cache.input_files import FileBundle
from icds_core.execution.networks import drop_network, keep_networks
from icds_core.execution.nodes import Probe

if TYPE_CHECKING:
    from icds_core.execution.work import Worker

MOST_WARNINGS = 20  # of one job, beside our own
SECONDS_BETWEEN_COLLECTIONS = 3
_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ImportWarning, ResourceWarning)


class Answer(NamedTuple):
    result: Any
    warnings: list[str]
    seconds: float


class WorkerHost:
    def __init__(self, threads: int, has_gpu: bool, store: Store, probe: Probe | None, modules: Iterable[str]) -> None:
        self._threads, self._has_gpu, self._store, self._probe = threads, has_gpu, store, probe
        self._worker: Worker | None = None
        self._modules, self._collected = 0, time.monotonic()
        collect_garbage_seldom()
        keep_networks()
        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"), str(threads)))
        os.environ.update({"HF_HUB_DISABLE_TELEMETRY": "1", "TOKENIZERS_PARALLELISM": str(threads > 1).lower()})
        if not has_gpu:  # any that it could see belongs to another actor
            os.environ.update({"CUDA_VISIBLE_DEVICES": "", DEVICE_VARIABLE: "cpu"})
        for module in modules:
            with suppress(Exception):  # the job that needs it reports the fault
                import_module(module)
        self._freeze_libraries()

    def take_on(self, load: Callable[[], "Worker"], has_room: bool) -> None:
        """Its answer tells that the actor is alive, on a node that is fit for work. With room, its network stays."""
        self._worker, self._load = None, load
        if not has_room:
            drop_network()
        if self._probe:
            self._probe.answer()
            self._probe = None

    def run(self, job: Any, bundles: Iterable[FileBundle]) -> Answer:
        with _warnings_gathered() as messages:
            for bundle in bundles:
                bundle.receive(self._store)
            is_first, started = self._worker is None, time.monotonic()
            if self._worker is None:
                self._worker = self._load()
                self._fit_libraries()
            result = self._worker.run(job)
            if is_first:  # a model, and PyTorch with it, may load only when it is first used
                self._fit_libraries()
        self._collect_garbage()
        return Answer(result, list(messages), time.monotonic() - started)

    def _collect_garbage(self) -> None:
        """A cycle in a library or a plug-in may hold a job's arrays. Older objects are looked at only now and then."""
        if time.monotonic() - self._collected < SECONDS_BETWEEN_COLLECTIONS:
            gc.collect(generation=1)
        else:
            gc.collect()
            self._collected = time.monotonic()
        self._freeze_libraries()

    def _freeze_libraries(self) -> None:
        """So that no later collection need look at a large library again."""
        if len(sys.modules) > self._modules + 100:
            self._modules = len(sys.modules)
            gc.freeze()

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
        message = without_secrets(message)  # only this process may know them
        messages[message if len(messages) < MOST_WARNINGS else "A job had more warnings than are shown."] = None

    class Gatherer(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.name == log.name:
                messages[record.getMessage()] = None
            else:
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
