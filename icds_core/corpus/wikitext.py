"""An article's prose, from its MediaWiki markup."""

import re
from collections.abc import Collection
from typing import Any

import mwparserfromhell
from mwconstants.constants.c_media import MEDIA_EXTENSIONS
from mwparserfromhell import nodes

from icds_core.corpus.articles import LeftOut
from icds_core.corpus.wiki_templates import TEMPLATES

_PROSE_TAGS = frozenset(
    """
    a abbr b bdi big blockquote center cite del dfn div em font i ins mark nowiki onlyinclude noinclude p poem q
    s small span strike strong sub sup tt u var
    """.split()
)
_LIST_TAGS = frozenset({"li", "dt", "dd"})
_LIST_MARK = "\x01"  # which XML cannot hold
# These two hold markup of their own, which when unbalanced spoils the parse of all that follows.
_COMMENT = re.compile(r"(?s)<!--.*?(?:-->|$)")
_REFERENCE = re.compile(r"(?is)<ref\b[^<>]*/>|<ref\b[^<>]*>(?:(?!<ref\b).)*?</ref\s*>")
_STYLE = re.compile(r"''+|__[A-Z]+__")
_EMPTIED_BRACKETS = re.compile(r"\s*\([\s,;:]*\)|(?<=\()[\s,;:]+|[\s,;:]+(?=\))")
_BROKEN = re.compile(r"^\s*[|!=*#]|\{\||\|\}|\[\[|\]\]|\{\{|\}\}|</?[a-zA-Z]+(?: [^<>]*)?/?>")
_OTHER_WIKI = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*|simple")
_WIKI_PREFIX = re.compile(r"^:?(?:[a-z]+:(?=\S))*")  # as in wikt:owl
_MEDIA_FILES = (*MEDIA_EXTENSIONS, ".tiff", ".pdf", ".djvu")


def prose_lines(markup: str, hidden_namespaces: Collection[str], left_out: LeftOut) -> list[str]:
    """`hidden_namespaces`, in lower case, are those whose links show no text: files and categories."""
    markup, references = _REFERENCE.subn("", _COMMENT.sub("", markup))
    left_out["references"] += references
    text = _Renderer(hidden_namespaces, left_out).text(mwparserfromhell.parse(markup, skip_style_tags=True))
    lines = []
    for line in _STYLE.sub("", text).split("\n"):
        if _LIST_MARK in line:
            left_out["list items"] += 1
        elif _BROKEN.search(line):
            left_out["lines of markup"] += 1
        else:
            lines.append(_EMPTIED_BRACKETS.sub("", line))
    return lines


class _Renderer:
    def __init__(self, hidden_namespaces: Collection[str], left_out: LeftOut) -> None:
        self._hidden, self._left_out = hidden_namespaces, left_out

    def text(self, code: Any) -> str:
        return "".join(map(self._node, code.nodes)) if code else ""

    def _dropped(self, what: str) -> str:
        self._left_out[what] += 1
        return ""

    def _node(self, node: Any) -> str:
        match node:
            case nodes.Text():
                return str(node)
            case nodes.HTMLEntity():
                return str(node.normalize()).encode(errors="ignore").decode()
            case nodes.Wikilink():
                return self._link(node)
            case nodes.ExternalLink():
                return self.text(node.title) or self._dropped("web addresses")
            case nodes.Heading():
                return self._dropped("headings")
            case nodes.Template():
                return self._template(node) or self._dropped("templates")
            case nodes.Tag():
                return self._tag(node)
        return self._dropped("other markup")

    def _link(self, link: Any) -> str:
        prefix, _, name = str(link.title).strip().partition(":")
        is_hidden = prefix.strip().lower().replace("_", " ") in self._hidden or name.lower().endswith(_MEDIA_FILES)
        if prefix and name and (is_hidden or (not link.text and _OTHER_WIKI.fullmatch(prefix))):
            return self._dropped("links to files, categories and other languages")
        return self.text(link.text) or _WIKI_PREFIX.sub("", self.text(link.title))

    def _tag(self, tag: Any) -> str:
        name = str(tag.tag).strip().lower()
        if name in _PROSE_TAGS:
            return self.text(tag.contents)
        if name in _LIST_TAGS:
            return _LIST_MARK
        if name in ("br", "hr"):
            return " "
        return self._dropped("tables" if name == "table" else "formulae, code and other elements")

    def _template(self, template: Any) -> str:
        """A parser function, such as formatnum, has its first value after a colon."""
        name, colon, first = self.text(template.name).partition(":")
        if (render := TEMPLATES.get(name.strip().lower().replace("_", " "))) is None:
            return ""
        named = {str(each.name).strip(): self.text(each.value).strip() for each in template.params}
        numbered = (named[key] for key in sorted(filter(str.isdecimal, named), key=int))
        values = list(filter(None, [first.strip()] if colon else numbered))
        return render(values, named) if values else ""
