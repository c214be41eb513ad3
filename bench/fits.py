"""Each thing that is fitted to a corpus, at 4 and at 40 million words. The corpora are counted first, if need be."""

import sys
from collections.abc import Iterator

from bench.commands import fresh_store, timed
from bench.timing import Row
from icds_core.catalog.finder import Finder
from icds_core.corpus.names import named_corpus

SIZES = ("wikipedia-4m", "wikipedia-40m")
FITS = {
    "the window space, reduced": ("ks2014", "--embedder", "window", "--composition", "convolution"),
    **{
        name: ("ks2014", "--embedder", "en_core_web_lg", "--composition", name)
        for name in ("relational", "observed", "full_additive", "lexical_function", "plf", "transweight")
    },
    "plf over the window space": ("ks2014", "--embedder", "window", "--composition", "plf"),
    "thematic-fit": ("sp10k", "--preset", "thematic-fit"),
    "idioms": ("farahmand2015", "--preset", "idioms"),
}
_SCORE = sys.executable, "-c", "from flows.cli import main; main()", "score"


def rows() -> Iterator[Row]:
    """Each is a whole `icds score` of a development set, with nothing stored but the converted table."""
    for size in SIZES:
        named_corpus(size, "en", Finder(), "this")
    for name, arguments in FITS.items():
        with fresh_store():
            timed(*_SCORE, "ks2014", "--embedder", "en_core_web_lg")
            less, more = (timed(*_SCORE, *arguments, "--corpus", size, watch=True) for size in SIZES)
        holds = more.seconds <= min(300, 12 * less.seconds) and more.largest_bytes < 4e9
        memory = f"{more.largest_bytes / 1e9:.1f} GB"
        yield Row(f"{name}, beside a tenth", more.seconds, less.seconds, "12 times, 5 minutes and 4 GB", holds, memory)
