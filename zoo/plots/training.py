"""Pictures of a fit and of the weights that it found."""

import numpy as np
from flax import nnx
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sympzoo.models.model import Model
from sympzoo.models.weights import named_arrays
from sympzoo.plots.canvas import figure_of, labelled
from sympzoo.training.fitting import FitResult


def training_curve(result: FitResult, *, ax: Axes | None = None) -> Figure:
    """The training and validation errors against CPU time, restarts included."""
    _, seconds, training, validation = np.transpose(result.history)
    ax = labelled(ax, "Training", "CPU seconds", "MSE")
    marker = "." if len(seconds) < 50 else ""
    ax.semilogy(seconds, training, marker=marker, label="training")
    ax.semilogy(seconds, validation, marker=marker, label="validation")
    ax.axhline(result.validation_mse, color="black", linestyle=":", linewidth=0.8, label="kept")
    ax.legend()
    return figure_of(ax)


def weight_sizes(model: Model, *, ax: Axes | None = None) -> Figure:
    """The range, quartiles and median of each array's magnitudes, in the model's own units."""
    arrays = named_arrays(model, nnx.Param)
    sizes = {name: np.abs(array[array != 0]) for name, array in arrays.items() if array.any()}
    ax = labelled(ax, "Size of the weights", "magnitude, zeros aside", "")
    for row, values in enumerate(sizes.values()):
        least, low, median, high, most = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
        ax.plot([least, most], [row, row], "C0", linewidth=1)
        ax.plot([low, high], [row, row], "C0", linewidth=6, solid_capstyle="butt")
        ax.plot(median, row, "C1o")
    ax.set_yticks(range(len(sizes)), list(sizes))
    ax.set(xscale="log", ylim=(len(sizes) - 0.5, -1))
    return figure_of(ax)
