"""Stanza as a parser, and the models that it needs."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from icds_core.base.errors import IcdsError, UnavailableError, describe, excerpt, reason_of, unknown_name
from icds_core.base.executor import Paths, local_path
from icds_core.base.folders import home, written_aside
from icds_core.base.hardware import device
from icds_core.base.progress import log, progress
from icds_core.base.store import digest, files_checksum, package_versions
from icds_core.catalog.download import PROBE_SECONDS, within_seconds
from icds_core.catalog.finder import Finder
from icds_core.syntax.parsers.base import ParserSpec, PlainParser, TreeSource
from icds_core.syntax.spelling import NOWHERE
from icds_core.syntax.tokens import Parser, Sentence
from icds_core.syntax.trees import STRUCTURES, flatten

PROCESSORS = ("tokenize", "mwt", "pos", "lemma", "depparse", "constituency")
_GIVEN_BY = {"sequence": "tokenize", "constituency": "constituency", "dependency": "depparse"}
_SCRIPTS = dict.fromkeys(("zh-tw", "zh-hk", "zh-mo"), "zh-hant")
_SHARED = ("pretrain", "forward_charlm", "backward_charlm")


@dataclass(frozen=True)
class StanzaModels:
    folder: Path
    language: str  # as Stanza calls it
    processors: list[str]
    files: list[str]  # within the folder
    index: str  # each language keeps the index that its models came by, since a newer one may name other defaults
    is_trained: bool = False  # by the user, so that the index does not list the files

    @property
    def paths(self) -> Paths:
        return tuple(self.folder / name for name in (*self.files, self.index))

    def arguments(self) -> dict[str, Any]:
        """For `stanza.Pipeline`, on this machine."""
        folder, index = (local_path(path, self.paths) for path in (self.folder, self.folder / self.index))
        arguments = {"lang": self.language, "processors": ",".join(self.processors), "dir": str(folder)}
        for name in (file.removesuffix(".pt") for file in self.files if self.is_trained):
            users = [f"{name}_model"] if name in PROCESSORS else [f"{user}_{name}" for user in self.processors]
            arguments |= {f"{user}_path": str(folder / f"{name}.pt") for user in users}
        return arguments | {"resources_filepath": str(index), "allow_unknown_language": self.is_trained}


def _trained_models(folder: Path, language: str) -> StanzaModels:
    """A folder with `<processor>.pt` for each processor that the user trained, and `pretrain.pt` if they share one."""
    names = [name for name in (*PROCESSORS, *_SHARED) if (folder / f"{name}.pt").is_file()]
    if "tokenize" not in names:
        raise UnavailableError(f"{folder} holds no Stanza models: it needs tokenize.pt, and pos.pt and so on.")
    no_index = home() / "stanza" / "no-index.json"
    if not no_index.exists():
        with written_aside(no_index) as scratch:
            scratch.write_text("{}")
    processors = [name for name in names if name in PROCESSORS]
    return StanzaModels(folder, language, processors, [f"{name}.pt" for name in names], str(no_index), is_trained=True)


def _folder_and_note(language: str) -> tuple[Path, Path]:
    """A note of a language's files spares later runs the network, and importing Stanza."""
    version = package_versions("stanza")["stanza"]
    folder = Path(os.environ.get("STANZA_RESOURCES_DIR") or home() / "stanza" / str(version)).absolute()
    return folder, home() / "stanza" / f"{language}-{digest(str(folder), version)[:12]}.json"


def _downloaded_models(language: str) -> StanzaModels | None:
    """Stanza's default package, if all its files are there."""
    folder, note = _folder_and_note(language)
    with suppress(FileNotFoundError, TypeError):  # no note, or one that lacks a field
        models = StanzaModels(folder, **json.loads(note.read_text()))
        return models if all(path.exists() for path in models.paths) else None
    return None


def _fresh_index(folder: Path, file: Path, hurried: bool) -> dict[str, Any]:
    """Where there is no network, that of a folder which `stanza.download` has filled."""
    from stanza.resources import common

    kept = next((each for each in (folder / "resources.json", file) if each.exists()), None)
    with written_aside(file) as scratch:
        try:
            fetch = partial(common.download_resources_json, resources_filepath=str(scratch))
            within_seconds(PROBE_SECONDS if hurried or kept else 60, fetch)
        except Exception as error:
            if kept is None:
                raise
            log.info("Stanza's index cannot be refreshed (%s), so %s is used.", reason_of(error), kept)
            shutil.copyfile(kept, scratch)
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


def _download(language: str, hurried: bool) -> StanzaModels | None:
    from stanza.resources import common

    folder, note = _folder_and_note(language)
    with _downloading(language):
        index = _fresh_index(folder, index_file := note.with_suffix(".index.json"), hurried)
    name = _stanza_language(language, index)
    default = index[name].get("packages", {}).get("default", {})
    if "tokenize" not in default:
        raise UnavailableError(
            f"Stanza has no tokeniser or parser for the language {language}. Name another parser, or a file of trees."
        )
    packages = {kind: default[kind] for kind in PROCESSORS if kind in default}
    with _downloading(language), progress(f"Fetching Stanza's models for {language}", None, "files"):
        needed = common.add_dependencies(index, name, common.maintain_processor_list(index, name, None, packages))
        listed = common.flatten_processor_list(needed)
        models = [(kind, each) for kind, each in listed if each in index[name].get(kind, {})]  # `identity` has no file
        common.download_models(models, index, name, str(folder))
    files = sorted({f"{name}/{kind}/{package}.pt" for kind, package in models})
    noted = {"language": name, "processors": list(packages), "files": files, "index": str(index_file)}
    with written_aside(note) as scratch:
        scratch.write_text(json.dumps(noted))
    return _downloaded_models(language)


@contextmanager
def _downloading(language: str) -> Iterator[None]:
    """Keeps Stanza quiet, and turns a failure into advice."""
    from stanza.resources import common

    try:
        with common.logging_level_context("ERROR", None):
            yield
    except Exception as error:
        raise UnavailableError(
            f"Stanza's models for {language} cannot be had ({reason_of(error)}). To supply them, set "
            "STANZA_RESOURCES_DIR to a folder that `stanza.download` has filled, or name another parser: spacy, or a "
            "file of trees."
        ) from error


@dataclass(frozen=True)
class Stanza(TreeSource):
    models: StanzaModels | None = field(default=None, compare=False)  # None until they are downloaded

    kind = "stanza"
    options = ("model",)
    libraries = ("stanza", "torch")
    uses_gpu = True
    memory_bytes = 3 * 2**30

    @classmethod
    def find(cls, spec: ParserSpec, language: str, finder: Finder) -> "Stanza":
        if spec.model:
            models: StanzaModels | None = _trained_models(finder.path(spec.model), language)
            name = finder.find(spec.model).name
        else:
            name, label = f"{language}/default", f"Stanza's models for {language}"
            models = _downloaded_models(language) or finder.download(label, label, partial(_download, language))
        if models is None:
            return cls(name, cls.kind, STRUCTURES)
        structures = tuple(structure for structure, processor in _GIVEN_BY.items() if processor in models.processors)
        content = files_checksum(models.folder, models.files)
        return cls(digest(content, language)[:16], cls.kind, structures, name, models=models)

    @property
    def files(self) -> list[Paths]:
        return [self.models.paths] if self.models else []

    def open(self) -> Parser:
        assert self.models is not None
        return PlainParser(StanzaParser(self.models.arguments()))

    def for_corpora(self) -> "Stanza":
        """Constituency trees cost more than all the rest."""
        assert self.models is not None
        processors = [name for name in self.models.processors if name != "constituency"]
        if lacking := [name for name in ("pos", "lemma", "depparse") if name not in processors]:
            raise IcdsError(f"Stanza's models ({self.model}) have no `{lacking[0]}` processor, which counting needs.")
        return replace(self, models=replace(self.models, processors=processors))


class StanzaParser:
    def __init__(self, settings: dict[str, Any]) -> None:
        """`settings` are the pipeline's arguments. Nothing is downloaded here."""
        import stanza

        try:
            settings = _without_unused_charlms(settings)
            self._pipeline = stanza.Pipeline(**settings, use_gpu=device() != "cpu", download_method=None, verbose=False)
        except Exception as error:
            raise IcdsError(f"The Stanza pipeline cannot be loaded: {describe(error)}") from error

    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
        filled = [text for text in texts if text.strip()]
        documents = dict(zip(filled, self._pipeline.bulk_process(filled) if filled else (), strict=True))
        return [
            [_sentence(sentence) for sentence in documents[text].sentences] if text.strip() else [] for text in texts
        ]


def _without_unused_charlms(settings: dict[str, Any]) -> dict[str, Any]:
    """Unlike the other processors, the constituency parser takes any that it is given, and then fails to load."""
    import torch

    given = {f"constituency_{side}_charlm_path": side for side in ("forward", "backward")}
    if given.keys().isdisjoint(settings):
        return settings
    saved = torch.load(settings["constituency_model_path"], "cpu", weights_only=True)["params"]["config"]
    return {name: each for name, each in settings.items() if name not in given or saved[f"charlm_{given[name]}_file"]}


def _sentence(sentence: Any) -> Sentence:
    words = sentence.words
    tree = getattr(sentence, "constituency", None)
    codes = None if tree is None else flatten(tree, _word_or_children)[1]
    if codes is not None and sum(code >= 0 for code in codes) != len(words):
        raise IcdsError(f"Stanza's constituency tree of {excerpt(sentence.text)} does not hold the sentence's words.")
    return Sentence(
        [word.text for word in words],
        [_span(word) for word in words],
        lemmas=[word.lemma for word in words],
        tags=[word.upos for word in words],
        heads=None if words[0].head is None else [word.head - 1 for word in words],
        relations=[word.deprel for word in words],
        constituency=codes,
    )


def _span(word: Any) -> tuple[int, int]:
    """A word that is not written as such, like "el" in Spanish "del", has the span of its token."""
    spans = ((part.start_char, part.end_char) for part in (word, word.parent))
    return next((span for span in spans if None not in span), NOWHERE)


def _word_or_children(node: Any) -> Any:
    return "" if node.is_leaf() or node.is_preterminal() else node.children
