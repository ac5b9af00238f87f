"""What a person is told of a `FARMMetric`'s score, in the terminal and in the report alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from farmetric._core.wording import format_count, format_number, percent
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import canonical_text
from farmetric.estimators.checks import as_numbers
from farmetric.predictor.targets import Numbers
from farmetric.predictor.targets.numbers.outliers import scoring_weights
from farmetric.questions.training_rows import MANY_SEEN, training_share
from farmetric.table_metric.model import MEASURES, N_NEIGHBORS, Score, TableMetric, vote


@dataclass(frozen=True)
class ScoreSummary:
    """``figures`` are the learned metric's, the Euclidean one's and guessing's, as text."""

    title: str
    figures: tuple[str, str, str]
    standard_error: str
    sentence: str


@dataclass(frozen=True, eq=False)
class NewRowsScore:
    """Other labelled rows, each judged by its nearest stored ones."""

    X: Any
    y: Any
    figure: str
    are_training_rows: bool


def summarise(score: Score) -> ScoreSummary:
    what = format_count(
        score.count, "held-out " + ("comparison" if score.measure == "order" else "row")
    )
    values, margin = (score.learned, score.euclidean, score.guessing), 2 * score.standard_error
    learned, euclidean, guessing = (_figure(score.measure, each) for each in values)
    if not score.beats_chance:
        sentence = "The learned metric does no better than chance."
    elif abs(score.learned - score.euclidean) <= margin:
        sentence = "The learned metric does about as well as the Euclidean one."
    else:
        better = "better" if score.learned < score.euclidean else "worse"
        sentence = f"The learned metric does {better} than the Euclidean one."
    if score.beats_chance and score.learned >= score.guessing:
        sentence += " Its neighbours say something, but a vote of three does not beat guessing."
    error = score.standard_error
    spread = (
        format_number(error, score.learned) if score.measure == "rmse" else f"{100 * error:.1f}"
    )
    title = f"{MEASURES[score.measure]}, on {what}"
    return ScoreSummary(
        title[0].upper() + title[1:], (learned, euclidean, guessing), spread, sentence
    )


def score_rows(record: TableMetric, X: Any, y: Any) -> NewRowsScore:
    target = record.target
    assert target is not None
    points = record.embed(as_table(X))
    guesses = vote(target, record.row_store.index.nearest(points, N_NEIGHBORS)[1])
    if isinstance(target, Numbers):
        truth = as_numbers(y, len(points), "report")
        weights = scoring_weights(target, truth, np.ones(len(truth)))
        mean_square = np.average((guesses - truth) ** 2, weights=weights)
        figure = _figure("rmse", float(np.sqrt(mean_square)))
    else:
        wrong = [
            canonical_text(a) != canonical_text(b)
            for a, b in zip(target.labels[guesses], y, strict=True)
        ]
        figure = _figure("error", float(np.mean(wrong)))
    return NewRowsScore(X, y, figure, (training_share(record, points) or 0) > MANY_SEEN)


def _figure(measure: str, value: float) -> str:
    return format_number(value) if measure == "rmse" else percent(value)
