"""The counts of a preference model that names no corpus."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from icds_core.base.errors import UnavailableError
from icds_core.base.home import home
from icds_core.base.progress import log
from icds_core.catalog.entries import WIKIPEDIA, load_built_in
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.corpus.folder import RECORD_FILE, Corpus, find_corpus
from icds_core.corpus.settings import CorpusSettings
from icds_core.syntax.parsers.base import ParserSpec
from icds_core.syntax.parsers.registry import find_parser

SAMPLE = "wikipedia-sample-counts"
WORDS = 40_000_000  # as many as the sample has
COUNTED_HERE = re.compile(r"wikipedia-([a-z]{2,3})-40m")
_COST = "420 MB to download for English, and up to 2 hours of parsing on one core, shared among a run's workers"
_SPACY = ParserSpec(name="spacy")


def default_corpus(language: str, finder: Finder) -> Corpus:
    """The sample's counts where a mirror has them, and otherwise as much of Wikipedia, counted here once."""
    name = f"wikipedia-{language.partition('-')[0]}-40m"
    if name not in (finder.saved or ()):
        with suppress(UnavailableError):
            return find_corpus(SAMPLE, finder)
        if finder.is_stored:  # its scores would name the other, had they rested on it
            raise UnavailableError(f"This system rests on {SAMPLE}. Set ICDS_MIRROR to a folder that holds them.")
    return counted_wikipedia(name, finder)


def counted_wikipedia(name: str, finder: Finder) -> Corpus:
    language, folder = COUNTED_HERE.sub(r"\1", name), home() / "corpora" / name
    table = "en_core_web_lg" if language == "en" else f"{language}_core_news_md"  # as for the sample: no word2vec
    vectors = table if table in finder.catalog.listed else None
    if name in (finder.saved or ()) or (folder / RECORD_FILE).exists():
        place, apart = name if finder.saved else str(folder), replace(finder, found={})
        found = find_corpus(place, apart)
        finder.found[name] = replace(apart.found[place], name=name)  # so that a saved system holds them
        return replace(found, name=name, counts=replace(found.counts, name=name), vectors=vectors)
    if finder.needs.is_optional and name not in finder.needs.unmet:
        raise UnavailableError(
            "A preference model needs dependency counts. To supply them, name a --corpus, or use such a model once "
            f"where it is not optional, which counts {WORDS:,} words of Wikipedia."
        )
    try:
        find_parser(_SPACY, language, replace(finder, found={}))  # before any download
    except UnavailableError as error:
        raise UnavailableError(
            f"A preference model needs counts, and spaCy cannot make them here ({str(error).split('. ')[0]}). "
            f"To supply them, run `icds corpus build wikipedia --language {language} --words 40M`, which uses Stanza, "
            "and give its folder to --corpus."
        ) from error
    finder.needs.outcome(name, "corpus", f"{name} ({_COST})", partial(_count, language, folder, finder))
    return Corpus(name, Resource.pending(name, WIKIPEDIA), WORDS, language, vectors)


def _count(language: str, folder: Path, finder: Finder, _is_optional: bool) -> None:
    from icds_core.corpus.build import build_corpus

    log.warning(
        "No corpus is named, so %s words of Wikipedia are now counted into %s: %s. It is done once, and goes on where "
        "it was stopped. --corpus names other counts.",
        f"{WORDS:,}",
        folder,
        _COST,
    )
    settings = CorpusSettings(sources=(WIKIPEDIA,), language=language, parser=_SPACY, words=WORDS, word2vec=False)
    build_corpus(settings, folder, load_built_in(), finder.runner, base=folder)  # where no file hides the name
