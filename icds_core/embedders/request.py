"""An embedder as the user named it, and the file or folder behind the name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from icds_core.base.errors import IcdsError, UnavailableError
from icds_core.catalog.entries import Listed
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.catalog.hub import GatedError, is_commit
from icds_core.vectors.files import is_pickle

_FILE_SUFFIXES = (".bin", ".txt", ".vec", ".kv", ".gz", ".bz2", ".xz", ".zip", ".model", ".w2v", ".emb")


@dataclass(frozen=True)
class EmbedderRequest:
    name: str
    finder: Finder
    given: Mapping[str, Any] = field(default_factory=dict)  # the user's options
    language: str = "en"
    corpus: str | None = None  # for a preference model that names none

    @property
    def listed(self) -> Listed | None:
        catalog, name = self.finder.catalog, self.name
        is_listed = catalog.is_reserved(name) or (
            name in catalog.names("embedder") and not self.finder.names_file(name)
        )
        return catalog.get(name, "embedder") if is_listed else None

    @property
    def options(self) -> dict[str, Any]:
        """With those of its catalog entry."""
        options = {**(self.listed.entry.options if self.listed else {}), **self.given}
        return {key: value for key, value in options.items() if value is not None}

    @property
    def repository(self) -> str | None:
        """On the hub."""
        if self.listed:
            return next((source.hub for source in self.listed.entry.sources if source.hub), None)
        shaped = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.name) and not self.name.endswith(_FILE_SUFFIXES)
        return self.name if shaped and not self.finder.path(self.name).exists() else None

    @property
    def names_file(self) -> bool:
        """Or a folder, whether by a path, in the catalog or on the hub."""
        return bool(self.listed) or self.finder.names_file(self.name)

    @cached_property
    def resource(self) -> Resource:
        name, repository, revision = self.name, self.repository, self.options.get("revision")
        if revision and not repository:
            raise IcdsError(f"Embedder '{name}' is not a model on the hub, and so has no `revision`.")
        if revision and not isinstance(revision, str):
            raise IcdsError(f"Embedder '{name}': `revision` is a text, and {revision} needs quotation marks.")
        if not repository or (self.listed and not revision):
            resource = self.finder.find(name, "embedder")
            if not self.listed and resource.origin.startswith("path") and is_pickle(resource.path):
                self.finder.require_consent(resource)
            return resource
        try:
            resource = self.finder.from_hub(name, repository, revision)
        except GatedError:
            raise
        except UnavailableError as error:
            raise UnavailableError(
                f"'{name}' cannot be had: it is no local path, and {error}. To supply it, name a folder that holds it."
            ) from error
        if is_commit(revision) and resource.revision != revision and not resource.is_pending:
            raise UnavailableError(f"'{name}' cannot be had at the commit {revision}. Name a folder that holds it.")
        return resource
