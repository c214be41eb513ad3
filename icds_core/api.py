"""The Python interface for notebooks. Every setting is written as in a suite: a name, a path or a mapping."""

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from icds_core.algebra.similarity import find_similarity
from icds_core.base.errors import IcdsError
from icds_core.base.executor import Executor
from icds_core.base.files import companions
from icds_core.base.progress import log
from icds_core.base.settings import validate
from icds_core.base.store import stamp_of, visible_files
from icds_core.catalog.entries import Catalog, catalog_files, load_catalog
from icds_core.catalog.finder import Finder
from icds_core.datasets.formats import DatasetSpec
from icds_core.datasets.loading import find_specified
from icds_core.encoder import Encoder, Setting, named_system
from icds_core.evaluation.explanation import analysed_pairs
from icds_core.evaluation.rerun import from_results, suite_for_config
from icds_core.evaluation.suite import Suite, make_suite, one_spec
from icds_core.migrations import open_results
from icds_core.reports.across import Across
from icds_core.reports.leaderboard import caveats
from icds_core.results.filters import ANY, Condition, filter_scores, with_labels
from icds_core.results.tables import SCORES
from icds_core.run import evaluate
from icds_core.syntax.parsers.base import ParserSpec
from icds_core.syntax.trees import Nested
from icds_core.systems.batch import Batch
from icds_core.systems.comparing import require_finite, require_fixed_beta, row_by_row
from icds_core.systems.coverage import warn_of_gaps
from icds_core.systems.pipeline import Pipeline
from icds_core.systems.system import System

Vector: TypeAlias = NDArray[np.floating[Any]]
_VARIABLES = ("ICDS_HOME", "ICDS_STORE", "ICDS_CATALOG", "ICDS_MIRROR", "ICDS_DEVICE")

_kept_pipeline = lru_cache(maxsize=2)(Pipeline)  # so that other settings need not load the model again
_last_system: dict[str, tuple[System, list[Path], object]] = {}  # by its settings, with what it rests on


def _loaded(where: str, axes: Mapping[str, Any], *, has_trees: bool = False) -> System:
    """A loop finds it once, until a file changes. Those of a plug-in, a fit's corpus or a bucket cannot be watched."""
    key = repr((axes, has_trees, Path.cwd(), [os.environ.get(name) for name in _VARIABLES]))
    if (last := _last_system.get(key)) and list(map(stamp_of, last[1])) == last[2]:
        return last[0]
    finder = Finder()
    system = named_system(where, axes, finder, has_trees=has_trees).load(_kept_pipeline)
    found = [each.path for each in finder.found.values()]
    paths = [Path(), *catalog_files(), *found, *(path / name for path in found for name in visible_files(path))]
    paths += (file for path in found if path.is_file() for file in companions(path))
    is_remote = any("s3:/" in str(each) for each in (*catalog_files(), *(own.origin for own in finder.found.values())))
    _last_system.clear()
    if not (is_remote or system.plugins or system.recipe.corpus):
        _last_system[key] = system, paths, list(map(stamp_of, paths))
    return system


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
    language: str | None = None,
) -> Vector:
    """The vector of a text, or of a tree given as nested lists of words: shape (width,), single precision.

    Unknown words and truncation are logged as warnings.

    Args:
        text: a string, or a tree such as `[["the", "dog"], "barks"]`.
        embedder: what gives the word vectors: a catalog name, a file, a hub model, or `file.py:name`.
        transform: what is done to each word vector, such as `whiten`.
        preset: a whole system by name, which gives the settings that are left open.
        composition: how the word vectors become one. By default a sentence encoder's own pooling for a plain text,
            and otherwise `inf`.
        structure: the order of the merges: `sequence` (the default), `constituency` or `dependency`.
        direction: whether neighbours are merged from the left (`l2r`, the default) or from the right (`r2l`).
        parser: what gives the trees: `spacy`, `stanza`, a file of trees, or `file.py:name`.
        language: the code of the text's language. By default the embedder's, or else English.

    Raises:
        IcdsError: for a bad setting.
    """
    axes = {"embedders": embedder, "transforms": transform, "compositions": composition, "directions": direction}
    return _vector(text, axes | {"structures": structure, "parsers": parser, "preset": preset, "language": language})


def _vector(text: str | Nested, axes: dict[str, Any], system: System | None = None) -> Vector:
    is_tree = not isinstance(text, str)
    if is_tree and (axes["structures"] or axes["parsers"]):
        raise IcdsError("compose: a tree has its structure already, so it takes no `structure` or `parser`.")
    axes = axes | ({"structures": "constituency"} if is_tree else {})
    system = system or _loaded("compose", axes, has_trees=is_tree)
    embedder_name, recipe = system.embedder.name, system.recipe
    system.require_vectors()
    if recipe.view.is_sparse:
        raise IcdsError(f"compose: {embedder_name} has sparse vectors. `score` and `Encoder` take it.")
    batch = Batch([text]) if isinstance(text, str) else Batch.of_tree(text, recipe.shape)
    vectors, coverage = system.vectors(batch)
    require_finite(vectors, batch.texts)
    warn_of_gaps(embedder_name, coverage[0], 1)
    return np.asarray(vectors[0])


def compare(
    a: str | Nested | Vector,
    b: str | Nested | Vector,
    *,
    similarity: Setting | None = None,
    embedder: Setting | None = None,
    transform: Setting | None = None,
    preset: str | None = None,
    composition: Setting | None = None,
    structure: str | None = None,
    direction: str | None = None,
    parser: Setting | None = None,
    language: str | None = None,
) -> float:
    """The similarity of two vectors (NumPy arrays), or of two texts or trees, which are composed as by `compose`.

    If no similarity is named, it is the preset's, or else the cosine. ICM needs a fixed β here,
    as in `{"name": "icm", "beta": 1.5}`: one pair is too few to estimate it.
    """
    asked: dict[str, Any] = {"similarities": similarity, "preset": preset}
    axes = asked | {"embedders": embedder, "transforms": transform, "compositions": composition, "parsers": parser}
    axes |= {"structures": structure, "directions": direction, "language": language}
    are_texts = isinstance(a, str) and isinstance(b, str) and (embedder or preset)
    if system := _loaded("compare", axes) if are_texts else None:
        function = system.similarity
    else:
        function = find_similarity(one_spec("compare", asked, (finder := Finder()).catalog)[0].similarity, finder)
    require_fixed_beta(function)
    if function.alignment and not system:
        raise IcdsError(f"compare: `{function.name}` takes two texts and an `embedder`.")
    if function.alignment and system:
        return float(Encoder._of(system).similarity_pairwise(a, b).item())

    def vector(side: str | Nested | Vector) -> Vector:
        if isinstance(side, np.ndarray):
            return side
        if embedder is None and preset is None:
            raise IcdsError("compare takes NumPy vectors, or texts or trees with an `embedder`.")
        return _vector(side, axes, system)

    left, right = vector(a).astype(np.float64), vector(b).astype(np.float64)
    if left.ndim != 1 or left.shape != right.shape:
        raise IcdsError(f"compare needs two vectors of one length, not the shapes {left.shape} and {right.shape}.")
    return float(row_by_row(function, left[None], right[None])[0])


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
    label: str | None = None,
    choose_on: str | Sequence[str] | None = None,
    choose_by: str | None = None,
    metric: str | Sequence[str] | None = None,
    controls: bool | str | Sequence[str] = False,
    language: str | None = None,
    out: str | Path | None = None,
    config: str | None = None,
    results: str | Path = "results",
    trust_code: bool = False,
) -> pl.DataFrame:
    """Scores every combination of the settings, in this process. A list is an axis.

    Whatever was unknown, truncated or left out is logged as a warning.

    Args:
        dataset: a catalog name or a file of pairs.
        embedder: what gives the word vectors: a catalog name, a file, a hub model, or `file.py:name`.
        transform: what is done to each word vector, such as `whiten`.
        preset: a whole system by name, which gives the settings that are left open.
        composition: how the word vectors become one. By default the model's own way if it has one, or else `inf`.
        structure: `sequence`, `constituency` or `dependency`.
        direction: `l2r` or `r2l`.
        similarity: how two vectors become a prediction. By default `cosine`, and `inclusion` for ordered pairs.
        parser: `spacy`, `stanza`, a file of trees, or `file.py:name`.
        readout: whose vector is compared. By default the whole text's.
        corpus: the dependency counts of a preference model.
        label: what the tables call the system. Of several, each gets what tells it apart after the label.
        choose_on: the datasets on which each embedder's configuration is chosen for the others.
        choose_by: the metric of that choice. By default each dataset's main one.
        metric: metrics to report beside each dataset's own.
        controls: True for all the controls, or the names of some.
        language: the code of the language of a file's texts. By default the embedder's, or else English.
        out: a folder or s3:// address, for the tables and the report.
        config: an id from a leaderboard, in place of the settings of a system.
        results: the folder that holds `config`.
        trust_code: run the plug-ins and load the pickles that `config` names. Those that you have run need no trust.

    Returns:
        Rows of the `scores` table.

    Raises:
        IcdsError: for a bad setting or a bad file.
    """
    axes: dict[str, Any] = {"datasets": dataset, "embedders": embedder, "compositions": composition}
    axes |= {"directions": direction, "similarities": similarity, "parsers": parser, "language": language}
    axes |= {"readouts": readout, "corpus": corpus and str(corpus), "choose_on": choose_on}
    axes |= {"transforms": transform, "preset": preset, "choose_by": choose_by, "metrics": metric}
    axes |= {"structures": structure, "controls": controls, "label": label}
    place, catalog = None if out is None else Path(out), load_catalog()
    suite = score_suite(axes, config, results, catalog, trust_code=trust_code)
    outcome = evaluate(suite, catalog, Executor(), out=place, answer=False)
    for line in (*outcome.plan.left_out, *caveats(outcome.scores, outcome.plan.presets)):
        log.warning("%s", line)
    return outcome.scores


def best(
    results: pl.DataFrame | str | Path = "results", *, dataset: str | None = None, trust_code: bool = False
) -> Encoder:
    """The winner of a run, as an `Encoder`.

    That is the system that was chosen on development data, if one was. Otherwise it has the best mean rank among
    those that were scored on all the datasets. A control never wins.

    Args:
        results: what `score` returned; or a results folder, of which the latest run counts.
        dataset: go by this one alone, which in a folder means its latest run.
        trust_code: run the plug-ins and load the pickles that it names. Those that you have run need no trust.

    Raises:
        IcdsError: if no system has a score on every dataset, or the winner cannot read plain texts.
    """
    conditions = [Condition("dataset", dataset or ANY)]
    if isinstance(results, pl.DataFrame):
        if lacking := [name for name in SCORES if name not in results.columns]:
            raise IcdsError(f"best takes the table that `score` returns, and this one lacks the column `{lacking[0]}`.")
        scores = results if "folder" in results.columns else results.with_columns(folder=pl.lit("results"))
        scores = filter_scores(with_labels(scores), conditions)
    else:
        scores = filter_scores(with_labels((opened := open_results(results)).scores()), conditions)
        runs = opened.scan("runs").sort("finished").collect()["run_id"]
        scores = scores.filter(run_id=runs.filter(runs.is_in(scores["run_id"].implode())).last())
    if (across := Across.of(scores)) is None:
        names = ", ".join(scores["dataset"].unique(maintain_order=True))
        raise IcdsError(f"No system has a score that counts on each of {names}. Name one as `dataset`.")
    row = across.on_plain_texts
    rows = scores.filter(config_id=row["config_id"])
    return Encoder._of(from_results(rows, row["config_id"], None, load_catalog(), trust_code=trust_code))


def score_suite(
    values: Mapping[str, Any], config: str | None, folder: str | Path, catalog: Catalog, *, trust_code: bool
) -> Suite:
    """What `score` runs: its settings, or else that configuration of the results in the folder."""
    if config is None:
        return make_suite("score", values)
    return suite_for_config(values, config, with_labels(open_results(folder).scores()), catalog, trust_code=trust_code)


def load_dataset(dataset: Setting) -> pl.DataFrame:
    """A dataset's pairs, with the columns of the `items` table. It is fetched or built if need be."""
    spec = validate(DatasetSpec, dataset if isinstance(dataset, Mapping) else {"name": dataset}, "load_dataset")
    finder = Finder()
    return find_specified(spec, finder).read().items


def load_pairs(
    *configurations: str,
    dataset: str | None = None,
    results: str | Path = "results",
    parser: Setting | None = None,
    trust_code: bool = False,
) -> pl.DataFrame:
    """A row for each pair and configuration, to find out where a system goes wrong.

    Args:
        configurations: each an id that a leaderboard prints, or conditions as in `embedder=minilm,composition=inf`.
        dataset: only this one. By default, all that each configuration was scored on.
        results: the results folder. The models and files of the configurations must be as they were.
        parser: gives the depths, by its dependency trees. By default they are those of each system's own trees.
        trust_code: run the plug-ins and load the pickles that they name. Those that you have run need no trust.

    Returns:
        The columns `id`, `system`, `dataset`, `item_id`, `subset`, `text_a`, `text_b`, `gold` and `prediction`. Then
        `rank_error`, from -1 to 1, which is how much too high the system ranks the pair. Then, for each of the two
        texts, its length in words (`words_a`), the depth of its tree (`depth_a`, null with no tree), and the words
        that the embedder does not know (`unknown_a`).

    Raises:
        IcdsError: if a configuration is not found, or its predictions were not kept.
    """
    written = parser if isinstance(parser, Mapping) else {"name": str(parser)}
    spec = None if parser is None else validate(ParserSpec, written, "load_pairs")
    return analysed_pairs(configurations, dataset, open_results(results), spec, load_catalog(), trust_code=trust_code)
