"""What the plots share: their axes, their colours, and a chart of named bars."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from matplotlib.axes import Axes

from farmetric._core.errors import InputError
from farmetric.plots.labels import LITERAL

# Blue and orange stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREY = "#2563a8", "#c2570c", "#8792a2"


def new_axes(size: tuple[float, float], count: int = 1) -> list[Axes]:
    # Only a figure of pyplot's shows in a notebook or a window. Given axes need no pyplot.
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=size, layout="compressed")
    return [figure.add_subplot(1, count, place + 1) for place in range(count)]


def one_axes(ax: Any, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    if ax is None:
        return new_axes(size)[0]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib Axes or None, not {type(ax).__name__}.")
    return ax


def open_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)


def check_max_columns(value: Any) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"max_columns must be a positive integer, not {value!r}.")


def named_bars(
    given: Any,
    names: Sequence[str],
    lengths: Sequence[float],
    texts: Sequence[str],
    colours: Sequence[str],
    extra: tuple[float, float] = (0, 0),
) -> Axes:
    """Horizontal bars from the top down, each with its figure written beside it."""
    ax = one_axes(given, (6.8 + extra[0], 1.4 + extra[1] + 0.26 * len(names)))
    places = range(len(names))
    bars = ax.barh(places, lengths, height=0.7, color=colours)
    ax.bar_label(bars, texts, padding=3, fontsize="small", **LITERAL)
    ax.set_yticks(places, names, **LITERAL)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(names) - 0.4, -0.6)
    low, high = min(0, *lengths), max(0, *lengths)
    room = 0.18 * (high - low) or 1
    ax.set_xlim(low - room if low else 0, high + room)
    open_frame(ax)
    return ax
