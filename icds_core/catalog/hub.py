"""Models on the Hugging Face hub: which commit, which files, and where they are cached."""

import json
import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from icds_core.catalog.download import (
    PROBE_SECONDS,
    TransientError,
    error_for_status,
    require_checksum,
    retried,
    within_seconds,
)
from icds_core.errors import NotFetchedError, UnavailableError
from icds_core.hashing import digest
from icds_core.paths import home, written_aside
from icds_core.progress import log

_WANTED = ("*.json", "*.txt", "*.model", "*.codes", "*.spm", "*.safetensors", "*pytorch_model*.bin")
_OTHER_RUNTIMES = ("onnx", "openvino", "coreml", "original")


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    files: list[str]

    @property
    def commit(self) -> str:
        return self.folder.name


def snapshot(repository: str, revision: str | None, *, download: bool, patient: bool) -> Snapshot:
    """A model's files at a revision. Only a commit that was fetched before needs no word with the hub."""
    from huggingface_hub import constants

    note = home() / "hub" / f"{digest(repository, revision, str(constants.HF_HUB_CACHE))}.json"
    known = _noted(note)
    if known is None or (download and not is_commit(revision)):
        try:
            if constants.is_offline_mode():
                raise UnavailableError("HF_HUB_OFFLINE is set, and the model is not in the cache")
            if not download:
                raise NotFetchedError(f"hub {repository}")
            known = _download(repository, revision or "main", patient and known is None)
        except UnavailableError as error:
            known = known or _in_cache(repository, revision)
            if known is None:
                raise
            if isinstance(error, TransientError):
                log.warning("%s: %s, so the cached commit %s is used.", repository, error, known.commit[:7])
        else:
            with written_aside(note) as scratch:
                scratch.write_text(json.dumps({"folder": str(known.folder), "files": known.files}))
    if revision and is_commit(revision) and known.commit != revision:
        log.warning(
            "%s: the commit %s could not be had, so `main` (%s) is used and recorded.",
            repository,
            revision[:7],
            known.commit[:7],
        )
    return known


def verify(found: Snapshot, name: str) -> bool:
    """Checks files against the hashes that the hub's cache names them by. False if the weights have no such name."""
    checked = set()
    for file in found.files:
        blob = (found.folder / file).resolve()
        if re.fullmatch("[0-9a-f]{64}", blob.name):
            require_checksum(blob, f"sha256:{blob.name}", f"'{name}' at {blob}", "Delete it to download it again.")
            checked.add(file)
    return checked >= set(filter(_is_weights, found.files))


def is_commit(revision: str | None) -> bool:
    return re.fullmatch("[0-9a-f]{40}", revision or "") is not None


def _noted(note: Path) -> Snapshot | None:
    if not note.exists():
        return None
    noted = json.loads(note.read_text())
    folder = Path(noted["folder"])
    whole = all((folder / name).exists() for name in noted["files"])
    return Snapshot(folder, noted["files"]) if whole else None


def _in_cache(repository: str, revision: str | None) -> Snapshot | None:
    """A copy that another program put in the hub's cache."""
    from huggingface_hub import try_to_load_from_cache

    for wanted in [revision, "main"] if is_commit(revision) else [revision or "main"]:
        config = try_to_load_from_cache(repository, "config.json", revision=wanted)
        if isinstance(config, str):
            folder = Path(config).parent
            files = _needed([file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()])
            if any(map(_is_weights, files)):
                return Snapshot(folder, files)
    return None


def _is_weights(name: str) -> bool:
    return name.endswith((".safetensors", ".bin"))


def _needed(names: list[str]) -> list[str]:
    """The files that PyTorch loading needs, with the weights last: a copy that has them is whole."""
    safe = {Path(name).parent for name in names if name.endswith(".safetensors")}
    wanted = [
        name
        for name in names
        if any(fnmatch(name, pattern) for pattern in _WANTED)
        and Path(name).parts[0] not in _OTHER_RUNTIMES
        and not (name.endswith(".bin") and Path(name).parent in safe)
    ]
    return sorted(wanted, key=lambda name: (_is_weights(name), "/" not in name, name))


def _download(repository: str, revision: str, patient: bool) -> Snapshot:
    try:
        commit, names = retried(lambda: _listing(repository, revision, patient), patient=patient)
    except UnavailableError as error:
        if isinstance(error, TransientError) or not is_commit(revision):
            raise
        revision = "main"  # some mirrors serve nothing else
        commit, names = retried(lambda: _listing(repository, revision, patient), patient=patient)
    files = _needed(names)
    if not any(map(_is_weights, files)):
        raise UnavailableError("the hub has no PyTorch weights for it")
    log.info("Fetching %s from the hub.", repository)
    # Some mirrors serve files only by branch, others only by commit. By branch, the hub's cache learns the branch too.
    try:
        return _download_files(repository, revision, files)
    except UnavailableError:
        return _download_files(repository, "main" if revision == commit else commit, files)


def _download_files(repository: str, revision: str, files: list[str]) -> Snapshot:
    from huggingface_hub import hf_hub_download

    folders = set()
    for name in files:
        try:
            file = Path(hf_hub_download(repository, name, revision=revision))  # it draws its own progress bar
        except Exception as error:
            raise TransientError(f"the hub did not deliver {name} ({type(error).__name__})") from error
        folders.add(file.parents[name.count("/")])
    if len(folders) > 1:
        raise UnavailableError("the model changed on the hub while it was being downloaded")
    return Snapshot(folders.pop(), files)


def _listing(repository: str, revision: str, patient: bool) -> tuple[str, list[str]]:
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    seconds = 20 if patient else PROBE_SECONDS
    try:
        info = within_seconds(seconds, lambda: HfApi().model_info(repository, revision=revision, timeout=seconds))
    except HfHubHTTPError as error:
        status = error.response.status_code
        raise error_for_status(status)(f"the hub answered HTTP {status} for the revision {revision}") from error
    except TransientError:
        raise
    except HFValidationError as error:
        raise UnavailableError("that is not a valid name on the hub") from error
    except Exception as error:  # whatever the hub library's HTTP client raises
        raise TransientError(f"the hub cannot be reached ({type(error).__name__})") from error
    return str(info.sha), [sibling.rfilename for sibling in info.siblings or ()]
