"""Where a transform's word probabilities come from: wordfreq, counts, or a language model."""

from dataclasses import dataclass, field

import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.base.hashing import digest, package_versions
from icds_core.cache.entries import Store
from icds_core.cache.input_files import located
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.catalog.wordlists import WORDFREQ, wordfreq_code
from icds_core.corpus.folder import word_counts_in
from icds_core.embedders.networks.model_facts import is_transformer
from icds_core.embedders.request import EmbedderRequest
from icds_core.embedders.transformer import Transformer, TransformerOptions
from icds_core.syntax.spelling import has_dotless_i
from icds_core.transforms.frequencies import WITHOUT_WORDFREQ, Probabilities, WordFreq, of_counts, read_word_counts

COUNTS_STAGE, _COUNTS_VERSION = "word-counts", 2


@dataclass(frozen=True)
class ProbabilitySource:
    id: str
    name: str = field(compare=False)
    resource: Resource | None = field(default=None, compare=False)  # of counts or of a model
    language: str = ""
    is_model: bool = False

    @property
    def key(self) -> str:
        """For the store. The words of one file are folded differently in some languages."""
        return digest(_COUNTS_VERSION, self.id, has_dotless_i(self.language))

    def open(self, store: Store) -> Probabilities:
        if self.resource is None:
            return WordFreq(self.language)
        if not self.is_model:
            file = store.require(COUNTS_STAGE, self.key).file("counts.parquet")
            return of_counts(pl.read_parquet(file, glob=False), self.language)
        from icds_core.transforms.surprisal import Surprisal  # PyTorch takes seconds to import

        return Surprisal(located(self.resource.path))


def wordfreq_source(language: str) -> ProbabilitySource:
    code = wordfreq_code(language, WITHOUT_WORDFREQ)
    return ProbabilitySource(digest(package_versions(WORDFREQ), code)[:16], WORDFREQ, language=code)


def find_probabilities(name: str, language: str, finder: Finder) -> ProbabilitySource:
    if name == WORDFREQ:
        return wordfreq_source(language)
    catalog, store = finder.catalog, finder.store
    is_listed = name in catalog.listed
    request = EmbedderRequest(name, finder)
    if name in catalog.names("embedder") if is_listed else is_transformer(finder.path(name)) or request.repository:
        if not Transformer.claims(request):
            raise IcdsError(f"`p` names frequencies or a language model, and {name} is a table.")
        model = Transformer.find(request, TransformerOptions()).model
        return ProbabilitySource(model.id, model.name, model.resource, is_model=True)
    if not (is_listed or finder.names_file(name)):
        catalog.get(
            name, "embedder", "wordlist", hint=f"`p` is {WORDFREQ}, a language model, or a file of word counts."
        )
    if name in catalog.names("counts", "corpus"):
        raise IcdsError(f"'{name}' has no counts of words for `p`. A folder from `icds corpus build` has them.")
    resource = word_counts_in(finder.find(name, "wordlist"))
    source = ProbabilitySource(resource.checksum[:16], resource.name, resource, language)
    if not resource.is_pending and store.get(COUNTS_STAGE, source.key) is None:
        counts = read_word_counts(resource.path, language)
        with store.put(COUNTS_STAGE, source.key) as draft:
            counts.write_parquet(draft.folder / "counts.parquet")
    return source
