"""Nested lists of words, held flat: a word's number, with `OPEN` and `CLOSE` for the brackets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import filterfalse
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from icds_core.base.arrays import Ints, Mask, distinct
from icds_core.base.errors import IcdsError

if TYPE_CHECKING:
    import polars as pl

OPEN, CLOSE = -1, -2
REMEMBERED = 300_000  # forms, for which what depends on a form alone is kept from batch to batch
remembered = lru_cache(REMEMBERED)

STRUCTURES = ("sequence", "constituency", "dependency")
DIRECTIONS = ("l2r", "r2l")
# A dependency tree is written differently for each direction, so that the fold always starts at the head.
SHAPES = ("sequence", "constituency", "dependency_l2r", "dependency_r2l")

Nested: TypeAlias = Sequence["str | Nested"]
Span = tuple[int, int]


def shape_of(structure: str, direction: str) -> str:
    return f"{structure}_{direction}" if structure == "dependency" else structure


@dataclass(frozen=True)
class Tree:
    """One text's tree. `words` are in text order, and `spans` are their character offsets."""

    words: list[str]
    spans: list[Span]
    codes: list[int]


@dataclass(frozen=True)
class Forest:
    """The trees of a batch of texts, whose words are numbered through the whole batch."""

    codes: Ints
    offsets: Ints


@dataclass(frozen=True, eq=False)
class Words:
    """The words of a batch of texts, in text order."""

    types: list[str]  # the distinct forms, so that what depends on a form alone is worked out once
    numbers: Ints  # each word's place among them
    starts: Ints
    ends: Ints
    offsets: Ints
    parses: "pl.DataFrame | None" = None  # a row for each text, for whatever reads dependencies
    wanted: Mask | None = None  # where only some words are read out; the others are their context
    in_cells: bool = False  # each comes from a column of its own, so that the first starts no sentence

    @cached_property
    def forms(self) -> list[str]:
        return list(np.array(self.types, object)[self.numbers])

    @cached_property
    def texts(self) -> Ints:
        """The number of each word's text."""
        return np.arange(len(self.offsets) - 1).repeat(self.offsets[1:] - self.offsets[:-1])

    @cached_property
    def is_wanted(self) -> Mask:
        return np.ones(len(self.numbers), bool) if self.wanted is None else self.wanted

    def where(self, test: Callable[[str], bool]) -> Mask:
        """Which words pass a test of their form."""
        return self.each(test, bool)

    def each(self, of_form: Callable[[str], Any], dtype: Any) -> Any:
        return np.fromiter(map(of_form, self.types), dtype, len(self.types))[self.numbers]

    def respelled(self, forms: Mapping[int, str], **changes: Any) -> "Words":
        """With other forms for some words."""
        types, places = distinct([*self.types, *forms.values()])
        numbers = places[self.numbers]
        numbers[list(forms)] = places[len(self.types) :]
        return replace(self, types=types, numbers=numbers, **changes)


class Remembered:
    """Some numbers for each form, which are worked out for all the new forms of a batch at once."""

    def __init__(self, width: int, dtype: Any) -> None:
        self._width, self._dtype, self._known = width, np.dtype(dtype), dict[str, bytes]()

    def of(self, forms: Sequence[str], work_out: Callable[[list[str]], Sequence[Any]]) -> Any:
        """Shape (width, forms), as `work_out` gives it."""
        self._known = known = self._known if len(self._known) < REMEMBERED else {}
        if new := list(filterfalse(known.__contains__, forms)):
            rows = np.array(work_out(new), self._dtype).T.copy()
            known.update(zip(new, rows.view(f"V{rows[0].nbytes}").ravel().tolist(), strict=True))
        return np.frombuffer(b"".join(map(known.__getitem__, forms)), self._dtype).reshape(-1, self._width).T


def flatten(nested: Any, read: Callable[[Any], Any] = lambda item: item) -> tuple[list[str], list[int]]:
    """The leaves of a nested list, in order, and its codes. `read` takes any other kind of node to a word or a list."""
    words: list[str] = []
    codes: list[int] = []
    end = object()
    stack: list[Iterator[Any]] = [iter([nested])]
    while stack:
        item = next(stack[-1], end)
        if item is end:
            stack.pop()
            codes.append(CLOSE)
        elif isinstance(item := read(item), str):
            codes.append(len(words))
            words.append(item)
        elif isinstance(item, list | tuple):
            codes.append(OPEN)
            stack.append(iter(item))
        else:
            raise IcdsError(f"A tree holds words and lists of them, not {item!r}.")
    return words, codes[:-1]


def dependency_codes(heads: Sequence[int], *, head_first: bool) -> list[int]:
    """A sentence's dependency tree. `heads[w]` is the number of word `w`'s head, or -1 for the root.

    Raises ValueError unless the heads make one tree.
    """
    roots = [word for word, head in enumerate(heads) if head == -1]
    if len(roots) != 1:
        raise ValueError(f"it has {len(roots)} roots" if roots else "it has a cycle and no root")
    dependents: list[list[int]] = [[] for _ in heads]
    for word, head in enumerate(heads):
        if not -1 <= head < len(heads):
            raise ValueError(f"word {word + 1} has the head {head + 1}, which is not in the sentence")
        if head != -1:
            dependents[head].append(word)
    codes: list[int] = []
    to_do = [(True, roots[0])]  # (whether to expand it, code)
    while to_do:
        expand, code = to_do.pop()
        if expand and dependents[code]:
            head_item, below = [(False, code)], [(True, word) for word in dependents[code]]
            inside = head_item + below if head_first else below + head_item
            to_do += reversed([(False, OPEN), *inside, (False, CLOSE)])
        else:
            codes.append(code)
    if sum(code >= 0 for code in codes) != len(heads):
        raise ValueError("it has a cycle")
    return codes
