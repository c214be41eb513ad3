import re

import pytest

from icds_core.base.text_table import Score, TextTable
from icds_core.reports.latex import as_latex
from tests.support.latex import compiled

AXES = ["embedder", "transform", "composition", "structure", "direction", "parser", "similarity"]
NAME = ["minilm-static words=alone", "whiten strength=0.75", "inf_squared", "dependency", "r2l", "en_core_web_sm-3.8.0"]


@pytest.mark.parametrize("size", [10, 11, 12])
def test_a_table_of_any_width_and_length_keeps_to_the_page_and_loses_no_score(program, size):
    def scores(row):
        return [Score(-(100 * row + at + 1) / 1e4, -0.9, -0.1, top=-1, mark="†") for at in range(7)]

    wide = TextTable(
        "Wide",
        [*AXES, *(f"def2def-wordsim{at} (Pearson)" for at in range(7))],
        [[*NAME, "euclidean", *scores(row)] for row in range(40)],
        ["A long note. " * 60],
    )
    paths = TextTable("Paths", ["file", "checksum"], [["/data/" + "WordVectors/" * 12, "0123456789abcdef" * 6]])
    tables = [wide, TextTable("Both", wide.columns, wide.rows[:2], intervals=True), paths]
    text = compiled(program, "\n".join(as_latex(each, f"tab:{each.title}") for each in tables), size=size)
    assert {f"{100 * row + at + 1:04}" for row in range(40) for at in range(7)} <= set(re.findall(r"0\.(\d{4})", text))


def test_the_usual_table_of_sts_stays_in_one_piece(program):
    columns = ["system", *(f"STS{year}" for year in range(12, 17)), "STS-B", "SICK-R", "mean"]
    scores = [Score(0.812, top=0.8), Score(0.7, mark="†", remark="tuned here"), *[Score(0.7, mark="†")] * 6]
    source = as_latex(TextTable("STS", columns, [[" · ".join(NAME[:3]), *scores]], digits=3), "tab:x")
    assert source.count(r"\begin{tabular}") == 1 and "0.812" in compiled(program, source, size=11)


def test_a_narrow_table_is_a_plain_tabular_at_the_papers_size():
    source = as_latex(TextTable("Narrow", ["system", "score"], [["sum", Score(0.5)]]), "tab:x")
    assert "\\centering\n\\begin{tabular}{lr}" in source and source.count(r"\begin{table}") == 1
