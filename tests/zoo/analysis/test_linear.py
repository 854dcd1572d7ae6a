import numpy as np
import pytest
from support import assert_close, random_states

import sympzoo as sz

DENSE = sz.system("dense_linear", dim=6).matrix(0.1)


@pytest.mark.parametrize(("matrix", "layers"), [(np.eye(6), 1), (-np.eye(6), 9), (DENSE, 6)])
def test_the_step_is_the_matrix(matrix, layers):
    model, x = sz.from_matrix(matrix, 0.25), random_states(5, 6)
    assert model.config.layers == layers
    assert_close(model(x), x @ matrix.T, atol=1e-15)
    with pytest.raises(sz.OutsideLimitsError):
        model(x, 0.5)


def test_units_do_not_matter():
    units = np.array([1e9, 1e-4, 1.0, 1e-9, 1e4, 1.0])
    model, z = sz.from_matrix(DENSE * units[:, None] / units, 1e-6), random_states(5, 6)
    assert_close(model(z * units) / units, z @ DENSE.T, atol=1e-14)


def test_a_rounded_matrix_is_accepted():
    model, x = sz.from_matrix(DENSE.astype(np.float32), 0.1), random_states(5, 6)
    assert_close(model(x), x @ DENSE.T, atol=2e-7)


@pytest.mark.parametrize(
    ("matrix", "dt", "message"),
    [
        (0.999 * DENSE, 0.1, "not symplectic"),
        (np.zeros((2, 2)), 0.1, "not symplectic"),
        (np.eye(3), 0.1, "even size"),
        ([[1, np.nan], [0, 1]], 0.1, r"matrix\[0, 1\] is nan"),
        ("S", 0.1, "not an array"),
        (np.eye(2), 0.0, "positive"),
    ],
)
def test_bad_input_is_refused(matrix, dt, message):
    with pytest.raises(sz.SympzooError, match=message):
        sz.from_matrix(matrix, dt)
