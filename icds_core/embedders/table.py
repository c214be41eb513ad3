"""A static table of word vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from icds_core.base.arrays import Floats, Ints, Mask, renumber
from icds_core.base.errors import BrokenModelError, IcdsError
from icds_core.base.executor import Executor, Paths
from icds_core.base.store import Store
from icds_core.catalog.fetch import Resource
from icds_core.embedders.base import Embedder, EmbedderRequest, Model, WordOptions
from icds_core.embedders.view import Unknown, View, Vocabulary, WordVectors, is_underscore
from icds_core.syntax.spelling import plain
from icds_core.syntax.tokeniser import idle_capitals
from icds_core.syntax.trees import Remembered, Words
from icds_core.vectors.files import has_subwords, is_table_folder
from icds_core.vectors.table import UNKNOWN, WORD, Keys, StaticTable, open_table

_BY_PIECES = ("auto", "subwords")  # `find` leaves these to a model that has pieces


def _key_pattern(value: Any) -> Any:
    if value is not None and (not isinstance(value, str) or value.count(WORD) != 1 or value.count("*") > 2):
        raise ValueError(f'a pattern stands in quotation marks, with one {WORD} and at most two *: "/c/en/{WORD}".')
    return value


class TableOptions(WordOptions):
    unknown: Unknown = "auto"
    compounds: Literal["auto", "cut", "whole"] = "auto"
    key_pattern: Annotated[str | None, BeforeValidator(_key_pattern)] = None


@dataclass(frozen=True)
class StaticEmbedder(Model):
    resource: Resource = field(compare=False)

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
        lowercase, unknown = "auto" if options.lowercase is None else options.lowercase, options.unknown
        if unknown in ("auto", "subwords") and not (resource.is_pending or has_subwords(resource.path)):
            if unknown == "subwords":
                raise IcdsError(f"Embedder '{resource.name}': `unknown: subwords` needs a fastText model (.bin).")
            unknown = "skip"
        view = View(
            lowercase=lowercase,
            unknown=unknown,
            punctuation=options.punctuation == "keep",
            compounds=None if options.compounds == "cut" else options.compounds,
            key_pattern=options.key_pattern,
            language=request.language.partition("-")[0] if "auto" in (lowercase, options.compounds) else None,
        )
        return Embedder(resource.name, cls(resource.checksum_with_companions[:16], resource.name, resource), view)

    def prepare(self, embedders: Sequence[Embedder], store: Store, executor: Executor) -> None:
        table = open_table(self.resource, store)
        for each in embedders:
            _keys_of(table, each.view)
        table.warn_of_faults(self.name)

    def open(self, store: Store) -> "TableEncoder":
        return TableEncoder(open_table(self.resource, store))

    @property
    def files(self) -> list[Paths]:
        return []  # it is converted into the store

    def sees_context(self, view: View) -> bool:
        return False

    def vocabulary(self, view: View, store: Store) -> list[str] | None:
        table = open_table(self.resource, store)
        return None if table.is_floret else _keys_of(table, view).words()

    def lost_in_export(self, view: View) -> list[str]:
        losses = {
            "lower-cases every word, so `Turkey` has the vector of `turkey`": view.lowercase == "auto",
            "cuts `e-mail` or `c#` into parts, and keeps no apostrophe on a word as in `dell'`": view.compounds,
            "builds no vector from the pieces of a word that it lacks": view.unknown == "auto",
        }
        return [loss for loss, holds in losses.items() if holds]

    def advice_on_unknown_words(self, store: Store) -> str:
        return f" Its keys are such as {open_table(self.resource, store).examples}."


def _keys_of(table: StaticTable, view: View) -> Keys:
    pattern = view.key_pattern or (table.pattern_for(view.language) if view.language else None)
    return table.keys(pattern, loose=view.lowercase == "auto", dotless_i=view.dotless_i)


class TableEncoder(Vocabulary):
    characters_per_batch = 16_000_000  # most of the work is for each distinct word

    def __init__(self, table: StaticTable) -> None:
        self._table, self._keys = table, cache(partial(_keys_of, table))
        self._known = cache(lambda _: Remembered(2, np.int64))

    def _rows(self, view: View, forms: list[str]) -> Ints:
        """Shape (2, forms): each one's row where its capitals count, and where they do not."""
        return self._known(view).of(forms, partial(self._look_up, view))

    def _look_up(self, view: View, forms: list[str]) -> tuple[Ints, Ints]:
        keys, written, spelled = self._keys(view), list(map(plain, forms)), view.spelled(forms)
        lowered = keys.rows_of(spelled)
        if isinstance(view.lowercase, bool):
            return lowered, lowered
        differ, rows = [at for at, form in enumerate(written) if form != spelled[at]], lowered.copy()
        found = keys.rows_of([written[at] for at in differ])
        rows[differ] = np.where(found == UNKNOWN, lowered[differ], found)
        if view.lowercase == "fallback":
            return rows, rows
        missing = np.flatnonzero(rows == UNKNOWN)
        rows[missing] = keys.loose_rows_of([forms[at] for at in missing.tolist()])
        return rows, np.where(lowered == UNKNOWN, rows, lowered)

    def finds(self, view: View, forms: list[str]) -> Mask:
        rows = self._keys(view).loose_rows_of(forms) if view.lowercase == "auto" else self._rows(view, forms)[0]
        return rows != UNKNOWN

    def word_vectors(self, view: View, words: Words) -> WordVectors:
        table, numbers, by_capitals = self._table, words.numbers, None
        written, lowered = self._rows(view, words.types)
        rows = written[numbers]
        if (written != lowered).any():
            by_capitals = (rows != lowered[numbers]) & ~idle_capitals(words, view.language or "")
            rows = np.where(by_capitals, rows, lowered[numbers])
        leaves = WordVectors.from_rows(table.vectors, rows)
        if view.unknown in _BY_PIECES or table.is_floret or (words.in_cells and view.compounds == "auto"):
            leaves = self._with_built_words(view, words, rows)
        underscores = words.where(is_underscore) if view.compounds == "auto" else None
        return replace(leaves, filtered=underscores, by_capitals=by_capitals)

    def _with_built_words(self, view: View, words: Words, rows: Ints) -> WordVectors:
        """One that is built from pieces still counts as unknown, but for floret, which lists none."""
        table, unlisted = self._table, rows < 0
        lowered = idle_capitals(words, view.language or "") if view.lowercase == "auto" else bool(view.lowercase)
        keys, places = renumber((2 * words.numbers + lowered)[unlisted], 2 * len(words.types))
        forms = [words.types[key // 2] for key in keys.tolist()]
        forms = [
            low if key % 2 else plain(form) for key, form, low in zip(keys, forms, view.spelled(forms), strict=True)
        ]
        by_pieces = view.unknown in _BY_PIECES or table.is_floret
        built = table.from_subwords(forms) if by_pieces else np.zeros((len(forms), table.vectors.shape[1]), np.float32)
        for at in (at for at, form in enumerate(forms) if " " in form and view.compounds == "auto"):
            built[at] = self._of_several_words(view, forms[at])
        listed, rows[~unlisted] = np.unique(rows[~unlisted], return_inverse=True)
        rows[unlisted] = np.where(np.take(built.any(axis=1), places), len(listed) + places, UNKNOWN)
        leaves = WordVectors.from_rows(np.concatenate([table.vectors[listed], built]), rows)
        return replace(leaves, unknown=unlisted) if by_pieces and not table.is_floret else leaves

    def _of_several_words(self, view: View, cell: str) -> Floats:
        """A phrase's cell such as `ice cream`: the key `ice_cream`, or else the sum of its words."""
        rows = self._rows(view, [cell.replace(" ", "_"), *cell.split()])[0]
        return np.asarray(self._table.vectors[rows[:1] if rows[0] != UNKNOWN else rows[rows != UNKNOWN]].sum(axis=0))
