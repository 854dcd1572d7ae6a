"""Arithmetic on polynomials in many variables, each held as a dense array of coefficients."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import factorial

from sympzoo.models.canonical import canonical_matrix


def monomial_count(dim: int, degree: int) -> int:
    return math.comb(dim + degree, dim)


class Monomials:
    """The monomials up to a degree, lowest first, so a polynomial of lower degree is shorter.

    Attributes:
        exponents: Of each variable in each monomial, (monomials, dim).
        degrees: Of each monomial.
    """

    def __init__(self, dim: int, degree: int) -> None:
        self.dim, self.degree = dim, degree
        words = [
            word
            for length in range(degree + 1)
            for word in itertools.combinations_with_replacement(range(dim), length)
        ]
        place = {word: i for i, word in enumerate(words)}
        self.exponents = np.array(
            [np.bincount(word or [dim], minlength=dim)[:dim] for word in words]
        )
        self.degrees = self.exponents.sum(axis=1)
        # Each monomial but the first is an earlier one times a variable.
        self._factors = [(place[word[:-1]], word[-1]) for word in words[1:]]
        self._times_variable = np.array(
            [
                [
                    place[tuple(sorted((*word, variable)))]
                    for word in words[: self.count(degree - 1)]
                ]
                for variable in range(dim)
            ]
        )
        self._canonical = canonical_matrix(dim)
        self._product_tables: dict[int, np.ndarray] = {}

    def count(self, degree: int) -> int:
        return monomial_count(self.dim, degree)

    def degree_of(self, f: np.ndarray) -> int:
        return int(self.degrees[f.shape[-1] - 1])

    def at(self, points: np.ndarray) -> np.ndarray:
        """The value of each monomial at each point, (monomials, points)."""
        values = np.ones((len(self.degrees), len(points)))
        for i, (earlier, variable) in enumerate(self._factors, start=1):
            values[i] = values[earlier] * points[:, variable]
        return values

    def ridge(self, w: ArrayLike, slopes: ArrayLike) -> np.ndarray:
        """α(wᵀz), where α′(s) = Σ slopes[i] · sⁱ and α(0) = 0."""
        w, slopes = np.asarray(w, np.float64), np.asarray(slopes, np.float64)
        count = self.count(len(slopes))
        exponents, power = self.exponents[1:count], self.degrees[1:count] - 1
        multinomial = factorial(power) * np.prod(w**exponents / factorial(exponents), axis=1)
        return np.append(0.0, slopes[power] * multinomial)

    def gradient(self, f: np.ndarray) -> np.ndarray:
        """A polynomial for each variable."""
        count = self.count(self.degree_of(f) - 1)
        return f[self._times_variable[:, :count]] * (self.exponents[:count].T + 1)

    def bracket(self, f: np.ndarray, g: np.ndarray) -> np.ndarray:
        """The Poisson bracket ∇fᵀ J ∇g."""
        if len(f) > len(g):
            return -self.bracket(g, f)
        products = self.gradient(f).T @ self._canonical @ self.gradient(g)
        places = self._product_table(self.degree_of(f) - 1)[:, : products.shape[1]]
        return np.bincount(places.ravel(), products.ravel())

    def moved(self, f: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """z → f(z + offset), by Taylor's formula."""
        total = f.copy()
        for k in range(1, self.degree_of(f) + 1):
            f = offset @ self.gradient(f) / k
            total[: len(f)] += f
        return total

    def _product_table(self, degree: int) -> np.ndarray:
        """The place of each monomial up to this degree times each other, while within range."""
        if degree not in self._product_tables:
            rows = [np.arange(self.count(self.degree - degree))]
            for earlier, variable in self._factors[: self.count(degree) - 1]:
                rows.append(self._times_variable[variable, rows[earlier]])
            self._product_tables[degree] = np.array(rows)
        return self._product_tables[degree]
