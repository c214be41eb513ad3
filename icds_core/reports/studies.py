"""A study's table, with its scores as text."""

from icds_core.base.text_table import TextTable
from icds_core.reports.formats import as_text_table
from icds_core.reports.overview import study_table
from icds_core.results.records import StudyResult


def study_text(study: StudyResult) -> TextTable:
    return as_text_table(study_table(study), 4, False)
