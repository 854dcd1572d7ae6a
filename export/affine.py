"""Values as affine functions of matrices that the graph has already computed.

Linear operations only change the coefficients, so a chain of them costs one matrix product in the
end, or none. A matrix has a row for each element of a value, and a column for each state of the
batch, or a single column if all share it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import lax

MAX_CONDITION = 30.0
"""A change of basis is put off only while undoing it would lose little accuracy."""

_MAX_DENSE_DIAGONAL = 8


@dataclass(eq=False)
class Atom:
    """A computed matrix, and the form that it was computed from, if that is worth keeping."""

    matrix: Any
    source: "Form | None" = None


@dataclass(eq=False)
class Form:
    """Σ terms[atom] @ atom.matrix + offset. Coefficients have the value's shape, then one axis."""

    terms: dict[Atom, np.ndarray]
    offset: np.ndarray

    def __post_init__(self) -> None:
        self.offset = np.asarray(self.offset, np.float64)
        self.terms = {atom: c for atom, c in self.terms.items() if c.any()}

    @classmethod
    def of(cls, matrix: Any, source: "Form | None" = None) -> "Form":
        return cls({Atom(matrix, source): np.eye(len(matrix))}, np.zeros(len(matrix)))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.offset.shape

    def map(self, linear: Callable[[np.ndarray], np.ndarray]) -> "Form":
        """Apply a linear function that leaves the last axis alone."""
        terms = {atom: linear(c) for atom, c in self.terms.items()}
        return Form(terms, linear(self.offset[..., None])[..., 0])

    def reshape(self, *shape: int) -> "Form":
        return self.map(lambda c: c.reshape(*shape, c.shape[-1]))

    def broadcast(self, shape: tuple[int, ...]) -> "Form":
        return self.map(lambda c: np.broadcast_to(c, (*shape, c.shape[-1])))

    def __mul__(self, factor: Any) -> "Form":
        return self.map(lambda c: c * np.asarray(factor)[..., None])

    def __add__(self, other: "Form") -> "Form":
        offset = self.offset + other.offset
        terms = self.broadcast(offset.shape).terms
        for atom, c in other.broadcast(offset.shape).terms.items():
            terms[atom] = terms.get(atom, 0) + c
        return Form(terms, offset)


def concatenate(forms: Sequence[Form]) -> Form:
    """All their elements in one vector."""
    flat = [form.reshape(-1) for form in forms]
    widths = {atom: c.shape[-1] for form in flat for atom, c in form.terms.items()}
    terms = {
        atom: np.vstack([f.terms.get(atom, np.zeros((f.offset.size, width))) for f in flat])
        for atom, width in widths.items()
    }
    return Form(terms, np.concatenate([form.offset for form in flat]))


class Emitter:
    """Traces the operations that compute forms. Each form is computed once."""

    def __init__(self, dtype: np.dtype, computed: dict[Any, Any] | None = None) -> None:
        self.dtype = dtype
        self.computed = dict(computed or {})

    def matrix(self, form: Form) -> Any:
        """The form's value, with a row for each element."""
        form = _merged(form.reshape(-1))
        key = (form.offset.tobytes(), *((atom, c.tobytes()) for atom, c in form.terms.items()))
        if key not in self.computed:
            self.computed[key] = self._sum(form)
        return self.computed[key]

    def shared(self, form: Form) -> Form:
        """The same value, in a form that is cheap to use several times."""
        flat = _merged(form.reshape(-1))
        if len(flat.terms) <= 1 and all((c != 0).sum(1).max() == 1 for c in flat.terms.values()):
            return flat.reshape(*form.shape)
        for atom, basis in flat.terms.items():
            if _well_conditioned(basis):
                # A y + B q = A (y + A⁻¹B q): adding to y is free, and A joins the next product.
                rest = {a: np.linalg.solve(basis, c) for a, c in flat.terms.items() if a != atom}
                inner = Form({atom: np.eye(len(basis)), **rest}, np.zeros(len(basis)))
                updated = Atom(self.matrix(inner)) if rest else atom
                return Form({updated: basis}, flat.offset).reshape(*form.shape)
        return Form.of(self.matrix(flat), flat).reshape(*form.shape)

    def product(self, a: Form, b: Form) -> Form:
        """The elementwise product, with constant factors left for later."""
        shape = np.broadcast_shapes(a.shape, b.shape)
        (a_scale, a), (b_scale, b) = (_factored(f.broadcast(shape).reshape(-1)) for f in (a, b))
        if not a.offset.any() and a.terms.keys() <= b.terms.keys():
            a, b = b, a
        rest = Form({}, np.zeros(()))
        if not b.offset.any() and b.terms.keys() <= a.terms.keys():
            # (a + c) b = a b + c b, and c b will merge with other terms. Horner's rule and the
            # derivative of tanh both have this shape.
            a, rest = Form(a.terms, np.zeros(a.shape)), b * a.offset
        if a.terms and b.terms:
            result = Form.of(lax.mul(self.matrix(a), self.matrix(b)))
        else:
            result = a * b.offset if a.terms else b * a.offset
        return ((rest + result) * (a_scale * b_scale)).reshape(*shape)

    def _sum(self, form: Form) -> Any:
        # Sums start from what needs no product, so that each product fuses with its sum.
        identity = np.eye(form.offset.size)
        plain = [atom for atom, c in form.terms.items() if np.array_equal(c, identity)]
        parts = [atom.matrix for atom in plain]
        if form.offset.any() or not form.terms:
            parts.append(form.offset[:, None].astype(self.dtype))
        parts += [self._times(c, a.matrix) for a, c in form.terms.items() if a not in plain]
        total = parts[0]
        for part in parts[1:]:
            total = lax.add(part, total)
        return total

    def _times(self, c: np.ndarray, matrix: Any) -> Any:
        if len(c) > _MAX_DENSE_DIAGONAL and np.array_equal(c, np.diag(np.diag(c))):
            return lax.mul(np.diag(c)[:, None].astype(self.dtype), matrix)
        return lax.dot(c.astype(self.dtype), matrix)


def _merged(form: Form) -> Form:
    """A vector's form with each atom replaced by its source, where that leaves fewer terms."""
    for atom in reversed(list(form.terms)):
        if atom in form.terms and atom.source and atom.source.terms.keys() <= form.terms.keys():
            others = Form({a: c for a, c in form.terms.items() if a != atom}, form.offset)
            form = others + atom.source.map(form.terms[atom].__matmul__)
    return form


def _well_conditioned(basis: np.ndarray) -> bool:
    if basis.shape[0] != basis.shape[1] or not abs(np.linalg.slogdet(basis)[0]):
        return False
    # This measure of condition does not depend on the units of rows or columns.
    growth = np.abs(np.linalg.inv(basis)) @ np.abs(basis)
    return bool(np.isfinite(growth).all() and abs(np.linalg.eigvals(growth)).max() < MAX_CONDITION)


def _factored(form: Form) -> tuple[np.ndarray, Form]:
    """A factor for each row, and what remains: a single row, if all are multiples of one."""
    table = np.column_stack([*form.terms.values(), form.offset])
    rows = np.arange(len(table))
    newest = next(reversed(form.terms.values()), table)
    leading = newest[rows, np.abs(newest).argmax(1)]
    largest = table[rows, np.abs(table).argmax(1)]
    scale = np.where(np.abs(leading) > 1e-12 * np.abs(largest), leading, largest)
    divisor = np.where(scale == 0, 1.0, scale)[:, None]
    unit, table = form.map(lambda c: c / divisor), table / divisor
    first = np.abs(scale).argmax()
    if np.allclose(table[scale != 0], table[first], rtol=2e-15, atol=0):
        return scale, unit.map(lambda c: c[first, None])
    return scale, unit
