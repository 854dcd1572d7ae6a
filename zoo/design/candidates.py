"""The models worth trying for a system: those that share its symmetries, from small to large."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any, Self

from msgspec.structs import replace

from sympzoo.design import degrees
from sympzoo.factory import create
from sympzoo.models.cards.parameters import Condition
from sympzoo.models.cards.record import Interval
from sympzoo.models.errors import SympzooError
from sympzoo.models.families.series import terms
from sympzoo.models.model import Model
from sympzoo.models.weights import weight_count
from sympzoo.systems import properties
from sympzoo.systems.custom import CustomSystem
from sympzoo.training.thresholds import MAX_SECOND_ORDER_WEIGHTS

_MORE_LAYERS = 1.4  # A larger factor would be quicker, and overshoot the cheapest size by more.
_MOST_LAYERS_FOR_A_STATE = 48
_MORE_TERMS = {"degree": (2, 16), "harmonics": (1, 8)}  # By how many at a time, and up to what.
_HIGHEST_SERIES = 14


@dataclasses.dataclass(frozen=True)
class Candidate:
    """An architecture at one size.

    Attributes:
        sizes: The options that grow: `layers`, `degree` and perhaps `harmonics`.
        options: The others.
    """

    truth: CustomSystem
    architecture: str
    sizes: Mapping[str, Any]
    options: Mapping[str, Any]
    series: Mapping[str, Condition]
    linear: bool = False

    @property
    def cost(self) -> int:
        """About the operations in a step whose series has been summed. It ranks sizes."""
        sizes = self.sizes
        sines = 20 * sizes.get("harmonics", 0)
        return sizes["layers"] * (2 * self.options["dim"] + sizes["degree"] + sines)

    @property
    def is_affordable(self) -> bool:
        if self.sizes["layers"] > _MOST_LAYERS_FOR_A_STATE * self.options["dim"]:
            return False
        # A series has at least this share of the terms of a full product.
        most = math.prod(each.degree for each in self.series.values())
        if most / math.factorial(len(self.series)) > MAX_SECOND_ORDER_WEIGHTS / 20:
            return False
        plain = create(self.architecture, **self.options, **self.sizes)
        return weight_count(plain) * len(terms(self.series)) <= MAX_SECOND_ORDER_WEIGHTS

    def model(self, seed: int) -> Model:
        """With new weights. Those of a smaller model would save time, but end in a costlier one."""
        model = create(self.architecture, seed=seed, **self.options, **self.sizes)
        names = self.truth.probes[0].state_names
        model = model.with_card(state_names=names, parameters=self.truth.ranges)
        return model.with_series(self.series)

    def with_more_layers(self) -> Self:
        layers = 2 * round(_MORE_LAYERS * self.sizes["layers"] / 2 + 0.2)
        return dataclasses.replace(self, sizes={**self.sizes, "layers": layers})

    def with_more_terms(self) -> Self:
        """In each layer, unless the model is linear, and in each series."""
        sizes = dict(self.sizes)
        for name in () if self.linear else sizes.keys() & _MORE_TERMS.keys():
            sizes[name] = min(sizes[name] + _MORE_TERMS[name][0], _MORE_TERMS[name][1])
        series = {
            name: replace(each, degree=min(each.degree + 1, _HIGHEST_SERIES))
            for name, each in self.series.items()
        }
        return dataclasses.replace(self, sizes=sizes, series=series)


def first_candidates(truth: CustomSystem, steps: Interval, goal: float) -> Iterator[Candidate]:
    """The smallest size of each architecture that suits the system, the most promising first."""
    system, x = truth.probes
    series, dim = degrees.weight_series(truth, steps, goal), system.dim

    def candidate(architecture: str, sizes: dict[str, int], **options: Any) -> Candidate:
        return _cut_to_fit(Candidate(truth, architecture, sizes, {"dim": dim} | options, series))

    degree = degrees.layer_degree(truth, steps[1], goal)
    if truth.angles:
        sizes = {"layers": dim, "degree": max(degree, 3)}
        sizes["harmonics"] = degrees.layer_harmonics(truth, steps[1], goal)
        yield candidate("fourier_sympnet", sizes, angles=truth.angles)
    elif properties.is_linear(system, x):
        linear = candidate("p_sympnet", {"layers": 2 * dim, "degree": 2})
        yield dataclasses.replace(linear, linear=True)
    else:
        if properties.is_isotropic(system, x):
            yield candidate("radial_sympnet", {"layers": 4, "degree": 4})
        # A step from some phase of a drive is the mirror image of one from another phase.
        options: dict[str, Any] = {
            "mirrored": not truth.takes_time and properties.is_reversible(system, x)
        }
        if (centre := properties.centre_of_symmetry(system, x)) is not None:
            options |= {"even": True, "rest": centre.tolist()}
            degree += degree % 2
        yield candidate("p_sympnet", {"layers": 2 * dim, "degree": max(degree, 4)}, **options)


def _cut_to_fit(candidate: Candidate) -> Candidate:
    """With the series lowered until the model has room for a few times the layers."""
    roomy = candidate.with_more_layers().with_more_layers().with_more_layers()
    series = dict(candidate.series)
    while series and not dataclasses.replace(roomy, series=series).is_affordable:
        name = max(series, key=lambda name: series[name].degree)
        if series[name].degree == 1:
            break
        series[name] = replace(series[name], degree=series[name].degree - 1)
    candidate = dataclasses.replace(candidate, series=series)
    if not candidate.is_affordable:
        raise SympzooError(
            f"Even the smallest model over these ranges would have more than "
            f"{MAX_SECOND_ORDER_WEIGHTS:,} weights. Give fewer of them a range."
        )
    return candidate
