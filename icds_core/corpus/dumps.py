"""Articles from a MediaWiki XML dump, or from a range of a multistream one."""

import bz2
import re
from collections.abc import Iterator
from itertools import pairwise
from xml.etree import ElementTree

from mwconstants.namespaces import prefixes_to_canonical
from mwparserfromhell.parser import ParserError

from icds_core.base.errors import IcdsError
from icds_core.corpus.articles import SHORTEST_WIKI_LINE, Article, LeftOut, article_of
from icds_core.corpus.wikitext import prose_lines
from icds_core.io.streams import CorpusFile, cut_short, damage_named, first_bytes, opened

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
        with opened(path) as stream:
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
