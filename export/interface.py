"""What an exported file computes, whatever its format: inputs, outputs and metadata."""

from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Annotated, Any, Literal

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from sympzoo.models import guard
from sympzoo.models.config import Choices
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.weights import weights_hash

MAX_STEPS = 1_000_000

Shapes = dict[str, tuple[int, ...]]
Arrays = dict[str, np.ndarray]

Engine = Callable[[Arrays], list[np.ndarray]]
"""Runs a file with no JAX: from a batch of inputs in its dtype, to the outputs in order."""

Engines = Iterator[dict[str, Engine]]


class Options(Choices, frozen=True, kw_only=True):
    """The choices of an export, as `to_file` describes them. Every file records them."""

    dt: float | None = None
    steps: Annotated[int, msgspec.Meta(ge=1, le=MAX_STEPS)] = 1
    whole_path: bool = False
    inverse: bool = False
    energy: bool = False
    guard: bool = True
    dtype: Literal["float64", "float32"] = "float64"

    def __post_init__(self) -> None:
        if not np.isfinite(self.dt or 0):
            raise ValueError(f"dt must be finite, got {self.dt}")


class Step:
    """A model with the options of an export.

    Attributes:
        inputs: The shape of each for one state. In a file all but `dt` have a batch axis first.
        outputs: Likewise.
    """

    def __init__(self, model: Model, options: Options) -> None:
        self.model, self.card = model, model.card
        if options.dt is None and self.card.limits:
            options = msgspec.structs.replace(options, dt=self.card.limits.only_step)
        if options.dt is not None and options.guard:
            way_past = "guard=False or --no-guard"
            guard.require_inside(
                self.card, None, np.float64(options.dt), Drive(), way_past=way_past
            )
        if options.energy and not hasattr(model, "energy"):
            raise SympzooError(f"A {self.card.architecture} has no energy to output.")
        if options.inverse and (model.uses_time or model.input_count):
            raise SympzooError("A model that takes time or inputs has no inverse to export.")
        self.options = options
        u = (options.steps, model.input_count) if options.steps > 1 else (model.input_count,)
        self.inputs = _present(
            x=(True, (model.dim,)),
            dt=(options.dt is None, ()),
            t=(model.uses_time, ()),
            u=(model.input_count > 0, u),
            u_next=(model.uses_next_input, u),
        )
        self.outputs = _present(
            x_next=(True, (model.dim,)),
            path=(options.whole_path, (options.steps, model.dim)),
            energy=(options.energy, ()),
        )

    def __call__(self, *arguments: jax.Array) -> list[jax.Array]:
        """The outputs for one state, computed in the arguments' dtype."""
        given, steps = dict(zip(self.inputs, arguments, strict=True)), self.options.steps
        x, t = given["x"], given.get("t")
        model = jax.tree.map(lambda w: _converted(w, x.dtype), self.model)
        dt = given["dt"] if "dt" in given else jnp.asarray(self.options.dt, x.dtype)

        def take_step(state: tuple[Any, Any], u: Any) -> tuple[tuple[Any, Any], Any]:
            x, index = state
            drive = Drive() if t is None else Drive(t + index * dt)
            x = self._guarded(model, x, dt, Drive(drive.t, *u))
            return (x, None if t is None else index + 1), x if self.options.whole_path else None

        u = [given[name].reshape(steps, -1) for name in ("u", "u_next") if name in given]
        start = (x, None if t is None else jnp.zeros_like(t))
        (x, _), path = jax.lax.scan(take_step, start, u, length=steps)
        energy = model.energy(x) if self.options.energy else None
        return [each for each in (x, path, energy) if each is not None]

    def _guarded(self, model: Model, x: jax.Array, dt: jax.Array, drive: Drive) -> jax.Array:
        result = (model.retreat if self.options.inverse else model.advance)(x, dt, drive)
        if not self.options.guard or self.card.limits is None:
            return result
        # The limits describe where a forward step may start. A fixed step was checked above.
        start = result if self.options.inverse else x
        inside = guard.inside(self.card, start, dt if "dt" in self.inputs else None, drive)
        return jnp.where(inside, result, jnp.nan)

    @property
    def shapes(self) -> dict[str, list[int]]:
        return {name: list(shape) for name, shape in (self.inputs | self.outputs).items()}

    def metadata(self) -> dict[str, Any]:
        """What a host or a later check needs to know, as plain data."""
        card = self.card
        return msgspec.to_builtins(
            {
                "architecture": card.architecture,
                "system": card.system,
                "state_names": card.state_names,
                "input_names": card.input_names,
                "dt": card.dt if self.options.dt is None else self.options.dt,
                "limits": card.limits,
                "symplectic": self.model.symplectic,
                "options": self.options,
                "shapes": self.shapes,
                "weights_hash": weights_hash(self.model),
                "versions": {name: version(name) for name in ("sympzoo", "jax", "jax2onnx")},
            }
        )


def _present(**candidates: tuple[bool, tuple[int, ...]]) -> Shapes:
    return {name: shape for name, (present, shape) in candidates.items() if present}


def _converted(weights: Any, dtype: np.dtype) -> jax.Array:
    return jax.device_put(np.asarray(weights, dtype))
