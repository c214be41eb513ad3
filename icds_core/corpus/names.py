"""Which corpus a name stands for: a user's, or so many words of Wikipedia, which are counted here once."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from icds_core.base.errors import IcdsError, UnavailableError
from icds_core.base.folders import home
from icds_core.base.progress import log
from icds_core.catalog.entries import WIKIPEDIA, load_built_in
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.corpus.folder import PARTS, RECORD_FILE, Corpus, CorpusSettings, find_corpus
from icds_core.syntax.parsers.base import ParserSpec
from icds_core.syntax.parsers.registry import find_parser

SAMPLE, _SAMPLE_TEXT = "wikipedia-sample-counts", "wikipedia-sample"
MILLIONS = 40  # of words, as the sample has
USUAL_CORPUS = f"wikipedia-{MILLIONS}m"
_COUNTED_HERE = re.compile(r"wikipedia(?:-([a-z]{2,3}|sample))?-([1-9]\d*)m")
_MINUTES_PER_MILLION = 3
_SPACY = ParserSpec(name="spacy")


def named_corpus(name: str | None, language: str, finder: Finder, needs_contexts: str | None = None) -> Corpus:
    """`needs_contexts` is what to call a model for which the dependency counts are not enough."""
    if name is None and not needs_contexts:
        return default_corpus(language, finder)
    found = _COUNTED_HERE.fullmatch(name := name or USUAL_CORPUS)
    if found and (finder.saved or not finder.path(name).exists()):
        source = found[1] or _source(language, int(found[2]), finder)
        return _counted(source, int(found[2]), finder, needs_contexts=bool(needs_contexts))
    try:
        corpus = find_corpus(name, finder)
    except UnavailableError as error:
        raise IcdsError(str(error)) from error  # a corpus that was asked for is never optional
    if needs_contexts and not (corpus.parts or corpus.counts.is_pending):
        raise UnavailableError(
            f"{needs_contexts} needs a corpus's events and contexts, and {corpus.name} has dependency counts only. "
            "To supply them, count its text with this release: `icds corpus build SOURCE --out DIR`. "
            "Texts that were parsed before are not parsed again."
        )
    return corpus


def default_corpus(language: str, finder: Finder) -> Corpus:
    """For English, the sample's counts where a mirror has them. Otherwise as much of Wikipedia."""
    code = language.partition("-")[0]
    # A stored system of another language may rest on the sample too.
    if _name(code, MILLIONS) not in (finder.saved or ()) and (code == "en" or finder.is_stored):
        with suppress(UnavailableError):
            return find_corpus(SAMPLE, finder)
        if finder.is_stored:  # its scores would name the other, had they rested on it
            raise UnavailableError(f"This system rests on {SAMPLE}. Set ICDS_MIRROR to a folder that holds them.")
    return _counted(code, MILLIONS, finder, needs_contexts=False)


def _name(source: str, millions: int) -> str:
    return f"wikipedia-{source}-{millions}m"


def _folder(name: str) -> Path:
    return home() / "corpora" / name


def _source(language: str, millions: int, finder: Finder) -> str:
    """The sample, where it is at hand and large enough; or else the language's own Wikipedia."""
    code, name = language.partition("-")[0], _name("sample", millions)
    if code != "en" or millions > MILLIONS:
        return code
    if finder.saved is not None:
        return "sample" if name in finder.saved else code
    return "sample" if (_folder(name) / RECORD_FILE).exists() or wikipedia_text(finder) == _SAMPLE_TEXT else code


def wikipedia_text(finder: Finder) -> str:
    """In English."""
    return _SAMPLE_TEXT if finder.fetcher.find_local(load_built_in().get(_SAMPLE_TEXT)) else WIKIPEDIA


def _counted(source: str, millions: int, finder: Finder, *, needs_contexts: bool) -> Corpus:
    name, language = _name(source, millions), "en" if source == "sample" else source
    table = "en_core_web_lg" if language == "en" else f"{language}_core_news_md"  # as for the sample: no word2vec
    vectors, folder = table if table in finder.catalog.listed else None, _folder(name)
    if name in (finder.saved or ()) or (folder / RECORD_FILE).exists():
        place, apart = name if finder.saved else str(folder), replace(finder, found={})
        found = find_corpus(place, apart)
        if found.parts or not needs_contexts:
            finder.found[name] = replace(apart.found[place], name=name)  # so that a saved system holds them
            return replace(found, name=name, counts=replace(found.counts, name=name), vectors=vectors)
    if finder.is_optional:
        raise UnavailableError(
            "A preference model needs dependency counts. To supply them, name a --corpus, or use such a model once "
            f"where it is not optional, which counts {millions * 10**6:,} words of Wikipedia."
        )
    try:
        find_parser(_SPACY, language, replace(finder, found={}))  # before any download
    except UnavailableError as error:
        raise UnavailableError(
            f"This model needs counts, and spaCy cannot make them here ({str(error).split('. ')[0]}). "
            f"To supply them, run `icds corpus build wikipedia --language {language} --words {millions}M`, which "
            "uses Stanza, and give its folder to --corpus."
        ) from error
    cost = "" if source == "sample" else "420 MB to download for English, and "
    cost += f"up to {_MINUTES_PER_MILLION * millions} minutes of parsing on one core, shared among a run's workers"
    text = _SAMPLE_TEXT if source == "sample" else WIKIPEDIA
    settings = CorpusSettings(sources=(text,), language=language, parser=_SPACY, words=millions * 10**6, word2vec=False)
    finder.download(name, f"{name} ({cost})", partial(_count, settings, cost, folder, finder))
    if finder.may_download:
        return _counted(source, millions, finder, needs_contexts=needs_contexts)
    pending = Resource.pending(name, text)
    return Corpus(name, pending, settings.words, language, vectors, dict.fromkeys(PARTS, pending))


def _count(settings: CorpusSettings, cost: str, folder: Path, finder: Finder, _is_optional: bool) -> None:
    from icds_core.corpus.build import build_corpus

    log.warning(
        "%s words of Wikipedia are now counted into %s: %s. It is done once, and goes on where it was stopped. "
        "--corpus names other counts.",
        f"{settings.words:,}",
        folder,
        cost,
    )
    build_corpus(settings, folder, load_built_in(), finder.executor, base=folder)  # where no file hides the name
