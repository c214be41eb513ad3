"""Reading text files as people save them.

The rules for the encoding are those of the first release. A detector such as charset-normalizer takes some short
Windows-1252 files for another encoding, and damaged UTF-8 for Windows-1252, which would change scores in silence.
"""

import codecs
from pathlib import Path

from icds_core.base.errors import IcdsError, UnavailableError
from icds_core.base.progress import log

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def require_file(path: Path) -> Path:
    if not path.exists():
        raise UnavailableError(f"The file {path} does not exist.")
    if path.is_dir():
        raise IcdsError(f"{path} is a folder, where a file is needed.")
    return path


def read_text(path: Path, encoding: str | None = None) -> str:
    return decoded(require_file(path).read_bytes(), path, encoding)


def decoded(data: bytes, path: Path, encoding: str | None) -> str:
    """A file's text, with plain line ends. Unless it is named, the encoding is told from the content."""
    chosen = encoding or _guess_encoding(path, data)
    try:
        text = data.decode(chosen)
    except LookupError:
        raise IcdsError(f"'{chosen}' is not the name of an encoding.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise IcdsError(f"{path}, line {line}: this is not {chosen} text. Save the file as UTF-8.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise IcdsError(f"{path}, line {line}: a NUL character, so this is not plain text.")
    return text.removeprefix("\ufeff").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def encoding_by_mark(data: bytes) -> str | None:
    """The encoding that a byte-order mark, or UTF-16's zero bytes, give away."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:400]
    if 3 * start[1::2].count(0) > len(start) and not start[::2].count(0):
        return "utf-16-le"
    if 3 * start[::2].count(0) > len(start) and not start[1::2].count(0):
        return "utf-16-be"
    return None


def _guess_encoding(path: Path, data: bytes) -> str:
    if marked := encoding_by_mark(data):
        return marked
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        # Valid multi-byte characters beside the bad byte mean damaged UTF-8, not another encoding.
        if data.decode("utf-8", "ignore").isascii() and b"\0" not in data:
            log.warning("%s is not UTF-8 and was read as Windows-1252. If that is wrong, save it as UTF-8.", path)
            return "cp1252"
    return "utf-8"


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    return split_lines(read_text(path, encoding))


def split_lines(text: str) -> list[str]:
    """Lines end at line feeds only: `str.splitlines` would also cut at characters that texts may hold."""
    return text.removesuffix("\n").split("\n") if text else []
