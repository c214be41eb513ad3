"""Tables that rate something other than likeness: how a word suits a slot, or how literal a phrase is."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

from icds_core.base.errors import IcdsError, excerpt
from icds_core.base.progress import log
from icds_core.base.tables import ROWS_ABOVE_HEADER, Table, binary_format, plain_name, read_table, text_of
from icds_core.corpus.folder import OTHER_RELATIONS, RELATIONS
from icds_core.datasets.columns import NAMES, Columns, Layout, first_pair, is_number, named_places, roles_named
from icds_core.syntax.texts import FIT, IDIOM

_ROLES = {"agent": "nsubj", "patient": "obj", "recipient": "iobj obl:to", "instrument": "obl:with"}
_ROLES["location"] = "obl:in obl:at obl:on"
_RELATIONS = [name for name in (*RELATIONS, *OTHER_RELATIONS) if "*" not in name]
_OTHER_NAMES = {  # PropBank's A2 is mostly a recipient. The counts turn a passive into its active
    **{"agent": "a0 arg0", "patient": "a1 arg1 theme", "recipient": "a2 arg2", "instrument": "mnr ammnr argmmnr"},
    **{"location": "loc amloc argmloc", "nsubj": "subj subject sbj oblagent", "iobj": "indirectobject dative"},
    **{"obj": "dobj object directobject nsubjpass", "amod": "adj adjective", "compound": "nn", "nmod:poss": "poss"},
}
_LITERAL = "compositional|literal|transparen"
_IDIOMATIC = "idiom|figurativ|opa[cq]|(non|not|in|un)(comp|literal|transp)"
_SCALE = f"(?!idioms?$).*({_LITERAL}|{_IDIOMATIC}).*"
_OF_A_ROW = {role: NAMES[role] for role in ("subset", "group", "rater", "id")}
_TEXTS: dict[str, dict[str, tuple[str, ...]]] = {
    FIT: {"head": ("head|verb",), "dependent": ("dep(endent)?|noun|filler",), "role": ("role|(dep)?rel|relation",)},
    IDIOM: {"phrase": ("((noun)?compound|mwe)s?", "(phrase|expression)s?", "idioms?")},
}
_GOLD = {FIT: (*NAMES["gold"], "(thematic)?fit|plausibility|typicality"), IDIOM: (*NAMES["gold"], _SCALE)}
_ALIASES = {"verb": "head", "noun": "dependent", "relation": "role", "compound": "phrase"}  # in `columns`
_SECOND_TEXT = (*NAMES["text_b"], "landmark|(verb|noun|subject|object)(b|2)")
_NARROW_HEADER = rf"(?i)(^|[,;|])\W*({'|'.join(_TEXTS[IDIOM]['phrase'])})\W*([,;|]|$)"
_TAG = r"(?<=\w)-[nvjar](?= |$)"


@cache
def _role_name(written: str) -> str:
    """The usual name of a role or a relation."""
    known, plain = (*_ROLES, *_RELATIONS), plain_name(written)
    found = [name for name in known if plain in (plain_name(name), *_OTHER_NAMES.get(name, "").split())]
    if marked := re.fullmatch(r"(obl|nmod|prep)[:_-]([^\W\d_]+)", written.strip().lower()):
        found.append(f"{marked[1].replace('prep', 'obl')}:{marked[2]}")
    if not found:
        raise IcdsError(
            f"{excerpt(written)} is no role or relation. The roles are {', '.join(_ROLES)}, or PropBank's A0, A1, A2, "
            f"AM-MNR and AM-LOC. The relations are {', '.join(_RELATIONS)}, and such as obl:with or nmod:of."
        )
    return found[0]


def relations_of(role: str) -> tuple[str, ...]:
    """The relations, as a corpus's counts name them, that a role or a relation stands for."""
    return tuple(_ROLES.get(name := _role_name(role), name).split())


def require_roles_of(language: str | None, items: Iterable[Iterable[str]]) -> None:
    """Of each item's relations. Italian has an `in` too, so a role would find some of its pairs."""
    own = set() if (language or "en").partition("-")[0] == "en" else set(map(" ".join, items))
    if role := next((role for role, relations in _ROLES.items() if ":" in relations and relations in own), None):
        raise IcdsError(
            f"The role `{role}` stands for English prepositions ({_ROLES[role]}), but the words are in {language}. "
            "Write the relation, with that language's preposition, as in obl:con."
        )


def read_narrow_table(path: Path, task: str | None, **how: Any) -> Table:
    """`read_table` seeks three columns, so it may part a list of phrases at its spaces, or not at all."""
    table = read_table(path, **how)
    rows = [row.cells for row in table[:ROWS_ABOVE_HEADER].rows]
    is_parted = 2 * sum(len(cells) > 1 for cells in rows) > len(rows) and " " in "".join(chain(*rows[1:]))
    is_list = task == IDIOM or any(re.search(_NARROW_HEADER, " ".join(cells)) for cells in rows)
    if is_parted or not is_list or how.get("delimiter") or table.named or binary_format(path):
        return table
    lines = text_of(path, how.get("encoding")).split("\n")
    marks = (mark for mark in "\t;,|" if 2 * sum(mark in line for line in lines) > len(table))
    how["delimiter"] = next(marks, None if 2 * sum(is_number(cells[-1]) for cells in rows) > len(rows) else "\t")
    return read_table(path, **how)


def find_rating_layout(table: Table, columns: Columns, task: str | None, role: str | None) -> Layout | None:
    """None for a table of pairs. `role` is that of every row."""
    given = columns.model_dump(exclude_none=True)
    chosen = {_ALIASES.get(name, name): column for name, column in given.items()}
    own = {_ALIASES.get(name, name) for name in given.keys() - {"verb", "noun"}}  # phrase sets have those two
    asked = task or (FIT if role else next((each for each in _TEXTS if own & _TEXTS[each].keys()), None))
    usual = (each for each in _TEXTS if chosen.keys() <= {*_OF_A_ROW, "gold"} and _is_named_for(each, table))
    if (task := asked or next(usual, None)) is None:
        return None
    layout = _layout(table, chosen, task, role)
    if task == IDIOM and not asked and _may_be_pairs(layout, chosen):
        return None
    if "gold" not in layout.places:
        raise IcdsError(
            f"{table.path} has no scores to judge a system by. If it has, name them: `columns: {{gold: …}}`. "
            f"To have its rows scored, run `icds corpus {'fit' if task == FIT else 'idioms'} {table.path}`."
        )
    return layout


def _header(table: Table, names: Mapping[str, tuple[str, ...]], given: Iterable[object] = ()) -> int | None:
    """Of the rows above the first score, that with the most names that were given, and then the most usual ones."""
    wanted = {plain_name(each) for each in given if isinstance(each, str)}
    tops = takewhile(lambda row: not any(map(is_number, row.cells[1:])), table[:ROWS_ABOVE_HEADER].rows)
    known = [(len(wanted & {*row.names}), len(roles_named(row, names)), sum(map(bool, row.cells))) for row in tops]
    return known.index(max(known)) if known and (wanted or table.named or max(known)[1]) else None


def _is_named_for(task: str, table: Table) -> bool:
    at = _header(table, names := {**_TEXTS[task], "gold": _GOLD[task], "text_b": _SECOND_TEXT})
    return at is not None and roles_named(table.row(at), names) - {"gold"} == _TEXTS[task].keys()


def _layout(table: Table, chosen: dict[str, Any], task: str, role: str | None = None, *, scored: bool = True) -> Layout:
    texts = {name: patterns for name, patterns in _TEXTS[task].items() if not (role and name == "role")}
    names = texts | ({"gold": _GOLD[task]} | _OF_A_ROW if scored else {})
    if foreign := sorted(chosen.keys() - names.keys()):
        raise IcdsError(f"{table.path}: `columns` cannot have `{foreign[0]}` here. It takes {', '.join(names)}.")
    places = named_places(table, at := _header(table, names, chosen.values()), chosen, names)
    if task == IDIOM and table.widths.max() in (1, 2):
        places.setdefault("phrase", 0 if places.get("gold", 1) else 1)
        places |= {"gold": 1} if at is None and len(places) == 1 and any(map(is_number, table.row(-1).cells)) else {}
    if missing := [name for name in texts if name not in places]:
        how = f", or set `columns: {{{missing[0]}: …}}`" + ", or one `role` for every row" * (missing == ["role"])
        raise IcdsError(f"{table.path} has no column for the {missing[0]}. Call one `{missing[0]}`{how * scored}.")
    layout = Layout.below(table, at, places, first_pair(table, places) if "gold" in places else 0)
    layout.check_own_columns()
    return layout


def _may_be_pairs(layout: Layout, chosen: Mapping[str, Any]) -> bool:
    """As `phrase,paraphrase,score` is, even if one is the group. Only a score that is named for idioms leaves doubt."""
    others = [at for at in layout.unread_texts if not re.search(r"(?i)\b(note|comment|remark)", layout.name_of(at))]
    others = others or [layout.places[role] for role in chosen.keys() & {"subset", "group"}]
    if not (layout.header and layout.places.get("gold") in layout.header.places(_SCALE)):
        return bool(others) or bool(layout.body.column(layout.places["phrase"]).str.contains(r"[\n\t]|\\n").any())
    if len(others) == 1:
        raise IcdsError(
            f"{layout.body.path} may rate phrases, or pair each with its {layout.name_of(others[0])}. "
            "Set `task: idiom`, or name a pair's texts: `columns: {text_a: …, text_b: …}`."
        )
    return False


def is_idiomaticity(layout: Layout) -> bool:
    """Whether the name of the scores says that they are high for idioms."""
    return bool(layout.header and layout.places["gold"] in layout.header.places(f".*({_IDIOMATIC}).*"))


def _cells(table: Table, places: Mapping[str, int]) -> tuple[list[str], list[list[str]]]:
    """The names of the columns of words, and each row's."""
    names = [name for texts in _TEXTS.values() for name in texts if name in places]
    table.check_widths(max(places[name] for name in names) + 1, None)
    rows = [[" ".join(unicodedata.normalize("NFC", row.cells[places[n]]).split()) for n in names] for row in table.rows]
    if all(re.search(_TAG, word) for cells in rows for cell in cells[:2] for word in cell.split()):  # as in `cow-n`
        rows = [[re.sub(_TAG, "", cell) for cell in cells] for cells in rows]
    return names, rows


def item_columns(table: Table, places: Mapping[str, int], role: str | None = None) -> dict[str, list[Any]]:
    """The texts, details and subsets of the rows' items."""
    (names, rows), items = _cells(table, places), list[tuple[str, ...]]()
    for row, cells in zip(table.rows, rows, strict=True):
        try:
            if not all(cells):
                raise IcdsError(f"the {names[cells.index('')]} is missing.")
            name = "" if "phrase" in places else _role_name(role or cells[2])
            details = {"task": FIT, "relations": relations_of(name)} if name else {"task": IDIOM}
            items.append((*(cells[:2] if name else _two_parts(*cells)), json.dumps(details), name))
        except IcdsError as error:
            raise IcdsError(f"{row.where}: {error}") from None
    columns = {name: [item[at] for item in items] for at, name in enumerate(("text_a", "text_b", "details", "subset"))}
    return {name: cells for name, cells in columns.items() if name != "subset" or len(set(cells)) > 1}


def _two_parts(phrase: str) -> tuple[str, str]:
    """A hyphen parts the words only where nothing else does."""
    words = phrase.replace("_", " ").split()
    if len(words := words if len(words) > 1 else re.findall("[^-‐‑–_]+", phrase)) < 2:
        raise IcdsError(f"{excerpt(phrase)} is one word. Part a phrase's words with spaces.")
    return words[0], " ".join(words[1:])


def _unscored(path: Path, task: str, encoding: str | None) -> tuple[Table, Mapping[str, int]]:
    layout = _layout(read_narrow_table(path, task, encoding=encoding), {}, task, scored=False)
    if not layout.body:
        raise IcdsError(f"{path} has no rows below its header.")
    for note in layout.title_notes:
        log.warning("%s: %s.", path, note)
    return layout.body, layout.places


def read_fit_items(path: Path, encoding: str | None = None) -> list[tuple[str, tuple[str, ...], str]]:
    """The distinct heads, relations and dependents of a table. It needs no scores."""
    heads, dependents, details, *_ = item_columns(*_unscored(path, FIT, encoding)).values()
    relations = (tuple(json.loads(each)["relations"]) for each in details)
    return list(dict.fromkeys(zip(heads, relations, dependents, strict=True)))


def read_phrases(path: Path, encoding: str | None = None) -> list[str]:
    """The distinct phrases of a list or a table, as they are written."""
    return list(dict.fromkeys(phrase for (phrase,) in _cells(*_unscored(path, IDIOM, encoding))[1] if phrase))
