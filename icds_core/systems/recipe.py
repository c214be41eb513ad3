"""How a text becomes one vector, and which settings can go together."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from icds_core.algebra.compositions.base import Composition
from icds_core.algebra.compositions.registry import COMPOSITIONS
from icds_core.algebra.compositions.trees import TreeComposition
from icds_core.algebra.similarity import Similarity
from icds_core.base.arrays import Arrays
from icds_core.base.errors import ImpossibleError
from icds_core.base.executor import Paths
from icds_core.corpus.folder import Corpus
from icds_core.embedders.base import Embedder
from icds_core.embedders.view import PLAIN, Context, View
from icds_core.syntax.parsers.base import BY_ROLES, RELEASED, Rules, TreeSource
from icds_core.syntax.phrases import PHRASE_SHAPE, TARGET, readout_shape
from icds_core.syntax.texts import FIT, IDIOM, RANDOM_TREES, TextFeatures
from icds_core.syntax.tokens import PARSE_COLUMNS
from icds_core.syntax.trees import shape_of
from icds_core.transforms.base import Transform

_NOT_BOTH = "only `incremental` composition has the direction `both`"
_AS_IN = "as in gs2011, or in a file with the columns subject, verb, object, subject2, verb2, object2 and score"
_TASKS = {FIT: "ratings of thematic fit", IDIOM: "ratings of idioms"}


@dataclass(frozen=True)
class Recipe:
    """How a text becomes one vector. An axis that does not apply is None."""

    view: View
    composition: Composition
    parser: TreeSource | None = None
    structure: str | None = None
    direction: str | None = None
    readout: str = "text"
    transform: Transform | None = None
    control: str | None = None  # what is done to spoil the structure
    corpus: Corpus | None = None  # that its composition or its similarity learns from
    held_out: tuple[str, ...] = ()  # the phrases that are being scored, which stay out of its fit
    fit: Arrays | None = field(default=None, compare=False)  # the composition's, where it is not in the store

    @property
    def reads_parses(self) -> bool:
        """A word space takes a parser's lemmas where there are any."""
        has_lemmas = self.view.context == PLAIN and self.parser != RELEASED
        return has_lemmas or self.view.needs_parses or self.composition.needs_labels

    @property
    def needs_words(self) -> bool:
        """A transformer's poolings, and its pieces in a row, need no tokeniser but its own."""
        in_a_row = self.composition.order_free or self.structure == "sequence"
        takes_pieces = self.view.words == "pieces" and in_a_row and not self.composition.needs_all_words
        return self.readout == TARGET or not (self.composition.needs_pooling or takes_pieces)

    @property
    def needs_phrases(self) -> bool:
        """A preference model, and the vector of one word, need to know each word's role."""
        return self.readout not in ("text", TARGET) or self.view.reads_roles

    @property
    def spoils_relations(self) -> bool:
        return self.control == RANDOM_TREES and self.composition.needs_heads

    @property
    def words_key(self) -> tuple[object, ...]:
        """All that its words depend on, beside the texts."""
        parser = self.parser and self.parser.id
        return parser, self.readout == TARGET, self.reads_parses, self.control, self.spoils_relations

    @property
    def keeps_words(self) -> bool:
        """Whether it gives a text's words, for an alignment, and no vector."""
        return self.composition.keeps_words

    @property
    def gives_no_vector(self) -> bool:
        return self.keeps_words or self.composition.needs_roles

    @property
    def shape(self) -> str:
        if self.view.reads_roles:
            return PHRASE_SHAPE
        if self.readout not in ("text", TARGET):
            return readout_shape(self.readout, self.direction)
        return shape_of(self.structure or "sequence", self.direction or "l2r")

    @property
    def columns(self) -> list[str]:
        """What it reads of its parser's table."""
        has_parses = self.reads_parses and self.parser and "dependency" in self.parser.structures
        parse = () if not has_parses else (PHRASE_SHAPE,) if self.parser == BY_ROLES else PARSE_COLUMNS
        return list(dict.fromkeys([self.shape, *parse]))

    @property
    def files(self) -> list[Paths]:
        """What a worker reads outside the store, beside the files of its embedder and its parser."""
        plugins = [part.plugin for part in (self.transform, self.composition) if part and part.plugin]
        model = self.transform and self.transform.language_model
        corpus = self.corpus.files if self.corpus else []
        return [*(paths for plugin in plugins for paths in plugin.files), *([(model.path,)] if model else []), *corpus]

    def sees_context(self, embedder: Embedder) -> bool:
        """Whether a word's vector, once it is transformed, may depend on the other words."""
        return embedder.model.sees_context(self.view) or bool(self.transform and self.transform.language_model)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """The settings that apply."""
        settings = self.view.identity | {
            "composition": self.composition.identity,
            "parser": self.parser and self.parser.id,
        }
        settings |= {"structure": self.structure, "direction": self.direction}
        settings["readout"] = None if self.readout == "text" else self.readout
        settings["transform"] = self.transform and self.transform.identity
        settings["control"], settings["corpus"] = self.control, self.corpus and self.corpus.id
        return {name: value for name, value in settings.items() if value is not None}


def needs_dense(transform: Transform | None, composition: Composition, similarity: Similarity) -> bool:
    is_mapped = bool(transform and (transform.is_fitted or transform.plugin)) or not composition.takes_sparse
    return is_mapped or bool(similarity.plugin) or similarity.task == IDIOM or similarity.name == "smoothed"


def has_lone_words(embedder: Embedder) -> bool:
    """Whether it can give a vector to a word of a corpus, which comes with no text around it."""
    model, view = embedder.model, embedder.view
    return not embedder.composition and bool(not model.sees_context(view) or model.plugin or view.reads_roles)


def with_usual_context(
    embedder: Embedder, named: Composition | None, texts: TextFeatures, *, by_words: bool, has_parser: bool
) -> Embedder:
    """For a preference model whose `context` is not given. With none, it is left to the 2021 method."""
    of_spaces = (
        embedder.is_word_space or texts.task or isinstance(named, TreeComposition) or (named and named.needs_roles)
    )
    is_plain = of_spaces or (texts.roles is not None and (by_words or (named and named.name != "sum")))
    has_sentences = texts.roles is None and (has_parser or texts.has_labels or texts.is_parsed)
    context: Context | None = "plain" if is_plain and not (named and named.needs_preferences) else None
    if not (embedder.view.reads_roles and (context := context or ("both" if has_sentences else None))):
        return embedder
    spec = embedder.spec and embedder.spec.model_copy(update={"context": context})
    return replace(embedder, view=replace(embedder.view, context=context), spec=spec)


def require_possible(embedder: Embedder, asked: Recipe, similarity: Similarity, texts: TextFeatures) -> None:
    """All that can be told before a parser is looked for. `asked` has the settings as they were given."""
    view, composition, readout, task = asked.view, asked.composition, asked.readout, similarity.task
    name = similarity.name if task else composition.name
    if similarity.beta == "per_group" and not texts.has_groups:
        raise ImpossibleError(f"{texts.name} has no groups to estimate β in")
    if readout not in (readouts := texts.readouts or [readout]):
        raise ImpossibleError(f"{texts.name} takes the read-out `{'` or `'.join(readouts)}`")
    if similarity.plugin and (view.is_sparse or composition.needs_roles):
        what = f"sparse vectors of {embedder.name}" if view.is_sparse else f"matrices of `{name}`"
        raise ImpossibleError(f"the {what} cannot go to a plug-in similarity")
    if composition.needs_preferences and asked.structure == "constituency":
        raise ImpossibleError(f"`{composition.name}` follows dependencies, not constituents")
    takes_one_word = asked.needs_phrases or readout == TARGET
    if takes_one_word and ((composition.needs_all_words and not composition.plugin) or task or composition.is_fitted):
        what = similarity.name if similarity.alignment else name
        raise ImpossibleError(f"`{what}` needs the vectors of all the words of a text")
    if task and task != texts.task:
        raise ImpossibleError(f"`{name}` scores {_TASKS[task]}, and {texts.name} has none")
    if (task or composition.needs_corpus) and not has_lone_words(embedder):
        how = "`context: plain`" if view.preferences else "`words: alone`" if view.words else "a table in its place"
        raise ImpossibleError(f"`{name}` needs one vector for each word of a corpus, so give {embedder.name} {how}")
    if task and name == "prototype" and not view.preferences:
        raise ImpossibleError(f"`{name}` needs a preference model, such as {{name: dense, vectors: {embedder.name}}}")
    if task and name == "prototype" and asked.transform:
        raise ImpossibleError(f"`{name}` tests the preferences of {embedder.name} as they are, and takes no transform")
    of_two = isinstance(composition, TreeComposition) and composition.is_fitted == composition.needs_corpus
    needs_more = composition.needs_all_words or composition.needs_pooling or composition.needs_preferences
    if task and needs_more and not of_two:
        raise ImpossibleError(f"`{name}` cannot set a phrase's own vector beside that of `{composition.name}`")
    if composition.is_fitted and getattr(similarity.options, "words", None) == "contexts":
        raise ImpossibleError(
            f"`{composition.name}` is fitted on the embedder's vectors, so it needs {{name: {name}, words: vectors}}"
        )


def make_recipe(embedder: Embedder, asked: Recipe, similarity: Similarity, texts: TextFeatures) -> Recipe:
    """Without the settings that do not apply. Raises ImpossibleError."""
    if similarity.task:
        recipe = replace(asked, parser=Rules.of(texts.language), structure=None, direction=None)
    elif asked.needs_phrases:
        recipe = _for_phrases(embedder, replace(asked, parser=BY_ROLES), texts)
    elif asked.readout != TARGET:
        recipe = _for_texts(embedder, asked)
    elif texts.has_targets:  # the mean of the leaves inside each text's target
        recipe = _for_texts(embedder, replace(asked, composition=COMPOSITIONS["mean"]))
    else:
        raise ImpossibleError(f"the read-out `{TARGET}` needs one <strong>word</strong> in every text of {texts.name}")
    if recipe.transform:
        _check_transform(embedder, recipe, recipe.transform)
    return recipe


def _for_texts(embedder: Embedder, asked: Recipe) -> Recipe:
    composition, parser = asked.composition, asked.parser
    _check_view(embedder, composition, parser)
    if asked.direction == "both" and not composition.order_free:
        raise ImpossibleError(_NOT_BOTH)
    wanted = "sequence" if composition.order_free else asked.structure
    if parser and wanted not in parser.structures:
        raise ImpossibleError(f"the parser {parser.name} gives no {wanted} trees")
    view = embedder.model.pooling_view(embedder, composition.name) if composition.needs_pooling else asked.view
    return replace(asked, view=view, structure=None, direction=None) if composition.order_free else asked


def _for_phrases(embedder: Embedder, asked: Recipe, texts: TextFeatures) -> Recipe:
    view, readout = asked.view, asked.readout
    if texts.roles is None:
        needs = f"the read-out `{readout}`" if readout != "text" else embedder.name
        hint = ", or else a parser, or `context: plain`" if readout == "text" else ""
        raise ImpossibleError(f"{needs} needs phrases whose words have roles, which {texts.name} does not give{hint}")
    if readout in ("subject", "object") and readout not in texts.roles:
        raise ImpossibleError(f"not every phrase of {texts.name} has a word for the read-out `{readout}`")
    if asked.composition.needs_preferences:
        if not view.reads_roles:
            _check_view(embedder, asked.composition, None)
        return replace(asked, structure="dependency")
    if readout == "dependent" and asked.direction == "both":
        raise ImpossibleError(_NOT_BOTH)
    view = replace(view, words="first", punctuation=True) if view.words == "pieces" else view
    direction = asked.direction if readout == "dependent" else None
    return replace(asked, view=view, composition=COMPOSITIONS["sum"], structure=None, direction=direction)


def _check_view(embedder: Embedder, composition: Composition, parser: TreeSource | None) -> None:
    view = embedder.view
    if view.reads_roles:
        raise ImpossibleError(
            f"{embedder.name} needs phrases whose words have roles, such as those of gs2011, or a parser, "
            "or `context: plain`"
        )
    if composition.needs_preferences and view.preferences:
        raise ImpossibleError(f"`{composition.name}` takes phrases with roles, and no `context`")
    if composition.needs_preferences:
        raise ImpossibleError(f"`{composition.name}` needs a preference model, which {embedder.name} is not")
    if composition.needs_roles and parser != BY_ROLES:
        raise ImpossibleError(f"`{composition.name}` needs phrases whose words have roles, {_AS_IN}")
    if view.needs_parses and parser and "dependency" not in parser.structures:
        raise ImpossibleError(f"{embedder.name} needs dependency trees, and the parser {parser.name} gives none")
    if view.is_sparse and not composition.takes_sparse:
        taker = "a plug-in composition" if composition.plugin else f"`{composition.name}`"
        taker = "an alignment" if composition.keeps_words else taker
        raise ImpossibleError(f"the sparse vectors of {embedder.name} cannot go to {taker}")


def _check_transform(embedder: Embedder, recipe: Recipe, transform: Transform) -> None:
    view, name = recipe.view, transform.name
    if recipe.composition.needs_pooling:
        raise ImpossibleError(f"a transform changes word vectors, which `{recipe.composition.name}` does not read")
    if view.reads_roles:
        raise ImpossibleError(f"a transform needs the word vectors of {embedder.name}, so give it a `context`")
    if view.is_sparse and (transform.is_fitted or transform.plugin):
        raise ImpossibleError(f"`{name}` needs dense vectors, and those of {embedder.name} are sparse")
    if view.reads_links and transform.is_fitted:
        raise ImpossibleError(f"`{name}` is fitted on unparsed text, so it needs {embedder.name} with `context: none`")
    if view.words == "pieces" and transform.p:
        raise ImpossibleError(
            f"weighing by p needs whole words, so give {embedder.name} `words: mean` or `words: first`"
        )


def with_control(recipe: Recipe, control: str, embedder: Embedder, texts: TextFeatures) -> Recipe | None:
    """None where the control would be the system itself. Raises ImpossibleError."""
    parser, composition = recipe.parser, recipe.composition
    if control == RANDOM_TREES:
        wants_heads = (composition.needs_heads and not composition.needs_roles) or recipe.view.reads_links
        reads_heads = wants_heads and parser and "dependency" in parser.structures
        has_tree = reads_heads or (recipe.structure in ("constituency", "dependency") and not recipe.view.reads_roles)
        return replace(recipe, control=control) if has_tree else None
    is_bag = composition.order_free and not (composition.needs_heads or composition.needs_pooling)
    if is_bag and not recipe.sees_context(embedder) and recipe.readout in ("text", TARGET):
        return None
    if parser and not parser.reads_any_text:
        raise ImpossibleError(f"{parser.name} has no trees for shuffled words")
    if not texts.is_split:
        raise ImpossibleError(f"the words of {texts.name} cannot be shuffled, since no spaces part them")
    return replace(recipe, control=control)
