from pathlib import Path

import numpy as np
import pytest

from icds_core.base.errors import IcdsError
from icds_core.datasets.pairs import PairOptions, read_pairs
from icds_core.datasets.predictions import read_predictions
from tests.support import toys


def read(content, column=None):
    rows = [("p1", "a", "b", 1), ("p2", "c", "d", ""), ("p3", "e", "f", 2), ("p4", "g", "h", 3)]
    toys.write_pairs("pairs.tsv", rows, ("id", "text_a", "text_b", "gold"))
    Path("theirs").write_bytes(content.encode())
    return read_predictions(Path("theirs"), read_pairs(Path("pairs.tsv"), PairOptions()), column).tolist()


@pytest.mark.parametrize(
    "content",
    [
        "0.5\n1.5\n-2\n\n\n\n",
        "\ufeffscore\r\n0,5\r\n1,5\r\n-2",
        "0.5\n9\n1.5\n-2\n",
        "0.5\n\n1.5\n-2\n",
        ",gold,prediction\n0,1,0.5\n1,2,1.5\n2,3,-2\n",
        "item_id,prediction\n3,-2\n0,0.5\n2,1.5\n",
        "Our run, 2026\n\nitem_id , prediction\n3.0, -2\n0.0, 0.5\n2.0, 1.5\n",
        "ID;Prediction\np4;-2\np3;1,5\np2;9\np1;0,5\n",
        "sentence1\tsentence2\tscore\tpred\ng\th\t3\t-2\na\tb\t1\t0.5\ne\tf\t2\t1.5\n",
        '{"item_id": 2, "similarity": 1.5}\n{"item_id": 0, "similarity": 0.5}\n{"item_id": 3, "similarity": -2}\n',
    ],
)
def test_predictions_line_up_with_the_pairs(content):
    assert read(content) == [0.5, 1.5, -2]


def test_a_missing_prediction_and_a_named_column():
    assert read("id,mine,score\np1,1,7\np3,,7\n", "mine") == pytest.approx([1, np.nan, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1\n2\n", "has 2 predictions, but the dataset has 3 pairs, or 4 with the unscored ones"),
        ("1\nnan\n2\n", "line 2: the prediction 'nan' is not a number"),
        ("1\n1e99\n2\n", "line 2: the prediction '1e99' is not a number"),
        ("1\t90\n2\t80\n3\t70\n", "neither a number on each line, nor a table"),
        ("id,prediction\np1,1\np1,2\np3,2\n", "line 3: 'p1' has another prediction"),
        ("id,prediction\nx,1\ny,2\nz,2\n", "no row is a pair of this dataset"),
        (
            "item_id,text_a,text_b,prediction\n0,e,f,1\n2,a,b,2\n3,g,h,3\n",
            "line 2: item 0 of the dataset has other texts",
        ),
        ("0.9999999991\n0.9999999992\n0.9999999993\n", "only beyond single precision"),
        ("id,score,bert\np1,1,7\np3,2,9\np4,3,8\n", "are the gold scores themselves"),
        ("id,score,cosine\np1,1,7\np3,2,9\np4,3,8\n", "both 'score' and 'cosine' could be.*--column"),
        ("0,3\n1,5\n2,4\n", "neither a number on each line, nor a table"),
        (",prediction\n2,3\n0,5\n1,4\n", "column 1 shows that the rows are not in the dataset's order"),
        ("prediction,mine\n3,g\n5,a\n4,e\n", "column 2 shows that the rows are not in"),
        ("gold,prediction\n3.0,3\n1.0,5\n2.0,4\n", "column 1 shows that the rows are not in"),
        ("text_a,text_b,prediction\na,b,5\nE,f,4\ng,h,3\n", "line 3 is no pair of the dataset, and .*'e \\| f'"),
        ("", "is empty"),
        ("item_id,prediction\n0,\n2,\n3,\n", "all the dataset's pairs are blank"),
        ("item_id,prediction\n1,5\n2,6\n3,8\n", "runs from 1 to 3, and the dataset's from 0 to 3"),
        ("item_id,prediction\n1,5\n2,6\n3,8\n4,7\n", "is not numbered as the dataset is"),
        ("item_id,prediction\n0,5\n1,6\n2,8\n", "runs from 0 to 2"),
        ("item_id,prediction\n1,5\n2,6\n", "runs from 1 to 2"),
        ("item_id,prediction\n1,5\n2,6\n3,8\n4,7\nmean,6\n", "runs from 1 to 4"),
    ],
)
def test_bad_prediction_files(content, cause):
    with pytest.raises(IcdsError, match=cause):
        read(content)


def test_numbers_from_1_are_refused_where_the_first_row_has_no_score():
    toys.write_pairs("pairs.tsv", [("a", f"b{gold}", gold) for gold in ("", 1, 2, "", 3)])
    dataset = read_pairs(Path("pairs.tsv"), PairOptions())

    def numbered(first):
        Path("theirs").write_text("item_id,prediction\n" + "".join(f"{first + at},{at / 2}\n" for at in range(5)))
        return read_predictions(Path("theirs"), dataset, None).tolist()

    assert numbered(0) == [0.5, 1, 2]
    with pytest.raises(IcdsError, match="runs from 1 to 5"):
        numbered(1)


def test_row_numbers_that_a_spreadsheet_wrote_as_decimals_are_no_ids():
    toys.write_pairs("pairs.tsv", toys.PAIRS[:3])
    Path("theirs").write_text("id,prediction\n0.0,0.5\n1.0,1.5\n2.0,-2\n")
    assert read_predictions(Path("theirs"), read_pairs(Path("pairs.tsv"), PairOptions()), None).tolist() == [
        0.5,
        1.5,
        -2,
    ]
