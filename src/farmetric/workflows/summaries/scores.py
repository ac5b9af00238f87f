"""Hold a predictor's scores as plain data, which a model file can store."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

if TYPE_CHECKING:
    from farmetric.scoring.scored import Evaluation


@dataclass(frozen=True)
class ScoreSummary:
    """A score summary compares a model with its baselines on the same rows.

    Attributes
    ----------
    n_rows : int
        The number of scored rows.
    scores : dict
        By method, and then by measure. The model's own are under "FARM".
    headline : str
        The measure by which the methods are compared.
    beats : dict
        For each baseline, whether the model's lead over it is significant.
    positive : label or None
        The positive class.
    warnings : list of str or None
        Reasons why the scores may be too good. None in a file of an older release.
    cases : list of dict or None
        The lines of `Evaluation.cases`, without their missing values: the scores for each kind of
        row, such as those of a new group. None in a file of an older release.
    """

    n_rows: int
    scores: dict[str, dict[str, float]]
    headline: str
    beats: dict[str, bool]
    positive: Any
    warnings: list[str] | None = None
    cases: list[dict[str, Any]] | None = None

    @classmethod
    def from_evaluation(cls, evaluation: "Evaluation") -> Self:
        """Summarise the result of `evaluate` or `assess`."""
        # These load scikit-learn, which reading stored scores does without.
        from farmetric.estimators.questions.records import fitted_columns
        from farmetric.scoring.decisions import weighted_rows

        cases = [] if evaluation.cases is None else evaluation.cases.to_dict("records")
        return cls(
            n_rows=len(weighted_rows(evaluation.predictions)),
            scores=evaluation.scores.to_dict("index"),
            headline=evaluation.headline,
            beats=evaluation.beats,
            positive=evaluation.positive,
            warnings=fitted_columns(evaluation.model).score_warnings,
            cases=[
                {key: value for key, value in case.items() if pd.notna(value)} for case in cases
            ],
        )

    @classmethod
    def from_dict(cls, stored: dict[str, Any] | None) -> Self | None:
        """Read the held-out scores among a model's facts, if it has any."""
        if stored is None:
            return None
        return cls(**{item.name: stored[item.name] for item in fields(cls) if item.name in stored})

    def to_dict(self) -> dict[str, Any]:
        """Return the form that JSON and a model's facts have."""
        result = {item.name: getattr(self, item.name) for item in fields(self)}
        for key in "warnings", "cases":
            if result[key] is None:
                del result[key]
        return result

    @property
    def model_scores(self) -> dict[str, float]:
        """Return the model's own scores, by measure."""
        return self.scores["FARM"]

    @property
    def has_low_recall(self) -> bool:
        """Tell whether the model predicts under a quarter of the positive rows to be so."""
        return self.model_scores.get("recall", 1) < 0.25
