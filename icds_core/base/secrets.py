"""A plug-in's arguments, and keeping the secrets among them out of what is stored."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import SecretStr

from icds_core.base.errors import IcdsError
from icds_core.base.privacy import holds_secret, is_secret, keep_secret, shareable, with_texts, without_home

FROM_ENV = "from_env"
HOME = "<home>"  # in an argument that names no file, where a `~` would reach the plug-in as it is
_OURS = "ICDS_"  # starts the variable that stands in for a secret which was written out

T = TypeVar("T")
IsFile = Callable[[str], object]


@dataclass(frozen=True, repr=False)
class Secret:
    variable: str
    written: str | float | None = None  # its value, where the settings spell that out

    def __repr__(self) -> str:
        return f"${self.variable}"

    @property
    def possible_setting(self) -> str | None:
        """Its value, unless the user has called it a secret: what only looks like one may change the results."""
        if self.written is None:
            return os.environ.get(self.variable) if self.variable.startswith(_OURS) else None
        return str(self.written)

    def value(self) -> str | float:
        if (value := os.environ.get(self.variable) if self.written is None else self.written) is None:
            raise IcdsError(
                f"A plug-in takes a secret from the environment variable {self.variable}, which is not set."
            )
        keep_secret(str(value))
        return value


def with_secrets(arguments: Any, name: str, convert: Callable[[Secret], Any], is_file: IsFile) -> Any:
    """The arguments of the plug-in `name`, with each secret among them converted. A file's name is none."""

    def walk(value: Any, path: str, key: object, is_within_secret: bool) -> Any:
        is_within_secret = is_within_secret or is_secret(key)
        if isinstance(value, Mapping) and list(value) == [FROM_ENV]:
            if not re.fullmatch(r"[A-Za-z_]\w*", str(value[FROM_ENV]), re.ASCII):
                raise IcdsError(f"`{FROM_ENV}` takes the name of a variable, as in {{{FROM_ENV}: MY_KEY}}.")
            return convert(Secret(value[FROM_ENV]))
        if isinstance(value, Mapping):
            return {inner: walk(item, f"{path}_{inner}", inner, is_within_secret) for inner, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(walk(item, f"{path}_{at}", key, is_within_secret) for at, item in enumerate(value))
        value = value.get_secret_value() if isinstance(value, SecretStr) else value
        may_be_secret = is_within_secret or is_secret(key, value) or holds_secret(str(value))
        if not may_be_secret or type(value) not in (str, int) or value == "" or is_file(str(value)):
            return value
        keep_secret(str(value))
        return convert(Secret(re.sub(r"[^A-Z0-9]+", "_", path.upper()), value))

    return walk(arguments, _OURS + name.rpartition(":")[2], "", False)


def _in_settings(value: Any, of_arguments: Callable[[Any, str], Any], of_texts: Callable[[str], str]) -> Any:
    if isinstance(value, list | tuple):
        return [_in_settings(item, of_arguments, of_texts) for item in value]
    if not isinstance(value, dict):
        return with_texts(value, of_texts)
    return {
        with_texts(key, of_texts): (
            of_arguments(item, str(value.get("name")))
            if key == "arguments"
            else _in_settings(item, of_arguments, of_texts)
        )
        for key, item in value.items()
    }


def as_stored(settings: Any, is_file: IsFile) -> Any:
    """Settings as others may see them. A secret that was written out is left to a variable."""

    def stored(arguments: Any, name: str) -> Any:
        hidden = with_secrets(arguments, name, lambda secret: {FROM_ENV: secret.variable}, is_file)
        return with_texts(hidden, lambda text: without_home(text, "~" if is_file(text) else HOME))

    return _in_settings(settings, stored, shareable)


def mask_secrets(settings: Any) -> Any:
    """Settings as a flow's parameters, of which Prefect keeps a copy."""

    def mask(secret: Secret) -> Any:
        written: Any = secret.written  # a number stays one
        return {FROM_ENV: secret.variable} if written is None else SecretStr(written)

    return _in_settings(settings, lambda arguments, name: with_secrets(arguments, name, mask, os.path.exists), str)


def require_no_secret(settings: Any, keeper: str) -> None:
    def refuse(secret: Secret) -> None:
        if secret.written is not None:
            raise IcdsError(f"{keeper} would keep a plug-in's secret. Write it as {{{FROM_ENV}: VARIABLE}}.")

    _in_settings(settings, lambda arguments, name: with_secrets(arguments, name, refuse, os.path.exists), str)


def map_arguments(value: Any, kind: type[T], convert: Callable[[T], Any]) -> Any:
    """Arguments with their keys in order, and with each single value of this kind converted."""
    if isinstance(value, dict):
        return {key: map_arguments(value[key], kind, convert) for key in sorted(value, key=str)}
    if isinstance(value, list | tuple):
        return [map_arguments(item, kind, convert) for item in value]
    return convert(value) if isinstance(value, kind) else value


def all_of(arguments: dict[str, Any], kind: type[T]) -> list[T]:
    found: list[T] = []
    map_arguments(arguments, kind, found.append)
    return found
