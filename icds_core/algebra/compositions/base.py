"""What every composition offers, the 2022 article's function F, and the poolings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from icds_core.algebra import kernel
from icds_core.algebra.kernel import Program
from icds_core.base.arrays import Floats, Ints, VectorTable, on_host
from icds_core.base.errors import IcdsError

if TYPE_CHECKING:
    from icds_core.algebra.similarity import Similarity
    from icds_core.algebra.words import EmbeddedWords, WordBatch, WordShares
    from icds_core.base.plugins import Plugin
    from icds_core.base.settings import Settings
    from icds_core.catalog.finder import Finder


@dataclass(frozen=True)
class Composition:
    """A composition is an instance of a subclass that gives `apply`, or of `OfWordBatch`, listed in COMPOSITIONS."""

    name: str
    lambda_: float | None = None
    mu: float | None = None  # None where it varies with the pair
    plugin: "Plugin | None" = None
    options: "Settings | None" = None  # the usual ones, if it has any. Users write them beside its name

    # What it needs. Planning and the pipeline go by these, and never by its class or its name.
    order_free: ClassVar[bool] = False  # it takes no `structure` and no `direction`
    takes_sparse: ClassVar[bool] = True  # it may be given each text's own few columns of sparse vectors
    needs_pooling: ClassVar[bool] = False  # the model's own, which has its name, and no word vectors
    needs_preferences: ClassVar[bool] = False  # and phrases whose words have roles
    needs_all_words: ClassVar[bool] = False  # whole, and a batch at a time, for `of_words`
    needs_labels: ClassVar[bool] = False  # a parser's lemmas and parts of speech
    needs_heads: ClassVar[bool] = False  # a parser's heads and relations too
    needs_checking: ClassVar[bool] = False  # what it gives is a user's work
    needs_roles: ClassVar[bool] = False  # those of a phrase set. It gives `Tensors`, and no vectors
    needs_corpus: ClassVar[bool] = False  # then it has a field `learnt`: its fit, or else the corpus itself
    is_fitted: ClassVar[bool] = False
    keeps_words: ClassVar[bool] = False  # it gives a text's words, for an alignment, and no vector
    usual_parser: ClassVar[str] = "stanza"  # for texts that bring no trees, where none is named

    @property
    def identity(self) -> tuple[object, ...]:
        """With the fields that a subclass adds."""
        own = (each.name for each in fields(self) if each.name not in ("plugin", "options") and each.compare)
        values = (*(getattr(self, name) for name in own), *filter(None, [self.written_options]))
        return (self.plugin.id, *filter(None, [self.written_options])) if self.plugin else values

    @property
    def written_options(self) -> dict[str, Any] | None:
        return self.options.model_dump(mode="json", exclude_none=True) if self.options else None

    def for_language(self, language: str, finder: "Finder") -> Self:
        """With what it must know of the texts' language. Raises IcdsError, or UnavailableError."""
        return self

    @property
    def may_meet_bound(self) -> bool:
        """Whether Theorem 1 holds for some of its merges and not others: λ = 1, and a constant μ in (0, 1]."""
        return self.lambda_ == 1 and self.mu is not None and 0 < self.mu <= 1

    def apply(self, table: VectorTable, program: Program, bounded: Ints | None = None) -> Floats:
        """One vector per text of the program; the zero vector for a text with no leaf.

        For each text, `bounded` gains the number of merges in which μ is at most the ratio of the norms.
        """
        raise IcdsError(f"`{self.name}` is no function of two word vectors.")

    def of_words(self, words: "EmbeddedWords") -> Any:
        """If it `needs_all_words`: one vector per text, in the shape (texts, any width)."""
        raise IcdsError(f"`{self.name}` takes no batch of words.")

    def shares(self, words: "EmbeddedWords", similarity: "Similarity") -> "WordShares | None":
        """What each word of two texts gave to their score, if that can be told."""
        return None


class ModelPooling(Composition):
    """A transformer's own vector for a text."""

    order_free = needs_pooling = True


class Incremental(Composition):
    """The 2021 method, which the preference model computes."""

    needs_preferences = True


class OfWords(Composition):
    """It gets a whole batch of words, with their labels."""

    order_free = needs_all_words = needs_labels = needs_heads = True
    takes_sparse = False


class OfWordBatch(OfWords, ABC):
    """It gets plain arrays, as a plug-in does."""

    needs_checking = True

    @abstractmethod
    def compose(self, batch: "WordBatch") -> Floats:
        """One vector per text: shape (texts, any width)."""

    def of_words(self, words: "EmbeddedWords") -> Floats:
        from icds_core.algebra.words import WordBatch

        return self.compose(WordBatch(words))


def kernels_for(table: VectorTable) -> ModuleType:
    """Those for where the table is."""
    if isinstance(table, np.ndarray):
        return kernel
    from icds_core.algebra import device_kernel

    return device_kernel


def with_kernels(table: VectorTable, program: Program) -> tuple[ModuleType, object]:
    """And the program as they take it."""
    kernels = kernels_for(table)
    return kernels, program if isinstance(table, np.ndarray) else kernels.levels_of(program, table.device)


@dataclass(frozen=True)
class General(Composition):
    # μ = (smaller norm / larger norm) ** ratio_power. The name stands for it in a configuration's id.
    ratio_power: int = field(default=0, compare=False)

    def apply(self, table: VectorTable, program: Program, bounded: Ints | None = None) -> Floats:
        (kernels, steps), mu = with_kernels(table, program), 1.0 if self.mu is None else self.mu
        return on_host(kernels.fold(table, steps, self.lambda_, mu, self.ratio_power, bounded))


class Pooling(Composition):
    """`sum`, `mean`, `max` or `product`."""

    order_free = True

    def apply(self, table: VectorTable, program: Program, bounded: Ints | None = None) -> Floats:
        if self.name == "product":  # in double precision, and so never on a GPU
            return kernel.product(on_host(table), program)
        kernels, steps = with_kernels(table, program)
        return on_host(kernels.pool(table, steps, self.name))
