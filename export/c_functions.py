"""The numbers in the source's own sine and tanh, which `row_functions.jinja` explains."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from sympzoo.export.c_statements import literal

_PI = Fraction("3.14159265358979323846264338327950288419716939937510")


def function_constants(dtype: str) -> dict[str, Any]:
    """Literals in this dtype, and polynomials in `s`."""
    real, digits = np.dtype(dtype).type, np.finfo(dtype).nmant + 1

    def number(value: float | Fraction) -> str:
        return literal(real(float(value)))

    def polynomial(*coefficients: float) -> str:
        first, *rest = coefficients
        return f"{number(first)} + s * ({polynomial(*rest)})" if rest else number(first)

    # A count of half turns below `reach` times the head of π is exact.
    reach, head_scale = 2 ** (digits // 3), 2 ** (digits - digits // 3 - 2)
    pi_head = Fraction(round(_PI * head_scale), head_scale)
    terms = 10 if dtype == "float64" else 6
    sine = [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, terms + 1)]
    return {
        "number": number,
        "f": "f" if dtype == "float32" else "",
        "reach": reach,
        "inverse_pi": number(1 / _PI),
        "pi_head": number(pi_head),
        "pi_tail": number(_PI - pi_head),
        "sine_series": polynomial(*sine),
        "tanh_above": polynomial(*np.array([135135, 17325, 378, 1]) / 135135),
        "tanh_below": polynomial(*np.array([135135, 62370, 3150, 28]) / 135135),
    }
