"""Citations as BibTeX. The catalog writes them as `Authors (year). Title. Venue. doi:…`."""

import re
import unicodedata
from collections.abc import Sequence

from icds_core.results.formats import latex_text

_CITATION = re.compile(
    r"(?P<authors>.+?)(?P<editor>, editor)? \((?P<year>\d{4})\)\. (?P<title>.+?)\."
    r"(?: (?P<venue>(?!doi:).+?)\.?)?(?: doi:(?P<doi>\S+))?"
)
_JOURNAL = re.compile(r"(?P<journal>.+) (?P<volume>\d+)(?:\((?P<number>\d+)\))?")


def as_bibtex(citations: Sequence[str]) -> str:
    """One that is written otherwise becomes a note."""
    entries: dict[str, str] = {}
    for citation in citations:
        kind, fields = _fields(citation)
        letters = unicodedata.normalize("NFKD", re.split(r"[ ,]", citation)[0]).lower()
        key = (re.sub("[^a-z]", "", letters) or "source") + fields.get("year", "")
        key += "x" * sum(other.rstrip("x") == key.rstrip("x") for other in entries)
        entries[key] = (
            f"@{kind}{{{key},\n" + "".join(f"  {name} = {{{text}}},\n" for name, text in fields.items()) + "}\n"
        )
    return "\n".join(entries.values())


def _fields(citation: str) -> tuple[str, dict[str, str]]:
    if not (found := _CITATION.fullmatch(citation)):
        return "misc", {"note": latex_text(citation)}
    names = re.split(r", | and ", found["authors"].removesuffix(" et al."))
    people = " and ".join(
        [*(f"{{{latex_text(name)}}}" for name in names), *["others"] * found["authors"].endswith("al.")]
    )
    fields = {"editor" if found["editor"] else "author": people, "title": f"{{{latex_text(found['title'])}}}"}
    fields |= {name: found[name] for name in ("year", "doi") if found[name]}
    venue = found["venue"] or ""
    if journal := _JOURNAL.fullmatch(venue):
        return "article", fields | {name: latex_text(text) for name, text in journal.groupdict().items() if text}
    if venue.startswith("Proceedings"):
        return "inproceedings", fields | {"booktitle": latex_text(venue)}
    if found["editor"] and venue:
        return "book", fields | {"publisher": latex_text(venue)}
    return "misc", fields | ({"howpublished": latex_text(venue)} if venue else {})
