"""A small loop runs as a single kernel, which must change nothing but its speed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_close, random_model, random_states

import sympzoo as sz
from sympzoo.models.running import compiling
from sympzoo.models.running.compiling import compiled

TABLE = np.linspace(-1, 1, 5)
WIDE = np.random.default_rng(0).normal(size=(300, 300)) / 300

OPERATIONS = {
    "lookup": lambda x: jnp.interp(x, TABLE, TABLE**2),
    "scatter": lambda x: x.at[jnp.argmax(x)].add(1.0),
    "sort": jnp.sort,
    "top_k": lambda x: jax.lax.top_k(x, 4)[0],
    "fft": lambda x: jnp.fft.fft(x).real / 4,
    "solve": lambda x: jnp.linalg.solve(jnp.eye(4) + jnp.outer(x, x), x),
    "convolve": lambda x: jnp.convolve(x, TABLE[:3], "same"),
    "cumsum": lambda x: jnp.cumsum(x) / 4,
    "cond": lambda x: jax.lax.cond(x[0] > 0, jnp.sin, jax.scipy.special.erf, x),
    "random": lambda x: x + jax.random.normal(jax.random.key((9 * x[0]).astype(int)), (4,)),
    "callback": lambda x: jax.pure_callback(np.cos, x, x),
    "wide_product": lambda x: ((WIDE * x[0]) @ (WIDE + x[1])).sum(0)[:4] / 300,
}


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_whatever_a_user_computes_gives_the_same_result(operation):
    def thrice(x):
        return jax.lax.scan(lambda x, _: (operation(x), x), x, length=3)[0]

    x = jnp.array([0.3, -0.2, 0.1, 0.4])
    assert_close(compiled()(thrice)(x, small=True), jax.jit(thrice)(x), atol=1e-14)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, other: jnp.sin(x),
        lambda x, other: jnp.sin(x) + jnp.where(False, other.sum(), 0),
        lambda x, other: jnp.concatenate([jnp.sin(x), other.ravel()])[:4],
    ],
    ids=["never read", "read in a dead branch", "sliced away"],
)
@pytest.mark.parametrize("shape", [(), (3,), (0,), (2, 0)])
def test_an_argument_that_is_not_needed_does_no_harm(function, shape):
    x = random_states(4)
    assert_close(compiled()(function)(x, np.ones(shape), small=True), np.sin(x), atol=1e-15)


@pytest.fixture
def kernels(monkeypatch):
    """The functions that were made a single kernel."""
    made, make = [], compiling._as_one_kernel
    monkeypatch.setattr(compiling, "_as_one_kernel", lambda f, x: made.append(f) or make(f, x))
    return made


def test_a_loop_long_enough_for_threads_to_share_is_computed_whole():
    x = np.linspace(0, 1, 400_000)
    twice = compiled()(lambda x: jax.lax.scan(lambda x, _: (jnp.sin(x), None), x, length=2)[0])
    assert_close(twice(x, small=True), np.sin(np.sin(x)), atol=1e-15)


@pytest.mark.parametrize("architecture", sz.list_architectures())
def test_a_small_batch_takes_the_path_that_it_takes_under_the_users_jit(architecture, kernels):
    model, x = random_model(architecture), random_states(3, 4)

    def run(x):
        return sz.simulate(model, x, 0.01, steps=4, every=2)

    assert_close(run(x), jax.jit(run)(x), atol=1e-13)
    assert len(kernels) == 1


@pytest.mark.parametrize("mode", [jax.disable_jit, jax.debug_nans])
def test_simulate_works_in_jaxs_debugging_modes(mode):
    model, x = random_model("p_sympnet", 2, layers=2), random_states(2)
    with mode(True):
        path = sz.simulate(model, x, 0.1, steps=1)
    assert_close(path[1], model(x, 0.1), atol=1e-14)


@pytest.mark.parametrize("options", [compiling.SAFELY, compiling.QUICKLY])
def test_ynnpack_is_kept_out_where_xla_would_call_it(options):
    def calls_ynnpack(options):
        product = jax.jit(lambda a: (jnp.sin(a) @ a).sum(0), compiler_options=options)
        return "__ynn_fusion" in product.lower(WIDE).compile().as_text()

    if not calls_ynnpack({}):
        pytest.skip("XLA does not use YNNPACK on this machine")
    assert not calls_ynnpack(options)


def test_old_versions_are_dropped_once_there_are_many(monkeypatch):
    monkeypatch.setattr(compiling, "MOST_KEPT_VERSIONS", 3)
    traced = []

    @compiling.compiled()
    def doubled(x):
        traced.append(len(x))
        return 2 * x

    for length in (1, 2, 1, 2, 3, 4, 5, 1):
        assert doubled(np.ones(length)).sum() == 2 * length
    assert traced == [1, 2, 3, 4, 5, 1]
