"""Which parser a name stands for: one of ours, or a user's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from icds_core.base.errors import IcdsError, excerpt, unknown_name
from icds_core.base.plugins import Plugin, entry_point, installed_names, names_plugin
from icds_core.catalog.finder import Finder
from icds_core.syntax.parsers.base import ParserSpec, PlainParser, Rules, TreeSource
from icds_core.syntax.parsers.spacy import Spacy
from icds_core.syntax.parsers.stanza import Stanza
from icds_core.syntax.parsers.tree_files import FileOfTrees
from icds_core.syntax.spelling import NOWHERE, locate
from icds_core.syntax.tokens import Parser, Sentence, dependency_sentence


class PluginParser(TreeSource):
    kind = "plug-in"
    options = ("arguments", "version")
    uses_gpu = True

    @classmethod
    def claims(cls, name: str, finder: Finder) -> bool:
        return names_plugin(name) or entry_point("parsers", name) is not None

    @classmethod
    def find(cls, spec: ParserSpec, language: str, finder: Finder) -> "PluginParser":
        plugin = finder.plugin(spec.name, "parsers", spec.arguments, spec.version)
        assert plugin is not None
        return cls(plugin.id[:16], plugin.label, ("sequence", "dependency"), plugin=plugin.loaded())

    def open(self) -> Parser:
        assert self.plugin is not None
        return PlainParser(_Caller(self.plugin))


class _Caller:
    def __init__(self, plugin: Plugin) -> None:
        self._plugin, self._parse = plugin, plugin.instance()

    def parse(self, texts: Sequence[str]) -> list[list[Sentence]]:
        filled = [text for text in texts if text.strip()]
        with self._plugin.running():
            answers = [[list(words) for words in text] for text in self._parse(list(filled))] if filled else []
        if len(answers) != len(filled):
            raise IcdsError(f"The parser {self._plugin.label} must return a list of sentences for each text.")
        parsed = dict(zip(filled, map(self._sentences, filled, answers), strict=True))
        return [parsed.get(text, []) for text in texts]

    def _sentences(self, text: str, answer: list[list[Any]]) -> list[Sentence]:
        try:
            if not all(isinstance(word, Mapping) for words in answer for word in words):
                raise ValueError("each text is a list of sentences, and each sentence a list of mappings")
            # A range or an empty node has a tuple as its id.
            kept = ([word for word in words if not isinstance(word.get("id"), tuple)] for words in answer if words)
            sentences = list(map(dependency_sentence, kept))
            spans = locate([word for each in sentences for word in each.words], text)
            if not spans or 2 * spans.count(NOWHERE) > len(spans):
                raise ValueError("its words do not spell the text")
        except ValueError as error:
            raise IcdsError(f"The parser {self._plugin.label} gave no tree for {excerpt(text)}: {error}.") from None
        places = iter(spans)
        return [replace(each, spans=list(islice(places, len(each.words)))) for each in sentences]


# The first that claims a name gets it.
PARSERS: list[type[TreeSource]] = [Rules, Stanza, Spacy, PluginParser, FileOfTrees]


def find_parser(spec: ParserSpec, language: str, finder: Finder) -> TreeSource:
    kind = next((each for each in PARSERS if each.claims(spec.name, finder)), None)
    if kind is None:
        names = [*(each.kind for each in PARSERS if each.claims(each.kind, finder)), *installed_names("parsers")]
        hint = "A file of CoNLL-U or bracketed trees can stand in for one, and so can file.py:function."
        raise unknown_name("parser", spec.name, names, hint)
    for option in ("model", "arguments", "version"):
        if getattr(spec, option) and option not in kind.options:
            raise IcdsError(f"Parser '{spec.name}' takes no `{option}`.")
    return kind.find(spec, language, finder)
