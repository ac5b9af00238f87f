"""Put a `FARMMetric`'s score into words, which are the same in every front end."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.wording import format_count, format_number, percent
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import canonical_text
from farmetric.predictor.targets import Target
from farmetric.predictor.targets.numbers.reading import as_numbers
from farmetric.predictor.targets.scores import Truth
from farmetric.questions.training_rows import NOTABLE_TRAINING_SHARE, training_share
from farmetric.search.index import Index
from farmetric.table_metric.model import MEASURES, N_NEIGHBORS, Score, TableMetric, nearest_vote


@dataclass(frozen=True)
class MetricVerdict:
    """A verdict has the ``figures`` of the learned metric, the Euclidean one and guessing."""

    title: str
    figures: tuple[str, str, str]
    standard_error: str
    sentence: str


@dataclass(frozen=True, eq=False)
class NewRowsScore:
    """This holds labelled rows, and the error of predicting them by their nearest stored rows."""

    X: pd.DataFrame
    y: pd.Series
    figure: str
    are_training_rows: bool


def metric_verdict(score: Score) -> MetricVerdict:
    """Put a held-out score into words. A difference counts from two standard errors."""
    if not score.beats_chance:
        sentence = "The learned metric does no better than chance."
    elif abs(score.learned - score.euclidean) <= 2 * score.standard_error:
        sentence = "The learned metric does about as well as the Euclidean one."
    else:
        better = "better" if score.learned < score.euclidean else "worse"
        sentence = f"The learned metric does {better} than the Euclidean one."
    if score.beats_chance and score.learned >= score.guessing:
        sentence += " Its neighbours are informative, but 3-NN does not beat the baseline."

    if score.measure == "rmse":
        standard_error = format_number(score.standard_error, score.learned)
    else:
        standard_error = f"{100 * score.standard_error:.1f}"
    noun = "held-out comparison" if score.measure == "order" else "held-out row"
    title = f"{MEASURES[score.measure]}, on {format_count(score.count, noun)}"
    figures = (
        _figure(score.measure, score.learned),
        _figure(score.measure, score.euclidean),
        _figure(score.measure, score.guessing),
    )
    return MetricVerdict(title[0].upper() + title[1:], figures, standard_error, sentence)


def score_rows(record: TableMetric, X: pd.DataFrame, y: pd.Series) -> NewRowsScore:
    """Score the metric on labelled rows, by a vote of each one's nearest stored rows."""
    target = record.target
    assert target is not None
    points = record.embed(as_table(X))
    _, neighbours = Index.of(record.points[record.labelled_rows]).nearest(points, N_NEIGHBORS)
    predictions = nearest_vote(target, neighbours)
    if target.has_classes:
        figure = _figure("error", _error_rate(target.class_labels[predictions], y))
    else:
        figure = _figure("rmse", _rmse(target, predictions, y))
    share = training_share(record, points) or 0
    return NewRowsScore(X, y, figure, are_training_rows=share > NOTABLE_TRAINING_SHARE)


def _error_rate(predicted_labels: Array, y: pd.Series) -> float:
    """Return the share of wrong labels. They are compared as text, so that 1 matches "1.0"."""
    is_wrong = [
        canonical_text(predicted) != canonical_text(label)
        for predicted, label in zip(predicted_labels, y, strict=True)
    ]
    return float(np.mean(is_wrong))


def _rmse(target: Target, estimates: Array, y: pd.Series) -> float:
    """Return the RMSE of the rows whose target is not a sentinel for a missing value."""
    values = as_numbers(y, len(estimates), "report")
    truth = target.scorer().without_sentinels(target, Truth(values, np.ones(len(values))))
    return float(np.sqrt(np.average((estimates - values) ** 2, weights=truth.weights)))


def _figure(measure: str, value: float) -> str:
    """Format an RMSE as a number, and a share of errors as a percentage."""
    return format_number(value) if measure == "rmse" else percent(value)
