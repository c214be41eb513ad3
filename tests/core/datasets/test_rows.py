from pathlib import Path

import polars as pl
import pytest

from icds_core.base.errors import IcdsError
from icds_core.base.tables import read_table
from icds_core.datasets.columns import as_numbers, is_number


def test_rows_keep_their_lines_and_widths_and_lose_their_spaces():
    Path("t.tsv").write_text("a\t b\u3000\tc\n\t\x1f\t\nd\t\u200be\n")
    table = read_table(Path("t.tsv"))
    assert [(row.line, row.cells) for row in table.rows] == [(1, ["a", "b", "c"]), (3, ["d", "\u200be"])]
    assert table.column(2).to_list() == ["c", None]
    assert table.select("B").rows() == [(3, "\u200be")]
    with pytest.raises(IcdsError, match="line 3 has too few fields"):
        table.select("c")


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_a_number_in_parquet_is_read_to_the_last_digit(dtype):
    numbers = pl.Series("x", [1e-7, -0.0, 0.1, None, 1e17, 1 / 3], dtype)
    pl.DataFrame([numbers.is_null().alias("n"), numbers]).write_parquet("t.parquet")
    assert as_numbers(read_table(Path("t.parquet")).select("x")["x"]).to_list() == numbers.to_list()


def test_one_cell_and_a_column_agree_on_what_is_a_number():
    numbers = {"1.": 1, ",5": 0.5, "+2": 2, "−1,5E-1": -0.15, "1.e2": 100, "TRUE": 1, "false": 0}
    others = ["", "nan", "inf", "1,2,3", "1_0", "١", "1\n", "0x1", "true1", "-"]
    assert all(map(is_number, numbers)) and not any(map(is_number, others))
    assert as_numbers(pl.Series([*numbers, *others])).to_list() == [*numbers.values(), *[None] * len(others)]
