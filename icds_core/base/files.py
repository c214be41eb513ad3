"""Finding and reading users' files: text, compressed or in a bucket."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

import polars as pl
import webencodings

from icds_core.base.errors import IcdsError, UnavailableError, describe
from icds_core.base.folders import address_from
from icds_core.base.privacy import without_home
from icds_core.base.s3 import Bucket, RemoteFile

LONGEST_TEXT = 100_000  # characters


def anchor_path(name: str, base: Path) -> Path:
    """A path that the user wrote, read from the folder of the file that it was written in.

    For an s3:// address it is that of this machine's copy, which `Finder.path` brings up to date.
    """
    if address := address_from(name, base):
        return Bucket.at(address).copy_path()
    return (base / os.path.expanduser(name)).absolute()  # noqa: PTH111 (Path.expanduser fails on Excel's ~$name)


def exists(name: str, base: Path) -> bool:
    """For any text. In a bucket, it goes by this machine's copy."""
    with suppress(IcdsError):
        return os.path.exists(anchor_path(name, base))  # noqa: PTH110 (Path.exists fails on a long text)
    return False


def path_label(name: str, base: Path) -> str:
    """What result tables call a file: its path from the working folder, so `a/vectors.bin` is not `b/vectors.bin`."""
    if address := address_from(name, base):
        return address
    full = os.path.normpath(anchor_path(name, base))
    passes_home = without_home(full) != full and without_home(str(Path.cwd())) == str(Path.cwd())
    return without_home(full if passes_home else min(os.path.relpath(full), full, key=len))


def companions(path: Path) -> list[Path]:
    """The arrays that gensim saves beside a large model."""
    beside = (file for file in path.parent.iterdir() if file.name.startswith(path.name + "."))
    return sorted(file for file in beside if file.suffix in (".npy", ".npz"))


def looks_like_path(name: str) -> bool:
    return "/" in name or re.search(r"\.[A-Za-z]\w*$", name) is not None


def require_file(path: Path) -> Path:
    if not path.exists():
        raise UnavailableError(f"The file {path} does not exist.")
    if path.is_dir():
        raise IcdsError(f"{path} is a folder, where a file is needed.")
    return path


def read_text(path: Path, encoding: str | None = None) -> str:
    return decode(require_file(path).read_bytes(), path, encoding)


def encoding_of(start: bytes, named: str | None) -> str:
    """That of the byte-order mark, or else the one that is named, or else UTF-8."""
    try:
        "".encode(named or "utf-8")  # base64 and its like are codecs too
        usual = webencodings.Encoding(named or "utf-8", codecs.lookup(named or "utf-8"))
    except LookupError:
        raise IcdsError(f"'{named}' is not the name of an encoding.") from None
    return str(webencodings.decode(start[:4], usual, "ignore")[1].codec_info.name)


def decode(data: bytes, path: Path, encoding: str | None) -> str:
    """A file's text, with plain line ends."""
    advice = "Save it as UTF-8. For a file of pairs, you can name its encoding instead, as in `encoding: cp1252`."
    try:
        text = data.decode(chosen := encoding_of(data, encoding))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise IcdsError(f"{path}, line {line}: this is not {chosen} text. {advice}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise IcdsError(f"{path}, line {line}: a NUL character, so this is not plain {chosen} text. {advice}")
    if "\r" in (text := _with_plain_ends(text.removeprefix("\ufeff"))):
        # An old Mac ends lines with returns, and has feeds only within cells. Elsewhere a lone return is a stray one.
        text = text.replace("\r", "\n" if text.count("\r") > text.count("\n") else " ")
    return text


def _with_plain_ends(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n") if "\r" in text else text


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    return split_lines(read_text(path, encoding))


def split_lines(text: str) -> list[str]:
    """Lines end at line feeds only: `str.splitlines` would also cut at characters that texts may hold."""
    return text.removesuffix("\n").split("\n") if text else []


CHARACTERS_AT_A_TIME = 2**20

CorpusFile = Path | RemoteFile

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open}
_OPENERS |= {b"BZh%d" % level: bz2.open for level in range(1, 10)}
_UNREAD = {b"PK\3\4": "a zip archive", b"7z\xbc\xaf": "a 7z archive", b"\x28\xb5\x2f\xfd": "a Zstandard file"}


def cut_short(path: CorpusFile) -> IcdsError:
    return IcdsError(f"{path} is cut short. Copy or download it again; finished work is kept.")


@contextmanager
def damage_named(path: CorpusFile) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise cut_short(path) from None
    except (OSError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None):
            raise
        raise IcdsError(
            f"{path} is damaged ({describe(error)}). Copy or download it again; finished work is kept."
        ) from None


@contextmanager
def open_corpus_file(path: CorpusFile) -> Iterator[IO[bytes]]:
    """The compression is told from the content."""
    with path.open("rb") as raw:
        start = raw.read(8)
    if kind := next((kind for mark, kind in _UNREAD.items() if start.startswith(mark)), None):
        raise IcdsError(f"{path} is {kind}. Unpack it first; only bzip2, gzip and xz files are read as they are.")
    unpacked = next((opener for mark, opener in _OPENERS.items() if start.startswith(mark)), nullcontext)
    with damage_named(path), path.open("rb") as raw, unpacked(raw) as stream:
        yield stream


def is_compressed(path: CorpusFile) -> bool:
    with path.open("rb") as raw:
        return bool(raw.read(8).startswith((*_OPENERS, *_UNREAD)))


def first_bytes(path: CorpusFile, count: int) -> bytes:
    with open_corpus_file(path) as stream:
        return stream.read(count)


def lines_of(path: CorpusFile, encoding: str | None = None) -> Generator[str, None, None]:
    """Lines without their ends."""
    for block in _blocks_of(path, encoding, io.DEFAULT_BUFFER_SIZE):  # small, for those who want only the first lines
        yield from split_lines(block)


def line_columns_of(path: CorpusFile, encoding: str | None = None) -> Iterator[pl.Series]:
    """The same lines many at a time, for files whose lines are short."""
    for block in _blocks_of(path, encoding, CHARACTERS_AT_A_TIME):
        yield pl.Series([block]).str.strip_suffix("\n").str.split("\n")[0]


def _blocks_of(path: CorpusFile, encoding: str | None, size: int) -> Iterator[str]:
    """Checked text in whole lines, with plain line ends, and without the marks of files that were joined."""
    start, line = first_bytes(path, 4 * LONGEST_TEXT), 1
    chosen, end = encoding_of(start, encoding), "\n" if b"\n" in start else None  # returns end lines if no feeds do
    with open_corpus_file(path) as stream:
        # Bad bytes pass the decoder as lone surrogates, so that their line can be named.
        text = io.TextIOWrapper(stream, chosen, "surrogateescape", newline=end)
        try:
            while block := _with_plain_ends(text.read(size) + text.readline()):
                _require_text(block, path, line, chosen)
                line += block.count("\n")
                yield block.removeprefix("\ufeff").replace("\n\ufeff", "\n")
        except UnicodeError:
            raise IcdsError(f"{path} is not {chosen} text. Name its encoding with --encoding.") from None


def _require_text(block: str, path: CorpusFile, first_line: int, encoding: str) -> None:
    place, fault = block.find("\0"), f"a NUL character, so this is not plain {encoding} text."
    try:
        block.isascii() or block[: None if place < 0 else place].encode()
    except UnicodeEncodeError as error:
        place, fault = error.start, f"this is not {encoding} text. Name its encoding, as in --encoding cp1252."
    if place >= 0:
        line = first_line + block.count("\n", 0, place)
        raise IcdsError(f"{path}, line {line}: {fault}")
