"""Files of questions with one right answer: which candidate goes with a text, or which way round a pair stands."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import Literal, get_args

from icds_core.base.errors import IcdsError, counted, excerpt
from icds_core.datasets.columns import (
    LONGEST_TEXT,
    NAMES,
    plain_name,
)
from icds_core.datasets.dataset import DIRECTION, FEWEST_PAIRS, Dataset, make_items
from icds_core.datasets.question_columns import QuestionLayout
from icds_core.datasets.rows import FileRow
from icds_core.datasets.tables import NOT_A_VALUE, texts_in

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
