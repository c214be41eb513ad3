import re
from pathlib import Path

import pytest

from icds_core.catalog.entries import load_built_in
from icds_core.reports.citations import ARTICLES, as_bibtex, to_cite
from tests.support.latex import compiled

BUILT_IN = to_cite(each.entry.citation for each in load_built_in().listed.values() if each.name != "mean")
OWN = ["The lab's data, 50% of {it", "Our lab (2026).", "Doe, Roe and Poe (2020). A_b. J. Things 3. doi:10.1/a_b#c"]


def test_every_built_in_citation_has_authors_a_title_a_venue_and_a_key_of_its_own():
    _, *entries = as_bibtex(BUILT_IN).split("\n\n")
    keys = {re.match(r"@\w+\{(.*),", entry)[1] for entry in entries}
    assert len(keys) == len(BUILT_IN) and {"amigo2022", "gamallo2021", "diaz", "hill2015"} <= keys
    for entry in entries:
        assert re.search(r"(author|editor) = \{([^,\n]+, \w|\{Wikipedia)", entry) and "title =" in entry, entry
        assert re.search("journal|booktitle|publisher|howpublished|school|institution", entry), entry


@pytest.mark.parametrize(
    ("style", "packages", "shown"),
    [
        ("plainnat", "natbib", ["Felix Hill, Roi Reichart, and Anna Korhonen", "10.1162/coli_a_00454", "1/a_b#"]),
        ("plainnat", "natbib,url", ["Sofie Van Landeghem", "Manuel de Prada Corral", "PhD thesis"]),
        ("abbrv", "url", ["F. Hill, R. Reichart, and A. Korhonen", "S. Van Landeghem", "50% of {it"]),
    ],
)
def test_they_compile_with_users_own(program, style, packages, shown):
    Path("cited.bib").write_text(as_bibtex([*BUILT_IN, *OWN]))
    text = compiled(
        program, rf"x\nocite{{*}}\bibliographystyle{{{style}}}\bibliography{{cited}}", packages, bibtex=True
    )
    assert [each for each in shown if each not in text] == []


@pytest.mark.parametrize(
    ("authors", "expected"),
    [
        ("Doe, Roe and Poe", "{Doe} and {Roe} and {Poe}"),
        ("Radford et al.", "{Radford} and others"),
        ("Doe, J., Roe, K. L., & Poe, M.", "Doe, J. and Roe, K. L. and Poe, M."),
        ("Padó, Ulrike", r"Pad{\'o}, Ulrike"),
    ],
)
def test_a_users_authors_may_be_written_in_the_usual_ways(authors, expected):
    assert f"author = {{{expected}}}," in as_bibtex([f"{authors} (2020). Title. Proceedings of X."])


def test_a_work_that_an_earlier_release_recorded_is_cited_once_and_in_full():
    old = "Bruni, Tran and Baroni (2014). Multimodal Distributional Semantics. Journal of AI Research 49."
    new = load_built_in().get("men").entry.citation
    assert to_cite([old, new, OWN[0]]) == [*ARTICLES, new, OWN[0]]
