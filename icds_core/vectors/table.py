"""A table of word vectors, checked and converted once into the store."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from icds_core.base.arrays import Floats, Ints
from icds_core.base.errors import IcdsError, plural
from icds_core.base.progress import Advance, log, progress
from icds_core.base.store import Store, Stored, content_checksum, digest
from icds_core.catalog.fetch import Resource
from icds_core.syntax.spelling import fold_loosely, plain
from icds_core.vectors.files import WordRows, open_vectors

STAGE, KEYS_STAGE = "tables", "table-keys"
STAGE_VERSION = 3
UNKNOWN = -1
_ROWS_AT_A_TIME = 4096
WORD = "{word}"  # in a pattern of keys
_CONCEPTNET, _POS_TAGGED = f"/c/*/{WORD}", f"{WORD}_*"  # the patterns that need no option
_PREFIXED = re.compile(r"((?:/[\w-]+)+/|[A-Za-z-]{1,8}(?:[:/=|#]+|__))[^\W\d].*")
_TAGGED = re.compile(r".+?([_|/#:%.@-])(?:[A-Z]{1,6}\$?|[nvjasr]|noun|verb|adj|adv|(?<![_-])(?:[nvasr]\.)?\d[\d:]*)")
_WRAPPED = re.compile(r"(|.*[\W_])[^\W\d_]+([\W\d_]*)")
_COMMONEST = 200  # tables list the commonest words first
_ALIKE = 0.98
_UNIT_NOTE = (
    "every vector has length 1, so norms carry no information: `inf` equals `joint` on two words, and ICM says little"
)


def _hashes(words: Iterable[str]) -> Any:
    """Of 128 bits: sorted, they are an index that needs no loading."""
    hashed, normalised = hashlib.blake2b, unicodedata.normalize
    digests = [hashed(normalised("NFC", word).encode("utf-8", "replace"), digest_size=16).digest() for word in words]
    return np.frombuffer(b"".join(digests), "S16")


def _write_index(words: Sequence[str], rows: Ints, folder: Path) -> None:
    """Of equal words, the first. A key with curly quotes or the like also serves a plain spelling that has none."""
    variants = [at for at, word in enumerate(words) if plain(word) not in (word, "")]
    keys, first = np.unique(_hashes([*words, *(plain(words[at]) for at in variants)]), return_index=True)
    np.save(folder / "keys.npy", keys)
    np.save(folder / "rows.npy", np.concatenate([rows, rows[variants]])[first])


class Keys:
    """A table's words, or those under one pattern of its keys."""

    def __init__(self, stored: Stored, loose: "Keys | None" = None, dotless_i: bool = False) -> None:
        self._stored, self._folder, self._loose, self._dotless_i = stored, stored.folder, loose, dotless_i
        self._keys, self._rows = (np.asarray(np.load(self._folder / name, "r")) for name in ("keys.npy", "rows.npy"))

    def words(self) -> list[str]:
        return list(json.loads((self._folder / "words.json").read_text()))

    def rows_of(self, words: Sequence[str]) -> Ints:
        """Each word's row, or `UNKNOWN`."""
        if not words:
            return np.zeros(0, np.int64)
        keys, wanted = self._keys, _hashes(words)
        order, places = np.argsort(wanted.view(">u8")[::2]), np.empty(len(wanted), np.int64)
        places[order] = np.minimum(np.searchsorted(keys, wanted[order]), len(keys) - 1)  # quicker in order
        return np.where(keys[places] == wanted, self._rows[places], UNKNOWN)

    def loose_rows_of(self, words: Sequence[str]) -> Ints:
        """The row of the first key that differs from each in no more than case, and the shape of an apostrophe."""
        assert self._loose
        return self._loose.rows_of([fold_loosely(word, dotless_i=self._dotless_i) for word in words])


class StaticTable(Keys):
    @property
    def facts(self) -> dict[str, Any]:
        return self._stored.facts

    def pattern_for(self, language: str) -> str | None:
        """That of keys such as `/c/en/cat` and `cat_NOUN`. Raises IcdsError if they have another."""
        pattern, example = self.facts["pattern"] or (None, None)
        if pattern not in (None, _CONCEPTNET, _POS_TAGGED):
            raise IcdsError(
                f"The table's keys look like {example!r}, and match no plain word. Give their pattern, as in "
                f"`key_pattern: {json.dumps(pattern, ensure_ascii=False)}`; "
                f'or "{WORD}", if your texts are written like the keys.'
            )
        return f"/c/{language}/{WORD}" if pattern == _CONCEPTNET else pattern

    def keys(self, pattern: str | None, *, loose: bool, dotless_i: bool) -> Keys:
        """The words are what `{word}` stands for in the keys. `*` is anything; the first match serves."""
        exact = self._derived(partial(self._write_keys, pattern), pattern) if pattern else self._stored

        def write_loose(folder: Path) -> None:
            words = (keys := Keys(exact)).words()
            _write_index([fold_loosely(word, dotless_i=dotless_i) for word in words], keys.rows_of(words), folder)

        return Keys(exact, Keys(self._derived(write_loose, pattern, dotless_i)) if loose else None, dotless_i)

    def _derived(self, write: Callable[[Path], None], *settings: object) -> Stored:
        store, key = self._stored.store, digest(self._stored.key, *settings)
        if store.get(KEYS_STAGE, key) is None:
            with store.put(KEYS_STAGE, key) as draft:
                write(draft.folder)
        return store.require(KEYS_STAGE, key)

    def _write_keys(self, pattern: str, folder: Path) -> None:
        before, after = (".*".join(map(re.escape, side.split("*"))) for side in pattern.split(WORD))
        found = list(filter(None, map(re.compile(f"{before}(.+){after}").fullmatch, self.words())))
        if not found:
            raise IcdsError(
                f'No key of the table fits "{pattern}": they are such as {self.examples}. '
                "Check the texts' language, and the option `key_pattern`."
            )
        words, keys = [each[1] for each in found], [each[0] for each in found]
        _write_index(words + keys, np.tile(self.rows_of(keys), 2), folder)  # a text may hold a whole key too
        (folder / "words.json").write_text(json.dumps(words))

    @property
    def examples(self) -> str:
        return ", ".join(map(repr, self.facts["examples"]))

    def _mapped(self, name: str) -> Floats:
        return np.asarray(np.memmap(self._folder / name, np.float32, "r").reshape(-1, self.facts["width"]))

    @cached_property
    def vectors(self) -> Floats:
        return self._mapped("vectors.f32")

    @property
    def is_floret(self) -> bool:
        return bool(self.facts.get("floret"))

    def warn_of_faults(self, name: str) -> None:
        for note in self.facts["notes"]:
            log.warning("%s: %s.", name, note)

    def from_subwords(self, words: list[str]) -> Floats:
        """The mean over each word's character n-grams, as its library hashes them; zero where it has none."""
        words = [unicodedata.normalize("NFC", word) for word in words]
        vectors = np.zeros((len(words), self.facts["width"]), np.float32)
        if "subword_lengths" in self.facts:
            vector_of = self._floret.get_vector if self.is_floret else self._from_fasttext
            for at, word in enumerate(words):
                vectors[at] = vector_of(word) if word else 0
        return vectors

    @cached_property
    def _buckets(self) -> Floats:
        return self._mapped("subwords.f32")

    @cached_property
    def _floret(self) -> Any:
        from spacy.vectors import Vectors
        from spacy.vocab import Vocab

        vocabulary = Vocab()
        vocabulary.vectors = Vectors(data=self._buckets, **self.facts["floret"])
        return vocabulary

    def _from_fasttext(self, word: str) -> Floats | float:
        from gensim.models.fasttext import ft_ngram_hashes

        hashes = ft_ngram_hashes(word, *self.facts["subword_lengths"], len(self._buckets))
        return self._buckets[hashes].mean(axis=0) if hashes else 0.0


def open_table(resource: Resource, store: Store) -> StaticTable:
    key = digest(STAGE_VERSION, resource.checksum_with_companions)
    if (stored := store.get(STAGE, key)) is None:
        # Another node may have no file at this path, or another file.
        if not resource.path.exists() or content_checksum(resource.path) != resource.checksum:
            raise store.lost(f"{STAGE}/{key}")
        with store.put(STAGE, key) as draft, progress(f"Converting {resource.name}", None, "words") as advance:
            draft.facts = _convert(resource, draft.folder, advance)
    return StaticTable(stored or store.require(STAGE, key))


def _convert(resource: Resource, folder: Path, advance: Advance) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    with open_vectors(resource.path, named_by_user=resource.origin.startswith("path")) as source:
        words, unit_length = _write_vectors(resource.path, source.rows, folder, advance)
        if source.subwords:
            np.asarray(source.subwords.vectors, np.float32).tofile(folder / "subwords.f32")
            facts["subword_lengths"] = [source.subwords.shortest, source.subwords.longest]
            facts["floret"] = source.subwords.floret
    _write_index(words, np.arange(len(words)), folder)
    distinct = list({unicodedata.normalize("NFC", word): None for word in words})
    (folder / "words.json").write_text(json.dumps(distinct))
    vectors = np.memmap(folder / "vectors.f32", np.float32, "r").reshape(len(words), -1)
    is_unit = unit_length and not facts.get("floret")
    notes = [*_notes_on_words(resource.path, words), is_unit and _UNIT_NOTE, alike_note(vectors)]
    facts |= {"width": vectors.shape[1], "examples": distinct[len(distinct) // 20 :][:3]}
    return facts | {"notes": list(filter(None, notes)), "pattern": _pattern_of(distinct)}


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


def _notes_on_words(path: Path, words: list[str]) -> Iterator[str]:
    if repeated := len(words) - len(set(words)):  # two Unicode forms of a word are no fault of the file
        yield f"a word stands again in {plural(repeated, 'row')}; its first vector is used"
    if broken := [word for word in words if "\ufffd" in word]:
        yield f"invalid UTF-8 in {plural(len(broken), 'word')}, such as {broken[0]!r}, which will match nothing"
    if numbered := [word for word in words if " " in word and re.search(r" [-+]?[0-9]+$", word)]:
        if 2 * len(numbered) > len(words):
            raise IcdsError(f"{path}: most rows are longer than the first, such as that of {numbered[0]!r}.")
        yield f"a number ends {plural(len(numbered), 'word')}, such as {numbered[0]!r}; or such rows are too long"


def _pattern_of(words: Sequence[str]) -> tuple[str, str] | None:
    """Where most keys are a word with a prefix or a tag, and hardly any is a plain word: the pattern, and one key."""
    sample = words[:: -(-len(words) // 2_000)]
    patterns = {word: found[1] + WORD for word in sample if (found := _PREFIXED.fullmatch(word))}
    patterns |= {word: f"{WORD}{found[1]}*" for word in sample if (found := _TAGGED.fullmatch(word))}
    patterns |= {word: _CONCEPTNET for word in sample if word.startswith("/c/")}
    if 2 * len(patterns) <= len(sample):  # any other affix, if most keys have the very same
        wrapped = {word: found[1] + WORD + found[2] for word in sample if (found := _WRAPPED.fullmatch(word))}
        shared = Counter(wrapped.values())
        patterns = {word: each for word, each in wrapped.items() if each != WORD and shared[each] > len(sample) / 2 > 1}
    if 2 * len(patterns) <= len(sample) or 10 * sum(map(str.isalpha, sample)) > len(sample):
        return None
    counts = Counter(patterns.values())
    pattern = max(counts, key=lambda each: ("en" in re.split(r"\W", each), counts[each]))
    return pattern, next(word for word, fitting in patterns.items() if fitting == pattern)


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
