"""Marking the configurations that a run chose on development data."""

from icds_core.evaluation.scoring import with_choice, with_study_choices

__all__ = ["with_choice", "with_study_choices"]
