"""The dense space: word2vec over a parsed corpus's lemmas.

Training on several threads cannot be repeated exactly, so its result is stored, and made again only on request.
"""

import tempfile
from functools import partial
from pathlib import Path

import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor, Job
from icds_core.base.hardware import threads
from icds_core.base.progress import log
from icds_core.base.store import Draft, Store, digest, package_versions
from icds_core.corpus.counting import WORDS_PER_JOB
from icds_core.corpus.folder import VECTORS_FILE, CorpusSettings
from icds_core.corpus.jobs import Tokens, in_jobs, rows_of, stored_by
from icds_core.syntax.spelling import has_dotless_i
from icds_core.syntax.tokens import LEMMA, for_lower_casing
from icds_core.vectors.table import alike_note

STAGE = "corpus-word2vec"
STAGE_VERSION = 1
# CBOW, as in the 2021 article. It gives no floor or number of passes, so those are gensim's.
SETTINGS = {"sg": 0, "window": 5, "negative": 15, "vector_size": 300, "min_count": 5, "epochs": 5}
SETTINGS["max_final_vocab"] = 1_000_000  # the commonest; their two matrices take 2.4 GB


def _write_lemmas(corpus: Tokens, store: Store, target: Path) -> None:
    """A sentence a line, without punctuation."""
    with target.open("wb") as stream:
        for job in in_jobs(corpus.articles, WORDS_PER_JOB):
            tokens = for_lower_casing(rows_of(job, store), dotless_i=has_dotless_i(corpus.language))
            tokens = tokens.with_columns(sentence=(pl.col("id") == 1).cum_sum())
            sentences = (
                tokens.filter(pl.col("pos").ne_missing("PUNCT"))
                .group_by("sentence", maintain_order=True)
                .agg(pl.col("article").first(), text=LEMMA.str.replace_all(r"\s", "_").str.join(" "))
                .join(job, on="article", maintain_order="left")
            )
            lines = sentences.select(pl.col("text").repeat_by("times").explode(empty_as_null=False))
            lines.write_csv(stream, include_header=False, quote_style="never")


def _train(seed: int, store: Store, corpus: Tokens, draft: Draft) -> None:
    from gensim.models import Word2Vec

    with tempfile.TemporaryDirectory(dir=draft.folder.parent, prefix=".") as scratch:
        _write_lemmas(corpus, store, text := Path(scratch, "lemmas.txt"))
        model = Word2Vec(**SETTINGS, seed=seed, workers=threads())
        model.build_vocab(corpus_file=str(text))
        if len(model.wv) < 2:
            raise IcdsError(f"Too few lemmas occur {model.min_count} times to train word2vec on. Add --no-word2vec.")
        model.train(corpus_file=str(text), total_words=model.corpus_total_words, epochs=model.epochs)
    model.wv.save_word2vec_format(str(draft.folder / VECTORS_FILE), binary=True)
    draft.facts["note"] = alike_note(model.wv.vectors)


def key_of(corpus: Tokens, settings: CorpusSettings) -> str:
    content = digest(corpus.articles.sort("article").select("article", "times").rows())
    return digest(STAGE_VERSION, package_versions("gensim"), SETTINGS, settings.seed, corpus.key, content)


def dense_vectors(corpus: Tokens, settings: CorpusSettings, store: Store, executor: Executor) -> Path:
    """Those that the store has of this corpus, unless the settings ask for a new training."""
    key = key_of(corpus, settings)
    if settings.retrain:
        store.remove(STAGE, key)
    if store.get(STAGE, key) is None:
        log.info("The counts are written, and can be used. Training word2vec, which shows no progress.")
    words = int((corpus.articles["words"] * corpus.articles["times"]).sum())
    job = Job("Training word2vec", partial(_train, settings.seed, store), None, "words", 4 * 2**30, fills_a_node=True)
    (stored,) = stored_by(job, STAGE, {key: corpus}, store, executor, lambda _: words)
    if note := stored.facts.get("note"):
        log.warning("The dense space: %s.", note)
    return stored.file(VECTORS_FILE)
