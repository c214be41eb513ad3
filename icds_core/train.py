"""Teaching an encoder, stage by stage: fetch → read → parse → edit → tune → score and write."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from icds_core import run
from icds_core.base.errors import IcdsError
from icds_core.base.progress import log
from icds_core.base.replacing import folder_replaced, replacing, require_ours, require_replaceable
from icds_core.base.settings import Settings
from icds_core.base.store import package_versions
from icds_core.base.tables import write_parts
from icds_core.base.text_table import Score, TextTable
from icds_core.catalog.fetch import provenance_of
from icds_core.catalog.finder import Finder
from icds_core.corpus import build
from icds_core.corpus.folder import CorpusSettings
from icds_core.corpus.names import wikipedia_text
from icds_core.datasets.dataset import POOLED
from icds_core.datasets.formats import DatasetSpec
from icds_core.embedders.registry import EmbedderSpec, find_embedder
from icds_core.embedders.transformer import Transformer
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.suite import make_suite
from icds_core.reports.formats import as_markdown
from icds_core.results.comparison import Comparer
from icds_core.stats.metrics import column_title
from icds_core.training import examples
from icds_core.training.lexicon import example_sentences
from icds_core.training.recipe import Recipe

DEV_SETS = ("paws-dev", "cannot-dev", "comparisons-dev", "events", "visla", "sts-dev-clean")
TEST_SETS = ("sts3k", "stsb-test", "paws-test", "cannot-test", "comparisons-test", "semantoneg")
RECORD_FILE, FORMAT_VERSION = "icds-training.json", 1
_GAINS = ("before", "after", "gain")


class TrainSettings(Settings):
    corpus: CorpusSettings  # with no sources, WordNet's examples and Wikipedia
    embedder: EmbedderSpec = EmbedderSpec(name="minilm")
    recipe: Recipe = Recipe()
    out: Path | None = None  # the model's folder
    examples: Path | None = None  # a Parquet file


class Training:
    """What the stages hand on. Making it fetches what is needed, and refuses what can be seen to be wrong."""

    examples: pl.DataFrame
    state: str  # the tuned weights' file in the store
    gains: TextTable | None = None

    def __init__(self, settings: TrainSettings, finder: Finder) -> None:
        self.settings, self.finder, self.store, self.executor = settings, finder, finder.store, finder.executor
        _require_english(settings.corpus.language or "en")
        if settings.examples:
            require_ours(settings.examples)
        if out := settings.out:
            require_replaceable(out)
            self.teacher = _teacher(settings.embedder, finder, out)
            if settings.examples and settings.examples.resolve().is_relative_to(out.resolve()):
                raise IcdsError(f"{settings.examples} lies inside {out}, which holds the model alone. Choose another.")
        self.wordnet = finder.find("wordnet", "resource")
        self.corpora = [*map(self._corpus, self._sources())]

    def _sources(self) -> list[CorpusSettings]:
        if (corpus := self.settings.corpus).sources:
            return [corpus]
        stage, key, name = "wordnet-examples", self.wordnet.checksum, "wordnet-examples.txt"
        if self.store.get(stage, key) is None:
            with self.store.put(stage, key) as stored:
                (stored.folder / name).write_text("\n".join(example_sentences(self.wordnet.path)), "utf-8")
        own = {"sources": (str(self.store.require(stage, key).file(name)),), "format": "text", "words": None}
        wikipedia = {"sources": (wikipedia_text(self.finder),), "format": None}
        return [corpus.model_copy(update=each | {"language": "en", "encoding": None}) for each in (own, wikipedia)]

    def _corpus(self, settings: CorpusSettings) -> build.CorpusBuild:
        outputs = [*filter(None, (self.settings.examples, self.settings.out))]
        corpus = build.find_texts(build.CorpusBuild(settings, outputs[-1], self.finder, self.executor), *outputs)
        _require_english(corpus.language)
        return corpus

    @property
    def words(self) -> int:
        return sum(int(each.index["words"].sum()) for each in self.corpora)

    @cached_property
    def sets(self) -> dict[str, list[str]]:
        """The texts of each that can be had."""
        resolver = Resolver(self.finder)
        found = {name: resolver.dataset(DatasetSpec(name=name, optional=True)) for name in (*DEV_SETS, *TEST_SETS)}
        if lacking := ", ".join(name for name, each in found.items() if not each):
            log.warning("Not at hand, so neither kept out nor scored: %s. `icds data fetch` says why.", lacking)
        return {name: each.data.bare_texts.to_list() for name, each in found.items() if each}


def _require_english(language: str) -> None:
    if language.partition("-")[0] != "en":
        raise IcdsError(f"`icds train` edits sentences by the grammar of English, and the corpus is in {language}.")


def _teacher(spec: EmbedderSpec, finder: Finder, out: Path) -> Transformer:
    model = (found := find_embedder(spec, "en", finder)).model
    if not (isinstance(model, Transformer) and model.is_slow and found.pooling == "model" and not model.precision):
        raise IcdsError(
            f"{found.name} cannot be taught. Name a transformer that is a sentence encoder, such as minilm or mpnet, "
            "with no option but `prefix` or `revision`."
        )
    if model.folder.resolve().is_relative_to(out.resolve()):
        raise IcdsError(f"{out} holds the teacher, which would be lost. Choose another --out.")
    return model


def parse(training: Training) -> Training:
    for corpus in training.corpora:
        build.parse(build.read(corpus))
    return training


def edit(training: Training) -> Training:
    settings, seed, store = training.settings, training.settings.corpus.seed, training.store
    found = pl.concat(
        examples.candidates(each.tokens, training.wordnet, seed, store, training.executor) for each in training.corpora
    )
    barred = {text for texts in training.sets.values() for text in texts}
    training.examples = drawn = examples.drawn(found, settings.recipe.examples, barred, seed)
    if drawn.height < settings.recipe.examples:
        words = f"{training.words:,} words give only {drawn.height:,} of the {settings.recipe.examples:,} examples"
        log.warning("%s. That takes more text, or a larger --words.", words)
    if settings.examples:
        with replacing(settings.examples):
            write_parts([drawn], examples.EXAMPLES, settings.examples, examples.FORMAT_VERSION, {"seed": seed})
    return training


def tune(training: Training) -> Training:
    from icds_core.training.tuning import tuned

    texts = training.examples.select(examples.TEXTS)
    training.state = tuned(training.teacher, texts, training.settings.recipe, training.store, training.executor)
    return training


def write(training: Training) -> Training:
    """The model is scored as it is saved, and its card then says how it did."""
    from icds_core.training.tuning import Tuner

    assert training.settings.out
    with folder_replaced(training.settings.out) as folder:
        tuner = Tuner(training.teacher.folder, training.teacher.prefix, training.settings.recipe, "cpu")
        tuner.save_model(training.store.file(training.state), folder)
        del tuner
        training.gains = _gains(training, folder)
        record = _record(training)
        (folder / RECORD_FILE).write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", "utf-8")
        (folder / "README.md").write_text(_card(training, record), "utf-8")
    return training


def _gains(training: Training, folder: Path) -> TextTable | None:
    if not (datasets := [name for name in DEV_SETS if name in training.sets]):
        return None
    taught = {"name": str(folder), "label": "taught"}
    embedders = [training.settings.embedder.model_copy(update={"label": "teacher"}), taught]
    suite = make_suite("train", {"datasets": datasets, "embedders": embedders})
    done = run.evaluate(suite, training.finder.catalog, training.executor, out=None, answer=False)
    main, rows = done.labelled_scores.filter("is_main", subset=POOLED), []
    for name in datasets:
        before, after = (main.filter(dataset=name, embedder=each).row(0, named=True) for each in ("teacher", "taught"))
        test = Comparer([after, before], "bootstrap", evidence=done.evidence).compare(0, 1)
        scores = (Score(row["value"], row["ci_low"], row["ci_high"]) for row in (before, after))
        gain = Score(test.difference, test.verdict.low, test.verdict.high)
        rows.append([name, column_title(after["metric"]), *scores, gain])
    notes = ["The defaults were chosen on these sets. A gain's 95% interval is from the paired bootstrap."]
    columns = ["dataset", "metric", *_GAINS]
    return TextTable("On the development sets", columns, rows, notes, ("metric",), digits=3, intervals=True)


def _record(training: Training) -> dict[str, Any]:
    corpora, catalog, gains = training.corpora, training.finder.catalog, training.gains
    parser = corpora[-1].parser
    texts = [each for corpus in corpora[not training.settings.corpus.sources :] for each in corpus.resources]
    teacher, *sources = (provenance_of(each, catalog) for each in (training.teacher.resource, *texts, training.wordnet))
    for each in (teacher, *sources):  # the folder is made to be shared, so it names no path
        each["entry"], _ = Path(each["entry"]).name, each.pop("origin")
    kept_out = [*training.sets]
    if (file := training.teacher.folder / RECORD_FILE).exists():  # the teacher was itself taught
        earlier = json.loads(file.read_text("utf-8"))
        sources += [earlier["teacher"], *earlier["sources"]]
        kept_out = [name for name in kept_out if name in earlier["kept_out"]]
    return {
        "format_version": FORMAT_VERSION,
        "teacher": teacher,
        "sources": sources,
        "parser": parser and {"name": parser.name, "model": Path(str(parser.model)).name},
        "words": training.words,
        "seed": training.settings.corpus.seed,
        "recipe": training.settings.recipe.model_dump() | {"examples": training.examples.height},
        "kept_out": kept_out,
        "scores": [
            {"dataset": name, "metric": metric}
            | {column: [s.value, s.low, s.high] for column, s in zip(_GAINS, scores, strict=True)}
            for name, metric, *scores in (gains.rows if gains else ())
        ],
        "packages": package_versions("icds", "torch", "transformers", "sentence-transformers"),
    }


def _card(training: Training, record: dict[str, Any]) -> str:
    credits = {each["entry"]: each for each in (record["teacher"], *record["sources"])}
    rows = [[name, each.get("licence", "not known to ICDS"), each.get("citation")] for name, each in credits.items()]
    made_from = as_markdown(TextTable("Made from", ["what", "licence", "credit"], rows), section=True)
    gains = as_markdown(training.gains, section=True) if training.gains else "It has not been scored."
    return f"""---
library_name: sentence-transformers
pipeline_tag: sentence-similarity
language: en
---

# {record["teacher"]["entry"]}, taught who did what to whom

`icds train` tuned this sentence encoder on {training.examples.height:,} examples. Each is a sentence that was reworded,
and changed by a swap, a negation or another word. They were made from the trees of {record["words"]:,} words, with no
human label. `{RECORD_FILE}` has the settings.

Load it with `SentenceTransformer("path/to/this/folder")`. It needs no ICDS.

It sets apart texts that share a topic but say different things. That can cost ordinary similarity and search by topic,
so try it on your own task. These sets' texts were kept out of the examples: {", ".join(record["kept_out"]) or "none"}.

{made_from}

{gains}
"""
