"""A static table of word vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from icds_core.base.arrays import Ints, Mask
from icds_core.base.errors import BrokenModelError, IcdsError
from icds_core.base.executor import Executor, Paths
from icds_core.base.store import Store
from icds_core.embedders.base import Embedder, EmbedderRequest, Model, WordOptions
from icds_core.embedders.view import Unknown, View, WordEncoder, WordVectors
from icds_core.syntax.spelling import plain
from icds_core.syntax.trees import Words
from icds_core.vectors.files import is_table_folder
from icds_core.vectors.table import UNKNOWN, WORD, StaticTable, open_table


def _key_pattern(value: Any) -> Any:
    if value is not None and (not isinstance(value, str) or value.count(WORD) != 1 or value.count("*") > 2):
        raise ValueError(f'a pattern stands in quotation marks, with one {WORD} and at most two *: "/c/en/{WORD}".')
    return value


class TableOptions(WordOptions):
    unknown: Unknown = "skip"
    compounds: Literal["auto", "cut", "whole"] = "cut"
    key_pattern: Annotated[str | None, BeforeValidator(_key_pattern)] = None


@dataclass(frozen=True)
class StaticEmbedder(Model):
    kind = "table"
    Options = TableOptions
    libraries = ("gensim",)

    @classmethod
    def claims(cls, request: EmbedderRequest) -> bool:
        return request.names_file

    @classmethod
    def find(cls, request: EmbedderRequest, options: TableOptions) -> Embedder:
        resource = request.resource
        if resource.path.is_dir() and not is_table_folder(resource.path):
            raise BrokenModelError(
                f"The folder {resource.path} holds neither a transformer (config.json) nor a spaCy model."
            )
        view = View(
            lowercase=True if options.lowercase is None else options.lowercase,
            unknown=options.unknown,
            punctuation=options.punctuation == "keep",
            compounds="whole" if options.compounds == "whole" else None,
            key_pattern=options.key_pattern,
        )
        return Embedder(resource.name, cls(resource.checksum_with_companions[:16], resource.name, resource), view)

    def _table(self, store: Store) -> StaticTable:
        assert self.resource is not None
        return open_table(self.resource, store)

    def prepare(self, embedders: Sequence[Embedder], store: Store, executor: Executor) -> None:
        for each in embedders:
            table = self._table(store).with_keys(each.view.key_pattern, store)
            table.warn_of_faults(self.name)
            if each.view.unknown == "subwords" and not table.has_subwords:
                raise IcdsError(
                    f"Embedder '{each.name}': `unknown: subwords` needs a fastText model with n-grams (.bin)."
                )

    def open(self, store: Store) -> "TableEncoder":
        return TableEncoder(self._table(store), store)

    @property
    def files(self) -> list[Paths]:
        return []  # it is converted into the store

    def sees_context(self, view: View) -> bool:
        return False

    def vocabulary(self, view: View, store: Store) -> list[str] | None:
        return None if view.key_pattern else self._table(store).words()

    def advice_on_unknown_words(self, store: Store) -> str:
        keys = ", ".join(map(repr, self._table(store).facts["examples"]))
        return f" Its keys are such as {keys}; see the options `lowercase` and `key_pattern`."


class TableEncoder(WordEncoder):
    characters_per_batch = 8_000_000  # most of the work is for each distinct word

    def __init__(self, table: StaticTable, store: Store) -> None:
        self._table = cache(partial(table.with_keys, store=store))

    def _rows(self, view: View, forms: list[str]) -> tuple[Ints, Ints]:
        """Each word's row under the view, and its row as it is written."""
        table = self._table(view.key_pattern)
        as_written = list(map(plain, forms))
        spelled = view.spelled(forms) if view.lowercase else as_written
        rows = table.rows_of(spelled)
        differ = [at for at, form in enumerate(as_written) if form != spelled[at]]
        written = rows.copy()
        written[differ] = table.rows_of([as_written[at] for at in differ])
        return np.where(written == UNKNOWN, rows, written) if view.lowercase == "fallback" else rows, written

    def finds(self, view: View, forms: list[str]) -> Mask:
        return self._rows(view, forms)[0] != UNKNOWN

    def holds(self, view: View, forms: list[str]) -> Mask:
        return np.maximum(*self._rows(view, forms)) != UNKNOWN

    def word_vectors(self, view: View, words: Words) -> WordVectors:
        table, numbers = self._table(view.key_pattern), words.numbers
        rows, written = self._rows(view, words.types)
        unknown, vectors = rows == UNKNOWN, table.vectors
        changed = (written != UNKNOWN) & ~unknown & (rows != written)
        changed[changed] = (vectors[rows[changed]] != vectors[written[changed]]).any(axis=1)
        by_case = {"lost_by_case": (unknown & (written != UNKNOWN))[numbers], "changed_by_case": changed[numbers]}
        if view.unknown != "subwords":
            first = np.maximum(rows, 0)[numbers]
            return WordVectors(vectors, first, first + ~unknown[numbers], unknown[numbers], counted=by_case)
        vectors, present, forms = vectors[np.maximum(rows, 0)], ~unknown, view.spelled(words.types)
        for place in np.flatnonzero(unknown):
            if (vector := table.from_subwords(forms[place])) is not None:
                vectors[place], present[place] = vector, True
        return WordVectors(vectors, numbers, numbers + present[numbers], unknown[numbers], counted=by_case)
