"""The shapes of which a domain is made.

Their tests take numpy arrays or traced ones, with any leading axes, and use only operations that
every exported format has.
"""

import functools
import itertools
import math
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from sympzoo.models.cards.record import Interval, Record

Vector = tuple[float, ...]
Matrix = tuple[Vector, ...]

MAX_MONOMIALS = 1000


class Shape(Record, frozen=True, kw_only=True, tag_field="shape"):
    """A set of points."""

    def reach(self, x: Any) -> Any:
        """A number that is at most one inside the shape, and grows with the distance from it."""
        raise NotImplementedError

    def contains(self, x: Any) -> Any:
        return self.reach(x) <= 1

    def describe(self) -> str:
        raise NotImplementedError

    def at_fault(self, point: np.ndarray) -> list[int]:
        """The coordinates to name, of a point that lies outside."""
        return list(range(len(point)))

    def suits(self, dim: int) -> bool:
        """Whether it is a well-formed shape for points of this length."""
        raise NotImplementedError

    def scaled(self, factors: np.ndarray) -> Self:
        """The shape that holds `factors * x` wherever this one holds x."""
        raise NotImplementedError


class Box(Shape, frozen=True, kw_only=True, tag="box"):
    """An interval, or None, for each coordinate. A single interval bounds them all."""

    intervals: tuple[Interval | None, ...]

    @property
    def corners(self) -> np.ndarray:
        """The lowest and the highest."""
        return np.transpose([each or (-np.inf, np.inf) for each in self.intervals or (None,)])

    def holds(self, x: Any, tolerance: float = 0.0) -> Any:
        """The test of each coordinate."""
        low, high = (self.corners + np.array([[-tolerance], [tolerance]])).astype(x.dtype)
        return (x >= low) & (x <= high)

    def contains(self, x: Any) -> Any:
        return self.holds(x).all(-1)

    def reach(self, x: Any) -> Any:
        return np.where(self.contains(x), 0.0, np.inf)

    def describe(self) -> str:
        return " by ".join(map(describe_interval, self.intervals))

    def suits(self, dim: int) -> bool:
        return len(self.intervals) in (0, 1, dim)

    def scaled(self, factors: np.ndarray) -> Self:
        if len(self.intervals) == 1 and np.ptp(factors) == 0:
            factors = factors[:1]
        intervals = self.intervals * len(factors) if len(self.intervals) == 1 else self.intervals
        return type(self)(intervals=tuple(map(scaled_interval, intervals, factors.tolist())))


class Ellipsoid(Shape, frozen=True, kw_only=True, tag="ellipsoid"):
    """The points x with ‖axes · (x − centre)‖ ≤ 1. With a single axis, that is a slab."""

    centre: Vector
    axes: Matrix

    @classmethod
    def of(cls, centre: np.ndarray, axes: np.ndarray) -> Self:
        return cls(centre=_vector(centre), axes=_matrix(axes))

    def reach(self, x: Any) -> Any:
        return _squared_norm(self.axes, x - np.asarray(self.centre, x.dtype))

    def describe(self) -> str:
        return "an ellipsoid" if len(self.axes) > 1 else "a slab"

    def suits(self, dim: int) -> bool:
        return {len(self.centre), *map(len, self.axes or [()])} == {dim}

    def scaled(self, factors: np.ndarray) -> Self:
        return self.of(factors * self.centre, np.divide(self.axes, factors))


class PolynomialRegion(Shape, frozen=True, kw_only=True, tag="polynomial"):
    """The points x with ‖axes · m(z)‖ ≤ 1, where m lists the monomials of z = (x − centre) / scale.

    It is an ellipsoid among the monomials, and so may be a ring, a thin shell or several islands.

    Attributes:
        circles: The coordinates that enter as their sine, with their cosines appended to z.
        degree: The monomials come in order of degree, and then as 1, a, b, aa, ab, bb do.
    """

    centre: Vector
    scale: Vector
    circles: tuple[int, ...] = ()
    degree: Annotated[int, msgspec.Meta(ge=1, le=16)]
    axes: Matrix = ()

    def with_axes(self, axes: np.ndarray) -> Self:
        return msgspec.structs.replace(self, axes=_matrix(axes))

    @property
    def monomial_count(self) -> int:
        return math.comb(len(self.centre) + len(self.circles) + self.degree, self.degree)

    def monomials(self, x: Any) -> Any:
        xp = x.__array_namespace__()
        z = (x - np.asarray(self.centre, x.dtype)) * np.reciprocal(self.scale, dtype=x.dtype)
        z = xp.moveaxis(z, -1, 0)  # Whole rows are far quicker to pick than columns.
        if self.circles:
            turns, order = z[np.array(self.circles)], np.arange(len(z))
            order[list(self.circles)] = len(z) + np.arange(len(self.circles))
            order = np.append(order, len(z) + len(self.circles) + np.arange(len(self.circles)))
            z = xp.concat([z, xp.sin(turns), xp.cos(turns)])[order]
        monomials = xp.concat([xp.ones_like(z[:1]), z])
        for left, right in _products(len(z), self.degree):
            monomials = monomials[left] * monomials[right]
        return xp.moveaxis(monomials, 0, -1)

    def reach(self, x: Any) -> Any:
        return _squared_norm(self.axes, self.monomials(x))

    def describe(self) -> str:
        return f"a region bounded by polynomials of degree {self.degree}"

    def suits(self, dim: int) -> bool:
        return (
            len(self.centre) == len(self.scale) == dim
            and all(self.scale)
            and len(set(self.circles) & set(range(dim))) == len(self.circles)
            and set(map(len, self.axes)) == {self.monomial_count}
            and self.monomial_count <= MAX_MONOMIALS
        )

    def scaled(self, factors: np.ndarray) -> Self:
        centre, scale = _vector(factors * self.centre), _vector(factors * self.scale)
        return msgspec.structs.replace(self, centre=centre, scale=scale)


@functools.cache
def _products(variables: int, degree: int) -> list[np.ndarray]:
    """The pairs of factors that make the monomials, in stages that each double the degree."""

    def up_to(degree: int) -> list[tuple[int, ...]]:
        choose = functools.partial(itertools.combinations_with_replacement, range(variables))
        return [each for size in range(degree + 1) for each in choose(size)]

    if degree == 1:
        return []
    half = -(-degree // 2)
    place = {monomial: i for i, monomial in enumerate(up_to(half))}
    factors = [(place[each[:half]], place[each[half:]]) for each in up_to(degree)]
    return [*_products(variables, half), np.transpose(factors)]


def _squared_norm(axes: Matrix, x: Any) -> Any:
    along = x @ np.asarray(axes, x.dtype).T
    return (along * along).sum(-1)


def _vector(values: np.ndarray) -> Vector:
    return tuple(values.tolist())


def _matrix(values: np.ndarray) -> Matrix:
    return tuple(map(_vector, values))


def describe_interval(interval: Interval | None) -> str:
    if interval is None:
        return "any"
    low, high = interval
    return f"only {low:.8g}" if low == high else f"{low:.6g} to {high:.6g}"


def scaled_interval(interval: Interval | None, factor: float) -> Interval | None:
    if interval is None:
        return None
    low, high = sorted(factor * end for end in interval)
    return low, high
