"""A preference model: each lexical word of a text, as its word space has it or in the context of its dependencies."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from icds_core.base.arrays import Ints
from icds_core.base.errors import IcdsError, UnavailableError
from icds_core.base.executor import Executor, Paths
from icds_core.base.plugins import names_plugin
from icds_core.base.store import Store, digest
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.corpus.folder import LEXICAL, Corpus
from icds_core.corpus.names import named_corpus
from icds_core.embedders.base import Embedder, EmbedderOptions, EmbedderRequest, Model, sparse_word_vectors
from icds_core.embedders.transformer import Transformer
from icds_core.embedders.view import PLAIN, Context, View, WordEncoder, WordVectors, is_punctuation
from icds_core.preferences import selection
from icds_core.preferences.composing import UNIVERSAL_TAGS, Composed, SentenceComposer, link_words
from icds_core.preferences.selection import PreferenceModel, Preferences
from icds_core.preferences.settings import PRESETS, USUAL_SVD, WINDOW, PreferenceOptions
from icds_core.preferences.spaces import Rows, lengths, place_rows, unit
from icds_core.syntax.spelling import has_dotless_i
from icds_core.syntax.tokens import LEMMA, PARSE_COLUMNS, for_lower_casing, tokens_of
from icds_core.syntax.trees import Words
from icds_core.vectors.table import open_table


class PreferenceEmbedderOptions(EmbedderOptions, PreferenceOptions):
    vectors: str | None = None
    context: Context | None = None


@dataclass(frozen=True)
class PreferenceEmbedder(Model):
    """Its `resource` is the table of a dense space."""

    counted_from: Corpus = field(kw_only=True, compare=False)
    has_windows: bool = False
    is_slow: bool = True
    memory_bytes: int = 2 * 2**30

    kind = "preference model"
    names = PRESETS
    Options = PreferenceEmbedderOptions
    libraries = ("scipy",)
    verb = "Composing"

    @classmethod
    def find(cls, request: EmbedderRequest, options: PreferenceEmbedderOptions) -> Embedder:
        name, preset, is_dense = request.name, PRESETS[request.name], request.name.startswith("dense")
        given = options.model_dump(exclude={"corpus", "context", "empty_texts"}, exclude_none=True)
        known = [*preset, "vectors" if is_dense else "svd"]
        if foreign := sorted(given.keys() - {*known}):
            raise IcdsError(
                f"Embedder '{name}' has no option `{foreign[0]}`. It has {', '.join(known)}, context and corpus."
            )
        settings = PreferenceOptions(**{key: given.get(key, value) for key, value in preset.items()}, svd=options.svd)
        needs = f"`{name}`" if name == WINDOW else "`in_context: events`" if options.in_context == "events" else None
        corpus = named_corpus(options.corpus or request.corpus, request.language, request.finder, needs)
        table = _table(name, options.vectors, corpus, request.finder) if is_dense else None
        with_parts = [corpus.id, name == WINDOW] if corpus.parts else []
        identity = digest(corpus.counts.checksum, table and table.checksum_with_companions, *with_parts)[:16]
        title = corpus.name + (f" and {table.name}" if table else "")
        model = cls(identity, title, table, counted_from=corpus, has_windows=name == WINDOW)
        view = View(preferences=settings, context=options.context, is_sparse=not (is_dense or options.svd))
        return Embedder(name, model, view, is_word_space=name == WINDOW, language=corpus.language, preset=preset)

    def preference_model(self, view: View) -> PreferenceModel:
        assert view.preferences is not None
        return PreferenceModel(self.counted_from, self.resource, view.preferences, self.has_windows)

    def sees_context(self, view: View) -> bool:
        return view.context != PLAIN

    def prepare(self, embedders: Sequence[Embedder], store: Store, executor: Executor) -> None:
        if self.resource:
            open_table(self.resource, store).warn_of_faults(self.resource.name)
        selection.prepare((self.preference_model(each.view) for each in embedders), store, executor)

    def open(self, store: Store) -> "PreferenceEncoder":
        return PreferenceEncoder(lru_cache(4)(lambda view: self.preference_model(view).open(store)))

    @property
    def versions(self) -> dict[str, str | None]:
        return super().versions | {"preferences": str(selection.STAGE_VERSION)}

    @property
    def files(self) -> list[Paths]:
        return []  # all is in the store

    def options(self, view: View) -> dict[str, Any]:
        return self.preference_model(view).described

    def sources(self, name: str) -> dict[str, str]:
        table = {f"vectors {self.resource.name}": self.resource.checksum[:16]} if self.resource else {}
        return self.counted_from.sources | table


def _table(name: str, vectors: str | None, corpus: Corpus, finder: Finder) -> Resource:
    wanted = vectors or corpus.vectors
    if isinstance(wanted, Resource):
        return wanted
    if wanted is None and corpus.counts.is_pending:
        return corpus.counts
    if wanted is None:
        raise UnavailableError(
            f"{corpus.name} has no word2vec vectors for the dense space. "
            f"To supply some, name a static table: {{name: {name}, vectors: glove}}."
        )
    request = EmbedderRequest(wanted, finder)
    if names_plugin(wanted) or Transformer.claims(request):
        raise IcdsError(f"Embedder '{name}': `vectors` names a static table, and {wanted} is none.")
    return request.resource


@dataclass
class PreferenceEncoder(WordEncoder):
    _open: Callable[[View], Preferences]
    _composers: dict[object, SentenceComposer] = field(default_factory=dict)  # of one batch
    characters_per_batch = 20_000

    def preferences(self, view: View) -> Preferences:
        return self._open(View(preferences=view.preferences))

    def encode(self, texts: Sequence[str], views: Collection[View]) -> "PreferenceEncoder":
        return PreferenceEncoder(self._open)

    def word_vectors(self, view: View, words: Words) -> WordVectors:
        """Without parses, as when a transform is fitted on a dense space, each word is looked up as it stands."""
        preferences = self.preferences(view)
        if view.context == PLAIN:
            return _plain(preferences, words, view)
        if words.parses is None:
            lemmas = preferences.slots.readings(words.forms) if view.preferences and view.preferences.svd else None
            lemmas = lemmas or [(preferences.slots.as_lemma(form), "") for form in words.forms]
            return _dense(unit(preferences.space.vectors(lemmas)))
        parsed, text = link_words(words.parses, preferences.slots.language)
        places = _places_among(parsed, words)
        lexical = np.array([text.tags[place] is not None for place in places], bool)
        wanted = np.flatnonzero(lexical if words.wanted is None else lexical & words.wanted)
        composed = Composed(sparse.csr_array((0, preferences.space.width)), np.zeros(0, bool))
        if len(wanted):
            if (key := (view.preferences, words)) not in self._composers:
                self._composers[key] = SentenceComposer(preferences, text, places[wanted])
            composed = self._composers[key].read(str(view.context))
        rows, backed_off = place_rows(composed.vectors, wanted, len(places)), np.zeros(len(places), bool)
        backed_off[wanted] = composed.backed_off
        # A product's length says how many factors it has, and would let one word decide alone.
        leaves = sparse_word_vectors(unit(rows), words.offsets) if view.is_sparse else _dense(rows)
        return replace(leaves, filtered=~lexical, backed_off=backed_off)


def _plain(preferences: Preferences, words: Words, view: View) -> WordVectors:
    """By the parser's lemma and part of speech where it gives them, and otherwise by the corpus's commonest."""
    slots, parses = preferences.slots, words.parses
    lemmas, numbers = slots.readings(words.types), words.numbers
    if parses is not None and set(PARSE_COLUMNS) <= set(parses.columns):
        parsed, tokens = tokens_of(parses)
        tokens = for_lower_casing(tokens, dotless_i=has_dotless_i(slots.language))[_places_among(parsed, words)]
        usual = pl.DataFrame(lemmas, {"its_lemma": pl.String, "its_pos": pl.String}, orient="row")[numbers]
        tagged = pl.when(pl.col("pos").is_in(UNIVERSAL_TAGS))
        labelled = tokens.hstack(usual).select(
            lemma=tagged.then(LEMMA).otherwise("its_lemma"), pos=tagged.then("pos").otherwise("its_pos")
        )
        lemmas = labelled.unique().sort("lemma", "pos").rows()
        numbers = labelled.select(pl.struct("lemma", "pos").rank("dense") - 1).to_series().to_numpy().astype(np.int64)
    filtered = np.array([pos not in LEXICAL for _, pos in lemmas], bool)[numbers] | words.where(is_punctuation)
    rows = preferences.space.vectors(lemmas)
    leaves = sparse_word_vectors(rows[numbers], words.offsets) if view.is_sparse else _dense(rows, numbers)
    return replace(leaves, filtered=filtered)


def reduced(embedder: Embedder) -> Embedder:
    """A sparse word space, for what takes only dense vectors. Any other embedder stays as it is."""
    view = embedder.view
    if not (view.is_sparse and view.preferences and view.context == PLAIN):
        return embedder
    spec = embedder.spec and embedder.spec.model_copy(update={"svd": USUAL_SVD})
    options = view.preferences.model_copy(update={"svd": USUAL_SVD})
    return replace(embedder, view=replace(view, preferences=options, is_sparse=False), spec=spec)


def _places_among(parsed: Words, words: Words) -> Ints:
    """`words` are the parsed ones, or some of them."""
    if np.array_equal(words.offsets, parsed.offsets):
        return np.arange(len(words.forms))
    stride = int(parsed.ends.max(initial=0)) + 1
    return np.searchsorted(parsed.texts * stride + parsed.starts, words.texts * stride + words.starts)


def _dense(rows: Rows, places: Ints | slice = slice(None)) -> WordVectors:
    """The words are `rows[places]`."""
    numbers = np.where(lengths(rows) > 0, np.arange(rows.shape[0]), -1)
    return WordVectors.from_rows(rows.toarray().astype(np.float32), numbers[places])
