"""These functions draw a fitted model with Matplotlib.

Each function draws on the axes given as ``ax``, or else on a new pyplot figure, and returns the
axes. None of them draws on pyplot's current axes or changes Matplotlib's settings.

Read `columns` first, which has the simplest plots. Every plot of a model starts with
`fitted.check_model`, which asks the estimator what it has to show. `canvas` has the axes, colours
and bars that the plots share, and `labels` makes the user's names fit. `spaces` projects the rows
that `embedding` draws.
"""

from farmetric.plots.columns import plot_direction, plot_importances
from farmetric.plots.curves import plot_convergence, plot_path
from farmetric.plots.embedding import plot_embedding
from farmetric.plots.explanation import plot_explanation
from farmetric.plots.metric import plot_metric

__all__ = [
    "plot_convergence",
    "plot_direction",
    "plot_embedding",
    "plot_explanation",
    "plot_importances",
    "plot_metric",
    "plot_path",
]
