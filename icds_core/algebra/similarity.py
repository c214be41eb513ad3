"""The similarities of two vectors, and their options."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from icds_core.algebra.kernel import inner_products
from icds_core.base.arrays import Floats, Ints
from icds_core.base.errors import IcdsError, unknown_name
from icds_core.base.plugins import MayBePlugin, Plugin, installed_names
from icds_core.base.settings import Axis, Settings, require_keys, validate
from icds_core.catalog.finder import Finder
from icds_core.preferences.thematic_fit import SmoothedOptions
from icds_core.syntax.texts import FIT, IDIOM

Share = Annotated[float, Field(ge=0, le=1)]


class RoleOptions(Settings):
    rho: Share = 0.25  # the structure's share of the vector
    pair_share: Share = 0.7  # within the structure, that of the pairs of words; the roles have the rest
    # Neighbours as they are written, or with the arguments in their usual order, or both; or else the tree's edges.
    pairs: Literal["written", "usual", "both", "edges"] = "both"
    within: Literal["sum", "inf"] = "sum"  # how the words of a role's phrase are composed
    # What counts as negating. Each takes in those before it, and the last three come from WordNet's antonyms.
    negation: Literal["none", "negators", "affixes", "adjectives", "verbs"] = "verbs"
    negators: Axis[str] = None  # in place of the language's own


class ContrastOptions(Settings):
    """By default, only what the second text holds beyond the first counts against the pair."""

    alpha_a: float = 1.5
    alpha_b: float = 1.0
    beta: float = 1.5


class TransportOptions(Settings):
    power: Annotated[float, Field(ge=0, le=8)] = 2.0  # of its norm, as a word's weight. At 2 that is its information
    roles: Share = 0.0  # what a match loses where the two words' roles differ
    match: Literal["vectors", "forms", "lemmas"] = "vectors"


class GreedyOptions(TransportOptions):
    directed: bool = False  # only the second text's words look for partners


class CompositionalityOptions(Settings):
    # What is composed: the centroids of the words' own contexts, or the embedder's vectors of them.
    words: Literal["contexts", "vectors"] = "contexts"
    # The rest are for `contexts`.
    apart: bool = True  # a word's contexts leave out those that it has within the phrase
    components: Annotated[int, Field(ge=0, le=50)] = 2  # the leading directions of all centroids that are removed
    normalise: bool = False  # the composed vector, whose length says how alike the two words are


WORD_COSINE, PHRASE_COUNT = MEASURE_CONTROLS = "word-cosine", "phrase-count"
# Those that ask a corpus about a pair of words, by the task that each serves.
MEASURES = dict.fromkeys(("probability", "prototype", "smoothed"), FIT)
MEASURES |= dict.fromkeys(("compositionality", PHRASE_COUNT), IDIOM)
OPTIONS: dict[str, type[Settings]] = {
    "smoothed": SmoothedOptions,
    "compositionality": CompositionalityOptions,
    "roles": RoleOptions,
    "contrast": ContrastOptions,
    "greedy": GreedyOptions,
    "transport": TransportOptions,
}


SIMILARITIES = ("cosine", "dot", "euclidean", "icm", "inclusion", "contrast", "greedy", "transport", *MEASURES)

# For the controls, whose vector is one number: the weights of ‖a‖ and ‖b‖.
OF_NORMS = {"a_minus_b": (1, -1), "b_minus_a": (-1, 1), "b": (0, 1), "minus_b": (0, -1)}
Beta = float | Literal["estimated", "per_group"]


@dataclass(frozen=True)
class Similarity:
    name: str
    beta: Beta | None = None  # of ICM
    plugin: Plugin | None = None
    options: Settings | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        return (self.plugin.id,) if self.plugin else (self.name, self.beta, *filter(None, [self.written_options]))

    @property
    def written_options(self) -> dict[str, Any] | None:
        return self.options.model_dump(mode="json") if self.options else None

    @property
    def alignment(self) -> TransportOptions | None:
        """Its options, if it compares words and not vectors."""
        return self.options if isinstance(self.options, TransportOptions) else None

    @property
    def task(self) -> str | None:
        """The only one that it serves, if it is one of the MEASURES."""
        return None if self.plugin else MEASURES.get(self.name)

    @property
    def takes_products(self) -> bool:
        return not (self.plugin or self.alignment or self.task)

    @property
    def is_symmetric(self) -> bool:
        """Whether it is known to be the same both ways."""
        if isinstance(self.options, ContrastOptions):
            return self.options.alpha_a == self.options.alpha_b
        is_directed = isinstance(self.options, GreedyOptions) and self.options.directed
        return self.name in SIMILARITIES and self.name != "inclusion" and not is_directed

    def of_rows(self, left: Floats, left_rows: Ints, right: Floats, right_rows: Ints) -> Floats:
        """Of each pair of rows. ICM needs a fixed β."""
        if self.task:
            raise IcdsError(f"`{self.name}` asks a corpus about two words, so it takes no vectors.")
        if self.alignment:
            raise IcdsError(f"`{self.name}` compares the words of two texts, so it takes texts and not vectors.")
        if self.plugin:
            with self.plugin.running(), np.errstate(all="ignore"):
                return from_plugin(self.plugin, left, left_rows, right, right_rows)
        return self.of_products(inner_products(left, left_rows, right, right_rows))

    def of_products(self, products: Floats) -> Floats:
        assert not isinstance(self.beta, str)
        if isinstance(self.options, ContrastOptions):
            return _contrast(products, self.options.beta, self.options.alpha_a, self.options.alpha_b)
        return from_products(self.name, products, self.beta)


def _beta(value: Any) -> Any:
    if isinstance(value, str | bool) and value not in ("estimated", "per_group"):
        raise ValueError(f"'{value}' is not a number, `estimated` or `per_group`.")
    return value


class SimilaritySpec(MayBePlugin):
    model_config = ConfigDict(extra="allow")  # the similarity's own options

    name: str
    beta: Annotated[float | Literal["estimated", "per_group"] | None, BeforeValidator(_beta)] = None

    @model_validator(mode="after")
    def _known_keys(self) -> Self:
        model = OPTIONS.get(self.name)
        require_keys(self.options, dict.fromkeys([*type(self).model_fields, *(model.model_fields if model else ())]))
        return self


def find_similarity(spec: SimilaritySpec, finder: Finder) -> Similarity:
    name = spec.name
    plugin = None if name in SIMILARITIES else finder.plugin(name, "similarities", spec.arguments, spec.version)
    if name not in SIMILARITIES and not plugin:
        hint = "Others are written {name: icm, beta: 1.5} or file.py:function."
        raise unknown_name("similarity", name, [*SIMILARITIES, *installed_names("similarities")], hint)
    if spec.of_plugin and not plugin:
        raise IcdsError(f"Only a similarity that is a plug-in takes `{spec.of_plugin[0]}`.")
    if name == "icm":
        return Similarity(name, "estimated" if spec.beta is None else spec.beta)
    if spec.beta is not None and name != "contrast":
        raise IcdsError(f"`beta` belongs to the similarity icm, not to {name}.")
    if not plugin and (model := OPTIONS.get(name)):
        given = spec.options | ({} if spec.beta is None else {"beta": spec.beta})
        return Similarity(name, options=validate(model, given, f"Similarity '{name}'"))
    return Similarity(plugin.label, plugin=plugin.loaded()) if plugin else Similarity(name)


def from_products(name: str, products: Floats, beta: float | Floats | None = None) -> Floats:
    """A built-in similarity of each pair, from rows of ‖a‖², ‖b‖² and ⟨a, b⟩."""
    ic_a, ic_b, dot = products.T
    if name == "cosine":
        norms = np.sqrt(ic_a) * np.sqrt(ic_b)
        return np.clip(np.divide(dot, norms, out=np.zeros_like(dot), where=norms != 0), -1, 1)
    if name in OF_NORMS:
        of_a, of_b = OF_NORMS[name]
        return of_a * np.sqrt(ic_a) + of_b * np.sqrt(ic_b)
    if name == "dot":
        return dot
    if name == "inclusion":
        return np.divide(dot, ic_b, out=np.zeros_like(dot), where=ic_b != 0)
    if name == "euclidean":
        squares = ic_a + ic_b - 2 * dot  # the same words, added up in another order, are at no distance
        return -np.sqrt(np.where(squares < 1e-12 * (ic_a + ic_b), 0.0, squares))
    assert beta is not None
    return _contrast(products, beta)


def _contrast(products: Floats, beta: float | Floats, alpha_a: float = 1, alpha_b: float = 1) -> Floats:
    """With both α at 1, it is ICM."""
    ic_a, ic_b, dot = products.T
    value = alpha_a * ic_a + alpha_b * ic_b - beta * (ic_a + ic_b - dot)
    return np.where(np.abs(value) < 1e-12 * (ic_a + ic_b), 0.0, value)  # rounding must not pass for a ranking


def estimate_beta(products: Floats, groups: Ints | None = None) -> Floats:
    """For each group of pairs, numbered from 0, the β that makes its mean ICM zero.

    Where every vector is zero there is no such β (NaN here), and ICM is 0 for any.
    """
    groups = np.zeros(len(products), np.int64) if groups is None else groups
    ic_a, ic_b, dot = products.T
    total = np.bincount(groups, ic_a + ic_b, minlength=1)
    joint = np.bincount(groups, ic_a + ic_b - dot, minlength=1)
    return np.divide(total, joint, out=np.full(len(total), np.nan), where=joint > 0)


def from_plugin(plugin: Plugin, left: Floats, left_rows: Ints, right: Floats, right_rows: Ints) -> Floats:
    """A user's similarity, called once for each pair of rows."""
    function = plugin.function()
    values = np.full(len(left_rows), np.nan)
    for pair, (left_row, right_row) in enumerate(zip(left_rows.tolist(), right_rows.tolist(), strict=True)):
        a, b = left[left_row].astype(np.float64), right[right_row].astype(np.float64)
        if not (np.isfinite(a).all() and np.isfinite(b).all()):
            continue  # the composition overflowed, which is reported with the score
        value = np.asarray(function(a, b), np.float64)
        if value.size != 1:
            raise IcdsError(f"The similarity {plugin.label} must return one number, not shape {value.shape}.")
        values[pair] = value.item()
        if not np.isfinite(values[pair]):
            zero = "" if a.any() and b.any() else " for the zero vector, which a text with no known word gets"
            raise IcdsError(f"The similarity {plugin.label} returned {values[pair]}{zero}.")
    return values


def sparse_products(vectors: Any, pairs: Ints) -> Floats:
    """‖a‖², ‖b‖² and ⟨a, b⟩ of each pair of sparse rows."""
    squares = vectors.multiply(vectors).sum(axis=1)
    runs = np.array_split(pairs, -(-len(pairs) // 2_000))
    dots = [vectors[run[:, 0]].multiply(vectors[run[:, 1]]).sum(axis=1) for run in runs]
    return np.column_stack([squares[pairs], np.concatenate(dots)])
