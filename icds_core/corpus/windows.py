"""Counting the words that stand around each common word, and around each frequent phrase.

It is a second pass over the shards, since only the first can tell which words and phrases those are.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numba import njit
from scipy import sparse

from icds_core.base.arrays import Arrays, Ints, offsets_of, runs_of
from icds_core.base.executor import Executor, Job
from icds_core.base.store import Draft, Store, Stored, digest
from icds_core.corpus.contexts import AS_NOUN, AS_WRITTEN, PHRASE, READING, TABLES
from icds_core.corpus.folder import LEMMAS_FILE, LEXICAL, PHRASES_FILE, WINDOWS_FILE, CountingRules
from icds_core.corpus.jobs import MEMORY_BYTES, stored_by

STAGE = "corpus-windows"
STAGE_VERSION = 2
MOST_WORDS, MOST_PHRASES = 100_000, 1_000_000  # the commonest
LEAST_OCCURRENCES = 3  # of a phrase
OCCURRENCES_PER_MERGE = 4_000_000
_TEXT, _LINKS, _TYPES = "text.arrow", "links.arrow", "types.arrow"
_relation = pl.col("relation")
_IS_VERBAL = _relation.is_in(("nsubj", "obj"))
_HAS_PREPOSITION = _relation.str.starts_with("nmod:") & (_relation != "nmod:poss")
_MAKES_PHRASE = _IS_VERBAL | _relation.is_in(("amod", "compound")) | _HAS_PREPOSITION


def keep_text(words: pl.DataFrame, links: pl.DataFrame, folder: Path) -> None:
    """A shard's text and its phrases as numbers, for the second pass. Punctuation takes no place in a window."""
    words = words.select("form", "word", "times", pl.col("pos").fill_null("X"), sentence=(pl.col("id") == 1).cum_sum())
    is_word, row = words["pos"] != "PUNCT", pl.int_range(pl.len(), dtype=pl.Int32)
    text = words.filter(is_word).with_columns(row=row)
    text = text.with_columns(type=pl.col("row").min().over("form", "word", "pos"))
    text.select("type", "sentence", "times").write_ipc(folder / _TEXT, compression="lz4")
    types = text.with_columns(count=pl.col("times").sum().over("type")).filter(pl.col("row") == pl.col("type"))
    form = pl.col("form").str.normalize("NFC").str.to_lowercase()
    types.select("type", form, pl.col("word").alias("lemma"), "pos", "count").write_ipc(folder / _TYPES)
    places = is_word.cum_sum().cast(pl.Int32) - 1
    links = links.select("relation", head=places.gather(links["up"]), dependent=places.gather(links["row"]))
    # A modifier stands beside its noun, or after a preposition and perhaps an article.
    reach = pl.when(_HAS_PREPOSITION).then(3).otherwise(1)
    is_near = _IS_VERBAL | ((pl.col("head") - pl.col("dependent")).abs() <= reach)
    links.filter(_MAKES_PHRASE, is_near).write_ipc(folder / _LINKS, compression="lz4")


def _choose(shards: Sequence[str], rules: CountingRules, store: Store, triples: Sequence[str], draft: Draft) -> None:
    """The words and the phrases whose contexts are counted."""
    types = pl.scan_ipc(store.each(lambda shard: store.file(shard + _TYPES), shards), glob=False)
    lemmas = types.group_by(READING).agg(pl.col("count").sum()).collect(engine="streaming")
    lemmas = lemmas.sort("count", *READING, descending=[True, False, False, False])
    is_wanted = pl.col("lemma").str.contains(r"^[\p{L}\p{M}]+$") | (not rules.alphabetic)
    words = lemmas.filter(pl.col("pos").is_in(LEXICAL), is_wanted).with_columns(AS_NOUN)
    words = _commonest(words, ("lemma", "pos"), MOST_WORDS).with_row_index("word")
    phrases = pl.DataFrame(schema={"head": pl.UInt32, "relation": pl.String, "dependent": pl.UInt32, "count": pl.Int64})
    for file in triples:
        part = pl.read_parquet(store.file(file), glob=False).filter(_MAKES_PHRASE)
        for side in ("head", "dependent"):
            part = part.rename({side: "lemma", f"{side}_pos": "pos"}).with_columns(AS_NOUN)
            part = part.join(words.drop("count"), ["lemma", "pos"]).drop("lemma", "pos").rename({"word": side})
        phrases = pl.concat([phrases, part.select(phrases.columns)])
        phrases = _commonest(phrases, ("head", "relation", "dependent"), MOST_PHRASES, LEAST_OCCURRENCES)
    for name, table in ((LEMMAS_FILE, lemmas), (WINDOWS_FILE, words), (PHRASES_FILE, phrases)):
        table.write_parquet(draft.folder / name)
    # A phrase has two rows: with its dependent first, and with its head first.
    sizes = np.concatenate([words["count"].to_numpy(), np.repeat(phrases["count"].to_numpy() // 2, 2)])
    draft.facts["ranges"] = [(int(run.start), int(run.stop)) for run in runs_of(sizes, OCCURRENCES_PER_MERGE)]


def _commonest(table: pl.DataFrame, names: tuple[str, ...], most: int, least: int = 1) -> pl.DataFrame:
    summed = table.group_by(names).agg(pl.col("count").sum()).filter(pl.col("count") >= least)
    return summed.sort(-pl.col("count"), *names).head(most)


@dataclass(frozen=True)
class _Chosen:
    lemmas: pl.DataFrame
    words: pl.DataFrame
    phrases: pl.DataFrame

    @classmethod
    def of(cls, key: str, store: Store) -> "_Chosen":
        files = map(store.require(STAGE, key).file, (LEMMAS_FILE, WINDOWS_FILE, PHRASES_FILE))
        lemmas, words, phrases = (pl.read_parquet(file, glob=False) for file in files)
        numbers = lemmas.with_columns(AS_NOUN).join(words, ["lemma", "pos"], "left", maintain_order="left")["word"]
        return cls(lemmas.with_row_index("reading").with_columns(numbers), words, phrases.with_row_index("phrase"))


@njit(cache=True, nogil=True)
def _count_around(ends: Ints, places: Any, text: Any, window: int, width: int) -> tuple[Ints, Ints, Ints]:
    """Compressed rows of the contexts near either of two places. Row `r` has the occurrences `ends[r]:ends[r + 1]`."""
    (firsts, lasts), (words, sentences, times) = places, text
    most = 2 * window * (len(firsts) + np.sum(firsts != lasts))
    offsets, contexts, counts = np.zeros(len(ends), np.int64), np.empty(most, np.int32), np.empty(most, np.int64)
    place_of, size = np.full(width, -1), 0
    for row in range(len(ends) - 1):
        for occurrence in range(ends[row], ends[row + 1]):
            first, last = firsts[occurrence], lasts[occurrence]
            for at in range(max(first - window, 0), min(last + window + 1, len(words))):
                is_near = at != first and at != last and min(abs(at - first), abs(at - last)) <= window
                if is_near and words[at] >= 0 and sentences[at] == sentences[first]:
                    if place_of[words[at]] < offsets[row]:
                        place_of[words[at]], contexts[size], counts[size] = size, words[at], 0
                        size += 1
                    counts[place_of[words[at]]] += times[first]
        offsets[row + 1] = size
    return offsets, contexts[:size], counts[:size]


def _count(window: int, store: Store, chosen: _Chosen, shard: str, draft: Draft) -> None:
    width = chosen.words.height
    text, links, types = (pl.read_ipc(store.file(shard + name)) for name in (_TEXT, _LINKS, _TYPES))
    types = types.join(chosen.lemmas, READING).select("type", "reading", pl.col("word"))
    text = text.join(types, "type", maintain_order="left").with_row_index("place")
    head, dependent = pl.col("head"), pl.col("dependent")
    links = links.select(
        "relation",
        first=pl.min_horizontal(head, dependent),
        last=pl.max_horizontal(head, dependent),
        is_head_first=pl.when(_IS_VERBAL).then(_relation == "obj").otherwise(head < dependent),
        **{side: text["word"].gather(links[side]) for side in ("head", "dependent")},
    ).join(chosen.phrases, ["head", "relation", "dependent"])
    phrases = links.select("first", "last", row=width + 2 * pl.col("phrase") + pl.col("is_head_first")).cast(pl.Int32)
    words = text.drop_nulls("word").select(first="place", last="place", row="word").cast(pl.Int32)
    found = pl.concat([words, phrases]).sort("row")
    rows, sizes = found["row"].rle().struct.unnest().select("value", "len")
    columns = text["word"].cast(pl.Int32).fill_null(-1), text["sentence"], text["times"]
    places, flat = (found["first"].to_numpy(), found["last"].to_numpy()), tuple(each.to_numpy() for each in columns)
    ends, contexts, counts = _count_around(offsets_of(sizes.to_numpy()), places, flat, window, width)
    spelled = phrases.select("row", *(text["reading"].gather(phrases[end]).alias(end) for end in ("first", "last")))
    spelled = spelled.with_columns(count=text["times"].gather(phrases["first"])).group_by("row", "first", "last").sum()
    arrays = {"rows": rows.to_numpy(), "ends": ends, "contexts": contexts}
    arrays |= {"counts": counts.astype(np.min_scalar_type(counts.max(initial=0)))}
    for name, array in (arrays | {"spelled": spelled.sort("row").to_numpy().T}).items():
        np.save(draft.folder / f"{name}.npy", array)


def _open_shards(chosen: str, keys: Sequence[str], store: Store) -> tuple[_Chosen, list[Arrays]]:
    folders = store.each(lambda key: store.require(STAGE, key).folder, keys)
    shards = [{file.stem: np.load(file, "r") for file in each.glob("*.npy")} for each in folders]
    return _Chosen.of(chosen, store), shards


def _summed(shards: Iterable[Arrays], start: int, stop: int, width: int) -> Any:
    """These rows, over all the shards."""
    owners, parts = [], []
    for shard in shards:
        first, last = np.searchsorted(shard["rows"], (start, stop))
        ends = shard["ends"][first : last + 1]
        entries = shard["counts"][ends[0] : ends[-1]].astype(np.int64), shard["contexts"][ends[0] : ends[-1]]
        parts.append(sparse.csr_array((*entries, (ends - ends[0]).astype(np.int32)), (last - first, width)))
        owners.append(shard["rows"][first:last] - start)
    rows = np.concatenate(owners)
    places = rows, np.arange(len(rows), dtype=np.int32)
    adding = sparse.csr_array((np.ones(len(rows), np.int64), places), (stop - start, len(rows)))
    return (adding @ sparse.vstack(parts, format="csr")).sorted_indices()


def _as_lists(rows: Any) -> dict[str, pl.Series]:
    """Sparse rows as the columns `contexts` and `counts`."""
    import pyarrow as pa

    ends = rows.indptr.astype(np.int64)
    values = {"contexts": rows.indices.astype(np.int32), "counts": rows.data}
    return {name: pl.Series(pa.LargeListArray.from_arrays(ends, each)) for name, each in values.items()}


def _merge(opened: tuple[_Chosen, list[Arrays]], rows: Sequence[int], draft: Draft) -> None:
    (chosen, shards), (start, stop) = opened, rows
    summed, words = _summed(shards, start, stop, chosen.words.height), chosen.words[start:stop]
    spelled = np.hstack(
        [each["spelled"][:, slice(*np.searchsorted(each["spelled"][0], (start, stop)))] for each in shards]
    )
    phrases = _described(pl.DataFrame(dict(zip(("row", "first", "last", "count"), spelled, strict=True))), chosen)
    places = {WINDOWS_FILE: np.arange(words.height), PHRASES_FILE: phrases["row"].to_numpy() - start}
    for name, table in ((WINDOWS_FILE, words), (PHRASES_FILE, phrases)):
        table = table.with_columns(**_as_lists(summed[places[name]])).select(TABLES[name].names())
        table.cast(TABLES[name]).write_ipc(draft.folder / name, compression="lz4")
    draft.facts["phrases"] = phrases.height


def _described(spelled: pl.DataFrame, chosen: _Chosen) -> pl.DataFrame:
    """Each row that occurs often enough, with its words and the way in which it is mostly written."""
    spelled = spelled.group_by("row", "first", "last").sum().sort("row", -pl.col("count"), "first", "last")
    is_name = chosen.lemmas["pos"] == "PROPN"
    has_name = is_name.gather(spelled["first"]) | is_name.gather(spelled["last"])
    spelled = spelled.with_columns(as_name=pl.col("count") * has_name)
    rows = spelled.group_by("row", maintain_order=True).agg(pl.first("first", "last"), pl.sum("count", "as_name"))
    rows = rows.filter(pl.col("count") >= LEAST_OCCURRENCES)
    numbers, is_head_first = np.divmod(rows["row"].to_numpy() - chosen.words.height, 2)
    phrases, forms = chosen.phrases[numbers], chosen.lemmas["form"]
    head, dependent = (chosen.words[phrases[side]] for side in ("head", "dependent"))
    columns = head["lemma"], head["pos"], phrases["relation"], dependent["lemma"], dependent["pos"]
    rows = rows.with_columns(**dict(zip(PHRASE, columns, strict=True)), is_head_first=pl.Series(is_head_first > 0))
    between = pl.when(_HAS_PREPOSITION).then(_relation.str.strip_prefix("nmod:"))
    written = pl.concat_str(
        forms.gather(rows["first"]), between, forms.gather(rows["last"]), separator=" ", ignore_nulls=True
    )
    lemmas = pl.format("{} {}", AS_WRITTEN["first"], AS_WRITTEN["last"])
    return rows.with_columns(text=pl.when(_IS_VERBAL).then(lemmas).otherwise(written))


def count_windows(
    shards: Sequence[Stored], triples: Sequence[str], rules: CountingRules, store: Store, executor: Executor
) -> dict[str, list[Stored]]:
    """`shards` hold what `keep_text` wrote, and `triples` refer to the files of the merged counts."""
    folders = [each.reference("") for each in shards]
    key = digest(STAGE_VERSION, folders, MOST_WORDS, MOST_PHRASES, LEAST_OCCURRENCES, OCCURRENCES_PER_MERGE)
    job = Job("Finding the frequent phrases", partial(_choose, folders, rules, store), None, "tables", MEMORY_BYTES)
    (chosen,) = stored_by(job, STAGE, {key: triples}, store, executor)
    counted = {digest(key, rules.window, each): each for each in folders}
    ranges = {digest(key, rules.window, *each): each for each in chosen.facts["ranges"]}
    if not all(store.get(STAGE, each) for each in ranges):
        count, load = partial(_count, rules.window, store), partial(_Chosen.of, key, store)
        stored_by(Job("Gathering contexts", count, load, "shards", MEMORY_BYTES), STAGE, counted, store, executor)
    job = Job("Summing contexts", _merge, partial(_open_shards, key, [*counted], store), "ranges", MEMORY_BYTES)
    merged = stored_by(job, STAGE, ranges, store, executor)
    return {LEMMAS_FILE: [chosen], WINDOWS_FILE: merged, PHRASES_FILE: merged}
