"""Pictures of a fitted model.

Each function draws on the axes given as ``ax``, or else on a new pyplot figure, and returns the
axes. None of them draws on pyplot's current axes or changes Matplotlib's settings.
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
