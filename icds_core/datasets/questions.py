"""A user's file of questions, each with right and wrong answers."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import Literal, cast, get_args

from icds_core.base.errors import IcdsError, counted, excerpt
from icds_core.base.files import LONGEST_TEXT
from icds_core.base.tables import NOT_A_VALUE, FileRow, Table, plain_name, texts_in
from icds_core.datasets.columns import (
    NAMES,
    ROWS_ABOVE_HEADER,
    Column,
    Columns,
    Layout,
    by_name,
    is_number,
    place_of,
)
from icds_core.datasets.dataset import CHOICE, DIRECTION, FEWEST_PAIRS, Dataset, make_items

CHOICE_ROLES = ("anchor", "positive", "negative", "candidates", "answer")
_OF_A_ROW = {role: NAMES[role] for role in ("subset", "id")}
_CHOICE_NAMES = {
    "anchor": ("anchor", "query|input|question|text|sentence|sent0"),
    "positive": ("positives?|pos", "sent1"),
    "answer": ("answer", "label|gold|correct"),
}
# These may stand in several columns.
_OF_SEVERAL = {
    "negative": r"(hard)?(negatives?|neg)\d*",
    "candidates": r"(candidate|option|choice|sentence)s|(candidate|option|choice)(\d+|[a-z])",
}
_DIRECTION_NAMES = {"text_a": (*NAMES["text_a"], "hyponym"), "text_b": (*NAMES["text_b"], "hypernym")}
_HOW_TO_NAME = (
    "A choice has `columns: {anchor: 1, positive: 2, negative: [3, 4]}`, "
    "or `{anchor: 1, candidates: [2, 3], answer: 4}`."
)


@dataclass(frozen=True)
class QuestionLayout:
    task: str
    layout: Layout  # the second of a role's columns is `negative 2`
    is_plain: bool  # the reader had nothing to choose

    def places(self, role: str) -> list[int]:
        return [place for name, place in self.layout.places.items() if name.partition(" ")[0] == role]


def find_question_layout(
    path: Path, table: Table, columns: Columns, task: str | None, has_header: bool | None
) -> QuestionLayout | None:
    """None for a file of rated pairs."""
    chosen = columns.model_dump(exclude_none=True)
    is_asked = bool(task or chosen.keys() & CHOICE_ROLES)
    roles = {*_OF_A_ROW, *(_DIRECTION_NAMES if task == DIRECTION else CHOICE_ROLES)}
    if foreign := sorted(chosen.keys() - roles):
        if is_asked:
            raise IcdsError(
                f"{path}: a {task or CHOICE} has no column `{foreign[0]}`. It has {', '.join(sorted(roles))}."
            )
        return None
    candidates = [] if has_header is False else table.rows[: 1 if table.named else ROWS_ABOVE_HEADER]
    headers = [at for at, row in enumerate(candidates) if _is_header(row, chosen, task)]
    if not is_asked:
        for at in headers:
            with suppress(IcdsError):  # such as two names for an anchor, in a file of rated pairs
                if _is_whole(found := _layout(path, table, at, chosen, CHOICE)) and _has_candidates(found):
                    return found
        return None
    names = [each for value in chosen.values() for each in _listed(value) if isinstance(each, str)]
    otherwise = _likely_header(table, names) if names else 0 if has_header or table.named else None
    found = _layout(path, table, next(iter(headers), otherwise), chosen, task or CHOICE)
    if not _is_whole(found):
        how = "Name them: `columns: {text_a: 1, text_b: 2}`." if task == DIRECTION else _HOW_TO_NAME
        raise IcdsError(f"{path}: the columns of a {task or CHOICE} cannot be told apart. {how}")
    texts = [place for role, place in found.layout.places.items() if role not in _OF_A_ROW]
    if max(found.layout.places.values()) >= (width := found.layout.width or 0):
        raise IcdsError(
            f"{path} has {counted(width, 'column')}, and so no column {max(found.layout.places.values()) + 1}."
        )
    if len(set(texts)) < len(texts):
        raise IcdsError(f"{path}: one column is named for two roles.")
    return found


def _listed(value: object) -> Sequence[Column]:
    return value if isinstance(value, tuple) else [cast("Column", value)]


def _is_header(row: FileRow, chosen: Mapping[str, object], task: str | None) -> bool:
    """It has all the names that were given, or else the usual ones."""
    names = set(map(plain_name, row.cells))
    if wanted := {plain_name(each) for value in chosen.values() for each in _listed(value) if isinstance(each, str)}:
        return wanted <= names
    rules = (_DIRECTION_NAMES if task == DIRECTION else _CHOICE_NAMES).values()
    return sum(any(re.fullmatch("|".join(rule), name) for name in names) for rule in rules) >= 2


def _likely_header(table: Table, names: Sequence[str]) -> int:
    """So that the error can say which name it lacks."""
    wanted, rows = set(map(plain_name, names)), table.rows[:ROWS_ABOVE_HEADER]
    return max(range(len(rows)), key=lambda at: len(wanted & set(map(plain_name, rows[at].cells))))


def _layout(path: Path, table: Table, at: int | None, chosen: Mapping[str, object], task: str) -> QuestionLayout:
    header, rows = None if at is None else table.rows[at], table.rows[0 if at is None else at + 1 :]
    width = len((header or rows[0]).cells)
    found = {role: [place_of(each, header, path) for each in _listed(value)] for role, value in chosen.items()}
    if header:
        taken = {
            f"{role} {place}" if number else role: place for role in found for number, place in enumerate(found[role])
        }
        rules = _OF_A_ROW | (_DIRECTION_NAMES if task == DIRECTION else _CHOICE_NAMES)
        found |= {role: [place] for role, place in by_name(path, header, taken, rules).items()}
        free = {place: plain_name(name) for place, name in enumerate(header.cells) if place not in taken.values()}
        for role, rule in _OF_SEVERAL.items() if task == CHOICE else ():
            named = {name: place for place, name in free.items() if re.fullmatch(rule, name)}
            in_file = [place for place, name in free.items() if name in named]
            if role not in found:
                found[role] = _in_order(path, named) if role == "candidates" and len(named) > 1 else in_file
        is_picked = "positive" not in found or bool(chosen.keys() & {"candidates", "answer"})
        for role in ("positive", "negative") if is_picked else ("candidates", "answer"):
            if role not in chosen:
                found.pop(role, None)
    is_plain = header is not None and any(found.values())
    if not any(found.values()) and task == DIRECTION and width == 2:
        found = {"text_a": [0], "text_b": [1]}
    elif not any(found.values()) and task == CHOICE and width > 2 and rows and not any(map(is_number, rows[0].cells)):
        found = {"anchor": [0], "positive": [1], "negative": [*range(2, width)]}
    places = {
        f"{role} {number}" if number > 1 else role: place
        for role in found
        for number, place in enumerate(found[role], 1)
    }
    return QuestionLayout(task, Layout(places, header, rows, table.rows[: at or 0], width), is_plain)


def _in_order(path: Path, named: Mapping[str, int]) -> list[int]:
    """By the number or the letter that ends each name, which is what an answer refers to."""
    endings = {re.sub("^(candidate|option|choice)", "", name): place for name, place in named.items()}
    by_number = {int(end) if end.isdecimal() else ord(end[0]): place for end, place in endings.items()}
    if (
        len(by_number) < len(named)
        or max(by_number) - min(by_number) >= len(named)
        or min(by_number) not in (0, 1, ord("a"))
    ):
        raise IcdsError(
            f"{path}: the order of its candidates is not clear. List their columns: `candidates: [2, 3, 4]`."
        )
    return [by_number[number] for number in sorted(by_number)]


def _is_whole(found: QuestionLayout) -> bool:
    texts = {role.partition(" ")[0] for role in found.layout.places} - set(_OF_A_ROW)
    return texts in ({"text_a", "text_b"}, {"anchor", "positive", "negative"}, {"anchor", "candidates", "answer"})


def _has_candidates(found: QuestionLayout) -> bool:
    """One plain column of them, beside a text and a number, is a file of rated pairs."""
    places, rows = found.places("candidates"), found.layout.rows
    cells = (cell for row in rows[:10] for place in places for cell in row.cells[place : place + 1])
    return len(places) != 1 or any(re.fullmatch(r"(?s)\0?[\[(].*['\"].*[\])]", cell) for cell in cells)


AnswerForm = Literal["from-0", "from-1", "letter", "text"]


@dataclass(frozen=True)
class _Question:
    row: FileRow
    pairs: list[tuple[str, str]]  # in the order of the file
    right: int


def read_questions(path: Path, found: QuestionLayout, rows: Sequence[FileRow], form: AnswerForm | None) -> Dataset:
    """A question is a group of pairs, of which the right one has the gold score 1. `rows` are those to keep."""
    layout = found.layout
    for row in rows:
        if layout.header and row.cells == layout.header.cells:
            raise IcdsError(f"{path}, line {row.line} repeats the header. Remove it.")
        if layout.width is not None and any(row.cells[layout.width :]):
            raise IcdsError(
                f"{path}, line {row.line} has {len(row.cells)} fields, where {layout.width} are expected. "
                "Put a text that holds the delimiter in quotation marks."
            )
    if found.places("answer"):
        questions = list(_answered(path, found, rows, form))
    else:
        questions = [each for row in rows for each in _questions(path, found, row)]
    pairs = [(number, each, pair) for number, each in enumerate(questions) for pair in each.pairs]
    if len(pairs) < FEWEST_PAIRS:
        raise IcdsError(f"{path} has {counted(len(questions), 'question')}, which is too few for a score.")

    def of_rows(role: str) -> list[str | None]:
        return [next(iter(_cells(found, each.row, role)), None) or None for _, each, _ in pairs]

    items = make_items(
        str(path),
        text_a=[pair[0] for *_, pair in pairs],
        text_b=[pair[1] for *_, pair in pairs],
        gold=[float(place == each.right) for each in questions for place in range(len(each.pairs))],
        group=[str(number) for number, *_ in pairs],
        subset=of_rows("subset"),
        source_id=of_rows("id"),
        details=[json.dumps({"task": found.task})] * len(pairs),
    )
    notes = layout.title_notes
    if tied := [each.row.line for each in questions if each.pairs.count(each.pairs[each.right]) > 1]:
        notes.append(
            f"a wrong answer is the same as the right one in {counted(len(tied), 'question')}, first on line {tied[0]}"
        )
    if len(questions) > len(rows):
        notes.append(f"each of a row's right answers makes a question, so {len(rows):,} rows give {len(questions):,}")
    text, right = questions[0].pairs[questions[0].right]
    first = f"{excerpt(text)}, {'and then' if found.task == DIRECTION else 'whose right partner is'} {excerpt(right)}"
    reading = f"{layout.reading}. The first of {counted(len(questions), 'question')} is {first}"
    unread = [
        name for at, name in enumerate(layout.header.cells if layout.header else ()) if at not in layout.places.values()
    ]
    labels = [name for name in unread if re.fullmatch("|".join(NAMES["gold"]), plain_name(name))]
    reading += f". Its column {excerpt(labels[0])} plays no part, unless `only` picks rows by it" if labels else ""
    reading += "" if layout.header else ". If that line holds the columns' names, set `header: true`"
    is_plain = found.is_plain and not (layout.unread_words or labels or found.places("answer"))
    return Dataset(items, notes=notes, reading=None if is_plain else reading, has_other_texts=bool(layout.unread_words))


def _cells(found: QuestionLayout, row: FileRow, role: str) -> list[str]:
    return [cell for place in found.places(role) for cell in row.cells[place : place + 1]]


def _texts(path: Path, found: QuestionLayout, row: FileRow, role: str) -> list[str]:
    """With the blank ones, which keep their place among the candidates."""
    texts, may_be_list = [], role in ("positive", "negative", "candidates")
    for cell in _cells(found, row, role):
        try:
            listed = texts_in(cell) if may_be_list else None
        except ValueError:
            raise IcdsError(f"{path}, line {row.line}: the list in its `{role}` holds more than plain texts.") from None
        if listed is None and NOT_A_VALUE in cell:
            raise IcdsError(f"{path}, line {row.line} has a list, an object or a broken character as its `{role}`.")
        texts += [unicodedata.normalize("NFC", text.strip()) for text in ([cell] if listed is None else listed)]
    if not any(texts):
        raise IcdsError(
            f"{path}, line {row.line} has no `{role}`: {excerpt(' | '.join(row.cells).replace(NOT_A_VALUE, ''))}."
        )
    if max(map(len, texts)) > LONGEST_TEXT:
        raise IcdsError(f"{path}, line {row.line} has a text of more than {LONGEST_TEXT:,} characters.")
    return texts


def _questions(path: Path, found: QuestionLayout, row: FileRow) -> Iterator[_Question]:
    """The right pair comes first."""
    texts = partial(_texts, path, found, row)
    if found.task == DIRECTION:
        (a,), (b,) = texts("text_a"), texts("text_b")
        yield _Question(row, [(a, b), (b, a)], 0)
        return
    (anchor,), wrong = texts("anchor"), texts("negative")
    for right in filter(None, texts("positive")):
        yield _Question(row, [(anchor, text) for text in (right, *wrong) if text], 0)


def _answered(
    path: Path, found: QuestionLayout, rows: Sequence[FileRow], form: AnswerForm | None
) -> Iterator[_Question]:
    """One form must fit every answer. Where two do and disagree, a wrong guess would not show, so none is made."""
    texts = partial(_texts, path, found)
    asked = [(texts(row, "answer")[0], texts(row, "candidates")) for row in rows]
    readings = {each: [_place(*one, each) for one in asked] for each in ([form] if form else get_args(AnswerForm))}
    fitting = {each: places for each, places in readings.items() if None not in places}
    if not fitting:
        at = min(readings.values(), key=lambda places: places.count(None)).index(None)
        count = counted(sum(map(bool, asked[at][1])), "candidate")
        raise IcdsError(f"{path}, line {rows[at].line}: the answer {excerpt(asked[at][0])} is none of its {count}.")
    if len(set(map(tuple, fitting.values()))) > 1:
        ways = " or ".join(f"`answers: {each}`" for each in fitting)
        raise IcdsError(f"{path}: its answers can be read in more than one way. Say which: {ways}.")
    for row, (_, candidates), place in zip(rows, asked, next(iter(fitting.values())), strict=True):
        (anchor,), right = texts(row, "anchor"), sum(map(bool, candidates[:place]))
        if len(pairs := [(anchor, text) for text in candidates if text]) < 2:
            raise IcdsError(f"{path}, line {row.line} has only one candidate.")
        yield _Question(row, pairs, right)


def _place(answer: str, candidates: list[str], form: AnswerForm) -> int | None:
    if form == "text":
        place = candidates.index(answer) if answer in candidates else -1
    elif form == "letter":
        place = ascii_uppercase.find(answer.upper()) if len(answer) == 1 else -1
    else:
        number = re.fullmatch(r"([0-9]{1,9})(\.0)?", answer)
        place = int(number[1]) - (form == "from-1") if number else -1
    return place if 0 <= place < len(candidates) and candidates[place] else None
