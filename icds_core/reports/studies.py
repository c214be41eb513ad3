"""What a study found. A run records it, since the predictions behind its tests may not be kept."""

from icds_core.base.errors import counted
from icds_core.base.text_table import TextTable, as_figure, as_interval, as_p
from icds_core.reports.paper_table import Figure, PaperCell, PaperTable
from icds_core.results.records import StudyResult
from icds_core.stats.metrics.registry import column_title
from icds_core.stats.names import ALPHA

_COLUMNS = ["dataset", "metric", "system", "score", "95% interval", "chosen − it", "its interval", "test", "p (Holm)"]


def study_sentences(study: StudyResult) -> list[str]:
    tested = [each for each in study.lines if each.rival and each.behind[0] is not None]
    gaps = [each.behind[0] or 0 for each in tested if each.p is not None and each.p < ALPHA]
    won, lost = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    verdict = f"Of {counted(len(tested), 'comparison')} with rivals, it clearly wins {won} and clearly loses {lost}."
    return [study.choice, *[verdict] * bool(tested)]


def study_text(study: StudyResult) -> TextTable:
    rows = [
        [
            *(["", ""] if each.rival else [each.dataset, column_title(each.metric)]),
            *(each.rival or "chosen", as_figure(each.score[0]), as_interval(*each.score[1:])),
            *(
                as_figure(each.behind[0]) if each.rival else "",
                as_interval(*each.behind[1:]),
                each.test,
                as_p(each.p),
            ),
        ]
        for each in study.lines
    ]
    expendable = ("test", "its interval", "metric")
    return TextTable(f"Study: {study.name}", _COLUMNS, rows, list(study.notes), expendable, study_sentences(study))


def study_table(study: StudyResult) -> PaperTable:
    rows: list[list[PaperCell]] = [
        [
            *(each.dataset, column_title(each.metric), each.rival or "chosen", Figure(*each.score[:3])),  # type: ignore[arg-type]
            *((Figure(*each.behind[:3]), as_p(each.p)) if each.rival else (None, None)),  # type: ignore[arg-type]
        ]
        for each in study.lines
    ]
    title = f"The system of the study “{study.name}” beside its rivals, on the test sets"
    columns = ["dataset", "metric", "system", "score", "chosen − it", "p"]
    rules = [at for at, each in enumerate(study.lines) if at and not each.rival]
    return PaperTable(title, columns, rows, [study.choice, *study.notes, "Each p is after Holm's correction."], rules)
