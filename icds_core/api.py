"""The Python interface for notebooks. Every setting is written as in a suite: a name, a path or a mapping."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from icds_core.algebra.kernel import inner_products
from icds_core.algebra.similarity import from_plugin, from_products
from icds_core.catalog.entries import Language, load_catalog
from icds_core.catalog.fetch import Fetcher
from icds_core.datasets.loading import find_dataset
from icds_core.embedding.embedders import Model
from icds_core.embedding.encoding import Encoder
from icds_core.embedding.transforms.applying import Fitted
from icds_core.embedding.transforms.fitting import fit_work, fits_of
from icds_core.embedding.transforms.transform import NO_TRANSFORM
from icds_core.errors import IcdsError
from icds_core.evaluation.cells import ImpossibleError, make_recipe, needs_words, with_transform
from icds_core.evaluation.composer import COVERAGE, Batch, compose_batch
from icds_core.evaluation.grid import default_composition, default_parser, in_context
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.run import check_table, evaluate
from icds_core.evaluation.work import Runner
from icds_core.preferences.model import prepare
from icds_core.progress import log
from icds_core.settings import validated
from icds_core.stats.names import NO_FREQUENCY
from icds_core.store import Store, open_store
from icds_core.suite import DatasetSpec, Grid, make_suite
from icds_core.syntax.alignment import locate
from icds_core.syntax.parsers import RELEASED, TreeSource
from icds_core.syntax.sentences import Parser, parse_table, tree_column
from icds_core.syntax.trees import Nested, Tree, flatten

Setting: TypeAlias = str | Path | Mapping[str, Any]
Vector: TypeAlias = NDArray[np.floating[Any]]


def compose(
    text: str | Nested,
    *,
    embedder: Setting | None = None,
    transform: Setting | None = None,
    preset: str | None = None,
    composition: Setting | None = None,
    structure: str | None = None,
    direction: str | None = None,
    parser: Setting | None = None,
    language: str = "en",
) -> Vector:
    """The vector of a text, or of a tree given as nested lists of words: shape (width,), single precision.

    A `preset` gives the settings that are left open. The composition defaults to a sentence encoder's own pooling for a
    plain text, and otherwise to `inf`. Unknown words and truncation are logged as warnings.
    Raises IcdsError for bad settings.
    """
    grid = _one_of_each(
        "compose",
        embedders=embedder,
        transforms=transform,
        preset=preset,
        compositions=composition,
        structures=structure,
        directions=direction,
        parsers=parser,
        language=language,
    )
    is_tree = not isinstance(text, str)
    if is_tree and (structure or parser):
        raise IcdsError("compose: a tree has its structure already, so it takes no `structure` or `parser`.")
    resolver = _resolver()
    found = resolver.embedder(grid.embedders[0], language) if grid.embedders else None
    if found is None:
        raise IcdsError("compose needs an `embedder` that can be had.")
    found, store = in_context(found), resolver.store
    if found.view.is_sparse or (found.view.context and is_tree):
        raise IcdsError(f"compose: {found.name} has sparse vectors or needs a parse. `score` takes it, on a dataset.")
    check_table(found, store)
    change = resolver.transform(grid.transforms[0], language) if grid.transforms else NO_TRANSFORM
    if change is None:
        raise IcdsError("compose needs a `transform` that can be had.")
    tree_asked_for = bool(is_tree or structure or direction or parser)
    chosen = (
        resolver.composition(grid.compositions[0])
        if grid.compositions
        else default_composition(found, change, tree_asked_for=tree_asked_for)
    )
    structure = "constituency" if is_tree else (grid.structures or ["sequence"])[0]
    source: TreeSource | None = None
    if needs_words(found, chosen, structure):
        in_a_row = (chosen.order_free or structure == "sequence") and not found.view.context
        source = (
            resolver.parser(grid.parsers[0], language)
            if grid.parsers
            else default_parser(resolver, language, own=RELEASED if is_tree else None, in_a_row=in_a_row)
        )
    try:
        recipe = make_recipe(found, chosen, source, structure, (grid.directions or ["l2r"])[0])
        recipe = with_transform(recipe, change, found)
    except ImpossibleError as reason:
        raise IcdsError(f"This is not possible: {reason}.") from None
    if isinstance(text, str):
        trees = {source.id: parse_table([text], _parser(source).parse([text]), source.shapes)} if source else {}
    else:
        words, codes = flatten(text)
        text = " ".join(words)
        trees = {RELEASED.id: tree_column(recipe.shape, [Tree(words, locate(words, text), codes)]).to_frame()}
    prepare([found.model.preference_model(found.view)] if found.model.corpus else [], store, Runner())
    encoder, fitted = _opened(found.model, store)
    Runner().do(fit_work(found.model, fits_of(recipe.transform, recipe.view), store, encoder))
    _, vectors, coverage = next(compose_batch(encoder, Batch([text], trees), [recipe], fitted))
    _check_composed(vectors[0], dict(zip(COVERAGE, coverage[0], strict=True)), found.name)
    return np.asarray(vectors[0])


def compare(
    a: str | Nested | Vector,
    b: str | Nested | Vector,
    *,
    similarity: Setting = "cosine",
    embedder: Setting | None = None,
    transform: Setting | None = None,
    preset: str | None = None,
    composition: Setting | None = None,
    structure: str | None = None,
    direction: str | None = None,
    parser: Setting | None = None,
    language: str = "en",
) -> float:
    """The similarity of two vectors (NumPy arrays), or of two texts or trees, which are composed as by `compose`.

    ICM needs a fixed β here, as in `{"name": "icm", "beta": 1.5}`: one pair is too few to estimate it.
    """
    grid = _one_of_each("compare", similarities=similarity)
    function = _resolver().similarity(next(iter(grid.similarities or ())))
    if isinstance(function.beta, str):
        raise IcdsError('One pair is too few to estimate β. Fix it: similarity={"name": "icm", "beta": 1.5}.')

    def vector(side: str | Nested | Vector) -> Vector:
        if isinstance(side, np.ndarray):
            return side
        if embedder is None and preset is None:
            raise IcdsError("compare takes NumPy vectors, or texts or trees with an `embedder`.")
        return compose(
            side,
            embedder=embedder,
            transform=transform,
            preset=preset,
            composition=composition,
            structure=structure,
            direction=direction,
            parser=parser,
            language=language,
        )

    left, right = vector(a).astype(np.float64), vector(b).astype(np.float64)
    if not (np.isfinite(left).all() and np.isfinite(right).all()):
        raise IcdsError("compare got a vector that holds NaN or infinity.")
    if left.ndim != 1 or left.shape != right.shape:
        raise IcdsError(f"compare needs two vectors of one length, not the shapes {left.shape} and {right.shape}.")
    first = np.zeros(1, np.int64)
    if function.plugin:
        return float(from_plugin(function.plugin, left[None], first, right[None], first)[0])
    return float(from_products(function.name, inner_products(left[None], first, right[None], first), function.beta)[0])


def score(
    dataset: Setting | Sequence[Setting],
    *,
    embedder: Setting | Sequence[Setting] | None = None,
    transform: Setting | Sequence[Setting] | None = None,
    preset: str | None = None,
    composition: Setting | Sequence[Setting] | None = None,
    structure: str | Sequence[str] | None = None,
    direction: str | Sequence[str] | None = None,
    similarity: Setting | Sequence[Setting] | None = None,
    parser: Setting | Sequence[Setting] | None = None,
    readout: str | Sequence[str] | None = None,
    corpus: str | Path | None = None,
    choose_on: str | Sequence[str] | None = None,
    language: str | None = None,
    out: str | Path | None = None,
) -> pl.DataFrame:
    """Scores every combination of the settings, in this process. A list is an axis.

    Returns rows of the `scores` table, and with `out` also writes all the tables there.
    """
    axes = {"datasets": dataset, "embedders": embedder, "compositions": composition, "structures": structure}
    axes |= {"directions": direction, "similarities": similarity, "parsers": parser, "language": language}
    axes |= {"readouts": readout, "corpus": corpus and str(corpus), "choose_on": choose_on}
    axes |= {"transforms": transform, "preset": preset}
    return evaluate(
        make_suite("score", axes), load_catalog(), Runner(), out=None if out is None else Path(out), report=False
    ).scores


def load_dataset(dataset: Setting) -> pl.DataFrame:
    """A dataset's pairs, with the columns of the `items` table. It is fetched or built if need be."""
    spec = validated(DatasetSpec, dataset if isinstance(dataset, Mapping) else {"name": dataset}, "load_dataset")
    return find_dataset(spec.name, spec.model_extra or {}, Path.cwd(), Fetcher(load_catalog()), open_store()).data.items


class _Call(Grid):
    language: Language | None = None


def _one_of_each(where: str, **settings: Any) -> Grid:
    is_list = any(isinstance(value, list | tuple) for value in settings.values())
    grid = None if is_list else validated(_Call, settings, where).completed()
    if (
        grid is None
        or any(len(axis or ()) > 1 for _, axis in grid)
        or any(each.layers for each in grid.embedders or ())
    ):
        raise IcdsError(f"{where} takes one value for each setting; `score` takes lists.")
    return grid


def _resolver() -> Resolver:
    return Resolver(Path.cwd(), Fetcher(load_catalog()), open_store())


def _check_composed(vector: Vector, counts: Mapping[str, int], embedder: str) -> None:
    if not np.isfinite(vector).all():
        raise IcdsError("The composed vector overflows single precision.")
    if not len(vector):
        raise IcdsError(f"{embedder} knows no word of this text, so the width of its zero vector is not known.")
    if counts["unknown"] or counts["empty"]:
        zero = ", and the vector is zero" if counts["empty"] else ""
        log.warning("%s: %d of %d tokens are unknown%s.", embedder, counts["unknown"], counts["tokens"], zero)
    if counts["zero"] > counts["empty"]:
        log.warning("%s: the words of this text compose to the zero vector.", embedder)
    if counts["unlisted"]:
        log.warning("%d %s.", counts["unlisted"], NO_FREQUENCY)
    if counts["truncated"]:
        log.warning("%s: the text is too long for the model, and was truncated.", embedder)


@lru_cache(maxsize=2)
def _opened(model: Model, store: Store) -> tuple[Encoder, Fitted]:
    return model.open(store), Fitted(model, store)


@lru_cache(maxsize=2)
def _parser(source: TreeSource) -> Parser:
    return source.open()
