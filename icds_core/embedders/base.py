"""What every kind of embedder offers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Literal

from icds_core.algebra.similarity import Similarity
from icds_core.base.errors import IcdsError, ImpossibleError
from icds_core.base.hashing import package_versions, source_checksum
from icds_core.base.settings import Settings
from icds_core.cache.entries import Store
from icds_core.cache.input_files import Paths
from icds_core.catalog.fetch import Resource
from icds_core.datasets.texts import Texts
from icds_core.datasets.traits import TextTraits
from icds_core.embedders.encoding import WordEncoder
from icds_core.embedders.request import EmbedderRequest
from icds_core.embedders.view import Lowercase, Unknown, View
from icds_core.execution.networks import network
from icds_core.execution.work import Runner
from icds_core.plugins import Plugin


class EmbedderOptions(Settings):
    """Those of every embedder."""

    empty_texts: Literal["zero", "drop"] = "zero"


class WordOptions(EmbedderOptions):
    """Those of an embedder that is given whole words."""

    lowercase: Lowercase | None = None
    stopwords: bool | str | None = None  # true takes the language's list
    punctuation: Literal["keep", "drop"] = "keep"

    def view(self, name: str, *, lowercase: bool = True, unknown: Unknown | None = None, **others: Any) -> View:
        """`lowercase` is the default. The embedder's `name` is for messages."""
        if self.lowercase == "fallback":
            raise IcdsError(f"Embedder '{name}': `lowercase: fallback` needs a static table, whose words are known.")
        if unknown == "subwords":
            raise IcdsError(f"Embedder '{name}': `unknown: subwords` needs a fastText model.")
        case = lowercase if self.lowercase is None else self.lowercase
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

    kind: ClassVar[str]  # what messages call it
    names: ClassVar[Collection[str]] = ()  # those that users write, if they are fixed
    Options: ClassVar[type[EmbedderOptions]] = WordOptions
    libraries: ClassVar[tuple[str, ...]] = ()  # whose versions join the store's key
    verb: ClassVar[str] = "Embedding"  # for its step of a run

    @classmethod
    def claims(cls, request: "EmbedderRequest") -> bool:
        """A file or a catalog entry goes before a fixed name."""
        return request.name in cls.names and not (request.listed or request.finder.path(request.name).exists())

    @classmethod
    def find(cls, request: "EmbedderRequest", options: Any) -> "Embedder":
        """Loads nothing. `options` is one of `Options`. Raises IcdsError, or UnavailableError."""
        raise NotImplementedError

    def open(self, store: Store) -> WordEncoder:
        """Called once in each worker, after `prepare`."""
        raise NotImplementedError

    def opened(self, store: Store) -> WordEncoder:
        return network(self, partial(self.open, store)) if self.uses_gpu else self.open(store)

    def prepare(self, embedders: Sequence["Embedder"], store: Store, runner: Runner) -> None:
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
    def uses_gpu(self) -> bool:
        """Where there is one."""
        return False

    @property
    def is_slow(self) -> bool:
        """Whether a few thousand texts are work enough for several workers."""
        return False

    @property
    def memory_bytes(self) -> int:
        """A generous guess at one worker's needs."""
        return 2**30

    @property
    def modules(self) -> tuple[str, ...]:
        """The slow imports of `open`, which a worker can make while it waits for its first job."""
        return ()

    @property
    def title(self) -> str:
        return self.name

    @property
    def fitted_on(self) -> tuple[Texts, ...]:
        return ()

    @property
    def data(self) -> list[Resource]:
        """What a run's record credits, beside its own `resource`."""
        return []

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

    def similarities(self, texts: TextTraits) -> list[Similarity]:
        """Those that take the place of the user's, if no others make sense for it."""
        return []

    def vocabulary(self, view: View, store: Store) -> list[str] | None:
        """All its words, if they can be listed."""
        return None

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
    # The registry fills in the rest.
    drop_empty: bool = False
    stop_list: Resource | None = None
    language: str | None = None  # that it was made for
    preset: dict[str, Any] = field(default_factory=dict, compare=False)  # the options that its name stands for
    is_swept: bool = field(default=False, compare=False)  # its layer is one of several to choose from
