"""What every model of a vector field shares: its step, and its residual without a solve."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx

from sympzoo.models import checks
from sympzoo.models.cards.card import numbered
from sympzoo.models.cards.parameters import Factors
from sympzoo.models.config import GIVEN, MAX_DIM, Config, Width
from sympzoo.models.errors import SympzooError
from sympzoo.models.given import functions
from sympzoo.models.given.written import WrittenTerm
from sympzoo.models.integrators.schemes import SCHEMES, SchemeName
from sympzoo.models.integrators.stages import During, along_step, drive_during
from sympzoo.models.integrators.steps import STEPS, StepName
from sympzoo.models.model import Model, States
from sympzoo.models.outputs import Readout
from sympzoo.models.pair import Drive, Pair
from sympzoo.models.phnn.networks import features
from sympzoo.models.running.arguments import checked_array
from sympzoo.models.running.batching import over_batch
from sympzoo.models.running.compiling import compiled
from sympzoo.models.scaling import Scalar, State, centre_and_spread
from sympzoo.models.weights import Draw, assign, multiply


class FlowConfig(Config, frozen=True, kw_only=True):
    """Options of every model of a vector field.

    Attributes:
        inputs: How many inputs u it takes.
        smooth_inputs: Let u change linearly over a step, to `u_next`, instead of holding it.
        outputs: How many outputs y = h(x, u) it has besides its state.
        output: h: a form, a formula or a function h(x, u).
        feedthrough: Whether a learned h reads the inputs.
        scheme: What training on pairs uses. Data with derivatives needs none.
        integrator: The step that is simulated and exported.
        substeps: How many of those make one step.
    """

    terms: ClassVar[tuple[str, ...]] = ("output",)

    width: Width = 16
    inputs: Annotated[int, msgspec.Meta(ge=0, le=256)] = 0
    smooth_inputs: bool = False
    outputs: Annotated[int, msgspec.Meta(ge=0, le=256)] = 0
    output: Literal["linear", "network", "given"] = "linear"
    feedthrough: bool = True
    scheme: SchemeName = "symmetric4"
    integrator: StepName = "gauss4"
    substeps: Annotated[int, msgspec.Meta(ge=1, le=1024)] = 1

    @classmethod
    def names_in_formulas(cls, options: Mapping[str, Any]) -> tuple[tuple[str, ...], ...]:
        dim = checks.whole("dim", options["dim"], 1, MAX_DIM)
        inputs = checks.whole("inputs", options.get("inputs", 0), 0, 256)
        return numbered("x", dim), numbered("u", inputs)

    @classmethod
    def implied_by(cls, formulas: Mapping[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        return {"outputs": formulas["output"].length} | options if "output" in formulas else options


class FlowModel(Model):
    """A model of ẏ = f(y, t, u), where y is the scaled state or a chart of it."""

    config: FlowConfig

    def __init__(self, config: FlowConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        self.time_shift, self.time_scale = draw.fixed(0.0), draw.fixed(1.0)
        self.input_scale = draw.fixed(np.ones(config.inputs))
        if config.output != "linear" and not config.outputs:
            raise SympzooError("Say how many outputs there are, as in outputs=1.")
        inputs = config.dim + len(self.angles) + config.inputs * config.feedthrough
        width = config.width if config.output == "network" else None
        is_learned = config.outputs and config.output != GIVEN
        self.learned_output = nnx.data(
            Readout(inputs, config.outputs, width, draw) if is_learned else None
        )

    # What users call

    def vector_field(self, x: Any, t: Any = None, u: Any = None) -> States:
        """ẋ, in the user's units, at states with any leading axes."""
        return self._at_states("_velocity", x, t, u)

    def output(self, x: Any, u: Any = None) -> jax.Array:
        """y = h(x, u), at states with any leading axes. `u` is needed only if h reads it."""
        if not self.output_count:
            raise SympzooError("This model has no outputs but its state.")
        if u is None and self.input_count and not self.feeds_through:
            u = np.zeros(self.input_count)
        return self._at_states("_output", x, 0.0, u)

    def with_integrator(self, integrator: str, *, substeps: int = 1) -> Self:
        """A copy that steps by another method."""
        return self._with_options(integrator=integrator, substeps=substeps)

    # What a subclass writes

    def field(self, y: State, t: Any, u: Any) -> State:
        """ẏ in the model's own units, at a time and inputs in the user's."""
        raise NotImplementedError

    def to_chart(self, z: State) -> State:
        return z

    def from_chart(self, y: State) -> State:
        return y

    def chart_on_host(self, z: np.ndarray) -> np.ndarray:
        """`to_chart` for many states."""
        return z

    def substep(self, y: State, h: Scalar, during: During) -> State:
        return STEPS[self.config.integrator](along_step(self.field, during), y, h)

    # The model's interface

    @property
    def input_count(self) -> int:
        return self.config.inputs

    @property
    def output_count(self) -> int:
        return self.config.outputs

    @property
    def feeds_through(self) -> bool:
        """Whether the outputs may follow the inputs with no delay."""
        given = self.functions.get("output")
        reads = given.reads("u") if isinstance(given, WrittenTerm) else given is not None
        learned = self.learned_output is not None and self.config.feedthrough
        return self.input_count > 0 and (reads or learned)

    @property
    def defines_its_states(self) -> bool:
        """Whether it says, before a fit, how hidden states follow from what is measured."""
        return False

    def observe(self, x: State, drive: Drive) -> jax.Array:
        return self.at(None, drive)._output(x, drive.t, drive.u)

    def with_output_guess(self, x: np.ndarray, u: Any, y: np.ndarray) -> Self:
        if self.learned_output is None:
            return self
        copy: Any = nnx.clone(self)
        copy.learned_output.adopt_units(y)
        found, inputs = jax.device_get(copy._at_states("_output_and_its_inputs", x, 0.0, u))
        copy.learned_output.correct(inputs, y - found)
        return copy

    @property
    def uses_next_input(self) -> bool:
        return self.config.smooth_inputs and self.input_count > 0

    def step(self, z: State, h: Scalar, drive: Drive) -> State:
        count, during = self.config.substeps, drive_during(drive, h / self.scaling.rate[...])
        if count == 1:
            return self.from_chart(self.substep(self.to_chart(z), h, during))

        def take(y: State, start: Scalar) -> tuple[State, None]:
            return self.substep(y, h / count, lambda share: during(start + share / count)), None

        shares = np.arange(count, dtype=self.dtype) / count
        return self.from_chart(jax.lax.scan(take, self.to_chart(z), shares)[0])

    def step_back(self, z: State, h: Scalar, drive: Drive) -> State:
        if not self.reversible:
            raise SympzooError(f"Here {self.config.integrator} has no exact inverse; gauss4 has.")
        t_end, _ = drive_during(drive, h / self.scaling.rate[...])(1.0)
        if drive.u_next is not None:
            drive = drive._replace(u=drive.u_next, u_next=drive.u)
        return self.step(z, -h, drive._replace(t=t_end))

    @property
    def reversible(self) -> bool:
        """Whether a step of −dt undoes one of dt."""
        return self.config.integrator != "rk4"

    def residual(self, pair: Pair) -> State:
        drive = self.signature.taken_from(pair.drive)
        if pair.dxdt is not None:
            return pair.dt * (self._velocity(pair.x, drive.t, drive.u) - pair.dxdt)
        h, z_next = pair.dt * self.scaling.rate[...], self.scaling.inward(pair.x_next)
        start, end = self.to_chart(self.scaling.inward(pair.x)), self.to_chart(z_next)
        field = along_step(self.field, drive_during(drive, pair.dt))
        slope = SCHEMES[self.config.scheme](field, start, end, h)
        return (self.from_chart(start + h * slope) - z_next) * self.scaling.scale[...]

    def rescaled(self, pairs: Pair) -> Self:
        copy = nnx.clone(self)
        copy.scaling.adopt(pairs, *self.shift_and_scale(pairs.x))
        if self.uses_time:
            centre, spread = centre_and_spread(np.append(pairs.drive.t, pairs.drive.t + pairs.dt))
            assign(copy.time_shift, centre)
            assign(copy.time_scale, spread)
        if count := self.config.inputs:
            largest = np.abs(pairs.drive.u[:, :count]).max(0)
            assign(copy.input_scale, np.where(largest > 0, largest, 1.0))
        return copy

    def change_units(self, factors: Factors) -> None:
        super().change_units(factors)
        multiply(self.time_shift, factors.time)
        multiply(self.time_scale, factors.time)
        multiply(self.input_scale, factors.inputs[: self.config.inputs])

    def shift_and_scale(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return centre_and_spread(states)

    # Shared machinery

    def scaled_time(self, t: Any) -> Any:
        """The time, from −1 to 1 over the data."""
        return (t - self.time_shift[...]) / self.time_scale[...]

    def _velocity(self, x: State, t: Any, u: Any) -> State:
        y = self.to_chart(self.scaling.inward(x))
        speed = jax.jvp(self.from_chart, (y,), (self.field(y, t, u),))[1]
        return speed * self.scaling.scale[...] * self.scaling.rate[...]

    def _output(self, x: State, t: Any, u: Any) -> jax.Array:
        return self._output_and_its_inputs(x, t, u)[0]

    def _output_and_its_inputs(self, x: State, t: Any, u: Any) -> tuple[jax.Array, jax.Array]:
        """y, and what its learned part reads."""
        config, own = self.config, features(self.scaling.inward(x), self.angles)
        if config.inputs and config.feedthrough:
            own = jnp.concatenate([own, u[: config.inputs] / self.input_scale[...]])
        y = jnp.zeros(config.outputs, x.dtype)
        if self.learned_output is not None:
            y = self.learned_output(own)
        if "output" in self.functions:
            function, arguments = self.functions["output"], {"x": x, "u": x[:0] if u is None else u}
            given = functions.call("output", function, arguments, self.given_values).ravel()
            if len(given) != len(y):
                raise SympzooError(f"Your output must give {len(y)} numbers, got {len(given)}.")
            y += given
        elif config.output == GIVEN:
            raise SympzooError("Pass the output itself, as a function.")
        return y, own

    def _at_states(self, method: str, x: Any, *drive: Any) -> Any:
        """A method of one state, or of a state, time and inputs, over any leading axes."""
        if not drive:
            return _read(self, checked_array("x", x, self.dtype, self.dim), None, method=method)
        t, u = drive
        x, _, checked = self.arguments(x, 1.0, Drive(t, u, u if self.uses_next_input else None))
        return _read(self, x, checked, method=method)

    def _with_options(self, **options: Any) -> Self:
        """A copy with other options. Its card loses the figures, which described the original."""
        copy = self.with_card(errors={}, recipe={}, weights_hash=None)
        copy.config = self.config.parse(msgspec.to_builtins(self.config) | options)
        return copy

    def _with_function(self, name: str, term: Any, learned: str, **options: Any) -> Self:
        """A copy with an option or a function in place of a term, whose weights are dropped."""
        copy = self._with_options(**{name: GIVEN if callable(term) else term}, **options)
        copy.functions.pop(name, None)
        if callable(term):
            copy.functions[name] = functions.held(term)
        setattr(copy, learned, nnx.data(None))
        for weight in [
            weight for weight in copy.weight_series or () if weight.startswith(f"{learned}.")
        ]:
            del copy.weight_series[weight]  # type: ignore[union-attr]
        return copy


@compiled("method")
def _read(model: FlowModel, x: Any, drive: Drive | None, *, method: str) -> Any:
    function = getattr(model.at(), method)
    if drive is None:
        return over_batch(lambda x, *_: function(x), x, None, Drive())
    return over_batch(lambda x, _, drive: function(x, drive.t, drive.u), x, None, drive)
