"""The options of a pseudo-Hamiltonian network: which form each term takes."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import msgspec
import numpy as np

from sympzoo.models.cards.card import default_state_names
from sympzoo.models.config import GIVEN, Width
from sympzoo.models.errors import SympzooError
from sympzoo.models.flow import FlowConfig
from sympzoo.models.integrators.steps import StepName

Matrix = tuple[tuple[float, ...], ...]
Indices = tuple[int, ...]
EnergyForm = (
    Literal["network", "linear", "quadratic", "polynomial", "separable", "local", "convex", "given"]
    | None
)
Structure = Literal["canonical", "constant", "network", "given"] | Matrix
Damping = Literal["diagonal", "constant", "network", "given"] | float | Matrix | None
Force = Literal["time", "periodic", "state", "local", "both", "input", "given"] | None


class PHConfig(FlowConfig, frozen=True, kw_only=True):
    """Options of ẋ = (S − R)∇H + F + Gu. A term may also be a function or a formula.

    Attributes:
        energy: H, or with a `mass` the potential. A function H(x) is the whole energy, None is
            no potential, and "linear" that of a constant force.
        degree: Of a polynomial energy.
        structure: S: a form, a skew matrix or a function S(x).
        damping: R: a form, a number for each of `damping_on`, a matrix or a function R(x).
        damping_on: The states that R acts on. The default is the momenta if S is canonical, and
            otherwise all.
        friction: Coulomb friction, which opposes ∇H with a force of fixed size. That size is
            learned if this is "coulomb"; or it is a number, or a function of the state.
        friction_on: The states that friction acts on, with the same default.
        force: F: a form or a function F(x, t). A "local" force on a state reads that state alone.
        force_on: The states that F acts on, with the same default.
        harmonics: Of a periodic force.
        input_matrix: G, of shape (dim, inputs), a function G(x), or "network" to learn one. The
            default is to learn a constant.
        input_on: The states that the inputs act on. By default a learned G acts on all.
        mass: Makes the state (q, velocities): a form, a matrix or a function M(q). S, R, F and G
            then act on (q, M · velocities).
        momenta: With a `mass`, keep the state (q, p), so that H = ½pᵀM⁻¹p + V(q).
        angles: The states in which every learned term has the period 2π.
        rest: A state where ∇H = 0.
    """

    terms: ClassVar[tuple[str, ...]] = (
        *FlowConfig.terms,
        *("energy", "structure", "damping", "friction", "force", "input_matrix", "mass"),
    )

    energy: EnergyForm = "network"
    degree: Annotated[int, msgspec.Meta(ge=2, le=12)] = 4
    structure: Structure = "canonical"
    damping: Damping = None
    damping_on: Indices | None = None
    friction: Literal["coulomb", "given"] | float | None = None
    friction_on: Indices | None = None
    force: Force = None
    force_on: Indices | None = None
    force_width: Width = 32
    harmonics: Annotated[int, msgspec.Meta(ge=1, le=64)] = 4
    input_matrix: Literal["network", "given"] | Matrix | None = None
    input_on: Indices | None = None
    mass: Literal["constant", "network", "given"] | Matrix | None = None
    momenta: bool = False
    angles: Indices = ()
    rest: tuple[float, ...] | None = None
    integrator: Literal[StepName, "discrete_gradient", "splitting"] = "gauss4"  # type: ignore[assignment]

    def __post_init__(self) -> None:
        self._check_states()
        self._check_matrices()
        self._check_combinations()

    @classmethod
    def names_in_formulas(cls, options: Mapping[str, Any]) -> tuple[tuple[str, ...], ...]:
        states, inputs = super().names_in_formulas(options)
        structure = options.get("structure", _default_of(cls, "structure"))
        canonical = isinstance(structure, str) and structure == "canonical"
        velocities = options.get("mass") is not None and not options.get("momenta")
        return usual_names(len(states), canonical=canonical, velocities=velocities), inputs

    @classmethod
    def implied_by(cls, formulas: Mapping[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        options, dim = super().implied_by(formulas, options), options["dim"]
        is_potential = "energy" in formulas and not formulas["energy"].reads("x", dim // 2)
        if is_potential and options["energy"] == GIVEN and options.get("mass") is not None:
            options = options | {"energy": None}
        if "force" in formulas and formulas["force"].reads("u"):  # It says how the inputs act.
            options = {"input_matrix": np.zeros((dim, options.get("inputs", 0)))} | options
        return options

    @property
    def canonical(self) -> bool:
        return self.structure == "canonical"

    @property
    def velocities(self) -> bool:
        return self.mass is not None and not self.momenta

    @property
    def damped(self) -> Indices:
        return self.damping_on or self._acted_on

    @property
    def forced(self) -> Indices:
        return self.force_on or self._acted_on

    @property
    def rubbed(self) -> Indices:
        return self.friction_on or self._acted_on

    @property
    def driven(self) -> Indices:
        """The states that a G with fewer rows than `dim` acts on."""
        return self.input_on or (
            self._acted_on if self.input_matrix == GIVEN else tuple(range(self.dim))
        )

    @property
    def _acted_on(self) -> Indices:
        return tuple(range(self.dim // 2 if self.canonical else 0, self.dim))

    def _check_states(self) -> None:
        for name in ("damping_on", "friction_on", "force_on", "input_on", "angles"):
            chosen = getattr(self, name) or ()
            _require(
                len(set(chosen) & set(range(self.dim))) == len(chosen),
                f"{name} needs different states from 0 to {self.dim - 1}, got {list(chosen)}",
            )
        chosen = self.damping_on, self.friction_on, self.force_on, self.input_on
        _require(() not in chosen, "a term needs a state to act on")
        _require(
            self.rest is None or (len(self.rest) == self.dim and np.isfinite(self.rest).all()),
            f"rest needs {self.dim} finite numbers, got {self.rest}",
        )

    def _check_matrices(self) -> None:
        square, half = (self.dim, self.dim), (self.dim // 2, self.dim // 2)
        shapes = {"structure": square, "damping": square, "mass": half}
        for name, (rows, columns) in (shapes | {"input_matrix": (self.dim, self.inputs)}).items():
            if isinstance(matrix := getattr(self, name), tuple):
                _require(
                    [len(row) for row in matrix] == [columns] * rows and np.isfinite(matrix).all(),
                    f"{name} needs {rows} rows of {columns} finite numbers",
                )
                check_matrix(name, np.array(matrix))
        for name in ("damping", "friction"):
            if isinstance(size := getattr(self, name), float):
                _require(0 <= size < np.inf, f"{name} cannot be {size}")

    def _check_combinations(self) -> None:
        _require(
            self.dim % 2 == 0 or not (self.canonical or self.energy == "separable"),
            f"a state (q, p) has an even length, got {self.dim}. Give a structure, or learn one "
            "with structure='constant' or with phnn_full",
        )
        _require(
            self.energy not in (None, "linear") or self.mass is not None,
            "with no potential, or a linear one, the model needs a mass, such as 'constant'",
        )
        _require(
            self.inputs or (self.input_on is None and not isinstance(self.input_matrix, str)),
            "input_matrix and input_on need inputs",
        )
        _require(
            self.input_on is None or not isinstance(self.input_matrix, tuple),
            "an input_matrix of numbers has a row for every state, so it takes no input_on",
        )
        _require(self.canonical or self.mass is None, "a mass needs the canonical structure")
        _require(
            self.mass is None or all(angle < self.dim // 2 for angle in self.angles),
            "a velocity cannot be an angle",
        )
        _require(
            self.mass is None or not any((self.rest or ())[self.dim // 2 :]),
            "the velocities at rest are zero",
        )
        _require(
            not (self.momenta and self.energy == "given"), "a given energy of momenta needs no mass"
        )
        _require(self.energy != "convex" or not self.angles, "no periodic energy is convex")
        _require(self.energy != "local" or not self.angles, "a local energy takes no angles")
        _require(
            self.force != "local" or not set(self.forced) & set(self.angles),
            "a local force cannot act on an angle",
        )
        _require(
            self.integrator != "splitting" or (self.canonical and self.separable),
            "splitting needs the canonical structure, and energy='separable' or a constant mass",
        )

    @property
    def separable(self) -> bool:
        """Whether H = T(p) + V(q) for all weights."""
        if self.mass is None:
            return self.energy in ("separable", "local")
        return self.mass not in ("network", "given") and self.energy != "given"


def usual_names(dim: int, *, canonical: bool, velocities: bool) -> tuple[str, ...]:
    names = default_state_names(dim, canonical=canonical)
    return tuple(name.replace("p", "v") for name in names) if velocities else names


def _default_of(kind: type[PHConfig], option: str) -> Any:
    return next(field.default for field in msgspec.structs.fields(kind) if field.name == option)


def check_matrix(name: str, values: np.ndarray) -> None:
    """Refuse a user's S, R or M, or a stack of them, that would break the model's guarantees."""
    slack = 100 * np.finfo(values.dtype).eps * np.abs(values).max(initial=0.0)
    if name == "structure":
        _require(np.abs(values + values.mT).max() <= slack, "structure must be skew: S = −Sᵀ")
    elif name == "friction":
        _require(values.min() >= 0, f"friction cannot be {values.min():.3g}")
    elif name in ("damping", "mass"):
        _require(np.abs(values - values.mT).max() <= slack, f"{name} must be symmetric")
        lowest = np.linalg.eigvalsh(values).min()
        _require(
            lowest > 0 if name == "mass" else lowest >= -slack,
            f"{name} cannot have the eigenvalue {lowest:.3g}",
        )


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise SympzooError(f"{fault}.")
