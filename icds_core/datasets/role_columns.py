"""Tables that give phrases word by word: a column for the subject, one for the verb, and so on."""

import json
import re
from pathlib import Path

import polars as pl

from icds_core.base.arrays import Ints
from icds_core.base.errors import IcdsError, counted, excerpt
from icds_core.base.progress import log
from icds_core.base.tables import FileRow, Rows, Table
from icds_core.datasets.columns import (
    NAMES,
    ROWS_ABOVE_HEADER,
    Columns,
    Layout,
    first_pair,
    is_number,
    place_of,
    plain_name,
    require_own_columns,
    with_named_texts,
)
from icds_core.syntax.phrases import ROLES, Phrase, phrase_table

_SPELLINGS = {role: role for role in ROLES} | {
    "subject": "subj(ect)?",
    "object": "obj(ect)?",
    "adjective": "adj(ective)?",
    "subject_adjective": "(adj(ective)?subj(ect)?|subj(ect)?adj(ective)?)",
    "object_adjective": "(adj(ective)?obj(ect)?|obj(ect)?adj(ective)?)",
}
_ROLE_NAMES = {role: (f"{spelling}(a|1)?",) for role, spelling in _SPELLINGS.items()}
_ROLE_NAMES |= {f"{role}_b": (f"{spelling}(b|2)",) for role, spelling in _SPELLINGS.items()} | {
    "landmark": ("landmark",)
}
_OTHER_NAMES = {role: rules for role, rules in NAMES.items() if role != "text_a"}
_OTHER_NAMES["gold"] += ("input|(rater|annotator)score",)
_HOW_TO_NAME = "Name them, as in `columns: {subject: 1, verb: 2, object: 3, landmark: 4, gold: 5}`."

_WORDS = r"[^\s@.]+(?: [^\s@.]+){0,2}"
_JOINED_WORDS = re.compile(rf"{_WORDS}(?:(?:@{_WORDS})+|(?: @ {_WORDS}){{2,}})")
_JOINED_ROLES = {2: ("subject", "verb"), 3: ("subject", "verb", "object"), 5: ROLES[:5]}


def has_roles(layout: Layout) -> bool:
    return not _ROLE_NAMES.keys().isdisjoint(layout.places)


def find_role_layout(path: Path, table: Table, columns: Columns) -> Layout | None:
    """None for a table of plain pairs."""
    chosen = columns.model_dump(exclude_none=True)
    asked = not _ROLE_NAMES.keys().isdisjoint(chosen)
    if "text_a" in chosen and asked:
        raise IcdsError(f"{path}: the first phrase is given by `text_a` or by its roles, not by both.")
    at = None if "text_a" in chosen else _header_place(table.rows, chosen, asked)
    if at is None and not asked:
        return None
    header = None if at is None else table.rows[at]
    places = {role: place_of(column, header, path) for role, column in chosen.items()}
    if header:
        places = with_named_texts(path, header, places, _ROLE_NAMES | _OTHER_NAMES)
    places = _settled(path, places, chosen)
    start = first_pair(table.rows, places) if at is None else at + 1
    above = table.rows[: start - (header is not None)]
    return Layout(places, header, table.rows[start:], above, len(header.cells) if header else None)


def _roles_named(row: FileRow) -> set[str]:
    names = set(map(plain_name, row.cells))
    rules = NAMES | _ROLE_NAMES
    return {role for role in rules if any(re.fullmatch(rule, name) for rule in rules[role] for name in names)}


def _header_place(rows: Rows, chosen: dict[str, int | str], asked: bool) -> int | None:
    wanted = {plain_name(column) for column in chosen.values() if isinstance(column, str)}
    for place, row in enumerate(rows[:ROWS_ABOVE_HEADER]):
        named = _roles_named(row)
        if len(row.cells) < 4 or any(map(is_number, row.cells)):
            continue
        if asked and (wanted & set(map(plain_name, row.cells)) or len(named) > 1):
            return place
        if len(named & set(ROLES)) > 1 and "text_a" not in named:
            return place
    return None


def _settled(path: Path, places: dict[str, int], chosen: dict[str, int | str]) -> dict[str, int]:
    if "verb" in places and "noun" in places and "noun" not in chosen:  # as in Mitchell and Lapata's "noun verb"
        if "subject" in places or "object" in places or "landmark" not in places:
            raise IcdsError(f"{path}: the column `noun` may be the subject or the object. {_HOW_TO_NAME}")
        places = {role.replace("noun", "subject"): place for role, place in places.items()}
    seconds = [role for role in places if role in ("landmark", "text_b") or role.endswith("_b")]
    if not seconds:
        raise IcdsError(f"{path} has roles, but no `landmark` or second phrase (`verb2` and so on). {_HOW_TO_NAME}")
    if len(seconds) > 1 and ("text_b" in seconds or {"landmark", "verb_b"} <= set(seconds)):
        raise IcdsError(f"{path}: both `{seconds[0]}` and `{seconds[1]}` give the second phrase. Remove one.")
    if "landmark" in places and "verb" not in places:
        raise IcdsError(
            f"{path}: a `landmark` stands for the verb, and there is none. Call it `noun2` or `adjective2`."
        )
    if "gold" not in places:
        raise IcdsError(f"{path} has roles, but no column called `score`, `rating` or `gold`. {_HOW_TO_NAME}")
    require_own_columns(path, places)
    return places


def split_at_signs(path: Path, lines: Ints, texts: dict[str, pl.Series]) -> dict[str, pl.Series] | None:
    """Columns of roles, where most texts of a column are written as `cat@eat@fish`."""
    with_signs = (side.filter(side.str.contains("@", literal=True)) for side in texts.values())
    if all(2 * sum(1 for text in side if _JOINED_WORDS.fullmatch(text)) <= len(lines) for side in with_signs):
        return None
    columns: dict[str, list[str]] = {role + ending: [] for role in ROLES[:5] for ending in ("", "_b")}
    for name, ending in (("text_a", ""), ("text_b", "_b")):
        for line, text in zip(lines, texts[name], strict=True):
            words = [word.strip() for word in text.split("@")]
            if len(words) not in _JOINED_ROLES or not all(words):
                raise IcdsError(f"{path}, line {line}: {excerpt(text)} is not subject@verb@object, as other texts are.")
            by_role = dict(zip(_JOINED_ROLES[len(words)], words, strict=True))
            for role in ROLES[:5]:
                columns[role + ending].append(by_role.get(role, ""))
    return {role: pl.Series(words) for role, words in columns.items()}


def phrase_columns(
    path: Path, lines: Ints, cells: dict[str, pl.Series]
) -> tuple[dict[str, list[str]], pl.DataFrame | None]:
    """Columns of the items, and the table of the distinct phrases."""
    pairs, by_text = [], dict[str, Phrase]()
    for line, *row in zip(lines, *cells.values(), strict=True):
        try:
            pairs.append(_phrase_pair(dict(zip(cells, row, strict=True))))
            for phrase in pairs[-1]:
                if by_text.setdefault(phrase.text, phrase) != phrase:
                    raise ValueError(f"'{phrase.text}' has other roles here than on an earlier line")
        except ValueError as error:
            raise IcdsError(f"{path}, line {line}: {error}.") from None
    if unlike := [line for line, (a, b) in zip(lines, pairs, strict=True) if a.roles != b.roles]:
        log.warning(
            "%s: the two phrases have different roles in %s, first on line %d.",
            path,
            counted(len(unlike), "row"),
            unlike[0],
        )
    columns = {"details": [json.dumps({"roles_a": a.roles, "roles_b": b.roles}) for a, b in pairs]}
    for at, side in enumerate("ab"):
        columns[f"text_{side}"] = [pair[at].text for pair in pairs]
        columns[f"word_{side}"] = [pair[at].words[pair[at].head] for pair in pairs]
    return columns, phrase_table(by_text.values()) if pairs else None


def _phrase_pair(cells: dict[str, str]) -> tuple[Phrase, Phrase]:
    """The second phrase repeats the first, but for the roles that have a column of their own. Raises ValueError."""
    first = Phrase.of(cells)
    if "text_b" in cells:
        words = cells["text_b"].split()
        if len(words) != len(first.words):
            raise ValueError(f"the second phrase has {len(words)} words, where the first has {len(first.words)} roles")
        return first, Phrase(tuple(words), first.roles)
    second = {role: cells.get(f"{role}_b", cells.get(role, "")) for role in ROLES}
    if "landmark" in cells:
        second[first.roles[first.head]] = cells["landmark"]
    return first, Phrase.of(second)
