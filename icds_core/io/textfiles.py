"""Reading text files as people save them. No encoding is guessed: a wrong guess would change scores in silence."""

import codecs
from pathlib import Path

import webencodings

from icds_core.base.errors import IcdsError, UnavailableError


def require_file(path: Path) -> Path:
    if not path.exists():
        raise UnavailableError(f"The file {path} does not exist.")
    if path.is_dir():
        raise IcdsError(f"{path} is a folder, where a file is needed.")
    return path


def read_text(path: Path, encoding: str | None = None) -> str:
    return decoded(require_file(path).read_bytes(), path, encoding)


def encoding_of(start: bytes, named: str | None) -> str:
    """That of the byte-order mark, or else the one that is named, or else UTF-8."""
    try:
        usual = webencodings.Encoding(named or "utf-8", codecs.lookup(named or "utf-8"))
    except LookupError:
        raise IcdsError(f"'{named}' is not the name of an encoding.") from None
    return str(webencodings.decode(start[:4], usual, "ignore")[1].codec_info.name)


def decoded(data: bytes, path: Path, encoding: str | None) -> str:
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
    return text.removeprefix("\ufeff").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    return split_lines(read_text(path, encoding))


def split_lines(text: str) -> list[str]:
    """Lines end at line feeds only: `str.splitlines` would also cut at characters that texts may hold."""
    return text.removesuffix("\n").split("\n") if text else []
