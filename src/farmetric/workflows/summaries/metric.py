"""Put a `FARMMetric`'s score into words, which are the same in every front end."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from farmetric._core.wording import format_count, format_number, percent
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import canonical_text
from farmetric.predictor.targets import Numbers
from farmetric.predictor.targets.numbers.outliers import scoring_weights
from farmetric.predictor.targets.numbers.reading import as_numbers
from farmetric.questions.training_rows import NOTABLE_TRAINING_SHARE, training_share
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

    X: Any
    y: Any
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
        sentence += " Its neighbours say something, but a vote of three does not beat guessing."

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


def score_rows(record: TableMetric, X: Any, y: Any) -> NewRowsScore:
    """Score the metric on labelled rows, by a vote of each one's nearest stored rows."""
    target = record.target
    assert target is not None
    points = record.embed(as_table(X))
    guesses = nearest_vote(target, record.row_store.index.nearest(points, N_NEIGHBORS)[1])
    if isinstance(target, Numbers):
        truth = as_numbers(y, len(points), "report")
        weights = scoring_weights(target, truth, np.ones(len(truth)))
        mean_square = np.average((guesses - truth) ** 2, weights=weights)
        figure = _figure("rmse", float(np.sqrt(mean_square)))
    else:
        wrong = [
            canonical_text(guess) != canonical_text(label)
            for guess, label in zip(target.labels[guesses], y, strict=True)
        ]
        figure = _figure("error", float(np.mean(wrong)))
    return NewRowsScore(
        X, y, figure, (training_share(record, points) or 0) > NOTABLE_TRAINING_SHARE
    )


def _figure(measure: str, value: float) -> str:
    return format_number(value) if measure == "rmse" else percent(value)
