"""Finding Stanza's models for a language: the published ones, downloaded once, or a folder of the user's own."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from icds_core.base.errors import UnavailableError, reason_of, unknown_name
from icds_core.base.hashing import digest, package_versions
from icds_core.base.home import home
from icds_core.base.progress import log, progress
from icds_core.catalog.download import PROBE_SECONDS, within_seconds
from icds_core.io.atomic import written_aside
from icds_core.io.checksums import files_checksum

PROCESSORS = ("tokenize", "mwt", "pos", "lemma", "depparse", "constituency")
_INDEX = "resources.json"
_SCRIPTS = dict.fromkeys(("zh-tw", "zh-hk", "zh-mo"), "zh-hant")
_USES_PRETRAIN = ("pos", "depparse", "constituency")


@dataclass(frozen=True)
class StanzaModels:
    pipeline: dict[str, Any]  # arguments for stanza.Pipeline
    processors: list[str]
    checksum: str
    files: tuple[Path, ...]


def trained_models(folder: Path, language: str) -> StanzaModels:
    """A folder with `<processor>.pt` for each processor that the user trained, and `pretrain.pt` if they share one."""
    processors = [name for name in PROCESSORS if (folder / f"{name}.pt").is_file()]
    if "tokenize" not in processors:
        raise UnavailableError(f"{folder} holds no Stanza models: it needs tokenize.pt, and pos.pt and so on.")
    no_index = home() / "stanza" / "no-index.json"
    if not no_index.exists():
        with written_aside(no_index) as scratch:
            scratch.write_text("{}")
    pipeline: dict[str, Any] = {f"{name}_model_path": str(folder / f"{name}.pt") for name in processors}
    shared = [name for name in ("pretrain", "forward_charlm", "backward_charlm") if (folder / f"{name}.pt").is_file()]
    for user in set(processors) & set(_USES_PRETRAIN):
        pipeline |= {f"{user}_{name}_path": str(folder / f"{name}.pt") for name in shared}
    pipeline |= {"lang": language, "dir": str(folder)}
    pipeline |= {"resources_filepath": str(no_index), "allow_unknown_language": True}
    names = [f"{name}.pt" for name in processors + shared]
    return StanzaModels(
        pipeline, processors, files_checksum(folder, names), (*(folder / name for name in names), no_index)
    )


def _folder_and_note(language: str) -> tuple[Path, Path]:
    """A note of a language's files spares later runs the network, and importing Stanza."""
    version = package_versions("stanza")["stanza"]
    folder = Path(os.environ.get("STANZA_RESOURCES_DIR") or home() / "stanza" / str(version)).absolute()
    return folder, home() / "stanza" / f"{language}-{digest(str(folder), version)[:12]}.json"


def download_models(language: str, hurried: bool) -> StanzaModels | None:
    folder, note = _folder_and_note(language)
    noted = _download(language, folder, note.with_suffix(".index.json"), hurried)
    with written_aside(note) as scratch:
        scratch.write_text(json.dumps(noted))
    return models_at_hand(language)


def models_at_hand(language: str) -> StanzaModels | None:
    """Stanza's default package, if it has been downloaded."""
    folder, note = _folder_and_note(language)
    noted = json.loads(note.read_text()) if note.exists() else None
    if noted is None or not all((folder / name).exists() for name in [*noted["files"], _index_name(noted)]):
        return None
    pipeline = {"lang": noted.get("language", language), "dir": str(folder)}
    pipeline["resources_filepath"] = str(folder / _index_name(noted))
    files = tuple(folder / name for name in [*noted["files"], _index_name(noted)])
    return StanzaModels(pipeline, noted["processors"], files_checksum(folder, noted["files"]), files)


def _index_name(noted: dict[str, Any]) -> str:
    """Each language keeps the index that its models came by, since a newer one may name other defaults."""
    return str(noted.get("index", _INDEX))


def _fresh_index(folder: Path, file: Path, hurried: bool) -> dict[str, Any]:
    """Where there is no network, that of a folder which `stanza.download` has filled."""
    from stanza.resources import common

    at_hand = next((each for each in (folder / _INDEX, file) if each.exists()), None)
    with written_aside(file) as scratch:
        try:
            fetch = partial(common.download_resources_json, resources_filepath=str(scratch))
            within_seconds(PROBE_SECONDS if hurried or at_hand else 60, fetch)
        except Exception as error:
            if at_hand is None:
                raise
            log.info("Stanza's index cannot be refreshed (%s), so %s is used.", reason_of(error), at_hand)
            shutil.copyfile(at_hand, scratch)
        return dict(json.loads(scratch.read_text("utf-8")))


def _stanza_language(language: str, index: dict[str, Any]) -> str:
    """A region, as in pt-br, takes its language's models."""
    code = next(
        (code for code in (language, _SCRIPTS.get(language), language.partition("-")[0]) if code in index), None
    )
    if code is None:
        languages = [name for name, entry in index.items() if isinstance(entry, dict) and "alias" not in entry]
        raise unknown_name("Stanza language", language, languages)
    return str(index[code].get("alias", code))


def _download(language: str, folder: Path, index_file: Path, hurried: bool) -> dict[str, Any]:
    from stanza.resources import common

    with _failure_named(language), common.logging_level_context("ERROR", None):
        index = _fresh_index(folder, index_file, hurried)
    name = _stanza_language(language, index)
    default = index[name].get("packages", {}).get("default", {})
    if "tokenize" not in default:
        raise UnavailableError(
            f"Stanza has no tokeniser or parser for the language {language}. Name another parser, or a file of trees."
        )
    packages = {kind: default[kind] for kind in PROCESSORS if kind in default}
    with (
        _failure_named(language),
        common.logging_level_context("ERROR", None),
        progress(f"Fetching Stanza's models for {language}", None, "files"),
    ):
        needed = common.add_dependencies(index, name, common.maintain_processor_list(index, name, None, packages))
        # The lemmatiser `identity` has no file.
        models = [
            (kind, package_name)
            for kind, package_name in common.flatten_processor_list(needed)
            if package_name in index[name].get(kind, {})
        ]
        common.download_models(models, index, name, str(folder))
    files = sorted({f"{name}/{kind}/{package}.pt" for kind, package in models})
    return {"language": name, "processors": list(packages), "files": files, "index": str(index_file)}


@contextmanager
def _failure_named(language: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UnavailableError(
            f"Stanza's models for {language} cannot be had ({reason_of(error)}). To supply them, set "
            "STANZA_RESOURCES_DIR to a folder that `stanza.download` has filled, or name another parser: spacy, or a "
            "file of trees."
        ) from error
