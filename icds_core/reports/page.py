"""The report: one HTML file that opens offline."""

import base64
import hashlib
import json
import re
import shlex
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from icds_core.base.errors import IcdsError
from icds_core.base.files import path_label
from icds_core.base.folders import absolute_place, open_folder, place_name
from icds_core.base.progress import log
from icds_core.base.replacing import replacing
from icds_core.base.store import digest, open_store
from icds_core.migrations import open_results
from icds_core.reports import sections
from icds_core.reports.across import Across
from icds_core.reports.answer import Answer, published_for
from icds_core.reports.citations import as_bibtex
from icds_core.reports.latex import FOR_SCRIPT
from icds_core.reports.overview import published_figures, study_table, suite_tables
from icds_core.reports.paper_table import figures_named
from icds_core.reports.ranking import MOST_HEAD_TO_HEAD, Ranking, in_order, ranking_key, tested_ranking
from icds_core.results.caveats import IS_CHOSEN
from icds_core.results.filters import ANY, Condition, conditions_note, filter_scores, with_labels
from icds_core.results.labels import AXES, BUT_PARSER, IS_CONTROL, IS_SCRAMBLED
from icds_core.results.records import current_studies
from icds_core.results.tables import SCORES, Evidence, Results
from icds_core.stats.intervals import RESAMPLES

REPORT_FILE, NARROWED_FILE = "report.html", "report-narrowed.html"
_CHECKSUM = re.compile(rb'(?<=<meta name="checksum" content=")\w*')
_OF_ANY_REPORT = re.compile(rb'<meta name="edition" content="\w+">.*<title>ICDS: ', re.DOTALL)
_PAGE_VERSION = 10  # raise it when the same tables give another page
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
    results = open_results(folder)
    whole = with_labels(results.scores().with_columns(folder=pl.lit(absolute_place(folder))))
    scores = filter_scores(whole, [*conditions, Condition("metric", ANY)])
    shown = filter_scores(whole, [*conditions, Condition("metric", ANY), Condition("subset", ANY)])
    main, runs = scores.filter("is_main"), results.scan("runs").sort("finished", "run_id").collect()
    # The runs behind the scores, and any that failed since.
    runs = runs.filter(pl.col("run_id").is_in(main["run_id"].implode()) | (pl.col("run_id") == pl.col("run_id").last()))
    edition = _edition(scores, runs, conditions)
    earlier = _earlier_page(target)  # before the slow parts, since it may refuse
    if unless_current and edition.encode() in earlier:
        return place_name(target)
    main = _as_run(main, results)
    scores = pl.concat([main, scores.filter(~pl.col("is_main"))])
    but_parser = pl.struct(*BUT_PARSER).rank("dense")
    answers, across = _answers(main.with_columns(but_parser=but_parser), runs, spread), Across.of(main)
    jobs = _drawing_jobs(answers, scores, shown, runs)
    controls, *drawn = spread([partial(sections.controls, main, shown, runs), *jobs])
    charts, citations = [chart for each in drawn for chart in each], sections.citations(runs)
    where = path_label(place_name(folder), Path.cwd())
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    named, narrowed = figures_named((each.dataset, each.metric) for each in answers), conditions_note(conditions)
    environment.filters["latex"] = partial(sections.for_paper, figures=named, narrowed=narrowed)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    html = environment.get_template("page.html").render(
        edition=edition,
        scripts="\n".join(Path(__file__).with_name(f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
        suites=runs["suite"].unique(maintain_order=True).to_list(),
        setups=main["setup"].n_unique(),
        conditions=conditions,
        across=across.table(answers) if across and len(across.rows) > 1 else None,
        studies=[] if conditions else [study_table(each) for each in current_studies(runs, whole).values()],
        answers=[(sections.heading(each), each, sections.changes(each)) for each in answers],
        has_controls=any(row["is_control"] for each in answers for row in each.rows),
        boards=[sections.board(each, shown.filter(dataset=each.dataset), runs) for each in answers],
        shared={
            "terms": (terms := sections.terms(main)),
            "latex": FOR_SCRIPT,
            "narrowed": narrowed,
            "folder": None if where == "results" else [shlex.quote(where), json.dumps(where, ensure_ascii=False)],
            "resamples": RESAMPLES,
            "mostHeadToHead": MOST_HEAD_TO_HEAD,
        },
        terms=sorted(terms.items(), key=lambda each: each[0].lower()),
        charts=charts,
        overviews=sections.overviews(shown, runs),
        controls=controls,
        published=sections.published(results, runs),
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


def _drawing_jobs(
    answers: Sequence[Answer], scores: pl.DataFrame, with_subsets: pl.DataFrame, runs: pl.DataFrame
) -> list[Callable[[], Any]]:
    """`scores` has the pooled rows of every metric."""
    from icds_core.reports import charts, sweeps  # a current report needs no matplotlib

    main = scores.filter("is_main", ~IS_SCRAMBLED).drop_nulls("value")
    changes = [(each.dataset, each.metric, each.ranking.changes) for each in answers]
    changed = [axis for axis in AXES if any(change.axis == axis for *_, found in changes for change in found)]
    figures: list[tuple[Any, ...]] = [
        (sweeps.score_by_corpus_size, main),
        (sweeps.frontiers, with_subsets, runs),
        (charts.best_of_each, main, "embedder"),
        *((charts.changes_of, changes, axis) for axis in changed),
        *[(charts.as_in_the_article, main.filter(~IS_CONTROL))] * bool(published_figures(runs)),
        (charts.scatter, main, [each.best for each in answers if each.best]),
        (sweeps.heat_maps, scores),
    ]
    return [partial(charts.draw_charts, *each) for each in figures]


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


def _as_run(scores: pl.DataFrame, results: Results) -> pl.DataFrame:
    """The datasets in the order in which the latest runs have them, but those with a chosen system first."""
    history = results.scan("history").select("run_id", "dataset").unique(maintain_order=True).collect()
    names = history.sort("run_id", descending=True, maintain_order=True)["dataset"].unique(maintain_order=True)
    place = pl.col("dataset").replace_strict(names, range(len(names)), default=len(names))
    return scores.sort(~IS_CHOSEN.any().over("dataset"), place, maintain_order=True)


def _answers(main: pl.DataFrame, runs: pl.DataFrame, spread: Spread) -> list[Answer]:
    """A run leaves its rankings in the store. They rest on all its predictions, even where the tables keep few."""
    store, parts = open_store(), main.partition_by("dataset", maintain_order=True)
    asked = [(in_order(part), sections.paired_test(part, runs)) for part in parts]
    stored = [Ranking.stored(ranking_key(rows, test), store, whole=True) for rows, test in asked]
    missing = [partial(tested_ranking, *asked[at], Evidence()) for at, found in enumerate(stored) if not found]
    made = iter(spread(missing) if missing else ())
    tables, figures = list(suite_tables(runs).values()), published_figures(runs)
    return [
        Answer(rows, found or next(made), published_for(rows[0], tables, figures))
        for (rows, _), found in zip(asked, stored, strict=True)
    ]
