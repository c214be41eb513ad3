import pytest

from bench.prediction import predicted_seconds
from tasks.ray_executor import effort


def line(start, end, jobs):
    return end, f"Embedding: 9 texts in {end - start:.1f} s ({effort(jobs)})"


@pytest.mark.parametrize(("workers", "seconds"), [(1, 70 + 8 + 3 + 6 + 2), (2, 40 + 4 + 3 + 6 + 2), (64, 45)])
def test_a_stages_models_share_the_workers_and_the_next_stage_waits_for_all(workers, seconds):
    fits, embedding, tables = [line(10, 50, [10] * 4), line(10, 80, [30])], line(80, 88, [4, 4]), line(91, 97, [6])
    log = [(9, "Starting Ray: 8.0 s"), *fits, embedding, tables, (99, "The best of")]
    assert predicted_seconds(log, workers) == pytest.approx(seconds)
