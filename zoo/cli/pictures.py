"""The pictures that `--plot` draws: whichever of the plots suit the model."""

import textwrap
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

import sympzoo as sz
from sympzoo import plots
from sympzoo.export.atomic import require_free, staged
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.pde.grid_model import GridModel
from sympzoo.models.phnn.model import PseudoHamiltonian
from sympzoo.plots.canvas import figure_of, panels, plain

_FORMATS = (".png", ".svg", ".pdf")


def draw_model(name: str, path: Path, *, overwrite: bool = False) -> None:
    """The size of the weights, and the learned energy if there is one."""
    require_picture(path, overwrite=overwrite)
    model = sz.load(name)
    drawings = [partial(plots.weight_sizes, model)]
    if model.dim > 1 and (model.symplectic or isinstance(model, PseudoHamiltonian)):
        drawings.append(partial(plots.energy_landscape, model))
    write_picture(_side_by_side(drawings), path, overwrite=overwrite)


def draw_run(
    model: sz.Model,
    states: Any,
    interval: float,
    path: Path,
    *,
    overwrite: bool,
    t0: float = 0.0,
    u: Any = None,
) -> None:
    """The states against time and against each other, the energy, and a Poincaré section."""
    if isinstance(model, GridModel):
        field = plots.space_time(states, interval, spacing=model.config.spacing)
        return write_picture(field, path, overwrite=overwrite)
    drawings = [partial(plots.time_series, model, states, interval, t0=t0)]
    if model.dim > 1:
        drawings.append(partial(plots.phase_portrait, model, states))
    if model.symplectic:
        drawings.append(partial(plots.energy_error, model, states, interval, t0=t0))
    elif isinstance(model, PseudoHamiltonian):
        drawings.append(partial(plots.energy_budget, model, states, interval, t0=t0, u=u))
    if model.symplectic and model.dim == 4:
        drawings.append(partial(plots.poincare_section, model, states))
    return write_picture(_side_by_side(drawings), path, overwrite=overwrite)


def require_picture(path: Path, *, overwrite: bool) -> None:
    """Refuse a path that no picture could be written to, before the work that leads up to it."""
    if path.suffix.lower() not in _FORMATS:
        raise unknown("picture format", path.suffix, _FORMATS)
    require_free(path, overwrite=overwrite)


def write_picture(figure: Figure, path: Path, *, overwrite: bool) -> None:
    require_picture(path, overwrite=overwrite)
    with staged(path, overwrite=overwrite) as draft:
        figure.savefig(draft, dpi=130)


def _side_by_side(drawings: list[partial[Figure]]) -> Figure:
    """A plot that cannot be made, such as the energy of a diverging series, says why instead."""
    axes = panels(len(drawings))
    for draw, ax in zip(drawings, axes, strict=True):
        try:
            draw(ax=ax)
        except SympzooError as error:
            ax.set_axis_off()
            ax.text(0.5, 0.5, textwrap.fill(plain(str(error)), 50), ha="center", va="center")
    return figure_of(axes[0])
