"""Keeping secrets, and the path of the home folder, out of what is shown or shared."""

import os
import re
from collections.abc import Callable
from itertools import starmap
from typing import Any

HIDDEN = "***"

# By the end of a name. The second kind is also used for settings, as in `sort_key` and `pad_token`.
_SECRET_NAME = re.compile(
    r"(?i)^token$|(?<![a-z])((api|access|secret|private|auth|bearer|hf)[_-]?(key|token)|secret|"
    r"pass(word|wd|phrase)|pwd|credentials?|auth(orization)?|cookie)s?$"
)
_MAY_NAME_SECRET = re.compile(r"(?i)(?<![a-z])(key|token|sig|signature)$")
_LIKE_A_KEY = re.compile(r"(?=.*\d|.{12})[\w.~+/=%:-]+", re.ASCII)
# A Path keeps only one of an address's two slashes. A password may hold a slash, but does not start as a port does.
_LOGIN = re.compile(r"(\b[a-zA-Z][\w+]+://?)(?:[^\s/]*|[^\s/:]*:(?!\d+/)\S*)@")
_QUERY = re.compile(r"""(\b[a-zA-Z][\w+]+://?[^\s?]*\?)\S*[^\s.,:;)\]}'"]""")
_SETTING = re.compile(r"""([\w-]{4,})(['"]?: ?['"]|=)(?![$\[{])([^\s,;&)\]}'"]+)""")

_secrets: set[str] = set()


def is_secret(name: object, value: object = "") -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))
    is_like_a_key = isinstance(value, str) and _LIKE_A_KEY.fullmatch(value)
    return bool(_SECRET_NAME.search(words) or (is_like_a_key and _MAY_NAME_SECRET.search(words)))


def holds_secret(address: str) -> bool:
    """A login, or a parameter that is a secret."""
    return bool(_LOGIN.search(address)) or any(starmap(is_secret, re.findall(r"[?&]([\w-]+)=([^&]*)", address)))


def keep_secret(value: str) -> None:
    """From now on no message of this process shows it, even one that quotes a plug-in's error."""
    _secrets.add(value)


def without_logins(text: str) -> str:
    """Each address in it without its user, its password and its query."""
    return _QUERY.sub(rf"\1{HIDDEN}", _LOGIN.sub(rf"\1{HIDDEN}@", text))


def _hidden_if_secret(setting: re.Match[str]) -> str:
    name, separator, value = setting.groups()
    return name + separator + (HIDDEN if is_secret(name, value) else value)


def without_secrets(message: str) -> str:
    for secret in sorted(filter(None, tuple(_secrets)), key=len, reverse=True):
        message = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", HIDDEN, message)
    return _SETTING.sub(_hidden_if_secret, without_logins(message))


def without_home(text: str, mark: str = "~") -> str:
    """With `~` for the home folder, which every reader of paths takes."""
    folder = os.path.expanduser("~").rstrip("/")  # noqa: PTH111 (Path.home fails where there is none)
    if not folder.startswith("/"):
        return text
    spellings = "|".join(map(re.escape, (folder, os.path.realpath(folder))))
    return re.sub(rf"(?<![\w.~/-])({spellings})(?![\w-]|\.\w)", mark, text)


def shareable(text: str) -> str:
    return without_home(without_logins(text))


def with_texts(value: Any, convert: Callable[[str], str]) -> Any:
    """JSON-like values, with every text and every key converted."""
    if isinstance(value, dict):
        return {with_texts(key, convert): with_texts(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(item, convert) for item in value]
    return convert(str(value)) if isinstance(value, str | os.PathLike) else value
