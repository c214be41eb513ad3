import bz2
import gzip
import json
import lzma
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest

from icds_core.base import files
from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor
from icds_core.base.store import Store
from icds_core.catalog.entries import load_catalog
from icds_core.catalog.fetch import Fetcher
from icds_core.corpus import wikipedia
from icds_core.corpus.reading import STAGE, pieces_of, read_corpus
from tests.support.corpora import dump, page
from tests.support.hub_wikipedia import shard_of

OWL = """{{Infobox bird|name=Owl|image={{nested|x}}}}
'''Owls''' ({{IPA|aulz}}) are [[bird|birds]] that hunt [[wikt:vole]]s by night.<ref name="a">Cited ''badly</ref>
[[Archivo:Owl.jpg|thumb|An [[owl]] sits on a long branch]]
==Headings go here too==
They fly {{convert|7|km}} in search of [http://example.org their food] &amp; water.<!-- a note -->
{| class="wikitable"
| A cell with many words in it || 2
|}
* An item of a list with many words
Its area is <math>\\pi r^2</math> or thereabouts, say some.<ref name=a/>
Too short.
[[Category:Birds of the night]] [[es:Búho]]"""
OWL_PROSE = "Owls are birds that hunt voles by night.\nThey fly 7 km in search of their food & water."
DUMP = dump(
    page("Owl", OWL),
    page("Owls", "#REDIRECT [[Owl]]", extra='<redirect title="Owl" />'),
    page("Nothing", None),
    page("Talk:Owl", "I think that this article is rather good.", namespace=1),
)
EXTRACTED = (
    '<doc id="1" url="x" title="The &quot;old&quot; grey owl">\nThe "old" grey owl\n\n'
    "Owls hunt voles<br>by <nowiki>night</nowiki> &amp; day.\nSee also\n! a row of some table\n</doc>\n"
    '<doc id="2" url="x" title="Empty">\nEmpty\n\n</doc>\n'
)


def read(path, format=None, encoding=None):
    """The articles' titles and texts, and what was left out."""
    left_out = Counter()
    index = read_corpus(
        pieces_of(path if isinstance(path, list) else Path(path), format, encoding, left_out),
        Store(),
        Executor(),
        left_out,
    )
    texts = {key: text for file in index["file"].unique() for key, text in pl.read_parquet(Store().file(file)).rows()}
    return [(title, texts[key]) for title, key in index.select("title", "article").rows()], left_out


def written(content, name="corpus.dat"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize("pack", [bytes, bz2.compress, gzip.compress, lzma.compress])
def test_a_dump_gives_only_its_articles_prose_and_counts_the_rest(pack):
    articles, left_out = read(written(pack(DUMP.encode())))
    assert articles == [("Owl", OWL_PROSE)]
    assert left_out == {
        **dict.fromkeys(("redirects", "pages that are not articles", "articles with no prose"), 1),
        **dict.fromkeys(("headings", "tables", "list items", "lines of under 4 words"), 1),
        "formulae, code and other elements": 1,
        **{f"{what} with a template or formula that cannot be read": 1 for what in ("sentences", "brackets")},
        "templates": 2,
        "references": 2,
        "links to files, categories and other languages": 3,
    }


def test_the_real_dump_leaves_no_markup():
    catalog = load_catalog()
    articles, left_out = read(Fetcher().fetch(catalog.get("wikipedia-tiny")).path)
    assert len(articles) + left_out["articles with no prose"] == 106
    assert (left_out["redirects"], left_out["pages that are not articles"]) == (99, 1)
    assert dict(articles)["Anarchism"].startswith("Anarchism is a political philosophy that advocates")
    text = "\n".join(text for _, text in articles)
    assert re.findall(r"\[\[|\]\]|\{\{|\}\}|'''|<ref|&nbsp;|thumb\||Category:|(?m:^[=|*])", text) == []


def multistream(cuts):
    source = dump(*(page(f"Page {n}", f"Sentence number {n} is about owls. " * 3) for n in range(60))).encode()
    places = [0, *cuts(source), len(source)]
    return [bz2.compress(source[start:stop]) for start, stop in pairwise(places)]


def between_pages(source):
    return [found.end() for found in re.finditer(b"</page>\n", source)][::4]


def within_tags(source):
    return [found.start() + 1 + place % 7 for place, found in enumerate(re.finditer(b"</?page>", source))][::3]


@pytest.mark.parametrize("cuts", [between_pages, within_tags, lambda source: range(97, len(source), 97)])
@pytest.mark.parametrize("size", [150, 700])
def test_a_multistream_dump_is_split_and_every_page_is_read_once(cuts, size, monkeypatch):
    monkeypatch.setattr(wikipedia, "BYTES_PER_RANGE", size)
    file = written(b"".join(multistream(cuts)))
    assert len(wikipedia.ranges_of(Path(file))) > 3
    assert [title for title, _ in read(file)[0]] == [f"Page {n}" for n in range(60)]


@pytest.mark.parametrize("size", [700, 10**6])
@pytest.mark.parametrize("spoil", [lambda parts: b"".join(parts[:-2]), lambda parts: b"".join(parts)[:-30]])
def test_a_dump_cut_short_is_an_error_even_between_two_streams(size, spoil, monkeypatch):
    monkeypatch.setattr(wikipedia, "BYTES_PER_RANGE", size)
    with pytest.raises(IcdsError, match=r"corpus\.dat is cut short"):
        read(written(spoil(multistream(between_pages))))


@pytest.mark.parametrize("pack", [bz2.compress, gzip.compress, lzma.compress])
def test_a_shard_cut_short_is_named_and_finished_shards_are_kept(pack):
    Path("shards").mkdir()
    written(pack(EXTRACTED.encode()), "shards/a")
    long = "".join(f'<doc title="{n}">\n' + f"Line {n} has some words.\n" * 9 + "</doc>\n" for n in range(9_000))
    written(pack(long.encode())[:-200], "shards/b")
    with pytest.raises(IcdsError, match=r"shards/b is cut short"):
        read("shards")
    assert len(Store().keys(STAGE)) == 1


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_wikiextractor_output(encode):
    articles, left_out = read(written(encode(EXTRACTED)))
    assert articles == [('The "old" grey owl', "Owls hunt voles by night & day.")]
    assert left_out == {
        "tags and placeholders": 2,
        **dict.fromkeys(("lines of under 4 words", "lines of markup", "articles with no prose"), 1),
    }


def test_wikiextractor_json():
    record = {"url": "x", "title": "Owl", "text": "Owl\n\nOwls hunt voles by night.\nSee also"}
    articles, _ = read(written(json.dumps(record) + '\n{ "text": "Not a wiki." }'))
    assert articles == [("Owl", "Owls hunt voles by night."), (None, "Not a wiki.")]


def paragraphs(*arguments, **options):
    return "\n".join(text for _, text in read(*arguments, **options)[0]).split("\n")


def test_plain_text_keeps_short_lines_and_wrapped_text_is_joined():
    assert paragraphs(written("\ufeffIt rained. We left.\r\r\n\r\r\nOwls  hunt.")) == [
        "It rained. We left.",
        "Owls hunt.",
    ]
    first, second = "The old grey owl that lives in the barn behind the", "mill hunts voles by night."
    file = written(f"{first}\n{second}\n\n" * 2)
    assert paragraphs(file) == [f"{first} {second}"] * 2
    assert paragraphs(file, format="text") == [first, second] * 2


def test_an_edit_to_plain_text_changes_few_articles():
    lines = [f"This is sentence number {n} of a long and dull text." for n in range(5_000)]
    before, after = (set(read(written("\n".join(own)))[0]) for own in (lines, ["A new first line.", *lines]))
    assert len(before) > 10
    assert len(after - before) == 1


def test_a_long_paragraph_is_cut_between_sentences_and_no_word_is_lost():
    text = "Owls hunt voles by night and sleep. " * 400
    cut = paragraphs(written(text))
    assert " ".join(cut) == text.strip()
    assert [len(part.split()) for part in cut] == [994, 994, 812]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Fine.\ncaf\xe9 au lait\n", r"line 2: this is not utf-8 text.*--encoding"),
        (b"a\0b\0\0\0c", "NUL character"),
        (b"PK\3\4....", "a zip archive"),
        (b"PAR1....", "damaged or cut short"),
        (b"<?xml version='1.0'?><TEI/>", "no MediaWiki dump"),
        ('[\n  {"text": "Owls hunt."}\n]', "a table or one JSON value"),
        ('// exported today\n{"text": "Owls hunt."}\n', "line 1: expected a JSON object"),
        (EXTRACTED[:-8], "is cut short"),
        ('{"title": "Owl"}\n', "line 1: expected a JSON object with a `text`"),
        (DUMP.replace("<ns>0</ns>", "<ns>0", 1), "is not sound XML"),
        (b"BZh9" + b"x" * 99, "is damaged"),
    ],
)
def test_bad_files_get_one_message_that_names_them(content, cause):
    with pytest.raises(IcdsError, match=rf"corpus\.dat.*{cause}"):
        read(written(content))


def test_a_named_encoding_and_files_that_are_no_corpus():
    Path("texts").mkdir()
    for name in ("a.txt", "README.md", ".DS_Store"):
        written("café au lait".encode("cp1252"), f"texts/{name}")
    assert read("texts", encoding="cp1252") == ([(None, "café au lait")], {"files called README.md": 1})


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_lines_read_in_columns_are_the_lines_read_one_by_one(end, monkeypatch):
    path = Path("lines.txt")
    path.write_bytes(end.join(["\ufeffone", "", "twö\u2028", "\ufeffthree", "", "", "last"]).encode())
    for size in range(1, 40):
        monkeypatch.setattr(files, "CHARACTERS_AT_A_TIME", size)
        assert pl.concat(files.line_columns_of(path)).to_list() == list(files.lines_of(path))
    path.write_bytes(path.read_bytes() + b"\xff")
    with pytest.raises(IcdsError, match="line 7: this is not utf-8"):
        list(files.line_columns_of(path))


@pytest.mark.parametrize(
    ("language", "link"),
    [
        ("es", "[[Imagen:Búho|thumb|Un búho en una rama]]"),
        ("es", "[[Categoría:Aves de la noche]]"),
        ("de", "[[bild : Eule|mini|Eine Eule auf dem Ast]]"),
        ("zh", "[[分類:鳥]]"),
        ("en", "[[Fichier:Hibou.JPG|vignette|Un hibou sur une branche]]"),
    ],
)
def test_links_to_files_and_categories_under_any_alias_are_no_prose(language, link):
    text = f"Owls hunt in [[Alien: Covenant]] by night. {link}"
    articles, left_out = read(written(dump(page("Owl", text), language=language)))
    assert articles == [("Owl", "Owls hunt in Alien: Covenant by night.")]
    assert left_out["links to files, categories and other languages"] == 1


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("convert|6|ft|2|in|m", "6 ft 2 in"),
        ("convert|7|km|mi|0|abbr=on", "7 km"),
        ("cvt|7|km|1", "7 km"),
        ("convert|5|to(-)|7|km|mi", "5 to 7 km"),
        ("Convert|2|x|3|x|4|m|ft", "2 x 3 x 4 m"),
        ("formatnum:7500", "7500"),
        ("formatnum: 7,500.5|R", "7,500.5"),
        ("nowrap|1=E = {{formatnum:12}}", "E = 12"),
        ("frac|1|3|4", "1 3/4"),
        ("val|1.5|0.2|u=kg", "1.5 ± 0.2 kg"),
        ("unité|7500|km", "7500 km"),
        ("circa|1900", "c. 1900"),
        ("convert|1.5|e6km", "1.5 million km"),
        ("convert|9|sqmi|km2", "9 sq mi"),
        ("convert|-5|C|F", "-5 °C"),
    ],
)
def test_numbers_in_templates_stay_whole(template, words):
    articles, left_out = read(written(dump(page("Owl", f"The owl flew {{{{{template}}}}} that night."))))
    assert (articles, left_out["templates"]) == ([("Owl", f"The owl flew {words} that night.")], 0)


@pytest.mark.parametrize(
    ("markup", "kept"),
    [
        ("It flew 3{{e|8}} m, or 1{{frac|1|4}} of 10<sup>8</sup> m.", "It flew 3×10⁸ m, or 1 1/4 of 10⁸ m."),
        ("It is {{height|m=1.8}} tall.", ""),
        ("It hatched on {{start date|1990|5|2}}.", ""),
        ("{{Nihongo|Fukuro}} is its name.", ""),
        ("It met Dr. {{who knows|x}} and the U.S. Navy there.", ""),
        ("It drank {{convert|2|Moilbbl}} then.", ""),
        ("It flew {{convert|2|km|disp=output only}} then.", ""),
        ("It weighs {{val|6.2|e=18}} grams.", ""),
        ("It costs {{formatnum:{{Inflation|US|5|1929}}}} today.", ""),
        ("It calls <code>hoot()</code> at night.", ""),
        ("Its area is given by\n:<math>r^2</math>\nwhere r is its radius.", ""),
        ("It is{{when|date=May 2020}} old{{sfn|Lee|1999}} and grey.{{Any note|x}}", "It is old and grey."),
        ("It lived 1775{{ndash}}1783 in Lee{{'s}} barn.", "It lived 1775–1783 in Lee’s barn."),
        ("It ({{lang-la|Strix}}; grey) sleeps by day.", "It sleeps by day."),
        ("\n{{Main|Owl}}\n", ""),
    ],
)
def test_no_sentence_is_left_with_a_hole(markup, kept):
    first, last = "Owls hunt voles by night.", "Cats hunt mice by day."
    ((_, text),), left_out = read(written(dump(page("Owl", f"{first} {markup} {last}"))))
    assert text.split() == f"{first} {kept} {last}".split()
    assert bool(left_out["sentences with a template or formula that cannot be read"]) == (
        not kept and "Main" not in markup
    )


def test_the_hubs_lists_and_headings_are_no_prose_in_any_script():
    prose = ["Owls hunt these voles by night:", "猫头鹰在夜间捕食田鼠和其他小动物。", "นกฮูกล่าเหยื่อในเวลากลางคืน"]
    items = [" Lee, A. The book of owls.", "List of owls by size", "Owls in art and legend "]
    articles, left_out = read(written(shard_of([("Owl", "\n".join([*prose, "", *items]))])))
    assert (articles, left_out["list items and headings"]) == ([("Owl", "\n".join(prose))], 3)
