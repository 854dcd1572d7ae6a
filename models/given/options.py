"""Sorting the options of `create` into plain data, functions and formulas."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import jax

from sympzoo.models.cards.card import Written
from sympzoo.models.config import GIVEN, Config
from sympzoo.models.errors import SympzooError
from sympzoo.models.given.formula import as_parsed
from sympzoo.models.given.functions import Function
from sympzoo.models.given.written import WrittenTerm, as_text, places_of


def sorted_options(
    kind: type[Config],
    options: Mapping[str, Any],
    parameters: Collection[str],
    states: Sequence[str] | None,
    inputs: Sequence[str] | None,
) -> tuple[dict[str, Any], dict[str, Function]]:
    """The options as data, and the functions among them. A list is a function plus a form."""
    plain, functions = dict(options), dict[str, Any]()
    if any(_has_text(options.get(term)) for term in kind.terms):
        usual_states, usual_inputs = kind.names_in_formulas(options)
        states, inputs = tuple(states or usual_states), tuple(inputs or usual_inputs)
    meaningful = {*map(as_parsed, parameters), *places_of(states or (), inputs or ())}

    def is_form(value: Any) -> bool:
        return isinstance(value, str) and value.isidentifier() and value not in meaningful

    def is_given(name: str, value: Any) -> bool:
        return callable(value) or (name in kind.terms and _has_text(value) and not is_form(value))

    for name, value in options.items():
        parts = list(value) if isinstance(value, list | tuple) else []
        forms, others = [*filter(is_form, parts)], [each for each in parts if not is_form(each)]
        if any(map(callable, parts)) or (name in kind.terms and forms and len(parts) == 2):
            if len(parts) != 2 or not (forms and others and is_given(name, others[0])):
                raise SympzooError(
                    f"A sum for {name} is one function or formula and one learned form, such as "
                    "[known, 'network']."
                )
            plain[name], functions[name] = forms[0], others[0]
        elif is_given(name, value):
            plain[name], functions[name] = GIVEN, value

    formulas = {
        name: WrittenTerm(Written(text=as_text(each), states=states or (), inputs=inputs or ()))  # type: ignore[arg-type]
        for name, each in functions.items()
        if not callable(each)
    }
    for name, formula in formulas.items():
        formula.check(name, parameters, len(states or ()))
    return kind.implied_by(formulas, plain) if formulas else plain, functions | formulas


def _has_text(value: Any) -> bool:
    is_nested = isinstance(value, str | list | tuple)
    return is_nested and any(isinstance(each, str) for each in jax.tree.leaves(value))
