"""A file of another system's predictions for a dataset."""

import math
import re
import unicodedata
from pathlib import Path

import numpy as np

from icds_core.base.arrays import Floats
from icds_core.base.errors import IcdsError, counted, excerpt
from icds_core.base.files import split_lines
from icds_core.base.progress import log
from icds_core.base.tables import FileRow, binary_format, plain_name, read_table, text_of
from icds_core.datasets.columns import NAMES, ROWS_ABOVE_HEADER, as_number, by_name, is_number, place_of
from icds_core.datasets.dataset import Dataset

_NAMES = {role: NAMES[role] for role in ("text_a", "text_b", "id")} | {"item_id": ("itemid",)}
_PREDICTION_NAMES = ("pred(iction|icted)?s?(score)?", "score|sim(ilarity)?|cosine|output")
_TEXTS = ("text_a", "text_b")
_KEYS = {("item_id",): ("item_id",), _TEXTS: _TEXTS, ("id",): ("source_id",)}


def read_predictions(path: Path, dataset: Dataset, column: str | None) -> Floats:
    """One value for each item, in single precision; NaN where the file has none."""
    values, how = _read(path, dataset, column)
    known, single = ~np.isnan(values), values.astype(np.float32)
    if not known.any():
        raise IcdsError(f"{path} has no prediction: those of all the dataset's pairs are blank.")
    if len(np.unique(single[known])) < 0.9 * len(np.unique(values[known])):
        raise IcdsError(
            f"{path}: many predictions differ only beyond single precision, and would tie. Give logits or ranks."
        )
    if column is None and known.any() and np.array_equal(values[known], dataset.items["gold"].to_numpy()[known]):
        raise IcdsError(f"{path}: the values read are the gold scores themselves. Name the predictions with --column.")
    a, b = map(excerpt, dataset.items.select(_TEXTS).row(first := int(known.argmax())))
    count = counted(int(known.sum()), "prediction")
    log.info("%s: read %s. The first of %s is %g, for %s against %s.", path, how, count, values[first], a, b)
    return single


def _read(path: Path, dataset: Dataset, column: str | None) -> tuple[Floats, str]:
    """Also says how."""
    if column is None and (rows := _plain_list(path, dataset)) is not None:
        return _in_order(path, [_value(path, row, 0) for row in rows], dataset), "a line for each pair, in order"
    wanted = re.escape(plain_name(column)) if column else "|".join(_PREDICTION_NAMES)
    rows = list(read_table(path, encoding=None, delimiter=_delimiter(path, wanted), quoted=None, sheet=None).rows)
    tops = enumerate(rows[:ROWS_ABOVE_HEADER])
    at = next((at for at, row in tops if any(re.fullmatch(wanted, plain_name(cell)) for cell in row.cells)), None)
    if at is None:
        raise IcdsError(
            f"{path} is neither a number on each line, nor a table with a column `{column or 'prediction'}`. "
            "Name another column with --column."
        )
    header, rows = rows[at], rows[at + 1 :]
    named = [[cell for cell in header.cells if re.fullmatch(rule, plain_name(cell))] for rule in _PREDICTION_NAMES]
    if column is None and len(candidates := named[0] or named[1]) > 1:
        raise IcdsError(
            f"{path}: both '{candidates[0]}' and '{candidates[1]}' could be the predictions. Choose with --column."
        )
    places = {"prediction": place_of(column or candidates[0], header, path)}
    places |= by_name(path, header, places, _NAMES)
    if odd := next(
        (row for row in rows if len(row.cells) <= max(places.values()) or any(row.cells[len(header.cells) :])), None
    ):
        raise IcdsError(f"{path}, line {odd.line} has {len(odd.cells)} fields, where {len(header.cells)} are expected.")
    values = [_value(path, row, places["prediction"]) for row in rows]
    keys = {
        columns: [tuple(unicodedata.normalize("NFC", row.cells[places[role]]) for role in roles) for row in rows]
        for roles, columns in _KEYS.items()
        if set(roles) <= set(places)
    }
    if ("item_id",) in keys:  # as a spreadsheet may write them
        keys["item_id",] = [(number.removesuffix(".0"),) for (number,) in keys["item_id",]]
    if ("item_id",) in keys and _TEXTS in keys:
        texts: dict[object, object] = {
            (str(number),): (a, b) for number, a, b in dataset.items.select("item_id", *_TEXTS).rows()
        }
        for row, key, given in zip(rows, keys["item_id",], keys[_TEXTS], strict=True):
            if texts.get(key, given) != given:
                raise IcdsError(
                    f"{path}, line {row.line}: item {key[0]} of the dataset has other texts. Remove the wrong columns."
                )
    how = f"the column '{header.cells[places['prediction']]}'"
    if keys:
        surest = next(iter(keys))
        return _by_key(path, rows, keys[surest], values, dataset, surest), f"{how}, matched by {' and '.join(surest)}"
    log.warning("%s has no `item_id` and no texts, so its rows are taken to be in the dataset's order.", path)
    return _in_order(path, values, dataset), f"{how}, in order"


def _lines(path: Path) -> list[str]:
    """Parquet and workbooks have none."""
    return [] if binary_format(path) else split_lines(text_of(path))


def _delimiter(path: Path, wanted: str) -> str | None:
    """That of the header. The guess that serves pair files expects three columns or more."""
    for line in _lines(path)[:ROWS_ABOVE_HEADER]:
        for mark in (mark for mark in "\t;,|" if mark in line and not re.search(r'^\s*[{\[]|":', line)):
            if any(re.fullmatch(wanted, plain_name(cell)) for cell in line.split(mark)):
                return mark
    return None


def _plain_list(path: Path, dataset: Dataset) -> list[FileRow] | None:
    """A number or nothing on each line, perhaps below a name."""
    rows = [FileRow(number, [line.strip().strip('"')]) for number, line in enumerate(_lines(path), 1)]
    if (
        rows
        and re.fullmatch(r"[^\W\d][\w-]*", rows[0].cells[0])
        and rows[0].cells[0].lower() not in ("nan", "inf", "na", "id", "item_id")
    ):
        rows = rows[1:]
    elif not is_number(next((row.cells[0] for row in rows if row.cells[0]), "")):
        return None
    firsts = [row.cells[0].partition(",")[0] for row in rows if "," in row.cells[0]]
    if len(firsts) > 2 and firsts in ([str(n + start) for n in range(len(firsts))] for start in (0, 1)):
        return None  # ids and values, not decimal commas
    # Blank lines at the end may be stray, or stand for the last pairs. Prefer a reading that leaves no pair out.
    filled = [row.line - rows[0].line for row in rows if row.cells[0]]
    lengths = [dataset.items.height, _source_rows(dataset)]
    lengths = lengths[::-1] if set(dataset.items["item_id"]) <= set(filled) else lengths
    needed = max(filled, default=-1) + 1
    return rows[: next((length for length in lengths if needed <= length <= len(rows)), needed)]


def _value(path: Path, row: FileRow, place: int) -> float:
    cell = row.cells[place]
    if cell and not (is_number(cell) and abs(as_number(cell)) <= np.finfo(np.float32).max.item()):
        raise IcdsError(
            f"{path}, line {row.line}: the prediction {excerpt(cell)} is not a number. Leave a missing one blank."
        )
    return as_number(cell) if cell else math.nan


def _source_rows(dataset: Dataset) -> int:
    """How many lines the dataset's own file has, if each is a pair."""
    whole = dataset.items.height + dataset.unscored
    return whole if dataset.items["item_id"][-1] < whole and not dataset.has_raters else dataset.items.height


def _in_order(path: Path, values: list[float], dataset: Dataset) -> Floats:
    count, whole = dataset.items.height, _source_rows(dataset)
    if len(values) not in (count, whole):
        others = f", or {whole:,} with the unscored ones" if whole != count else ""
        raise IcdsError(
            f"{path} has {counted(len(values), 'prediction')}, but the dataset has {count:,} pairs{others}."
        )
    return np.array(values)[slice(None) if len(values) == count else dataset.items["item_id"].to_numpy()]


def _are_renumbered(theirs: set[int], ours: set[int], *, from_zero: bool) -> bool:
    """Whether a file's numbers count from 1 where ours count `from_zero`, or others stand in for some of ours."""
    if from_zero and theirs == set(range(1, len(theirs) + 1)) and len(theirs) != max(ours):
        return True
    is_outside = min(theirs) < min(ours) or max(theirs) > max(ours)
    return not ours <= theirs and (len(theirs) == len(ours) or is_outside)


def _check_numbering(path: Path, column: str, keys: list[tuple[str, ...]], expected: list[tuple[str, ...]]) -> None:
    theirs, ours = ({int(key[0]) for key in each if key[0].isdecimal()} for each in (keys, expected))
    if theirs and ours and _are_renumbered(theirs, ours, from_zero=column == "item_id"):
        raise IcdsError(
            f"{path} is not numbered as the dataset is: its `{column}` runs from {min(theirs)} to {max(theirs)}, and "
            f"the dataset's from {min(ours)} to {max(ours)}. Use the dataset's numbers, with a blank for a pair that "
            "has no prediction, or remove that column."
        )


def _by_key(
    path: Path,
    rows: list[FileRow],
    keys: list[tuple[str, ...]],
    values: list[float],
    dataset: Dataset,
    columns: tuple[str, ...],
) -> Floats:
    expected = [tuple(map(str, key)) for key in dataset.items.select(columns).rows()]
    if keys == expected:  # a dataset may hold the same pair twice
        return np.array(values)
    found: dict[tuple[str, ...], float] = {}
    for row, key, value in zip(rows, keys, values, strict=True):
        if not math.isnan(value) and not math.isclose(found.setdefault(key, value), value, rel_tol=1e-5):
            raise IcdsError(
                f"{path}, line {row.line}: {excerpt(' | '.join(key))} has another prediction on an earlier line."
            )
    strangers = set(keys) - set(expected)
    if len(strangers) == len(set(keys)):
        raise IcdsError(f"{path}: no row is a pair of this dataset, going by `{'` and `'.join(columns)}`.")
    if columns != _TEXTS:
        _check_numbering(path, columns[0], keys, expected)
    if strangers:
        first = next(row for row, key in zip(rows, keys, strict=True) if key in strangers)
        log.warning(
            "%s: the dataset does not score %s, first on line %d.", path, counted(len(strangers), "pair"), first.line
        )
    return np.array([found.get(key, math.nan) for key in expected])
