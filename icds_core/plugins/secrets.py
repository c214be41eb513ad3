"""A plug-in's secret arguments. What is stored or shown names a variable of the environment, and never the value."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import SecretStr

from icds_core.base.errors import IcdsError
from icds_core.base.privacy import holds_secret, keep_secret, names_secret, shareable, with_texts, without_home

FROM_ENV = "from_env"


@dataclass(frozen=True, repr=False)
class Secret:
    variable: str
    written: str | None = None  # its value, where the settings spell that out

    def __repr__(self) -> str:
        return f"${self.variable}"

    def value(self) -> str:
        if (value := self.written or os.environ.get(self.variable)) is None:
            raise IcdsError(
                f"A plug-in takes a secret from the environment variable {self.variable}, which is not set."
            )
        return keep_secret(value)


def with_secrets(value: Any, convert: Callable[[Secret], Any], name: str, key: object = "") -> Any:
    """The arguments of the plug-in `name`, with each secret among them converted."""
    if isinstance(value, Mapping) and list(value) == [FROM_ENV]:
        if not re.fullmatch(r"[A-Za-z_]\w*", str(value[FROM_ENV]), re.ASCII):
            raise IcdsError(f"`{FROM_ENV}` takes the name of an environment variable, as in {{{FROM_ENV}: MY_KEY}}.")
        return convert(Secret(value[FROM_ENV]))
    if isinstance(value, Mapping):
        return {inner: with_secrets(item, convert, f"{name}_{inner}", inner) for inner, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(with_secrets(item, convert, f"{name}_{at}", key) for at, item in enumerate(value))
    text = value.get_secret_value() if isinstance(value, SecretStr) else value
    if isinstance(text, str) and text and (names_secret(key) or holds_secret(text)):
        return convert(Secret(re.sub(r"[^A-Z0-9]+", "_", f"ICDS_{name}".upper()), keep_secret(text)))
    return value


def _in_settings(value: Any, convert: Callable[[Secret], Any], other: Callable[[str], str]) -> Any:
    """`other` converts the texts that are no plug-in's arguments."""
    if isinstance(value, list | tuple):
        return [_in_settings(item, convert, other) for item in value]
    if not isinstance(value, dict):
        return with_texts(value, other)
    name = str(value.get("name")).rpartition(":")[2]
    return {
        with_texts(key, other): (
            with_secrets(item, convert, name) if key == "arguments" else _in_settings(item, convert, other)
        )
        for key, item in value.items()
    }


def as_stored(settings: Any) -> Any:
    """Settings as others may see them. A secret that was written out is left to a variable."""
    return with_texts(_in_settings(settings, lambda secret: {FROM_ENV: secret.variable}, shareable), without_home)


def masked(settings: Any) -> Any:
    """Settings as a flow's parameters, of which Prefect keeps a copy."""
    return _in_settings(settings, lambda s: SecretStr(s.written) if s.written else {FROM_ENV: s.variable}, str)


def require_no_secret(settings: Any, keeper: str) -> None:
    def refuse(secret: Secret) -> None:
        if secret.written:
            raise IcdsError(f"{keeper} would keep a plug-in's secret. Write it as {{{FROM_ENV}: VARIABLE}}.")

    _in_settings(settings, refuse, str)
