"""The index of a corpus's words and slots, in memory-mapped files.

A slot is a word with a relation and a side, such as `eat` as the head of `obj`. Its fillers are the words seen on
the other side. To each filler the slot is a context, so slots are also the dimensions of the explicit space.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from icds_core.base.arrays import Ints, places_in, runs_of
from icds_core.base.errors import IcdsError
from icds_core.corpus.contexts import Contexts
from icds_core.corpus.folder import LEXICAL, batches_of
from icds_core.syntax.labels import with_plain_prepositions
from icds_core.syntax.spelling import fold_case, has_dotless_i

HEAD, DEPENDENT = 0, 1  # the side that a slot's own word is on
SIDES = ("head", "dependent")
MISSING = -1

WORDS_FILE, FORMS_FILE, EVENTS_FILE = "words.parquet", "forms.parquet", "events.parquet"
KEYS, ENDS, TOTALS, FILLERS, COUNTS = "keys.int64", "ends.int64", "totals.int64", "fillers.int32", "counts.int64"
ENTRIES_PER_PART = 4_000_000
_read = partial(pl.read_parquet, glob=False)

Lemma = tuple[str, str]  # lemma and part of speech


def append(folder: Path, arrays: dict[str, ArrayLike]) -> None:
    """A file's suffix is its type, as in `counts.int64`."""
    for name, values in arrays.items():
        with (folder / name).open("ab") as stream:
            np.asarray(values, name.rpartition(".")[2]).tofile(stream)


def map_array(folder: Path, name: str) -> NDArray[Any]:
    file, dtype = folder / name, name.rpartition(".")[2]
    return np.asarray(np.memmap(file, dtype, "r")) if file.stat().st_size else np.zeros(0, dtype)


def slot_key(word: Any, relation: Any, side: Any, relations: int) -> Any:
    """Sorts by word. A slot's key and that of the relation's other side differ only in the last bit."""
    return (word * relations + relation) * 2 + side


@dataclass(frozen=True)
class Entries:
    """The fillers of several slots. `owner` is each one's place in the list of slots."""

    owner: Ints
    fillers: Ints
    counts: Ints


@dataclass(frozen=True)
class Slots:
    """Totals are of all the counts, before any floor, so a floor moves no association."""

    corpus: str
    folder: Path
    relations: list[str]
    total: int  # twice the dependencies, since each gives a context to both its words
    language: str | None = None  # the corpus's

    def as_lemma(self, word: str) -> str:
        return fold_case(word, dotless_i=has_dotless_i(self.language))

    @cached_property
    def words(self) -> pl.DataFrame:
        """`name`, `lemma`, `pos` and `total`, in order of name. A word's number is its row."""
        return _read(self.folder / WORDS_FILE)

    @cached_property
    def word_totals(self) -> Ints:
        return self.words["total"].to_numpy()

    @cached_property
    def keys(self) -> Ints:
        return map_array(self.folder, KEYS)

    @cached_property
    def totals(self) -> Ints:
        return map_array(self.folder, TOTALS)

    @cached_property
    def filled(self) -> tuple[Ints, Ints, Ints]:
        """The slots' offsets, and the fillers and counts that those point into."""
        return map_array(self.folder, ENDS), map_array(self.folder, FILLERS), map_array(self.folder, COUNTS)

    def numbers(self, words: Sequence[Lemma]) -> Ints:
        """Each word's, or `MISSING`. A noun that was only seen as a proper noun is taken as that."""
        names = self.words["name"]

        def search(keys: list[str]) -> Ints:
            places = names.search_sorted(wanted := pl.Series(keys, dtype=pl.String), "left").clip(0, len(names) - 1)
            return np.where(names.gather(places) == wanted, places.cast(pl.Int64), MISSING)

        found = search([f"{lemma}/{pos}" for lemma, pos in words])
        proper = search([f"{lemma}/{pos.replace('NOUN', 'PROPN')}" for lemma, pos in words])
        return np.where(found == MISSING, proper, found)

    @cached_property
    def _forms(self) -> pl.DataFrame:
        """The commonest reading of each form. Counts that come without their forms know only lemmas."""
        lemmas = self.words.sort("total", descending=True, maintain_order=True).select("lemma", "pos", form="lemma")
        written = [_read(file).select(lemmas.columns)] if (file := self.folder / FORMS_FILE).exists() else []
        return pl.concat([*written, lemmas]).unique("form", keep="first")

    def readings(self, forms: Sequence[str]) -> list[Lemma]:
        """Of words that no parser has labelled. One that the corpus lacks is taken for a noun."""
        folded = pl.DataFrame({"form": list(map(self.as_lemma, forms))}, {"form": pl.String})
        found = folded.join(self._forms, "form", "left", maintain_order="left")
        return found.select(pl.coalesce("lemma", "form"), pl.col("pos").fill_null("NOUN")).rows()

    @cached_property
    def _events(self) -> pl.DataFrame:
        return _read(self.folder / EVENTS_FILE)

    def events(self, verbs: Ints, relation: str, fillers: Ints, other: int) -> Ints:
        """How often each verb has its filler as `nsubj` or `obj`, in a clause whose other argument is `other`."""
        events = self._events.filter(pl.col("obj" if relation == "nsubj" else "nsubj") == other)
        asked = pl.DataFrame({"verb": verbs, relation: fillers})
        return asked.join(events, asked.columns, "left", maintain_order="left")["count"].fill_null(0).to_numpy()

    def of(self, words: Ints, relations: Ints | int, sides: Ints | int) -> Ints:
        """The slot of each word, relation and side, by their numbers; or `MISSING`."""
        keys = slot_key(np.asarray(words, np.int64), relations, sides, len(self.relations))
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where((self.keys[places] == keys) & (relations != MISSING), places, MISSING)

    def find(self, words: Ints, relation: str, side: int) -> Ints:
        """Each word's slot, or `MISSING`."""
        return self.of(words, self.relations.index(relation) if relation in self.relations else MISSING, side)

    def parts(self, slots: Ints) -> tuple[Ints, Ints, Ints]:
        """The word, relation and side of each slot."""
        rest, sides = np.divmod(self.keys[slots], 2)
        return *np.divmod(rest, len(self.relations)), sides

    def describe(self, slots: Ints) -> pl.DataFrame:
        """As `word`, `pos`, `relation` and `side`."""
        words, relations, sides = self.parts(slots)
        names = {"relation": pl.Series(self.relations).gather(relations), "side": pl.Series(SIDES).gather(sides)}
        return self.words[words].select(word="lemma", pos="pos", **names)

    def sizes(self, slots: Ints) -> Ints:
        """How many fillers each has."""
        offsets = self.filled[0]
        return np.where(slots == MISSING, 0, offsets[slots + 1] - offsets[slots])

    def entries(self, slots: Ints) -> Entries:
        (offsets, fillers, counts), sizes = self.filled, self.sizes(slots)
        places = places_in(offsets[slots], offsets[slots] + sizes)
        return Entries(np.repeat(np.arange(len(slots)), sizes), fillers[places].astype(np.int64), counts[places])

    def matrix(self, slots: Ints) -> Any:
        """The counts as sparse rows, with a column for each word."""
        found = self.entries(slots)
        return sparse.csr_array((found.counts, (found.owner, found.fillers)), (len(slots), self.words.height), float)


def write_index(counts: Path, folder: Path, language: str | None, *, min_word: int, min_triple: int) -> dict[str, Any]:
    """Fills the folder, and returns the facts that go with it."""
    left_out = Counter[str]()
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as name:
        scratch, batches = Path(name), []
        for number, batch in enumerate(_lexical(counts, left_out)):  # checking is slow, and they are read twice
            batches.append(scratch / f"batch{number}")
            # Counts of an earlier release, or made elsewhere, may have `obl:del` beside `obl:de`.
            with_plain_prepositions(batch, language).write_parquet(batches[-1], compression="lz4", statistics=False)
        words, relations = _vocabulary(map(_read, batches))
        total = int(words["total"].sum())
        left_out[f"words in fewer than {min_word} dependencies"] = int((words["total"] < min_word).sum())
        words = words.filter(pl.col("total") >= min_word).sort("name")
        if not words.height:
            raise IcdsError(f"{counts} has no {', '.join(LEXICAL)} that takes part in {min_word} or more dependencies.")
        words.drop("rows").write_parquet(folder / WORDS_FILE)
        append(folder, {ENDS: [0]})
        written = 0
        for entries in _in_runs_of_words(map(_read, batches), words, relations, scratch):
            written += _append_slots(entries, words.height, folder, written, min_triple)
    return {"relations": relations, "total": total, "left_out": +left_out}


def add_forms_and_events(contexts: Contexts, folder: Path) -> None:
    """To an index that `write_index` has made."""
    contexts.lemmas.unique("form", keep="first", maintain_order=True).write_parquet(folder / FORMS_FILE)
    names = _read(folder / WORDS_FILE)["name"]
    words = {"verb": pl.col("verb") + "/VERB", "nsubj": pl.format("{}/{}", "subject", "subject_pos")}
    words["obj"] = pl.format("{}/{}", "object", "object_pos")
    numbers = pl.int_range(len(names), dtype=pl.Int64, eager=True)
    numbered = {role: word.replace_strict(names, numbers, default=None) for role, word in words.items()}
    contexts.events.select("count", **numbered).drop_nulls().collect().write_parquet(folder / EVENTS_FILE)


def _in_runs_of_words(
    batches: Iterator[pl.DataFrame], words: pl.DataFrame, relations: list[str], scratch: Path
) -> Iterator[pl.DataFrame]:
    """Deals the entries out to files by their word, and gives them back a run at a time."""
    runs = runs_of(words["rows"].to_numpy(), ENTRIES_PER_PART)
    part_of_word = pl.Series(np.repeat(np.arange(len(runs)), [run.stop - run.start for run in runs]))
    for number, batch in enumerate(batches):
        entries = _entries(batch, words["name"], relations).with_columns(part=pl.lit(part_of_word).gather("word"))
        for (part,), in_part in entries.drop("word").partition_by("part", include_key=False, as_dict=True).items():
            in_part.write_parquet(scratch / f"{part}-{number}", compression="lz4", statistics=False)
    for part in range(len(runs)):
        yield pl.concat(map(_read, scratch.glob(f"{part}-*")))


def _lexical(counts: Path, left_out: Counter[str]) -> Iterator[pl.DataFrame]:
    for batch in batches_of(counts):
        kept = batch.filter(pl.col("head_pos").is_in(LEXICAL), pl.col("dependent_pos").is_in(LEXICAL))
        left_out[f"rows with a word that is no {', '.join(LEXICAL)}"] += batch.height - kept.height
        names = {side: pl.col(side) + "/" + pl.col(f"{side}_pos") for side in SIDES}
        yield kept.filter(pl.col("count") > 0).select("relation", "count", **names)


def _vocabulary(batches: Iterator[pl.DataFrame]) -> tuple[pl.DataFrame, list[str]]:
    words = pl.DataFrame(schema={"name": pl.String, "total": pl.Int64, "rows": pl.Int64})
    relations: set[str] = set()
    for batch in batches:
        sides = [batch.select(name=side, total="count", rows=pl.lit(1, pl.Int64)) for side in SIDES]
        words = pl.concat([words, *sides]).group_by("name").sum()
        relations.update(batch["relation"].unique())
    parts = pl.col("name").str.extract_groups(r"(?s)^(?<lemma>.*)/(?<pos>[A-Z]+)$")
    return words.with_columns(parts.alias("parts")).unnest("parts"), sorted(relations)


def _entries(batch: pl.DataFrame, names: pl.Series, relations: list[str]) -> pl.DataFrame:
    """Each triple from both sides. A filler below the floor is null, and still adds to its slot's total."""
    words, labels = pl.col(*SIDES).cast(pl.Enum(names), strict=False), pl.col("relation").cast(pl.Enum(relations))
    batch = batch.with_columns(each.to_physical().cast(pl.Int64) for each in (words, labels))
    return pl.concat(
        batch.drop_nulls(column).select(
            "count", word=column, key=slot_key(pl.col(column), pl.col("relation"), side, len(relations)), filler=other
        )
        for side, (column, other) in enumerate((SIDES, SIDES[::-1]))
    )


def _append_slots(entries: pl.DataFrame, words: int, folder: Path, written: int, min_triple: int) -> int:
    keys, fillers = entries["key"].to_numpy(), entries["filler"].fill_null(-1).to_numpy()
    order = np.argsort((keys - keys.min()) * (words + 1) + fillers)
    keys, fillers = keys[order], fillers[order]
    triples = np.flatnonzero(np.diff(keys, prepend=-1) | np.diff(fillers, prepend=-2))
    keys, fillers = keys[triples], fillers[triples]
    counts = np.add.reduceat(entries["count"].to_numpy()[order], triples)
    firsts, kept = np.flatnonzero(np.diff(keys, prepend=-1)), (fillers >= 0) & (counts >= min_triple)
    ends = written + np.cumsum(np.add.reduceat(kept.astype(np.int64), firsts))
    append(folder, {KEYS: keys[firsts], TOTALS: np.add.reduceat(counts, firsts), ENDS: ends})
    append(folder, {FILLERS: fillers[kept], COUNTS: counts[kept]})
    return int(kept.sum())
