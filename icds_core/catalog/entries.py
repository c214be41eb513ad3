"""The catalog: every named dataset, model and word list, with the user's own entries."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from langcodes import tag_is_valid
from pydantic import AfterValidator, Field, model_validator

from icds_core.errors import IcdsError, unknown_name
from icds_core.paths import home
from icds_core.settings import Settings, read_yaml, validated
from icds_core.storage.addresses import address_of

Kind = Literal["dataset", "embedder", "parser", "wordlist", "corpus", "counts", "resource"]
PLACES = ("mirror", "path", "package", "url", "hub", "pip", "conda")


def _checksum(text: str) -> str:
    text = text.lower() if ":" in text else f"sha256:{text.lower()}"
    if not re.fullmatch(r"sha256:[0-9a-f]{64}|md5:[0-9a-f]{32}", text):
        raise ValueError("a checksum is `sha256:` and 64 hexadecimal digits, or `md5:` and 32.")
    return text


def _language(code: str) -> str:
    if not (re.fullmatch(r"[a-z]{2,3}(-[a-z]+)?", code) and tag_is_valid(code.partition("-")[0])):
        raise ValueError(f"'{code}' is not a language code such as en, es or zh-hans.")
    return code


Checksum = Annotated[str, AfterValidator(_checksum)]
Language = Annotated[str, AfterValidator(_language)]


class Source(Settings):
    """One place where an entry's file or folder may be had."""

    mirror: str | None = None  # below ICDS_MIRROR
    path: str | None = None
    package: str | None = None  # `name/path/inside` of an installed Python package
    url: str | None = None
    hub: str | None = None
    pip: str | None = None  # `name==version`: downloaded and unpacked, never installed
    conda: str | None = None  # a conda-forge package, likewise
    revision: str | None = None
    member: str | None = None  # the file or folder to take from an archive or package
    checksum: Checksum | None = None  # of the archive

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(getattr(self, place) is not None for place in PLACES) != 1:
            raise ValueError(f"a source has exactly one of {', '.join(PLACES)}.")
        if self.revision and not self.hub:
            raise ValueError("only a `hub` source has a `revision`.")
        if (self.pip or self.conda) and not self.member:
            raise ValueError("a `pip` or `conda` source needs the `member` to take from the package.")
        if self.member and not (self.url or self.pip or self.conda):
            raise ValueError("only a `url`, `pip` or `conda` source has a `member`.")
        if self.member and not self.conda and not self.checksum:
            raise ValueError("an archive needs its own `checksum`.")
        if self.checksum and (self.conda or self.hub):
            raise ValueError("a `conda` or `hub` source is fixed by its version, and takes no `checksum`.")
        return self

    @property
    def place(self) -> str:
        return next(place for place in PLACES if getattr(self, place) is not None)

    def __str__(self) -> str:
        return f"{self.place} {getattr(self, self.place)}"


class Entry(Settings):
    kind: Kind
    description: str = ""
    licence: str
    citation: str
    language: Language | None = None
    format: str | None = None
    size: str | None = None  # of the download, in words
    checksum: Checksum | None = None
    sources: tuple[Source, ...] = ()
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(source.url and not (source.checksum or self.checksum) for source in self.sources):
            raise ValueError("an entry with a `url` needs a `checksum`.")
        if not self.sources and self.kind != "dataset":
            raise ValueError("`sources` is missing.")
        return self


@dataclass(frozen=True)
class Listed:
    """An entry with its name, and the folder that its relative paths start from."""

    name: str
    entry: Entry
    base: Path


class _CatalogFile(Settings):
    version: Literal[1] = 1
    entries: dict[str, Any]


@dataclass(frozen=True)
class Catalog:
    listed: dict[str, Listed]

    def names(self, *kinds: Kind) -> list[str]:
        return [name for name, listed in self.listed.items() if not kinds or listed.entry.kind in kinds]

    def get(self, name: str, *kinds: Kind, hint: str = "") -> Listed:
        if name in self.names(*kinds):
            return self.listed[name]
        if name in self.listed:
            raise IcdsError(
                f"'{name}' is in the catalog, but its kind is {self.listed[name].entry.kind}, not {kinds[0]}."
            )
        raise unknown_name(kinds[0] if kinds else "catalog entry", name, self.names(*kinds), hint)


def _built_in_file() -> Path:
    in_wheel = Path(__file__).with_name("data_catalog.yaml")
    return in_wheel if in_wheel.exists() else Path(__file__).parents[2] / "data_catalog.yaml"


def load_catalog(extra: Sequence[Path] = ()) -> Catalog:
    """The built-in entries, then those of ICDS_HOME/catalog.yaml, of ICDS_CATALOG and of `extra`."""
    personal = home() / "catalog.yaml"
    named = [Path(name).expanduser() for name in re.split(r":(?!//)", os.environ.get("ICDS_CATALOG", "")) if name]
    files = [_built_in_file(), *([personal] if personal.exists() else []), *named, *extra]
    listed: dict[str, Listed] = {}
    for file in dict.fromkeys(file if address_of(file) else file.resolve() for file in files):
        for name, values in validated(_CatalogFile, read_yaml(file), str(file)).entries.items():
            if not re.fullmatch(r"\w[\w.-]*", name):
                raise IcdsError(f"{file}: the name '{name}' may hold only letters, digits, dots and hyphens.")
            if name in listed:
                raise IcdsError(f"{file}: '{name}' is in the catalog already. Give your entry another name.")
            listed[name] = Listed(name, validated(Entry, values, f"{file}, entry '{name}'"), file.parent)
    return Catalog(listed)
