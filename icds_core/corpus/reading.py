"""Cutting a corpus's files into pieces, reading their articles, and drawing a sample."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor, Job, local_path
from icds_core.base.files import CorpusFile, first_bytes, line_columns_of, lines_of
from icds_core.base.hardware import threads
from icds_core.base.s3 import RemoteFile
from icds_core.base.store import Draft, Store, checksum, digest, package_versions, visible_files
from icds_core.catalog.wordlists import first_words, reads_as
from icds_core.corpus import formats, wikipedia
from icds_core.corpus.folder import CorpusFormat
from icds_core.corpus.formats import Article, LeftOut
from icds_core.corpus.jobs import stored_by

STAGE = "corpus-articles"
STAGE_VERSION = 2
MARKUP_VERSION = 3  # of what is made of a dump's markup
WORDS_PER_FILE = 1_000_000

_OF_AN_ARTICLE = {"article": pl.String(), "title": pl.String(), "words": pl.Int64()}
# `file` is a reference into the store. It holds the article's text, or if it came `parsed`, its tokens.
INDEX = pl.Schema(_OF_AN_ARTICLE | {"file": pl.String(), "parsed": pl.Boolean()})
_INDEX_FILE = "index.parquet"
_NOT_CORPUS = re.compile(r"(?i)(readme|licen[cs]e|copying|thumbs\.db|desktop\.ini)(\.\w+)?|.*multistream-index.*")
_JSON_LINE = re.compile(r'\{\s*".*')
_CONLLU_ROW = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){7,}|1 +(\S+ +){5}\d+( +\S+){3}")


@dataclass(frozen=True)
class Piece:
    path: CorpusFile
    checksum: str  # of the whole file
    format: CorpusFormat
    encoding: str | None
    part: wikipedia.ByteRange
    language: str | None  # where the file declares it


def pieces_of(
    source: Path | Sequence[RemoteFile], format: CorpusFormat | None, encoding: str | None, left_out: LeftOut
) -> list[Piece]:
    def of_file(path: CorpusFile) -> list[Piece]:
        return _pieces_in(path, checksum(path) if isinstance(path, Path) else path.checksum, format, encoding)

    with ThreadPoolExecutor(threads()) as cores:  # the start of a compressed file takes a twentieth of a second
        return [piece for pieces in cores.map(of_file, list(_files(source, left_out))) for piece in pieces]


@lru_cache(maxsize=100_000)  # a command looks at its files before its flow does
def _pieces_in(path: CorpusFile, content: str, format: CorpusFormat | None, encoding: str | None) -> list[Piece]:
    found, parts, language = format or format_of(path, encoding), [(0, path.stat().st_size)], None
    if found == "mediawiki":
        parts, language = wikipedia.ranges_of(path), wikipedia.language_of(path)
    elif found == "parquet":
        parts = wikipedia.ranges_of_groups(path)
    return [Piece(path, content, found, encoding, part, language) for part in parts]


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
        return bool(pattern.fullmatch(first)) or 2 * len([*filter(pattern.fullmatch, filled)]) >= max(len(filled), 1)

    if first.startswith("<doc "):
        return "wikiextractor"
    is_table = {".csv", ".tsv"} & set(path.suffixes) and not is_mostly(_CONLLU_ROW)
    if is_table or re.match(r'\{$|\[\s*($|\{\s*("|$)|")', first):
        advice = "Save it as JSON Lines with a `text`, or give --format text."
        raise IcdsError(f"{path} is a table or one JSON value. {advice}")
    if is_mostly(_JSON_LINE):
        return "jsonl"
    if is_mostly(_CONLLU_ROW):
        return "conllu"
    if re.match(r"(?i)<(\?xml|!doctype|html|mediawiki)", first):
        raise IcdsError(f"{path} is XML or HTML, but no MediaWiki dump in UTF-8. Extract its text first.")
    return "wrapped" if formats.looks_wrapped(lines) else "text"


def _key(piece: Piece) -> str:
    markup = (MARKUP_VERSION, package_versions("mwparserfromhell", "mwconstants"))
    libraries = markup if piece.format == "mediawiki" else None
    return digest(STAGE_VERSION, piece.checksum, piece.format, piece.encoding, piece.part, libraries)


def _articles(piece: Piece, left_out: LeftOut) -> Iterator[Article]:
    if piece.format == "mediawiki":
        return wikipedia.read_dump(piece.path, piece.part, left_out)
    if piece.format == "parquet":
        return wikipedia.read_parquet_texts(piece.path, piece.part, left_out)
    lines = lines_of(piece.path, piece.encoding)
    if piece.format in ("text", "wrapped"):
        return formats.read_text(formats.unwrapped(lines) if piece.format == "wrapped" else lines, left_out)
    read = formats.read_json_lines if piece.format == "jsonl" else formats.read_doc_elements
    return read(piece.path, lines, left_out)


def looks_english(piece: Piece) -> bool:
    """Whether half of the distinct words at its start are on wordfreq's English list."""
    if piece.format == "conllu":
        texts = (line.split()[1] for line in lines_of(piece.path, piece.encoding) if re.match(r"\d+\t\S", line))
    else:
        texts = (article.text for article in _articles(piece, Counter()))
    return reads_as(first_words(texts), "en")


def _text_tables(piece: Piece, left_out: LeftOut) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    rows: list[tuple[str, str | None, int, str]] = []
    words = 0

    def tables() -> tuple[pl.DataFrame, pl.DataFrame]:
        table = pl.DataFrame(rows, _OF_AN_ARTICLE | {"text": pl.String()}, orient="row")
        return table.drop("text"), table.select("article", "text").unique("article", maintain_order=True)

    for article in _articles(piece, left_out):
        if not article.words:
            left_out["articles with no prose"] += 1
            continue
        rows.append((formats.key_of(article.text), article.title, article.words, article.text))
        if (words := words + article.words) >= WORDS_PER_FILE:
            yield tables()
            rows, words = [], 0
    if rows:
        yield tables()


def _token_tables(piece: Piece, left_out: LeftOut) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    for tokens in formats.read_treebank(piece.path, line_columns_of(piece.path, piece.encoding), left_out):
        index = tokens.group_by("group", maintain_order=True).agg(
            pl.col("article").first(), title=pl.lit(None, pl.String), words=(pl.col("pos") != "PUNCT").sum()
        )
        firsts = index.unique("article", keep="first")["group"]
        yield index.drop("group"), tokens.filter(pl.col("group").is_in(firsts.implode())).drop("group")


def _read(piece: Piece, draft: Draft) -> None:
    piece = replace(piece, path=local_path(piece.path)) if isinstance(piece.path, Path) else piece
    left_out, parsed, indexes = Counter[str](), piece.format == "conllu", [INDEX.to_frame()]
    for number, (index, content) in enumerate((_token_tables if parsed else _text_tables)(piece, left_out)):
        content.write_parquet(draft.folder / (name := f"{number:06}.parquet"))
        indexes.append(index.with_columns(file=pl.lit(name), parsed=parsed).cast(INDEX))
    pl.concat(indexes).write_parquet(draft.folder / _INDEX_FILE)
    draft.facts["left_out"] = +left_out


def read_corpus(pieces: Sequence[Piece], store: Store, executor: Executor, left_out: LeftOut) -> pl.DataFrame:
    """The index of all articles, in the order of the files. It holds no text, so it fits in memory."""
    job = Job("Reading", _read, unit="bytes", files=lambda piece: [(piece.path,)] * isinstance(piece.path, Path))
    distinct, indexes = {_key(piece): piece for piece in pieces}, [INDEX.to_frame()]
    entries = stored_by(job, STAGE, distinct, store, executor, lambda piece: piece.part[1] - piece.part[0])
    by_key = {stored.key: stored for stored in entries}
    for stored in (by_key[_key(piece)] for piece in pieces):
        left_out.update(stored.facts["left_out"])
        index = pl.read_parquet(stored.file(_INDEX_FILE), glob=False)
        indexes.append(index.with_columns(file=stored.reference("") + pl.col("file")))
    return pl.concat(indexes)


def sample(index: pl.DataFrame, words: int, seed: int) -> pl.DataFrame:
    """Whole articles, in an order that their titles and the seed fix, until the budget is reached.

    So a smaller sample lies within a larger one, and a newer dump gives nearly the same articles. The order of the
    files plays no part. An article without a title of its own goes by its text.
    """
    has_title = (pl.col("title") != "") & (pl.col("article").n_unique().over("title") == 1)
    names = index.select(pl.when(has_title).then("title").otherwise("article")).to_series()
    lots = [hashlib.blake2b(f"{seed} {name}".encode(), digest_size=8).digest() for name in names]
    drawn = index.with_row_index("place").with_columns(lot=pl.Series(lots, dtype=pl.Binary)).sort("lot", "article")
    return drawn.filter(pl.col("words").cum_sum() - pl.col("words") < words).sort("place").drop("place", "lot")
