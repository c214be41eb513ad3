"""spaCy, the fast parser: dependencies only."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from icds_core.base.errors import IcdsError, UnavailableError, describe
from icds_core.base.executor import local_path
from icds_core.base.store import content_checksum
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.syntax.parsers.base import ParserSpec, PlainParser, TreeSource
from icds_core.syntax.tokens import Parser, Sentence

MOST_NEW_STRINGS = 1_000_000  # a pipeline remembers every word that it has met, so it is replaced now and then


class Spacy(TreeSource):
    kind = "spacy"
    options = ("model",)
    libraries = ("spacy",)

    @classmethod
    def find(cls, spec: ParserSpec, language: str, finder: Finder) -> "Spacy":
        if find_spec("spacy") is None:
            raise UnavailableError("spaCy is not installed. To supply it, install this package with its `spacy` extra.")
        usual = (each for each in (f"spacy-{language}", f"{language}_core_news_md") if each in finder.catalog.listed)
        if not (name := spec.model or next(usual, None)):
            raise UnavailableError(
                f"The catalog has no spaCy model for the language {language}. "
                "To supply one, install it and name it: {name: spacy, model: it_core_news_sm}."
            )
        resource = _installed_model(name) or finder.find(name, "parser", "embedder")
        model = None if resource.is_pending else _checked_name(resource, language)
        if model and not spec.model and name.startswith(f"{language}_"):  # one system, whatever the language
            model = model.removeprefix(f"{language}_")
        return cls(resource.checksum[:16], cls.kind, ("sequence", "dependency"), model, resource)

    def open(self) -> Parser:
        assert self.resource is not None
        return PlainParser(SpacyParser(local_path(self.resource.path)))


def _installed_model(name: str) -> Resource | None:
    package = find_spec(name) if name.isidentifier() else None
    folders = package.submodule_search_locations if package else None
    config = next(Path(folders[0]).glob(f"{name}-*/config.cfg"), None) if folders else None
    return Resource(name, config.parent, content_checksum(config.parent), f"package {name}") if config else None


def _checked_name(resource: Resource, language: str) -> str:
    try:
        meta = json.loads((resource.path / "meta.json").read_text("utf-8"))
        release, has_parser = f"{meta['lang']}_{meta['name']}-{meta['version']}", "parser" in meta["pipeline"]
    except (OSError, ValueError, KeyError, TypeError):
        raise IcdsError(f"{resource.path} is not a spaCy model: it has no sound meta.json.") from None
    # Every pipeline that a user trains is called en_pipeline-0.0.0, so a folder goes by its path.
    model = resource.name if resource.origin.startswith(("path", "saved")) else release
    if meta["lang"] != language.partition("-")[0]:
        raise IcdsError(f"The spaCy model {model} is for the language {meta['lang']}, but the texts are in {language}.")
    if not has_parser:
        raise IcdsError(f"The spaCy model {model} has no parser.")
    return model


class SpacyParser:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._load()

    def _load(self) -> None:
        import spacy
        from thinc.api import use_ops

        try:
            with use_ops("numpy", use_blis=False):  # NumPy's own matrix product is the faster
                self._pipeline = spacy.load(self._folder, exclude=["ner"])
        except Exception as error:
            raise IcdsError(f"The spaCy model in {self._folder} cannot be loaded: {describe(error)}") from error
        self._strings_at_start = len(self._pipeline.vocab.strings)

    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
        if len(self._pipeline.vocab.strings) > self._strings_at_start + MOST_NEW_STRINGS:
            self._load()
        # spaCy makes words of extra spaces, and may hang others from them. So it gets single spaces only.
        documents = self._pipeline.pipe((" ".join(text.split()) for text in texts), batch_size=128)
        return [_sentences(document, text) for document, text in zip(documents, texts, strict=True)]


def _sentences(document: Any, text: str) -> list[Sentence]:
    spans, cursor = [], 0
    for token in document:
        start = text.index(token.text, cursor)
        cursor = start + len(token.text)
        spans.append((start, cursor))
    return [
        Sentence(
            [token.text for token in sentence],
            spans[sentence.start : sentence.end],
            lemmas=[token.lemma_ for token in sentence],
            tags=[token.pos_ for token in sentence],
            heads=[-1 if token.head == token else token.head.i - sentence.start for token in sentence],
            relations=[token.dep_ for token in sentence],
        )
        for sentence in (document.sents if len(document) else ())
    ]
