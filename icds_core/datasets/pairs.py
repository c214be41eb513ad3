"""Files of rated pairs: a user's own, and the public sets that come as plain tables."""

import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import polars as pl
from pydantic import Field, model_validator

from icds_core.datasets.columns import Columns, Layout, as_number, find_layout, is_number, place_of
from icds_core.datasets.dataset import Dataset, make_items
from icds_core.datasets.role_columns import find_role_layout, has_roles, phrase_columns
from icds_core.datasets.tables import NOT_A_VALUE, Row, read_table
from icds_core.errors import IcdsError, counted, excerpt
from icds_core.settings import Settings
from icds_core.textfiles import read_lines

LONGEST_TEXT = 100_000
_TAGGED_WORD = re.compile(r"(\S+)-([nvjar])")
_ML2010_WORDS = ("s1lemma1", "s1lemma2", "s2lemma1", "s2lemma2")
_ML2010_ROLES = {
    "verbobjects": ("object", "verb"),
    "adjectivenouns": ("adjective", "noun"),
    "compoundnouns": ("modifier", "noun"),
}
_SUMMARY_ROW = re.compile(r"(?i)(grand )?(total|sum|mean|average)s?:?")


class PairOptions(Settings):
    columns: Columns = Columns()
    only: dict[str, str] = Field(default_factory=dict)  # keep the rows that have these values
    gold_file: str | None = None  # scores in a file of their own, a line for each pair, as in SemEval
    encoding: str | None = None
    delimiter: str | None = Field(None, min_length=1, max_length=1)
    quoted: bool | None = None
    sheet: str | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.gold_file and (others := sorted(self.model_fields_set - {"gold_file", "encoding"})):
            raise ValueError(
                f"with `gold_file`, each line starts with two texts and a tab between, so `{others[0]}` has no use."
            )
        return self


def read_pairs(path: Path, options: PairOptions, gold_file: Path | None = None) -> Dataset:
    if gold_file:
        layout = _with_gold_file(path, gold_file, options.encoding)
    else:
        table = read_table(
            path, encoding=options.encoding, delimiter=options.delimiter, quoted=options.quoted, sheet=options.sheet
        )
        layout = find_role_layout(path, table, options.columns) or find_layout(path, table, options.columns)
    return _dataset(path, layout, options.only, gold_file or path)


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
        own = _ML2010_ROLES[row.cells[places[1]]]
        cells = dict(
            zip((*names[:3], *own, *(f"{role}_b" for role in own)), (row.cells[at] for at in places), strict=True)
        )
        spread.append(Row(row.line, [cells.get(name, "") for name in names]))
    return _dataset(path, Layout({name: at for at, name in enumerate(names)}, None, spread, [], None), {}, path)


def _dataset(path: Path, layout: Layout, only: dict[str, str], gold_file: Path) -> Dataset:
    notes = _layout_notes(layout)
    for row in layout.rows:
        _check_row(path, row, layout)
    wanted = {place_of(column, layout.header, path): value for column, value in only.items()}
    numbered = [
        (number, row)
        for number, row in enumerate(layout.rows)
        if all(row.cells[place : place + 1] == [value] for place, value in wanted.items())
    ]
    scored = [(number, row) for number, row in numbered if row.cells[layout.places["gold"]]]
    if unscored := len(numbered) - len(scored):
        notes.append(f"{unscored:,} of {len(numbered):,} rows have no score and are left out")
    rows = [row for _, row in scored]

    def column(role: str) -> list[str] | None:
        place = layout.places.get(role)
        return None if place is None else [unicodedata.normalize("NFC", row.cells[place]) for row in rows]

    def optional(role: str) -> list[str | None] | None:
        cells = column(role)
        return None if cells is None else [cell or None for cell in cells]

    texts, trees = {role: column(role) or [] for role in sorted(layout.text_roles)}, None
    if has_roles(layout):
        texts, trees = phrase_columns(path, [row.line for row in rows], texts)
    else:
        if blank := [row.line for row, *pair in zip(rows, *texts.values(), strict=True) if not all(pair)]:
            notes.append(f"there is an empty text in {counted(len(blank), 'pair')}, first on line {blank[0]}")
        texts = _without_tags(texts)
    items = make_items(
        str(path),
        item_id=[number for number, _ in scored],
        source_id=optional("id"),
        subset=optional("subset"),
        group=optional("group"),
        gold=_scores(gold_file, rows, layout.places["gold"]),
        **texts,
    )
    if raters := column("rater"):
        if not all(raters):
            raise IcdsError(f"{path}, line {rows[raters.index('')].line}: the rater is missing.")
        items = _pair_means(str(path), items, raters)
    elif repeats := items.height - items.select("text_a", "text_b", "subset", "details").n_unique():
        advice = "If a column names the raters, say so with `columns: {rater: NAME}`"
        if has_roles(layout):
            notes.append(f"pairs stand again in {counted(repeats, 'row')}, so each pair's mean is taken. {advice}")
            items = _pair_means(str(path), items, [None] * items.height)
        elif 3 * repeats >= items.height:
            notes.append(f"pairs stand again in {counted(repeats, 'row')}, and each row is scored by itself. {advice}")
    loosely = pl.col("text_a", "text_b").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\W", "")
    if items["ratings"].count() and (split := items.height - items.select(loosely, "subset", "details").n_unique()):
        notes.append(f"only case, spaces or punctuation set {counted(split, 'pair')} apart from another")
    return Dataset(items, trees, unscored=unscored, notes=notes)


def _with_gold_file(path: Path, gold_file: Path, encoding: str | None) -> Layout:
    pairs, scores = read_lines(path, encoding), read_lines(gold_file, encoding)
    while pairs and not pairs[-1].strip():
        pairs.pop()
    while len(scores) > len(pairs) and not scores[-1].strip():
        scores.pop()
    if len(pairs) != len(scores):
        raise IcdsError(f"{path} has {len(pairs):,} lines, but its gold file {gold_file} has {len(scores):,}.")
    rows = [
        Row(line, [score.strip(), *(text.strip() for text in pair.split("\t"))])
        for line, (pair, score) in enumerate(zip(pairs, scores, strict=True), 1)
    ]
    if rows and all(is_number(row.cells[1]) for row in rows):
        raise IcdsError(f"{path} has a number where each line's first text should be.")
    return Layout({"gold": 0, "text_a": 1, "text_b": 2}, None, rows, [], None)


def _layout_notes(layout: Layout) -> list[str]:
    titles = [row for row in layout.above if not row.cells[0].startswith("#")]
    notes = [f"line {row.line} was taken as a title: {excerpt(' '.join(row.cells).strip())}" for row in titles]
    if layout.header and layout.guessed:
        names = ", ".join(f"'{layout.header.cells[layout.places[role]]}'" for role in ("text_a", "text_b", "gold"))
        notes.append(f"{names} on line {layout.header.line} were taken as the names of the two texts and the score")
    return notes


def _check_row(path: Path, row: Row, layout: Layout) -> None:
    where, needed = f"{path}, line {row.line}", max(layout.places.values()) + 1
    if len(row.cells) < needed:
        raise IcdsError(f"{where} has too few fields for two texts and a score: {excerpt(' | '.join(row.cells))}.")
    if layout.width is not None and any(row.cells[layout.width :]):
        raise IcdsError(
            f"{where} has {len(row.cells)} fields, where {layout.width} are expected. "
            "Put a text or number that holds the delimiter in quotation marks."
        )
    texts = [row.cells[layout.places[role]] for role in layout.text_roles]
    if any(NOT_A_VALUE in row.cells[place] for place in layout.places.values()):
        raise IcdsError(f"{where} has a list, an object or a broken character where a text or number should be.")
    if not all(texts) and (not any(texts) or (not has_roles(layout) and any(map(_SUMMARY_ROW.fullmatch, row.cells)))):
        raise IcdsError(f"{where} is not a pair of texts: {excerpt(' | '.join(row.cells))}. Remove it.")
    if max(map(len, texts)) > LONGEST_TEXT:
        raise IcdsError(f"{where} has a text of {max(map(len, texts)):,} characters; the limit is {LONGEST_TEXT:,}.")


def _scores(path: Path, rows: list[Row], place: int) -> list[float]:
    for row in rows:
        if not (is_number(row.cells[place]) and math.isfinite(as_number(row.cells[place]))):
            raise IcdsError(f"{path}, line {row.line}: the score {excerpt(row.cells[place])} is not a number.")
    with_comma = [row for row in rows if "," in row.cells[place]]
    others = [row.cells[place] for row in rows if "," not in row.cells[place]]
    like_thousands = all(re.fullmatch(r".*[1-9][0-9]*,[0-9]{3}", row.cells[place]) for row in with_comma)
    if with_comma and any("." in cell or (like_thousands and len(cell) == 3) for cell in others):
        row = with_comma[0]
        raise IcdsError(
            f"{path}, line {row.line}: the comma in the score '{row.cells[place]}' may mark decimals or thousands. "
            "Write every score with a decimal point and no other mark."
        )
    return [as_number(row.cells[place]) for row in rows]


def _without_tags(texts: dict[str, list[str]]) -> dict[str, Any]:
    """Moves part-of-speech tags, as in MEN's `sun-n`, into `details`, if every word has one."""
    if not all(_TAGGED_WORD.fullmatch(word) for side in texts.values() for word in side):
        return texts
    details = [f'{{"pos_a": "{a[-1]}", "pos_b": "{b[-1]}"}}' for a, b in zip(*texts.values(), strict=True)]
    return {**{name: [word[:-2] for word in side] for name, side in texts.items()}, "details": details}


def _pair_means(where: str, rows: pl.DataFrame, raters: Sequence[str | None]) -> pl.DataFrame:
    means = (
        rows.with_columns(rater=pl.Series(raters, dtype=pl.String))
        .group_by("text_a", "text_b", "subset", "details", maintain_order=True)
        .agg(pl.col("item_id", "group", "word_a", "word_b").first(), ratings=pl.col("gold"), raters=pl.col("rater"))
    )
    gold = [math.fsum(ratings) / len(ratings) for ratings in means["ratings"].to_list()]
    return make_items(where, gold=gold, **means.to_dict())
