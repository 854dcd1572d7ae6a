"""What an exported file computes, whatever its format: inputs, outputs and metadata."""

from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import version
from typing import Annotated, Any, Literal, Self

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from sympzoo.export import float32
from sympzoo.models.config import Choices
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.running import guard
from sympzoo.models.running.precision import without_turns
from sympzoo.models.weights import weights_hash

MAX_STEPS = 1_000_000

Shapes = dict[str, tuple[int, ...]]
Arrays = dict[str, np.ndarray]

Engine = Callable[[Arrays], list[np.ndarray]]
"""Runs a file with no JAX: from a batch of inputs in its dtype, to the outputs in order."""

Engines = Iterator[dict[str, Engine]]

JACOBIANS = {"x": "jacobian", "u": "input_jacobian", "u_next": "next_input_jacobian"}
"""The output that holds the derivative of `x_next` by each input."""

Y_JACOBIANS = {"x": "y_jacobian", "u": "y_input_jacobian"}
"""The same for `y`, the model's outputs at the start of each step."""


class Options(Choices, frozen=True, kw_only=True):
    """The choices of an export, as `to_file` describes them. Every file records them."""

    dt: float | None = None
    parameters: tuple[str, ...] = ()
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
        if len(set(self.parameters)) < len(self.parameters):
            raise ValueError(f"a parameter is named twice in {', '.join(self.parameters)}")

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        if isinstance(options.get("parameters"), str | Mapping):
            raise SympzooError(
                "`parameters=` takes a list of the names that are to be inputs. To fix one at "
                "another value, export `model.with_parameters(...)`."
            )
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
    """

    def __init__(self, model: Model, options: Options) -> None:
        self.model, self.card = model, model.card
        for name in set(options.parameters) - set(self.card.parameters):
            raise unknown("parameter", name, self.card.parameters)
        # If the host can change the unit of time, no one step is valid for all that it may pass.
        time_unit = self.card.similarity.time if self.card.similarity else {}
        self._time_varies = any(map(time_unit.get, options.parameters))
        if options.dt is None and self.card.limits and not self._time_varies:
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
        self.options, self.wraps = options, np.zeros(model.dim, bool)
        if options.dtype == "float32":
            float32.require_enough_digits(model, options.dt)
            self.wraps = float32.turning_angles(model)
        u = (options.steps, model.input_count) if options.steps > 1 else (model.input_count,)
        y = (*u[:-1], model.output_count)
        self.inputs = _present(
            x=(True, (model.dim,)),
            dt=(options.dt is None, ()),
            t=(model.uses_time, ()),
            u=(model.input_count > 0, u),
            u_next=(model.uses_next_input, u),
            parameters=(bool(options.parameters), (len(options.parameters),)),
        )
        self.outputs = _present(
            x_next=(True, (model.dim,)),
            y=(model.output_count > 0, y),
            path=(options.whole_path, (options.steps, model.dim)),
            energy=(options.energy, ()),
            survived=(options.survived, ()),
        )
        for name, output in JACOBIANS.items():
            if options.jacobian and name in self.inputs:
                self.outputs[output] = (model.dim, *self.inputs[name])
        for name, output in Y_JACOBIANS.items():
            if options.jacobian and name in self.inputs and model.output_count:
                self.outputs[output] = (*y, *self.inputs[name])

    def __call__(self, *arguments: jax.Array) -> list[jax.Array]:
        """The outputs for one state, computed in the arguments' dtype."""
        given = dict(zip(self.inputs, arguments, strict=True))
        outputs = self._with_jacobians(given) if self.options.jacobian else self._run(given)
        return [outputs[name] for name in self.outputs]

    def model_for(self, given: Mapping[str, jax.Array]) -> Model:
        """The plain model for these inputs' dtype, step, time and parameters."""
        return self._in_dtype(given["x"].dtype).at(self._dt(given), self.drive_of(given))

    def drive_of(self, given: Mapping[str, Any]) -> Drive:
        """The time, the inputs and the parameters among these inputs."""
        values = {
            name: given["parameters"][..., i] for i, name in enumerate(self.options.parameters)
        }
        return Drive(given.get("t"), given.get("u"), given.get("u_next"), values or None)

    def difference(self, name: str, found: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """Between two values of an output. An angle near ±π may be wrapped to either side."""
        difference = found - expected
        if name in ("x_next", "path"):
            difference -= 2 * np.pi * np.round(self.wraps * difference / (2 * np.pi))
        return difference

    def _in_dtype(self, dtype: np.dtype) -> Model:
        return jax.tree.map(lambda weights: jax.device_put(np.asarray(weights, dtype)), self.model)

    def _dt(self, given: Mapping[str, jax.Array]) -> Any:
        fixed = self.options.dt
        return given.get("dt") if fixed is None else jnp.asarray(fixed, given["x"].dtype)

    def _run(self, given: dict[str, jax.Array]) -> dict[str, Any]:
        """What does not change from step to step, such as a sum of a series, is hoisted later."""
        x, t, options = given["x"], given.get("t"), self.options
        model, dt, first = self._in_dtype(x.dtype), self._dt(given), self.drive_of(given)

        def take_step(state: tuple[Any, Any], u: Any) -> tuple[tuple[Any, Any], Any]:
            x, taken = state
            drive = first._replace(t=None if t is None else t + taken * dt, **u)
            y = model.observe(x, drive) if model.output_count else None
            x = self._guarded(model, x, dt, drive)
            if y is not None:
                y = jnp.where(jnp.isfinite(x).all(), y, jnp.nan)
            if taken is not None:  # A state that has failed stays NaN.
                taken += jnp.isfinite(x).all().astype(x.dtype) if options.survived else 1
            return (x, taken), (x if options.whole_path else None, y)

        u = {k: given[k].reshape(options.steps, -1) for k in ("u", "u_next") if k in given}
        start = (x, jnp.zeros((), x.dtype) if options.survived or t is not None else None)
        (x, taken), (path, y) = jax.lax.scan(take_step, start, u, length=options.steps)
        member: Any = self.model_for(given) if options.energy else None
        energy = member.energy(x) if options.energy else None
        y = None if y is None else y.reshape(self.outputs["y"])
        return {"x_next": x, "y": y, "path": path, "energy": energy, "survived": taken}

    def _with_jacobians(self, given: dict[str, jax.Array]) -> dict[str, Any]:
        def run(varied: dict[str, jax.Array]) -> tuple[Any, dict[str, Any]]:
            outputs = self._run(given | varied)
            return (outputs["x_next"], outputs["y"]), outputs

        varied = {name: given[name] for name in JACOBIANS if name in given}
        (of_state, of_y), outputs = jax.jacfwd(run, has_aux=True)(varied)
        slopes = {JACOBIANS[name]: slope for name, slope in of_state.items()}
        slopes |= {output: of_y[k] for k, output in Y_JACOBIANS.items() if output in self.outputs}
        # The derivative of the guard's NaN would be zero.
        sound = jnp.isfinite(outputs["x_next"]).all()
        return outputs | {k: jnp.where(sound, v, jnp.nan) for k, v in slopes.items()}

    def _guarded(self, model: Model, x: jax.Array, dt: jax.Array, drive: Drive) -> jax.Array:
        result = (model.retreat if self.options.inverse else model.advance)(x, dt, drive)
        if self.wraps.any():
            result = without_turns(result, self.wraps)[0]
        inside: Any = np.True_
        if self.options.guard:
            # The limits describe where a forward step may start. A fixed step was checked above.
            start = result if self.options.inverse else x
            varies = "dt" in self.inputs or self._time_varies
            inside = guard.inside(self.card, start, dt if varies else None, drive)
            if drive.t is not None and self.options.dtype == "float32":
                inside &= float32.holds_time(self.model, drive.t, self.options.dt)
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
                **({"output_names": card.output_names} if card.output_names else {}),
                "parameter_names": self.options.parameters,
                "parameters": card.parameters,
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
