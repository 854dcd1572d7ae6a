"""Shapes with the symmetry of a model, so that one state of its data vouches for all like it.

Like the other shapes they need no JAX, and use only operations that every exported format has.
"""

from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np

from sympzoo.models.cards.lattice import Ends, padded
from sympzoo.models.cards.record import Interval
from sympzoo.models.cards.shapes import Ellipsoid, Matrix, PolynomialRegion, Shape, scaled_interval
from sympzoo.models.errors import SympzooError

WINDOW = 3
"""The sites that the test of one site sees: itself and its two neighbours."""


class Revolved(Shape, frozen=True, kw_only=True, tag="revolved"):
    """The states (q, p) in a plane or in space whose ‖q‖, ‖p‖ and q · p lie in given bounds.

    Attributes:
        intervals, shapes: Of those three, and of any coordinates that follow the state.
    """

    space: Literal[2, 3]
    intervals: tuple[Interval, ...]
    shapes: tuple[Ellipsoid | PolynomialRegion, ...] = ()

    @staticmethod
    def invariants(x: Any, space: int) -> Any:
        xp, q, p = x.__array_namespace__(), x[..., :space], x[..., space : 2 * space]
        own = [xp.sqrt((q * q).sum(-1)), xp.sqrt((p * p).sum(-1)), (q * p).sum(-1)]
        return xp.concat([xp.stack(own, axis=-1), x[..., 2 * space :]], axis=-1)

    @staticmethod
    def states_with(invariants: np.ndarray, space: int) -> np.ndarray:
        """A state for each row. Where none has such invariants, it is the nearest that does."""
        radius, momentum = np.abs(invariants[:, :2].T)
        outward = np.clip(invariants[:, 2] / np.where(radius, radius, 1.0), -momentum, momentum)
        x = np.zeros((len(invariants), 2 * space))
        x[:, 0], x[:, space], x[:, space + 1] = radius, outward, np.sqrt(momentum**2 - outward**2)
        return np.hstack([x, invariants[:, 3:]])

    def reach(self, x: Any) -> Any:
        xp, invariants = x.__array_namespace__(), self.invariants(x, self.space)
        middle, half = (np.asarray(self.intervals) @ [[0.5, -0.5], [0.5, 0.5]]).T.astype(x.dtype)
        offsets = (invariants - middle) / half
        reach = (offsets * offsets).max(-1)
        for shape in self.shapes:
            reach = xp.maximum(reach, shape.reach(invariants))
        return reach

    def describe(self) -> str:
        low, high = self.intervals[0]
        return f"a region that rotations keep, {max(low, 0):.4g} to {high:.4g} from the origin"

    def suits(self, dim: int) -> bool:
        count = dim - 2 * self.space + 3
        return (
            3 <= count == len(self.intervals)
            and all(low < high for low, high in self.intervals)
            and all(shape.suits(count) for shape in self.shapes)
        )

    def scaled(self, factors: np.ndarray) -> Self:
        q, p = _shared_factors(factors, self.space)
        factors = np.concatenate([[abs(q), abs(p), q * p], factors[2 * self.space :]])
        return msgspec.structs.replace(
            self,
            intervals=tuple(map(scaled_interval, self.intervals, factors.tolist())),
            shapes=tuple(shape.scaled(factors) for shape in self.shapes),
        )


class EverySite(Shape, frozen=True, kw_only=True, tag="every_site"):
    """The states of a chain in which each site, with its neighbours, lies in one ellipsoid.

    That is Σₖ (aₖ ∗ (q − q₀))ᵢ² + Σₖ (bₖ ∗ (p − p₀))ᵢ² ≤ 1 at every site i. It is like a bound on
    the energy near each site, and its size does not grow with the chain.

    Attributes:
        centre: q₀ and p₀.
        q_stencils, p_stencils: The aₖ and the bₖ.
    """

    sites: Annotated[int, msgspec.Meta(ge=2)]
    ends: Ends
    centre: tuple[float, float]
    q_stencils: Matrix
    p_stencils: Matrix

    def reach(self, x: Any) -> Any:
        return self.reach_of_sites(x).max(-1)

    def contains(self, x: Any) -> Any:
        return (self.reach_of_sites(x) <= 1).all(-1)  # A runtime's maximum may drop a NaN.

    def at_fault(self, point: np.ndarray) -> list[int]:
        site = int(self.reach_of_sites(point).argmax())
        return [site, self.sites + site]

    def reach_of_sites(self, x: Any) -> Any:
        n, squares = self.sites, []
        for half, stencils in enumerate((self.q_stencils, self.p_stencils)):
            values = padded(x[..., half * n : (half + 1) * n], WINDOW // 2, self.ends)
            values = values - self.centre[half] if self.centre[half] else values
            for taps in filter(any, stencils):
                first, *others = (tap * values[..., j : j + n] for j, tap in enumerate(taps) if tap)
                along = sum(others, first)
                squares.append(along * along)
        return sum(squares[1:], squares[0])

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """States of every reach: half of them noise, and half single waves, long and short."""
        n = self.sites
        numbers = np.round((n / 2) ** rng.random((count, 1, 1))) * 2 * np.pi / n
        waves = np.sin(numbers * np.arange(n) + rng.uniform(0, 2 * np.pi, (count, 2, 1)))
        halves = np.where(rng.random((count, 1, 1)) < 0.5, waves, rng.normal(size=waves.shape))
        centre, moves = np.repeat(self.centre, n), np.zeros((count, 2 * n))
        for alone in np.eye(2):
            move = (halves * alone[:, None]).reshape(count, -1)
            moves += rng.normal(size=(count, 1)) * move / self._sizes(centre + move)
        return centre + rng.random((count, 1)) ** 0.25 * moves / self._sizes(centre + moves)

    def describe(self) -> str:
        return "an ellipsoid around each site and its neighbours"

    def suits(self, dim: int) -> bool:
        stencils = self.q_stencils + self.p_stencils
        fits = dim >= 2 * self.sites and set(map(len, stencils)) == {WINDOW}
        return fits and bool(np.any(stencils))

    def scaled(self, factors: np.ndarray) -> Self:
        q, p = _shared_factors(factors, self.sites)
        return msgspec.structs.replace(
            self,
            centre=(q * self.centre[0], p * self.centre[1]),
            q_stencils=tuple(tuple(tap / q for tap in taps) for taps in self.q_stencils),
            p_stencils=tuple(tuple(tap / p for tap in taps) for taps in self.p_stencils),
        )

    def _sizes(self, x: np.ndarray) -> np.ndarray:
        return np.sqrt(self.reach(x)[:, None]) + np.finfo(float).eps


def _shared_factors(factors: np.ndarray, count: int) -> tuple[float, float]:
    """The factor on all the positions, and that on all the momenta."""
    halves = np.resize(factors, (2, count))
    if (halves != halves[:, :1]).any():
        raise SympzooError("This model's positions share one unit, and so do its momenta.")
    return float(halves[0, 0]), float(halves[1, 0])
