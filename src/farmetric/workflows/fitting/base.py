"""Define the options that the fitting jobs share, and their result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import farmetric
from farmetric._core.atomic import atomic_path
from farmetric.storage.facts import Facts
from farmetric.workflows.job import Job
from farmetric.workflows.reading.files import TrainingFile
from farmetric.workflows.reading.training_table import TrainingTable
from farmetric.workflows.summaries.model import ModelSummary, summarise_estimator

if TYPE_CHECKING:
    from farmetric.estimators.base import Transformer
    from farmetric.scoring.scored import Evaluation


@dataclass(frozen=True, kw_only=True)
class FitJob(Job):
    """A fitting job has a file, a random ``seed``, and parameters that the estimators share."""

    file: TrainingFile
    seed: int = 0
    max_features: int | str | None = None
    text_encoder: str | None = None
    text_prefix: str | None = None

    def common_parameters(self, table: TrainingTable) -> dict[str, Any]:
        """Return the parameters that all table estimators take."""
        return {
            "max_features": self.max_features,
            "column_kinds": table.column_kinds,
            "special_values": table.special_values,
            "text_encoder": self.text_encoder,
            "text_prefix": self.text_prefix or "",
            "random_state": self.seed,
        }


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fit results in an estimator, the facts of its file, and notes on how that was read.

    A predictor also has the ``evaluation`` of its test fit, unless no rows could be held out.
    """

    model: "Transformer"
    facts: Facts
    notes: list[str]
    evaluation: "Evaluation | None" = None

    def summary(self) -> ModelSummary:
        """Describe the fitted model."""
        return summarise_estimator(self.model, self.facts)

    @contextmanager
    def saving(self, path: str | None) -> Iterator[None]:
        """Save the model with its facts, unless ``path`` is None.

        It replaces an older file only if the block succeeds, so a report can be written there.
        """
        self.facts.attach(self.model)
        if path is None:
            yield
            return
        with atomic_path(path) as temporary:
            farmetric.save(self.model, temporary)
            yield
