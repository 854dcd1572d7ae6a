"""A true system: its equations, its reference flow, and data drawn from it."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from scipy.integrate import solve_ivp

from sympzoo.data.dataset import Dataset
from sympzoo.models.canonical import apply_j
from sympzoo.models.cards.record import Interval
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.pair import Drive, Pair
from sympzoo.models.scaling import Scalar, State


class Region(Protocol):
    """A set of states that can be sampled."""

    def sample(self, system: "System", count: int, rng: np.random.Generator) -> np.ndarray: ...


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class System:
    """A dynamical system. It computes in float64, whatever mode JAX is in.

    Attributes:
        hamiltonian: The energy of one state. If it or `field` is a `jax.tree_util.Partial`, its
            keywords are the system's parameters.
        field: ẋ as a function of one state, the time and the inputs. The default is J∇H.
        regions: Where to draw states, by name; the first is the default. Orbits stay in those
            whose names begin with "orbits".
        dt: The default step of its data.
        input_range: The interval in which each input is drawn.
        time_span: The interval in which times are drawn, if the field depends on time.
        period: Of the field in time, if it has one.
        longest_substep: The reference flow never takes a longer one.
    """

    state_names: tuple[str, ...]
    hamiltonian: Callable[[State], Scalar] | None = None
    field: Callable[[State, Scalar, jax.Array], State] | None = None
    regions: Mapping[str, Region]
    dt: float = 0.1
    input_names: tuple[str, ...] = ()
    input_range: Interval = (-1.0, 1.0)
    time_span: Interval | None = None
    period: float | None = None
    longest_substep: float = 0.025

    @property
    def dim(self) -> int:
        return len(self.state_names)

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of each named physical constant."""
        functions = (each for each in (self.hamiltonian, self.field) if isinstance(each, Partial))
        return {name: value for each in functions for name, value in each.keywords.items()}

    def with_parameters(self, **values: Any) -> Self:
        """The same equations and regions, with other values: one, or one for each state."""
        for name in values.keys() - self.parameters.keys():
            raise unknown("parameter", name, self.parameters)
        changed: dict[str, Any] = {
            name: Partial(f.func, **{k: values.get(k, v) for k, v in f.keywords.items()})
            for name in ("hamiltonian", "field")
            if isinstance(f := getattr(self, name), Partial)
        }
        return dataclasses.replace(self, **changed)

    def energy(self, x: Any) -> np.ndarray:
        """H at states with any leading axes."""
        if self.hamiltonian is None:
            raise SympzooError("This system has no energy.")
        batch, x, *_ = self._flattened(x)
        with jax.enable_x64(True):
            return np.asarray(_for_each_state(self._functions[0], x)).reshape(batch)

    def energy_and_gradient(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """H and ∇H at one state."""
        with jax.enable_x64(True):
            return jax.device_get(_with_gradient(self._functions[0], x))

    def curvature(self, x: np.ndarray) -> np.ndarray:
        """The Hessian of H at one state."""
        with jax.enable_x64(True):
            return np.asarray(_hessian(self._functions[0], x))

    def vector_field(self, x: Any, t: Any = 0.0, u: Any = None) -> np.ndarray:
        """ẋ at states with any leading axes."""
        batch, x, _, t, u = self._flattened(x, 0.0, t, u)
        with jax.enable_x64(True):
            return np.asarray(self._fields(x, t, u)).reshape(*batch, self.dim)

    def field_jacobian(self, x: Any, t: Any = 0.0) -> np.ndarray:
        """The derivative of ẋ by x at states with any leading axes, with the inputs at zero."""
        batch, x, _, t, u = self._flattened(x, 0.0, t)
        with jax.enable_x64(True):
            slopes = _for_each_state(Partial(_slopes, self._functions[1]), x, t, u)
        return np.asarray(slopes).reshape(*batch, self.dim, self.dim)

    def field_of_one_state(self, x: State, t: Scalar) -> State:
        """ẋ with the inputs at zero. It is traceable."""
        return self._functions[1](x, t, np.zeros(len(self.input_names)))

    def flow(self, x: Any, dt: Any, *, t: Any = 0.0, u: Any = None) -> np.ndarray:
        """The true states after `dt`, good to about 1e-14, with the inputs held."""
        batch, *columns = self._flattened(x, dt, t, u)
        with jax.enable_x64(True):
            return self.solve(*columns).reshape(*batch, self.dim)

    def ends_of(self, starts: Pair) -> np.ndarray:
        """`flow` from the start of each step, under its own drive and parameters."""
        t, u, _, parameters = starts.drive
        members = self.with_parameters(**parameters) if parameters else self
        return members.flow(starts.x, starts.dt, t=0.0 if t is None else t, u=u)

    def solve(self, x: np.ndarray, dt: np.ndarray, t: np.ndarray, u: np.ndarray) -> np.ndarray:
        """`flow` for arrays with one leading axis. A system with a better method overrides it."""

        # All states advance together in a time that runs from 0 to 1. Solving for the change of
        # state keeps rounding relative to that change.
        def rate(s: float, change: np.ndarray) -> np.ndarray:
            speed = self._fields(x + change.reshape(x.shape), t + s * dt, u)
            return (dt[:, None] * np.asarray(speed)).ravel()

        longest = self.longest_substep / np.abs(dt).max(initial=self.longest_substep)
        options = {"rtol": 3e-14, "atol": 1e-16, "max_step": longest, "first_step": longest}
        solution = solve_ivp(rate, (0, 1), np.zeros(x.size), "DOP853", t_eval=[1], **options)
        if not solution.success:
            raise SympzooError(f"An orbit escaped or met a singularity: {solution.message}")
        return x + solution.y.reshape(x.shape)

    def sample_states(self, count: int, *, seed: int = 0, region: str | None = None) -> np.ndarray:
        """States drawn from one of `regions`."""
        name = next(iter(self.regions)) if region is None else region
        if name not in self.regions:
            raise unknown("region", name, self.regions)
        if count < 1:
            raise SympzooError(f"Cannot draw {count} states.")
        return self.regions[name].sample(self, count, np.random.default_rng(seed))

    def sample(
        self,
        pairs: int,
        dt: float | Interval | None = None,
        *,
        seed: int = 0,
        region: str | None = None,
    ) -> Dataset:
        """Exact steps from random states. `dt` is one step, or an interval to draw them from."""
        x = self.sample_states(pairs, seed=seed, region=region)
        rng = np.random.default_rng([seed, 1])
        shortest, longest = np.broadcast_to(self.dt if dt is None else dt, 2)
        return self.steps_from(x, longest - (longest - shortest) * rng.random(pairs), rng)

    def steps_from(
        self,
        x: np.ndarray,
        dt: np.ndarray,
        rng: np.random.Generator,
        parameters: Mapping[str, np.ndarray] | None = None,
    ) -> Dataset:
        """Exact steps from these states, at random times and under random inputs."""
        t = rng.uniform(*self.time_span or (0.0, 0.0), len(x))
        u = rng.uniform(*self.input_range, (len(x), len(self.input_names)))
        return Dataset.from_pairs(
            x,
            self.ends_of(Pair(x, None, dt, Drive(t, u, parameters=parameters))),
            dt,
            parameters=parameters,
            t=t,
            u=u if self.input_names else None,
            state_names=self.state_names,
            input_names=self.input_names or None,
        )

    def trajectories(
        self, x0: Any, dt: float | None = None, *, steps: int, t0: float = 0.0, u: Any = None
    ) -> Dataset:
        """Exact runs from each of `x0`. `u` is (steps + 1, ..., inputs), and zero by default."""
        x = [np.atleast_2d(x0)]
        dt = self.dt if dt is None else dt
        t = t0 + dt * np.arange(steps + 1)
        inputs = np.zeros((steps + 1, len(x[0]), len(self.input_names)))
        if u is not None:
            inputs += np.reshape(u, (steps + 1, -1, len(self.input_names)))
        for time, held in zip(t[:-1], inputs, strict=False):
            x.append(self.flow(x[-1], dt, t=time, u=held))
        return Dataset.from_trajectories(
            t,
            np.stack(x, axis=1),
            inputs.swapaxes(0, 1) if self.input_names else None,
            state_names=self.state_names,
            input_names=self.input_names or None,
        )

    @functools.cached_property
    def _functions(self) -> tuple[Any, Any]:
        """H and the field as pytrees, so that other parameters need nothing compiled again."""
        hamiltonian, field = (
            each if isinstance(each, Partial | None) else Partial(functools.partial(each))
            for each in (self.hamiltonian, self.field)
        )
        return hamiltonian, field or Partial(_canonical_field, hamiltonian)

    def _fields(self, x: Any, t: Any, u: Any) -> jax.Array:
        return _for_each_state(self._functions[1], x, t, u)

    def _flattened(self, x: Any, dt: Any = 0.0, t: Any = 0.0, u: Any = None) -> tuple[Any, ...]:
        """The batch's shape, then the arguments broadcast to one leading axis."""
        x, count = np.asarray(x, np.float64), len(self.input_names)
        if x.shape[-1:] != (self.dim,):
            raise SympzooError(f"x needs a last axis of length {self.dim}, got {x.shape}.")
        batch = x.shape[:-1]
        dt, t = (np.broadcast_to(np.asarray(each, np.float64), batch).ravel() for each in (dt, t))
        u = np.broadcast_to(np.asarray(0.0 if u is None else u, np.float64), (*batch, count))
        return batch, x.reshape(-1, self.dim), dt, t, u.reshape(len(t), count)


def _canonical_field(hamiltonian: Partial, x: State, t: Scalar, u: jax.Array) -> State:
    return apply_j(jax.grad(hamiltonian)(x))


def _slopes(field: Partial, x: State, t: Scalar, u: jax.Array) -> jax.Array:
    return jax.jacfwd(field)(x, t, u)


@jax.jit
def _for_each_state(function: Partial, x: jax.Array, *arguments: jax.Array) -> jax.Array:
    """A parameter with a value for each state has those along the batch's last axis."""
    function = jax.tree.map(lambda value: jnp.resize(value, (len(x),)), function)
    return jax.vmap(lambda f, *each: jnp.asarray(f(*each)))(function, x, *arguments)


@jax.jit
def _with_gradient(hamiltonian: Partial, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jax.value_and_grad(hamiltonian)(x)


@jax.jit
def _hessian(hamiltonian: Partial, x: jax.Array) -> jax.Array:
    return jax.hessian(hamiltonian)(x)
