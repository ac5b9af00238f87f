"""The report's pictures. Each is small enough to be read on a phone."""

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
from farmetric.estimators.compact import CompactModel
from farmetric.estimators.metric import FARMMetric
from farmetric.plots import plot_embedding, plot_metric, plot_path
from farmetric.plots.embedding import draw_held_out
from farmetric.scoring.scored import Evaluation, scored_row_weights
from farmetric.workflows.summaries.metric import NewRowsScore

# Text is left to the browser, which has the fonts of every language. The salt fixes the ids.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "farmetric", "axes.titlesize": "medium"}
_METRIC_COLUMNS = 10
_LARGE = 6.2, 4.6


@dataclass
class Pictures:
    """Addresses that hold an SVG. A picture that would say nothing is None."""

    gains: str | None = None
    calibration: str | None = None
    estimates: str | None = None
    before: str | None = None
    after: str | None = None
    # The name, marker and colour of each class in those two.
    key: list[tuple[str, str, str]] = field(default_factory=list)
    metric: str | None = None
    path: str | None = None


def draw_pictures(model: Any, evaluation: Evaluation) -> Pictures:
    pictures, n_kept = Pictures(), len(model.get_support(indices=True))
    with _styled():
        if len(evaluation.predictions) > 1:
            _draw_scores(pictures, evaluation)
        if isinstance(model, CompactModel):
            return pictures
        if len(evaluation.predictions) > 1:
            # After `assess`, the scored rows are new only to the test fit.
            _draw_maps(pictures, evaluation.model, evaluation.rows, evaluation.predictions["label"])
        if n_kept > 1:
            ax = plot_metric(model, max_columns=min(n_kept, _METRIC_COLUMNS), ax=_axes())
            pictures.metric = _address(ax)
        if len(model.path_["score"]) > 1:
            pictures.path = _address(plot_path(model, ax=_axes()))
    return pictures


def draw_metric_pictures(model: FARMMetric, trial: NewRowsScore | None) -> Pictures:
    pictures, record = Pictures(), model._fitted()
    with _styled():
        if trial is not None and len(trial.y) > 1:
            _draw_maps(pictures, model, trial.X, trial.y)
        elif record.target is not None and record.held_out is not None:
            ax = draw_held_out(record, _axes(_LARGE))
            pictures.key = _take_key(ax.get_legend())
            pictures.after = _address(ax)
        if (n_kept := len(record.columns.encoding.names)) > 1:
            ax = plot_metric(model, max_columns=min(n_kept, 2 * _METRIC_COLUMNS), ax=_axes(_LARGE))
            pictures.metric = _address(ax)
    return pictures


@contextmanager
def _styled() -> Iterator[None]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def _draw_maps(pictures: Pictures, model: Any, X: Any, y: Any) -> None:
    pair = [_axes(), _axes()]
    plot_embedding(model, X, y, ax=pair)
    pictures.key = _take_key(pair[1].get_legend())
    pictures.before, pictures.after = map(_address, pair)


def _draw_scores(pictures: Pictures, evaluation: Evaluation) -> None:
    weights = scored_row_weights(evaluation)
    rows, weights = evaluation.predictions[weights > 0], weights[weights > 0]
    if evaluation.confusion is None:
        pictures.estimates = _address(draw_estimates(_axes(), rows))
        return
    risks, hits = rows["probability"].to_numpy(), rows["correct"].to_numpy()
    if evaluation.headline == "auc":
        risks, hits = (
            rows["positive_probability"].to_numpy(),
            (rows["label"] == evaluation.positive).to_numpy(),
        )
        pictures.gains = _address(draw_gains(_axes(), risks, hits, weights))
    pictures.calibration = _address(draw_calibration(_axes(), risks, hits, weights))


def _axes(size: tuple[float, float] = (4.2, 3.2)) -> Axes:
    return Figure(figsize=size, layout="compressed").add_subplot()


def _take_key(legend: Any) -> list[tuple[str, str, str]]:
    """On the page a key can wrap, and serve both pictures."""
    legend.remove()
    return [
        (text.get_text(), handle.get_marker(), handle.get_color())
        for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True)
    ]


def _address(ax: Any) -> str:
    """As an image, an SVG cannot clash with the ids or styles of the page, or run anything."""
    buffer = BytesIO()
    metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    ax.figure.savefig(buffer, format="svg", metadata=metadata, bbox_inches="tight")
    return "data:image/svg+xml;base64," + b64encode(buffer.getvalue()).decode()
