"""Why a pair got its score: its configuration is run again on that one pair, and every step is shown."""

import json
from pathlib import Path

import numpy as np

from icds_core.algebra.similarity import from_plugin, from_products
from icds_core.catalog.entries import Catalog
from icds_core.catalog.fetch import Fetcher
from icds_core.embedding.transforms.applying import Fitted
from icds_core.embedding.transforms.fitting import fit_work, fits_of
from icds_core.errors import IcdsError
from icds_core.evaluation.cells import Cell
from icds_core.evaluation.composer import Batch
from icds_core.evaluation.imported import IMPORTED
from icds_core.evaluation.parsing import parse_work, stored_parses, trees_of
from icds_core.evaluation.plan import make_plan
from icds_core.evaluation.traces import Trace, trace_phrases, trace_texts
from icds_core.evaluation.work import Runner
from icds_core.preferences.model import prepare
from icds_core.results.tables import Row, scan, stored_dataset, stored_predictions
from icds_core.settings import validated
from icds_core.storage.addresses import address_of
from icds_core.store import Store, open_store
from icds_core.suite import Suite, SuiteSettings
from icds_core.syntax.phrases import phrases_in
from icds_core.syntax.sentences import parse_table


def explain_pair(row: Row, item_id: int, catalog: Catalog) -> list[str]:
    """`row` is one of the scores."""
    dataset = stored_dataset(row)
    place = dataset.items["item_id"].index_of(item_id)
    if place is None:
        raise IcdsError(f"{row['dataset']} has no item {item_id}. Without --item, some are listed.")
    item, predictions = dataset.items.row(place, named=True), stored_predictions(row, dataset)
    stored = None if predictions is None or np.isnan(predictions[place]) else float(predictions[place])
    texts = [item["text_a"], item["text_b"]]
    lines = [f"Gold {item['gold']:.4g}; prediction {'not in the tables' if stored is None else f'{stored:.4f}'}."]
    if row["composition"] == IMPORTED:
        return [*lines, *map(repr, texts), "It was imported, so no more is known of it."]
    cell = _cell_of(row, catalog)
    traces, shared = _traces(cell, texts, open_store())
    for letter, text, trace in zip("ab", texts, traces, strict=True):
        lines += ["", f"{letter}: {text!r}", *(f"  {line}" for line in trace.lines)]
    return [*lines, "", *shared, *_similarity_lines(cell, row, traces, stored)]


def _cell_of(row: Row, catalog: Catalog) -> Cell:
    """Plans the suite that wrote the row again. An equal `config_id` proves that the models are still the same."""
    runs = scan("runs", row["folder"]).filter(run_id=row["run_id"]).collect()
    if not runs.height:
        raise IcdsError(f"{row['folder']} lacks the record of the run {row['run_id']}.")
    settings = json.loads(runs["settings"][0]) | {"choose_on": None}
    base = Path(settings.pop("base", "."))
    suite = Suite(
        runs["suite"][0],
        validated(SuiteSettings, settings, "The run's record"),
        base if base.is_dir() or address_of(base) else Path.cwd(),
    )
    for cell in make_plan(suite, Fetcher(catalog, download=False), open_store(), skip_unavailable=True).every_cell:
        if (
            cell.config_id == row["config_id"]
            and not cell.dataset.to_download
            and cell.dataset.data.id == row["dataset_id"]
        ):
            return cell
    raise IcdsError(
        "This configuration's dataset, model or plug-in has changed or is not at hand, so it cannot be run again."
    )


def _traces(cell: Cell, texts: list[str], store: Store) -> tuple[list[Trace], list[str]]:
    model, recipe, parser = cell.embedder.model, cell.recipe, cell.recipe.parser
    dataset, trees = cell.dataset.data, {}
    places = [dataset.texts.index_of(text) or 0 for text in texts]
    wanted = dataset.bare_texts[places]
    if parser and parser.is_stored:
        if work := parse_work(parser, wanted, store):
            Runner().do(work)
        trees[parser.id] = trees_of(wanted, stored_parses(parser, store), recipe.columns)
    elif parser and parser.kind == "released" and dataset.trees is not None:
        trees[parser.id] = trees_of(wanted, dataset.trees.lazy(), recipe.columns)
    elif parser:
        trees[parser.id] = parse_table(wanted.to_list(), parser.open().parse(wanted.to_list()), [recipe.shape])
    prepare([model.preference_model(recipe.view)] if model.corpus else [], store, Runner())
    if recipe.by_phrases:
        return trace_phrases(model.preference_model(recipe.view).open(store), phrases_in(*trees.values()), recipe)
    encoder = model.open(store)
    Runner().do(fit_work(model, fits_of(recipe.transform, recipe.view), store, encoder))
    batch = Batch(wanted.to_list(), trees, None if dataset.targets is None else dataset.targets[places])
    return trace_texts(encoder, batch, recipe, Fitted(model, store)), []


def _similarity_lines(cell: Cell, row: Row, traces: list[Trace], stored: float | None) -> list[str]:
    a, b = (trace.vector.astype(np.float64) for trace in traces)
    products, similarity, first = np.array([[a @ a, b @ b, a @ b]]), cell.similarity, np.zeros(1, np.int64)
    lines = ["IC(a) = {:.4g}, IC(b) = {:.4g}, ⟨a, b⟩ = {:.4g}".format(*products[0])]
    if similarity.beta == "per_group":
        return [*lines, "icm follows from these, with the β of the pair's group."]
    if similarity.plugin:
        value = float(from_plugin(similarity.plugin, a[None], first, b[None], first)[0])
    else:
        value = float(from_products(similarity.name, products, row["beta"] or 0.0)[0])
    lines.append(
        f"{similarity.name}{'' if row['beta'] is None else ' with β = {:.4f}'.format(row['beta'])} = {value:.4f}"
    )
    scale = 1 if similarity.name == "cosine" else max(abs(value), *products[0])
    if stored is not None and abs(value - stored) > 1e-3 * scale:
        lines.append(
            "That is not the stored prediction: a library has changed since the run, or the model is not repeatable."
        )
    return lines
