"""A table of word vectors, checked and converted once into the store."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from icds_core.base.arrays import Floats, Ints
from icds_core.base.errors import IcdsError, plural
from icds_core.base.progress import Advance, log, progress
from icds_core.base.store import Store, Stored, content_checksum, digest
from icds_core.catalog.fetch import Resource
from icds_core.syntax.spelling import plain
from icds_core.vectors.files import WordRows, open_vectors

STAGE, KEYS_STAGE = "tables", "table-keys"
STAGE_VERSION = 2
UNKNOWN = -1
_ROWS_AT_A_TIME = 4096
WORD = "{word}"  # in a pattern of keys
_PREFIXED = re.compile(r"((?:/[\w-]+)+/|[A-Za-z-]{2,8}[:/])[^\W\d].*")
_TAGGED = re.compile(r".+([_|/#-])(?:[A-Z]{1,6}|[nvjar])")
_COMMONEST = 200  # tables list the commonest words first
_ALIKE = 0.98
_UNIT_NOTE = (
    "every vector has length 1, so norms carry no information: `inf` equals `joint` on two words, and ICM says little"
)


def _keys(words: Iterable[str]) -> Any:
    """Words as 128-bit hashes: sorted, they are an index that needs no loading."""
    hashed, normalised = hashlib.blake2b, unicodedata.normalize
    digests = [hashed(normalised("NFC", word).encode("utf-8", "replace"), digest_size=16).digest() for word in words]
    return np.frombuffer(b"".join(digests), "S16")


def _write_index(words: Sequence[str], rows: Ints, folder: Path) -> None:
    """Of equal words, the first. A key with curly quotes or the like also serves a plain spelling that has none."""
    variants = [at for at, word in enumerate(words) if plain(word) not in (word, "")]
    keys, first = np.unique(_keys([*words, *(plain(words[at]) for at in variants)]), return_index=True)
    np.save(folder / "keys.npy", keys)
    np.save(folder / "rows.npy", np.concatenate([rows, rows[variants]])[first])


@dataclass(frozen=True)
class StaticTable:
    stored: Stored
    index: Stored  # of the words; its own, unless they stand in a pattern

    def with_keys(self, pattern: str | None, store: Store) -> "StaticTable":
        """The table whose words are what `{word}` stands for in its keys. `*` is anything; the first match serves."""
        if pattern is None:
            return self
        key = digest(self.facts["key"], pattern)
        if store.get(KEYS_STAGE, key) is None:
            before, after = (".*".join(map(re.escape, side.split("*"))) for side in pattern.split(WORD))
            found = list(filter(None, map(re.compile(f"{before}(.+){after}").fullmatch, self.words())))
            if not found:
                examples = ", ".join(map(repr, self.facts["examples"]))
                raise IcdsError(
                    f"The pattern `key_pattern: {pattern}` fits no key of the table, whose keys are such as {examples}."
                )
            with store.put(KEYS_STAGE, key) as draft:
                _write_index([each[1] for each in found], self.rows_of([each[0] for each in found]), draft.folder)
        return StaticTable(self.stored, store.require(KEYS_STAGE, key))

    @property
    def facts(self) -> dict[str, Any]:
        return self.stored.facts

    def _mapped(self, name: str) -> Any:
        return np.memmap(self.stored.folder / name, np.float32, "r").reshape(-1, self.facts["width"])

    @cached_property
    def vectors(self) -> Floats:
        return np.asarray(self._mapped("vectors.f32"))

    @property
    def has_subwords(self) -> bool:
        return "subword_lengths" in self.facts

    def words(self) -> list[str]:
        return list(json.loads((self.stored.folder / "words.json").read_text()))

    def warn_of_faults(self, name: str) -> None:
        for note in filter(None, [*self.facts["notes"], self.index is self.stored and self.facts["keys_note"]]):
            log.warning("%s: %s.", name, note)

    @cached_property
    def _index(self) -> list[Any]:
        return [np.asarray(np.load(self.index.folder / f"{name}.npy", mmap_mode="r")) for name in ("keys", "rows")]

    def rows_of(self, words: Sequence[str]) -> Ints:
        """Each word's row, or `UNKNOWN`."""
        (keys, rows), wanted = self._index, _keys(words)
        order, places = np.argsort(wanted.view(">u8")[::2]), np.empty(len(wanted), np.int64)
        places[order] = np.minimum(np.searchsorted(keys, wanted[order]), len(keys) - 1)  # quicker in order
        return np.where(keys[places] == wanted, rows[places], UNKNOWN)

    def from_subwords(self, word: str) -> Floats | None:
        """fastText's vector for a word that it has not seen: the mean over its character n-grams."""
        from gensim.models.fasttext import ft_ngram_hashes

        buckets = self._mapped("subwords.f32")
        hashes = ft_ngram_hashes(unicodedata.normalize("NFC", word), *self.facts["subword_lengths"], len(buckets))
        return np.asarray(buckets[hashes].mean(axis=0)) if hashes else None


def open_table(resource: Resource, store: Store) -> StaticTable:
    key = digest(STAGE_VERSION, resource.checksum_with_companions)
    if (stored := store.get(STAGE, key)) is None:
        # Another node may have no file at this path, or another file.
        if not resource.path.exists() or content_checksum(resource.path) != resource.checksum:
            raise store.lost(f"{STAGE}/{key}")
        with store.put(STAGE, key) as draft, progress(f"Converting {resource.name}", None, "words") as advance:
            draft.facts = _convert(resource, draft.folder, advance) | {"key": key}
        stored = store.require(STAGE, key)
    return StaticTable(stored, stored)


def _convert(resource: Resource, folder: Path, advance: Advance) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    with open_vectors(resource.path, named_by_user=resource.origin.startswith("path")) as source:
        words, unit_length = _write_vectors(resource.path, source.rows, folder, advance)
        if source.subwords:
            np.asarray(source.subwords.vectors, np.float32).tofile(folder / "subwords.f32")
            facts["subword_lengths"] = [source.subwords.shortest, source.subwords.longest]
    _write_index(words, np.arange(len(words)), folder)
    distinct = list({unicodedata.normalize("NFC", word): None for word in words})
    (folder / "words.json").write_text(json.dumps(distinct))
    vectors = np.memmap(folder / "vectors.f32", np.float32, "r").reshape(len(words), -1)
    notes = [*_notes_on_words(resource.path, words, len(distinct)), unit_length and _UNIT_NOTE, alike_note(vectors)]
    facts |= {"width": vectors.shape[1], "examples": distinct[len(distinct) // 20 :][:3]}
    return facts | {"notes": list(filter(None, notes)), "keys_note": _keys_note(distinct)}


def _write_vectors(path: Path, rows: WordRows, folder: Path, advance: Advance) -> tuple[list[str], bool]:
    """Gives the words, and whether all their vectors have length 1."""
    words, unit_length = list[str](), True
    with (folder / "vectors.f32").open("wb") as out:
        while chunk := list(islice(rows, _ROWS_AT_A_TIME)):
            vectors = np.array([vector for _, vector in chunk], np.float32)
            if not (finite := np.isfinite(vectors).all(axis=1)).all():
                raise IcdsError(f"{path}: the vector of '{chunk[int(finite.argmin())][0]}' holds NaN or infinity.")
            norms = np.linalg.norm(vectors.astype(np.float64), axis=1)
            unit_length &= bool(np.all((np.abs(norms - 1) < 2e-3) | (norms == 0)))
            words += [word for word, _ in chunk]
            out.write(vectors.tobytes())
            advance(len(chunk))
    if not words:
        raise IcdsError(f"{path} holds no vectors.")
    return words, unit_length


def _notes_on_words(path: Path, words: list[str], distinct: int) -> Iterator[str]:
    if repeated := len(words) - distinct:
        yield f"a word stands again in {plural(repeated, 'row')}; its first vector is used"
    if broken := [word for word in words if "\ufffd" in word]:
        yield f"invalid UTF-8 in {plural(len(broken), 'word')}, such as {broken[0]!r}, which will match nothing"
    if numbered := [word for word in words if " " in word and re.search(r" [-+]?[0-9]+$", word)]:
        if 2 * len(numbered) > len(words):
            raise IcdsError(f"{path}: most rows are longer than the first, such as that of {numbered[0]!r}.")
        yield f"a number ends {plural(len(numbered), 'word')}, such as {numbered[0]!r}; or such rows are too long"


def _keys_note(words: Sequence[str]) -> str | None:
    """Where most keys are a word with a prefix or a tag."""
    sample = words[:: -(-len(words) // 2_000)]
    patterns = {word: found[1] + WORD for word in sample if (found := _PREFIXED.fullmatch(word))}
    patterns |= {word: f"{WORD}{found[1]}*" for word in sample if (found := _TAGGED.fullmatch(word))}
    if 2 * len(patterns) <= len(sample):
        return None
    counts = Counter(patterns.values())
    pattern = max(counts, key=lambda each: ("en" in re.split(r"\W", each), counts[each]))
    key = next(word for word, fitting in patterns.items() if fitting == pattern)
    return f'its keys look like {key!r}, and match no plain word. Give their pattern, as in `key_pattern: "{pattern}"`'


def alike_note(vectors: Floats) -> str | None:
    """Where the commonest words all point one way, as after training on too little text."""
    rows = vectors[:_COMMONEST].astype(np.float64)
    rows = rows[rows.any(axis=1)]
    if len(rows) < 3 or rows.shape[1] < 2:
        return None
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    if (median := float(np.median((rows @ rows.T)[np.triu_indices(len(rows), 1)]))) < _ALIKE:
        return None
    return (
        f"its words nearly all point the same way (the median cosine among the first {len(rows)} is {median:.4f}), "
        "as after training on too small a corpus, so its similarities mean little"
    )
