"""The report: one HTML file that opens offline."""

import base64
import hashlib
import json
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.base.files import path_label
from icds_core.base.folders import open_folder
from icds_core.base.hashing import digest
from icds_core.base.paths import absolute_place, place_name
from icds_core.base.progress import log
from icds_core.base.replacing import replacing
from icds_core.base.store import open_store
from icds_core.catalog.entries import load_catalog
from icds_core.reports import sections
from icds_core.reports.answer import Answer, published_for
from icds_core.reports.formats import LATEX_MARKS, as_bibtex
from icds_core.reports.overview import recorded_tables, study_table
from icds_core.reports.sections import board, changes, drawings, heading
from icds_core.reports.standing import IS_CHOSEN, Standing, in_order, standing_key
from icds_core.reports.testing import tested_standing
from icds_core.results.earlier_intervals import with_current_intervals
from icds_core.results.filters import ANY, Condition, filtered, prepared
from icds_core.results.records import recorded_studies
from icds_core.results.tables import SCORES, Evidence, read_scores, scan
from icds_core.stats.intervals import RESAMPLES

TERMS = {
    "system": "One way of giving a pair of texts a number: an embedder, a composition and a similarity together.",
    "configuration": "A system with every setting spelled out. Its id is a hash of those settings.",
    "embedder": "What gives each word a vector: a table with one vector for each word, or a transformer.",
    "transform": "A change made to every word vector before the words are combined, such as whitening.",
    "composition": "The function that combines the vectors of a text's words into one vector.",
    "structure": "The order of combining: word after word (sequence), or along a constituency or dependency tree.",
    "direction": "Which end the combining starts from: the left (l2r) or the right (r2l).",
    "parser": "The program that cuts a text into words and gives it a tree.",
    "read-out": "Whose vector is compared: the whole text's, or that of one word in its context.",
    "similarity": "The function that turns the vectors of two texts into one number, the prediction.",
    "prediction": "The number that a system gives a pair. It is higher the more alike the system finds the two texts.",
    "gold": "The right answer for a pair, usually the mean of people's ratings.",
    "score": "How well a system's predictions agree with the gold answers, over a whole dataset. Higher is better.",
    "Pearson": "The correlation of the predictions with the gold answers: 1 is a perfect straight line, and 0 is none.",
    "Spearman": "The correlation of the predictions' order with the gold answers' order: 1 is the same order.",
    "harmonic": "The harmonic mean of Pearson's and Spearman's correlations.",
    "ROC-AUC": "The chance that a right pair gets a higher prediction than a wrong one: 1 is perfect, 0.5 is guessing.",
    "MAP": "Mean average precision: how near the top the right candidates are ranked. 1 is perfect.",
    "accuracy": "The share of questions in which the right candidate gets the highest prediction.",
    "interval": "The range in which the score on all texts of this kind probably lies. It holds it 95 times in 100.",
    "bootstrap": "Drawing the pairs again at random, many times, to see how much a score depends on the sample.",
    "paired": "Both systems are scored on the same drawn pairs, so that only their difference is in doubt.",
    "shared texts": "Pairs that hold the same text are not independent, so intervals and tests are widened for them.",
    "p": "How often chance alone would give so large a difference. Below 0.05 is called clear.",
    "Holm": "A correction of p for making many tests at once, which would otherwise find differences by chance.",
    "clearly": "At p < 0.05 in a paired test, after Holm's correction for the number of tests.",
    "told apart": "The test finds no clear difference. That does not show that the two are equally good.",
    "vs. best": "The paired test against the best system: tied means no clear difference, and an empty cell no test.",
    "optimistic": "The highest of many scores is partly luck. Choosing on other data, with choose_on, avoids that.",
    "control": "A simple stand-in, such as counting shared words or shuffling them. A real system should beat it.",
    "development data": "Pairs that are used only to choose a system, so that the test pairs stay unseen.",
    "study": "A grid of systems of which one is chosen on development data, and then tested against rivals.",
    "suite": "A file that lists the datasets and the choices to try.",
    "cell": "One configuration on one dataset.",
    "settings": "The combinations of the other choices that were run both ways. The change is their mean.",
    "rank": "The share of the pairs that get a lower prediction from that system.",
    "token": "A word, or for a transformer a piece of a word.",
    "pooled": "Scored over all pairs together, whatever subset they belong to.",
    "id": "The start of the configuration's id. Commands such as icds compare and icds explain take it.",
}
_IC = "A vector's squared length is taken as its information."
CHOICES = {
    "sum": "Adds the word vectors.",
    "mean": "The average of the word vectors. Under the cosine it is the same as the sum.",
    "max": "Takes the highest value of each dimension over the words.",
    "product": "Multiplies the word vectors, dimension by dimension.",
    "avg": "Averages two vectors at a time, so that words which join late count for more.",
    "ind": f"Adds two vectors at a time, and gives the result the information of both, as if independent. {_IC}",
    "joint": f"Adds two vectors at a time, and counts the information that they share only once. {_IC}",
    "inf": "Adds two vectors at a time, and takes off some of the information that they share: the more, the nearer "
    f"their lengths are. {_IC}",
    "inf_squared": "Adds two vectors at a time, and takes off what they share only where their lengths are near.",
    "cls": "The vector of the special token that a transformer puts before the text.",
    "model": "As a composition: the sentence encoder's own way of pooling its vectors.",
    "roles": "Binds each word to its role, such as subject or object, so that who does what to whom is kept.",
    "incremental": "Each word narrows the meaning of the next, by the preferences learnt from a corpus.",
    "cosine": "The cosine of the angle between two vectors. Their lengths play no part.",
    "dot": "The inner product of two vectors, which grows with their lengths.",
    "euclidean": "Falls as the distance between two vectors grows.",
    "icm": "The information contrast model: what the two texts say alone, less β times what they say together.",
    "greedy": "Matches each word with the most alike word of the other text.",
    "transport": "Finds the cheapest way of moving one text's words onto the other's.",
    "l2r": "Combining starts from the left.",
    "r2l": "Combining starts from the right.",
    "sequence": "Words are combined one after another, with no tree.",
    "constituency": "Words are combined phrase by phrase, along a constituency tree.",
    "dependency": "Each word is combined with the words that depend on it, along a dependency tree.",
    "whiten": "Centres the word vectors, and evens out how much they vary in each direction.",
    "centre": "Takes the mean vector off every word vector.",
    "standardise": "Centres each dimension, and gives it the same spread.",
    "remove_top": "Centres the word vectors, and removes the directions in which they vary most.",
    "norm": "Sets each word vector's length from how rare the word is.",
    "sif": "Weighs common words down, and removes the direction that all sentences share.",
    "words=alone": "The transformer reads each word by itself, so a word has one vector in every text.",
    "punctuation=drop": "Punctuation marks are left out.",
    "layer": "The layer of the transformer that gives the vectors, where 0 is its input.",
    "strength": "Strength is how far whitening goes, from 0 to 1.",
    "weighted": "Weighted means that common words count for more when the transform is fitted.",
    "alpha": "Alpha is how much longer the vectors of rare words are made; at 0, all have one length.",
    "components": "Components is the number of directions that are removed.",
    "overlap": "A control: the share of words that two texts have in common.",
    "tfidf": "A control: shared words, of which the rare ones count for more.",
    "length": "A control that knows only how long the texts are.",
    "frequency": "A control that knows only how rare the texts' words are.",
    "control=shuffled": "The same system, given each text's words in a random order.",
    "control=random-trees": "The same system, given a random tree over each text's words.",
    "spacy": "The parser of the spaCy library.",
}
# What the catalog's short descriptions take as known, by the start of a dataset's name.
_KINDS_OF_DATASET = {
    "def2def": "In DEF2DEF, people rated how alike two words are, and the texts are their first definitions in the "
    "dictionary WordNet. A first definition may be of another sense than the raters meant.",
    "word2def": "WORD2DEF asks whether a dictionary definition is nearer to its own word than to other words.",
    "sts": "STS is semantic textual similarity: people rated how alike two sentences are in meaning.",
    "sick": "SICK holds pairs of simple sentences, which people judged for relatedness and entailment.",
}


def terms_for(names: Iterable[str]) -> dict[str, str]:
    """With the catalog's descriptions of those datasets and embedders that it has."""
    listed = load_catalog().listed

    def meaning(name: str) -> str:
        kinds = (text for start, text in _KINDS_OF_DATASET.items() if name.startswith(start))
        return " ".join([f"{listed[name].entry.description}.", *kinds])

    return TERMS | CHOICES | {name: meaning(name) for name in names if name in listed}


REPORT_FILE, NARROWED_FILE = "report.html", "report-narrowed.html"
_CHECKSUM = re.compile(rb'(?<=<meta name="checksum" content=")\w*')
_OF_ANY_REPORT = re.compile(rb'<meta name="edition" content="\w+">.*<title>ICDS: ', re.DOTALL)
_PAGE_VERSION = 6  # raise it when the same tables give another page
_SCRIPTS = ("common", "saving", "panels", "leaderboard")
_OF_ONE_RUN = ("run_id", "started", "finished", "n_computed", "n_reused", "warnings")

Spread = Callable[[Sequence[Callable[[], Any]]], list[Any]]


def _edition(scores: pl.DataFrame, runs: pl.DataFrame, conditions: Sequence[Condition]) -> str:
    """The same after a run that only repeats an earlier one, whose report then still holds."""
    tables = (scores.select(SCORES.names()).drop("run_id"), runs.drop(*_OF_ONE_RUN, "folder").unique())
    return digest(_PAGE_VERSION, [sorted(table.hash_rows()) for table in tables], [*map(repr, conditions)])


def _in_turn(parts: Sequence[Callable[[], Any]]) -> list[Any]:
    return [part() for part in parts]


def write_report(
    folder: Path,
    out: Path | None = None,
    figures: Path | None = None,
    conditions: Sequence[Condition] = (),
    *,
    unless_current: bool = False,
    spread: Spread = _in_turn,
) -> str:
    """From the current tables. `figures` is a folder for the charts as SVG and PDF.

    `spread` gives the results of the slow parts, which it may call in other processes.
    """
    target = out or folder / (NARROWED_FILE if conditions else REPORT_FILE)
    if target.suffix.lower() not in (".html", ".htm"):
        raise IcdsError(f"The report is an HTML file, and {target} does not end in .html.")
    if fixed := [each.key for each in conditions if each.key in ("subset", "metric")]:
        raise IcdsError(f"The report shows each dataset's pooled scores, so it takes no condition on `{fixed[0]}`.")
    whole = prepared(read_scores(folder).with_columns(folder=pl.lit(absolute_place(folder))))
    scores = filtered(whole, [*conditions, Condition("metric", ANY)])
    shown = filtered(whole, [*conditions, Condition("metric", ANY), Condition("subset", ANY)])
    main, runs = scores.filter("is_main"), scan("runs", folder).sort("finished", "run_id").collect()
    # The runs behind the scores, and any that failed since.
    runs = runs.filter(pl.col("run_id").is_in(main["run_id"].implode()) | (pl.col("run_id") == pl.col("run_id").last()))
    edition = _edition(scores, runs, conditions)
    earlier = _earlier_page(target)  # before the slow parts, since it may refuse
    if unless_current and edition.encode() in earlier:
        return place_name(target)
    main = _as_run(with_current_intervals(main), folder)  # the other metrics are shown without their intervals
    scores = pl.concat([main, scores.filter(~pl.col("is_main"))])
    answers = _answers(main, runs, spread)
    controls, *drawn = spread([partial(sections.controls, main, shown, runs), *drawings(answers, scores, shown, runs)])
    charts, citations = [chart for each in drawn for chart in each], sections.citations(runs)
    where = path_label(place_name(folder), Path.cwd())
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    html = environment.get_template("page.html").render(
        edition=edition,
        scripts="\n".join(Path(__file__).with_name(f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
        suites=runs["suite"].unique(maintain_order=True).to_list(),
        setups=main["setup"].n_unique(),
        conditions=[f"{each.key}{'!' * each.negated}={each.value}" for each in conditions],
        studies=[] if conditions else [study_table(each) for each in recorded_studies(runs, whole).values()],
        answers=[(heading(each), each, changes(each)) for each in answers],
        has_controls=any(row["is_control"] for each in answers for row in each.rows),
        boards=[
            board(each, part := scores.filter(dataset=each.rows[0]["dataset"]), sections.test_asked_for(part, runs))
            for each in answers
        ],
        shared={
            "terms": (terms := terms_for([*main["dataset"].unique().sort(), *main["embedder"].unique().sort()])),
            "latex": LATEX_MARKS,
            "folder": None if where == "results" else [shlex.quote(where), json.dumps(where, ensure_ascii=False)],
            "resamples": RESAMPLES,
        },
        terms=sorted(terms.items(), key=lambda each: each[0].lower()),
        charts=charts,
        overviews=sections.overviews(shown, runs),
        controls=controls,
        published=sections.published(folder, runs),
        coverage=sections.coverage(main, runs),
        provenance=sections.provenance(runs),
        citations=citations,
        bibtex=as_bibtex(citations).encode(),
    )
    files = {}
    if figures:
        captions = "".join(f"{each.name}: {each.title}. {each.caption}\n" for each in charts)
        files[figures / "captions.txt"] = captions.encode()
        files |= {figures / f"{each.name}.{form}": drawn for each in charts for form, drawn in each.files.items()}
    with replacing(*files):
        for file, content in files.items():
            open_folder(file.parent).write(file.name, content)
    if (earlier := _earlier_page(target)) and not _CHECKSUM.search(earlier):  # it may have been edited
        kept = f"{target.stem}-{hashlib.sha256(earlier).hexdigest()[:8]}{target.suffix}"
        open_folder(target.parent).write(kept, earlier)
        log.info("The earlier report has no checksum, and is kept as %s.", kept)
    open_folder(target.parent).write(target.name, _with_checksum(html.encode()))
    return place_name(target)


def _with_checksum(page: bytes) -> bytes:
    """It is in the page, which may be copied or made again on any machine."""
    bare = _CHECKSUM.sub(b"", page, 1)
    return _CHECKSUM.sub(hashlib.sha256(bare).hexdigest().encode(), bare, 1)


def _earlier_page(target: Path) -> bytes:
    """Refuses a file that is not a report, or was edited since it was written."""
    page = open_folder(target.parent).read(target.name) or b""
    is_ours = _OF_ANY_REPORT.search(page) and page == _with_checksum(page)
    if target.is_symlink() or (page and not is_ours):
        raise IcdsError(
            f"{place_name(target)} is not a report as ICDS wrote it, and would be lost. "
            "Move it away, or name another file with `icds report --out`."
        )
    return page


def _as_run(scores: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """The datasets in the order in which the latest runs have them, but those with a chosen system first."""
    history = scan("history", folder).select("run_id", "dataset").unique(maintain_order=True).collect()
    names = history.sort("run_id", descending=True, maintain_order=True)["dataset"].unique(maintain_order=True)
    place = pl.col("dataset").replace_strict(names, range(len(names)), default=len(names))
    return scores.sort(~IS_CHOSEN.any().over("dataset"), place, maintain_order=True)


def _answers(main: pl.DataFrame, runs: pl.DataFrame, spread: Spread) -> list[Answer]:
    """A run leaves its standings in the store. They rest on all its predictions, even where the tables keep few."""
    store, parts = open_store(), main.partition_by("dataset", maintain_order=True)
    asked = [(in_order(part), sections.test_asked_for(part, runs)) for part in parts]
    stored = [Standing.stored(standing_key(rows, test), store, whole=True) for rows, test in asked]
    missing = [
        partial(tested_standing, *each, Evidence()) for each, found in zip(asked, stored, strict=True) if not found
    ]
    made, tables, figures = (
        iter(spread(missing) if missing else ()),
        recorded_tables(runs),
        sections.published_figures(runs),
    )
    return [
        Answer(rows, found or next(made), published_for(rows[0], list(tables.values()), figures))
        for (rows, _), found in zip(asked, stored, strict=True)
    ]
