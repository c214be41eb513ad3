import pytest

from tests.support import trap as traps


@pytest.fixture
def trap():
    with traps.trap() as made:
        yield made
