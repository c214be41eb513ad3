"""The probability of a word: from wordfreq, a file, a corpus or a language model."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from heapq import nsmallest
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from icds_core.base.arrays import Floats, Ints, Mask, offsets_of, on_host
from icds_core.base.errors import IcdsError, describe, excerpt
from icds_core.base.executor import local_path
from icds_core.base.files import read_lines
from icds_core.base.hardware import device
from icds_core.base.store import Store, digest, package_versions
from icds_core.base.tables import ROWS_ABOVE_HEADER, Table, binary_format, read_table
from icds_core.catalog.fetch import Resource
from icds_core.catalog.finder import Finder
from icds_core.catalog.wordlists import WORDFREQ, wordfreq_code
from icds_core.corpus.folder import word_counts_in
from icds_core.embedders.base import EmbedderRequest
from icds_core.embedders.model_facts import TokenBudget
from icds_core.embedders.transformer import Transformer, TransformerOptions, is_transformer
from icds_core.embedders.view import is_punctuation
from icds_core.syntax.spelling import fold_case, has_dotless_i
from icds_core.syntax.trees import Remembered, Words

COUNTS_STAGE, _COUNTS_VERSION = "word-counts", 2
_TOKENS_PER_PASS = {"cpu": 512, "cuda": 8_192}  # each has a number for every entry of the vocabulary
WITHOUT_WORDFREQ = (
    "Give a fitted transform a text of your own as `fit_on`. One that weighs words, as `sif` or `alpha` do, also "
    "needs word counts as `p`, such as a folder from `icds corpus build`."
)
_CLITIC = re.compile(r"n't|'(s|re|ve|ll|d|m)")  # which our parsers cut off, and wordfreq does not
_HEADING = re.compile(r"(?i)(?!(nan?|n/a|null|inf|infinity)$)[^\W\d]")
_WORD_NAME, _COUNT_NAME = re.compile("word|token|term|lemma"), re.compile("count|freq(uency|count)?|n")
_GROUPED = re.compile(r"[1-9]\d{0,2}\.\d{3}")


class Frequencies:
    """Case is ignored. An unlisted word counts as the rarest one, and an unlisted mark as the commonest."""

    def __init__(self, shares: dict[str, float], language: str) -> None:
        self._shares, self._dotless_i, self._known = shares, has_dotless_i(language), Remembered(1, np.float64)
        self.listed = np.fromiter(shares.values(), np.float64)
        self._range = float(self.listed.min()), float(self.listed.max())

    def _share(self, word: str) -> float:
        return self._shares.get(word, 0.0)

    def surprisals(self, texts: Sequence[str], words: Words) -> tuple[Floats, Mask]:
        """−log p of each word, in nats; and which words have no p of their own."""
        shares = self._known.of(words.types, lambda forms: [list(map(self._share_of_form, forms))])[0]
        return -np.log(np.maximum(shares, self._range[0]))[words.numbers], (shares == 0)[words.numbers]

    def _share_of_form(self, form: str) -> float:
        if (word := fold_case(form, dotless_i=self._dotless_i)).isalpha() and (share := self._shares.get(word)):
            return share
        return self._shares.get(word, self._range[1]) if is_punctuation(form) else self._share(word)


class WordFreq(Frequencies):
    def __init__(self, language: str) -> None:
        import wordfreq

        self._code = wordfreq_code(language, WITHOUT_WORDFREQ)
        super().__init__(wordfreq.get_frequency_dict(self._code), language)
        self._contracted = [(word, share) for word, share in self._shares.items() if "'" in word]

    def _share(self, word: str) -> float:
        import wordfreq

        if self._code == "en" and _CLITIC.fullmatch(word):
            return sum(share for listed, share in self._contracted if listed.endswith(word))
        if self._code == "en" and word.isascii() and word.isalpha():  # wordfreq would only look it up again
            return self._shares.get(word, 0.0)
        try:
            return self._shares.get(word) or float(wordfreq.word_frequency(word, self._code))  # numbers, compounds
        except ImportError:  # some languages need a tokeniser of their own for that
            return 0.0

    def commonest(self, count: int) -> dict[str, float]:
        """Of the words that are all letters, each with its share."""
        words = nsmallest(count, ((-share, word) for word, share in self._shares.items() if word.isalpha()))
        return {word: -share for share, word in words}


def read_word_counts(path: Path, language: str = "en") -> pl.DataFrame:
    """Words and their counts, with or without a header. Words that differ only in case add up."""
    totals: dict[str, float] = {}
    rows = [row for row in _count_rows(path) if not row[1][0].startswith("sep=")]
    for place, (line, cells) in enumerate(rows):
        count = _number(cells[1]) if len(cells) == 2 else None
        if count is None and (place or len(cells) != 2 or not _HEADING.match(cells[1])):
            raise IcdsError(f"{path}, line {line}: expected a word and its count, not {excerpt(' '.join(cells))}.")
        if _GROUPED.fullmatch(cells[1]):
            raise IcdsError(f"{path}, line {line}: {cells[1]} may be thousands or a fraction. Write whole numbers.")
        if place == len(rows) - 1 and cells[0].lower() in ("total", "sum") and count == sum(totals.values()):
            raise IcdsError(f"{path}, line {line}: this is the sum of the counts above it. Remove the line.")
        if count:
            word = fold_case(cells[0], dotless_i=has_dotless_i(language))
            totals[word] = totals.get(word, 0) + count
    if len(totals) < 2:
        raise IcdsError(f"{path} has counts of fewer than two words.")
    return pl.DataFrame({"word": list(totals), "count": list(totals.values())})


def _count_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Each with its line. A header may put the two columns in any order, among others, and under a title."""
    if binary_format(path):
        return _named_columns(read_table(path))
    lines = [(number, line) for number, line in enumerate(read_lines(path), 1) if line.strip(" \t,;")]
    for at, (_, line) in enumerate(lines[:ROWS_ABOVE_HEADER]):
        for delimiter in "\t,;":
            names = [name.strip(' "').lower() for name in line.split(delimiter)]
            if any(map(_WORD_NAME.fullmatch, names)) and any(map(_COUNT_NAME.fullmatch, names)):
                if len(names) > 2 or _COUNT_NAME.fullmatch(names[0]):
                    return _named_columns(read_table(path, delimiter=delimiter))
                return [(number, _cells(line)) for number, line in lines[at + 1 :]]
    if all(re.fullmatch(r"\s*\d+\s+\S+\s*", line) for _, line in lines):  # as `uniq -c` writes, unless all are numbers
        swapped = [(number, line.split()[::-1]) for number, line in lines]
        if any(_number(cells[0]) is None for _, cells in swapped[1:]):
            return swapped
    return [(number, _cells(line)) for number, line in lines]


def _named_columns(table: Table) -> list[tuple[int, list[str]]]:
    patterns = _WORD_NAME.pattern, _COUNT_NAME.pattern
    if (at := table.find_header(lambda row: all(len(row.places(each)) == 1 for each in patterns))) is None:
        return [(row.line, row.cells) for row in table.rows]
    places = [table.row(at).places(each)[0] for each in patterns]
    return [(row.line, ["".join(row.cells[place : place + 1]) for place in places]) for row in table[at + 1 :].rows]


def _cells(line: str) -> list[str]:
    """The count comes last, so the word itself may be a comma."""
    found = re.fullmatch(r"""(?s)\s*("(?:[^"]|"")+"|\S.*?)\s*([\t,; ])\s*"?([^\s,;"]+)"?[\s,;]*""", line)
    if not found or "\t" in found[1]:
        return [line]
    quoted = len(found[1]) > 2 and found[1][0] == found[1][-1] == '"'
    if not quoted and found[2] != "\t" and re.search(r"\w[,;](?!\d)|\S[,; ]\s*[\d.]+$", found[1]):
        return [line]  # a third column, or a count such as 1,024
    return [found[1][1:-1].replace('""', '"') if quoted else found[1], found[3]]


def _number(text: str) -> float | None:
    try:
        return value if math.isfinite(value := float(text)) and value >= 0 else None
    except ValueError:
        return None


class Surprisal:
    """How probable a word is in its context, by a language model that reads from left to right."""

    def __init__(self, folder: Path) -> None:
        import torch  # it takes seconds to import
        from transformers import AutoModelForCausalLM

        from icds_core.embedders import cpu_graph
        from icds_core.embedders.network import load_pretrained

        try:
            self._tokeniser, self._model, missing = load_pretrained(AutoModelForCausalLM, folder, torch.float32)
        except Exception as error:
            raise IcdsError(f"The language model in {folder} cannot be loaded: {describe(error)}") from error
        self._model.requires_grad_(False).to(kind := device())
        self._budget = TokenBudget(_TOKENS_PER_PASS[kind], 128 if kind == "cpu" else _TOKENS_PER_PASS[kind])
        self._graph, self._longest = None, cpu_graph.LONGEST
        starts = (self._tokeniser.bos_token_id, self._tokeniser.eos_token_id)
        self._start = next((token for token in starts if token is not None), None)
        self._window = min(getattr(self._model.config, "max_position_embeddings", None) or 1024, 1024) - 1
        if missing or self._start is None or not self._tokeniser.is_fast or self._looks_ahead():
            raise IcdsError(f"Surprisal needs a model that predicts the next word, such as gpt2; {folder} holds none.")
        if cpu_graph.is_worth_a_graph(self._model):
            longest = [[at % 9 for at in range(min(self._window, cpu_graph.LONGEST))]]
            probes = [self._inputs(runs) for runs in ([range(9), range(4)], [[1], [2], [3]], longest)]
            self._graph = cpu_graph.as_graph(self._model, self._logits, probes)

    def _inputs(self, runs: Sequence[Sequence[int]]) -> dict[str, Any]:
        """Shorter runs are padded at the end, where no earlier place looks."""
        import torch

        width = max(map(len, runs))
        ids = torch.tensor([[self._start, *run, *[0] * (width - len(run))] for run in runs], device=self._model.device)
        return {"input_ids": ids[:, :-1], "attention_mask": torch.ones_like(ids[:, 1:]), "next": ids[:, 1:, None]}

    def _logits(self, inputs: dict[str, Any]) -> list[Any]:
        output = self._model(input_ids=inputs["input_ids"], attention_mask=inputs["attention_mask"], use_cache=False)
        return [output.logits]

    def _looks_ahead(self) -> bool:
        one, other = self._logits(self._inputs([[1, 2, 0], [1, 3, 0]]))[0][:, :2].log_softmax(-1)
        return not one.allclose(other, atol=1e-4)

    def _of_pieces(self, texts: list[list[int]], offsets: Ints) -> Floats:
        """A text that is too long is read in windows, so that each piece has at least half a window before it."""
        half, runs = self._window // 2, []
        for ids, offset in zip(texts, offsets, strict=False):
            for start in range(0, max(1, len(ids) - half), self._window - half):
                runs.append((ids[start : start + self._window], offset + start, half if start else 0))
        values = np.zeros(offsets[-1])

        def read(batch: Ints) -> None:
            inputs = self._inputs([runs[at][0] for at in batch])
            run = self._graph if self._graph and inputs["next"].shape[1] <= self._longest else self._logits
            surprisals = -on_host(run(inputs)[0].log_softmax(-1).gather(-1, inputs["next"])[..., 0])
            for (ids, place, known), row in zip((runs[at] for at in batch), surprisals, strict=True):
                values[place + known : place + len(ids)] = row[known : len(ids)]

        self._budget.spend(np.array([len(run[0]) for run in runs], np.int64), read)
        return values

    def surprisals(self, texts: Sequence[str], words: Words) -> tuple[Floats, Mask]:
        """A word's is the sum of its pieces', with the space before it."""
        from icds_core.embedders.network_encoder import pieces_of

        cut = self._tokeniser(list(texts), add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        offsets = offsets_of([len(ids) for ids in cut["input_ids"]])
        spans = np.array(list(chain.from_iterable(cut["offset_mapping"])), np.int64).reshape(-1, 2)
        totals = np.concatenate([[0.0], np.cumsum(self._of_pieces(cut["input_ids"], offsets))])
        spaced = [
            texts[at].endswith(" ", 0, start) for at, start in zip(words.texts.tolist(), words.starts, strict=True)
        ]
        first, stop = pieces_of(replace(words, starts=words.starts - np.array(spaced, np.int64)), spans, offsets)
        return totals[stop] - totals[first], stop == first


Probabilities = Frequencies | Surprisal


@dataclass(frozen=True)
class ProbabilitySource:
    id: str
    name: str = field(compare=False)
    resource: Resource | None = field(default=None, compare=False)  # of counts or of a model
    language: str = ""
    is_model: bool = False

    @property
    def key(self) -> str:
        """For the store. The words of one file are folded differently in some languages."""
        return digest(_COUNTS_VERSION, self.id, has_dotless_i(self.language))

    def open(self, store: Store) -> Probabilities:
        if self.resource is None:
            return WordFreq(self.language)
        if self.is_model:
            return Surprisal(local_path(self.resource.path))
        counts = pl.read_parquet(store.require(COUNTS_STAGE, self.key).file("counts.parquet"), glob=False)
        shares = counts.select("word", pl.col("count") / pl.col("count").sum())
        return Frequencies(dict(shares.iter_rows()), self.language)


def wordfreq_source(language: str) -> ProbabilitySource:
    code = wordfreq_code(language, WITHOUT_WORDFREQ)
    return ProbabilitySource(digest(package_versions(WORDFREQ), code)[:16], WORDFREQ, language=code)


def find_probabilities(name: str, language: str, finder: Finder) -> ProbabilitySource:
    if name == WORDFREQ:
        return wordfreq_source(language)
    catalog, store = finder.catalog, finder.store
    is_listed = name in catalog.listed
    request = EmbedderRequest(name, finder)
    if name in catalog.names("embedder") if is_listed else is_transformer(finder.path(name)) or request.repository:
        if not Transformer.claims(request):
            raise IcdsError(f"`p` names frequencies or a language model, and {name} is a table.")
        model = Transformer.find(request, TransformerOptions()).model
        return ProbabilitySource(model.id, model.name, model.resource, is_model=True)
    if not (is_listed or finder.names_file(name)):
        hint = f"`p` is {WORDFREQ}, a language model, or a file of word counts."
        catalog.get(name, "embedder", "wordlist", hint=hint)
    if name in catalog.names("counts", "corpus"):
        raise IcdsError(f"'{name}' has no counts of words for `p`. A folder from `icds corpus build` has them.")
    resource = word_counts_in(finder.find(name, "wordlist"))
    source = ProbabilitySource(resource.checksum[:16], resource.name, resource, language)
    if not resource.is_pending and store.get(COUNTS_STAGE, source.key) is None:
        counts = read_word_counts(resource.path, language)
        with store.put(COUNTS_STAGE, source.key) as draft:
            counts.write_parquet(draft.folder / "counts.parquet")
    return source
