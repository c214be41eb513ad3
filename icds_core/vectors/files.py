"""Files of static vectors, read as a stream of words and rows. The format is told from the content.

gensim reads its own files and fastText's. The word2vec and GloVe formats are read here: gensim holds the whole
table in memory, goes by the extension, cuts words at spaces and ignores rows beyond the promised count.
"""

import gzip
import json
import re
import shutil
import struct
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from safetensors import safe_open

from icds_core.base.arrays import Floats, read_arrays, write_arrays
from icds_core.base.errors import IcdsError, UnavailableError, describe, excerpt
from icds_core.base.files import companions, damage_named, is_compressed, open_corpus_file

_FASTTEXT_MAGIC = struct.pack("<i", 793712314)
_PICKLE = re.compile(rb"\x80[\x02-\x05]")
_LONGEST_WORD_BYTES = 4096
_ARRAYS_FILE, _WORDS_FILE = "table.safetensors", "words.json"
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)\s*")
# A word may hold spaces ("st louis", "route 66"), but one that ends in a fraction is a row too long.
_ENDS_IN_FRACTION = re.compile(rb"\s[-+]?[0-9]*\.[0-9]+(e[-+]?[0-9]+)?$")

WordRows = Iterator[tuple[str, Floats]]


@dataclass(frozen=True)
class Subwords:
    """fastText's vectors of character n-grams."""

    vectors: Floats
    shortest: int
    longest: int
    floret: dict[str, Any] | None = None  # spaCy's settings, if it is floret that hashed them


@dataclass(frozen=True)
class VectorFile:
    rows: WordRows
    subwords: Subwords | None = None


def is_table_folder(folder: Path) -> bool:
    """A spaCy model, or a table that `write_vectors` wrote."""
    return (folder / "vocab" / "key2row").is_file() or (folder / _ARRAYS_FILE).is_file()


def _start_of(path: Path) -> bytes:
    if path.is_file():
        with suppress(IcdsError, OSError), _decompressed(path) as stream:  # reading it will name the fault
            return stream.read(100)
    return b""


def is_pickle(path: Path) -> bool:
    return _PICKLE.match(_start_of(path)) is not None


def has_subwords(path: Path) -> bool:
    """Whether it is a model of fastText's or floret's. Nothing is loaded."""
    if (path / _ARRAYS_FILE).is_file():
        with safe_open(path / _ARRAYS_FILE, "numpy") as arrays:
            return "subwords" in list(arrays.keys())
    if path.is_dir():
        return _floret_settings(path) is not None
    start = _start_of(path)
    return start.startswith(_FASTTEXT_MAGIC) or bool(_PICKLE.match(start) and b"FastText" in start)


def write_vectors(source: VectorFile, folder: Path) -> None:
    """In a form that holds all of any table, and no code."""
    words, vectors = zip(*source.rows, strict=True)
    arrays = {"vectors": np.array(vectors, np.float32)}
    if subwords := source.subwords:
        arrays |= {"subwords": subwords.vectors, "lengths": np.array([subwords.shortest, subwords.longest])}
    folder.mkdir()
    write_arrays(arrays, folder / _ARRAYS_FILE)
    (folder / _WORDS_FILE).write_text(json.dumps(words))


def _read_table(folder: Path) -> VectorFile:
    arrays, words = read_arrays(folder / _ARRAYS_FILE), json.loads((folder / _WORDS_FILE).read_text())
    subwords = Subwords(arrays["subwords"], *arrays["lengths"].tolist()) if "subwords" in arrays else None
    return VectorFile(zip(words, arrays["vectors"], strict=True), subwords)


@contextmanager
def open_vectors(path: Path, *, named_by_user: bool) -> Iterator[VectorFile]:
    """A pickle can run code when it is loaded, so one is read only if the user named it."""
    if path.is_dir():
        yield _read_table(path) if (path / _ARRAYS_FILE).is_file() else _read_spacy(path)
        return
    with _decompressed(path) as stream:
        start = stream.read(4)
        stream.seek(0)
        if _PICKLE.match(start) and not named_by_user:
            raise IcdsError(f"{path} is a pickle, which is loaded only when you name its path yourself.")
        if _PICKLE.match(start) or start == _FASTTEXT_MAGIC:
            yield _read_by_gensim(path, stream, is_fasttext=start == _FASTTEXT_MAGIC)
        else:
            yield VectorFile(_word2vec_rows(path, stream))


@contextmanager
def _decompressed(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as raw:
        is_zip = raw.read(4) == b"PK\x03\x04"
    if not is_zip:
        with open_corpus_file(path) as stream:
            yield stream
        return
    try:
        with damage_named(path), zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
            if len(names) != 1:
                raise IcdsError(f"{path} holds {len(names)} files ({', '.join(names[:5])}). Unpack it and name one.")
            with archive.open(names[0]) as stream:
                yield stream
    except zipfile.BadZipFile as error:
        raise IcdsError(f"{path} is damaged or cut short: {describe(error)}") from error


def _word2vec_rows(path: Path, stream: IO[bytes]) -> WordRows:
    if stream.read(2) in (b"\xff\xfe", b"\xfe\xff"):
        raise IcdsError(f"{path} is UTF-16 text. Save it as UTF-8.")
    stream.seek(0)
    first = stream.readline(2**20).removeprefix(b"\xef\xbb\xbf")
    if first.strip().count(b"\r") > 1:
        raise IcdsError(f"{path} ends its lines with carriage returns alone. Save it with line feeds.")
    header = _HEADER.fullmatch(first)
    if header is None:
        yield from _text_rows(path, chain([first], stream), None, 1)
        return
    promised, width = int(header[1]), int(header[2])
    if not 0 < width <= 2**20:
        raise IcdsError(f"{path}: its first line promises vectors of {width} numbers.")
    sample = stream.read(_LONGEST_WORD_BYTES + 64 * width)
    stream.seek(stream.tell() - len(sample))
    count = 0
    for row in _text_rows(path, stream, width, 2) if _is_text(sample) else _binary_rows(path, stream, width):
        count += 1
        yield row
    if count != promised:
        raise IcdsError(f"{path}: its first line promises {promised:,} vectors, but it holds {count:,}.")


def _is_text(sample: bytes) -> bool:
    """Whether the first row is a word and numbers in writing. Raw floats hardly ever look so."""
    row = sample.lstrip(b"\r\n").partition(b"\n")[0]
    raw_bytes = len(re.findall(rb"[\x00-\x08\x0e-\x1f]", sample))
    written = re.fullmatch(rb"(?i).*[ \t]([-+]?[0-9.,]+(e[-+]?[0-9]+)?|[-+]?nan|[-+]?inf)\s*", row)
    return 100 * raw_bytes < len(sample) + 1 and (written is not None or sample.isascii())


def _decoded(word: bytes) -> str:
    # A character that was cut in two becomes U+FFFD, so the word cannot pass for a shorter one.
    return word.decode("utf-8", "replace")


def _text_rows(path: Path, lines: Iterator[bytes] | IO[bytes], width: int | None, first_line: int) -> WordRows:
    for number, line in enumerate(lines, first_line):
        if not line.strip():
            continue
        width = width or _width_of(path, line)
        word, *fields = line.rsplit(None, width)  # bytes split at ASCII spaces only
        if len(fields) == width - 1 and line[:1].isspace():  # the word is itself a space
            word, fields = line[:1], [word, *fields]
        try:
            if len(fields) != width or _ENDS_IN_FRACTION.search(word):
                raise ValueError
            with np.errstate(over="ignore"):
                vector = np.array(fields, np.float32)
        except ValueError:
            shown = excerpt(_decoded(line.strip()), 40)
            raise IcdsError(f"{path}, line {number}: expected a word and {width} numbers, not {shown}.") from None
        yield _decoded(word.strip() or word), vector


def _width_of(path: Path, line: bytes) -> int:
    width = 0
    for field in reversed(line.split()[1:]):
        try:
            float(field)
        except ValueError:
            break
        width += 1
    if not width:
        raise IcdsError(
            f"{path} is not a file of word vectors: it starts with {excerpt(_decoded(line.strip()), 40)}. "
            "The formats read are word2vec (text and binary), GloVe, fastText and gensim."
        )
    return width


def _binary_rows(path: Path, stream: IO[bytes], width: int) -> WordRows:
    size, data, at = 4 * width, b"", 0
    while True:
        space = data.find(b" ", at, at + _LONGEST_WORD_BYTES)
        if space >= 0 and space + 1 + size <= len(data):
            yield _decoded(data[at:space].lstrip(b"\n")), np.frombuffer(data, "<f4", width, space + 1)
            at = space + 1 + size
        elif space < 0 and len(data) - at > _LONGEST_WORD_BYTES:
            raise IcdsError(f"{path} does not hold the binary vectors of {width} numbers that it promises.")
        elif more := stream.read(2**22):
            data, at = data[at:] + more, 0
        else:
            return  # a row cut short shows in the count


@contextmanager
def _as_gensim_opens_it(path: Path, stream: Any, *, is_fasttext: bool) -> Iterator[str]:
    """gensim decompresses by the extension, so it gets a plain copy of a file whose extension would mislead it.

    It also misreads a fastText model through gzip.
    """
    looks_plain = not is_compressed(path) and path.suffix not in (".gz", ".bz2", ".xz", ".zst")
    if looks_plain or (path.suffix == ".gz" and isinstance(stream, gzip.GzipFile) and not is_fasttext):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "vectors").open("wb") as plain:
            shutil.copyfileobj(stream, plain)
        for file in companions(path):
            Path(folder, "vectors" + file.name.removeprefix(path.name)).symlink_to(file.absolute())
        yield str(Path(folder, "vectors"))


def _read_by_gensim(path: Path, stream: Any, *, is_fasttext: bool) -> VectorFile:
    from gensim.models import KeyedVectors
    from gensim.models.fasttext import load_facebook_vectors
    from gensim.utils import SaveLoad

    try:
        with _as_gensim_opens_it(path, stream, is_fasttext=is_fasttext) as name:
            mapping = None if name.endswith(".gz") else "r"
            model = load_facebook_vectors(name) if is_fasttext else SaveLoad.load(name, mmap=mapping)
    except FileNotFoundError as error:
        raise IcdsError(f"{path} needs the file {Path(error.filename).name} beside it, which is missing.") from error
    except Exception as error:
        kind = "fastText model" if is_fasttext else "gensim file"
        raise IcdsError(f"{path} cannot be read as a {kind}: {describe(error)}") from error
    if not isinstance(table := getattr(model, "wv", model), KeyedVectors):
        raise IcdsError(f"{path} holds a {type(model).__name__}, not word vectors.")
    subwords = Subwords(table.vectors_ngrams, table.min_n, table.max_n) if getattr(table, "bucket", 0) else None
    return VectorFile(zip(map(str, table.index_to_key), table.vectors, strict=True), subwords)


def _floret_settings(folder: Path) -> dict[str, Any] | None:
    file = folder / "vocab" / "vectors.cfg"
    settings = json.loads(file.read_bytes()) if file.is_file() else {}
    return settings if settings.get("mode") == "floret" else None


def _read_spacy(folder: Path) -> VectorFile:
    try:
        from spacy.vocab import Vocab
    except ImportError:
        raise UnavailableError(
            f"Reading the vectors of {folder.name} needs spaCy: install the `spacy` extra."
        ) from None
    vocabulary = Vocab().from_disk(folder / "vocab", exclude=["lookups"])
    vectors = vocabulary.vectors
    if floret := _floret_settings(folder):  # it lists no words, and a table has at least one row
        subwords = Subwords(vectors.data, vectors.minn, vectors.maxn, floret)
        return VectorFile(iter([("", np.zeros(vectors.shape[1], np.float32))]), subwords)
    return VectorFile((vocabulary.strings[key], vectors.data[row]) for key, row in vectors.key2row.items())
