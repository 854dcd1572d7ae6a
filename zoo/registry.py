"""Every architecture and system, by name. Entries are import strings, so listing needs no JAX."""

import pkgutil
import re
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any, NamedTuple

from sympzoo.models.errors import SympzooError, unknown


class Entry(NamedTuple):
    """A class or a function, or its import string, and a line that describes it."""

    target: str | Callable[..., Any]
    summary: str


class Registry:
    """Names of one kind. Installed packages add theirs as entry points `sympzoo.<kind>s`."""

    def __init__(self, kind: str, package: str, entries: dict[str, tuple[str, str]]) -> None:
        self.kind = kind
        self.entries = {
            name: Entry(f"{package}.{target}", summary)
            for name, (target, summary) in entries.items()
        }
        for point in entry_points(group=f"sympzoo.{kind}s"):
            self.entries.setdefault(point.name, Entry(point.value, f"from {point.module}"))

    def add(self, name: str, target: str | Callable[..., Any], summary: str) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise SympzooError(f"A name is lower-case letters, digits and _, got {name!r}.")
        if name in self.entries:
            raise SympzooError(f"The {self.kind} {name!r} is already registered.")
        self.entries[name] = Entry(target, summary)

    def resolve(self, name: str) -> Any:
        if name not in self.entries:
            raise unknown(self.kind, name, self.entries)
        target = self.entries[name].target
        return pkgutil.resolve_name(target) if isinstance(target, str) else target

    def name_of(self, target: Any) -> str | None:
        """Under which a class or a function is registered, if it is."""
        written = f"{target.__module__}:{target.__qualname__}"
        return next((k for k, e in self.entries.items() if e.target in (target, written)), None)


ARCHITECTURES = Registry(
    "architecture",
    "sympzoo.models",
    {
        "p_sympnet": ("sympnets.polynomial:PSympNet", "polynomial ridges; usually the best"),
        "r_sympnet": ("sympnets.ridge:RSympNet", "networks of one direction"),
        "gr_sympnet": ("sympnets.generalized_ridge:GRSympNet", "networks of n directions"),
        "g_sympnet": ("sympnets.gradient:GSympNet", "networks of p and of q in turn"),
        "la_sympnet": ("sympnets.linear_activation:LASympNet", "linear shears and activations"),
        "h_sympnet": ("sympnets.henon:HSympNet", "Hénon maps"),
        "splitting_sympnet": ("sympnets.splitting:SplittingSympNet", "a splitting of T(p) + V(q)"),
        "fourier_sympnet": ("sympnets.fourier:FourierSympNet", "exactly periodic in its angles"),
        "radial_sympnet": ("sympnets.radial:RadialSympNet", "a central force; keeps q × p"),
        "chain_sympnet": ("sympnets.chain:ChainSympNet", "a chain of equal sites, of any length"),
        "volnet": ("sympnets.volume:VolNet", "volume-preserving, for any number of states"),
        "hnn": ("phnn.presets:HNN", "a learned energy on canonical states"),
        "phnn": ("phnn.presets:PHNN", "energy, damping, force and inputs, learned apart"),
        "phnn_full": ("phnn.presets:FullPHNN", "a PHNN whose every term is a network"),
        "neural_ode": ("phnn.neural_ode:NeuralODE", "an unstructured baseline"),
        "pde_phnn": ("pde.phnn:PdePHNN", "a PHNN on a periodic grid"),
        "pde_baseline": ("pde.baseline:PdeBaseline", "an unstructured convolutional baseline"),
    },
)

SYSTEMS = Registry(
    "system",
    "sympzoo.systems",
    {
        "skew_oscillator": ("linear:skew_oscillator", "a linear, non-separable oscillator"),
        "double_mass_spring": ("linear:double_mass_spring", "two masses between three springs"),
        "dense_linear": ("linear:dense_linear", "a random quadratic energy of 20 states"),
        "wave": ("linear:wave", "a string of 50 masses"),
        "wave_paper": ("linear:wave_paper", "the same with the paper's unstable sign"),
        "pendulum": ("mechanical:pendulum", "the plane pendulum"),
        "driven_pendulum": ("mechanical:driven_pendulum", "with a periodic torque"),
        "double_pendulum": ("mechanical:double_pendulum", "one pendulum hung from another"),
        "henon_heiles": ("mechanical:henon_heiles", "a star in a galaxy; chaotic"),
        "henon_heiles_paper": ("mechanical:henon_heiles_paper", "the paper's variant of it"),
        "fpu": ("mechanical:fpu", "a Fermi–Pasta–Ulam chain of four masses"),
        "standard_map": ("maps:standard_map", "Chirikov's map of a kicked rotor"),
        "field_lines": ("maps:field_lines", "the Poincaré map of a perturbed tokamak"),
        "fpu_ring": ("chains:fpu_ring", "a ring of such masses, of any length"),
        "kepler": ("kepler:kepler", "a planet about a star, in Cartesian coordinates"),
        "abc_flow": ("abc_flow:abc_flow", "a steady incompressible flow in three dimensions"),
        "damped_oscillator": ("oscillators:damped_oscillator", "with damping and an input"),
        "forced_oscillator": ("oscillators:forced_oscillator", "with damping and a force of time"),
        "tanks": ("tanks:tanks", "a network of tanks, pipes and leaks"),
        "kdv": ("pdes:kdv", "the Korteweg–de Vries equation"),
        "kdv_burgers": ("pdes:kdv_burgers", "KdV with viscosity and a force"),
        "bbm": ("pdes:bbm", "the Benjamin–Bona–Mahony equation"),
        "cahn_hilliard": ("pdes:cahn_hilliard", "phase separation that conserves mass"),
        "allen_cahn": ("pdes:allen_cahn", "phase separation that does not"),
        "heat": ("pdes:heat", "the heat equation"),
        "perona_malik": ("pdes:perona_malik", "diffusion that keeps edges"),
    },
)


def list_architectures() -> list[str]:
    """The names that `create` takes."""
    return list(ARCHITECTURES.entries)


def list_systems() -> list[str]:
    """The names that `system` takes."""
    return list(SYSTEMS.entries)


def register_architecture(name: str, model_class: str | type, summary: str = "") -> None:
    """Make a subclass of `Model`, or its import string, known to `create` and `load`."""
    ARCHITECTURES.add(name, model_class, summary)


def register_system(name: str, make_system: str | Callable[..., Any], summary: str = "") -> None:
    """Make a function that returns a `System`, or its import string, known to `system`."""
    SYSTEMS.add(name, make_system, summary)
