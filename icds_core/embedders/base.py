"""What every kind of embedder offers, and what it is asked for."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from scipy import sparse

from icds_core.algebra.similarity import Similarity
from icds_core.base.arrays import Floats, Ints, offsets_of, places_in
from icds_core.base.errors import IcdsError, ImpossibleError, UnavailableError
from icds_core.base.executor import Executor, Paths
from icds_core.base.hardware import network
from icds_core.base.plugins import Plugin
from icds_core.base.settings import Settings
from icds_core.base.store import Store, package_versions, source_checksum
from icds_core.catalog.entries import Listed
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.catalog.hub import GatedError, is_commit
from icds_core.corpus.folder import Corpus
from icds_core.embedders.view import Lowercase, Unknown, View, WordEncoder, WordVectors
from icds_core.preferences.spaces import Rows
from icds_core.syntax.texts import FindTexts, TextFeatures, Texts
from icds_core.vectors.files import is_pickle

if TYPE_CHECKING:
    from icds_core.embedders.registry import EmbedderSpec


def sparse_word_vectors(rows: Rows, offsets: Ints) -> WordVectors:
    """`rows` has one for each word, and text `t` has the words `offsets[t]:offsets[t + 1]`. An empty row is unknown.

    The table has only each text's own few columns, so that it is composed as a dense one is.
    """
    sizes, texts, width = np.diff(rows.indptr), np.arange(len(offsets), dtype=np.int64), rows.shape[1]
    owners = np.repeat(np.repeat(texts[:-1], np.diff(offsets)), sizes)
    keys, places = np.unique(owners * width + rows.indices, return_inverse=True)
    starts, known = np.searchsorted(keys, texts * width), sizes > 0
    first = np.maximum(np.cumsum(known) - 1, 0)
    table = np.zeros((int(known.sum()), max(1, int(np.diff(starts).max(initial=0)))), np.float32)
    table[np.repeat(first, sizes), places - starts[owners]] = rows.data

    def spread(vectors: Floats, texts: Ints | slice = slice(None)) -> Rows:
        """Vectors of the texts, or each of one of these texts, back in the whole space."""
        begins, ends = starts[:-1][texts], starts[1:][texts]
        values = vectors[np.arange(vectors.shape[1]) < (ends - begins)[:, None]].astype(np.float64)
        parts = values, keys[places_in(begins, ends)] % width, offsets_of(ends - begins)
        return sparse.csr_array(parts, (len(vectors), width))

    return WordVectors(table, first, first + known, ~known, spread=spread)


def without_empty_columns(rows: Rows) -> Rows:
    used, columns = np.unique(rows.indices, return_inverse=True)
    return sparse.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], max(1, len(used))))


_FILE_SUFFIXES = (".bin", ".txt", ".vec", ".kv", ".gz", ".bz2", ".xz", ".zip", ".model", ".w2v", ".emb")


@dataclass(frozen=True)
class EmbedderRequest:
    name: str
    finder: Finder
    given: Mapping[str, Any] = field(default_factory=dict)  # the user's options
    language: str = "en"
    corpus: str | None = None  # for a preference model that names none
    find_texts: FindTexts | None = None

    @property
    def listed(self) -> Listed | None:
        catalog, name = self.finder.catalog, self.name
        is_listed = name in catalog.names("embedder") and not self.finder.names_file(name)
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


class EmbedderOptions(Settings):
    """Those of every embedder."""

    empty_texts: Literal["zero", "drop"] = "zero"
    corpus: str | None = None  # of its own counts, and of any composition or similarity that learns from one


class WordOptions(EmbedderOptions):
    """Those of an embedder that is given whole words."""

    lowercase: Lowercase | None = None
    stopwords: bool | str | None = None  # true takes the language's list
    punctuation: Literal["keep", "drop"] = "keep"

    def view(self, name: str, *, lowercase: bool = True, unknown: Unknown | None = None, **others: Any) -> View:
        """`lowercase` is the default. The embedder's `name` is for messages."""
        if isinstance(case := lowercase if self.lowercase is None else self.lowercase, str):
            raise IcdsError(f"Embedder '{name}': `lowercase: {case}` needs a static table, whose words are known.")
        if unknown == "subwords":
            raise IcdsError(f"Embedder '{name}': `unknown: subwords` needs a fastText model.")
        unknown = "skip" if unknown == "auto" else unknown
        return View(lowercase=case, unknown=unknown, punctuation=self.punctuation == "keep", **others)


@dataclass(frozen=True)
class Model:
    """What one worker loads, once. Embedders that differ only in how they read it share it.

    A kind of embedder is a subclass with `find` and `open`, listed in EMBEDDERS.
    """

    id: str  # a hash of all that its vectors depend on. It is part of a configuration's id
    name: str = field(compare=False)
    resource: Resource | None = field(default=None, compare=False)
    plugin: Plugin | None = None
    _: KW_ONLY
    fitted_on: tuple[Texts, ...] = field(default=(), compare=False)
    counted_from: Corpus | None = field(default=None, compare=False)  # the corpus of its vectors, if they are counts
    uses_gpu: bool = False  # where there is one
    is_slow: bool = False  # a few thousand texts are work enough for several workers
    memory_bytes: int = field(default=2**30, compare=False)  # a generous guess at one worker's needs

    kind: ClassVar[str]  # what messages call it
    names: ClassVar[Collection[str]] = ()  # those that users write, if they are fixed
    Options: ClassVar[type[EmbedderOptions]] = WordOptions
    libraries: ClassVar[tuple[str, ...]] = ()  # whose versions join the store's key
    verb: ClassVar[str] = "Embedding"  # for its step of a run

    @classmethod
    def claims(cls, request: EmbedderRequest) -> bool:
        """A file or a catalog entry goes before a fixed name."""
        return request.name in cls.names and not (request.listed or request.finder.path(request.name).exists())

    @classmethod
    def find(cls, request: EmbedderRequest, options: Any) -> "Embedder":
        """Loads nothing. `options` is one of `Options`. Raises IcdsError, or UnavailableError."""
        raise NotImplementedError

    def open(self, store: Store) -> WordEncoder:
        """Called once in each worker, after `prepare`."""
        raise NotImplementedError

    def opened(self, store: Store) -> WordEncoder:
        return network(self, partial(self.open, store)) if self.uses_gpu else self.open(store)

    def prepare(self, embedders: Sequence["Embedder"], store: Store, executor: Executor) -> None:
        """Does in one place what every worker would otherwise do."""

    @property
    def key(self) -> str:
        return self.id

    @property
    def versions(self) -> dict[str, str | None]:
        """Of all the code that its vectors depend on."""
        code = {"module": source_checksum(self), "plug-in": self.plugin.key if self.plugin else None}
        return package_versions("numpy", "numba", *self.libraries) | code

    @property
    def files(self) -> list[Paths]:
        """What a worker reads outside the store. There, `located` finds each of them."""
        return self.plugin.files if self.plugin else [(self.resource.path,)] if self.resource else []

    @property
    def title(self) -> str:
        return self.name

    @property
    def data(self) -> list[Resource]:
        """What a run's record credits, beside its own `resource`."""
        return [self.counted_from.counts] if self.counted_from else []

    def options(self, view: View) -> dict[str, Any]:
        """For the tables' `options`, beside the view's own."""
        return {}

    def sources(self, name: str) -> dict[str, str]:
        """The version behind each name that can change its meaning."""
        return {f"embedder {name}": self.id}

    def pooling_view(self, embedder: "Embedder", pooling: str) -> View:
        """For `cls` or `model`. Raises ImpossibleError."""
        raise ImpossibleError(f"{embedder.name} has word vectors only, and no `{pooling}` pooling")

    def sees_context(self, view: View) -> bool:
        """Whether a word's vector may depend on the other words."""
        return True

    def similarities(self, texts: TextFeatures) -> list[Similarity]:
        """Those that take the place of the user's, if no others make sense for it."""
        return []

    def vocabulary(self, view: View, store: Store) -> list[str] | None:
        """All its words, if they can be listed."""
        return None

    def lost_in_export(self, view: View) -> list[str]:
        """How the lookups of an exported table, which knows no context, differ from this view's."""
        return []

    def advice_on_unknown_words(self, store: Store) -> str:
        return ""


@dataclass(frozen=True)
class Embedder:
    """A model, and one way of reading it."""

    name: str
    model: Model
    view: View
    composition: str | None = None  # its own, where none is named
    pooling: str | None = None  # likewise, unless the other settings speak of word vectors
    is_word_space: bool = False  # it is read as `plain`, unless the other settings speak of preferences
    # The registry fills in the rest.
    drop_empty: bool = False
    stop_list: Resource | None = None
    language: str | None = None  # that it was made for
    preset: dict[str, Any] = field(default_factory=dict, compare=False)  # the options that its name stands for
    spec: "EmbedderSpec | None" = field(default=None, compare=False)  # with every option spelled out
    is_swept: bool = field(default=False, compare=False)  # its layer is one of several to choose from
