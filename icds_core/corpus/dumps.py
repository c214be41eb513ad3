"""Articles from a MediaWiki XML dump, or from a range of a multistream one."""

import bz2
import re
from collections.abc import Iterator
from itertools import pairwise
from xml.etree import ElementTree

from mwparserfromhell.parser import ParserError

from icds_core.corpus.articles import SHORTEST_WIKI_LINE, Article, LeftOut, article_of
from icds_core.corpus.streams import CorpusFile, cut_short, damage_named, first_bytes, opened
from icds_core.corpus.wikitext import prose_lines
from icds_core.errors import IcdsError

BYTES_PER_RANGE = 16 * 2**20
_BLOCK_BYTES = 2**20
_STREAM_START = re.compile(rb"BZh[1-9]1AY&SY")
_NAMESPACE = re.compile(r'<namespace key="(-?\d+)"[^>/]*>([^<]+)<')
_HIDDEN_NAMESPACES = {"-2": "media", "6": "file", "14": "category"}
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


def read_dump(path: CorpusFile, part: ByteRange, left_out: LeftOut) -> Iterator[Article]:
    namespaces = dict(_NAMESPACE.findall(first_bytes(path, 2**15).decode(errors="ignore")))
    hidden = {
        "image",
        *_HIDDEN_NAMESPACES.values(),
        *(namespaces.get(key, "file").lower() for key in _HIDDEN_NAMESPACES),
    }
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
    buffer, own = b"", 0  # `own` is how much of the buffer lies in the range
    for block, in_range in _blocks(path, part):
        buffer += block
        own, done = len(buffer) if in_range else own, 0
        while 0 <= (start := buffer.find(_OPEN, done)) < own and (end := buffer.find(_CLOSE, start)) >= 0:
            done = end + len(_CLOSE)
            yield buffer[start:done]
        if start >= own or (start < 0 and len(buffer) >= own + len(_OPEN)):
            return
        buffer, own = buffer[done:], own - done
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
