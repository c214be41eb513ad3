"""Composing static vectors on one core, beside `embedding_bag`, which reads each token's vector once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import torch
from threadpoolctl import threadpool_limits

from bench.commands import planned
from bench.timing import Row, at_most, side_by_side, within
from icds_core.algebra.compositions.registry import COMPOSITIONS
from icds_core.algebra.kernel import MERGE, Program, compile_forest, fold, inner_products
from icds_core.algebra.similarity import estimate_beta, from_products
from icds_core.base.arrays import Floats, sums_by_item
from icds_core.base.folders import mirror
from icds_core.base.store import open_store
from icds_core.datasets.dataset import Dataset
from icds_core.evaluation.grid import Cell
from icds_core.evaluation.suite import make_suite
from icds_core.stats.metrics import pearson
from icds_core.syntax.parsers.base import RELEASED
from icds_core.syntax.tokens import as_batch
from icds_core.syntax.trees import SHAPES
from icds_core.systems.batch import Batch, trees_of
from icds_core.systems.pipeline import Pipeline
from icds_core.systems.recipe import Recipe

EXPECTED = Path(__file__).parents[1] / "tests/data/static_grid.csv"
AXES = ("dataset", "structure", "direction", "composition", "similarity")
GRID = {
    "datasets": ["def2def-2022", "sts-2022"],
    "structures": ["sequence", "constituency", "dependency"],
    "directions": ["l2r", "r2l"],
    "compositions": ["sum", "avg", "ind", "joint", "inf", "inf_squared"],
    "similarities": ["cosine", "dot", "euclidean", "icm"],
}


@dataclass(frozen=True)
class Loaded:
    data: Dataset
    trees: pl.DataFrame
    cells: dict[Recipe, list[Cell]]


def rows() -> Iterator[Row]:
    table = {"name": f"{mirror() or '.'}/vectors_sample/vectors.bin", "lowercase": True, "compounds": "cut"}
    suite = make_suite("bench", GRID | {"embedders": table})
    plan = planned(suite)
    loaded = {
        each.name: Loaded(each.data, trees_of(each.data.texts, each.data.trees.lazy(), SHAPES), {})
        for each in plan.datasets
    }
    for cell in plan.cells:
        loaded[cell.dataset.name].cells.setdefault(cell.recipe, []).append(cell)
    pipeline, view = Pipeline(plan.models[0], open_store()), plan.cells[0].recipe.view
    trees = pl.concat(each.trees for each in loaded.values())

    def program_of(shape: str) -> tuple[Floats, Program]:
        words, forest = as_batch(trees[shape])
        leaves = pipeline.encoder.word_vectors(view, words)
        return np.array(leaves.table), compile_forest(forest, leaves.first, leaves.stop)

    torch.set_num_threads(1)
    with threadpool_limits(1):
        for shape in ("sequence", "constituency", "dependency_l2r"):
            yield one_composition(shape.removesuffix("_l2r"), *program_of(shape))
        yield whole_grid(pipeline, list(loaded.values()), summing(*program_of("sequence")))


def summing(table: Floats, program: Program) -> partial[torch.Tensor]:
    is_leaf = program.steps != MERGE
    starts = np.cumsum(counts := sums_by_item(is_leaf, program.offsets)) - counts
    tokens, weights = torch.as_tensor(program.steps[is_leaf].astype(np.int64)), torch.as_tensor(table)
    return partial(torch.nn.functional.embedding_bag, tokens, weights, torch.as_tensor(starts), mode="sum")


def one_composition(structure: str, table: Floats, program: Program) -> Row:
    peer = summing(table, program)
    seconds, (_, sums) = side_by_side(partial(COMPOSITIONS["inf"].apply, table, program), peer, rounds=500)
    folded = fold(table, program, 1, -2)  # the same kernel, with the λ and μ of a sum
    agreement = within(1e-5, float(np.abs(folded - sums.numpy()).max() / np.abs(folded).max()))
    return at_most(2, f"`inf`, {structure}, {len(sums):,} texts", *seconds, agreement)


def whole_grid(pipeline: Pipeline, datasets: list[Loaded], peer: partial[torch.Tensor]) -> Row:
    def correlations() -> dict[Cell, float]:
        found = {}
        for each in datasets:
            gold, (left, right) = each.data.items["gold"].to_numpy(), each.data.pairs.T
            texts, trees = each.data.texts.to_list(), {RELEASED.id: each.trees}
            for recipe, vectors, _ in pipeline.compose(Batch(texts, trees), list(each.cells)):
                products = inner_products(vectors, left, vectors, right)
                for cell in each.cells[recipe]:
                    beta = estimate_beta(products)[0] if cell.similarity.beta else None
                    found[cell] = pearson(gold, from_products(cell.similarity.name, products, beta))
        return found

    def passes() -> None:
        for _ in datasets[0].cells:
            peer()

    seconds, (found, _) = side_by_side(correlations, passes, rounds=25)
    expected = {row[:-1]: row[-1] for row in pl.read_csv(EXPECTED, null_values="none")[[*AXES, "pearson"]].rows()}
    worst = max(abs(value - expected.pop(tuple(map(cell.settings.get, AXES)))) for cell, value in found.items())
    return at_most(10, f"{len(found)} rows of the static grid", *seconds, within(1e-4, worst))
