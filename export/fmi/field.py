"""A model's vector field and its directional derivative, for a host that has its own solver."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo.export.interface import Step
from sympzoo.models.running import guard

_VARIED = ("x", "u", "parameters")


class Field(Step):
    """What is traced in place of the step.

    The output `dxdt` is ẋ. `change` is its derivative along the input `seed`, which has an entry
    for each state, then for each input, and then for each parameter.
    """

    def __init__(self, step: Step) -> None:
        super().__init__(step.model, step.options)
        taken = {name: shape for name, shape in step.inputs.items() if name not in ("dt", "u_next")}
        self._sizes = {name: taken[name][0] for name in _VARIED if name in taken}
        self.inputs = taken | {"seed": (sum(self._sizes.values()),)}
        self.outputs = dict.fromkeys(("dxdt", "change"), taken["x"])

    @classmethod
    def of(cls, step: Step) -> "Field | None":
        """None for a map, and for a model whose past inputs are counted in its own steps."""
        has_field = hasattr(step.model, "vector_field") and not step.model.signature.past_inputs
        return cls(step) if has_field else None

    def __call__(self, *arguments: jax.Array) -> list[jax.Array]:
        given = dict(zip(self.inputs, arguments, strict=True))

        def function(*varied: jax.Array) -> jax.Array:
            point = given | dict(zip(self._sizes, varied, strict=True))
            return self._value(self.model_for(point), point)

        ends = np.cumsum([0, *self._sizes.values()])
        seeds = [given["seed"][start:end] for start, end in itertools.pairwise(ends)]
        value, change = jax.jvp(function, [given[name] for name in self._sizes], seeds)
        if self.options.guard:
            inside = guard.inside(self.card, given["x"], None, self.drive_of(given))
            value = jnp.where(inside, value, jnp.nan)
        return [value, change]

    def _value(self, model: Any, point: dict[str, jax.Array]) -> jax.Array:
        return model.vector_field(point["x"], point.get("t"), point.get("u"))


class Readout(Field):
    """The same for the outputs `y`, which a host may ask for at any moment."""

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self.outputs = dict.fromkeys(("y", "change"), step.outputs["y"])

    def _value(self, model: Any, point: dict[str, jax.Array]) -> jax.Array:
        return model.output(point["x"], point.get("u"))
