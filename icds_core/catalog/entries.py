"""The catalog: every named dataset, model and word list, with the user's own entries."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from langcodes import tag_is_valid
from pydantic import AfterValidator, Field, model_validator

from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.folders import address_of, home
from icds_core.base.privacy import without_logins
from icds_core.base.progress import log
from icds_core.base.settings import Settings, read_yaml, validate

EntryKind = Literal["dataset", "embedder", "parser", "wordlist", "corpus", "counts", "resource"]
MANY_LANGUAGES = "mul"  # ISO 639's code for texts in several
LANGUAGE = "<language>"  # in a name, it stands for the code of each dataset's language
WIKIPEDIA = "wikipedia"  # the entry, and the format, of the hub's dataset
PLACES = ("mirror", "path", "package", "url", "hub", "pip", "conda")
BUILT_IN_BASE = Path(__file__).parent  # no file of a user's lies here
OWN = "(own)"


def _checksum(text: str) -> str:
    text = text.lower() if ":" in text else f"sha256:{text.lower()}"
    if not re.fullmatch(r"sha256:[0-9a-f]{64}|md5:[0-9a-f]{32}", text):
        raise ValueError("a checksum is `sha256:` and 64 hexadecimal digits, or `md5:` and 32.")
    return text


def _language(code: str) -> str:
    code = code.lower().replace("_", "-")  # as in pt-BR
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
    id: str | None = None  # of a hub's model at that revision. Another commit with this id has the same files
    member: str | None = None  # the file or folder to take from an archive or package
    checksum: Checksum | None = None  # of the archive
    only: str = "*"  # which of the entry's `files` it has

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

    def of_file(self, name: str) -> "Source":
        """Where it stands for a folder."""
        key = "member" if self.member else self.place
        return self.model_copy(update={key: f"{getattr(self, key).rstrip('/')}/{name}"})

    def __str__(self) -> str:
        return without_logins(f"{self.place} {getattr(self, self.place)}")


class Entry(Settings):
    kind: EntryKind
    description: str = ""
    licence: str
    citation: str
    language: Language | None = None
    format: str | None = None
    metric: str | None = None  # a dataset's main one, if not that of its task
    size: str | None = None  # of the download, in words
    checksum: Checksum | None = None
    files: dict[str, Checksum] = Field(default_factory=dict)  # of a dataset whose sources are folders
    sources: tuple[Source, ...] = ()
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.files or self.metric) and self.kind != "dataset":
            raise ValueError("only a dataset has `files` or a `metric`.")
        if any(source.url and not (source.checksum or self.checksum or self.files) for source in self.sources):
            raise ValueError("an entry with a `url` needs a `checksum`.")
        if not self.sources and self.kind != "dataset":
            raise ValueError("`sources` is missing.")
        return self

    @property
    def downloads(self) -> list[Source]:
        return [source for source in self.sources if source.place in ("url", "hub", "pip", "conda")]


@dataclass(frozen=True)
class Listed:
    """An entry with its name, and the folder that its relative paths start from."""

    name: str
    entry: Entry
    base: Path

    @property
    def is_built_in(self) -> bool:
        return self.base == BUILT_IN_BASE

    @property
    def label(self) -> str:
        """What result tables call it. A built-in name stands there only for the built-in entry."""
        return self.name + OWN if not self.is_built_in and self.name in _built_in() else self.name

    def of_file(self, name: str) -> "Listed":
        """As if one of its `files` were all that it has."""
        sources = tuple(each.of_file(name) for each in self.entry.sources if fnmatchcase(name, each.only))
        changes = {"checksum": self.entry.files[name], "sources": sources, "files": {}}
        return replace(self, entry=self.entry.model_copy(update=changes))

    def warn_of_licence(self) -> None:
        if "not stated" in self.entry.licence.lower():
            log.warning(
                "The licence of %s is %s. Ask its authors before you pass it on.", self.name, self.entry.licence
            )


class _CatalogFile(Settings):
    version: Literal[1] = 1
    entries: dict[str, Any]


@dataclass(frozen=True)
class Catalog:
    listed: dict[str, Listed]

    def names(self, *kinds: EntryKind) -> list[str]:
        return [name for name, listed in self.listed.items() if not kinds or listed.entry.kind in kinds]

    def entry_of(self, label: str) -> Entry | None:
        """That of a resource, by its name in result tables."""
        listed = self.listed.get(label.removesuffix(OWN))
        listed = listed if listed and listed.label == label else _built_in().get(label)
        return listed.entry if listed else None

    def get(self, name: str, *kinds: EntryKind, hint: str = "") -> Listed:
        if name in self.names(*kinds):
            return self.listed[name]
        if name in self.listed:
            raise IcdsError(
                f"'{name}' is in the catalog, but its kind is {self.listed[name].entry.kind}, not {kinds[0]}."
            )
        raise unknown_name(kinds[0] if kinds else "catalog entry", name, self.names(*kinds), hint)


def _built_in_file() -> Path:
    in_wheel = BUILT_IN_BASE / "data_catalog.yaml"
    return (in_wheel if in_wheel.exists() else BUILT_IN_BASE.parents[1] / in_wheel.name).resolve()


def _read(file: Path, base: Path) -> dict[str, Listed]:
    entries = validate(_CatalogFile, read_yaml(file), str(file)).entries
    if odd := [name for name in entries if not re.fullmatch(r"\w[\w.-]*", name)]:
        raise IcdsError(f"{file}: the name '{odd[0]}' may hold only letters, digits, dots and hyphens.")
    return {name: Listed(name, validate(Entry, entries[name], f"{file}, entry '{name}'"), base) for name in entries}


@cache
def _built_in() -> dict[str, Listed]:
    return _read(_built_in_file(), BUILT_IN_BASE)


def load_built_in() -> Catalog:
    return Catalog(dict(_built_in()))


def catalog_files() -> list[Path]:
    """The first need not exist."""
    named = filter(None, re.split(r":(?!//)", os.environ.get("ICDS_CATALOG", "")))
    return [home() / "catalog.yaml", *(Path(name).expanduser() for name in named)]


def load_catalog(extra: Sequence[Path] = ()) -> Catalog:
    """The built-in entries, then those of ICDS_HOME/catalog.yaml, of ICDS_CATALOG and of `extra`."""
    personal, *named = catalog_files()
    files = [*([personal] if personal.exists() else []), *named, *extra]
    own: dict[str, Listed] = {}
    for file in dict.fromkeys(file if address_of(file) else file.resolve() for file in files):
        for name, listed in _read(file, file.parent).items() if file != _built_in_file() else ():
            if own.setdefault(name, listed) is not listed:
                raise IcdsError(f"{file}: '{name}' is in the catalog already. Give your entry another name.")
            if listed.label != name:
                log.warning(
                    "%s: '%s' hides the built-in entry of that name, and is called %s.", file, name, listed.label
                )
    return Catalog(_built_in() | own)
