"""What a corpus keeps beside its counts: events, and the words around its words and its frequent phrases."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from icds_core.base.arrays import Ints, offsets_of
from icds_core.base.executor import local_path
from icds_core.corpus import folder
from icds_core.corpus.folder import EVENTS_FILE, LEMMAS_FILE, LEXICAL, PHRASES_FILE, TRIPLE, WINDOWS_FILE, Corpus
from icds_core.syntax.labels import with_plain_prepositions
from icds_core.syntax.spelling import fold_case, has_dotless_i

EVENT, READING, PHRASE = ("verb", "subject", "subject_pos", "object", "object_pos"), ("form", "lemma", "pos"), TRIPLE
_COUNT = {"count": pl.Int64()}
# A context is a word's row among the windows, which stand with the commonest first.
_AROUND = _COUNT | {"contexts": pl.List(pl.Int32), "counts": pl.List(pl.Int64)}
_OF_A_PHRASE = dict.fromkeys(("text", *PHRASE), pl.String()) | {"is_head_first": pl.Boolean(), "as_name": pl.Int64()}
TABLES = {
    folder.COUNTS_FILE: folder.COUNTS,
    EVENTS_FILE: pl.Schema(dict.fromkeys(EVENT, pl.String()) | _COUNT),
    LEMMAS_FILE: pl.Schema(dict.fromkeys(READING, pl.String()) | _COUNT),
    WINDOWS_FILE: pl.Schema(dict.fromkeys(("lemma", "pos"), pl.String()) | _AROUND),
    PHRASES_FILE: pl.Schema(_OF_A_PHRASE | _AROUND),
}
AS_NOUN = pl.col("pos").replace("PROPN", "NOUN")  # a parser often cannot tell them apart in a phrase
_relation = pl.col("relation")
# What a phrase's text tells of it: its two lemmas in order, and the preposition between them.
AS_WRITTEN = {
    "first": pl.when("is_head_first").then("head").otherwise("dependent"),
    "last": pl.when("is_head_first").then("dependent").otherwise("head"),
    "kind": pl.when(_relation.str.starts_with("nmod:")).then(_relation).otherwise(pl.lit("")),
}


@dataclass(frozen=True)
class Contexts:
    """A corpus's tables. Each is read when it is first asked for."""

    corpus: Corpus

    def _scan(self, name: str) -> pl.LazyFrame:
        return pl.scan_parquet(local_path(self.corpus.parts[name].path), glob=False)

    def fold(self, word: str) -> str:
        return fold_case(word, dotless_i=has_dotless_i(self.corpus.language))

    @cached_property
    def words(self) -> pl.DataFrame:
        """`lemma`, `pos` and `count`. A word's number is its row."""
        return self._scan(WINDOWS_FILE).drop("contexts", "counts").collect()

    @cached_property
    def phrases(self) -> pl.DataFrame:
        """Without their contexts, and with their `row`."""
        return self._scan(PHRASES_FILE).drop("contexts", "counts").with_row_index("row").collect()

    @cached_property
    def lemmas(self) -> pl.DataFrame:
        """Each `form`, `lemma` and `pos` that stand together, the commonest first."""
        return self._scan(LEMMAS_FILE).collect()

    @property
    def events(self) -> pl.LazyFrame:
        return self._scan(EVENTS_FILE)

    def word_numbers(self, words: Sequence[tuple[str, str]]) -> Ints:
        """Of each lemma and part of speech, or -1."""
        asked = pl.DataFrame(words, {"lemma": pl.String, "pos": pl.String}, orient="row").with_columns(AS_NOUN)
        found = asked.join(self.words.with_row_index(), asked.columns, "left", maintain_order="left")
        return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()

    def around(self, name: str, rows: Ints) -> Any:
        """The counts of the contexts of some rows of the windows or the phrases, as sparse rows."""
        wanted, places = np.unique(rows, return_inverse=True)
        found = self._scan(name).select("contexts", "counts").with_row_index()
        is_wanted = pl.col("index").is_in(pl.Series(wanted, dtype=pl.UInt32).implode())
        table = found.filter(is_wanted).collect(engine="streaming")
        counts, contexts = (table[each].explode(empty_as_null=False).to_numpy() for each in ("counts", "contexts"))
        parts = counts.astype(np.float32), contexts, offsets_of(table["counts"].list.len().to_numpy())
        return sparse.csr_array(parts, (len(wanted), self.words.height))[places]

    def _readings(self, forms: Iterable[str]) -> dict[str, tuple[set[str], str]]:
        """Each form with all its lemmas, and its commonest part of speech."""
        readings = {form: ({form}, "NOUN") for form in forms}
        known = self.lemmas.filter(pl.col("form").is_in(list(readings))).group_by("form")
        return readings | {form: ({form, *all}, pos) for form, all, pos in known.agg("lemma", pl.first("pos")).rows()}

    def _split(self, text: str) -> list[str]:
        return re.findall(r"[^\s_-]+", self.fold(text))

    def lemma_pairs(self, texts: Sequence[str]) -> set[tuple[str, str]]:
        """Any two lemmas that two words of one text may have, in both orders."""
        split = [[*self._split(text), *self.fold(text).split()] for text in texts]
        readings = self._readings(word for words in split for word in words)
        lemmas = ({lemma for word in words for lemma in readings[word][0]} for words in split)
        return {pair for own in lemmas for pair in product(own, own)}

    def find(self, texts: Sequence[str]) -> pl.DataFrame:
        """The rows of `phrases` that each text stands for, with its number as `item`. It may be in any inflection.

        A text is two lexical words, and perhaps articles and a preposition between them.
        """
        split, asked = list(map(self._split, texts)), []
        readings = self._readings(word for words in split for word in words)
        for item, words in enumerate(split):
            if len(words) > 1 and not any(readings[word][1] in LEXICAL for word in words[1:-1]):
                link = next((f"nmod:{word}" for word in words[1:-1] if readings[word][1] == "ADP"), "")
                asked += [(item, link, *ends) for ends in product(readings[words[0]][0], readings[words[-1]][0])]
        schema = {"item": pl.Int64} | dict.fromkeys(("relation", "first", "last"), pl.String)
        return self._matches(pl.DataFrame(asked, schema, orient="row"), _relation, **AS_WRITTEN)

    def counts(self, texts: Sequence[str]) -> Ints:
        """How often each occurs, or 0 if it is none of the `phrases`."""
        found = self.find(texts)
        return np.bincount(found["item"].to_numpy(), found["count"].to_numpy(), len(texts)).astype(np.int64)

    @property
    def distinct_phrases(self) -> pl.DataFrame:
        """All the rows of `phrases`, as `find` would give them for their texts."""
        numbered = self.phrases.with_columns(item=pl.struct(**AS_WRITTEN).rank("dense"))  # type: ignore[call-overload]
        return numbered.sort("item", -pl.col("count"), "row")

    def of_links(self, links: pl.DataFrame) -> pl.DataFrame:
        """Likewise for each `head`, `relation` and `dependent`. `is_head_first` counts only in a noun phrase."""
        order = pl.when(_relation.is_in(("nsubj", "obj"))).then(_relation == "obj").otherwise("is_head_first")
        kind = _relation.replace("compound", "amod")  # parsers often confuse them
        keys = {"first": pl.col("head"), "last": pl.col("dependent"), "order": order}
        return self._matches(links.with_row_index("item").with_columns(**keys), kind, kind=kind, **keys)

    def _matches(self, asked: pl.DataFrame, its_kind: pl.Expr, /, **keys: pl.Expr) -> pl.DataFrame:
        """The phrases whose `keys` are columns of an item that was asked for. An item's commonest comes first."""
        asked = with_plain_prepositions(asked, self.corpus.language).with_columns(kind=its_kind).select("item", *keys)
        return asked.join(self.phrases.with_columns(**keys), list(keys)).sort("item", -pl.col("count"), "row")
