"""What a corpus keeps beside its counts: events, and the words around its words and its frequent phrases."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from icds_core.base.arrays import Ints, offsets_of
from icds_core.base.executor import local_path
from icds_core.corpus.folder import EVENTS_FILE, LEMMAS_FILE, LEXICAL, PHRASES_FILE, TRIPLE, WINDOWS_FILE, Corpus
from icds_core.syntax.labels import plain_relations
from icds_core.syntax.spelling import fold_case, has_dotless_i

EVENT, READING, PHRASE = ("verb", "subject", "subject_pos", "object", "object_pos"), ("form", "lemma", "pos"), TRIPLE
_COUNT = {"count": pl.Int64()}
# A context is a word's row among the windows, which stand with the commonest first.
_AROUND = _COUNT | {"contexts": pl.List(pl.Int32), "counts": pl.List(pl.Int64)}
EVENTS, LEMMAS = (pl.Schema(dict.fromkeys(names, pl.String()) | _COUNT) for names in (EVENT, READING))
WINDOWS = pl.Schema(dict.fromkeys(("lemma", "pos"), pl.String()) | _AROUND)
PHRASES = pl.Schema(dict.fromkeys(("text", *PHRASE), pl.String()) | {"is_head_first": pl.Boolean()} | _AROUND)
AS_NOUN = pl.col("pos").replace("PROPN", "NOUN")  # a parser often cannot tell them apart in a phrase


def as_lists(rows: Any) -> dict[str, pl.Series]:
    """Sparse rows as the columns `contexts` and `counts`."""
    import pyarrow as pa

    ends = rows.indptr.astype(np.int64)
    values = {"contexts": rows.indices.astype(np.int32), "counts": rows.data}
    return {name: pl.Series(pa.LargeListArray.from_arrays(ends, each)) for name, each in values.items()}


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

    def events(self, verbs: Sequence[str]) -> pl.DataFrame:
        return self._scan(EVENTS_FILE).filter(pl.col("verb").is_in(verbs)).collect()

    def word_numbers(self, words: pl.DataFrame) -> Ints:
        """Of each `lemma` and `pos`, or -1."""
        numbered = words.select("lemma", AS_NOUN).join(
            self.words.with_row_index(), ["lemma", "pos"], "left", maintain_order="left"
        )
        return numbered["index"].cast(pl.Int64).fill_null(-1).to_numpy()

    def around(self, name: str, rows: Ints) -> Any:
        """The counts of the contexts of some rows of the windows or the phrases, as sparse rows."""
        wanted, places = np.unique(rows, return_inverse=True)
        found = self._scan(name).select("contexts", "counts").with_row_index()
        table = found.filter(pl.col("index").is_in(pl.Series(wanted, dtype=pl.UInt32).implode())).collect(
            engine="streaming"
        )
        counts, contexts = (table[each].explode(empty_as_null=False).to_numpy() for each in ("counts", "contexts"))
        parts = counts.astype(np.float32), contexts, offsets_of(table["counts"].list.len().to_numpy())
        return sparse.csr_array(parts, (len(wanted), self.words.height))[places]

    def find(self, texts: Sequence[str]) -> pl.DataFrame:
        """The rows of `phrases` that each text stands for, with its number as `item`. It may be in any inflection.

        A text is two lexical words, and perhaps articles and a preposition between them.
        """
        split = [re.split(r"[\s_-]+", self.fold(text).strip()) for text in texts]
        known = self.lemmas.filter(pl.col("form").is_in([word for words in split for word in words]))
        readings = {form: each for form, *each in known.group_by("form").agg("lemma", pl.col("pos").first()).rows()}

        def candidates() -> Iterator[tuple[int, str, str, str]]:
            for item, words in enumerate(split):
                between = [(word, readings.get(word, ([], "NOUN"))[1]) for word in words[1:-1]]
                if len(words) > 1 and not any(pos in LEXICAL for _, pos in between):
                    marker = next((word for word, pos in between if pos == "ADP"), "")
                    ends = ({word, *readings.get(word, [[]])[0]} for word in (words[0], words[-1]))
                    yield from ((item, first, marker, last) for first, last in product(*ends))

        schema = {"item": pl.Int64, "first": pl.String, "marker": pl.String, "last": pl.String}
        asked = pl.DataFrame(list(candidates()), schema, orient="row")
        marker = pl.when(pl.col("marker") != "").then("nmod:" + pl.col("marker")).otherwise(pl.lit(""))
        asked = asked.with_columns(marker=marker.replace(plain_relations(self.corpus.language)))
        return asked.join(self._in_order, ["first", "marker", "last"]).sort("item", -pl.col("count"), "row")

    @cached_property
    def _in_order(self) -> pl.DataFrame:
        return self.phrases.with_columns(
            first=pl.when("is_head_first").then("head").otherwise("dependent"),
            last=pl.when("is_head_first").then("dependent").otherwise("head"),
            marker=pl.when(pl.col("relation").str.starts_with("nmod:")).then("relation").otherwise(pl.lit("")),
        )
