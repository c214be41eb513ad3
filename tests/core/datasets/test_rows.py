import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from icds_core.base.tables import FileRow, Rows, read_table

RAGGED = st.lists(st.lists(st.text("a é\x1f\u3000\u200b", max_size=3), max_size=4), max_size=6)


@given(RAGGED, st.integers(0, 5))
def test_whole_columns_say_what_the_single_rows_do(cells, place):
    plain = [FileRow(line, each) for line, each in enumerate(cells, 1)]
    rows = Rows.of(plain)
    assert list(rows) == [rows[at] for at in range(len(rows))] == plain
    assert rows[1:].column(place).to_list() == [each[place] if place < len(each) else None for each in cells[1:]]
    assert rows.are_filled(place).tolist() == [any(each[place:]) for each in cells]
    stripped = [FileRow(row.line, [cell.strip() for cell in row.cells]) for row in plain]
    assert list(rows.tidied()) == [row for row in stripped if any(row.cells)]


def test_a_number_in_parquet_is_written_as_python_writes_it(tmp_path):
    numbers = [1e-7, -0.0, 0.0, None, 1e17, float("nan")]
    pl.DataFrame({"n": range(6), "x": numbers}).write_parquet(tmp_path / "t.parquet")
    rows = read_table(tmp_path / "t.parquet", encoding=None, delimiter=None, quoted=None, sheet=None).rows
    assert rows.column(1).to_list() == ["x", "1e-07", "-0.0", "0.0", "", "1e+17", "nan"]
    assert rows[2] == FileRow(2, ["1", "-0.0"])
