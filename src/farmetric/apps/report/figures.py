"""Draw the report's pictures as SVG. Each is small enough to be read on a phone."""

import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from farmetric.apps.report.charts import draw_calibration, draw_estimates, draw_gains
from farmetric.estimators.metric import FARMMetric
from farmetric.estimators.questions.records import predicting_record, record_with
from farmetric.plots import plot_embedding, plot_metric, plot_path
from farmetric.plots.embedding import draw_held_out
from farmetric.predictor.capabilities import Embeds
from farmetric.scoring.scored import Evaluation, scored_row_weights
from farmetric.table_metric.model import TableMetric
from farmetric.workflows.summaries.metric import NewRowsScore

# Text is left to the browser, which has the fonts of every language. The salt fixes the ids.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "farmetric", "axes.titlesize": "medium"}
# These are a figure's width and height, in inches.
_SMALL_SIZE = (4.2, 3.2)
_LARGE_SIZE = (6.2, 4.6)


@dataclass
class Pictures:
    """Each picture is the data URL of an SVG, or None if it would show nothing.

    Attributes
    ----------
    gains, calibration, estimates : str or None
        The plots of `charts`.
    euclidean_map, learned_map : str or None
        The rows in two dimensions, under the Euclidean and under the learned metric.
    legend : list of tuple
        The name, the marker and the colour of each class on those maps.
    metric : str or None
        The heat map of the metric's matrix.
    path : str or None
        The held-out score against the number of columns.
    """

    gains: str | None = None
    calibration: str | None = None
    estimates: str | None = None
    euclidean_map: str | None = None
    learned_map: str | None = None
    legend: list[tuple[str, str, str]] = field(default_factory=list)
    metric: str | None = None
    path: str | None = None


def draw_pictures(model: Any, evaluation: Evaluation, *, max_columns: int = 10) -> Pictures:
    """Draw a predictor's pictures. The heat map shows at most ``max_columns`` columns."""
    pictures = Pictures()
    n_kept = len(model.get_support(indices=True))
    has_several_rows = len(evaluation.predictions) > 1
    with _report_style():
        if has_several_rows:
            _draw_scores(pictures, evaluation)
        if not isinstance(predicting_record(model, "write_report"), Embeds):
            return pictures
        if has_several_rows:
            # After `assess`, the scored rows are new only to the test fit.
            _draw_maps(pictures, evaluation.model, evaluation.rows, evaluation.predictions["label"])
        if n_kept > 1:
            ax = plot_metric(model, max_columns=min(n_kept, max_columns), ax=_new_axes())
            pictures.metric = _to_data_url(ax)
        if len(model.path_["score"]) > 1:
            pictures.path = _to_data_url(plot_path(model, ax=_new_axes()))
    return pictures


def draw_metric_pictures(
    model: FARMMetric, new_rows: NewRowsScore | None, *, max_columns: int = 20
) -> Pictures:
    """Draw a metric's heat map, and a map of the ``new_rows`` or else of its held-out rows."""
    pictures = Pictures()
    record = record_with(model, TableMetric, "write_report")
    n_kept = len(record.columns.encoding.names)
    with _report_style():
        if new_rows is not None and len(new_rows.y) > 1:
            _draw_maps(pictures, model, new_rows.X, new_rows.y)
        elif record.target is not None and record.held_out is not None:
            ax = draw_held_out(record, _new_axes(_LARGE_SIZE))
            pictures.legend = _detach_legend(ax.get_legend())
            pictures.learned_map = _to_data_url(ax)
        if n_kept > 1:
            ax = plot_metric(model, max_columns=min(n_kept, max_columns), ax=_new_axes(_LARGE_SIZE))
            pictures.metric = _to_data_url(ax)
    return pictures


@contextmanager
def _report_style() -> Iterator[None]:
    """Ignore the user's Matplotlib settings, and warnings about fonts, which go unused."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def _draw_maps(pictures: Pictures, model: Any, X: Any, y: Any) -> None:
    """Add the two maps of these rows, and their legend, to the pictures."""
    euclidean_ax = _new_axes()
    learned_ax = _new_axes()
    plot_embedding(model, X, y, ax=[euclidean_ax, learned_ax])
    pictures.legend = _detach_legend(learned_ax.get_legend())
    pictures.euclidean_map = _to_data_url(euclidean_ax)
    pictures.learned_map = _to_data_url(learned_ax)


def _draw_scores(pictures: Pictures, evaluation: Evaluation) -> None:
    """Add the plot of the estimates, or those of the probabilities, to the pictures."""
    weights = scored_row_weights(evaluation)
    rows = evaluation.predictions[weights > 0]
    weights = weights[weights > 0]
    if evaluation.confusion is None:
        pictures.estimates = _to_data_url(draw_estimates(_new_axes(), rows))
        return
    if evaluation.headline == "auc":
        probabilities = rows["positive_probability"].to_numpy()
        outcomes = (rows["label"] == evaluation.positive).to_numpy()
        pictures.gains = _to_data_url(draw_gains(_new_axes(), probabilities, outcomes, weights))
    else:
        probabilities = rows["probability"].to_numpy()
        outcomes = rows["correct"].to_numpy()
    ax = draw_calibration(_new_axes(), probabilities, outcomes, weights)
    pictures.calibration = _to_data_url(ax)


def _new_axes(size: tuple[float, float] = _SMALL_SIZE) -> Axes:
    return Figure(figsize=size, layout="compressed").add_subplot()


def _detach_legend(legend: Any) -> list[tuple[str, str, str]]:
    """Remove a legend and return its entries. As HTML it can wrap, and serve two pictures."""
    legend.remove()
    return [
        (text.get_text(), handle.get_marker(), handle.get_color())
        for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True)
    ]


def _to_data_url(ax: Any) -> str:
    """Return the figure of these axes as the data URL of an SVG.

    As an image, an SVG cannot clash with the ids or styles of the page, or run anything.
    """
    buffer = BytesIO()
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    ax.figure.savefig(buffer, format="svg", metadata=no_metadata, bbox_inches="tight")
    return "data:image/svg+xml;base64," + b64encode(buffer.getvalue()).decode()
