"""Models from the Hugging Face hub, and which of their files are needed."""

import glob
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from icds_core.base.errors import BUSY_STATUSES, BrokenModelError, UnavailableError, describe
from icds_core.base.folders import LocalFolder, home
from icds_core.base.progress import log, progress
from icds_core.base.store import checksum, digest, visible_files
from icds_core.catalog.download import PROBE_SECONDS, TransientError, require_checksum, with_retries, within_seconds

STATIC, TRANSFORMER, ROUTERS = "StaticEmbedding", "Transformer", ("Router", "Asym")
_OTHER_CONFIGS = ("tokenizer_config.json", "processor_config.json", "preprocessor_config.json")
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_SMALL = ("*.json", "*.txt", "*.model", "*.codes", "*.spm", "*.jinja", "*.tiktoken")
# A model's id is a hash of these files, whether or not they are loaded.
_IN_THE_ID = ("*.json", "*.txt", "*.model", "*.codes", "*.spm", "*.safetensors", "*pytorch_model*.bin")
# transformers added these types for the very models whose own code `auto_map` names, so that code is not needed.
_TAKEN_OVER = ("nomic_bert", "gte", "jina_embeddings_v3", "eurobert")
_OTHER_RUNTIMES = ("onnx", "openvino", "coreml", "original")


@dataclass(frozen=True)
class Part:
    """A module of a sentence encoder; or the whole of any other model."""

    folder: Path
    type: str
    route: str | None = None  # of the router that it lies in

    @property
    def kind(self) -> str:
        return self.type.rpartition(".")[2]


def read_json(file: Path, take: Callable[[Any], Any] = dict) -> Any:
    try:
        return take(json.loads(file.read_text("utf-8")))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise BrokenModelError(f"The model file {file} cannot be read: {describe(error)}") from error


def _settings(file: Path) -> Any:
    return read_json(file) if file.is_file() else {}


def _modules(folder: Path) -> list[Part]:
    if (file := folder / "modules.json").is_file():
        return list(read_json(file, lambda modules: [Part(folder / each["path"], each["type"]) for each in modules]))
    is_static = _settings(folder / "config.json").get("model_type") == "model2vec"
    return [Part(folder, f"sentence_transformers.{STATIC if is_static else TRANSFORMER}")]


def _router_config(router: Part) -> Path:
    return file if (file := router.folder / "router_config.json").is_file() else router.folder / "config.json"


def all_parts(folder: Path) -> Iterator[Part]:
    """With those of every route. A router's are looked for only once it has been given."""
    for part in _modules(folder):
        yield part
        if part.kind in ROUTERS:
            types = read_json(_router_config(part), lambda config: dict(config["types"]))
            yield from (Part(part.folder / name, type) for name, type in types.items())


def first_part(folder: Path) -> Part:
    """The part that reads a text. In a router, that of the route which `encode` takes."""
    if not (modules := _modules(folder)):
        raise BrokenModelError(f"{folder / 'modules.json'} lists no modules.")
    first = modules[0]

    def on_route(config: Any) -> Part:
        routes, settings = config["structure"], config["parameters"]
        mapped = settings.get("route_mappings") or {}
        choices = (mapped.get("(None, 'text')"), mapped.get("(None, None)"), "text", settings.get("default_route"))
        route = next(name for name in (*choices, *routes) if name in routes)
        return Part(first.folder / routes[route][0], config["types"][routes[route][0]], route)

    return read_json(_router_config(first), on_route) if first.kind in ROUTERS else first


def is_sentence_encoder(folder: Path) -> bool:
    """The library has other kinds too, such as sparse encoders. Their modules it would replace by a mean."""
    kind = _settings(folder / "config_sentence_transformers.json").get("model_type", "SentenceTransformer")
    return (folder / "modules.json").is_file() and kind == "SentenceTransformer"


def require_usable(folder: Path, name: object) -> None:
    """Needs no weights. Without its own code, a library would put a stock network in a model's place, or ask."""
    for part in all_parts(folder):
        if not Path(os.path.normpath(part.folder)).is_relative_to(os.path.normpath(folder)):
            raise BrokenModelError(f"The model {name} names the module {part.folder}, which lies outside its folder.")
        is_taken_over = _settings(part.folder / "config.json").get("model_type") in _TAKEN_OVER
        configs = _OTHER_CONFIGS if is_taken_over else ("config.json", *_OTHER_CONFIGS)
        custom_code = [f"`auto_map` in {file}" for file in configs if _settings(part.folder / file).get("auto_map")]
        custom_code += [] if part.type.startswith("sentence_transformers.") else [f"the module {part.type}"]
        if custom_code:
            raise BrokenModelError(
                f"The model {name} needs code of its own ({custom_code[0]}), which ICDS never runs. "
                "If you trust that code, load the model in a plug-in."
            )
    if (kind := first_part(folder).kind) not in (TRANSFORMER, STATIC):
        raise BrokenModelError(f"The model {name} starts with a {kind} module, not a {TRANSFORMER} or a {STATIC}.")


def _weights_of(folder: Path, part: Part, names: Collection[str]) -> list[str]:
    """Of a repository's files, the weights that the libraries load for one part."""
    beside = {Path(name).name: name for name in names if (folder / name).parent == part.folder}
    named = _settings(part.folder / "config.json").get("transformers_weights")
    chosen = next((choice for choice in (named, *_WEIGHTS) if choice in beside), "")
    shards = (
        (_settings(part.folder / chosen).get("weight_map") or {}).values() if chosen.endswith(".json") else [chosen]
    )
    return [beside[name] for name in sorted({*shards, "adapter_model.safetensors"}) if name in beside]


class GatedError(UnavailableError):
    """The hub has the model, and wants a token for it. The message says all that there is to do."""


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    files: list[str]
    unfetched: dict[str, str] = field(default_factory=dict)  # the hub's checksums of weights that are never loaded

    @property
    def checksum(self) -> str:
        return digest(self.unfetched | {name: checksum(self.folder / name) for name in _in_the_id(self.files)})

    @property
    def commit(self) -> str:
        return self.folder.name


def note(key: str, facts: Any) -> None:
    """Keeps what the hub has said, so that what is at hand needs no network."""
    LocalFolder(home() / "hub").write(f"{key}.json", json.dumps(facts).encode())


def noted(key: str) -> Any:
    return json.loads(LocalFolder(home() / "hub").read(f"{key}.json") or "null")


def cached(repository: str, revision: str | None) -> tuple[Snapshot | None, bool]:
    """The copy that is at hand, and whether it is final. Only a commit that was fetched before is."""
    from huggingface_hub import constants, try_to_load_from_cache

    facts = noted(digest(repository, revision, str(constants.HF_HUB_CACHE)))
    if facts and all(Path(facts["folder"], name).exists() for name in facts["files"]):
        known = Snapshot(Path(facts["folder"]), facts["files"], facts.get("unfetched", {}))
        return known, known.commit == revision
    for wanted in [revision, "main"] if is_commit(revision) else [revision or "main"]:  # another program's copy
        found = (try_to_load_from_cache(repository, name, revision=wanted) for name in ("config.json", "modules.json"))
        if config := next((file for file in found if isinstance(file, str)), None):
            files = _in_the_id(visible_files(folder := Path(config).parent))
            if any(map(_is_weights, files)):
                return Snapshot(folder, files), False
    return None, False


def snapshot(repository: str, revision: str | None, *, hurried: bool) -> Snapshot:
    """A model's files at a revision: from the hub, or where that fails from its cache."""
    from huggingface_hub import constants

    known, is_final = cached(repository, revision)
    if known and is_final:
        return known
    try:
        if constants.is_offline_mode():
            raise UnavailableError("HF_HUB_OFFLINE is set, and the model is not in the cache")
        known = _download(repository, revision or "main", hurried or known is not None)
    except UnavailableError as error:
        if known is None:
            raise
        if isinstance(error, TransientError):
            log.warning("%s: %s, so the cached commit %s is used.", repository, error, known.commit[:7])
    else:
        for name in {revision, known.commit}:
            note(digest(repository, name, str(constants.HF_HUB_CACHE)), vars(known) | {"folder": str(known.folder)})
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


def _is_weights(name: str) -> bool:
    return name.endswith((".safetensors", ".bin"))


def _in_the_id(names: Iterable[str]) -> list[str]:
    names = [name for name in names if _fits(name, _IN_THE_ID) and Path(name).parts[0] not in _OTHER_RUNTIMES]
    safe = {Path(name).parent for name in names if name.endswith(".safetensors")}
    return [name for name in names if not (name.endswith(".bin") and Path(name).parent in safe)]


def _fits(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _download(repository: str, revision: str, hurried: bool) -> Snapshot:
    """The small files come first, and say which others are needed."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    try:
        commit, listed = with_retries(lambda: _listing(repository, revision, hurried), hurried=hurried)
    except UnavailableError as error:
        if isinstance(error, TransientError | GatedError) or not is_commit(revision):
            raise
        return _download(repository, "main", hurried)  # some mirrors serve nothing else
    if not any(map(_is_weights, listed)):
        raise UnavailableError("the hub has no PyTorch weights for it")
    log.info("Fetching %s from the hub.", repository)
    files: list[str] = []

    def fetch(names: list[str]) -> Path:
        files.extend(names)
        # The library's own bars would stay on the screen, three for each call.
        with _hub_errors(repository, revision), disable_progress_bars(), progress("Downloading", None, "files"):
            folder = Path(snapshot_download(repository, revision=revision, allow_patterns=[*map(glob.escape, names)]))
        if folder.name != commit:
            raise UnavailableError("the model changed while it was being downloaded")
        if missing := [name for name in names if not (folder / name).is_file()]:  # the library fell back on its cache
            raise TransientError(f"the hub did not deliver {missing[0]}")
        return folder

    def small_files(*folders: Path) -> list[str]:
        return [name for name in listed if _fits(name, _SMALL) and Path(name).parent in folders and name not in files]

    if not (first := small_files(Path(), Path("additional_chat_templates"))):
        raise UnavailableError("it has no config.json")
    for part in all_parts(folder := fetch(first)):
        if names := small_files(Path(os.path.relpath(part.folder, folder))):
            fetch(names)
    require_usable(folder, repository)
    if not (weights := [name for part in all_parts(folder) for name in _weights_of(folder, part, listed)]):
        raise UnavailableError("the hub has no PyTorch weights for it under the usual names")
    fetch(weights)
    others = [name for name in _in_the_id(listed) if name not in files]
    files += [name for name in others if (folder / name).is_file()]
    return Snapshot(folder, files, {name: sha256 for name in others if (sha256 := listed[name])})


def _listing(repository: str, revision: str, hurried: bool) -> tuple[str, dict[str, str | None]]:
    """The commit, and its files, with the checksums of the large ones."""
    from huggingface_hub import HfApi

    def ask() -> Any:
        with _hub_errors(repository, revision):
            return HfApi().model_info(repository, revision=revision, timeout=seconds, files_metadata=True)

    info = within_seconds(seconds := PROBE_SECONDS if hurried else 20, ask)
    return str(info.sha), {each.rfilename: each.lfs and each.lfs.sha256 for each in info.siblings or ()}


@contextmanager
def _hub_errors(repository: str, revision: str) -> Iterator[None]:
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError

    try:
        yield
    except GatedRepoError as error:
        raise GatedError(
            f"The model {repository} is gated. Accept its terms on its page on the hub, "
            "and set HF_TOKEN to a token of that account."
        ) from error
    except HfHubHTTPError as error:
        status = error.response.status_code
        private = " (there is no such model, or it is private and needs HF_TOKEN)" * (status == 401)
        kind = TransientError if status in BUSY_STATUSES else UnavailableError
        raise kind(f"the hub answered HTTP {status} for the revision {revision}{private}") from error
    except HFValidationError as error:
        raise UnavailableError("that is not a valid name on the hub") from error
    except Exception as error:  # whatever the hub library's HTTP client raises
        raise TransientError(f"the hub cannot be reached ({type(error).__name__})") from error
