"""A user's file of rated pairs: of whole texts, or of phrases that are given word by word."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import polars as pl
from pydantic import Field, model_validator

from icds_core.base.errors import IcdsError, excerpt, plural
from icds_core.base.files import LONGEST_TEXT, split_lines
from icds_core.base.settings import Settings
from icds_core.base.tables import NOT_A_VALUE, Line, Table, in_nfc, text_of
from icds_core.datasets.columns import Columns, Layout, as_numbers, find_layout, is_number, texts_in_cells
from icds_core.datasets.dataset import Dataset, make_items
from icds_core.datasets.questions import AnswerForm, find_question_layout, read_questions
from icds_core.datasets.ratings import find_rating_layout, is_idiomaticity, item_columns, read_narrow_table
from icds_core.syntax.phrases import NOUN_OF, ROLES, Phrase, phrase_table
from icds_core.syntax.texts import FIT, IDIOM

_TAGGED_WORD = re.compile(r"(\S+)-([nvjar])")
_CODES_FOR_NONE = {-1, -9, -99, -100, -999, -9999, 99, 999, 9999}
_SUMMARY_ROW = re.compile(r"(?i)(grand )?(total|sum|mean|average)s?:?")
_WORDS = r"[^\s@.]+(?: [^\s@.]+){0,2}"
_JOINED_WORDS = rf"^{_WORDS}(?:(?:@{_WORDS})+|(?: @ {_WORDS}){{2,}})$"
_TURNED = "a high {} is taken to mean an idiom, so the scale is turned round. If it does not, set `high: literal`"
_JOINED_ROLES = {2: ("subject", "verb"), 3: ("subject", "verb", "object"), 5: ROLES[:5]}


class PairOptions(Settings):
    columns: Columns = Columns()
    only: dict[str, str] = Field(default_factory=dict)  # keep the rows that have these values
    gold_file: str | None = None  # scores in a file of their own, a line for each pair, as in SemEval
    encoding: str | None = None
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    quoted: bool | None = None
    sheet: str | None = None
    unlabelled: float | str | None = None  # a score that stands for none
    adjectives: Literal["keep", "drop"] = "keep"  # of a phrase's subject and object
    unordered: bool | None = None  # (a, b) and (b, a) are one pair. By default they are where ratings are averaged
    ordered: bool = False  # a score says how a stands to b, and not b to a
    task: Literal["choice", "direction", "fit", "idiom"] | None = None  # where its header does not tell
    role: str | None = None  # of every row of thematic fit
    high: Literal["literal", "idiomatic"] | None = None  # what a high score says of a phrase
    answers: AnswerForm | None = None  # how a choice's answers name their candidates
    header: bool | None = None  # whether a file of questions starts with names, where they are not the usual ones

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        others = self.model_fields_set - {"gold_file", "encoding", "unlabelled", "unordered", "ordered"}
        if self.gold_file and others:
            layout = "each line starts with two texts and a tab between"
            raise ValueError(f"with `gold_file`, {layout}, so `{min(others)}` has no use.")
        if self.unordered and (self.ordered or self.task):
            raise ValueError(f"`unordered` does not go with `{'ordered' if self.ordered else 'task'}`.")
        if self.role and self.task not in (None, FIT):
            raise ValueError(f"`role` does not go with `task: {self.task}`.")
        return self


def read_pairs(path: Path, options: PairOptions, gold_file: Path | None = None) -> Dataset:
    """Rated pairs, or questions if the file or the options say so."""
    if gold_file:
        table = Table.of(path, lines_with_gold(path, gold_file, options.encoding))
        return rated_pairs(Layout({"gold": 0, "text_a": 1, "text_b": 2}, table), options, gold_file)
    how = options.model_dump(include={"encoding", "delimiter", "quoted", "sheet"})
    table, is_rating = read_narrow_table(path, options.task, **how), options.task in (FIT, IDIOM) or options.role
    if not is_rating and (layout := find_question_layout(table, options.columns, options.task, options.header)):
        if idle := sorted(options.model_fields_set & {"unlabelled", "adjectives", "unordered", "ordered", "high"}):
            raise IcdsError(f"{path} holds questions and no scores, so `{idle[0]}` has no use.")
        return read_questions(layout, options.only, options.answers)
    if layout := find_rating_layout(table, options.columns, options.task, options.role):
        unused = {"answers", "header", "adjectives", "unordered", *["high"] * ("head" in layout.places)}
        if idle := sorted(options.model_fields_set & unused):
            raise IcdsError(f"{path} rates thematic fit or idioms, where `{idle[0]}` has no use.")
        return replace(rated_pairs(layout, options), has_other_texts=bool(layout.unread_words))
    if idle := sorted(options.model_fields_set & {"answers", "header", "high"}):
        raise IcdsError(f"{path} holds rated pairs and no questions or idioms, so `{idle[0]}` has no use.")
    layout = find_layout(table, options.columns)
    return replace(rated_pairs(layout, options), has_other_texts=_has_other_texts(table, options.columns, layout))


def _has_other_texts(table: Table, columns: Columns, layout: Layout) -> bool:
    """Than the file gives where none are named; or, where they must be named, than its first columns of words."""
    chosen = {layout.places[role] for role in layout.text_roles}
    if not layout.unread_words:
        return False
    try:
        usual = find_layout(table, Columns(**columns.model_dump(exclude=set(layout.text_roles))))
    except IcdsError:
        return layout.unread_words[0] < max(chosen)
    return chosen != {usual.places[role] for role in usual.text_roles}


def lines_with_gold(path: Path, gold_file: Path, encoding: str | None = None, scored: int | None = None) -> list[Line]:
    """Each has its score, and then its texts. Where only the first lines are `scored`, the gold file ends with them."""
    pairs, scores = (split_lines(text_of(file, encoding)) for file in (path, gold_file))
    while pairs and not pairs[-1].strip():
        pairs.pop()
    while len(scores) > len(pairs) and not scores[-1].strip():
        scores.pop()
    scores += [""] * (len(pairs) - scored if len(scores) == scored else 0)
    if len(pairs) != len(scores):
        raise IcdsError(f"{path} has {len(pairs):,} lines, but its gold file {gold_file} has {len(scores):,}.")
    rows = [[*map(str.strip, (score, *pair.split("\t")))] for pair, score in zip(pairs, scores, strict=True)]
    if rows and all(is_number(cells[1]) for cells in rows):
        raise IcdsError(f"{path} has a number where each line's first text should be.")
    return list(enumerate(rows, 1))


def rated_pairs(layout: Layout, options: PairOptions, gold_file: Path | None = None) -> Dataset:
    """Checks every row, keeps those that have a score, and merges the ratings of one pair."""
    _check_rows(layout)
    notes, where = layout.title_notes, str(layout.body.path)
    numbers = layout.rows_with(options.only)
    written, code = layout.body[numbers].column(layout.places["gold"]), options.unlabelled
    is_unlabelled = (as_numbers(written) if isinstance(code, float) else written).eq_missing(code)
    if code is not None and not is_unlabelled.any():
        notes.append("no score is the one that `unlabelled` names")
    scored = numbers.filter((written != "") & ~is_unlabelled)
    if unscored := len(numbers) - len(scored):
        notes.append(f"{unscored:,} of {len(numbers):,} rows have no score and are left out")
    table = layout.body[scored]
    columns = {role: in_nfc(table.column(place)) for role, place in layout.places.items() if role != "gold"}
    sides, trees = {role: columns[role] for role in sorted(layout.text_roles)}, None
    if layout.has_both_in_a_cell:
        sides = _from_one_cell(table, sides["text_a"])
    are_pairs = not layout.places.keys() & {"head", "phrase"}
    by_role = sides if layout.has_phrases else _split_at_signs(table, sides) if are_pairs else None
    if not are_pairs:
        texts: dict[str, Any] = item_columns(table, layout.places, options.role)
        options = options.model_copy(update={"ordered": True})
    elif by_role:
        dropped = NOUN_OF if options.adjectives == "drop" else {}
        kept = {role: words for role, words in by_role.items() if role.removesuffix("_b") not in dropped}
        texts, trees = _phrase_columns(table, kept, notes)
    else:
        if row := table.first(is_blank := (sides["text_a"] == "") | (sides["text_b"] == "")):
            notes.append(f"there is an empty text in {plural(int(is_blank.sum()), 'pair')}, first on {row.place}")
        texts = _without_tags(sides)
    optional = {"source_id": "id", "subset": "subset", "group": "group"}
    texts |= {name: columns[role].replace("", None) for name, role in optional.items() if role in columns}
    gold = _scores(replace(table, path=gold_file or table.path), layout.places["gold"])
    if (values := set(gold.unique())) == {-1, 1}:  # two classes
        gold = gold.clip(0)
    if "phrase" in columns and (options.high == "idiomatic" if options.high else is_idiomaticity(layout)):
        gold = pl.select(pl.lit(gold).min() + pl.lit(gold).max() - gold).to_series()
        if not options.high:
            notes.append(_TURNED.format(layout.name_of(layout.places["gold"])))
    elif "phrase" in columns and not options.high:
        notes.append("a high score is taken to mean a literal phrase. If it means an idiom, set `high: idiomatic`")
    items = make_items(where, item_id=scored, gold=gold, **texts)
    if "rater" in columns and (row := table.first(columns["rater"] == "")):
        raise IcdsError(f"{row.where}: the rater is missing.")
    if options.unordered is None and not options.ordered and "rater" in columns:
        _require_no_order(where, items, columns["rater"])
    items = _merge_repeats(where, items, columns.get("rater"), options, notes, bool(by_role))
    had_choice = layout.guessed or layout.unread_words or (by_role and not layout.has_phrases)
    reading, odd_score = _reading(layout, items) if had_choice else None, _odd_score(values) if code is None else None
    return Dataset(items, trees, unscored=unscored, notes=notes, reading=reading, odd_score=odd_score)


def _check_rows(layout: Layout) -> None:
    table, places = layout.body, layout.places
    table.check_widths(max(places.values()) + 1, layout.width)
    cells = pl.DataFrame({role: table.column(place) for role, place in places.items()})
    if row := table.first(cells.select(pl.any_horizontal(pl.all().str.contains(NOT_A_VALUE))).to_series()):
        raise IcdsError(f"{row.where} has a list, an object or a broken character where a text or number should be.")
    lengths = cells.select(pl.col(layout.text_roles).str.len_chars())
    for row in table[(lengths.min_horizontal() == 0).arg_true()].rows:
        is_summary = not layout.has_phrases and any(map(_SUMMARY_ROW.fullmatch, row.cells))
        if is_summary or not any(row.cells[places[role]] for role in layout.text_roles):
            raise IcdsError(f"{row.where} is not a pair of texts: {row.excerpt}. Remove it.")
    if row := table.first(lengths.max_horizontal() > LONGEST_TEXT):
        longest = max(len(row.cells[places[role]]) for role in layout.text_roles)
        raise IcdsError(f"{row.where} has a text of {longest:,} characters; the limit is {LONGEST_TEXT:,}.")


def _scores(table: Table, place: int) -> pl.Series:
    scores = as_numbers(written := table.column(place))
    if row := table.first(~scores.is_finite().fill_null(False)):
        score = excerpt(row.cells[place])
        raise IcdsError(f"{row.where}: the score {score} is not a number. If it means none, set `unlabelled: {score}`.")
    if row := table.first(has_comma := written.str.contains(",")):
        like_thousands = written.filter(has_comma).str.contains(r"[1-9][0-9]*,[0-9]{3}$").all()
        if written.filter(~has_comma).str.contains(r"\.|^...$" if like_thousands else r"\.").any():
            raise IcdsError(
                f"{row.where}: the comma in the score '{row.cells[place]}' may mark decimals or thousands. "
                "Write every score with a decimal point and no other mark."
            )
    return scores


def _odd_score(values: set[float]) -> float | None:
    """One that stands apart from the others, as a code for a missing score does."""
    if {0, 1} < values and len(values) == 3 and ((third := min(values - {0, 1})) < 0 or third == 9):
        return third
    for code in sorted(() if values == {-1, 1} else values & _CODES_FOR_NONE, key=abs, reverse=True):
        if (others := values - {code}) and (code < 0 <= min(others) or abs(code) > 8 * max(1, *map(abs, others))):
            return float(code)
    return None


def _from_one_cell(table: Table, cells: pl.Series) -> dict[str, pl.Series]:
    both = texts_in_cells(cells)
    if row := table.first(both.list.len() != 2):
        raise IcdsError(f"{row.where} does not have two texts in its cell, on a line each, as the other rows do.")
    return {"text_a": both.list.first(), "text_b": both.list.last()}


def _reading(layout: Layout, items: pl.DataFrame) -> str:
    """The columns, the first pair and the count."""
    a, b, gold, details = items.select("text_a", "text_b", "gold", "details").row(0)
    parts = f" ({', '.join(roles)})" if (roles := json.loads(details or "{}").get("roles_a")) else ""
    first, unit = f"{excerpt(a)}{parts} against {excerpt(b)}", "pair"
    if layout.places.keys() & {"head", "phrase"}:
        first, unit = excerpt(f"{a} {b}"), "item"
    return f"{layout.reading}. The first of {plural(items.height, unit)} is {first}, scored {gold:g}"


def _without_tags(texts: dict[str, pl.Series]) -> dict[str, Any]:
    """Moves part-of-speech tags, as in MEN's `sun-n`, into `details`, if every word has one."""
    if not all(_TAGGED_WORD.fullmatch(word) for side in texts.values() for word in side):
        return texts
    details = [f'{{"pos_a": "{a[-1]}", "pos_b": "{b[-1]}"}}' for a, b in zip(*texts.values(), strict=True)]
    return {**{name: [word[:-2] for word in side] for name, side in texts.items()}, "details": details}


def _split_at_signs(table: Table, texts: dict[str, pl.Series]) -> dict[str, pl.Series] | None:
    """Columns of roles, where most texts of a column are written as `cat@eat@fish`."""
    with_signs = (side.filter(side.str.contains("@", literal=True)) for side in texts.values())
    if all(2 * side.str.contains(_JOINED_WORDS).sum() <= len(table) for side in with_signs):
        return None
    columns: dict[str, pl.Series] = {}
    for name, ending in (("text_a", ""), ("text_b", "_b")):
        phrases = []
        for row, text in zip(table.rows, texts[name], strict=True):
            words = [word.strip() for word in text.split("@")]
            if len(words) not in _JOINED_ROLES or not all(words):
                raise IcdsError(f"{row.where}: {excerpt(text)} is not subject@verb@object, as other texts are.")
            phrases.append(dict(zip(_JOINED_ROLES[len(words)], words, strict=True)))
        columns |= {role + ending: pl.Series([each.get(role, "") for each in phrases]) for role in ROLES[:5]}
    return columns


def _phrase_columns(
    table: Table, words: dict[str, pl.Series], notes: list[str]
) -> tuple[dict[str, Any], pl.DataFrame | None]:
    """Columns of the items, and the table of the distinct phrases. Adds to `notes`."""
    pairs, by_text = [], dict[str, Phrase]()
    for at, cells in enumerate(pl.DataFrame(words).iter_rows(named=True)):
        try:
            pairs.append(_phrase_pair(cells))
            for phrase in pairs[-1]:
                if by_text.setdefault(phrase.text, phrase) != phrase:
                    raise ValueError(f"'{phrase.text}' has other roles here than on an earlier line")
        except ValueError as error:
            raise IcdsError(f"{table.row(at).where}: {error}.") from None
    if unlike := [at for at, (a, b) in enumerate(pairs) if a.roles != b.roles]:
        count, first = plural(len(unlike), "row"), table.row(unlike[0]).place
        notes.append(f"the two phrases have different roles in {count}, first on {first}")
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


def _pair_key(items: pl.DataFrame, *, unordered: bool) -> pl.Expr:
    """What makes two rows one pair. A word's part of speech belongs to its side, and a phrase's roles to its text."""
    if not unordered:
        return pl.struct("text_a", "text_b", "subset", "details")
    sides = [pl.col("text_a"), pl.col("text_b")]
    if "pos_a" in (items["details"][0] or ""):
        sides = [pl.col(f"text_{side}") + pl.col("details").str.json_path_match(f"$.pos_{side}") for side in "ab"]
    return pl.struct("subset", one=pl.min_horizontal(sides), other=pl.max_horizontal(sides))


def _require_no_order(where: str, items: pl.DataFrame, raters: pl.Series) -> None:
    """Where each rater sees one order, that is only balanced. Where they rate both, it may be what is asked."""
    rated = items.select("text_a", "text_b", rater=raters).filter(pl.col("text_a") != pl.col("text_b")).unique()
    both = rated.join(rated.rename({"text_a": "text_b", "text_b": "text_a"}), rated.columns, "semi")
    if 10 * both.height > rated.height:
        a, b, _ = both.sort(both.columns).row(0)
        raise IcdsError(
            f"{where}: raters scored pairs in both orders, such as {excerpt(a)} and {excerpt(b)}. "
            "Set `ordered: true` if the order matters, or `unordered: true` to take the mean."
        )


def _merge_repeats(
    where: str, items: pl.DataFrame, raters: pl.Series | None, options: PairOptions, notes: list[str], are_phrases: bool
) -> pl.DataFrame:
    """One row for each pair, with its mean, unless repeats may be items of their own. Adds to `notes`."""
    if raters is None:
        key = _pair_key(items, unordered=bool(options.unordered))
        repeats = items.height - items.select(key.hash()).n_unique()
        # Many repeats with other scores are single ratings. A few, as in STS, are items of their own.
        are_ratings = 3 * repeats >= items.height and items.select(key, "gold").n_unique() > items.height - repeats
        if not (repeats and (are_phrases or options.unordered or (are_ratings and items["group"].is_null().all()))):
            return items
        advice = "If a column names the raters, say so with `columns: {rater: NAME}`"
        notes.append(f"pairs stand again in {plural(repeats, 'row')}, so each pair's mean is taken. {advice}")
    pair = _pair_key(items, unordered=not options.ordered and options.unordered is not False)
    means = (
        items.with_columns(rater=pl.lit(raters, pl.String))
        .group_by(pair=pair, maintain_order=True)
        .agg(pl.exclude("gold", "rater", "ratings", "raters", "source_id").first(), ratings="gold", raters="rater")
    )
    gold = [math.fsum(ratings) / len(ratings) for ratings in means["ratings"].to_list()]
    items = make_items(where, gold=gold, **means.drop("pair").to_dict())
    loosely = pl.col("text_a", "text_b").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\W", "")
    if split := items.height - items.select(loosely, "subset", "details").n_unique():
        notes.append(f"only case, spaces or punctuation set {plural(split, 'pair')} apart from another")
    return items
