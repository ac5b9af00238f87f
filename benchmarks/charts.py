"""What the plots of the benchmarks share."""

from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

OURS = "#c2410c"
THEIRS = "#64748b"


def panels(n_rows: int, n_columns: int, size: tuple[float, float], **sharing):
    """A figure and its grid of axes, always in two dimensions."""
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(n_rows, n_columns, squeeze=False, **sharing)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def save(figure: Figure, path: Path) -> None:
    """Write a PNG with a palette, which is a third of the size."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    Image.open(buffer).convert("RGB").quantize(128).save(path, optimize=True)
