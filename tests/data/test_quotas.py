import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sgn_tf._util.quotas import first_of_each_class


@given(st.integers(0, 100), st.booleans())
def test_each_class_gives_its_first_rows(seed, same_quota):
    rng = np.random.default_rng(seed)
    classes, order = rng.choice([0, 1, 3], size=12), rng.permutation(12)
    quotas = np.full(4, 2) if same_quota else rng.integers(6, size=4)
    expected = [[row for row in order if classes[row] == k][: quotas[k]] for k in range(4)]
    found = first_of_each_class(order, classes, 2 if same_quota else quotas)
    assert found.tolist() == [row for rows in expected for row in rows]
