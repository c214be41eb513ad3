"""Finding Stanza's models for a language: the published ones, downloaded once, or a folder of the user's own."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from icds_core.catalog.download import PROBE_SECONDS, within_seconds
from icds_core.errors import IcdsError, NotFetchedError, UnavailableError, describe, unknown_name
from icds_core.hashing import digest, files_checksum, package_versions
from icds_core.paths import home, written_aside
from icds_core.progress import progress

PROCESSORS = ("tokenize", "mwt", "pos", "lemma", "depparse", "constituency")
_USES_PRETRAIN = ("pos", "depparse", "constituency")


@dataclass(frozen=True)
class StanzaModels:
    pipeline: dict[str, Any]  # arguments for stanza.Pipeline
    processors: list[str]
    checksum: str
    files: tuple[Path, ...]


def own_models(folder: Path, language: str) -> StanzaModels:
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
    pipeline |= {"lang": language, "dir": str(folder), "processors": ",".join(processors)}
    pipeline |= {"resources_filepath": str(no_index), "allow_unknown_language": True}
    names = [f"{name}.pt" for name in processors + shared]
    return StanzaModels(
        pipeline, processors, files_checksum(folder, names), (*(folder / name for name in names), no_index)
    )


def published_models(language: str, *, download: bool, patient: bool) -> StanzaModels:
    """Stanza's default package. A note of its files spares later runs the network, and importing Stanza."""
    version = package_versions("stanza")["stanza"]
    folder = Path(os.environ.get("STANZA_RESOURCES_DIR") or home() / "stanza" / str(version)).absolute()
    note = home() / "stanza" / f"{language}-{digest(str(folder), version)[:12]}.json"
    noted = json.loads(note.read_text()) if note.exists() else None
    if noted is None or not all((folder / name).exists() for name in [*noted["files"], "resources.json"]):
        if not download:
            raise NotFetchedError(f"Stanza's models for {language}")
        noted = _download(language, folder, patient)
        with written_aside(note) as scratch:
            scratch.write_text(json.dumps(noted))
    pipeline = {"lang": language, "dir": str(folder), "processors": ",".join(noted["processors"])}
    files = tuple(folder / name for name in [*noted["files"], "resources.json"])
    return StanzaModels(pipeline, noted["processors"], files_checksum(folder, noted["files"]), files)


def _download(language: str, folder: Path, patient: bool) -> dict[str, list[str]]:
    import stanza
    from stanza.resources import common

    try:
        with progress(f"Fetching Stanza's models for {language}", None, "files"):
            if not (folder / "resources.json").exists():
                seconds = 60 if patient else PROBE_SECONDS
                with common.logging_level_context("ERROR", None):
                    within_seconds(seconds, lambda: common.download_resources_json(str(folder)))
            index = common.load_resources_json(str(folder))
            if language not in index:
                languages = [name for name, entry in index.items() if isinstance(entry, dict) and "alias" not in entry]
                raise unknown_name("Stanza language", language, languages)
            name = index[language].get("alias", language)
            processors = [kind for kind in PROCESSORS if kind in index[name]["packages"]["default"]]
            fetched = stanza.download(
                name, str(folder), processors=",".join(processors), download_json=False, logging_level="ERROR"
            )
    except IcdsError as error:
        if not isinstance(error, UnavailableError):
            raise
        raise _unavailable(language, str(error)) from error
    except Exception as error:
        raise _unavailable(language, describe(error).partition(":")[0]) from error
    files = [f"{name}/{kind}/{package}.pt" for kind, package in fetched]
    return {"processors": processors, "files": sorted(file for file in files if (folder / file).exists())}


def _unavailable(language: str, cause: str) -> UnavailableError:
    return UnavailableError(
        f"Stanza's models for {language} cannot be had ({cause}). To supply them, set STANZA_RESOURCES_DIR to a "
        "folder that `stanza.download` has filled, or name another parser: spacy, or a file of trees."
    )
