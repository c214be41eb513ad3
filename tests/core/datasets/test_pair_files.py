import csv
import gzip
import io
import json
import lzma
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from icds_core import load_dataset
from icds_core.base.errors import IcdsError
from tests.support import toys
from tests.support.commands import table

pytestmark = pytest.mark.usefixtures("no_report")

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
    "windows line ends": delimited(lineterminator="\r\n"),
    "doubled returns": delimited(lineterminator="\r\r\n"),
    "decomposed letters": delimited().replace("é", "e\u0301"),
    "decimal commas": delimited([HEADER, *((a, b, str(c).replace(".", ",")) for a, b, c in ROWS)], delimiter=";"),
    "title and empty rows": delimited([("Ratings", "", ""), (), HEADER, ROWS[0], ("", "", ""), *ROWS[1:]]),
    "comments": "# ratings\n" + delimited(ROWS),
    "xlsx": workbook([("My ratings",), (), HEADER, *ROWS]),
    "json lines": "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in ROWS),
    "json": json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS], indent=1),
    "json by pandas": json.dumps({name: dict(enumerate(each)) for name, *each in zip(HEADER, *ROWS, strict=True)}),
    "json under a key": json.dumps({"data": [dict(zip(HEADER, row, strict=True)) for row in ROWS]}, indent=1),
    "json by number": json.dumps({at: dict(zip(HEADER, row, strict=True)) for at, row in enumerate(ROWS)}),
    "json rows": json.dumps(ROWS),
    "parquet": parquet(),
    "gzip": gzip.compress(delimited().encode("utf-16")),
    "xz": lzma.compress(delimited().encode()),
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
        ("a,b,score\n", "has 0 scored pairs"),
        ("a,b,score\nx,y,\nx,z,\ny,z,\n", "has 0 scored pairs"),
        ("a,b,score\nx,y,1\nx,z,2\n", "has 2 scored pairs; a score needs at least 3"),
        ("a,b,score\nx,y,1\nx,z,high\ny,z,3\nv,w,4\n", "file, line 3: the score 'high' is not a number"),
        ("x,y,inf\nx,z,2\ny,z,3\nv,w,4\n", "line 1: the score 'inf' is not a number"),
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
    with pytest.raises(IcdsError, match="'hex' is not the name of an encoding"):
        read(delimited(), encoding="hex")
    assert read("да,нет,1\nx,y,2\nx,z,3".encode("cp1251"), encoding="cp1251")[0] == ("да", "нет", 1)


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1252", "café"), ("cp1251", "кот"), ("cp1250", "żółw"), ("utf-16-le", "x")]
)
def test_an_encoding_is_never_guessed(encoding, word):
    content = f"a,b,1\n{word},c,2\nd,e,3\n".encode(encoding)
    with pytest.raises(IcdsError, match=r"line [12]: .*`encoding: cp1252`"):
        read(content)
    assert read(content, encoding=encoding)[1] == (word, "c", 2)
    assert read(content.decode(encoding).encode("utf-8-sig"), encoding=encoding)[1] == (word, "c", 2)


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
    assert "'label' as gold (names on line 1). The first of 3 pairs is 'x' against 'y', scored 0" in caplog.text


WORDS = [("cat", "dog", "web", 1), ("cat", "owl", "book", 2), ("tea", "cup", "web", 3)]


@pytest.mark.parametrize("role", ["group", "subset", "id"])
def test_a_text_column_may_have_another_role_too(role):
    header = ("term1", "term2", "source", "score")
    assert read(delimited([header, *WORDS]), columns={role: "term1"}) == [(a, b, gold) for a, b, _, gold in WORDS]
    items = load_dataset({"name": "file", "columns": {role: "term1"}})
    assert items["source_id" if role == "id" else role].to_list() == ["cat", "cat", "tea"]


def test_a_group_that_is_one_of_only_two_columns_of_words_is_a_text_and_one_of_three_is_not(caplog):
    rows = [(a, b, gold) for a, b, _, gold in WORDS]
    assert read(delimited([("query", "doc", "score"), *rows]), columns={"group": "query"}) == rows
    assert read(delimited([("query", "doc", "site", "score"), *WORDS]), columns={"group": "site"}) == rows
    assert "read 'query' as text_a, 'doc' as text_b, 'site' as group, 'score' as gold" in caplog.text
    assert read(delimited([("source", "target", "doc", "score"), *WORDS]), columns={"group": "doc"}) == rows
    for third, group in (("source", "query"), ("site", "doc")):
        with pytest.raises(IcdsError, match="cannot be told apart"):
            read(delimited([("query", "doc", third, "score"), *WORDS]), columns={"group": group})
    with pytest.raises(IcdsError, match="one column is named for two roles"):
        read(delimited([("query", "doc", "score"), *rows]), columns={"text_a": "doc", "text_b": "doc"})


def test_what_was_read_is_shown_only_where_there_was_a_choice(caplog):
    read(delimited())
    load_dataset("simlex999")
    assert not caplog.text
    read(delimited([("word1", "word2", "source", "score"), *WORDS]))
    assert "and left out 'source'. The first of 3 pairs is 'cat' against 'dog', scored 1." in caplog.text
    read("5 cat dog\n1 cat owl\n3 tea cup\n")
    assert "read column 1 as gold, column 2 as text_a, column 3 as text_b. The first of 3 pairs" in caplog.text


def test_one_file_with_another_text_is_another_dataset(toy):
    rows = [(a, b, a[::-1].join(["owl ", " tea"]) + " cat" * at, gold) for at, (a, b, gold) in enumerate(toys.PAIRS)]
    toys.write_pairs("wide.tsv", rows, ("text_a", "text_b", "other", "gold"))
    named = {"name": "wide.tsv", "columns": {"text_a": 1, "text_b": 2}}
    other = {"name": "wide.tsv", "columns": {"text_b": "other"}}
    for dataset in ("wide.tsv", other, named):
        toys.pooled(dataset, embedder="vectors.txt", out="results")
    assert set(table("scores")["dataset"]) == {"wide.tsv", "wide.tsv(text_b=other)"}
    (_, row) = toys.pooled([other, "pairs.tsv"], embedder="vectors.txt", choose_on="wide.tsv")
    assert row["selection"] == "chosen on wide.tsv(text_b=other)"


@pytest.mark.parametrize(
    "swallowed",
    [
        '"owl,tea,2\ncup,pot,3\nsix",e,4',
        '"owl,tea,2\nsix",007,4',
        'owl,"tea,\nsix,ten",4',
        '"owl, or not","tea,2\n\nsix,ten",4',
    ],
)
@pytest.mark.parametrize("delimiter", ",;")
def test_a_stray_quote_that_a_later_row_closes_is_refused(swallowed, delimiter):
    with pytest.raises(IcdsError, match=r"line 3: a quotation mark opens a text.*`quoted: false`"):
        read(f"a,b,score\ncat,dog,1\n{swallowed}\nx,y,5\n".replace(",", delimiter))


def test_the_option_quoted_settles_stray_quotes_and_a_text_of_several_lines_needs_none(caplog):
    text = 'a,b,score\ncat,dog,1\n"owl,tea,2\ncup,pot,3\nsix",ten,4\nx,y,5\n'
    assert [gold for _, _, gold in read(text, quoted=False)] == [1, 2, 3, 4, 5]
    assert [gold for _, _, gold in read(text, quoted=True)] == [1, 4, 5]
    rows = [("Well, yes, I\nthink, so, too\nnow", "b", 1), *ROWS]
    assert read(delimited([HEADER, *rows])) == rows
    assert not caplog.text


def test_a_lone_return_ends_a_row_only_in_a_file_of_an_old_mac():
    assert read("a\tb\rc\t1\nd\te\t2\nf\tg\t3\n")[0] == ("a", "b c", 1)
    assert read('a,"b\nc",1\rd,e,2\rf,g,3\r') == [("a", "b\nc", 1), ("d", "e", 2), ("f", "g", 3)]


def write_labels(labels):
    toys.write_pairs("pairs.tsv", [(a, b, label) for (a, b, _), label in zip(toys.PAIRS, labels, strict=True)])


@pytest.mark.parametrize("code", [-1, -2, -999, 9, 99])
def test_a_label_that_may_mean_unlabelled_is_refused_until_an_option_settles_it(code, toy):
    write_labels([1, 1, 0, 0, code])
    (row,) = toys.pooled({"name": "pairs.tsv", "metric": "spearman"}, "spearman", embedder="vectors.txt")
    assert (row["n"], row["is_main"]) == (5, True)
    with pytest.raises(IcdsError, match=f"`unlabelled: {code}` to leave those pairs out, or `metric: spearman`"):
        toys.pooled("pairs.tsv", embedder="vectors.txt")
    (row,) = toys.pooled({"name": "pairs.tsv", "unlabelled": code}, "roc_auc", embedder="vectors.txt")
    assert (row["dataset"], row["n"], row["n_unscored"]) == (f"pairs.tsv(unlabelled={code})", 4, 1)


def test_labels_of_minus_one_and_one_are_two_classes(toy):
    write_labels([1, 0, 1, 0, 0])
    (expected,) = toys.pooled("pairs.tsv", "roc_auc", embedder="vectors.txt")
    write_labels([1, -1, 1, -1, -1])
    (row,) = toys.pooled("pairs.tsv", "roc_auc", embedder="vectors.txt")
    assert (row["value"], row["is_main"]) == (expected["value"], True)


SENTENCES = [("On May 5, 2004", "Then, it left.", 0.5), ("A cat sat.", "An owl.", 1), *[("Go on.", "We do.", 0)] * 3]


@pytest.mark.parametrize(("has_header", "between"), [(1, "\n"), (0, "\n"), (1, "\r\n"), (1, "\t"), (1, "\\n")])
def test_both_sentences_in_one_cell(has_header, between):
    header = [("PairID", "Text", "Score")] * has_header
    rows = [(f"ENG-train-{at:04}", a + between + b, gold) for at, (a, b, gold) in enumerate(SENTENCES)]
    assert read(delimited([*header, *rows])) == SENTENCES
    assert read(delimited([("PairID", "Text", "Score", "Note"), *((*row, "seen") for row in rows)])) == SENTENCES
    with pytest.raises(IcdsError, match="does not have two texts in its cell"):
        read(delimited([*header, *rows, ("ENG-train-9", "One only.", 1)]))


@pytest.mark.parametrize(
    ("header", "row", "advice"),
    [
        ("PairID,Text,Score\n", "p{0},A cat sat.,{0}", "It needs two columns of texts"),
        ("", "p{0},A cat sat.,{0}", "It needs two columns of texts"),
        ("qid,x,y,low,high\n", "p{0},A cat.,An owl.,5,7", "`columns: {text_a: 2, text_b: 3, gold: 4}`"),
        ("", "p{0},A cat.,A kitten.,A car.", "`columns: {anchor: 2, positive: 3, negative: 4}`"),
        ("", "A cat.,A kitten.,A car.", "has no column of scores.*`columns: {anchor: 1, positive: 2, negative: 3}`"),
    ],
)
def test_advice_proposes_texts_and_never_ids(header, row, advice):
    with pytest.raises(IcdsError, match=advice):
        read(header + "".join(row.format(at) + "\n" for at in (3, 1, 2)))


def test_a_fault_in_a_json_list_is_named_by_its_item():
    rows = [dict(zip(HEADER, row, strict=True)) for row in (*ROWS, ("a", "b", "high"))]
    with pytest.raises(IcdsError, match="file, item 5: the score 'high' is not a number"):
        read(json.dumps(rows, indent=1))
    with pytest.raises(IcdsError, match="file, item 2: expected a JSON object"):
        read(json.dumps([rows[0], "x"]))


def test_options_that_match_nothing_are_reported(caplog):
    content = delimited([("word1", "word2", "source", "score"), *WORDS])
    assert len(read(content, unlabelled="NA")) == 3
    assert "no score is the one that `unlabelled` names" in caplog.text
    with pytest.raises(IcdsError, match=r"'source' is never 'Web'\. It has 'web', 'book'"):
        read(content, only={"source": "Web"})


def test_a_pair_that_raters_saw_in_both_orders():
    rows = [("r1", "cat", "dog", 9), ("r2", "dog", "cat", 6), ("r1", "tea", "cup", 5), ("r2", "owl", "cup", 1)]
    content = delimited([("rater", "word1", "word2", "score"), *rows])
    assert read(content, ordered=True) == read(content, unordered=False) == [row[1:] for row in rows]
    assert read(content) == [("cat", "dog", 7.5), ("tea", "cup", 5), ("owl", "cup", 1)]
    by_one = content.replace("r2", "r1")
    with pytest.raises(IcdsError, match="raters scored pairs in both orders, such as 'cat' and 'dog'"):
        read(by_one)
    assert (len(read(by_one, ordered=True)), len(read(by_one, unordered=True))) == (4, 3)
    tagged = "run-v fly-n 9\nfly-n run-v 6\nfly-v run-n 2\ncup-n tea-n 1\n"
    assert read(tagged, unordered=True) == [("run", "fly", 7.5), ("fly", "run", 2), ("cup", "tea", 1)]


def test_semicolons_between_texts_with_commas_and_a_last_name_for_many_fields():
    rows = [(f"Well, a cat, {n}, sat", "Then, it left, fast", n / 4) for n in range(4)]
    assert read("".join(";".join(map(str, row)) + "\n" for row in rows)) == rows
    ragged = "WORD1 WORD2 POS AVG_SCORE STD SCORES..\na b N 5.5 0.5 5 6\nc d V 1 1 0 2 1 1\ne f N 3 0 3 3 3\n"
    assert read(ragged) == [("a", "b", 5.5), ("c", "d", 1), ("e", "f", 3)]


def test_a_formulas_error_in_a_workbook_is_no_missing_score():
    with pytest.raises(IcdsError, match="line 3: the score '#DIV/0!' is not a number"):
        read(workbook([HEADER, ROWS[0], ("a", "b", "#DIV/0!"), *ROWS[1:]]))
