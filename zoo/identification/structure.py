"""One choice of a model's structure, as the calls that would fit it."""

import dataclasses
from typing import Any, Self

from sympzoo.data.dataset import Dataset
from sympzoo.factory import create
from sympzoo.models.model import Model

_OF_FIT = ("window", "validation", "penalty")


@dataclasses.dataclass(frozen=True)
class Structure:
    """An architecture with its options for `create`, and how it is fitted.

    Attributes:
        past_inputs: For `Dataset.with_past_inputs`.
        of_fit: Options of `fit`.
    """

    architecture: str
    dim: int
    options: dict[str, Any]
    past_inputs: int = 0
    of_fit: dict[str, Any] = dataclasses.field(default_factory=dict)

    def having(self, **changes: Any) -> Self:
        """With other values for any of its fields, or for options of `create` or of `fit`."""
        fields = {name: changes.pop(name) for name in ("dim", "past_inputs") if name in changes}
        of_fit = self.of_fit | {name: changes.pop(name) for name in _OF_FIT if name in changes}
        return dataclasses.replace(self, options=self.options | changes, of_fit=of_fit, **fields)

    def without(self, name: str) -> Self:
        """With the default for this option of `create`."""
        options = {key: value for key, value in self.options.items() if key != name}
        return dataclasses.replace(self, options=options)

    def prepared(self, data: Dataset) -> Dataset:
        return data.with_past_inputs(self.past_inputs) if self.past_inputs else data

    def options_for(self, data: Dataset) -> dict[str, Any]:
        """All the options of `create`, with those that the data implies."""
        implied: dict[str, Any] = {
            "inputs": 0 if data.u is None else data.u.shape[1] * (1 + self.past_inputs),
            "outputs": 0 if data.y is None else data.y.shape[1],
            "parameters": {name: float(values[0]) for name, values in data.parameters.items()},
        }
        if not data.dim:
            taken, letter = {*(data.input_names or ()), *(data.output_names or ())}, "x"
            while taken & set(names := [f"{letter}{i + 1}" for i in range(self.dim)]):
                letter += "_"
            implied["state_names"] = names
        return {name: value for name, value in implied.items() if value} | self.options

    def model_for(self, data: Dataset, seed: int) -> Model:
        return create(self.architecture, self.dim, seed=seed, **self.options_for(data))

    def calls(self, data: Dataset, seed: int, fit_seed: int) -> str:
        """Python that fits it to `data`."""
        options = _keywords(self.options_for(data), seed)
        prepared = f"data.with_past_inputs({self.past_inputs})" if self.past_inputs else "data"
        of_fit = _keywords(self.of_fit, fit_seed)
        return (
            f"model = sz.create({self.architecture!r}, {self.dim}{options})\n"
            f"result = sz.fit(model, {prepared}{of_fit})"
        )


def _keywords(options: dict[str, Any], seed: int) -> str:
    given = options | {"seed": seed} if seed else options
    return "".join(f", {name}={value!r}" for name, value in given.items())
