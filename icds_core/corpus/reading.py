"""The first stage: each piece of a corpus becomes Parquet files of its articles, and an index of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from icds_core.base.hashing import digest, package_versions
from icds_core.cache import Store, Stored
from icds_core.cache.input_files import located
from icds_core.corpus.articles import Article, LeftOut
from icds_core.corpus.dumps import read_dump
from icds_core.corpus.extracted import read_doc_elements, read_json_lines
from icds_core.corpus.parquet_texts import read_parquet_texts
from icds_core.corpus.pieces import Piece
from icds_core.corpus.plain_text import read_text, read_wrapped
from icds_core.corpus.treebanks import read_treebank
from icds_core.execution.work import Runner, Work
from icds_core.io.streams import line_columns_of, lines_of

STAGE = "corpus-articles"
STAGE_VERSION = 1
MARKUP_VERSION = 2  # of what is made of a dump's markup
WORDS_PER_FILE = 1_000_000

# `file` is a reference into the store. It holds the article's text, or if it came `parsed`, its tokens.
INDEX = pl.Schema(
    {"article": pl.String, "title": pl.String, "words": pl.Int64, "file": pl.String, "parsed": pl.Boolean}
)
_INDEX_FILE = "index.parquet"


def _key(piece: Piece) -> str:
    libraries = (
        (MARKUP_VERSION, package_versions("mwparserfromhell", "mwconstants")) if piece.format == "mediawiki" else None
    )
    return digest(STAGE_VERSION, piece.checksum, piece.format, piece.encoding, piece.part, libraries)


def _articles(piece: Piece, left_out: LeftOut) -> Iterator[Article]:
    if piece.format == "mediawiki":
        return read_dump(piece.path, piece.part, left_out)
    if piece.format == "parquet":
        return read_parquet_texts(piece.path, piece.part, left_out)
    lines = lines_of(piece.path, piece.encoding)
    if piece.format in ("text", "wrapped"):
        return (read_text if piece.format == "text" else read_wrapped)(lines, left_out)
    return (read_json_lines if piece.format == "jsonl" else read_doc_elements)(piece.path, lines, left_out)


def _text_tables(piece: Piece, left_out: LeftOut) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    rows: list[tuple[str, str | None, int, str]] = []
    words = 0

    def tables() -> tuple[pl.DataFrame, pl.DataFrame]:
        schema = {"article": pl.String, "title": pl.String, "words": pl.Int64, "text": pl.String}
        table = pl.DataFrame(rows, schema, orient="row")
        return table.drop("text"), table.select("article", "text").unique("article", maintain_order=True)

    for article in _articles(piece, left_out):
        if not article.words:
            left_out["articles with no prose"] += 1
            continue
        rows.append((article.key, article.title, article.words, article.text))
        if (words := words + article.words) >= WORDS_PER_FILE:
            yield tables()
            rows, words = [], 0
    if rows:
        yield tables()


def _token_tables(piece: Piece, left_out: LeftOut) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    for tokens in read_treebank(piece.path, line_columns_of(piece.path, piece.encoding), left_out):
        index = tokens.group_by("group", maintain_order=True).agg(
            pl.col("article").first(), title=pl.lit(None, pl.String), words=(pl.col("pos") != "PUNCT").sum()
        )
        firsts = index.unique("article", keep="first")["group"]
        yield index.drop("group"), tokens.filter(pl.col("group").is_in(firsts.implode())).drop("group")


@dataclass(frozen=True)
class ReadWorker:
    store: Store

    def run(self, piece: Piece) -> None:
        piece = replace(piece, path=located(piece.path)) if isinstance(piece.path, Path) else piece
        left_out, parsed, indexes = Counter[str](), piece.format == "conllu", [INDEX.to_frame()]
        with self.store.put(STAGE, _key(piece)) as stored:
            for number, (index, content) in enumerate((_token_tables if parsed else _text_tables)(piece, left_out)):
                content.write_parquet(stored.folder / (name := f"{number:06}.parquet"))
                indexes.append(index.with_columns(file=pl.lit(name), parsed=parsed).cast(INDEX))
            pl.concat(indexes).write_parquet(stored.folder / _INDEX_FILE)
            stored.facts["left_out"] = +left_out


def read_corpus(pieces: Sequence[Piece], store: Store, runner: Runner, left_out: LeftOut) -> pl.DataFrame:
    """The index of all articles, in the order of the files. It holds no text, so it fits in memory."""
    found: dict[str, Stored | None] = {key: store.get(STAGE, key) for key in set(map(_key, pieces))}
    missing = {_key(piece): piece for piece in pieces if found[_key(piece)] is None}
    jobs = [(piece.part[1] - piece.part[0], piece) for piece in missing.values()]
    work = Work.of("Reading", partial(ReadWorker, store), jobs, 2**30, "bytes")
    runner.do(replace(work, inputs=lambda piece: [(piece.path,)] if isinstance(piece.path, Path) else []))
    indexes = [INDEX.to_frame()]
    for key in map(_key, pieces):
        stored = found[key] or store.require(STAGE, key)
        left_out.update(stored.facts["left_out"])
        indexes.append(_index(stored))
    return pl.concat(indexes)


def _index(stored: Stored) -> pl.DataFrame:
    return pl.read_parquet(stored.file(_INDEX_FILE), glob=False).with_columns(
        file=stored.reference("") + pl.col("file")
    )
