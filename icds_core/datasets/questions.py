"""A user's file of questions, each with right and wrong answers."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from statistics import median
from string import ascii_uppercase
from typing import Any, Literal, NamedTuple, get_args

from icds_core.base.errors import IcdsError, excerpt, plural
from icds_core.base.files import LONGEST_TEXT
from icds_core.base.settings import as_list
from icds_core.base.tables import NOT_A_VALUE, ROWS_ABOVE_HEADER, Row, Table, texts_in
from icds_core.datasets.columns import NAMES, Columns, Layout, by_name, is_number, names_given, place_of, roles_named
from icds_core.datasets.dataset import CHOICE, DIRECTION, FEWEST_PAIRS, Dataset, items_of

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
_LIKE_A_NAME = (
    r"(col(umn)?|text|word|term|item|phrase|sent(ence)?|cue|probe|stimulus|source|target|caption|paraphrase|foil|"
    r"distractor|right|wrong|(in)?correct|specific|general|anchor|positive|negative|option|answer)(\d+|[ab])?"
)
_LIKE_A_LIST = r"(?s)^\x00?[\[(].*['\"].*[\])]$"
_HOW_TO_NAME = (
    "A choice has `columns: {anchor: …, positive: …, negative: […]}`, or `{anchor: …, candidates: […], answer: …}`."
)

AnswerForm = Literal["from-0", "from-1", "letter", "text"]


class _Question(NamedTuple):
    row: Row
    pairs: list[tuple[str, str]]  # in the order of the file
    right: int


def find_question_layout(table: Table, columns: Columns, task: str | None, has_header: bool | None) -> Layout | None:
    """None for a file of rated pairs."""
    path, chosen = table.path, columns.model_dump(exclude_none=True)
    is_asked, task = bool(task or chosen.keys() & CHOICE_ROLES), task or CHOICE
    roles = {*_OF_A_ROW, *(_DIRECTION_NAMES if task == DIRECTION else CHOICE_ROLES)}
    if foreign := sorted(chosen.keys() - roles):
        if is_asked:
            raise IcdsError(f"{path}: a {task} has no column `{foreign[0]}`. It has {', '.join(sorted(roles))}.")
        return None
    # A header has all the names that were given, or else two of the usual ones.
    wanted, usual = names_given(chosen), _DIRECTION_NAMES if task == DIRECTION else _CHOICE_NAMES
    tops = table[:ROWS_ABOVE_HEADER].rows
    headers = [
        at
        for at, row in enumerate([] if has_header is False else tops[: 1 if table.named else None])
        if (wanted <= set(row.names) if wanted else len(roles_named(row, usual)) >= 2)
    ]
    if not is_asked:
        for at in headers:
            with suppress(IcdsError):  # such as two names for an anchor, in a file of rated pairs
                if _is_whole(layout := _layout(table, at, chosen, task)) and _has_candidates(layout):
                    return layout
        return None
    if not headers and (wanted or table.named or has_header or (has_header is None and _starts_with_names(table))):
        # The likeliest row serves, so that the error can say which name it lacks.
        headers = [max(range(len(tops)), key=lambda at: len(wanted & set(tops[at].names)))]
    layout = _layout(table, next(iter(headers), None), chosen, task)
    if not _is_whole(layout):
        how = "Name them: `columns: {text_a: …, text_b: …}`." if task == DIRECTION else _HOW_TO_NAME
        raise IcdsError(f"{path}: the columns of a {task} cannot be told apart. {how}")
    if (last := max(layout.places.values())) >= (width := layout.width or 0):
        raise IcdsError(f"{path} has {plural(width, 'column')}, and so no column {last + 1}.")
    layout.check_own_columns()
    return layout


def _starts_with_names(table: Table) -> bool:
    """For a first row with none of the usual names. Single words above rows of longer texts are names."""
    first, *others = (max(len(cell.split()) for cell in row.cells) for row in table[:100].rows)
    if others and first == 1 < min(others):
        return True
    row = table.row(0)
    if (others and first < min(3, median(others))) or 2 * len(row.places(_LIKE_A_NAME)) > len(row.cells):
        raise IcdsError(
            f"{row.where} may hold the columns' names, or a question: {row.excerpt}. "
            "Set `header: true` or `header: false`."
        )
    return False


def _layout(table: Table, at: int | None, chosen: Mapping[str, Any], task: str) -> Layout:
    header, first = None if at is None else table.row(at), table.row(at or 0)
    found = {role: [place_of(each, header, table) for each in as_list(value)] for role, value in chosen.items()}
    if header:
        taken, names = _flat_places(found), _OF_A_ROW | (_DIRECTION_NAMES if task == DIRECTION else _CHOICE_NAMES)
        found |= {role: [place] for role, place in by_name(header, taken, names).items()}
        for role in (role for role in _OF_SEVERAL if task == CHOICE and role not in found):
            places = [place for place in header.places(_OF_SEVERAL[role]) if place not in taken.values()]
            found[role] = _in_order(header, places) if role == "candidates" else places
        is_picked = "positive" not in found or bool(chosen.keys() & {"candidates", "answer"})
        for role in {*(("positive", "negative") if is_picked else ("candidates", "answer"))} - chosen.keys():
            found.pop(role, None)
    layout, width, is_named = Layout.below(table, at, {}), len(first.cells), any(found.values())
    texts = [] if is_named else layout.unread_texts
    if task == DIRECTION and len(texts) == 2:
        found = {"text_a": texts[:1], "text_b": texts[1:]}
    elif task == CHOICE and texts and not any(map(is_number, layout.body.row(0).cells[texts[0] :])):
        found = {"anchor": texts[:1], "positive": texts[1:2], "negative": texts[2:]}
    return replace(layout, places=_flat_places(found), width=width, guessed=not (header and is_named))


def _flat_places(found: Mapping[str, list[int]]) -> dict[str, int]:
    return {f"{role} {n}" if n > 1 else role: place for role in found for n, place in enumerate(found[role], 1)}


def _in_order(header: Row, places: list[int]) -> list[int]:
    """By the number or the letter that ends each name, which is what an answer refers to."""
    endings = [re.sub("^(candidate|option|choice)", "", header.names[place]) for place in places]
    if len(set(endings)) < 2:
        return places
    numbers = [int(end) if end.isdecimal() else ord(end[0]) for end in endings]
    if sorted(numbers) not in ([*range(first, first + len(places))] for first in (0, 1, ord("a"))):
        raise IcdsError(
            f"{header.path}: the order of its candidates is not clear. List their columns: `candidates: [2, 3, 4]`."
        )
    return [place for _, place in sorted(zip(numbers, places, strict=True))]


def _is_whole(layout: Layout) -> bool:
    texts = {role.partition(" ")[0] for role in layout.text_roles}
    return texts in ({"text_a", "text_b"}, {"anchor", "positive", "negative"}, {"anchor", "candidates", "answer"})


def _has_candidates(layout: Layout) -> bool:
    """One plain column of them, beside a text and a number, is a file of rated pairs."""
    places = layout.places_of("candidates")
    return len(places) != 1 or layout.body[:10].column(places[0]).str.contains(_LIKE_A_LIST).any()


def read_questions(layout: Layout, only: Mapping[str, str], form: AnswerForm | None) -> Dataset:
    """A question is a group of pairs, of which the right one has the gold score 1."""
    table, header, places = layout.body[layout.rows_with(only)], layout.header, layout.places
    if header and (row := next((row for row in table.rows if row.cells == header.cells), None)):
        raise IcdsError(f"{row.where} repeats the header. Remove it.")
    table.check_widths(0, layout.width)
    task = DIRECTION if "text_a" in places else CHOICE
    questions = list(_with_answers(layout, table.rows, form) if "answer" in places else _questions(layout, table.rows))
    if sum(len(each.pairs) for each in questions) < FEWEST_PAIRS:
        raise IcdsError(f"{table.path} has {plural(len(questions), 'question')}, which is too few for a score.")
    records = []
    for number, (row, pairs, right) in enumerate(questions):
        subset, source_id = ("".join(_cells(row, layout.places_of(role))) or None for role in _OF_A_ROW)
        records += [(*pair, float(at == right), str(number), subset, source_id) for at, pair in enumerate(pairs)]
    names = ("text_a", "text_b", "gold", "group", "subset", "source_id")
    items, notes = items_of(str(table.path), names, records, details=json.dumps({"task": task})), layout.title_notes
    if tied := [row.place for row, pairs, right in questions if pairs.count(pairs[right]) > 1]:
        notes.append(
            f"a wrong answer is the same as the right one in {plural(len(tied), 'question')}, first on {tied[0]}"
        )
    if len(questions) > len(table):
        notes.append(f"each of a row's right answers makes a question, so {len(table):,} rows give {len(questions):,}")
    text, partner = questions[0].pairs[questions[0].right]
    first = f"{excerpt(text)}, {'and then' if task == DIRECTION else 'whose right partner is'} {excerpt(partner)}"
    reading = f"{layout.reading}. The first of {plural(len(questions), 'question')} is {first}"
    labels = [at for at in header.places("|".join(NAMES["gold"])) if at not in places.values()] if header else []
    if labels:
        reading += f". Its column {layout.name_of(labels[0])} plays no part, unless `only` picks rows by it"
    had_choice = layout.guessed or layout.unread_words or labels or "answer" in places
    return Dataset(
        items, notes=notes, reading=reading if had_choice else None, has_other_texts=bool(layout.unread_words)
    )


def _cells(row: Row, places: list[int]) -> list[str]:
    return [row.cells[place] for place in places if place < len(row.cells)]


def _texts(layout: Layout, row: Row, role: str) -> list[str]:
    """With the blank ones, which keep their place among the candidates."""
    texts, may_be_list = [], role in ("positive", "negative", "candidates")
    for cell in _cells(row, layout.places_of(role)):
        try:
            listed = texts_in(cell) if may_be_list else None
        except ValueError:
            raise IcdsError(f"{row.where}: the list in its `{role}` holds more than plain texts.") from None
        if listed is None and NOT_A_VALUE in cell:
            raise IcdsError(f"{row.where} has a list, an object or a broken character as its `{role}`.")
        texts += [unicodedata.normalize("NFC", text.strip()) for text in ([cell] if listed is None else listed)]
    if not any(texts):
        raise IcdsError(f"{row.where} has no `{role}`: {row.excerpt}.")
    if max(map(len, texts)) > LONGEST_TEXT:
        raise IcdsError(f"{row.where} has a text of more than {LONGEST_TEXT:,} characters.")
    return texts


def _questions(layout: Layout, rows: list[Row]) -> Iterator[_Question]:
    """The right pair comes first."""
    for row in rows:
        if "text_a" in layout.places:
            (a,), (b,) = _texts(layout, row, "text_a"), _texts(layout, row, "text_b")
            yield _Question(row, [(a, b), (b, a)], 0)
        else:
            (anchor,), wrong = _texts(layout, row, "anchor"), _texts(layout, row, "negative")
            for right in filter(None, _texts(layout, row, "positive")):
                yield _Question(row, [(anchor, text) for text in (right, *wrong) if text], 0)


def _with_answers(layout: Layout, rows: list[Row], form: AnswerForm | None) -> Iterator[_Question]:
    """One form must fit every answer. Where two do and disagree, a wrong guess would not show, so none is made."""
    asked = [(_texts(layout, row, "answer")[0], _texts(layout, row, "candidates")) for row in rows]
    readings = {each: [_place(*one, each) for one in asked] for each in ([form] if form else get_args(AnswerForm))}
    fitting = {each: places for each, places in readings.items() if None not in places}
    if not fitting:
        at = min(readings.values(), key=lambda places: places.count(None)).index(None)
        count = plural(sum(map(bool, asked[at][1])), "candidate")
        raise IcdsError(f"{rows[at].where}: the answer {excerpt(asked[at][0])} is none of its {count}.")
    if len(set(map(tuple, fitting.values()))) > 1:
        ways = " or ".join(f"`answers: {each}`" for each in fitting)
        raise IcdsError(f"{layout.body.path}: its answers can be read in more than one way. Say which: {ways}.")
    for row, (_, candidates), place in zip(rows, asked, next(iter(fitting.values())), strict=True):
        (anchor,), right = _texts(layout, row, "anchor"), sum(map(bool, candidates[:place]))
        if len(pairs := [(anchor, text) for text in candidates if text]) < 2:
            raise IcdsError(f"{row.where} has only one candidate.")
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
