"""Select the columns of a file that are worth keeping."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

import farmetric
from farmetric.workflows.fitting.base import FitJob, FitResult
from farmetric.workflows.job import Listener
from farmetric.workflows.reading.training_table import read_training_table

if TYPE_CHECKING:
    from farmetric.estimators.selector import FARMSelector


@dataclass(frozen=True, eq=False, kw_only=True)
class SelectionResult(FitResult):
    """A selection's result also holds the ``whole`` table, as it was read."""

    model: "FARMSelector"
    whole: pd.DataFrame

    def reduced_table(self) -> pd.DataFrame:
        """Return the table with only its id, target, groups and kept columns."""
        kept = self.model.columns_.index[self.model.get_support()]
        wanted = [self.facts.id, self.facts.target, *self.facts.roles, *kept]
        return self.whole.loc[:, self.whole.columns.isin(wanted)]


@dataclass(frozen=True, kw_only=True)
class SelectorJob(FitJob):
    """This job fits a `FARMSelector`."""

    def run(self, listener: Listener) -> SelectionResult:
        """Select the columns."""
        table = read_training_table(self.file, listener)
        listener.on_status(f"Choosing among {table.X.shape[1]:,} columns")
        model = farmetric.FARMSelector(task=table.task, **self.common_parameters(table))
        self.with_effort(model).fit(table.X, table.y, table.roles.get("group"))
        table.adopt_id(model, listener)
        return SelectionResult(model=model, facts=table.facts, notes=table.notes, whole=table.whole)
