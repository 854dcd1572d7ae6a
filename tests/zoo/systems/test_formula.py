import math

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sympzoo as sz
from sympzoo.systems.formula import parse_formula

Q, P = 0.3, -0.7


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p^2/2 - cos(q)", P**2 / 2 - math.cos(Q)),
        ("-q^2 + 2^-1*p**3", -(Q**2) + P**3 / 2),
        ("q^2^3 - p - q - 1/2/p", Q**8 - P - Q - 0.5 / P),
        ("\n sqrt(q) *\te^p + pi + q^1.5", math.sqrt(Q) * math.exp(P) + math.pi + Q**1.5),
        ("+".join(["q"] * 1500), 1500 * Q),
        ("q + 9^9^9^9", math.inf),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_formula_means_what_it_does_on_paper(text, expected):
    assert parse_formula(text)(np.array([Q, P])) == pytest.approx(expected)


def test_states_are_inferred_or_named():
    assert parse_formula("p1 * q2").state_names == ("q1", "q2", "p1", "p2")
    assert parse_formula("ϕ - 2*e", ["e", "ϕ"])(np.array([1.0, 5.0])) == 3


def test_whole_powers_have_derivatives_at_zero():
    hessian = jax.hessian(parse_formula("q^2.0 + p^1"))(np.zeros(2))
    np.testing.assert_array_equal(hessian, [[2, 0], [0, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2q", "needs its"),
        ("", "Cannot read"),
        ("k*q^2", "'k'"),
        ("q + p1", "'q'"),
        ("sine(q)", "Did you mean sin"),
        ("exit(q)", "Unknown function"),
        ("open('made', 'w')", "cannot hold"),
        ("q.real", "character 1"),
        ("q + 2j", "character 5"),
        ("q if p else 1", "only real numbers"),
        ("q + True", "only real numbers"),
        ("sin(q, p)", "one argument"),
        ("1 + pi", "no state"),
        ("q * 1e999", "too large"),
        ("(" * 900 + "q" + ")" * 900, "nested"),
        ("q+" * 3000, "at most 4000"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_not_mathematics_is_refused(text, message):
    with pytest.raises(sz.SympzooError, match=message):
        parse_formula(text)


PIECES = [
    "q",
    "p",
    "q2",
    "1",
    "0",
    ".5",
    "1e3",
    "+",
    "-",
    "*",
    "/",
    "^",
    "**",
    "//",
    "(",
    ")",
    "sin(",
    "log(",
    ",",
    ".",
    "pi",
    "lambda",
    "not",
    "in",
    "for",
    "j",
    "_",
    "é",
    "²",
]


@settings(max_examples=600)
@given(
    st.text()
    | st.lists(st.sampled_from([*PIECES, " "]), max_size=9).map("".join)
    | st.tuples(st.sampled_from(PIECES), st.integers(1, 3999)).map(lambda x: x[0] * x[1] + "q")
)
def test_any_text_gives_a_number_or_a_clear_error(text):
    try:
        formula = parse_formula(text)
    except sz.SympzooError:
        return
    value = jax.eval_shape(formula, np.zeros(len(formula.state_names)))
    assert (value.shape, value.dtype) == ((), np.float64)
