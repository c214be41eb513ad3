"""Transformers on the CPU, beside sentence-transformers and beside their own forward passes."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

import icds_core
from bench.commands import planned
from bench.networks import difference, encoder_of, sentence_vectors
from bench.timing import Row, at_most, faster, side_by_side, within
from icds_core.algebra.similarity import estimate_beta, from_products
from icds_core.base.arrays import Floats, Ints
from icds_core.base.executor import Executor
from icds_core.base.folders import LocalFolder
from icds_core.base.store import Store
from icds_core.embedders.network_encoder import TransformerEncoder
from icds_core.embedders.view import View
from icds_core.evaluation.computing import Computation
from icds_core.evaluation.measuring import read_measurement
from icds_core.evaluation.suite import make_suite
from icds_core.stats.estimators import measure

MODELS = {"MiniLM": "minilm", "BERT-base": "sentence-transformers/bert-base-nli-mean-tokens"}
EVERY_WAY = {
    "compositions": ["sum", "mean", "max", "cls", "model", "avg", "ind", "joint", "inf", "inf_squared"],
    "directions": ["l2r", "r2l"],
    "similarities": ["cosine", "dot", "euclidean", "icm"],
}


def folder_of(embedder: str) -> Path:
    suite = make_suite("bench", {"datasets": "stsb-test", "embedders": embedder})
    return planned(suite).models[0].resource.path


def pairs_of(dataset: str, most: int | None) -> tuple[list[str], Floats]:
    """Each pair's two texts in turn, and the gold scores."""
    items = icds_core.load_dataset(dataset)[:most]
    return [text for pair in items.select("text_a", "text_b").rows() for text in pair], items["gold"].to_numpy()


def scores(vectors: Floats, gold: Floats) -> Floats:
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.array(
        [measure(name, gold, (unit[::2] * unit[1::2]).sum(axis=1)).value for name in ("pearson", "spearman")]
    )


def encoding(sick_pairs: int | None) -> Iterator[Row]:
    for name, embedder in MODELS.items():
        folder = folder_of(embedder)
        peer, ours, small = (
            SentenceTransformer(str(folder), device="cpu"),
            encoder_of(folder),
            encoder_of(folder, "int8"),
        )
        for each in (ours, small):  # their graphs are made at the first pass, for one core and for all
            for count in (1, 100):
                sentence_vectors(each, pairs_of("stsb-dev", count)[0])
        for title, dataset, most in (("STS-B", "stsb-test", None), ("SICK", "sick", sick_pairs)):
            texts, gold = pairs_of(dataset, most)
            rivals = (partial(sentence_vectors, ours, texts), partial(sentence_vectors, small, texts))
            seconds, vectors = side_by_side(*rivals, partial(peer.encode, texts), rounds=1)
            work = f"{name}, {title}, {len(texts):,} texts"
            yield faster(1.6, work, seconds[0], seconds[2], within(1e-4, difference(vectors[0], vectors[2])))
            moved = np.abs(scores(vectors[1], gold) - scores(vectors[2], gold)).max()
            row = faster(2.5, f"{work}, int8", *seconds[1:], f"scores move by {moved:.4f}")
            yield replace(row, goal=f"{row.goal}, and 0.005", met=row.met and moved <= 0.005)


def bare_passes(encoder: TransformerEncoder, texts: list[str], layer: int) -> partial[None]:
    """Only the model's own work, on texts that are cut into pieces and batches already."""
    network, pieces = encoder.network, encoder.network.pieces(texts)
    lengths = np.array([len(each.ids) for each in pieces])
    inputs = {batch[0]: network.inputs([pieces[at].ids for at in batch]) for batch in encoder.budget.batches(lengths)}

    def run(batch: Ints) -> None:
        network.hidden_states(inputs[batch[0]], [layer])

    return partial(encoder.budget.spend_on_cores, lengths, run)


def every_way(name: str, rounds: int) -> Row:
    suite = make_suite("bench", {"datasets": "stsb-test", "embedders": MODELS[name], **EVERY_WAY})
    plan = planned(suite)
    data = plan.datasets[0].data
    with tempfile.TemporaryDirectory() as scratch:
        computation = Computation(plan, plan.cells, store := Store(LocalFolder(Path(scratch))), Executor())
        (work,) = computation.measuring_works().values()
        run, jobs = work.job.start(), list(work.inputs)

        def predictions() -> list[Floats]:
            for job in jobs:
                run(job)
            products = (
                read_measurement(cell.measurement_key, computation.shards[cell.cut], store)[0] for cell in plan.cells
            )
            return [
                from_products(cell.similarity.name, own, estimate_beta(own)[0])
                for cell, own in zip(plan.cells, products, strict=True)
            ]

        encoder = encoder_of(folder := folder_of(MODELS[name]))
        bare = bare_passes(encoder, data.texts.to_list(), encoder.network.layers)
        seconds, (found, _) = side_by_side(predictions, bare, rounds=rounds)
    texts = pairs_of("stsb-test", 50)[0]
    theirs = SentenceTransformer(str(folder), device="cpu").encode(texts, normalize_embeddings=True)
    own = next(each for each, cell in zip(found, plan.cells, strict=True) if cell.recipe.composition.name == "model")
    agreement = within(1e-4, np.abs(own[:50] - (theirs[::2] * theirs[1::2]).sum(axis=1)).max())
    return at_most(1.15, f"{name}, {len(found)} cells of STS-B", *seconds, agreement)


def early_layer() -> Row:
    encoder, texts = encoder_of(folder_of("gpt2")), list(dict.fromkeys(pairs_of("stsb-test", 500)[0]))
    view, network = View(layers=(2,)), encoder.network
    seconds, (ours, _) = side_by_side(partial(encoder.encode, texts, [view]), bare_passes(encoder, texts, 12), rounds=1)
    with torch.inference_mode():
        whole = network.model(**network.inputs([network.pieces(texts)[0].ids]), output_hidden_states=True)
    theirs = whole.hidden_states[2][0].numpy()
    return faster(
        4, "GPT-2, layer 2", *seconds, within(1e-4, difference(ours.piece_vectors(view)[: len(theirs)], theirs))
    )


def composing() -> Iterator[Row]:
    yield every_way("MiniLM", rounds=3)
    yield every_way("BERT-base", rounds=1)
    yield early_layer()
