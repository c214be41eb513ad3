import csv
import io
import json
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from icds_core import load_dataset
from icds_core.errors import IcdsError

ROWS = [("None", "null", 1.5), ("NA", "nan", 2.0), ("007", 'a "café", she said', 3.25), ("one; two", "it's", 0.0)]
HEADER = ("sentence1", "sentence2", "score")


def delimited(rows=(HEADER, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def read(content, **options):
    Path("file").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_dataset({"name": "file", **options}).select("text_a", "text_b", "gold").rows()


def workbook(*sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"s{number}")
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def parquet():
    out = io.BytesIO()
    pl.DataFrame(ROWS, HEADER, orient="row").write_parquet(out)
    return out.getvalue()


VARIANTS = {
    "csv": delimited(),
    "all quoted": delimited(quoting=csv.QUOTE_ALL),
    "quoted tabs": delimited(delimiter="\t"),
    "bare tabs": "".join("\t".join(map(str, row)) + "\n" for row in ROWS),
    "no header": delimited(ROWS),
    "unknown header": delimited([("frase", "otra", "nota"), *ROWS]),
    "other order and case": delimited([(c, "x", b, a) for a, b, c in [("Sentence 1", "SENTENCE_2", "Score"), *ROWS]]),
    "row numbers": delimited([(n, *row) for n, row in enumerate(ROWS)]),
    "byte-order mark": delimited().encode("utf-8-sig"),
    "utf-16": delimited(delimiter="\t").encode("utf-16"),
    "windows-1252": delimited(lineterminator="\r\n").encode("cp1252"),
    "doubled returns": delimited(lineterminator="\r\r\n"),
    "decomposed letters": delimited().replace("é", "e\u0301"),
    "decimal commas": delimited([HEADER, *((a, b, str(c).replace(".", ",")) for a, b, c in ROWS)], delimiter=";"),
    "title and empty rows": delimited([("Ratings", "", ""), (), HEADER, ROWS[0], ("", "", ""), *ROWS[1:]]),
    "comments": "# ratings\n" + delimited(ROWS),
    "xlsx": workbook([("My ratings",), (), HEADER, *ROWS]),
    "json lines": "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in ROWS),
    "json": json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS], indent=1),
    "parquet": parquet(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_people_save_them(variant):
    assert read(VARIANTS[variant]) == ROWS


def test_stray_quotes_in_tab_separated_text_swallow_no_rows():
    rows = [('"Go, he said', "a", 1.0), ("b", 'to her."', 2.0), ('"c"', "d", 3.0)]
    assert read("".join("\t".join(map(str, row)) + "\n" for row in rows)) == rows


def test_a_first_pair_that_looks_like_names_is_still_a_pair():
    rows = [("a", "b", 1.0), ("left", "right", 2.0), ("first", "second", 3.0)]
    assert read(delimited(rows)) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",sentence1,sentence2\n0,x,y\n1,x,z\n2,y,z\n", "has no scores"),
        ("1\tx\ty\n2\tx\tz\n3\ty\tz\n", "has no scores"),
        ('{"a": ["x"], "b": "y", "gold": 1}\n' * 3, "line 1 has a list"),
        ('{"a": "\\ud83d", "b": "y", "gold": 1}\n' * 3, "line 1 has .* a broken character"),
        ('text,score\n"a b, c",1\nsay "d" now,2\n', "cannot be told apart"),
        ('// pairs\n{"a": "x"}\n', "line 1: not valid JSON"),
        ("a,b,score\nx,y,1\nx,z,2\n", "has 2 scored pairs; a score needs at least 3"),
        ("a,b,score\nx,y,1\nx,z,high\ny,z,3\nv,w,4\n", "file, line 3: the score 'high' is not a number"),
        ("x y n/a\nx z 2\ny z 3\nv w 4\n", "line 1: the score 'n/a' is not a number"),
        ("a,b,score\nx,y,1\nx,z,nan\ny,z,3\n", "line 3: the score 'nan'"),
        ("a,b,score\nx,y,1\nx,z,2,5\ny,z,3\nv,w,4\n", "line 3 has 4 fields"),
        ("a,b,score\nx,y,1\nx,2\ny,z,3\nv,w,4\n", "line 3 has too few fields"),
        ('a,b,score\nx,y,1\n"x,z,2\ny,z,3\nv,w,4\n', "line 3: the quotation marks do not pair up"),
        ("a;b;score\nx;y;1.5\nx;z;1,234\ny;z;3\n", "may mark decimals or thousands"),
        ("a,b,score\nx,y,1\nx,z,2\ny,z,3\nTotal,,6\n", "line 5 is not a pair"),
        ("a,b,score,rating\nx,y,1,2\nx,z,2,1\ny,z,3,3\n", "both 'score' and 'rating'"),
        ("x,y,1,2\nx,z,2,1\ny,z,3,3\n", "cannot be told apart.*columns:"),
        (workbook([HEADER, *ROWS], [HEADER, *ROWS]), "several sheets"),
        (b"\x89PNG\0\0\0\0\1\2", "not .*text"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_file_gets_a_message_with_the_cause(content, message):
    with pytest.raises(IcdsError, match=message):
        read(content)


def test_options_settle_what_is_ambiguous():
    assert read("x,y,1,2\nx,z,2,1\ny,z,3,3\n", columns={"text_a": 2, "text_b": 1, "gold": 4})[0] == ("y", "x", 2)
    assert read("a,b,score,rating\nx,y,1,2\nx,z,2,1\ny,z,3,3\n", columns={"gold": "Rating"})[0] == ("x", "y", 2)
    assert read(workbook([HEADER, *ROWS[::-1]], [HEADER, *ROWS]), sheet="s1") == ROWS
    assert read("да,нет,1\nx,y,2\nx,z,3".encode("cp1251"), encoding="cp1251")[0] == ("да", "нет", 1)


def test_rows_of_raters_become_pair_means():
    rows = [("r1", "x", "y", 1), ("r1", "x", "z", 4), ("r2", "x", "y", 2), ("r2", "y", "z", 7)]
    assert read(delimited([("annotator", *HEADER), *rows])) == [("x", "y", 1.5), ("x", "z", 4), ("y", "z", 7)]
    assert load_dataset("file").select("ratings", "raters").row(0) == ([1, 2], ["r1", "r2"])


def test_blank_gold_lines_are_counted_and_keep_the_rest_aligned(caplog):
    Path("gold.txt").write_text("\n1\n\n2\n3\n\n")
    pairs = "".join(f"a{n}\tb{n}\n" for n in range(6))
    assert read(pairs, gold_file="gold.txt") == [("a1", "b1", 1), ("a3", "b3", 2), ("a4", "b4", 3)]
    assert "3 of 6 rows have no score" in caplog.text
    with pytest.raises(IcdsError, match=r"has 7 lines, but its gold file .* has 6"):
        read(pairs + "a\tb\n", gold_file="gold.txt")
    with pytest.raises(IcdsError, match="`columns` has no use"):
        read(pairs, gold_file="gold.txt", columns={"text_a": 2})


def test_a_label_beside_another_numeric_column_is_pointed_out(caplog):
    read("a,b,label,average\nx,y,0,2.5\nx,z,2,1.5\ny,z,1,3\n")
    assert "'label' on line 1 were taken as" in caplog.text
