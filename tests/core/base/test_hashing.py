import pytest

from icds_core.base.store import digest, digest_of_list


@pytest.mark.parametrize("size", [1, 2, 100])
@pytest.mark.parametrize("items", [[], ["é", '"]', None, 1e-7, [], [1.0, None], {"b": 1, "a": 2}]])
def test_a_list_has_one_digest_however_it_is_sliced(items, size):
    assert digest_of_list([[], *(items[at : at + size] for at in range(0, len(items), size))]) == digest(items)
