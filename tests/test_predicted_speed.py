import pytest

from bench.prediction import predicted_seconds
from tasks.ray_executor import effort


def line(start, end, jobs):
    return end, f"Embedding: 9 texts in {end - start:.1f} s ({effort(jobs)})"


@pytest.mark.parametrize(("workers", "seconds"), [(1, 40 + 30 + 8 + 6 + 3 + 2), (64, 30 + 6 + 3 + 2)])
def test_models_overlap_and_what_follows_them_all_waits_for_the_slowest(workers, seconds):
    fit, embedding = line(10, 50, [10] * 4), line(50, 88, [4, 4])
    other_model, tables = line(10, 80, [30]), line(91, 97, [6])
    log = [(9, "Starting Ray: 8.0 s"), fit, other_model, embedding, tables, (99, "The best of")]
    assert predicted_seconds(log, workers) == pytest.approx(seconds)


def test_a_models_stages_follow_one_another():
    log = [line(0, 40, [10] * 4), line(0, 45, [5]), line(40, 75, [15, 15])]
    assert [predicted_seconds(log, workers) for workers in (1, 2, 64)] == pytest.approx([75, 40, 25])
