"""A corpus counts lemmas, and people write `dogs` and `wrote`. So a user's words are read by its table of forms."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from icds_core.base.errors import excerpt
from icds_core.corpus.contexts import AS_NOUN, Contexts
from icds_core.corpus.folder import Corpus, batches_of
from icds_core.datasets.dataset import Dataset, with_phrases
from icds_core.preferences.slots import SIDES, Lemma
from icds_core.preferences.thematic_fit import Item, parts_of_speech
from icds_core.syntax.phrases import POS_OF, phrases_in

_LEAST = 5  # occurrences of a lemma. Fewer may be a parser's slips


def _lemmas(corpus: Corpus, words: Sequence[Lemma]) -> tuple[dict[Lemma, str], list[str]]:
    """Of those words that are inflected; and what the user must be told."""
    contexts, count = Contexts(corpus), pl.col("count").sum()
    folded = {word: (contexts.fold(word[0]), word[1]) for word in words}
    forms = [form for form, _ in folded.values()]
    if not corpus.parts:
        seen = Counter[Lemma]()
        for batch, side in ((batch, side) for batch in batches_of(corpus.counts.path) for side in SIDES):
            sums = batch.filter(pl.col(side).is_in(forms)).group_by(side, f"{side}_pos").agg(count)
            seen.update({(lemma, pos): times for lemma, pos, times in sums.rows()})
        rare = ", ".join(word[0] for word in folded if seen[folded[word]] < _LEAST)
        note = f"words must be lemmas, as {corpus.name} has no table of forms. It seldom or never has "
        return {}, [note + excerpt(rare, 500)] * bool(rare)
    readings = contexts.lemmas.filter(pl.col("form").is_in(forms) | pl.col("lemma").is_in(forms)).with_columns(AS_NOUN)
    readings = readings.group_by("form", "pos", "lemma").agg(count).sort("count", "lemma")
    usual = {(form, pos): (lemma, times) for form, pos, lemma, times in readings.rows()}  # the commonest comes last
    # `founded` shows that `found` is a lemma too. That a parser has at times left `books` as it is shows nothing.
    inflected = readings.filter(pl.col("form") != pl.col("lemma")).group_by("lemma", "pos").agg(count)
    own = {(lemma, pos): times for lemma, pos, times in inflected.rows()}
    found = {word: usual[key][0] for word, key in folded.items() if key in usual and usual[key][0] != key[0]}
    found = {word: each for word, each in found.items() if 20 * own.get(folded[word], 0) < usual[folded[word]][1]}
    changes = ", ".join(f"{word} as {lemma}" for (word, _), lemma in found.items())
    return found, [f"words are read as their lemmas in {corpus.name}: {excerpt(changes, 500)}"] * bool(found)


def items_in_lemmas(corpus: Corpus, items: Sequence[Item]) -> tuple[list[Item], list[str]]:
    words = [[*zip(item[::2], parts_of_speech(item[1]), strict=True)] for item in items]
    found, notes = _lemmas(corpus, [word for pair in words for word in pair])
    return [(found.get(a, a[0]), item[1], found.get(b, b[0])) for item, (a, b) in zip(items, words, strict=True)], notes


@dataclass(frozen=True)
class InLemmas:
    """Makes a phrase set or a set of thematic fit anew. Its notes say what became of its words."""

    corpus: Corpus

    def __call__(self, dataset: Dataset) -> Dataset:
        if dataset.trees is None:
            rows = dataset.items.select("text_a", "details", "text_b").rows()
            items, notes = items_in_lemmas(self.corpus, [(a, json.loads(its)["relations"], b) for a, its, b in rows])
            texts = pl.DataFrame([item[::2] for item in items], ["text_a", "text_b"], orient="row")
            return Dataset(dataset.items.with_columns(texts), notes=notes)
        words = {it: [*zip(it.words, (POS_OF[r] for r in it.roles), strict=True)] for it in phrases_in(dataset.trees)}
        found, notes = _lemmas(self.corpus, [word for own in words.values() for word in own])
        phrases = {it.text: replace(it, words=tuple(found.get(word, word[0]) for word in words[it])) for it in words}
        return replace(with_phrases(dataset, phrases), notes=notes)
