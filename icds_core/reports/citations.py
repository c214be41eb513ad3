"""Whom to cite, and their BibTeX entries."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from icds_core.catalog.entries import load_built_in
from icds_core.reports.latex import latex_text

ARTICLES = (
    "Amigó, Enrique; Ariza-Casabona, Alejandro; Fresno, Víctor; Martí, M. Antònia (2022). Information Theory-based "
    "Compositional Distributional Semantics. Computational Linguistics 48(4). doi:10.1162/coli_a_00454",
    "Gamallo, Pablo; de Prada Corral, Manuel; Garcia, Marcos (2021). Comparing Dependency-based Compositional Models "
    "with Contextualized Word Embeddings. Proceedings of ICAART. doi:10.5220/0010391812581265",
)
_CITATION = re.compile(
    r"(?P<authors>.+?)(?P<others> et al\.)?(?P<editor>, editors?)? \((?:(?P<year>\d{4})|n\.d\.)\)\."
    r"(?: (?P<title>.+?)\.(?: (?P<venue>(?!doi:|https://doi).+?)\.?)?)?"
    r"(?: (?:doi:|https://doi\.org/)(?P<doi>[^\s{}\\%]+?)\.?)?"
)
# The first that fits a venue gives the kind of entry.
_VENUES = {
    "inproceedings": r"(?P<booktitle>Proceedings .+)",
    "phdthesis": r"PhD thesis, (?P<school>.+)",
    "techreport": r"Technical report, (?P<institution>.+)",
    "article": r"(?P<journal>.+?),? (?P<volume>\d+)(?:\((?P<number>\d+)\))?",
    "misc": r"(?P<howpublished>.*)",
}
# A DOI stays as it is, since links are made of it. Without the package url, natbib would read its _ as mathematics.
_PREAMBLE = r'@preamble{"\ifdefined\urlstyle\else\providecommand{\doi}[1]{doi: \texttt{\detokenize{#1}}}\fi"}' + "\n"
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327", "`'^~\"vc", strict=True))


def to_cite(recorded: Iterable[str]) -> list[str]:
    """The two articles, and each work once. A work of the catalog is cited as it stands there today."""

    def work(citation: str) -> object:
        return found.group("year", "title") if (found := _CITATION.fullmatch(citation)) else citation

    current = {work(each.entry.citation): each.entry.citation for each in load_built_in().listed.values()}
    return list(dict.fromkeys(current.get(work(each), each) for each in (*ARTICLES, *recorded)))


def as_bibtex(citations: Sequence[str]) -> str:
    """One that is not written as those of the catalog are becomes a note."""
    entries: dict[str, str] = {}
    for citation in citations:
        kind, fields = _fields(" ".join(citation.split()))
        first = re.split(r"[,(]", citation)[0] if "author" in fields and ", " in fields["author"] else None
        first = first or re.split(r"[ ,']", re.sub(r"(?i)^(the|an?) ", "", citation))[0]
        name = re.sub("[^a-z]", "", unicodedata.normalize("NFKD", first).lower()) or "source"
        stem = name + fields.get("year", "")
        key = stem if stem not in entries else f"{stem}-{sum(each.split('-')[0] == stem for each in entries) + 1}"
        fields |= {"key": name} if "note" in fields else {}  # by which BibTeX sorts what has no author
        fields.setdefault("year", "n.d.")
        lines = "".join(f"  {field} = {{{text}}},\n" for field, text in fields.items())
        entries[key] = f"@{kind}{{{key},\n{lines}}}\n"
    return "\n".join([_PREAMBLE, *entries.values()])


def _text(plain: str) -> str:
    """BibTeX counts braces even after a backslash, and would cut a letter of two bytes in half to abbreviate a name."""

    def accented(found: re.Match[str]) -> str:
        return f"{{\\{_ACCENTS[found[2]]}{' ' * _ACCENTS[found[2]].isalpha()}{found[1]}}}"

    text = latex_text(plain).replace(r"\{", r"\textbraceleft{}").replace(r"\}", r"\textbraceright{}")
    text = re.sub(f"([A-Za-z])([{''.join(_ACCENTS)}])(?![\u0300-\u036f])", accented, unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", text)


def _names(authors: str) -> list[str]:
    """`Family, Given` is told from a list of names by its semicolons, or by a comma in every part."""
    parts = re.split(r"; |,? and |,? & |(?<=\.), ", authors)
    if not ("; " in authors or all(part.count(",") == 1 for part in parts)):
        parts = [name for part in parts for name in part.split(", ")]
    return [_text(part) if part.count(",") == 1 else f"{{{_text(part)}}}" for part in parts]


def _fields(citation: str) -> tuple[str, dict[str, str]]:
    if not (found := _CITATION.fullmatch(citation)):
        return "misc", {"note": _text(citation)}
    people = " and ".join([*_names(found["authors"]), *["others"] * bool(found["others"])])
    venues = {"book": r"(?P<publisher>.+)"} | _VENUES if found["editor"] else _VENUES
    kind, venue = next((kind, at) for kind, form in venues.items() if (at := re.fullmatch(form, found["venue"] or "")))
    fields = {"editor" if kind == "book" else "author": people}
    fields |= {"title": f"{{{_text(found['title'])}}}"} if found["title"] else {}
    fields |= {name: _text(text) for name, text in venue.groupdict().items() if text}
    return kind, fields | {name: found[name] for name in ("year", "doi") if found[name] and found[name].isprintable()}
