import jax
import pytest
from hypothesis import HealthCheck, settings

jax.config.update("jax_enable_x64", True)

settings.register_profile(
    "quick", max_examples=10, deadline=None, derandomize=True, suppress_health_check=HealthCheck
)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="module")
def _with_nothing_compiled_left_behind():
    """Each compiled kernel maps some memory, and Linux allows a process only 65,530 maps."""
    yield
    jax.clear_caches()
