"""What people call a configuration's settings."""

import json
import re
from collections.abc import Callable, Sequence

import polars as pl

from icds_core.algebra.compositions.learnt import FitOptions
from icds_core.algebra.compositions.registry import COMPOSITIONS
from icds_core.algebra.similarity import MEASURE_CONTROLS, OPTIONS, PHRASE_COUNT
from icds_core.base.arrays import grouped
from icds_core.base.errors import plural
from icds_core.base.settings import Settings
from icds_core.preferences.settings import PRESETS
from icds_core.results.caveats import SEES_DIRECTION
from icds_core.results.tables import Row
from icds_core.stats.names import method_of

AXES = ("embedder", "transform", "composition", "structure", "direction", "parser", "readout", "similarity")
_DEFAULT_OPTIONS = {
    "layer": "last",
    "words": "pieces",
    "lowercase": "auto",
    "punctuation": "keep",
    "unknown": "skip",
    "empty_texts": "zero",
    "documents": "lee-news",
    "control": PHRASE_COUNT,  # which stands as its own embedder
}
_OF_TRANSFORMS = ("components", "strength", "weighted", "a", "fit_on", "fit_size", "alpha", "p")
# The keys of `options` that hold what the user calls a system, and its parts. An embedder's label is its name.
GIVEN_LABELS = ("label", "transform_label", "parser_label", "composition_label", "similarity_label")
_NOT_IN_LABEL = (
    *GIVEN_LABELS,
    "baseline",
    "beta",
    "parser_model",
    "corpus",
    "corpus_words",
    "vectors",
    "transform_options",
    "composition_options",
    "similarity_options",
    SEES_DIRECTION,
    *_OF_TRANSFORMS,
)


def option(name: str) -> pl.Expr:
    """A key of the column `options`, as text; null in the rows that lack it."""
    return pl.col("options").str.json_path_match(f"$.{name}")


IS_SCRAMBLED = option("control").is_not_null()
IS_CONTROL = option("baseline").is_not_null() | IS_SCRAMBLED
IS_MEAN = pl.col("mean_kind").is_not_null()
BY_SUBSET = pl.col("dataset") == "ml2010"  # its field reports each kind of phrase, so they are shown unasked
GIVEN_TREES = ("released", "roles")
HAS_GIVEN_TREES = pl.col("parser").is_in(GIVEN_TREES).fill_null(False)
_OWN_WORDS = (*GIVEN_TREES, "rules-1")  # what a dataset gets where no parser is named


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def embedder_label(embedder: str, options: Row, preset: Row) -> str:
    """The embedder with those of its options that are neither the default nor part of its name's meaning."""
    # A sentence encoder embeds a lone word by its own pooling, unless a layer is named.
    usual = {**_DEFAULT_OPTIONS, **({"layer": None} if options.get("words") == "alone" else {}), **preset}
    usual |= {"lowercase": True} if "baseline" in options or options.get("words") == "alone" else {}
    if options.get("lowercase") == "auto":  # with any other, cutting is the usual way, and `options` leave it out
        usual["compounds"], options = "auto", {**options, "compounds": options.get("compounds", "cut")}
    shown = [
        f"{name}={json.dumps(value, ensure_ascii=False) if name == 'prefix' else as_text(value)}"
        for name, value in options.items()
        if name not in _NOT_IN_LABEL and value != usual.get(name)
    ]
    return " ".join([embedder, *shown, *([f"[{corpus_label(options)}]"] if "corpus" in options else [])])


def corpus_label(options: Row) -> str:
    """A preference model's figure means little without the size of its corpus."""
    words = options.get("corpus_words")
    size = "size unknown" if words is None else f"{words / 1e6:,.1f}M words" if words >= 1e6 else plural(words, "word")
    vectors = options.get("vectors") or ""
    table = f", {vectors} vectors" if vectors and not vectors.startswith(f"{options['corpus']}/") else ""
    return f"{options['corpus']}, {size}{table}"


def transform_label(row: Row) -> str:
    """With the settings that are not the usual ones."""
    if not row["transform"]:
        return ""
    options = json.loads(row["options"])
    text = "lee-news" if row["transform"] in ("sif", "usif") else "wordfreq"
    usual = {"strength": 1, "weighted": options.get("fit_on") != "wordfreq", "a": 1e-3, "fit_on": text, "p": "wordfreq"}
    values = {name: options[name] for name in _OF_TRANSFORMS if options.get(name, usual.get(name)) != usual.get(name)}
    return _named(row["transform"], values | options.get("transform_options", {}))


def _named(name: str, options: Row) -> str:
    shown = (f"{key}={f'{each:.10g}' if isinstance(each, float) else as_text(each)}" for key, each in options.items())
    return " ".join([name, *shown])


def _with_options(name: str, given: Row, usual: Settings | None) -> str:
    """With those that are not the usual ones."""
    defaults = usual.model_dump(mode="json") if usual else {}
    return _named(name, {key: value for key, value in given.items() if value != defaults.get(key)})


def composition_label(row: Row) -> str:
    name, given = row["composition"] or "", json.loads(row["options"] or "{}").get("composition_options", {})
    if name == "lambda_mu":
        return f"λ={row['lambda']:.10g} μ={row['mu']:.10g}"
    return _with_options(name, given, COMPOSITIONS[name].options if name in COMPOSITIONS else FitOptions())


def similarity_label(row: Row) -> str:
    options = json.loads(row["options"])
    if options.get("control") in MEASURE_CONTROLS:  # its name says so
        return ""
    if options.get("similarity_options"):
        return _with_options(row["similarity"], options["similarity_options"], OPTIONS[row["similarity"]]())
    if (how := options.get("beta")) == "fixed":
        return f"icm β={row['beta']:.10g}"
    return "icm β per group" if how == "per_group" else row["similarity"] or ""


def embedder_labels(scores: pl.DataFrame, without: str | None = None) -> pl.Series:
    """Of each row. `without` names an option to leave out, so that rows which differ in it alone get one label."""

    def label(row: Row) -> str:
        options = {name: value for name, value in json.loads(row["options"]).items() if name != without}
        return embedder_label(row["embedder"], options, PRESETS.get(row["embedder"], {}))

    return _labels(scores, label, "embedder", "options")


def _labels(scores: pl.DataFrame, label: Callable[[Row], str], *columns: str) -> pl.Series:
    """A label is made once for each distinct value of the columns that it reads."""
    distinct = scores.select(columns).unique()
    labels = distinct.with_columns(label=pl.Series(map(label, distinct.to_dicts()), dtype=pl.String))
    return scores.select(columns).join(labels, on=columns, nulls_equal=True, maintain_order="left")["label"]


def label_of(axis: str) -> str:
    """The column that `labelled` adds for an axis."""
    return f"{axis}_label"


# What stays of a system where a dataset's own trees take the place of its parser.
BUT_PARSER = (*(label_of(axis) for axis in AXES if axis != "parser"), "embedder_id")


def add_label_columns(scores: pl.DataFrame) -> pl.DataFrame:
    """Adds a label for each axis, and `setup`: one number for what a user would call one configuration.

    That is wider than `config_id`, which differs where one dataset brings its own words and another does not.
    """
    scores = scores.with_columns(
        *(pl.col(axis).fill_null("").alias(label_of(axis)) for axis in ("structure", "direction", "readout")),
        embedder_label=embedder_labels(scores),
        transform_label=_labels(scores, transform_label, "transform", "options"),
        composition_label=_labels(scores, composition_label, "composition", "lambda", "mu", "options"),
        similarity_label=_labels(scores, similarity_label, "similarity", "options", "beta"),
    )
    is_own = pl.col("parser").is_in(_OWN_WORDS).fill_null(False)
    has_rival = pl.col("parser").filter(is_own).n_unique().over("dataset") > 1
    version = pl.when(pl.col("dataset_id").n_unique().over("dataset") > 1).then("@" + pl.col("dataset_id").str.head(6))
    scores = scores.with_columns(
        parser_label=pl.when(~is_own | has_rival).then(pl.coalesce(option("parser_model"), "parser")).fill_null(""),
        dataset_label=pl.col("dataset") + version.fill_null(""),
    )
    setup = pl.struct(*map(label_of, AXES), "embedder_id").rank("dense")
    if "folder" in scores.columns and scores["folder"].n_unique() > 1:
        # One name may stand for other predictions, or another plug-in, in another folder.
        clash = scores.with_columns(setup=setup).select(pl.col("sources").n_unique().over("setup", "dataset_id") > 1)
        in_folder = pl.when(pl.col("clash").any().over("setup")).then(" in " + pl.col("folder")).otherwise(pl.lit(""))
        scores = scores.with_columns(setup=setup, clash=clash.to_series())
        scores = scores.with_columns(pl.col("embedder_label") + in_folder).drop("clash")
    scores = scores.with_columns(setup=setup, label=pl.lit(None, pl.String))
    if not scores["options"].str.contains('label": ', literal=True).any():
        return scores
    scores = scores.with_columns(_as_given(scores, key, pl.col(key), pl.col(key)) for key in GIVEN_LABELS[1:])
    in_full = pl.concat_str((usual_parser() if axis == "parser" else label_of(axis) for axis in AXES), separator=" ")
    return scores.with_columns(_as_given(scores, "label", in_full, pl.col("label")))


def usual_parser() -> pl.Expr:
    """`parser_label`; but where a dataset brings its own trees, the one parser that the system has on the others."""
    label = pl.col("parser_label")
    elsewhere = label.filter(~HAS_GIVEN_TREES)
    is_given = (HAS_GIVEN_TREES & (label == "")).all().over(*BUT_PARSER, "dataset_label")
    stands_in = is_given & (elsewhere.n_unique().over(BUT_PARSER) == 1)
    return pl.when(stands_in).then(elsewhere.first().over(BUT_PARSER)).otherwise(label).alias("parser_label")


def _as_given(scores: pl.DataFrame, key: str, ours: pl.Expr, otherwise: pl.Expr) -> pl.Expr:
    """The user's latest label in place of ours. Where it fits several, what tells them apart stands after it."""
    found = scores.sort("run_id", maintain_order=True).select(ours=ours, given=option(key)).drop_nulls()
    given, every, labels = dict(found.rows()), scores.select(ours).to_series().unique(), {}
    for label, names in grouped(filter(None, given), given.get).items():
        words = [re.findall(r"[^\s(),]+", name) for name in names]
        for name, own in zip(names, words, strict=True):
            labels[name] = " ".join([str(label), *(word for word in own if not all(word in each for each in words))])
    taken = [labels.get(name, name) for name in every]
    labels = {name: label if taken.count(label) == 1 else f"{label} ({name})" for name, label in labels.items()}
    return ours.replace_strict(labels, default=otherwise, return_dtype=pl.String).alias(key)


def on_different_pairs(rows: pl.DataFrame) -> bool:
    """Whether the rows of one figure left different pairs out, as far as their counts can tell."""
    drops = pl.col("n_tokens").is_null() | (option("empty_texts") == "drop")
    return rows["n"].n_unique() > 1 or rows.filter(drops, pl.col("n_empty_pairs") > 0)["embedder_id"].n_unique() > 1


def varying_axes(scores: pl.DataFrame) -> list[str]:
    return [axis for axis in AXES if scores[label_of(axis)].n_unique() > 1]


def setup_label(row: Row, axes: Sequence[str] = AXES) -> str:
    if "embedder" in axes and len(axes) > 1 and row.get("label"):
        return str(row["label"])
    return " · ".join(label for axis in axes if (label := row[label_of(axis)]) and (axis, label) != ("readout", "text"))


def short_label(row: Row) -> str:
    """Without the cosine, and of a baseline without the composition that its name implies."""
    return setup_label(row, ("embedder", "similarity") if is_baseline(row) else AXES).replace(" · cosine", "")


def is_baseline(row: Row) -> bool:
    """With the composition that its name implies."""
    return "baseline" in json.loads(row["options"] or "{}") and row["composition"] in ("sum", "mean", "max")


def is_bag_of_words(row: Row) -> bool:
    """Where its settings show that it cannot see word order. A plug-in's or a preference model's do not."""
    options, embedder = json.loads(row["options"]), json.loads(row["spec"] or "{}").get("embedder")
    if not embedder or row["composition"] not in ("sum", "mean", "max", "product") or row["readout"] != "text":
        return False
    in_context = options.get("words") != "alone" and ("layer" in options or "arguments" in embedder)
    is_weighed = options.get("p", "wordfreq") != "wordfreq"  # perhaps by a language model
    return not (in_context or is_weighed or "corpus" in options or options.get("baseline") in ("length", "frequency"))


def interval_notes(scores: pl.DataFrame) -> list[str]:
    """What the rows' intervals rest on."""
    units = " or ".join(scores["ci_unit"].drop_nulls().unique(maintain_order=True))
    return [f"Intervals: {method_of(units, scores['ci_widening'])}."] if units else []


def having(scores: pl.DataFrame, test: Callable[[str], bool]) -> pl.Expr:
    """Picks the rows whose metric passes a test."""
    return pl.col("metric").is_in(pl.Series(filter(test, scores["metric"].unique()), dtype=pl.String).implode())
