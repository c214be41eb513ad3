"""What a Ray actor runs. It lives here because a user's own tasks.py hides that package from Ray's workers.

It imports little, so that the thread counts are set before the libraries read them.
"""

import gc
import logging
import os
import platform
import shutil
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from icds_core.base.errors import ClusterError, IcdsError, StorageError, full_disk_named
from icds_core.base.executor import Job, Paths, copied_roots
from icds_core.base.folders import Folder, LocalFolder, copies_folder, require_writable, written_aside
from icds_core.base.hardware import DEVICE_VARIABLE, collect_garbage_seldom, drop_network, keep_networks
from icds_core.base.privacy import without_secrets
from icds_core.base.progress import log
from icds_core.base.store import Store, checksum, digest, files_checksum, package_versions, stamp_of, visible_files

FILES_STAGE = "inputs"
MOST_WARNINGS = 20  # of one job, beside our own
SMALL_BYTES = 3 * 2**29  # of a job that is done beside the network of the last
_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ImportWarning, ResourceWarning)
# The store's keys hold the driver's versions of these.
_LIBRARIES = (
    *("numpy", "numba", "scipy", "polars", "gensim", "torch", "transformers", "tokenizers", "sentence-transformers"),
    *("onnxruntime", "stanza", "spacy", "conllu", "mwparserfromhell", "POT"),
)


def _versions() -> dict[str, str | None]:
    """A CPU build and a CUDA build of one release count as the same."""
    package = Path(__file__).parents[1]
    code = files_checksum(package, [file.relative_to(package).as_posix() for file in package.rglob("*.py")])
    found = {name: version and version.partition("+")[0] for name, version in package_versions(*_LIBRARIES).items()}
    return {"the ICDS code": code[:8], **found}


class ForeignFolderError(Exception):
    """The node cannot write to the job's folder. The driver can."""


@dataclass(frozen=True)
class Sign:
    """A passing subfolder, by which a node tells the driver's folder from another of the same name."""

    folder: Folder
    name: str
    user: int

    def leave(self, mark: str) -> None:
        self.folder.write(f"{self.name}/{mark}", b"seen")

    def has(self, mark: str) -> bool:
        return self.folder.read(f"{self.name}/{mark}") is not None

    def require_writable(self) -> None:
        if isinstance(self.folder, LocalFolder) and os.getuid() != self.user:
            raise ForeignFolderError  # the user could not replace the files that this node would write
        with suppress(OSError, IcdsError):
            if self.has("driver"):
                require_writable(self.folder, self.folder)
                return
        raise ForeignFolderError


@contextmanager
def sign_in(folder: Folder, prefix: str = ".seen-") -> Iterator[Sign]:
    sign = Sign(folder, prefix + uuid.uuid4().hex, os.getuid())
    with full_disk_named(folder):
        sign.leave("driver")
    try:
        yield sign
    finally:
        with suppress(OSError, IcdsError):
            folder.clear(sign.name)


@dataclass(frozen=True)
class Probe:
    sign: Sign  # in the store
    versions: dict[str, str | None] = field(default_factory=_versions)

    def answer(self, node: str | None = None) -> None:
        """Runs on the node. The answer is a file, so it shows that the node can write."""
        who, store = f"The node {node or platform.node()}", self.sign.folder
        for name, version in _versions().items():
            if self.versions[name] not in (None, version):
                raise ClusterError(
                    f"{who} has {name} in version {version or 'none'}, and the driver in {self.versions[name]}. "
                    "Install the same on every node."
                )
        try:
            if not self.sign.has("driver"):
                raise ClusterError(
                    f"{who} does not see the store {store}. "
                    "Give --store a folder that every node mounts at one path, or an s3:// address."
                )
            self.sign.leave(node or uuid.uuid4().hex)
        except (OSError, StorageError) as error:
            raise ClusterError(f"{who} cannot use the store {store}: {error}") from None


class MissingFilesError(Exception):
    """The node lacks a bundle, and so does the store. The driver can send it."""


@dataclass(frozen=True)
class FileBundle:
    """Files and folders that belong together, and keep their places relative to each other."""

    paths: Paths
    files: dict[Path, tuple[tuple[int, ...], str]]  # each one's stamp and checksum on the driver

    @classmethod
    def of(cls, paths: Paths) -> "FileBundle":
        files = (file for path in paths for file in ([path / name for name in visible_files(path)] or [path]))
        return cls(paths, {file: (stamp_of(file), checksum(file)) for file in files if file.is_file()})

    @cached_property
    def key(self) -> str:
        return digest([(str(file), content) for file, (_, content) in self.files.items()])

    def _is_here(self) -> bool:
        """Equal times of change mean one file on a shared mount, which spares every node from reading it."""
        return all(
            (here := stamp_of(file)) == stamp or (here[0] == stamp[0] and checksum(file) == content)
            for file, (stamp, content) in self.files.items()
        )

    def send(self, store: Store) -> None:
        if store.get(FILES_STAGE, self.key):
            return
        with store.put(FILES_STAGE, self.key) as draft:
            for number, file in enumerate(self.files):
                shutil.copyfile(file, draft.folder / str(number))
            if not self._is_here():
                raise IcdsError(f"{self.paths[0]} was changed while the run was going. Run it again.")

    def receive(self, store: Store) -> None:
        """Afterwards `local_path` knows the paths. On a shared mount nothing is copied."""
        if self.paths in copied_roots or self._is_here():
            return
        stored = store.get(FILES_STAGE, self.key)
        if stored is None:
            raise MissingFilesError
        root = copies_folder() / "bundles" / self.key
        for number, file in enumerate(self.files):
            copy = Path(os.path.normpath(root / file.relative_to(file.anchor)))
            (root / file.parent.relative_to(file.anchor)).mkdir(parents=True, exist_ok=True)  # for a `..` in it
            if not (copy.exists() and checksum(copy) == stored.records[str(number)]["sha256"]):
                with full_disk_named(copies_folder()), written_aside(copy) as scratch:
                    shutil.copyfile(stored.file(str(number)), scratch)
        copied_roots[self.paths] = root


class Assignment(NamedTuple):
    """What an actor is sent once for all the inputs of a job."""

    job: Job
    inputs: Sequence[Any] | None  # if they travel together. Each call then names one by its number
    sign: Sign | None  # in the job's folder


class Answer(NamedTuple):
    result: Any
    warnings: list[str]
    seconds: float


class Worker:
    """The state of one actor: the job that it has loaded."""

    def __init__(self, threads: int, has_gpu: bool, store: Store, probe: Probe | None) -> None:
        self._threads, self._has_gpu, self._store, self._probe = threads, has_gpu, store, probe
        self._run: Callable[[Any], Any] | None = None
        self._modules = 0
        collect_garbage_seldom()
        keep_networks()
        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"), str(threads)))
        os.environ.update({"HF_HUB_DISABLE_TELEMETRY": "1", "TOKENIZERS_PARALLELISM": str(threads > 1).lower()})
        if not has_gpu:  # any that it could see belongs to another actor
            os.environ.update({"CUDA_VISIBLE_DEVICES": "", DEVICE_VARIABLE: "cpu"})
        self._freeze_libraries()

    def check(self) -> None:
        """Its answer tells that the actor is alive, on a node that is fit for work."""
        if self._probe:
            self._probe.answer()
            self._probe = None

    def run(self, assignment: Assignment | None, item: Any, bundles: Iterable[FileBundle]) -> Answer:
        """Without an `assignment`, it goes on with the last."""
        if assignment:
            self._assignment, self._run = assignment, None
        job, inputs, sign = self._assignment
        if is_first := self._run is None:
            if not job.uses_gpu and job.memory_bytes > SMALL_BYTES:
                drop_network()  # a job with a network makes room for itself
            if sign:
                sign.require_writable()
        with _warnings_gathered() as messages:
            for bundle in bundles:
                bundle.receive(self._store)
            started = time.monotonic()
            if self._run is None:
                self._run = job.start()
                self._fit_libraries()
            result = self._run(item if inputs is None else inputs[item])
            if is_first:  # a model, and PyTorch with it, may load only when it is first used
                self._fit_libraries()
        gc.collect()  # a cycle in a library or a plug-in may hold the job's arrays
        self._freeze_libraries()
        return Answer(result, list(messages), time.monotonic() - started)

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
