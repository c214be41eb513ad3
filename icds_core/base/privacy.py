"""Keeping secrets, and the path of the home folder, out of what is shown or shared."""

import os
import re
from collections.abc import Callable
from typing import Any

HIDDEN = "***"

_SECRET_NAME = re.compile(
    r"(?i)(?<![a-z])(?!(pad|unk|mask|cls|sep|bos|eos)_token$)"
    r"((api|access|secret|auth)?(key|token|secret)s?|pass(word|wd|phrase)?|pwd|credentials?|"
    r"auth(orization)?|bearer|cookie|sig(nature)?)$"
)
# A Path keeps only one of an address's two slashes. A password may hold a slash, but does not start as a port does.
_LOGIN = re.compile(r"(\b[a-zA-Z][\w+]+://?)(?:[^\s/]*|[^\s/:]*:(?!\d+/)\S*)@")
_QUERY = re.compile(r"""(\b[a-zA-Z][\w+]+://?[^\s?]*\?)\S*[^\s.,:;)\]}'"]""")
_SETTING = re.compile(r"""([\w-]{4,})(['"]?: ?['"]|=)(?!\$)[^\s,;&)\]}'"]+""")

_secrets: set[str] = set()


def names_secret(name: object) -> bool:
    return _SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))) is not None


def holds_secret(address: str) -> bool:
    """A login, or a parameter that is named as a secret is."""
    return bool(_LOGIN.search(address)) or any(map(names_secret, re.findall(r"[?&]([\w-]+)=", address)))


def keep_secret(value: str) -> str:
    """From now on no message of this process shows it, even one that quotes a plug-in's error."""
    _secrets.add(value)
    return value


def without_logins(text: str) -> str:
    """Each address in it without its user, its password and its query."""
    return _QUERY.sub(rf"\1{HIDDEN}", _LOGIN.sub(rf"\1{HIDDEN}@", text))


def without_secrets(message: str) -> str:
    for secret in sorted(filter(None, tuple(_secrets)), key=len, reverse=True):
        message = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", HIDDEN, message)
    hide = lambda found: found[1] + found[2] + HIDDEN if names_secret(found[1]) else found[0]  # noqa: E731
    return _SETTING.sub(hide, without_logins(message))


def without_home(text: str) -> str:
    """With `~` for the home folder, which every reader of paths takes."""
    folder = os.path.expanduser("~").rstrip("/")  # noqa: PTH111 (Path.home fails where there is none)
    if not folder.startswith("/"):
        return text
    spellings = "|".join(map(re.escape, (folder, os.path.realpath(folder))))
    return re.sub(rf"(?<![\w.~/-])({spellings})(?![\w-]|\.\w)", "~", text)


def shareable(text: str) -> str:
    return without_home(without_logins(text))


def with_texts(value: Any, convert: Callable[[str], str]) -> Any:
    """JSON-like values, with every text and every key converted."""
    if isinstance(value, dict):
        return {with_texts(key, convert): with_texts(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(item, convert) for item in value]
    return convert(str(value)) if isinstance(value, str | os.PathLike) else value
