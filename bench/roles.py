"""The time that role binding takes, and what a wrong parse costs it: python -m bench.roles gives the latter."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer

import icds_core
from bench.encoders import folder_of
from bench.systems import sentences
from bench.timing import Row, at_most, side_by_side
from icds_core.algebra.words import EmbeddedWords
from icds_core.base.arrays import unit_rows
from icds_core.base.folders import mirror
from icds_core.syntax.roles import AGENT, PATIENT, grammar_of
from icds_core.syntax.tokens import parse_table
from icds_core.systems.batch import Batch


def rows(count: int) -> Iterator[Row]:
    for preset, size, rounds in (("roles-static", 10 * count, 5), ("roles", count, 2)):
        bound, summed = (icds_core.Encoder(preset=preset, composition=name)._system for name in ("roles", "sum"))
        texts, parser = sentences(size), bound.system.recipe.parser
        batch = Batch(texts, {parser.id: parse_table(texts, parser.open().parse(texts), parser.shapes)})
        for each in (bound, summed):
            each.vectors(batch.part(np.arange(50)))
        seconds, _ = side_by_side(partial(bound.vectors, batch), partial(summed.vectors, batch), rounds=rounds)
        yield at_most(2, f"`{preset}`, {size:,} parsed sentences, beside `sum`", *seconds, "")
    ours, peer = icds_core.Encoder(preset="roles"), SentenceTransformer(str(folder_of("minilm")), device="cpu")
    for each in (ours, peer):
        each.encode(["Ready?"])
    seconds, _ = side_by_side(partial(ours.encode, texts), partial(peer.encode, texts), rounds=2)
    yield at_most(1.5, f"`roles`, {count:,} sentences from raw text, beside MiniLM", *seconds, "")


def _parsed(texts: list[str], parser: str | Path) -> tuple[np.ndarray, EmbeddedWords]:
    encoder = icds_core.Encoder(preset="roles", parser=parser)
    pipeline, recipe, batch = encoder._system.pipeline, encoder._system.recipe, Batch(texts)
    prepared = next(pipeline.readers(batch, [recipe.view])).prepare(recipe)
    words = pipeline.embedded(batch, recipe, prepared)
    return recipe.composition.of_words(words), words


def _roles(words: EmbeddedWords) -> dict[tuple[int, int], str]:
    """Of the content words, by their text and their place in it."""
    found, places = words.roles(grammar_of("en")), zip(words.words.texts, words.words.starts, strict=True)
    return {place: found.of(word) for word, place in enumerate(places) if found.is_content[word]}


def wrong_parses() -> None:
    """The treebank's sentences under their gold trees and under spaCy's."""
    treebank = Path(mirror() or ".", "ud_ewt/en_ewt-ud-dev.conllu")
    lines = (line.partition("# text = ")[2] for line in treebank.read_text("utf-8").splitlines())
    texts = list(dict.fromkeys(text for text in lines if 4 <= text.count(" ") < 30))
    (gold, gold_words), (parsed, words) = (_parsed(texts, parser) for parser in (treebank, "spacy"))
    right, found = _roles(gold_words), _roles(words)
    cosines = (unit_rows(gold) * unit_rows(parsed)).sum(axis=1)
    reversed_in = {text for (text, at), role in right.items() if {role, found.get((text, at))} == {AGENT, PATIENT}}
    print(f"{len(texts):,} sentences. Content words with the gold role: ", end="")
    print(f"{np.mean([found.get(place) == role for place, role in right.items()]):.1%}.")
    print(f"Cosine of a sentence's two vectors: median {np.median(cosines):.3f}, mean {cosines.mean():.3f}, ", end="")
    print(f"lowest twentieth under {np.quantile(cosines, 0.05):.3f}.")
    print(f"With an agent taken for a patient or the reverse: {len(reversed_in) / len(texts):.1%} ", end="")
    print(f"of the sentences, at a mean of {cosines[sorted(reversed_in)].mean():.3f}.")
    swaps = icds_core.load_dataset("swaps-dev").filter(subset="arguments", gold=0)
    real = icds_core.Encoder(preset="roles").similarity_pairwise(swaps["text_a"], swaps["text_b"])
    print(f"A real swap of subject and object: median {np.median(real):.3f}.")


if __name__ == "__main__":
    wrong_parses()
