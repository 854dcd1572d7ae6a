"""The named pseudo-Hamiltonian networks: one model, with different defaults."""

from sympzoo.models.config import Width
from sympzoo.models.phnn.config import Damping, Force, PHConfig, Structure
from sympzoo.models.phnn.model import PseudoHamiltonian


class HNNConfig(PHConfig, frozen=True, kw_only=True):
    width: Width = 32


class PHNNConfig(PHConfig, frozen=True, kw_only=True):
    damping: Damping = "diagonal"


class FullConfig(PHConfig, frozen=True, kw_only=True):
    structure: Structure = "network"
    damping: Damping = "network"
    force: Force = "state"
    width: Width = 8
    force_width: Width = 8


class HNN(PseudoHamiltonian):
    """A learned energy on canonical states, and nothing else."""

    Options = HNNConfig


class PHNN(PseudoHamiltonian):
    """A learned energy and diagonal damping, with a force and inputs if asked for."""

    Options = PHNNConfig


class FullPHNN(PseudoHamiltonian):
    """S(x), R(x), H(x) and F(x), each a network."""

    Options = FullConfig
