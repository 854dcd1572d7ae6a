import jax
from hypothesis import HealthCheck, settings

jax.config.update("jax_enable_x64", True)

settings.register_profile(
    "quick", max_examples=10, deadline=None, derandomize=True, suppress_health_check=HealthCheck
)
settings.load_profile("quick")
