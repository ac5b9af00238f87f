"""Describe what a model file holds."""

from dataclasses import dataclass

from farmetric.storage.facts import Facts
from farmetric.workflows.job import Job, Listener
from farmetric.workflows.models import load_estimator, open_model
from farmetric.workflows.summaries.model import ModelSummary, summarise_estimator


@dataclass(frozen=True, kw_only=True)
class InspectionJob(Job):
    """This job summarises the file ``model``, whatever kind of estimator it holds."""

    model: str

    def run(self, listener: Listener) -> ModelSummary:
        """Return the summary, with the estimator's settings."""
        saved = open_model(self.model)
        return summarise_estimator(load_estimator(saved), Facts.from_dict(saved.facts))
