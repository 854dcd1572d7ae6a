"""Replace element-by-element tracking in pyAT by a fitted one-turn map, and compare the two.

    pip install "sympzoo[accelerator]"
    python examples/one_turn_map.py [LATTICE] [--width METRES] [--height METRES] [--output FOLDER]

LATTICE is any file that pyAT reads. Without one, a small ring with strong sextupoles is used.
"""

import argparse
from pathlib import Path

import at
import jax
import matplotlib.pyplot as plt
import numpy as np

import sympzoo as sz

jax.config.update("jax_enable_x64", True)


class Ring:
    """A lattice in four dimensions, and the matched ellipsoid in which its map is wanted."""

    def __init__(self, lattice, width, height):
        self.lattice = lattice.disable_6d(copy=True).develop()
        optics = self.lattice.get_optics()[0]
        self.orbit, self.dispersion = optics.closed_orbit[:4], optics.dispersion
        # From the unit ball, in which each plane turns in a circle, to x, px, y, py.
        self.axes = optics.A * np.repeat([width, height] / np.sqrt(optics.beta), 2)

    def states(self, normal, delta=0.0):
        return self.orbit + np.multiply.outer(delta, self.dispersion) + normal @ self.axes.T

    def normal(self, states, delta=0.0):
        return (states - self.states(np.zeros(4), delta)) @ np.linalg.inv(self.axes).T

    def track(self, states, turns, delta=0.0):
        """The path (turns + 1, particles, 4), which is NaN once a particle is lost."""
        particles = np.zeros((6, len(states)), order="F")
        particles[:4], particles[4] = states.T, delta
        return np.concatenate([[states], self.lattice.track(particles, turns)[0][:4, :, 0].T])

    def sample(self, count, most_delta=0.0, seed=0):
        """One turn from uniform states of the ellipsoid, less those that are lost on the way."""
        rng = np.random.default_rng(seed)
        normal = rng.normal(size=(count, 6))
        normal = normal[:, :4] / np.linalg.norm(normal, axis=1, keepdims=True)
        delta = rng.uniform(-most_delta, most_delta, count)
        x, x_next = self.track(self.states(normal, delta), 1, delta)
        kept = np.isfinite(x_next).all(axis=1)
        parameters = {"delta": delta[kept]} if most_delta else None
        names = ["x", "px", "y", "py"]
        return sz.Dataset.from_pairs(
            x[kept], x_next[kept], dt=1.0, parameters=parameters, state_names=names
        )


def tunes(normal):
    """Of each particle in both planes: the mean phase advance, under a smooth window."""
    s = (np.arange(len(normal) - 1) + 0.5) / (len(normal) - 1)
    window = np.exp(-1 / (s * (1 - s)))
    phasors = normal[..., 0::2] - 1j * normal[..., 1::2]
    phasors = phasors - np.average(phasors[1:], axis=0, weights=window)
    advances = np.angle(phasors[1:] * phasors[:-1].conj()) / (2 * np.pi) % 1
    return np.average(advances, axis=0, weights=window)


def relative_error(model, data):
    """The RMS error of one turn, with each state's as a share of its deviation."""
    x, x_next, _, drive, _ = data.pairs()
    errors = model.with_limits(None)(x, parameters=drive.parameters) - x_next
    return float(np.sqrt(np.mean(np.square(errors / x_next.std(axis=0)))))


def small_ring():
    half_cell = [at.Drift("d", 0.3), at.Dipole("b", 1.5, np.pi / 6), at.Drift("d", 0.3)]
    cell = [at.Quadrupole("qf", 0.3, 2.12), *half_cell, at.Quadrupole("qd", 0.3, -1.78), *half_cell]
    sextupole = at.Sextupole("s", 0.1, 80.0)
    return at.Lattice([sextupole, *cell * 6], energy=1e9, periodicity=1)


def compare(ring, model, turns, most_delta):
    """The tunes, the dynamic aperture and the frequency map, from pyAT and from the model."""

    def fitted(states, turns, delta):
        return sz.track(model, states, steps=turns, every=1, parameters={"delta": delta}).path

    radii, angles = np.linspace(0.04, 1, 25), np.linspace(0.05, np.pi - 0.05, 21)
    fan = np.outer(radii, np.exp(1j * angles)).ravel()
    starts = ring.states(np.column_stack([fan.real, 0 * fan.real, fan.imag, 0 * fan.real]))
    deltas = np.linspace(-most_delta, most_delta, 11)
    off_momentum = ring.states(np.array([0.2, 0, 0.2, 0]), deltas)

    figure, axes = plt.subplots(2, 2, figsize=(10, 8), layout="constrained")
    (chromatic, aperture), maps = axes
    sides = ("pyAT", ring.track, "-"), ("fitted map", fitted, "o")
    for (name, track, style), ax in zip(sides, maps, strict=True):
        lines = tunes(ring.normal(track(off_momentum, turns, deltas), deltas))
        chromatic.plot(100 * deltas, lines, style, label=[f"{name}, {plane}" for plane in "xy"])

        normal = ring.normal(track(starts, turns, np.zeros(len(starts))))
        # The map knows only the ellipsoid, so on both sides a particle that leaves it is lost.
        stays = (np.linalg.norm(normal, axis=-1) <= 1).all(axis=0)
        reach = np.cumprod(stays.reshape(len(radii), -1), axis=0).sum(axis=0)
        edge = 1e3 * starts[np.maximum(reach - 1, 0) * len(angles) + np.arange(len(angles))]
        aperture.plot(edge[:, 0], edge[:, 2], style, label=name)

        # A plane has no clear phase if the other drives it through its centre.
        amplitudes = np.hypot(normal[..., 0::2], normal[..., 1::2])
        clear = stays & (amplitudes.min(axis=0) > amplitudes.max(axis=0) / 3).all(axis=1)
        early, late = (tunes(half[:, clear]) for half in np.array_split(normal, 2))
        diffusion = np.log10(np.linalg.norm(late - early, axis=1) + 1e-16)
        points = ax.scatter(*early.T, c=diffusion, s=10, vmin=-10, vmax=-2)
        ax.set(title=f"Frequency map, {name}", xlabel="x tune", ylabel="y tune")
    maps[1].set(xlim=maps[0].get_xlim(), ylim=maps[0].get_ylim())
    figure.colorbar(points, ax=maps, label="log₁₀ of the change in tune")
    chromatic.set(title="Tunes", xlabel="momentum offset (%)")
    aperture.set(title=f"Dynamic aperture, {turns} turns", xlabel="x (mm)", ylabel="y (mm)")
    chromatic.legend()
    aperture.legend()
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("lattice", nargs="?")
    parser.add_argument("--width", type=float, default=0.015, help="the largest |x|, in metres")
    parser.add_argument("--height", type=float, default=0.012, help="the largest |y|, in metres")
    parser.add_argument("--delta", type=float, default=0.005, help="the largest momentum offset")
    parser.add_argument("--pairs", type=int, default=4000)
    parser.add_argument("--iterations", type=int)
    parser.add_argument("--turns", type=int, default=512)
    parser.add_argument("--output", type=Path, default=Path("one_turn_map"), help="a new folder")
    options = parser.parse_args()
    if options.output.exists():
        parser.error(f"{options.output} exists. Name another folder with --output.")

    lattice = at.load_lattice(options.lattice) if options.lattice else small_ring()
    ring = Ring(lattice, options.width, options.height)
    blank = sz.create("p_sympnet", 4, interleaved=True, parameters={"delta": 0.0})
    data = ring.sample(options.pairs, options.delta)
    model = sz.fit(blank, data, iterations=options.iterations).model
    error = relative_error(model, ring.sample(1000, options.delta, seed=1))
    print(f"{model.config.layers} layers; relative RMS error on fresh states {error:.1e}")

    options.output.mkdir(parents=True)
    sz.save(model, options.output / "model")
    print(sz.export.to_c(model, options.output / "turn.c", parameters=["delta"]))
    compare(ring, model, options.turns, options.delta).savefig(options.output / "comparison.png")
    print(f"The model, its C and the picture are in {options.output}.")


if __name__ == "__main__":
    main()
