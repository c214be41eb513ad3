"""The prose of Wikipedia, from a dump or from Parquet."""

import bz2
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate, groupby, pairwise, takewhile
from typing import Any
from xml.etree import ElementTree

import mwparserfromhell
import regex
from mwconstants.constants.c_media import MEDIA_EXTENSIONS
from mwconstants.namespaces import prefixes_to_canonical
from mwparserfromhell import nodes
from mwparserfromhell.parser import ParserError

from icds_core.base.errors import IcdsError, describe
from icds_core.base.files import CorpusFile, cut_short, damage_named, first_bytes, is_compressed, open_corpus_file
from icds_core.corpus.formats import SHORTEST_WIKI_LINE, Article, LeftOut, article_of, article_of_record

Render = Callable[[list[str], Mapping[str, str]], str]  # from the numbered and the named values

_NUMBER = re.compile(r"[-+−]?[\d.,]*\d(?:[+/]\d+)*(?:e[-+]?\d+)?")
_RANGE_WORD = re.compile(r"(to|and|or|by|x|×|-|–|\+/-|±|\+|to about),?(\(-\))?|xx|\*|,")
_UNIT = re.compile(
    r"(?:e(3|6|9|12))?(sq|cu)?([kcmμn]?m[23]?|mi|nmi|ft|in|yd|acres?|ha|[km]?g|t|lb|oz|m?[lL]|°?[CF]|K|mph|km/h|m/s|kn|"
    r"[kMG]?W|hp|AU|ly|miles?|feet|foot|metres?|meters?|tonnes?)"
)
_MULTIPLES = {"3": "thousand", "6": "million", "9": "billion", "12": "trillion"}
_RAISED = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_HOLE, _LIST_MARK = "\x02", "\x01"  # which XML cannot hold. A hole stands for words that cannot be told


def _unit(code: str) -> str:
    """`e6sqmi` is `million sq mi`. Rarer codes, such as `Moilbbl`, are not what a reader sees."""
    if not (found := _UNIT.fullmatch(code)):
        return _HOLE
    return " ".join(filter(None, [_MULTIPLES.get(found[1]), found[2], re.sub("^(?=[CF]$)", "°", found[3])]))


def _measure(values: list[str], _: Mapping[str, str]) -> str:
    """The given measure, such as `5 to 7 km` or `6 ft 2 in`, without the units to convert it to."""
    words, at = values[:1], 1
    while at + 1 < len(values) and _RANGE_WORD.fullmatch(values[at]):
        words, at = [*words, values[at].removesuffix("(-)"), values[at + 1]], at + 2
    words.append(_unit("".join(values[at : at + 1])))
    # A number with no unit after it is the precision.
    parts = zip(values[at + 1 :: 2], values[at + 2 :: 2], strict=False)
    for number, unit in takewhile(lambda part: _NUMBER.fullmatch(part[0]) and not _NUMBER.fullmatch(part[1]), parts):
        words += [number, _unit(unit)]
    return " ".join(words)


def _fraction(values: list[str], _: Mapping[str, str]) -> str:
    parts = ["1", *values] if len(values) == 1 else values
    return " ".join(["", *parts[:-2], "/".join(parts[-2:])])  # a whole number may stand just before it


def _value(values: list[str], named: Mapping[str, str]) -> str:
    doubt = [f"± {values[1]}"] if len(values) == 2 and _NUMBER.fullmatch(values[1]) else values[1:]
    return " ".join(filter(None, [values[0], *doubt, named.get("u") or named.get("ul")]))


def _after(start: str) -> Render:
    return lambda values, _: start + values[0]


TEMPLATES: dict[str, Render] = {
    **dict.fromkeys(("convert", "cvt", "convertir"), _measure),
    **dict.fromkeys(("nowrap", "nobr", "lang", "transl", "small", "esd"), lambda values, _: values[-1]),
    **dict.fromkeys(("formatnum", "formatonúmero", "zahlenformat", "nts", "number table sorting"), _after("")),
    **dict.fromkeys(("unité", "nombre", "nb", "unidad"), lambda values, _: " ".join(values)),
    **dict.fromkeys(("frac", "sfrac", "fraction", "bruch"), _fraction),
    **dict.fromkeys(("circa", "c."), _after("c. ")),
    **dict.fromkeys(("us$", "usd"), _after("US$")),
    **{name: _after(sign) for sign, names in (("€", ("€", "eur")), ("£", ("£", "gbp"))) for name in names},
    "currency": lambda values, _: " ".join(values[:2]),
    "gaps": lambda values, _: "".join(values),
    "as of": lambda values, named: f"{'as' if named.get('lc') else 'As'} of {values[0]}",
    "val": _value,
    "e": lambda values, _: "×10" + values[0].translate(_RAISED),
}
# Any other option, such as `disp=output only`, may change which words are shown.
_PLAIN_OPTIONS = frozenset("abbr adj df italic lc link lk order round rtl sigfig sing sp u ul".split())
_SIGNS = {
    **dict.fromkeys(("nbsp", "spaces", "thinsp"), " "),
    **dict.fromkeys(("snd", "spaced ndash"), " – "),
    **{"ndash": "–", "mdash": "—", "'": "’", "'s": "’s"},
}
_NOTE = re.compile(r"citation needed|cn|fact|sfn[mp]?|efn(-\w+)?|refn?|rp?|#tag|sic|anchor|cita requerida|refnec")

_PROSE_TAGS = frozenset(
    """
    a abbr b bdi big blockquote center cite del dfn div em font i ins mark nowiki onlyinclude noinclude p poem q
    s small span strike strong sub sup tt u var
    """.split()
)
_LIST_TAGS = frozenset({"li", "dt", "dd"})
# These two hold markup of their own, which when unbalanced spoils the parse of all that follows.
_COMMENT = re.compile(r"(?s)<!--.*?(?:-->|$)")
_REFERENCE = re.compile(r"(?is)<ref\b[^<>]*/>|<ref\b[^<>]*>(?:(?!<ref\b).)*?</ref\s*>")
_STYLE = re.compile(r"''+|__[A-Z]+__")
_EMPTIED_BRACKETS = re.compile(r"\s*\([\s,;:]*\)|(?<=\()[\s,;:]+|[\s,;:]+(?=\))")
_BROKEN = re.compile(r"^\s*[|!=*#]|\{\||\|\}|\[\[|\]\]|\{\{|\}\}|</?[a-zA-Z]+(?: [^<>]*)?/?>")
_OTHER_WIKI = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*|simple")
_WIKI_PREFIX = re.compile(r"^:?(?:[a-z]+:(?=\S))*")  # as in wikt:owl
# Those that fill a line, and the footnotes that cling to a punctuation mark.
_HARMLESS_HOLES = re.compile(rf"^[\s{_HOLE}]+$|(?:(?<=\D[.,;!?])|(?<=[.,;!?][\"”»)])){_HOLE}+(?!\S)")
# A sentence may run into a hole that has a line of its own, as a formula has, and go on after it.
_BEFORE_HOLE = re.compile(rf"\n(?:(?<=[\w,]\n)|(?<=[\w,] \n))[\s{_LIST_MARK}]*{_HOLE}")
_AFTER_HOLE = re.compile(rf"{_HOLE}[.,\s]*\n(?=[a-z])")
_BRACKETS_WITH_HOLE = re.compile(rf"\s\((?=[^()]*{_HOLE})[^()]*\)")
# In doubt there is no end, so that "He met Dr." is not left of a sentence.
_SENTENCE_GAP = regex.compile(
    r"(?<=\p{STerm}[\p{Pe}\p{Pf}\"']*)(?<!\b(?:\p{Lu}\p{L}{0,2}|\p{L}|\d\d?|Prof|approx|bzw|ca|cf|etc|no|pp|vs)\.)"
    r"(?:\s+(?![\s\p{Ll}])|(?<=[。！？]))"
)
_MEDIA_FILES = (*MEDIA_EXTENSIONS, ".tiff", ".pdf", ".djvu")


def prose_lines(markup: str, hidden_namespaces: Collection[str], left_out: LeftOut) -> list[str]:
    """`hidden_namespaces`, in lower case, are those whose links show no text: files and categories."""
    markup, references = _REFERENCE.subn("", _COMMENT.sub("", markup))
    left_out["references"] += references
    text = _Renderer(hidden_namespaces, left_out).text(mwparserfromhell.parse(markup, skip_style_tags=True))
    text = _AFTER_HOLE.sub(rf"\g<0>{_HOLE}", _BEFORE_HOLE.sub(rf" {_HOLE}\g<0>", _STYLE.sub("", text)))
    lines = []
    for line in text.split("\n"):
        if _LIST_MARK in line:
            left_out["list items"] += 1
        elif _BROKEN.search(line):
            left_out["lines of markup"] += 1
        else:
            lines.append(_EMPTIED_BRACKETS.sub("", _without_holes(line, left_out) if _HOLE in line else line))
    return lines


def _without_holes(line: str, left_out: LeftOut) -> str:
    """A hole takes its brackets with it, as a pronunciation does, or else its sentence."""
    line, brackets = _BRACKETS_WITH_HOLE.subn("", _HARMLESS_HOLES.sub("", line))
    sentences = _SENTENCE_GAP.split(line)
    whole = [sentence for sentence in sentences if _HOLE not in sentence]
    left_out["brackets with a template or formula that cannot be read"] += brackets
    left_out["sentences with a template or formula that cannot be read"] += len(sentences) - len(whole)
    return " ".join(whole)


class _Renderer:
    def __init__(self, hidden_namespaces: Collection[str], left_out: LeftOut) -> None:
        self._hidden, self._left_out = hidden_namespaces, left_out

    def text(self, code: Any) -> str:
        return "".join(map(self._node, code.nodes)) if code else ""

    def _drop(self, what: str, leaving: str = "") -> str:
        self._left_out[what] += 1
        return leaving

    def _node(self, node: Any) -> str:
        match node:
            case nodes.Text():
                return str(node)
            case nodes.HTMLEntity():
                return str(node.normalize()).encode(errors="ignore").decode()
            case nodes.Wikilink():
                return self._link(node)
            case nodes.ExternalLink():
                return self.text(node.title) or self._drop("web addresses", "" if node.brackets else _HOLE)
            case nodes.Heading():
                return self._drop("headings")
            case nodes.Template():
                return self._template(node)
            case nodes.Tag():
                return self._tag(node)
        return self._drop("other markup", _HOLE)

    def _link(self, link: Any) -> str:
        prefix, _, name = str(link.title).strip().partition(":")
        is_hidden = prefix.strip().lower().replace("_", " ") in self._hidden or name.lower().endswith(_MEDIA_FILES)
        if prefix and name and (is_hidden or (not link.text and _OTHER_WIKI.fullmatch(prefix))):
            return self._drop("links to files, categories and other languages")
        return self.text(link.text) or _WIKI_PREFIX.sub("", self.text(link.title))

    def _tag(self, tag: Any) -> str:
        name = str(tag.tag).strip().lower()
        if name in _PROSE_TAGS:
            text = self.text(tag.contents)
            return text.translate(_RAISED) if name == "sup" and _NUMBER.fullmatch(text) else text
        if name in _LIST_TAGS:
            return _LIST_MARK
        if name in ("br", "hr"):
            return " "
        return self._drop("tables") if name == "table" else self._drop("formulae, code and other elements", _HOLE)

    def _template(self, template: Any) -> str:
        """A parser function, such as formatnum, has its first value after a colon."""
        name, colon, first = self.text(template.name).partition(":")
        name, keys = name.strip().lower().replace("_", " "), {str(each.name).strip() for each in template.params}
        if name in _SIGNS:
            return _SIGNS[name]
        if name in TEMPLATES and all(key.isdecimal() or key in _PLAIN_OPTIONS for key in keys):
            named = {str(each.name).strip(): self.text(each.value).strip() for each in template.params}
            numbered = (named[key] for key in sorted(filter(str.isdecimal, named), key=int))
            if values := list(filter(None, [first.strip()] if colon else numbered)):
                return TEMPLATES[name](values, named)
        # An editor's remark, such as {{when|date=May 2020}}, has only a date. A box may have prose right behind it.
        is_silent = _NOTE.fullmatch(name) or keys - {"reason"} == {"date"} or name.startswith("infobox")
        return self._drop("templates", "" if is_silent else _HOLE)


BYTES_PER_RANGE = 16 * 2**20
_BLOCK_BYTES = 2**20
_STREAM_START = re.compile(rb"BZh[1-9]1AY&SY")
_NAMESPACE = re.compile(r'<namespace key="(-?\d+)"[^>/]*>([^<]+)<')
_HIDDEN_NAMESPACES = {"-2": "Media", "6": "File", "14": "Category"}
_OPEN, _CLOSE, _END = b"<page>", b"</page>", b"</mediawiki>"

ByteRange = tuple[int, int]


def ranges_of(path: CorpusFile) -> list[ByteRange]:
    """Parts of a file that can be read alone. A multistream dump needs no index for this; any other has one part."""
    size, starts = path.stat().st_size, [0]
    with path.open("rb") as raw:
        if _STREAM_START.match(raw.read(10)):
            for offset in range(BYTES_PER_RANGE, size, BYTES_PER_RANGE):
                raw.seek(offset)
                found = _STREAM_START.search(raw.read(min(BYTES_PER_RANGE, 4 * _BLOCK_BYTES)))
                if found and offset + found.start() < size - 200:  # the last range must hold the closing tag
                    starts.append(offset + found.start())
    return list(pairwise([*starts, size]))


def language_of(path: CorpusFile) -> str | None:
    found = re.search(rb'<mediawiki [^>]*xml:lang="([a-z]{2,3})["-]', first_bytes(path, 1_000))
    return found[1].decode() if found else None


def _hidden_namespaces(listed: dict[str, str], wikis: list[str | None]) -> set[str]:
    """A dump lists each namespace's own name, and none of its aliases, such as `Imagen` for `Archivo`."""
    aliases = (each for wiki in wikis for each in prefixes_to_canonical((wiki or "en").replace("_", "-")).items())
    names = [name for name, meaning in aliases if meaning in _HIDDEN_NAMESPACES.values()]
    return {
        name.lower().replace("_", " ") for name in (*names, *(listed.get(key, "File") for key in _HIDDEN_NAMESPACES))
    }


def read_dump(path: CorpusFile, part: ByteRange, left_out: LeftOut) -> Iterator[Article]:
    start = first_bytes(path, 2**15).decode(errors="ignore")
    namespaces = dict(_NAMESPACE.findall(start))
    hidden = _hidden_namespaces(namespaces, [language_of(path), *re.findall(r"<dbname>(\w+?)wiki", start)])
    for source in _pages(path, part):
        try:
            page = ElementTree.fromstring(source)
        except ElementTree.ParseError as error:
            start = " ".join(source[:120].decode(errors="replace").split())
            raise IcdsError(f"{path}: the page that begins {start!r} is not sound XML ({error}).") from None
        title, namespace = page.findtext("title", ""), page.findtext("ns")
        markup = [revision.findtext("text") or "" for revision in page.iter("revision")][-1:] or [""]
        # Dumps from before 2012 have no <ns>.
        if namespace != "0" and (namespace or any(title.startswith(f"{name}:") for name in namespaces.values())):
            left_out["pages that are not articles"] += 1
        elif page.find("redirect") is not None or markup[0].lstrip()[:9].upper() == "#REDIRECT":
            left_out["redirects"] += 1
        else:
            try:
                lines = prose_lines(markup[0], hidden, left_out)
            except (ParserError, RecursionError):
                left_out["articles whose markup cannot be read"] += 1
            else:
                yield article_of(lines, left_out, title=title, shortest=SHORTEST_WIKI_LINE)


def _pages(path: CorpusFile, part: ByteRange) -> Iterator[bytes]:
    """The pages that begin in the range. The last may end beyond it, since not every packer cuts between pages."""
    buffer, owned = b"", 0  # `owned` is how much of the buffer lies in the range
    for block, in_range in _blocks(path, part):
        buffer += block
        owned, done = len(buffer) if in_range else owned, 0
        while 0 <= (start := buffer.find(_OPEN, done)) < owned and (end := buffer.find(_CLOSE, start)) >= 0:
            done = end + len(_CLOSE)
            yield buffer[start:done]
        if start >= owned or (start < 0 and len(buffer) >= owned + len(_OPEN)):
            return
        buffer, owned = buffer[done:], owned - done
    if _OPEN in buffer or not buffer.rstrip().endswith(_END):
        raise cut_short(path)


def _blocks(path: CorpusFile, part: ByteRange) -> Iterator[tuple[bytes, bool]]:
    """Unpacked bytes from the range's start to the file's end, each block with whether it lies in the range."""
    if part == (0, path.stat().st_size):
        with open_corpus_file(path) as stream:
            while block := stream.read(_BLOCK_BYTES):
                yield block, True
        return
    with path.open("rb") as raw, damage_named(path):
        position = raw.seek(part[0])
        unpacker = None
        while packed := raw.read(min(part[1] - position, 2**18) if position < part[1] else 2**18):
            position += len(packed)
            while packed:
                unpacker = unpacker or bz2.BZ2Decompressor()
                yield unpacker.decompress(packed), position <= part[1]
                packed, unpacker = (unpacker.unused_data, None) if unpacker.eof else (b"", unpacker)
        if unpacker:
            raise cut_short(path)


BYTES_PER_PIECE = 2**24


@contextmanager
def _open_parquet(path: CorpusFile) -> Iterator[tuple[Any, list[str]]]:
    """The file, and the columns to read."""
    import pyarrow as pa
    from pyarrow import parquet

    if is_compressed(path):
        raise IcdsError(f"{path} is a Parquet file that was compressed again. Unpack it first.")
    with path.open("rb") as stream:
        try:
            file = parquet.ParquetFile(stream)
            names = {name.strip().lower(): name for name in file.schema_arrow.names}
            if "text" not in names:
                raise IcdsError(
                    f"{path} is a Parquet file with no column `text`; it has {', '.join(names.values())}. "
                    "Counts need no building: give them to --corpus."
                )
            yield file, [names[name] for name in ("text", "title", "url") if name in names]
        except (pa.ArrowException, OSError) as error:
            raise IcdsError(f"{path} is damaged or cut short ({describe(error)}). Copy or download it again.") from None


def _starts(file: Any) -> list[int]:
    """Of each row group, and of what follows the last, in bytes of unpacked data."""
    sizes = (file.metadata.row_group(number).total_byte_size for number in range(file.num_row_groups))
    return list(accumulate(sizes, initial=0))


def ranges_of_groups(path: CorpusFile) -> list[ByteRange]:
    """Each has whole row groups."""
    with _open_parquet(path) as (file, _):
        *starts, end = _starts(file)
    cuts = [next(alike) for _, alike in groupby(starts, lambda start: start // BYTES_PER_PIECE)] or [0]
    return list(zip(cuts, [*cuts[1:], end], strict=True))


def read_parquet_texts(path: CorpusFile, part: ByteRange, left_out: LeftOut) -> Iterator[Article]:
    with _open_parquet(path) as (file, columns):
        groups = [number for number, start in enumerate(_starts(file)[:-1]) if part[0] <= start < part[1]]
        for batch in file.iter_batches(1_000, groups, columns) if groups else ():
            for record in batch.rename_columns([name.strip().lower() for name in columns]).to_pylist():
                if not isinstance(record["text"], str | None):
                    raise IcdsError(f"{path}: the column `text` holds {batch.schema[0].type}, and not strings.")
                yield article_of_record(record | {"text": record["text"] or ""}, left_out, has_lists=True)
