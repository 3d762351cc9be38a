import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rllib_novelty.data.numbering import digests, distinct_rows


@given(seed=st.integers(0, 10**6), count=st.integers(0, 200), size=st.integers(1, 20))
def test_rows_are_numbered_as_a_dict_numbers_them(seed, count, size):
    rng, known = np.random.default_rng(seed), {}
    rows = rng.integers(2, size=(30, size)).astype(np.float32)[rng.integers(30, size=count)]
    expected = [known.setdefault(tuple(row), len(known)) for row in rows]
    kept, numbers = distinct_rows(rows)
    assert numbers.tolist() == expected and kept.tolist() == [expected.index(n) for n in range(len(known))]


def test_digests_are_those_that_stored_counts_go_by():
    rows = np.random.default_rng(1).standard_normal((5, 7), np.float32)
    factors = np.random.default_rng(0).integers(2**63, size=7, dtype=np.uint64) * 2 + 1
    np.testing.assert_array_equal(digests(rows)[:, 0], rows.view(np.uint32) @ factors)
