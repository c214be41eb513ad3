"""Which parser a name stands for."""

from icds_core.base.errors import IcdsError, unknown_name
from icds_core.catalog.finder import Finder
from icds_core.plugins import installed_names
from icds_core.syntax.parsers.base import ParserSpec, TreeSource
from icds_core.syntax.parsers.plugin import PluginParser
from icds_core.syntax.parsers.rules import Rules
from icds_core.syntax.parsers.spacy import Spacy
from icds_core.syntax.parsers.stanza import Stanza
from icds_core.syntax.parsers.tree_files import FileOfTrees

# The first that claims a name gets it.
PARSERS: list[type[TreeSource]] = [
    Rules,
    Stanza,
    Spacy,
    PluginParser,
    FileOfTrees,
]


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
