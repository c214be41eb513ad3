"""Telling which rows of a table are pairs, and which column is what."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import PositiveInt

from icds_core.base.arrays import Ints
from icds_core.base.errors import IcdsError, excerpt, unknown_name
from icds_core.base.settings import Axis, Settings
from icds_core.base.tables import FileRow, Rows, Table, plain_name

ROWS_ABOVE_HEADER = 30
_TEXT = "(text|sentence|sent|word|phrase|term|question|item|s|w)"
# For each role, patterns of names from the surest to the least sure.
NAMES = {
    "text_a": ("text(a|1)", f"{_TEXT}(a|1)", "a|left|first|premise"),
    "text_b": ("text(b|2)", f"{_TEXT}(b|2)", "b|right|second|hypothesis"),
    "gold": (
        "gold(score|label)?",
        "score|rating|sim|(similarity|relatedness)(score)?|human(mean)?|mean|simlex999",
        "label",
        "(avg|average|mean)(score|rating)",
    ),
    "subset": ("subset",),
    "group": ("group",),
    "rater": ("(rater|annotator|participant|judge)(id)?",),
    "id": ("sourceid", "(pair)?id"),
}
_OF_A_PAIR = ("subset", "group", "rater", "id")  # a column that says this of a pair may hold one of its texts too
_NO_TEXT = "source|pos|tag|genre|domain|split|type|category|topic|relation|lang(uage)?|notes?|comments?"
_HOW_TO_NAME = "Name the columns, or count them from 1: `columns: {text_a: 1, text_b: 2, gold: 3}`."
_WITHOUT_SCORES = (
    "A file with no scores may be a choice, with `columns: {anchor: 1, positive: 2, negative: 3}`, "
    "or pairs that stand in their right order, with `task: direction`."
)
_NUMBER = re.compile(r"[-+−]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_TRUTH = {"true": "1", "false": "0"}

Column = PositiveInt | str


class Columns(Settings):
    text_a: Column | None = None
    text_b: Column | None = None
    gold: Column | None = None
    subset: Column | None = None
    group: Column | None = None
    rater: Column | None = None
    id: Column | None = None
    subject: Column | None = None
    verb: Column | None = None
    object: Column | None = None
    adjective: Column | None = None
    modifier: Column | None = None
    noun: Column | None = None
    landmark: Column | None = None
    subject_adjective: Column | None = None
    object_adjective: Column | None = None
    subject_adjective_b: Column | None = None
    object_adjective_b: Column | None = None
    subject_b: Column | None = None
    verb_b: Column | None = None
    object_b: Column | None = None
    adjective_b: Column | None = None
    modifier_b: Column | None = None
    noun_b: Column | None = None
    anchor: Column | None = None
    positive: Column | None = None
    negative: Axis[Column] = None
    candidates: Axis[Column] = None
    answer: Column | None = None


@dataclass(frozen=True)
class Layout:
    places: dict[str, int]  # the column of each role that was found
    header: FileRow | None
    rows: Rows
    above: Sequence[FileRow]  # titles and comments
    width: int | None  # no row may have more fields
    guessed: bool = False  # a text or the score was found by its position, or among other numbers

    @property
    def text_roles(self) -> list[str]:
        """The columns that hold the texts, whole or word by word."""
        return [role for role in self.places if role.startswith("text") or role not in NAMES]

    def name_of(self, place: int) -> str:
        name = self.header.cells[place] if self.header and place < len(self.header.cells) else ""
        return excerpt(name, 30) if name else f"column {place + 1}"

    @property
    def reading(self) -> str:
        """Which column was taken for what."""
        places = sorted(self.places.items(), key=lambda each: each[1])
        roles = ", ".join(f"{self.name_of(place)} as {role}" for role, place in places)
        names = f" (names on line {self.header.line})" if self.header and self.header.line else ""
        unread = f", and left out {', '.join(map(self.name_of, self.unread_words))}" if self.unread_words else ""
        return f"read {roles}{names}{unread}"

    @property
    def title_notes(self) -> list[str]:
        titles = (row for row in self.above if not row.cells[0].startswith("#"))
        return [f"line {row.line} was taken as a title: {excerpt(' '.join(row.cells).strip())}" for row in titles]

    def rows_with(self, only: Mapping[str, str], path: Path) -> Ints:
        """The numbers of those that have these values in these columns."""
        is_kept = np.ones(len(self.rows), bool)
        for place, value in {place_of(column, self.header, path): value for column, value in only.items()}.items():
            if not (has_value := (cells := self.rows.column(place)).eq_missing(value)).any():
                examples = ", ".join(map(excerpt, cells.drop_nulls().unique(maintain_order=True)[:5]))
                raise IcdsError(
                    f"{path}: `only` keeps no row, as {self.name_of(place)} is never '{value}'. It has {examples}."
                )
            is_kept &= has_value.to_numpy()
        return np.flatnonzero(is_kept)

    @property
    def unread_words(self) -> list[int]:
        """The columns that have no role, and hold words."""
        rows = list(self.rows[:1000])
        unread = (place for place in range(_usual_width(self.rows)) if place not in self.places.values())
        cells = {place: [cell for row in rows for cell in row.cells[place : place + 1] if cell] for place in unread}
        return [place for place, column in cells.items() if 2 * sum(map(is_number, column)) < len(column)]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None or cell.lower() in _TRUTH


def as_number(cell: str) -> float:
    return float(_TRUTH.get(cell.lower(), cell).replace(",", ".").replace("−", "-"))


def place_of(column: Column, header: FileRow | None, path: Path) -> int:
    if isinstance(column, int):
        return column - 1
    if header is None:
        raise IcdsError(f"{path} has no header with a column '{column}'. {_HOW_TO_NAME}")
    places = [place for place, name in enumerate(header.cells) if plain_name(name) == plain_name(column)]
    if len(places) > 1:
        raise IcdsError(f"{path} has more than one column '{column}'. {_HOW_TO_NAME}")
    if not places:
        raise IcdsError(f"{path}: {unknown_name('column', column, header.cells)}")
    return places[0]


def find_layout(path: Path, table: Table, columns: Columns) -> Layout:
    chosen = columns.model_dump(exclude_none=True)
    rows = table.rows
    if not chosen and _is_sts_benchmark(rows):
        return Layout({"subset": 1, "gold": 4, "text_a": 5, "text_b": 6}, None, rows, [], None)
    at = 0 if table.named else _header_with_names(rows, chosen)
    if at is None:
        named = {role: place_of(column, None, path) for role, column in chosen.items()}
        places = _completed(path, named, None, rows)
        start = first_pair(rows, places)
        before = rows[start - 1].cells if start else []
        is_header = len(before) > max(places.values()) and not before[0].startswith("#")
        header = rows[start - 1] if is_header else None
    else:
        header, start = rows[at], at + 1
        named = {role: place_of(column, header, path) for role, column in chosen.items()}
        named = with_named_texts(path, header, named, NAMES)
        places = _completed(path, named, header, rows[start:])
    require_own_columns(path, places)
    width: int | None = len(header.cells) if header and at is not None else _usual_width(rows[start:])
    if header and header.cells[-1].endswith(("..", "…")):  # the last name stands for any number of fields
        width = None
    if "gold" not in named and places["gold"] < places["text_a"] and _numbers_rows(rows[start:], places["gold"]):
        raise IcdsError(f"{path} has no scores: its only numbers count the rows. {_HOW_TO_NAME}")
    # A set made for entailment has both a class and a rating, so say which was taken.
    is_plain = "gold" in chosen or (header is not None and "gold" in map(plain_name, header.cells))
    others = (cell for row in rows[start:][:10] for place, cell in enumerate(row.cells) if place not in places.values())
    doubtful = not is_plain and any(map(is_number, others))
    above = rows[: start - (header is not None)]
    return Layout(places, header, rows[start:], above, width, guessed=places != named or at is None or doubtful)


def _of_texts_and_score(places: dict[str, int]) -> dict[str, int]:
    return {role: place for role, place in places.items() if role not in _OF_A_PAIR}


def require_own_columns(path: Path, places: dict[str, int]) -> None:
    if len(set((named := _of_texts_and_score(places)).values())) < len(named):
        raise IcdsError(f"{path}: one column is named for two roles.")


def with_named_texts(
    path: Path, header: FileRow, chosen: dict[str, int], rules: Mapping[str, tuple[str, ...]]
) -> dict[str, int]:
    """Adds the roles that the header names. A column that was chosen as the group stays a text if its name says so."""
    found = chosen | by_name(path, header, chosen, rules)
    shared = {role: words for role, words in rules.items() if role not in (*_OF_A_PAIR, "gold", *found)}
    taken = {role: place for role, place in found.items() if role not in _OF_A_PAIR or role not in chosen}
    texts = by_name(path, header, taken, shared)
    return found if "text_a" in rules and not {"text_a", "text_b"} <= {*found, *texts} else found | texts


def _numbers_rows(rows: Rows, place: int) -> bool:
    cells = list(filter(None, rows.column(place)))
    return len(cells) > 2 and cells in ([str(n + first) for n in range(len(cells))] for first in (0, 1))


def _is_sts_benchmark(rows: Rows) -> bool:
    return all(len(row.cells) >= 7 and row.cells[0].startswith("main-") for row in rows)


def _header_with_names(rows: Rows, chosen: dict[str, Column]) -> int | None:
    wanted = {plain_name(column) for column in chosen.values() if isinstance(column, str)}
    for place, row in enumerate(rows[:ROWS_ABOVE_HEADER]):
        names = set(map(plain_name, row.cells))
        known = {
            role
            for role in ("text_a", "text_b", "gold")
            if any(re.fullmatch(rule, name) for rule in NAMES[role] for name in names)
        }
        filled = len(names - {""}) + (len(known) == 2 and not row.cells[0])  # pandas leaves its index unnamed
        if len(known) == 3 or (wanted & names and filled >= 3):
            return place
        if filled >= 3 and len(row.cells) == _usual_width(rows[place:]):
            if any(map(is_number, row.cells)):
                return place if len(known) == 2 and len(row.cells) > 3 else None  # else the pairs have begun
            if known or wanted:
                return place
    return None


def by_name(path: Path, header: FileRow, taken: dict[str, int], rules: Mapping[str, tuple[str, ...]]) -> dict[str, int]:
    free = {place: plain_name(name) for place, name in enumerate(header.cells) if place not in taken.values()}
    found = {}
    for role in rules.keys() - taken.keys():
        for rule in rules[role]:
            places = [place for place, name in free.items() if re.fullmatch(rule, name)]
            if len(places) > 1:
                names = " and ".join(f"'{header.cells[place]}'" for place in places)
                raise IcdsError(f"{path}: both {names} could be the `{role}` column. {_HOW_TO_NAME}")
            if places:
                found[role] = places[0]
                break
    return found


def _usual_width(rows: Rows) -> int:
    return Counter(rows[:1000].widths.tolist()).most_common(1)[0][0] if rows else 0


def _completed(path: Path, places: dict[str, int], header: FileRow | None, rows: Rows) -> dict[str, int]:
    """Finds the texts and the score by position, where what is left leaves no doubt."""
    missing = [role for role in ("text_a", "text_b") if role not in places]
    if not missing and "gold" in places:
        return places
    width = _usual_width(rows)
    full = [row.cells for row in rows[:1000] if len(row.cells) == width]
    values = {place: [cells[place] for cells in full if cells[place]] for place in range(width)}
    free = [place for place in range(width) if values[place] and place not in places.values()]
    numeric = [place for place in free if 2 * sum(map(is_number, values[place])) >= len(values[place])]
    if len(numeric) > ("gold" not in places) and numeric[0] == free[0] and _counts_up(values[free[0]]):
        free, numeric = free[1:], numeric[1:]
    if "gold" not in places and len(free) == len(missing) + 1 and not numeric:
        numeric = free[-1:]  # so that the error names the first score that is no number
    texts = [place for place in free if place not in numeric]
    # A column that was named as the group may be a text too: it is, if too few others can be. If one of those looks
    # less like a text than it does, the user must say.
    names = dict(enumerate(map(plain_name, header.cells if header else ())))
    spare = {places[role] for role in ("group", "subset") if role in places and names.get(places[role]) != role}
    spare = {place for place in spare if not all(map(is_number, values.get(place, ())))}
    spare -= set(_of_texts_and_score(places).values())
    variety = max((len(set(values[place])) for place in spare), default=0)
    is_odd = "target" not in names.values() and any(re.fullmatch(_NO_TEXT, names.get(place, "")) for place in texts)
    if len(texts) < len(missing) or is_odd or any(len(set(values[place])) < variety for place in texts):
        texts = sorted({*texts, *spare})
    if len(texts if missing else []) != len(missing) or ("gold" not in places and len(numeric) != 1):
        seen = f"its columns are {', '.join(header.cells)}" if header else f"its rows have {width} fields"
        seen += "" if header or not rows else f", as in {excerpt(' | '.join(rows[0].cells))}"
        raise IcdsError(f"{path}: two texts and a score cannot be told apart; {seen}. {_HOW_TO_NAME} {_WITHOUT_SCORES}")
    return {"gold": numeric[0] if numeric else 0, **dict(zip(missing, texts, strict=False)), **places}


def _counts_up(cells: list[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    return len(numbers) >= len(cells) - 1 and all(a < b for a, b in pairwise(numbers))


def first_pair(rows: Rows, places: dict[str, int]) -> int:
    """Skips titles, comments and at most one row of names. Any other row is a pair, and must be a good one."""
    named = False
    for place, row in enumerate(rows[:ROWS_ABOVE_HEADER]):
        full = len(row.cells) > max(places.values())
        score = row.cells[places["gold"]] if full else ""
        if is_number(score):
            return place
        if row.cells[0].startswith("#") or not full or sum(map(bool, row.cells)) < 2:
            continue
        if named or not score or re.fullmatch(r"(?i)\W*|n/?a|nan|null|none|.*[0-9]\W*", score):
            return place
        named = True
    return 0
