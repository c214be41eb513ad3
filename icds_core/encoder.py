"""The public encoder."""

import re
from collections.abc import Callable, Iterable, KeysView, Mapping, Set
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
from scipy import sparse

from icds_core.base.arrays import Floats
from icds_core.base.errors import IcdsError
from icds_core.base.folders import open_folder
from icds_core.base.store import digest
from icds_core.catalog.entries import Catalog, load_catalog
from icds_core.catalog.finder import Finder
from icds_core.evaluation import measuring, rerun
from icds_core.evaluation.resolver import Resolver
from icds_core.evaluation.suite import one_spec
from icds_core.migrations import open_results
from icds_core.migrations.saved_1 import saved_record
from icds_core.results.filters import with_labels
from icds_core.results.labels import AXES
from icds_core.systems import saving
from icds_core.systems.comparing import (
    aligned_each_with_each,
    aligned_row_by_row,
    each_with_each,
    in_single_precision,
    row_by_row,
)
from icds_core.systems.pipeline import Pipeline, Vectors
from icds_core.systems.system import System

if TYPE_CHECKING:
    from icds_core.embedders.network_encoder import TransformerEncoder

Setting: TypeAlias = str | Path | Mapping[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")


def named_system(
    where: str, values: Mapping[str, Any], finder: Finder, *, has_trees: bool = False, task: str | None = None
) -> System:
    """From one value for each axis. It is not loaded yet. `where` is for messages."""
    spec, corpus = one_spec(where, values, finder.catalog)
    if spec.embedder is None:
        raise IcdsError("This needs one `embedder` that can be had.")
    return Resolver(finder, spec.language, corpus=corpus).for_plain_texts(spec, has_trees=has_trees, task=task)


def scored_system(
    folder: str | Path, selector: str, dataset: str | None, catalog: Catalog, *, trust_code: bool
) -> System:
    return rerun.from_results(
        with_labels(open_results(folder).scores()), selector, dataset, catalog, trust_code=trust_code
    )


def saved_system(place: str | Path, *, trust_code: bool) -> System:
    record = saved_record(folder := open_folder(Path(place)).local(), trust_code=trust_code)
    return saving.load(record, folder, Resolver(saving.finder_of(record, folder, trust_code=trust_code)))


class _OneSimilarity(np.ndarray):
    """An array of shape (1, 1) that `float` takes, as it takes such a tensor. MTEB counts on that."""

    def __float__(self) -> float:
        return float(self.item())


class Encoder:
    """A system that turns texts into vectors. It loads its models once, and gives what `score` scores.

    Each keyword takes one value, written as in a suite.

    Args:
        embedder: what gives the word vectors: a catalog name, a file, a hub model, or `file.py:name`.
        transform: what is done to each word vector, such as `whiten`.
        preset: a whole system by name, which gives the settings that are left open.
        composition: how the word vectors become one. By default the model's own way if it has one, or else `inf`.
        structure: the order of the merges: `sequence` (the default), `constituency` or `dependency`.
        direction: whether neighbours are merged from the left (`l2r`, the default) or from the right (`r2l`).
        parser: what gives the trees: `spacy`, `stanza`, a file of trees, or `file.py:name`.
        language: the code of the texts' language. By default the embedder's, or else English.
        similarity: what `similarity` and `similarity_pairwise` compute: the preset's, or else the cosine.
            ICM needs a fixed β.
        corpus: that of a preference model, or of a composition that learns from one.

    Raises:
        IcdsError: for bad settings, or for a model that cannot be had.
    """

    def __init__(
        self,
        *,
        embedder: Setting | None = None,
        transform: Setting | None = None,
        preset: str | None = None,
        composition: Setting | None = None,
        structure: str | None = None,
        direction: str | None = None,
        parser: Setting | None = None,
        language: str | None = None,
        similarity: Setting | None = None,
        corpus: str | Path | None = None,
    ) -> None:
        axes = {"embedders": embedder, "transforms": transform, "compositions": composition, "structures": structure}
        axes |= {"directions": direction, "parsers": parser, "similarities": similarity}
        values = axes | {"preset": preset, "language": language, "corpus": corpus and str(corpus)}
        self._system = named_system("Encoder", values, Finder()).load()

    @classmethod
    def _of(cls, system: System) -> "Encoder":
        (encoder := cls.__new__(cls))._system = system
        return encoder

    @classmethod
    def from_results(
        cls, folder: str | Path, configuration: str, *, dataset: str | None = None, trust_code: bool = False
    ) -> "Encoder":
        """The system behind some scores. The files that it names must be as they were.

        Args:
            folder: a results folder, or its s3:// address.
            configuration: the start of a `config_id`, or conditions as in `embedder=minilm,composition=inf`.
            dataset: whose estimate of β, or whose `fit_on: scored`, to take where it was scored on several.
            trust_code: run the plug-ins and load the pickles that it names. Those that you have run need no trust.
        """
        return cls._of(scored_system(folder, configuration, dataset, load_catalog(), trust_code=trust_code))

    @classmethod
    def load(cls, folder: str | Path, *, trust_code: bool = False) -> "Encoder":
        """A system that `save` wrote. One that holds a plug-in is refused, unless you `trust_code`."""
        return cls._of(saved_system(folder, trust_code=trust_code))

    def save(self, folder: str | Path) -> None:
        """Writes its settings, its fits and copies of your own files. Public models are only named."""
        saving.save(self._system, Path(folder))

    @property
    def config_id(self) -> str:
        """As in the result tables."""
        return self._system.config_id

    @property
    def width(self) -> int:
        """The number of dimensions of its vectors."""
        return self._system.width

    def __repr__(self) -> str:
        settings = self._system.settings
        shown = (f"{axis}={settings[axis]}" for axis in AXES if settings[axis] and axis != "readout")
        return f"<Encoder {self.config_id[:8]}: {', '.join(shown)}>"

    def encode(self, texts: str | Iterable[str], *, progress: bool = False, **from_mteb: Any) -> Vectors:
        """A float32 array of shape (texts, width), in order; or of shape (width,) for a single string.

        A text with no known word is the zero vector. What was unknown or truncated is logged as a warning.
        `overlap`, `tfidf` and `explicit` give a SciPy sparse array. `progress` shows a bar on standard error.
        """
        if "task_metadata" in from_mteb:
            return self._for_mteb(texts, **from_mteb)
        if from_mteb:
            raise TypeError(f"encode() got an unexpected keyword argument '{min(from_mteb)}'")
        listed = _listed(texts)
        self._system.require_vectors()
        vectors = in_single_precision(self._system.encode(listed, shown=progress), listed)
        return vectors[0] if isinstance(texts, str) and not sparse.issparse(vectors) else vectors

    def similarity(self, a: Any, b: Any) -> Floats:
        """Of every one of `a` with every one of `b`: shape (a, b). Each side is texts, or vectors from `encode`."""
        if self._system.similarity.alignment:
            return aligned_each_with_each(self._system, self._texts(a), self._texts(b))
        found = each_with_each(self._system.similarity, self._vectors(a), self._vectors(b))
        return found.view(_OneSimilarity) if found.size == 1 and getattr(a, "ndim", 0) == 1 else found

    def similarity_pairwise(self, a: Any, b: Any) -> Floats:
        """Of each one of `a` with the one beside it in `b`: shape (pairs,). These are the predictions of `score`."""
        if self._system.similarity.alignment:
            return aligned_row_by_row(self._system, self._texts(a), self._texts(b))
        return row_by_row(self._system.similarity, self._vectors(a), self._vectors(b)).astype(np.float32)

    @property
    def mteb_model_meta(self) -> Any:
        """What MTEB files its results under. Its revision changes whenever the vectors can."""
        if find_spec("mteb") is None:
            raise AttributeError("mteb_model_meta needs the package mteb")
        from mteb.models.model_meta import ModelMeta

        named = {"name": f"icds/{self.config_id}", "revision": self._revision(), "embed_dim": self.width}
        return ModelMeta.create_empty(named)

    def _for_mteb(self, batches: Any, task_metadata: Any, prompt_type: Any = None, **others: Any) -> Vectors:
        from mteb.models.abs_encoder import get_prompt

        if others.get("precision") not in (None, "float32"):
            raise IcdsError("An Encoder gives float32 vectors, and takes no other `precision` from MTEB.")
        choose = partial(get_prompt, task_metadata=task_metadata, prompt_type=prompt_type)
        texts = [text for batch in batches for text in batch["text"]]
        return self._for_task(prompt_type and prompt_type.value, choose).encode(texts)

    def _for_task(self, task: str | None, choose: Callable[[dict[str, str]], str | None]) -> "Encoder":
        """A sentence encoder's own pooling may read a query unlike a document. `choose` picks one of its prompts."""
        if self._system.recipe.composition.name != "model":
            return self
        own = self._system.pipeline
        pipeline = Pipeline(own.model, own.store)
        pipeline.encoder = cast("TransformerEncoder", own.encoder).for_task(task, choose)
        return self._of(replace(self._system, loaded=pipeline))

    def _revision(self, *settings: object) -> str:
        similarity = self._system.similarity
        code = measuring.STAGE_VERSION, similarity.plugin and similarity.plugin.key
        return digest(self._system.content_key, similarity.identity, code, settings)[:16]

    def _texts(self, side: Any) -> list[str]:
        if sparse.issparse(side) or (hasattr(side, "__array__") and np.asarray(side).dtype.kind == "f"):
            raise IcdsError(f"`{self._system.similarity.name}` compares words, so it takes texts, not vectors.")
        return _listed(side)

    def _vectors(self, side: Any) -> Vectors:
        if sparse.issparse(side):
            return side
        if not isinstance(side := _in_order(side), Iterable):
            raise IcdsError(f"A similarity takes texts or vectors, not {side!r:.60}.")
        side = side.detach().cpu() if hasattr(side, "detach") else side
        side = [side] if isinstance(side, str) else side if hasattr(side, "__array__") else list(side)
        first = next(iter(side), "")
        if isinstance(first, str) or first is None:
            return self._system.encode(_listed(side))
        try:
            array = np.atleast_2d(np.asarray(side))
            return array if array.dtype == np.float32 else array.astype(np.float64)
        except (TypeError, ValueError):
            raise IcdsError("A similarity takes texts, or vectors of one length.") from None


def _in_order(side: Any) -> Any:
    """PyArrow's items are scalars of its own, and not strings."""
    if isinstance(side, Mapping | Set) and not isinstance(side, KeysView):
        raise IcdsError(
            f"The texts must be a list or a column of strings, not a {type(side).__name__}: it has no order."
        )
    return side.to_pylist() if hasattr(side, "to_pylist") and not hasattr(side, "columns") else side


def _listed(texts: str | Iterable[str]) -> list[str]:
    if isinstance(texts := _in_order(texts), bytes) or hasattr(texts, "columns") or not isinstance(texts, Iterable):
        raise IcdsError(f"The texts must be a list or a column of strings, not a {type(texts).__name__}.")
    listed = [texts] if isinstance(texts, str) else list(texts)
    for number, text in enumerate(listed):
        if not isinstance(text, str):
            raise IcdsError(f"Text {number:,} (from 0) is {text!r:.60}, and no string.")
        if not text.isascii() and _SURROGATE.search(text):
            raise IcdsError(f"Text {number:,} (from 0) holds a lone surrogate, as wrongly decoded bytes do.")
    return listed
