"""Checking that a node of a cluster sees the driver's store, and would fill it with what the driver would."""

import platform
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from icds_core.base.errors import ClusterError, StorageError
from icds_core.base.hashing import package_versions
from icds_core.cache.entries import PROBES, Store
from icds_core.io.checksums import files_checksum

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
