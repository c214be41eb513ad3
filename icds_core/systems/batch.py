"""A batch of texts with its words and trees, and the parses that the store holds."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from icds_core.base.arrays import Ints
from icds_core.base.errors import IcdsError, StorageError, excerpt
from icds_core.base.executor import Executor, Job, Work
from icds_core.base.files import LONGEST_TEXT
from icds_core.base.hardware import network
from icds_core.base.store import LostWorkError, Store, digest
from icds_core.syntax.parsers.base import BY_ROLES, RELEASED, TreeSource
from icds_core.syntax.phrases import PHRASE_SHAPE, TARGET, phrases_in, sentence_of
from icds_core.syntax.spelling import locate
from icds_core.syntax.texts import RANDOM_TREES
from icds_core.syntax.tokeniser import Tokeniser
from icds_core.syntax.tokens import Parser, as_batch, parse_table, tree_column, with_random_relations, with_random_trees
from icds_core.syntax.trees import Forest, Nested, Tree, Words, flatten
from icds_core.systems.recipe import Recipe
from icds_core.transforms.fitting import FitCache, Surprisals
from icds_core.transforms.probabilities import ProbabilitySource

TEXTS_PER_JOB = 1_000
_FILE = "parses.parquet"
_UNPARSED, _TEXTS = "unparsed", "texts.parquet"

Trees = Mapping[str, pl.DataFrame]  # by parser id: a row for each text, a column for each shape


@dataclass(frozen=True)
class Batch:
    texts: Sequence[str]
    trees: Trees = field(default_factory=dict)  # those that are known. Other parsers are run
    targets: Ints | None = None  # each text's span, for the read-out `target`

    def __post_init__(self) -> None:
        if (longest := max(map(len, self.texts), default=0)) > LONGEST_TEXT:
            text = excerpt(max(self.texts, key=len), 30)
            raise IcdsError(f"The text {text} has {longest:,} characters; the limit is {LONGEST_TEXT:,}.")

    @classmethod
    def of_words(cls, words: Sequence[str]) -> "Batch":
        """Each text is one word as it stands, under the parser `RELEASED`."""
        trees = tree_column("sequence", [Tree([word], [(0, len(word))], [0]) for word in words])
        return cls(words, {RELEASED.id: trees.to_frame()})

    @classmethod
    def of_tree(cls, tree: Nested, shape: str) -> "Batch":
        """One text, given as nested lists of words, under the parser `RELEASED`."""
        words, codes = flatten(tree)
        text = " ".join(words)
        return cls([text], {RELEASED.id: tree_column(shape, [Tree(words, locate(words, text), codes)]).to_frame()})

    def part(self, numbers: Ints) -> "Batch":
        trees = {parser: table[numbers] for parser, table in self.trees.items()}
        return Batch(
            [self.texts[at] for at in numbers.tolist()], trees, None if self.targets is None else self.targets[numbers]
        )


class BatchWords:
    """The words and trees of a batch. Trees of different shapes have the same words, which are then one object."""

    def __init__(self, batch: Batch, fitted: FitCache, parsers: Callable[[TreeSource], Parser]) -> None:
        self.fitted, self.batch, self._parsers, self._tables = fitted, batch, parsers, dict(batch.trees)
        self._trees: dict[tuple[object, str], tuple[Words, Forest]] = {}
        self._surprisals: dict[tuple[Words, ProbabilitySource], Surprisals] = {}

    def of(self, recipe: Recipe) -> tuple[Words, Forest]:
        assert recipe.parser is not None
        if (kind := recipe.words_key, recipe.shape) not in self._trees:
            words, forest = self._read(recipe.parser, recipe.shape, recipe.control)
            words = _aimed(words, self.batch) if recipe.readout == TARGET else words
            alike = (each for key, (each, _) in self._trees.items() if key[0] == kind and _same(each, words))
            table = self._tables.get(recipe.parser.id) if recipe.reads_parses else None
            words = next(alike, None) or replace(
                words, parses=None if table is None else _parses(table, recipe), in_cells=recipe.parser == BY_ROLES
            )
            self._trees[kind, recipe.shape] = words, forest
        return self._trees[kind, recipe.shape]

    def _read(self, source: TreeSource, shape: str, control: str | None) -> tuple[Words, Forest]:
        if source.id not in self._tables:
            parser, texts = self._parsers(source), self.batch.texts
            if isinstance(parser, Tokeniser):
                return parser.read(texts)
            self._tables[source.id] = parse_table(texts, parser.parse(texts), source.shapes)
        trees = self._tables[source.id].select(shape)
        return as_batch((with_random_trees(trees) if control == RANDOM_TREES else trees)[shape])

    def surprisals(self, words: Words | None, source: ProbabilitySource) -> Surprisals:
        """Worked out once for every view and transform."""
        assert words is not None
        if (words, source) not in self._surprisals:
            self._surprisals[words, source] = self.fitted.probabilities(source).surprisals(self.batch.texts, words)
        return self._surprisals[words, source]


def _parses(table: pl.DataFrame, recipe: Recipe) -> pl.DataFrame:
    if PHRASE_SHAPE in table.columns:
        phrases = phrases_in(table)
        sentences = [[sentence_of(each)] for each in phrases]
        table = parse_table([each.text for each in phrases], sentences, ["dependency_l2r"])
    table = with_random_trees(table) if recipe.control == RANDOM_TREES else table
    return with_random_relations(table) if recipe.spoils_relations else table


def _aimed(words: Words, batch: Batch) -> Words:
    """Only what lies inside each text's target is wanted, even if that is part of a word."""
    assert batch.targets is not None
    owners = words.texts
    starts, ends = np.maximum(words.starts, batch.targets[owners, 0]), np.minimum(words.ends, batch.targets[owners, 1])
    wanted, forms = starts < ends, {}
    for at in np.flatnonzero(wanted & (ends - starts < words.ends - words.starts)):
        forms[int(at)] = batch.texts[owners[at]][starts[at] : ends[at]]
    starts, ends = np.where(wanted, starts, words.starts), np.where(wanted, ends, words.ends)
    return words.respelled(forms, starts=starts, ends=ends, wanted=wanted)


def _same(one: Words, other: Words) -> bool:
    arrays = ((getattr(one, name), getattr(other, name)) for name in ("offsets", "starts", "ends", "numbers"))
    return one.types == other.types and all(np.array_equal(*pair) for pair in arrays)


def parts_of(texts: Sequence[str], numbers: range, characters: int) -> Iterator[Ints]:
    """Texts of like length together, so that a transformer finds many with the same number of pieces."""
    lengths = np.fromiter(map(len, texts[numbers.start : numbers.stop]), np.int64, len(numbers)) + 1
    if numbers and lengths.sum() < characters:
        return iter([np.arange(numbers.start, numbers.stop)])
    order = np.argsort(lengths, kind="stable")
    cuts = np.flatnonzero(np.diff(np.cumsum(lengths[order]) // characters)) + 1
    return iter(np.split(order + numbers.start, cuts) if numbers else ())


def _stage(parser: TreeSource) -> str:
    return f"parses/{parser.key}"


class ParseWorker:
    def __init__(self, parser: TreeSource, key: str, store: Store) -> None:
        self._source, self._store = parser, store
        self._parser = network(parser, parser.open) if parser.uses_gpu else parser.open()
        self._texts = pl.scan_parquet(store.require(_UNPARSED, key).file(_TEXTS), glob=False)

    def run(self, start: int) -> None:
        texts = self._texts.slice(start, TEXTS_PER_JOB).collect()["text"].to_list()
        table = parse_table(texts, self._parser.parse(texts), self._source.shapes)
        with self._store.put(_stage(self._source), digest(texts)) as stored:
            table.write_parquet(stored.folder / _FILE)


def stored_parses(parser: TreeSource, store: Store) -> pl.LazyFrame:
    files = store.each(lambda entry: entry.file(_FILE), store.entries(_stage(parser)))
    return pl.scan_parquet(files, glob=False) if files else parse_table([], [], parser.shapes).lazy()


@contextmanager
def parse_work(
    parser: TreeSource, texts: Callable[[], pl.Series], most: int, store: Store, executor: Executor
) -> Iterator[Work]:
    """The work of parsing those texts that the store lacks. They reach the workers through the store."""
    key = uuid.uuid4().hex
    try:
        finding = Job.over(most, "Finding the texts to parse", partial(_store_unparsed, parser, texts, store))
        (count,) = executor.map(finding, [key])
        name, load = f"Parsing with {parser.name}", partial(ParseWorker, parser, key, store)
        job = Job(name, ParseWorker.run, load, "texts", parser.memory_bytes, parser.uses_gpu, lambda _: parser.files)
        starts = range(0, count, TEXTS_PER_JOB)
        yield Work(job, starts, [min(TEXTS_PER_JOB, count - start) for start in starts])
    finally:
        with suppress(OSError, StorageError):
            store.remove(_UNPARSED, key)


def _store_unparsed(parser: TreeSource, texts: Callable[[], pl.Series], store: Store, key: str) -> int:
    """Gives how many they are."""
    if store.get(_UNPARSED, key) is None:
        wanted = texts().unique(maintain_order=True).alias("text").to_frame().lazy()
        done = stored_parses(parser, store).select("text")
        missing = wanted.join(done, on="text", how="anti", maintain_order="left").collect()
        with store.put(_UNPARSED, key) as draft:
            missing.write_parquet(draft.folder / _TEXTS, row_group_size=TEXTS_PER_JOB)
            draft.facts["texts"] = missing.height
    return int(store.require(_UNPARSED, key).facts["texts"])


def trees_of(texts: pl.Series, parses: pl.LazyFrame, shapes: Sequence[str]) -> pl.DataFrame:
    """One row for each text, in order."""
    found = (
        parses.select("text", *shapes).filter(pl.col("text").is_in(texts.implode())).unique("text", maintain_order=True)
    )
    trees = texts.alias("text").to_frame().join(found.collect(), on="text", maintain_order="left")
    if trees.height != len(texts):
        raise LostWorkError("Stored parses were removed while the run was going. Run it again.")
    return trees.drop("text")
