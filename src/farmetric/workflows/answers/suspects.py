"""Rank a model's training rows by how likely their targets are to be wrong."""

from dataclasses import dataclass

import pandas as pd

from farmetric.numerics.threads import threads
from farmetric.predictor.model import Model
from farmetric.questions.out_of_fold import predict_held_out
from farmetric.questions.suspects import rank_suspects
from farmetric.workflows.job import Job, Listener
from farmetric.workflows.models import open_with


@dataclass(frozen=True, eq=False)
class Suspects:
    """The ``rows`` come with the most doubtful first."""

    rows: pd.DataFrame
    has_classes: bool


@dataclass(frozen=True, kw_only=True)
class SuspectsJob(Job):
    """This job ranks all the stored rows, or keeps the ``top`` ones."""

    model: str
    top: int | None = None

    def run(self, listener: Listener) -> Suspects:
        """Judge each row by its out-of-fold prediction."""
        saved, model = open_with(self.model, Model)
        with threads(saved.n_jobs) as pool:
            rows = rank_suspects(model, predict_held_out(model, pool), self.top, pool)
        return Suspects(rows, model.target.has_classes)
