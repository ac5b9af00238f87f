"""The plots share their axes, their colours, and a chart of named bars."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from matplotlib.axes import Axes

from farmetric._core.errors import InputError
from farmetric.plots.labels import LITERAL

# Blue and orange stay apart under the common kinds of colour blindness.
BLUE = "#2563a8"
ORANGE = "#c2570c"
GREY = "#8792a2"


def new_axes(size: tuple[float, float], count: int = 1) -> list[Axes]:
    """Return ``count`` axes side by side, in a new figure of this size in inches."""
    # Only a figure of pyplot's shows in a notebook or a window. Given axes need no pyplot.
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=size, layout="compressed")
    return [figure.add_subplot(1, count, index + 1) for index in range(count)]


def given_or_new_axes(ax: Any, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """Return the given axes, or else those of a new figure of this size in inches."""
    if ax is None:
        return new_axes(size)[0]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib Axes or None, not {type(ax).__name__}.")
    return ax


def hide_top_and_right_spines(ax: Axes) -> None:
    """Hide the top and right spines."""
    ax.spines[["top", "right"]].set_visible(False)


def check_max_columns(value: Any) -> None:
    """Refuse a ``max_columns`` that is not a positive integer."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"max_columns must be a positive integer, not {value!r}.")


def draw_bars(
    given_axes: Any,
    names: Sequence[str],
    lengths: Sequence[float],
    texts: Sequence[str],
    colours: Sequence[str],
    extra_width: float = 0,
    extra_height: float = 0,
) -> Axes:
    """Draw named horizontal bars from the top down, each with its text beside it.

    A new figure grows with the number of bars, and by the extra width and height in inches.
    """
    size = (6.8 + extra_width, 1.4 + extra_height + 0.26 * len(names))
    ax = given_or_new_axes(given_axes, size)
    positions = range(len(names))
    bars = ax.barh(positions, lengths, height=0.7, color=colours)
    ax.bar_label(bars, texts, padding=3, fontsize="small", **LITERAL)
    ax.set_yticks(positions, names, **LITERAL)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(names) - 0.4, -0.6)
    low = min(0, *lengths)
    high = max(0, *lengths)
    room_for_text = 0.18 * (high - low) or 1
    ax.set_xlim(low - room_for_text if low else 0, high + room_for_text)
    hide_top_and_right_spines(ax)
    return ax
