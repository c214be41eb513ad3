"""What a Ray actor runs. It lives here because a user's own tasks.py hides that package from Ray's workers.

It imports little, so that the thread counts are set before the libraries read them.
"""

import gc
import logging
import os
import platform
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from icds_core.base.errors import ClusterError, StorageError
from icds_core.base.executor import FileBundle
from icds_core.base.hardware import DEVICE_VARIABLE, collect_garbage_seldom, drop_network, keep_networks
from icds_core.base.hashing import files_checksum, package_versions
from icds_core.base.privacy import without_secrets
from icds_core.base.progress import log
from icds_core.base.store import PROBES, Store

if TYPE_CHECKING:
    from icds_core.base.executor import Worker


# The store's keys hold the driver's versions of these.
_LIBRARIES = (
    *("numpy", "numba", "scipy", "polars", "gensim", "torch", "transformers", "tokenizers", "sentence-transformers"),
    *("stanza", "spacy", "conllu", "mwparserfromhell", "POT"),
)


def _versions() -> dict[str, str | None]:
    """A CPU build and a CUDA build of one release count as the same."""
    package = Path(__file__).parents[1]
    code = files_checksum(package, [file.relative_to(package).as_posix() for file in package.rglob("*.py")])
    found = {name: version and version.partition("+")[0] for name, version in package_versions(*_LIBRARIES).items()}
    return {"the ICDS code": code[:8], **found}


@dataclass(frozen=True)
class Probe:
    store: Store
    name: str
    versions: dict[str, str | None]

    def answer(self, node: str | None = None) -> None:
        """Runs on the node. The answer is a file, so it shows that the node can write."""
        who = f"The node {node or platform.node()}"
        for name, version in _versions().items():
            if self.versions[name] not in (None, version):
                raise ClusterError(
                    f"{who} has {name} in version {version or 'none'}, and the driver in {self.versions[name]}. "
                    "Install the same on every node."
                )
        try:
            if self.store.place.read(f"{self.name}/question") is None:
                raise ClusterError(
                    f"{who} does not see the store {self.store.place}. "
                    "Give --store a folder that every node mounts at one path, or an s3:// address."
                )
            self.store.place.write(f"{self.name}/{node or uuid.uuid4().hex}", b"seen")
        except (OSError, StorageError) as error:
            raise ClusterError(f"{who} cannot use the store {self.store.place}: {error}") from None

    def require_answer(self, node: str) -> None:
        if self.store.place.read(f"{self.name}/{node}") is None:
            raise ClusterError(f"What the node {node} writes to {self.store.place} does not reach the driver.")


@contextmanager
def probing(store: Store) -> Iterator[Probe]:
    probe = Probe(store, f"{PROBES}/{uuid.uuid4().hex}", _versions())
    store.place.write(f"{probe.name}/question", b"seen?")
    try:
        yield probe
    finally:
        with suppress(OSError, StorageError):
            store.place.clear(probe.name)


MOST_WARNINGS = 20  # of one job, beside our own
SECONDS_BETWEEN_COLLECTIONS = 3
_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ImportWarning, ResourceWarning)


class Answer(NamedTuple):
    result: Any
    warnings: list[str]
    seconds: float


class WorkerHost:
    def __init__(self, threads: int, has_gpu: bool, store: Store, probe: Probe | None) -> None:
        self._threads, self._has_gpu, self._store, self._probe = threads, has_gpu, store, probe
        self._worker: Worker | None = None
        self._modules, self._collected = 0, time.monotonic()
        collect_garbage_seldom()
        keep_networks()
        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"), str(threads)))
        os.environ.update({"HF_HUB_DISABLE_TELEMETRY": "1", "TOKENIZERS_PARALLELISM": str(threads > 1).lower()})
        if not has_gpu:  # any that it could see belongs to another actor
            os.environ.update({"CUDA_VISIBLE_DEVICES": "", DEVICE_VARIABLE: "cpu"})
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
