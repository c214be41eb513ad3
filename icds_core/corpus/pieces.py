"""A corpus's files, each with its format, cut into the pieces that workers read."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from icds_core.base.errors import IcdsError
from icds_core.corpus.articles import LeftOut
from icds_core.corpus.dumps import ByteRange, language_of, ranges_of
from icds_core.corpus.parquet_texts import ranges_of_groups
from icds_core.corpus.plain_text import looks_wrapped
from icds_core.corpus.settings import CorpusFormat
from icds_core.io.checksums import checksum, visible_files
from icds_core.io.objects import RemoteFile
from icds_core.io.streams import CorpusFile, first_bytes, lines_of

_NOT_CORPUS = re.compile(r"(?i)(readme|licen[cs]e|copying|thumbs\.db|desktop\.ini)(\.\w+)?|.*multistream-index.*")
_JSON_LINE = re.compile(r'\{\s*".*')
_CONLLU_ROW = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){7,}|1 +(\S+ +){5}\d+( +\S+){3}")


@dataclass(frozen=True)
class Piece:
    path: CorpusFile
    checksum: str  # of the whole file
    format: CorpusFormat
    encoding: str | None
    part: ByteRange
    language: str | None  # where the file declares it


def pieces_of(
    source: Path | Sequence[RemoteFile], format: CorpusFormat | None, encoding: str | None, left_out: LeftOut
) -> list[Piece]:
    pieces = []
    for path in _files(source, left_out):
        found, content = (
            format or format_of(path, encoding),
            checksum(path) if isinstance(path, Path) else path.checksum,
        )
        parts, language = [(0, path.stat().st_size)], None
        if found == "mediawiki":
            parts, language = ranges_of(path), language_of(path)
        elif found == "parquet":
            parts = ranges_of_groups(path)
        pieces += [Piece(path, content, found, encoding, part, language) for part in parts]
    return pieces


def _files(source: Path | Sequence[RemoteFile], left_out: LeftOut) -> Iterator[CorpusFile]:
    if isinstance(source, Path) and not source.is_dir():
        yield source
        return
    found: dict[str, CorpusFile]
    if isinstance(source, Path):
        found = {name: source / name for name in visible_files(source)}
    else:
        found = {each.file.name.removeprefix(each.bucket.prefix).strip("/"): each for each in source}
    for *folders, name in sorted((name.split("/") for name in found), key=lambda parts: (parts[:-1], parts[-1])):
        if any(part.startswith((".", "__MACOSX")) for part in (*folders, name)):
            continue
        if _NOT_CORPUS.fullmatch(name):
            left_out[f"files called {name}"] += 1
        else:
            yield found["/".join([*folders, name])]


def format_of(path: CorpusFile, encoding: str | None) -> CorpusFormat:
    start = first_bytes(path, 1_000)
    if start.startswith(b"PAR1"):
        return "parquet"
    if b"<mediawiki" in start:
        return "mediawiki"
    with closing(lines_of(path, encoding)) as stream:
        lines = list(islice(stream, 500))
    filled = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    first = next(iter(filled), "")

    def is_mostly(pattern: re.Pattern[str]) -> bool:
        """So that a stray first line is an error of the format, and does not turn the file into prose."""
        return bool(pattern.fullmatch(first)) or 2 * sum(map(bool, map(pattern.fullmatch, filled))) >= max(
            len(filled), 1
        )

    if first.startswith("<doc "):
        return "wikiextractor"
    if re.match(r'\{$|\[\s*($|\{\s*("|$)|")', first) or (
        {".csv", ".tsv"} & set(path.suffixes) and not is_mostly(_CONLLU_ROW)
    ):
        raise IcdsError(
            f"{path} is a table or one JSON value. Save it as JSON Lines with a `text`, or give --format text."
        )
    if is_mostly(_JSON_LINE):
        return "jsonl"
    if is_mostly(_CONLLU_ROW):
        return "conllu"
    if re.match(r"(?i)<(\?xml|!doctype|html|mediawiki)", first):
        raise IcdsError(f"{path} is XML or HTML, but no MediaWiki dump in UTF-8. Extract its text first.")
    return "wrapped" if looks_wrapped(lines) else "text"
