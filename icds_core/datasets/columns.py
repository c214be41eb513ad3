"""Which column of a user's table holds what: by the names that they give, the usual names, or its place."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import polars as pl
from pydantic import PositiveInt, create_model

from icds_core.base.errors import IcdsError, excerpt
from icds_core.base.settings import Axis, Settings, as_list
from icds_core.base.tables import ROWS_ABOVE_HEADER, Row, Table, plain_name
from icds_core.syntax.phrases import NOUN_OF, ROLES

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
    "rater": ("(rater|annotator|participant|judge)(id)?|workerid",),
    "id": ("sourceid", "(pair)?id"),
}
_SPELLINGS = {role: role for role in ROLES} | {
    "subject": "subj(ect)?",
    "object": "obj(ect)?",
    "adjective": "adj(ective)?",
    "subject_adjective": "(adj(ective)?subj(ect)?|subj(ect)?adj(ective)?)",
    "object_adjective": "(adj(ective)?obj(ect)?|obj(ect)?adj(ective)?)",
}
# A table may give its phrases word by word: a column for the subject, one for the verb, and so on.
_WORD_NAMES = {
    **{role: (f"{spelling}(a|1)?",) for role, spelling in _SPELLINGS.items()},
    **{f"{role}_b": (f"{spelling}(b|2)",) for role, spelling in _SPELLINGS.items()},
    "landmark": ("landmark",),
}
_PHRASE_NAMES = _WORD_NAMES | {role: rules for role, rules in NAMES.items() if role != "text_a"}
_PHRASE_NAMES["gold"] += ("input|(rater|annotator)score",)
_OF_A_PAIR = ("subset", "group", "rater", "id")  # a column that says this of a pair may hold one of its texts too
_NO_TEXT = "source|pos|tag|genre|domain|split|type|category|topic|relation|lang(uage)?|notes?|comments?"
_ID_NAME = r"(?i:(^|[\W_])(id|idx|index)|^(uu|gu|[pqsu])id)\d?$|[a-z]I[Dd]\d?$"
_ID = r"[\w.:#-]*\d[\w.:#-]*"
_BETWEEN_TEXTS = r"\s*(?:[\n\t]|\\n)\s*"  # of a pair in one cell. Some of SemRel's files have a tab, or spell out \n
_HOW_TO_NAME = "Give each its name, or its position from 1: `columns: {text_a: …, text_b: …, gold: …}`."
_HOW_TO_NAME_WORDS = "Name them, as in `columns: {subject: …, verb: …, object: …, landmark: …, gold: …}`."
_NUMBER = r"(?i)^(?:[-+−]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[-+]?[0-9]+)?|true|false)$"

Names = Mapping[str, tuple[str, ...]]
Column = PositiveInt | str


# The keys of `columns`. A dataset's name lists them in this order.
_OF_WORDS = [role for role in ROLES if role not in NOUN_OF]
_KEYS = [*NAMES, *_OF_WORDS, "landmark", *NOUN_OF, *(f"{role}_b" for role in (*NOUN_OF, *_OF_WORDS))]
_KEYS += "anchor positive negative candidates answer head dependent role relation phrase compound".split()
_Several = Axis[Column]
_FIELDS: Any = {key: (_Several if key in ("negative", "candidates") else Column | None, None) for key in _KEYS}


class Columns(create_model("Columns", __base__=Settings, **_FIELDS)):  # type: ignore[misc]
    """The user's choice of column for each key, by its name or its position from 1."""


@dataclass(frozen=True)
class Layout:
    places: dict[str, int]  # the column of each role that was found. A role's second column is `negative 2`
    body: Table
    header: Row | None = None
    above: Sequence[Row] = ()  # titles and comments
    width: int | None = None  # no row may have more fields
    guessed: bool = False  # a text or the score was found by its position, or among other numbers

    @classmethod
    def below(cls, table: Table, at: int | None, places: dict[str, int], start: int = 0) -> "Layout":
        """The rows under the header `at`, or if there is none, those from `start` on."""
        if at is None:
            return cls(places, table[start:], None, table[:start].rows)
        return cls(places, table[at + 1 :], header := table.row(at), table[:at].rows, len(header.cells))

    @property
    def text_roles(self) -> list[str]:
        """The columns that hold the texts, whole or word by word."""
        return [role for role in self.places if role.startswith("text") or role not in NAMES]

    @property
    def has_phrases(self) -> bool:
        return not _WORD_NAMES.keys().isdisjoint(self.places)

    @property
    def has_both_in_a_cell(self) -> bool:
        return self.places.get("text_a", -1) == self.places.get("text_b")

    def places_of(self, role: str) -> list[int]:
        return [place for name, place in self.places.items() if name.partition(" ")[0] == role]

    def name_of(self, place: int) -> str:
        name = self.header.cells[place] if self.header and place < len(self.header.cells) else ""
        return excerpt(name, 30) if name else f"column {place + 1}"

    @property
    def reading(self) -> str:
        """Which column was taken for what."""
        places = sorted(self.places.items(), key=lambda each: each[1])
        roles = ", ".join(f"{self.name_of(place)} as {role}" for role, place in places)
        names = f" (names on {self.header.place})" if self.header and self.header.line else ""
        unread = f", and left out {', '.join(map(self.name_of, self.unread_words))}" if self.unread_words else ""
        return f"read {roles}{names}{unread}"

    @property
    def title_notes(self) -> list[str]:
        titles = (row for row in self.above if not row.cells[0].startswith("#"))
        return [f"{row.place} was taken as a title: {excerpt(' '.join(row.cells).strip())}" for row in titles]

    @cached_property
    def unread_words(self) -> list[int]:
        """The columns that have no role, and hold words."""
        unread = (place for place in range(_usual_width(self.body)) if place not in self.places.values())
        return [place for place in unread if not _are_mostly_numbers([*filter(None, self.body[:1000].column(place))])]

    @property
    def unread_texts(self) -> list[int]:
        """Those of `unread_words` that hold no ids, going by their names, or by how unlike the others they are."""
        names = dict(enumerate(self.header.cells if self.header else ()))
        places = [place for place in self.unread_words if not re.search(_ID_NAME, names.get(place, ""))]
        cells = {place: self.body[:1000].column(place).drop_nulls() for place in places}
        ids = [at for at in places if 2 * cells[at].unique().str.contains(f"^{_ID}$").sum() > len(cells[at])]
        has_prose = any(2 * each.str.contains(r"\s").sum() > len(each) for each in cells.values())
        return [place for place in places if place not in ids] if has_prose or len(places) - len(ids) > 1 else places

    def rows_with(self, only: Mapping[str, str]) -> pl.Series:
        """The numbers of the rows that have these values in these columns."""
        is_kept, path = pl.repeat(True, len(self.body), eager=True), self.body.path
        for column, value in only.items():
            cells = self.body.column(place := place_of(column, self.header, self.body))
            if not (cells == value).any():
                examples = ", ".join(map(excerpt, cells.drop_nulls().unique(maintain_order=True)[:5]))
                raise IcdsError(
                    f"{path}: `only` keeps no row, as {self.name_of(place)} is never '{value}'. It has {examples}."
                )
            is_kept &= cells == value
        return is_kept.arg_true()

    def check_own_columns(self) -> None:
        own = [place for role, place in self.places.items() if role not in _OF_A_PAIR]
        if len(set(own)) < len(own) - (self.has_both_in_a_cell and _holds_pairs(self.body, self.places["text_a"])):
            raise IcdsError(f"{self.body.path}: one column is named for two roles.")


def is_number(cell: str) -> bool:
    return re.fullmatch(_NUMBER, cell) is not None


def as_numbers(cells: pl.Series) -> pl.Series:
    """Null where a cell is no number. A comma marks decimals, and `true` and `false` are 1 and 0."""
    plain = cells.str.replace_many({",": ".", "−": "-", "true": "1", "false": "0"}, ascii_case_insensitive=True)
    return plain.set(~cells.str.contains(_NUMBER), None).cast(pl.Float64, strict=False)


def counts_rows(cells: list[str]) -> bool:
    """From 0 or from 1."""
    return len(cells) > 2 and cells in ([str(n + first) for n in range(len(cells))] for first in (0, 1))


def _are_mostly_numbers(cells: list[str]) -> bool:
    return 2 * sum(map(is_number, cells)) >= len(cells)


def texts_in_cells(cells: pl.Series) -> pl.Series:
    """The list of each cell's lines."""
    return cells.str.replace_all(_BETWEEN_TEXTS, "\n").str.split("\n")


def _holds_pairs(body: Table, place: int) -> bool:
    return 2 * (texts_in_cells(body[:1000].column(place)).list.len() == 2).sum() > len(body[:1000])


def _usual_width(table: Table) -> int:
    return Counter[int](table[:1000].widths).most_common(1)[0][0] if table else 0


def place_of(column: Column, header: Row | None, table: Table) -> int:
    if isinstance(column, int):
        return column - 1
    if header is None:
        raise IcdsError(f"{table.path} has no header with a column '{column}'. {_HOW_TO_NAME}")
    return header.place_of(column, _HOW_TO_NAME)


def names_given(chosen: Mapping[str, Any]) -> set[str]:
    """Those of the user's `columns` that are no positions."""
    return {plain_name(each) for value in chosen.values() for each in as_list(value) if isinstance(each, str)}


def roles_named(row: Row, names: Names) -> set[str]:
    return {role for role, patterns in names.items() if row.places("|".join(patterns))}


def by_name(header: Row, taken: Mapping[str, int], names: Names, advice: str = "") -> dict[str, int]:
    """The roles that the header names, of those roles and columns that are not taken."""
    found = {}
    for role in (role for role in names if role not in taken):
        matches = ([at for at in header.places(pattern) if at not in taken.values()] for pattern in names[role])
        if len(places := next(filter(None, matches), [])) > 1:
            both = " and ".join(f"'{header.cells[place]}'" for place in places)
            advice = advice or f"Say which, by its name or its position from 1: `columns: {{{role}: …}}`."
            raise IcdsError(f"{header.path}: both {both} could be the `{role}` column. {advice}")
        if places:
            found[role] = places[0]
    return found


def find_layout(table: Table, columns: Columns) -> Layout:
    """Of rated pairs, whose texts stand whole or word by word."""
    chosen = columns.model_dump(exclude_none=True)
    layout = _phrase_layout(table, chosen) or _pair_layout(table, chosen)
    layout.check_own_columns()
    return layout


def named_places(table: Table, at: int | None, chosen: dict[str, Column], names: Names) -> dict[str, int]:
    """As the user or the header names them. A column that was chosen as the group stays a text if its name says so."""
    header = None if at is None else table.row(at)
    found = {role: place_of(column, header, table) for role, column in chosen.items()}
    if header is None:
        return found
    found |= by_name(header, found, names)
    taken = {role: place for role, place in found.items() if role not in _OF_A_PAIR or role not in chosen}
    texts = by_name(header, taken, {role: names[role] for role in names if role not in (*_OF_A_PAIR, "gold")})
    return found if "text_a" in names and not {"text_a", "text_b"} <= {*found, *texts} else found | texts


def _phrase_layout(table: Table, chosen: dict[str, Column]) -> Layout | None:
    """None for a table of whole texts."""
    path, is_asked = table.path, not _WORD_NAMES.keys().isdisjoint(chosen)
    if "text_a" in chosen and is_asked:
        raise IcdsError(f"{path}: the first phrase is given by `text_a` or by its roles, not by both.")

    def is_header(row: Row) -> bool:
        if "text_a" in chosen or len(row.cells) < 4 or any(map(is_number, row.cells)):
            return False
        named = roles_named(row, NAMES | _WORD_NAMES)
        if is_asked:
            return len(named) > 1 or not names_given(chosen).isdisjoint(row.names)
        return len(named & set(ROLES)) > 1 and "text_a" not in named

    if (at := table.find_header(is_header)) is None and not is_asked:
        return None
    places = named_places(table, at, chosen, _PHRASE_NAMES)
    if "verb" in places and "noun" in places and "noun" not in chosen:  # as in Mitchell and Lapata's "noun verb"
        if "subject" in places or "object" in places or "landmark" not in places:
            raise IcdsError(f"{path}: the column `noun` may be the subject or the object. {_HOW_TO_NAME_WORDS}")
        places = {role.replace("noun", "subject"): place for role, place in places.items()}
    seconds = [role for role in places if role in ("landmark", "text_b") or role.endswith("_b")]
    if not seconds:
        raise IcdsError(f"{path} has roles, but no `landmark` or second phrase, such as `verb2`. {_HOW_TO_NAME_WORDS}")
    if len(seconds) > 1 and ("text_b" in seconds or {"landmark", "verb_b"} <= set(seconds)):
        raise IcdsError(f"{path}: both `{seconds[0]}` and `{seconds[1]}` give the second phrase. Remove one.")
    if "landmark" in places and "verb" not in places:
        raise IcdsError(
            f"{path}: a `landmark` stands for the verb, and there is none. Call it `noun2` or `adjective2`."
        )
    if "gold" not in places:
        raise IcdsError(f"{path} has roles, but no column called `score`, `rating` or `gold`. {_HOW_TO_NAME_WORDS}")
    return Layout.below(table, at, places, first_pair(table, places))


def _pair_layout(table: Table, chosen: dict[str, Column]) -> Layout:
    if not chosen and ((table.widths >= 7) & table.column(0).str.starts_with("main-")).all():  # the STS Benchmark
        return Layout({"subset": 1, "gold": 4, "text_a": 5, "text_b": 6}, table)
    at = 0 if table.named else _header_of_pairs(table, names_given(chosen))
    layout = Layout.below(table, at, named := named_places(table, at, chosen, NAMES))
    layout = replace(layout, places=(places := _with_positions(layout)))
    if at is None:  # the row above the first pair may hold unusual names
        start = first_pair(table, places)
        before = table.row(start - 1).cells if start else []
        is_header = len(before) > max(places.values()) and not before[0].startswith("#")
        layout = Layout.below(table, start - 1 if is_header else None, places, start)
        layout = replace(layout, width=_usual_width(layout.body))
    header, body, gold = layout.header, layout.body, places["gold"]
    if "gold" not in named and gold < places["text_a"] and counts_rows([*filter(None, body.column(gold))]):
        raise IcdsError(f"{table.path} has no scores: its only numbers count the rows.")
    # A set made for entailment has both a class and a rating, so say which was taken.
    others = (cell for row in body[:10].rows for place, cell in enumerate(row.cells) if place not in places.values())
    is_doubtful = "gold" not in (*chosen, *(header.names if header else ())) and any(map(is_number, others))
    is_open = header and header.cells[-1].endswith(("..", "…"))  # the last name stands for any number of fields
    guessed = places != named or at is None or is_doubtful
    return replace(layout, width=None if is_open else layout.width, guessed=guessed)


def _header_of_pairs(table: Table, wanted: set[str]) -> int | None:
    for at, row in enumerate(table[:ROWS_ABOVE_HEADER].rows):
        known = len(roles_named(row, NAMES) - set(_OF_A_PAIR))
        filled = len(set(row.names) - {""}) + (known == 2 and not row.cells[0])  # pandas leaves its index unnamed
        if known == 3 or (wanted & set(row.names) and filled >= 3):
            return at
        if filled >= 3 and len(row.cells) == _usual_width(table[at:]):
            if any(map(is_number, row.cells)):
                return at if known == 2 and len(row.cells) > 3 else None  # else the pairs have begun
            if known or wanted:
                return at
    return None


def _with_positions(layout: Layout) -> dict[str, int]:
    """Adds the texts and the score by position, where what is left leaves no doubt."""
    places, header, body = layout.places, layout.header, layout.body
    missing = [role for role in ("text_a", "text_b") if role not in places]
    if not missing and "gold" in places:
        return places
    width = _usual_width(body)
    full = [row.cells for row in body[:1000].rows if len(row.cells) == width]
    values = {place: [cells[place] for cells in full if cells[place]] for place in range(width)}
    free = [place for place in range(width) if values[place] and place not in places.values()]
    numeric = [place for place in free if _are_mostly_numbers(values[place])]
    if len(numeric) > ("gold" not in places) and numeric[0] == free[0] and _counts_up(values[free[0]]):
        free, numeric = free[1:], numeric[1:]
    texts = [place for place in layout.unread_texts if place in free and place not in numeric]
    alone = texts if len(texts) == 1 or not header else [at for at in header.places("texts?|sentences") if at in texts]
    if len(missing) == 2 and len(alone) == 1 and _holds_pairs(body, alone[0]):
        texts = alone * 2
    is_last_gold = "gold" not in places and not numeric and len(texts) == len(missing) + 1
    if is_last_gold and any(map(is_number, values[texts[-1]])):
        numeric = [texts.pop()]  # so that the error names the first score that is no number
    # A column that was named as the group may be a text too: it is, if too few others can be. If one of those looks
    # less like a text than it does, the user must say.
    names = dict(enumerate(header.names if header else ()))
    spare = {places[role] for role in ("group", "subset") if role in places and names.get(places[role]) != role}
    spare = {place for place in spare if not all(map(is_number, values.get(place, ())))}
    spare -= {place for role, place in places.items() if role not in _OF_A_PAIR}
    variety = max((len(set(values[place])) for place in spare), default=0)
    is_odd = "target" not in names.values() and any(re.fullmatch(_NO_TEXT, names.get(place, "")) for place in texts)
    if len(texts) < len(missing) or is_odd or any(len(set(values[place])) < variety for place in texts):
        texts = sorted({*texts, *spare})
    if len(texts if missing else []) != len(missing) or ("gold" not in places and len(numeric) != 1):
        raise _no_pairs(layout, sorted({*texts, *(places[role] for role in layout.text_roles)}), numeric)
    return {"gold": numeric[0] if numeric else 0, **dict(zip(missing, texts, strict=False)), **places}


def _no_pairs(layout: Layout, texts: list[int], numeric: list[int]) -> IcdsError:
    """It proposes only columns that hold texts."""
    header, body, (a, b, c, *_) = layout.header, layout.body, [place + 1 for place in texts] + [0, 0, 0]
    seen = f"its columns are {', '.join(header.cells)}" if header else f"its first row is {body.row(0).excerpt}"
    gold = layout.places.get("gold", next(iter(numeric), None))
    if len(texts) < 2:
        advice = f"It needs two columns of texts, or both in one cell, on a line each. {_HOW_TO_NAME}"
    elif gold is not None:
        advice = f"Name the columns, or count them from 1: `columns: {{text_a: {a}, text_b: {b}, gold: {gold + 1}}}`."
    else:
        what = "a text, its right partner and a wrong one" if c else "a pair in its right order"
        option = f"columns: {{anchor: {a}, positive: {b}, negative: {c}}}" if c else "task: direction"
        return IcdsError(f"{body.path} has no column of scores; {seen}. If each row is {what}, set `{option}`.")
    return IcdsError(f"{body.path}: two texts and a score cannot be told apart; {seen}. {advice}")


def _counts_up(cells: list[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    return len(numbers) >= len(cells) - 1 and all(a < b for a, b in pairwise(numbers))


def first_pair(table: Table, places: dict[str, int]) -> int:
    """Skips titles, comments and at most one row of names. Any other row is a pair, and must be a good one."""
    named = False
    for place, row in enumerate(table[:ROWS_ABOVE_HEADER].rows):
        full = len(row.cells) > max(places.values())
        score = row.cells[places["gold"]] if full else ""
        if is_number(score):
            return place
        if row.cells[0].startswith("#") or not full or sum(map(bool, row.cells)) < 2:
            continue
        if named or not score or re.fullmatch(r"(?i)\W*|n/?a|nan|null|none|-?inf(inity)?|.*\d\W*", score):
            return place
        named = True
    return 0
