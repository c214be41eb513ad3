"""A file of another system's predictions for a dataset."""

import math
import re
from pathlib import Path

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats
from icds_core.base.errors import IcdsError, excerpt, plural
from icds_core.base.files import split_lines
from icds_core.base.progress import log
from icds_core.base.tables import ROWS_ABOVE_HEADER, Row, Table, binary_format, in_nfc, plain_name, read_table, text_of
from icds_core.datasets.columns import NAMES, as_numbers, by_name, counts_rows, is_number
from icds_core.datasets.dataset import Dataset

_KEY_NAMES = {"text_a": NAMES["text_a"], "text_b": NAMES["text_b"], "source_id": NAMES["id"], "item_id": ("itemid",)}
_PREDICTION_NAMES = ("pred(iction|icted)?s?(score)?", "score|sim(ilarity)?|cosine|output")
_TEXTS = ("text_a", "text_b")
_KEYS = (("item_id",), _TEXTS, ("source_id",))  # by which a row finds its pair, from the surest to the least sure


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
    if column is None and np.array_equal(values[known], dataset.items["gold"].to_numpy()[known]):
        raise IcdsError(f"{path}: the values read are the gold scores themselves. Name the predictions with --column.")
    a, b = map(excerpt, dataset.items.select(_TEXTS).row(first := int(known.argmax())))
    count = plural(int(known.sum()), "prediction")
    log.info("%s: read %s. The first of %s is %g, for %s against %s.", path, how, count, values[first], a, b)
    return single


def _read(path: Path, dataset: Dataset, column: str | None) -> tuple[Floats, str]:
    """Also says how."""
    lines = [] if binary_format(path) else split_lines(text_of(path))
    if column is None and (table := _plain_list(path, lines, dataset)) is not None:
        return _in_order(path, _values(table, 0), dataset), "a line for each pair, in order"
    names = (plain_name(column),) if column else _PREDICTION_NAMES
    table = read_table(path, delimiter=_delimiter(lines, "|".join(names)))
    if (at := table.find_header(lambda row: row.places("|".join(names)))) is None:
        raise IcdsError(
            f"{path} is neither a number on each line, nor a table with a column `{column or 'prediction'}`. "
            "Name another column with --column."
        )
    header, table = table.row(at), table[at + 1 :]
    (place,) = by_name(header, {}, {"prediction": names}, "Choose with --column.").values()
    places = by_name(header, {"prediction": place}, _KEY_NAMES, "Remove one.")
    is_foreign_id = "source_id" in places and not dataset.items["source_id"].count()
    if is_foreign_id and counts_rows([*table.column(places["source_id"]).str.strip_suffix(".0")]):
        del places["source_id"]
    table.check_widths(max([place, *places.values()]) + 1, len(header.cells))
    values, how = _values(table, place), f"the column '{header.cells[place]}'"
    given = pl.DataFrame({name: in_nfc(table.column(each)) for name, each in places.items()})
    given = given.with_columns(pl.col("^item_id$").str.strip_suffix(".0"))  # as a spreadsheet may write them
    items = dataset.items.select(pl.col(list(_KEY_NAMES)).cast(pl.String))
    if {"item_id", *_TEXTS} <= places.keys():
        both = given.join(items, "item_id", "left", maintain_order="left")
        if row := table.first((both["text_a"] != both["text_a_right"]) | (both["text_b"] != both["text_b_right"])):
            number = row.cells[places["item_id"]]
            raise IcdsError(f"{row.where}: item {number} of the dataset has other texts. Remove the wrong columns.")
    if key := next((key for key in _KEYS if set(key) <= places.keys()), None):
        return _by_key(table, given.select(key), values, items.select(key)), f"{how}, matched by {' and '.join(key)}"
    _check_order(header, table, place, dataset)
    return _in_order(path, values, dataset), f"{how}, in order"


def _check_order(header: Row, table: Table, predicted: int, dataset: Dataset) -> None:
    """Refuses rows that another of their columns shows to be in an order of their own."""
    ours = [dataset.items[name] for name in (*_TEXTS, "source_id", "gold")]
    ours += [pl.int_range(first, first + len(table), eager=True).cast(pl.Float64) for first in (0, 1)]
    for place in (place for place in range(len(header.cells)) if place != predicted):
        cells = in_nfc(table.column(place).fill_null(""))
        theirs = [(cells if each.dtype == pl.String else as_numbers(cells), each) for each in ours]
        alike = [one.equals(other) for one, other in theirs if one.sort().equals(other.sort())]
        if alike and not any(alike):
            raise IcdsError(
                f"{table.path}: its column {place + 1} shows that the rows are not in the dataset's order. Give it a "
                "column `item_id`, from 0, or the columns `text_a` and `text_b`."
            )


def _delimiter(lines: list[str], wanted: str) -> str | None:
    """That of the header. The guess that serves pair files expects three columns or more."""
    for line in lines[:ROWS_ABOVE_HEADER]:
        for mark in (mark for mark in "\t;,|" if mark in line and not re.search(r'^\s*[{\[]|":', line)):
            if any(re.fullmatch(wanted, plain_name(cell)) for cell in line.split(mark)):
                return mark
    return None


def _plain_list(path: Path, lines: list[str], dataset: Dataset) -> Table | None:
    """A number or nothing on each line, perhaps below a name."""
    cells = [line.strip().strip('"') for line in lines]
    has_name = bool(cells and re.fullmatch(r"(?i)(?!(nan|inf|na|id|item_id)$)[^\W\d][\w-]*", cells[0]))
    if not (has_name or is_number(next(filter(None, cells), ""))):
        return None
    cells = cells[has_name:]
    if counts_rows([cell.partition(",")[0] for cell in cells if "," in cell]):
        return None  # ids and values, not decimal commas
    # Blank lines at the end may be stray, or stand for the last pairs. Prefer a reading that leaves no pair out.
    filled = [at for at, cell in enumerate(cells) if cell]
    lengths = [dataset.items.height, _source_rows(dataset)]
    lengths = lengths[::-1] if set(dataset.items["item_id"]) <= set(filled) else lengths
    needed = max(filled, default=-1) + 1
    count = next((length for length in lengths if needed <= length <= len(cells)), needed)
    return Table.of(path, [(line, [cell]) for line, cell in enumerate(cells[:count], 1 + has_name)])


def _values(table: Table, place: int) -> Floats:
    values = as_numbers(cells := table.column(place))
    if row := table.first((cells != "") & ~(values.abs() <= np.finfo(np.float32).max.item()).fill_null(False)):
        raise IcdsError(
            f"{row.where}: the prediction {excerpt(row.cells[place])} is not a number. Leave a missing one blank."
        )
    return values.to_numpy()


def _source_rows(dataset: Dataset) -> int:
    """How many lines the dataset's own file has, if each is a pair."""
    whole = dataset.items.height + dataset.unscored
    return whole if dataset.items["item_id"][-1] < whole and not dataset.has_raters else dataset.items.height


def _in_order(path: Path, values: Floats, dataset: Dataset) -> Floats:
    count, whole = dataset.items.height, _source_rows(dataset)
    if len(values) not in (count, whole):
        others = f", or {whole:,} with the unscored ones" if whole != count else ""
        raise IcdsError(f"{path} has {plural(len(values), 'prediction')}, but the dataset has {count:,} pairs{others}.")
    return values if len(values) == count else values[dataset.items["item_id"].to_numpy()]


def _check_numbering(path: Path, given: pl.Series, expected: pl.Series) -> None:
    """Refuses numbers that count from 1 where ours count from 0, or of which some stand in for ours."""
    column = given.name
    theirs, ours = ({int(key) for key in each if key and key.isdecimal()} for each in (given, expected))
    if not (theirs and ours):
        return
    is_from_one = column == "item_id" and theirs == set(range(1, len(theirs) + 1)) and len(theirs) != max(ours)
    is_outside = min(theirs) < min(ours) or max(theirs) > max(ours)
    if is_from_one or (not ours <= theirs and (len(theirs) == len(ours) or is_outside)):
        raise IcdsError(
            f"{path} is not numbered as the dataset is: its `{column}` runs from {min(theirs)} to {max(theirs)}, and "
            f"the dataset's from {min(ours)} to {max(ours)}. Use the dataset's numbers, with a blank for a pair that "
            "has no prediction, or remove that column."
        )


def _by_key(table: Table, given: pl.DataFrame, values: Floats, items: pl.DataFrame) -> Floats:
    """`given` has the key of each of the file's rows, and `items` that of each pair."""
    path, keys, expected = table.path, given.rows(), items.rows()
    if keys == expected:  # a dataset may hold the same pair twice
        return values
    found: dict[tuple[str, ...], float] = {}
    for at, (key, value) in enumerate(zip(keys, values.tolist(), strict=True)):
        if not math.isnan(value) and not math.isclose(found.setdefault(key, value), value, rel_tol=1e-5):
            pair = excerpt(" | ".join(key))
            raise IcdsError(f"{table.row(at).where}: {pair} has another prediction on an earlier line.")
    strangers = set(keys) - set(expected)
    if len(strangers) == len(set(keys)):
        raise IcdsError(f"{path}: no row is a pair of this dataset, going by `{'` and `'.join(given.columns)}`.")
    if given.width == 1:
        _check_numbering(path, given.to_series(), items.to_series())
    if row := table.first(pl.Series([key in strangers for key in keys])):
        if given.width > 1 and (lacking := set(expected) - set(keys)):  # so its text was altered, and is no other pair
            raise IcdsError(
                f"{row.where} is no pair of the dataset, and the dataset's {excerpt(' | '.join(min(lacking)))} has no "
                "row. Write the texts as the dataset does, or give the column `item_id` in their place."
            )
        count = plural(len(strangers), "pair")
        log.warning("%s: the dataset does not score %s, first on %s.", path, count, row.place)
    return np.array([found.get(key, math.nan) for key in expected])
