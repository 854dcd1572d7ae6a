"""What an exported file computes, whatever its format: inputs, outputs and metadata."""

from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import version
from typing import Annotated, Any, Literal, Self

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from sympzoo.export import float32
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

JACOBIANS = {"x": "jacobian", "u": "input_jacobian", "u_next": "next_input_jacobian"}
"""The output that holds the derivative of `x_next` by each input."""


class Options(Choices, frozen=True, kw_only=True):
    """The choices of an export, as `to_file` describes them. Every file records them."""

    dt: float | None = None
    steps: Annotated[int, msgspec.Meta(ge=1, le=MAX_STEPS)] = 1
    whole_path: bool = False
    inverse: bool = False
    energy: bool = False
    jacobian: bool = False
    survived: bool = False
    guard: bool = True
    dtype: Literal["float64", "float32"] = "float64"

    def __post_init__(self) -> None:
        if not np.isfinite(self.dt or 0):
            raise ValueError(f"dt must be finite, got {self.dt}")

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        for name, value in options.items():
            if isinstance(value, str | bytes) and name != "dtype":
                raise SympzooError(f"Bad option: `{name}=` takes no text, got {value!r}.")
        return super().parse(options)


class Step:
    """A model with the options of an export.

    Attributes:
        inputs: The shape of each for one state. In a file all but `dt` have a batch axis first.
        outputs: Likewise.
        wraps: Whether each state is an angle that the file keeps within π of zero.
        latest_time: The bound on the size of the time that the dtype sets, if it sets one.
    """

    def __init__(self, model: Model, options: Options) -> None:
        self.model, self.card = model, model.card
        if options.dt is None and self.card.limits:
            options = msgspec.structs.replace(options, dt=self.card.limits.only_step)
        if options.guard:
            guard.require_current(self.card, way_past="pass `guard=False`")
        if options.dt is not None and options.guard:
            dt = np.float64(options.dt)
            guard.require_inside(self.card, None, dt, Drive(), way_past="pass `guard=False`")
        if options.energy and not hasattr(model, "energy"):
            raise SympzooError(f"A {self.card.architecture} has no energy to output.")
        if options.inverse and (model.uses_time or model.input_count):
            raise SympzooError("A model that takes time or inputs has no inverse to export.")
        self.options, self.wraps, self.latest_time = options, np.zeros(model.dim, bool), None
        if options.dtype == "float32":
            float32.require_enough_digits(model, options.dt)
            self.wraps = float32.turning_angles(model)
            if model.uses_time and options.guard:
                self.latest_time = float32.latest_time(model, options.dt)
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
            survived=(options.survived, ()),
        )
        for name, output in JACOBIANS.items():
            if options.jacobian and name in self.inputs:
                self.outputs[output] = (model.dim, *self.inputs[name])

    def __call__(self, *arguments: jax.Array) -> list[jax.Array]:
        """The outputs for one state, computed in the arguments' dtype."""
        given = dict(zip(self.inputs, arguments, strict=True))
        outputs = self._with_jacobians(given) if self.options.jacobian else self._run(given)
        return [outputs[name] for name in self.outputs]

    def model_for(self, given: Mapping[str, jax.Array]) -> Model:
        """The model in the dtype of these inputs."""
        return jax.tree.map(lambda w: _converted(w, given["x"].dtype), self.model)

    def difference(self, name: str, found: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """Between two values of an output. An angle near ±π may be wrapped to either side."""
        difference = found - expected
        if name in ("x_next", "path"):
            difference -= 2 * np.pi * np.round(self.wraps * difference / (2 * np.pi))
        return difference

    def _run(self, given: dict[str, jax.Array]) -> dict[str, Any]:
        x, t, options = given["x"], given.get("t"), self.options
        model, zero = self.model_for(given), jnp.zeros((), x.dtype)
        dt = given["dt"] if "dt" in given else jnp.asarray(options.dt, x.dtype)

        def take_step(state: tuple[Any, Any], u: Any) -> tuple[tuple[Any, Any], Any]:
            x, taken = state
            x = self._guarded(model, x, dt, Drive(None if t is None else t + taken * dt, *u))
            if taken is not None:  # A state that has failed stays NaN.
                taken += jnp.isfinite(x).all().astype(x.dtype) if options.survived else 1
            return (x, taken), x if options.whole_path else None

        u = [given[name].reshape(options.steps, -1) for name in ("u", "u_next") if name in given]
        start = (x, zero if options.survived or t is not None else None)
        (x, taken), path = jax.lax.scan(take_step, start, u, length=options.steps)
        energy = model.energy(x) if options.energy else None
        return {"x_next": x, "path": path, "energy": energy, "survived": taken}

    def _with_jacobians(self, given: dict[str, jax.Array]) -> dict[str, Any]:
        def run(varied: dict[str, jax.Array]) -> tuple[jax.Array, dict[str, Any]]:
            outputs = self._run(given | varied)
            return outputs["x_next"], outputs

        varied = {name: given[name] for name in JACOBIANS if name in given}
        slopes, outputs = jax.jacfwd(run, has_aux=True)(varied)
        # The derivative of the guard's NaN would be zero.
        sound = jnp.isfinite(outputs["x_next"]).all()
        return outputs | {JACOBIANS[k]: jnp.where(sound, v, jnp.nan) for k, v in slopes.items()}

    def _guarded(self, model: Model, x: jax.Array, dt: jax.Array, drive: Drive) -> jax.Array:
        result = (model.retreat if self.options.inverse else model.advance)(x, dt, drive)
        if self.wraps.any():
            result = float32.wrapped(result, self.wraps)
        inside: Any = np.True_
        if self.options.guard:
            # The limits describe where a forward step may start. A fixed step was checked above.
            start = result if self.options.inverse else x
            inside = guard.inside(self.card, start, dt if "dt" in self.inputs else None, drive)
        if self.latest_time:
            inside &= jnp.abs(drive.t) <= self.latest_time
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
