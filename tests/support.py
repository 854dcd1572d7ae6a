"""What the tests share."""

from pathlib import Path

import numpy as np
import pytest
from flax import nnx

import sympzoo as sz
from sympzoo.models.config import Config
from sympzoo.models.weights import Draw, assign, named_variables

ROOT = Path(__file__).parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"
needs_shared_data = pytest.mark.skipif(
    not SHARED_DATA.is_dir(), reason="the public measurements are not beside the checkout"
)


def assert_close(found, expected, *, atol=0.0, rtol=0.0, equal_nan=False):
    """Within the tolerances that are stated. numpy's own adds a relative 1e-7 unasked."""
    __tracebackhide__ = True
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=atol, equal_nan=equal_nan)


def randomized(model, seed=0, size=0.3):
    """A copy whose weights are all of ordinary size, so that no layer is near the identity."""
    rng = np.random.default_rng(seed)
    copy = nnx.clone(model)
    for weight in named_variables(copy, nnx.Param).values():
        assign(weight, size * rng.normal(size=weight.shape))
    return copy


def random_model(architecture, dim=4, seed=0, **options):
    return randomized(sz.create(architecture, dim=dim, **options), seed)


def random_states(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-0.5, 0.5, shape)


class Function(sz.Model):
    """The step z + h · function(z), to try any function in an export."""

    def __init__(self, function, dim):
        super().__init__(Config(dim=dim), draw=Draw())
        self.function = function

    def step(self, z, h, drive):
        return z + h * self.function(z)
