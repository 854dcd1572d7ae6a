import numpy as np
import pytest
from support import assert_close

import sympzoo as sz
from sympzoo.analysis.classical import integrators
from sympzoo.export.timing import CompiledLoop

DRIVEN = sz.system("driven_pendulum", epsilon=1.0)
START = np.array([[1.2, 0.7]])


@pytest.mark.parametrize(
    ("name", "separable", "order"),
    [
        ("Verlet", True, 2),
        ("Yoshida 6", True, 6),
        ("Yoshida 4", False, 4),
        ("Gauss–Legendre 4", False, 4),
        ("DOP853", False, 8),
    ],
)
def test_a_method_has_its_order_under_a_drive(name, separable, order):
    method = integrators(DRIVEN, separable=separable)[name]
    long, short = (
        np.abs(method(START, h, t=0.4 - h / 2) - DRIVEN.flow(START, h, t=0.4 - h / 2)).max()
        for h in (0.3, 0.15)
    )
    assert np.log2(long / short) > order + 0.5


def test_both_timed_loops_follow_the_true_flow():
    loop = CompiledLoop(integrators(DRIVEN, separable=True)["Yoshida 6"])
    x = DRIVEN.sample_states(50)
    for run in (loop, loop.batch):
        assert_close(run(x, 40, 0.05), DRIVEN.flow(x, 2.0), atol=1e-8)
