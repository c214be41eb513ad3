"""A user's file of pairs."""

import json
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import polars as pl
from pydantic import Field, model_validator

from icds_core.base.arrays import Mask
from icds_core.base.errors import IcdsError, counted, excerpt
from icds_core.base.files import LONGEST_TEXT, split_lines
from icds_core.base.settings import Settings
from icds_core.base.tables import NOT_A_VALUE, FileRow, Rows, Table, read_table, text_of
from icds_core.datasets.columns import Columns, Layout, as_number, find_layout, is_number, place_of
from icds_core.datasets.dataset import Dataset, make_items
from icds_core.datasets.questions import AnswerForm, find_question_layout, read_questions
from icds_core.datasets.role_columns import find_role_layout, has_roles, phrase_columns, split_at_signs
from icds_core.syntax.phrases import NOUN_OF


def _pair(*, unordered: bool) -> pl.Expr:
    """What makes two rows one pair. A word's part of speech belongs to its side, and a phrase's roles to its text."""
    if not unordered:
        return pl.struct("text_a", "text_b", "subset", "details")
    tag = pl.col("details").str.json_path_match
    sides = [pl.concat_str(f"text_{side}", tag(f"$.pos_{side}"), separator="\0", ignore_nulls=True) for side in "ab"]
    return pl.struct("subset", one=pl.min_horizontal(sides), other=pl.max_horizontal(sides))


def merged_repeats(
    where: str,
    items: pl.DataFrame,
    raters: Sequence[str] | None,
    notes: list[str],
    *,
    are_phrases: bool,
    ordered: bool | None,
) -> pl.DataFrame:
    """One row for each pair, with its mean, unless repeats may be items of their own. Adds to `notes`.

    `ordered` is None where the user has not said whether order matters.
    """
    unordered = ordered is False
    repeats = items.height - items.select(_pair(unordered=unordered)).n_unique()
    again = f"pairs stand again in {counted(repeats, 'row')}"
    advice = "If a column names the raters, say so with `columns: {rater: NAME}`"
    if not raters and not (repeats and (are_phrases or unordered)):
        notes += [f"{again}, and each row is scored by itself. {advice}"] if 3 * repeats >= items.height else []
        return items
    notes += [] if raters else [f"{again}, so each pair's mean is taken. {advice}"]
    means = (
        items.with_columns(rater=pl.Series(raters or [None] * items.height, dtype=pl.String))
        .group_by(_pair(unordered=unordered).alias("pair"), maintain_order=True)
        .agg(pl.exclude("gold", "rater", "ratings", "raters", "source_id").first(), ratings="gold", raters="rater")
    )
    gold = [math.fsum(ratings) / len(ratings) for ratings in means["ratings"].to_list()]
    items = make_items(where, gold=gold, **means.drop("pair").to_dict())
    loosely = pl.col("text_a", "text_b").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\W", "")
    if split := items.height - items.select(loosely, "subset", "details").n_unique():
        notes.append(f"only case, spaces or punctuation set {counted(split, 'pair')} apart from another")
    if not ordered and (turned := items.height - items.select(_pair(unordered=True)).n_unique()):
        notes.append(
            f"both orders were rated for {counted(turned, 'pair')}, and each order has its own mean. "
            "If order does not matter, `unordered: true` makes them one"
        )
    return items


_TAGGED_WORD = re.compile(r"(\S+)-([nvjar])")
_ML2010_WORDS = ("s1lemma1", "s1lemma2", "s2lemma1", "s2lemma2")
_ML2010_ROLES = {
    "verbobjects": ("object", "verb"),
    "adjectivenouns": ("adjective", "noun"),
    "compoundnouns": ("modifier", "noun"),
}
_CODES_FOR_NONE = {-1, -9, -99, -100, -999, -9999, 9, 99, 999, 9999}
_SUMMARY_ROW = re.compile(r"(?i)(grand )?(total|sum|mean|average)s?:?")


class PairOptions(Settings):
    columns: Columns = Columns()
    only: dict[str, str] = Field(default_factory=dict)  # keep the rows that have these values
    gold_file: str | None = None  # scores in a file of their in_order, a line for each pair, as in SemEval
    encoding: str | None = None
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    quoted: bool | None = None
    sheet: str | None = None
    unlabelled: float | str | None = None  # a score that stands for none
    adjectives: Literal["keep", "drop"] = "keep"  # of a phrase's subject and object
    unordered: bool = False  # (a, b) and (b, a) are one pair
    ordered: bool = False  # a score says how a stands to b, and not b to a
    task: Literal["choice", "direction"] | None = None  # of a file with no scores
    answers: AnswerForm | None = None  # how a choice's answers name their candidates
    header: bool | None = None  # whether a file of questions starts with names, where they are not the usual ones

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.gold_file and (
            others := sorted(self.model_fields_set - {"gold_file", "encoding", "unlabelled", "unordered", "ordered"})
        ):
            raise ValueError(
                f"with `gold_file`, each line starts with two texts and a tab between, so `{others[0]}` has no use."
            )
        if self.unordered and (self.ordered or self.task):
            raise ValueError(f"`unordered` does not go with `{'ordered' if self.ordered else 'task'}`.")
        return self


def read_pairs(path: Path, options: PairOptions, gold_file: Path | None = None) -> Dataset:
    if gold_file:
        return rated_pairs(path, with_gold_file(path, gold_file, options.encoding), options, gold_file)
    table = read_table(
        path, encoding=options.encoding, delimiter=options.delimiter, quoted=options.quoted, sheet=options.sheet
    )
    if found := find_question_layout(path, table, options.columns, options.task, options.header):
        if idle := sorted(options.model_fields_set & {"unlabelled", "adjectives", "unordered", "ordered"}):
            raise IcdsError(f"{path} holds questions and no scores, so `{idle[0]}` has no use.")
        rows = found.layout.rows[found.layout.rows_with(options.only, path)]
        return read_questions(path, found, rows, options.answers)
    if idle := sorted(options.model_fields_set & {"answers", "header"}):
        raise IcdsError(f"{path} holds rated pairs and no questions, so `{idle[0]}` has no use.")
    layout = _layout(path, table, options.columns)
    dataset = rated_pairs(path, layout, options, path)
    return replace(dataset, has_other_texts=_has_other_texts(path, table, options.columns, layout))


def _layout(path: Path, table: Table, columns: Columns) -> Layout:
    return find_role_layout(path, table, columns) or find_layout(path, table, columns)


def _has_other_texts(path: Path, table: Table, columns: Columns, layout: Layout) -> bool:
    """Than the file gives where none are named; or, where they must be named, than its first columns of words."""
    chosen = {layout.places[role] for role in layout.text_roles}
    if not layout.unread_words:
        return False
    try:
        usual = _layout(path, table, Columns(**columns.model_dump(exclude=set(layout.text_roles))))
    except IcdsError:
        return layout.unread_words[0] < max(chosen)
    return chosen != {usual.places[role] for role in usual.text_roles}


def read_ml2010(path: Path) -> Dataset:
    """Mitchell and Lapata's 2010 file, where a column gives each row's roles."""
    header, *rows = read_table(path, encoding=None, delimiter=" ", quoted=None, sheet=None).rows
    roles = ("verb", "object", "adjective", "modifier", "noun")
    names = ("rater", "subset", "gold", *roles, *(f"{role}_b" for role in roles))
    places = [place_of(name, header, path) for name in ("participant", "type", "rating", *_ML2010_WORDS)]
    spread = []
    for row in rows:
        if len(row.cells) != len(header.cells) or row.cells[places[1]] not in _ML2010_ROLES:
            raise IcdsError(f"{path}, line {row.line} is not a rating of {', '.join(_ML2010_ROLES)}.")
        in_order = _ML2010_ROLES[row.cells[places[1]]]
        cells = dict(
            zip(
                (*names[:3], *in_order, *(f"{role}_b" for role in in_order)),
                (row.cells[at] for at in places),
                strict=True,
            )
        )
        spread.append(FileRow(row.line, [cells.get(name, "") for name in names]))
    return rated_pairs(
        path, Layout({name: at for at, name in enumerate(names)}, None, Rows.of(spread), [], None), PairOptions(), path
    )


def rated_pairs(path: Path, layout: Layout, options: PairOptions, gold_file: Path) -> Dataset:
    notes = layout.title_notes
    _check_rows(path, layout)
    numbers = layout.rows_with(options.only, path)
    written = layout.rows[numbers].column(layout.places["gold"])
    is_unlabelled = written.is_in(_spellings(options.unlabelled, written))
    if options.unlabelled is not None and not is_unlabelled.any():
        notes.append("no score is the one that `unlabelled` names")
    scored = numbers[((written != "") & ~is_unlabelled).to_numpy()]
    if unscored := len(numbers) - len(scored):
        notes.append(f"{unscored:,} of {len(numbers):,} rows have no score and are left out")
    rows = layout.rows[scored]
    columns = {role: _composed(rows.column(place)) for role, place in layout.places.items() if role != "gold"}
    optional = {role: columns[role].replace("", None) for role in ("id", "subset", "group") if role in columns}
    sides, trees = {role: columns[role] for role in sorted(layout.text_roles)}, None
    texts: dict[str, Any]
    if by_role := sides if has_roles(layout) else split_at_signs(path, rows.lines, sides):
        dropped = NOUN_OF if options.adjectives == "drop" else {}
        kept = {role: words for role, words in by_role.items() if role.removesuffix("_b") not in dropped}
        texts, trees = phrase_columns(path, rows.lines, kept)
    else:
        if len(blank := rows.lines[((sides["text_a"] == "") | (sides["text_b"] == "")).to_numpy()]):
            notes.append(f"there is an empty text in {counted(len(blank), 'pair')}, first on line {blank[0]}")
        texts = _without_tags(sides)
    items = make_items(
        str(path),
        item_id=scored,
        source_id=optional.get("id"),
        subset=optional.get("subset"),
        group=optional.get("group"),
        gold=_scores(gold_file, rows, layout.places["gold"]),
        **texts,
    )
    if (raters := columns["rater"].to_list() if "rater" in columns else None) and not all(raters):
        raise IcdsError(f"{path}, line {rows.lines[raters.index('')]}: the rater is missing.")
    notes += [] if options.unlabelled is not None else _label_notes(items["gold"])
    order = options.ordered if options.ordered or options.unordered else None
    items = merged_repeats(str(path), items, raters, notes, are_phrases=bool(by_role), ordered=order)
    chose = layout.guessed or layout.unread_words or (by_role and not has_roles(layout))
    reading = _reading(layout, items) if chose else None
    return Dataset(items, trees, unscored, notes, reading=reading)


def _spellings(unlabelled: float | str | None, written: pl.Series) -> list[str]:
    cells = filter(None, () if unlabelled is None else written.unique())
    return [cell for cell in cells if unlabelled in (cell, as_number(cell) if is_number(cell) else cell)]


def _composed(cells: pl.Series) -> pl.Series:
    """In Unicode's form NFC, as this Python knows it."""
    others = (cells.str.len_bytes() > cells.str.len_chars()).arg_true()
    normal = [unicodedata.normalize("NFC", cell) for cell in cells[others]]
    return cells.scatter(others, normal) if normal else cells


def _label_notes(gold: pl.Series) -> list[str]:
    """On a score that stands apart from the others, as a code for a missing one does."""
    values = set(gold.unique(maintain_order=True))
    for code in (value for value in values if value in _CODES_FOR_NONE or (value < 0 and values == {value, 0, 1})):
        others, count = values - {code}, counted(int((gold == code).sum()), "pair")
        if code == -1 and others == {1}:
            return ["its labels are −1 and 1, and are scored as ratings. For a ROC-AUC, write 0 for −1"]
        if others and min(others) >= 0 and (code < 0 or code > 8 * max(others)):
            outcome = ", and gives a ROC-AUC" if others == {0, 1} else ""
            return [
                f"the score {code:g} of {count} may mean unlabelled. `unlabelled: {code:g}` leaves them out{outcome}"
            ]
    return []


def _reading(layout: Layout, items: pl.DataFrame) -> str:
    """The columns, the first pair and the count."""
    a, b, gold, details = items.select("text_a", "text_b", "gold", "details").row(0)
    parts = f" ({', '.join(in_order)})" if (in_order := json.loads(details or "{}").get("roles_a")) else ""
    first = f"{excerpt(a)}{parts} against {excerpt(b)}, scored {gold:g}"
    return f"{layout.reading}. The first of {counted(items.height, 'pair')} is {first}"


def with_gold_file(path: Path, gold_file: Path, encoding: str | None = None, scored: int | None = None) -> Layout:
    """Where only the first lines are `scored`, the gold file ends with them."""
    pairs, scores = (split_lines(text_of(file, encoding)) for file in (path, gold_file))
    while pairs and not pairs[-1].strip():
        pairs.pop()
    while len(scores) > len(pairs) and not scores[-1].strip():
        scores.pop()
    scores += [""] * (len(pairs) - scored if len(scores) == scored else 0)
    if len(pairs) != len(scores):
        raise IcdsError(f"{path} has {len(pairs):,} lines, but its gold file {gold_file} has {len(scores):,}.")
    rows = [
        FileRow(line, [score.strip(), *(text.strip() for text in pair.split("\t"))])
        for line, (pair, score) in enumerate(zip(pairs, scores, strict=True), 1)
    ]
    if rows and all(is_number(row.cells[1]) for row in rows):
        raise IcdsError(f"{path} has a number where each line's first text should be.")
    return Layout({"gold": 0, "text_a": 1, "text_b": 2}, None, Rows.of(rows), [], None)


def _check_rows(path: Path, layout: Layout) -> None:
    used, of_texts = list(layout.places.values()), [layout.places[role] for role in layout.text_roles]
    needed, are_phrases = max(used) + 1, has_roles(layout)
    for row in layout.rows[_are_doubtful(layout, needed)]:
        line, cells = row.line, row.cells
        if len(cells) < needed:
            raise IcdsError(
                f"{path}, line {line} has too few fields for two texts and a score: {excerpt(' | '.join(cells))}."
            )
        if layout.width is not None and any(cells[layout.width :]):
            raise IcdsError(
                f"{path}, line {line} has {len(cells)} fields, where {layout.width} are expected. "
                "Put a text or number that holds the delimiter in quotation marks."
            )
        texts = [cells[place] for place in of_texts]
        if any(NOT_A_VALUE in cells[place] for place in used):
            raise IcdsError(
                f"{path}, line {line} has a list, an object or a broken character where a text or number should be."
            )
        if not all(texts) and (not any(texts) or (not are_phrases and any(map(_SUMMARY_ROW.fullmatch, cells)))):
            raise IcdsError(f"{path}, line {line} is not a pair of texts: {excerpt(' | '.join(cells))}. Remove it.")
        if (longest := max(map(len, texts))) > LONGEST_TEXT:
            raise IcdsError(f"{path}, line {line} has a text of {longest:,} characters; the limit is {LONGEST_TEXT:,}.")


def _are_doubtful(layout: Layout, needed: int) -> Mask:
    """A quick look at whole columns, which passes no row that `_check_rows` would refuse."""
    rows = layout.rows
    found = (rows.widths < needed) | (layout.width is not None and rows.are_filled(layout.width))
    for role, place in layout.places.items():
        cells = rows.column(place).fill_null("")
        found |= cells.str.contains(NOT_A_VALUE, literal=True).to_numpy()
        if role in layout.text_roles:
            found |= ~cells.str.len_bytes().is_between(1, LONGEST_TEXT).to_numpy()
    return found


def _scores(path: Path, rows: Rows, place: int) -> pl.Series:
    written = rows.column(place)
    numbers = {cell: as_number(cell) if is_number(cell) else math.nan for cell in written.unique(maintain_order=True)}

    def line_of(cell: str) -> str:
        return f"{path}, line {rows.lines[(written == cell).arg_true()[0]]}"

    for cell, number in numbers.items():
        if not math.isfinite(number):
            raise IcdsError(f"{line_of(cell)}: the score {excerpt(cell)} is not a number.")
    with_comma, others = [cell for cell in numbers if "," in cell], [cell for cell in numbers if "," not in cell]
    like_thousands = all(re.fullmatch(r".*[1-9][0-9]*,[0-9]{3}", cell) for cell in with_comma)
    if with_comma and any("." in cell or (like_thousands and len(cell) == 3) for cell in others):
        raise IcdsError(
            f"{line_of(with_comma[0])}: the comma in the score '{with_comma[0]}' may mark decimals or thousands. "
            "Write every score with a decimal point and no other mark."
        )
    return written.replace_strict(numbers, return_dtype=pl.Float64)


def _without_tags(texts: dict[str, pl.Series]) -> dict[str, Any]:
    """Moves part-of-speech tags, as in MEN's `sun-n`, into `details`, if every word has one."""
    if not all(_TAGGED_WORD.fullmatch(word) for side in texts.values() for word in side):
        return texts
    details = [f'{{"pos_a": "{a[-1]}", "pos_b": "{b[-1]}"}}' for a, b in zip(*texts.values(), strict=True)]
    return {**{name: [word[:-2] for word in side] for name, side in texts.items()}, "details": details}
