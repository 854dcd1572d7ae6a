"""The choices that no data makes: what is damping, what is force, and what is energy.

Each changes the terms and leaves the vector field exactly as it was.
"""

import jax
import numpy as np
from scipy.linalg import null_space, pinv, solve_continuous_lyapunov

from sympzoo.models.pair import Pair
from sympzoo.models.phnn.terms import Terms
from sympzoo.models.weights import assign, on_host


def hand_damping_over(model: Terms, pairs: Pair) -> None:
    """Move into a constant R all of a learned force of the state that R can explain."""
    config = model.config
    shared = [state for state in config.damped if state in config.forced]
    whole = config.damping == "constant" and len(shared) == len(config.damped)
    if model.handover is None or not (whole or (config.damping == "diagonal" and shared)):
        return
    gradient, force, _, damping = jax.device_get(_terms_at(model, pairs))
    gradient, force = ((each - each.mean(0))[:, shared] for each in (gradient, force))
    spread, pull = gradient.T @ gradient + 1e-12 * np.eye(len(shared)), force.T @ gradient
    wanted = damping[0].copy()
    if whole:
        wanted[np.ix_(shared, shared)] -= solve_continuous_lyapunov(spread, pull + pull.T)
    else:
        wanted[shared, shared] -= pull.diagonal() / spread.diagonal()
    gained = model.learned_damping.set(wanted, least=1e-14) - damping[0]
    assign(model.handover, on_host(model.handover) + gained[list(config.forced)])


def centre_force(model: Terms, pairs: Pair) -> None:
    """Tilt H so that a learned force has a mean of zero, as far as a tilt can stand in for it."""
    config, energy = model.config, model.learned_energy
    varies = any(form in ("network", "given") for form in (config.structure, config.damping))
    varies |= config.friction is not None  # A tilt would move the speed at which it turns round.
    if model.learned_force is None or energy is None or not energy.tilted or varies:
        return
    _, force, structure, damping = jax.device_get(_terms_at(model, pairs))
    forced, tilted = list(config.forced), list(energy.tilted)
    push = (structure[0] - damping[0])[:, tilted]
    # Only tilts that push on forced states alone can be made up for by the force.
    allowed = null_space(np.delete(push, forced, axis=0))
    # A tilt along a conserved quantity pushes on nothing. Its rounding must not be inverted.
    undo = pinv(push[forced] @ allowed, atol=1e-6 * np.abs(push).max())
    tilt = allowed @ undo @ force.mean(0)[forced]
    through_handover = np.zeros_like(push[forced])
    if model.handover is not None:
        through_handover = on_host(model.handover)[:, tilted]
    constant = model.learned_force.constant
    assign(constant, on_host(constant) - (push[forced] + through_handover) @ tilt)
    assign(energy.tilt, on_host(energy.tilt) + tilt)


@jax.jit
def _terms_at(model: Terms, pairs: Pair) -> tuple[jax.Array, ...]:
    """∇H, F, S and R at the start of each pair, in the model's own units."""

    def terms(x: jax.Array, t: jax.Array | None) -> tuple[jax.Array, ...]:
        y = model.to_chart(model.scaling.inward(x))
        gradient = jax.grad(model.scaled_energy)(y)
        force = model.scaled_force(y, t, None, gradient)
        return gradient, force, model.scaled_structure(y), model.scaled_damping(y)

    return jax.vmap(terms)(pairs.x, pairs.drive.t)
