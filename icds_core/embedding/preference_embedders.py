"""From a preference model's name and options to an embedder."""

from pathlib import Path

from icds_core.catalog.fetch import Fetcher, Resource
from icds_core.corpus.folder import Corpus, find_corpus
from icds_core.embedding.embedders import Embedder, Model, find_embedder
from icds_core.embedding.encoding import View
from icds_core.errors import IcdsError, NotFetchedError, UnavailableError
from icds_core.hashing import digest
from icds_core.preferences.settings import PRESETS, PreferenceOptions
from icds_core.suite import EmbedderOptions, EmbedderSpec

DEFAULT_CORPUS = "wikipedia-sample-counts"


def find_preference_embedder(spec: EmbedderSpec, corpus_name: str | None, base: Path, fetcher: Fetcher) -> Embedder:
    """`corpus_name` serves unless the embedder names its own."""
    preset, name, is_dense = PRESETS[spec.name], spec.label or spec.name, spec.name.startswith("dense")
    given = spec.model_dump(include=set(EmbedderOptions.model_fields), exclude_none=True)
    if foreign := sorted(
        given.keys() - preset.keys() - {"corpus", "context", "empty_texts", *(["vectors"] if is_dense else [])}
    ):
        raise IcdsError(
            f"Embedder '{name}' has no option `{foreign[0]}`. It has {', '.join(preset)}, context and corpus."
        )
    options = PreferenceOptions(**{key: given.get(key, value) for key, value in preset.items()})
    view = View(preferences=options, context=spec.context)
    wanted = spec.corpus or corpus_name
    try:
        corpus = _corpus(wanted, base, fetcher, patient=not spec.optional)
        table = _table(spec, corpus, base, fetcher) if is_dense else None
        identity = digest(corpus.counts.checksum, table and table.checksum_with_companions)[:16]
        model = Model(
            identity, "preference model", f"{corpus.name}{f' and {table.name}' if table else ''}", table, corpus=corpus
        )
    except NotFetchedError as pending:
        model = Model(digest(wanted, is_dense, spec.vectors), "preference model", name, to_download=str(pending))
    language = model.corpus.language if model.corpus else None
    return Embedder(name, model, view, spec.empty_texts == "drop", True, language, None, preset)


def _corpus(name: str | None, base: Path, fetcher: Fetcher, *, patient: bool) -> Corpus:
    try:
        return find_corpus(name or DEFAULT_CORPUS, base, fetcher, patient=patient)
    except NotFetchedError:
        raise
    except UnavailableError as error:
        if name:
            raise IcdsError(str(error)) from error  # a corpus that was asked for is never optional
        raise UnavailableError(
            "A preference model needs dependency counts. To supply them, run `icds corpus build` and give its folder "
            "to --corpus, or set ICDS_MIRROR to a folder that holds wikipedia_sample_counts."
        ) from error


def _table(spec: EmbedderSpec, corpus: Corpus, base: Path, fetcher: Fetcher) -> Resource:
    wanted = spec.vectors or corpus.vectors
    if isinstance(wanted, Resource):
        return wanted
    if wanted is None:
        raise UnavailableError(
            f"{corpus.name} has no word2vec vectors for the dense space. "
            f"To supply some, name a static table: {{name: {spec.name}, vectors: glove}}."
        )
    model = find_embedder(EmbedderSpec(name=wanted, optional=spec.optional), base, fetcher).model
    if model.to_download:
        raise NotFetchedError(model.to_download)
    if model.kind != "table" or model.resource is None:
        raise IcdsError(f"Embedder '{spec.name}': `vectors` names a static table, and {wanted} is a {model.kind}.")
    return model.resource
