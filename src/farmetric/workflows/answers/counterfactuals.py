"""Find small changes that would give new rows another prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from farmetric._core.errors import Option, UsageError
from farmetric.data.files import match_columns
from farmetric.numerics.threads import threads
from farmetric.predictor.model import Model
from farmetric.questions.counterfactuals.find import counterfactual_frame, find_counterfactuals
from farmetric.questions.counterfactuals.goals import Goal, freedoms
from farmetric.workflows.job import Job, Listener
from farmetric.workflows.models import open_with
from farmetric.workflows.reading.files import NewRowsFile
from farmetric.workflows.reading.typed_row import (
    require_table_or_query,
    table_or_query,
    with_typical_cells,
)


@dataclass(frozen=True, eq=False)
class Counterfactuals:
    """This has lazy ``frames`` with a line for each set of changes, and the target's name."""

    frames: Iterator[pd.DataFrame]
    target: str | None
    is_regression: bool


@dataclass(frozen=True, kw_only=True)
class CounterfactualsJob(Job):
    """This job finds up to ``n`` sets of changes for each row.

    ``want`` is a class, or a range such as "100..200". The other fields name the columns that may
    not change, may only rise, may only fall, or may change though they are fixed by default.
    """

    model: str
    file: NewRowsFile
    want: str
    n: int = 3
    fixed: Sequence[str] = ()
    increase_only: Sequence[str] = ()
    decrease_only: Sequence[str] = ()
    free: Sequence[str] = ()

    def run(self, listener: Listener) -> Counterfactuals:
        """Return the counterfactuals, which are searched for as they are read."""
        require_table_or_query(self.file)
        saved, model = open_with(self.model, Model)
        rows = table_or_query(saved, self.file, listener)
        wanted = _parse_range(self.want) if rows.is_regression else self.want
        goal = Goal.of(model.target, wanted)
        constrained = (self.fixed, self.increase_only, self.decrease_only, self.free)
        limits = freedoms(model, *(match_columns(rows.inputs, names) for names in constrained))

        def frames() -> Iterator[pd.DataFrame]:
            for chunk in rows.chosen(self.n * len(rows.needed)):
                X = chunk[rows.needed]
                if rows.absent:
                    X = with_typical_cells(model, X, rows.absent)
                with threads(saved.n_jobs) as pool:
                    answer = find_counterfactuals(model, X, goal, limits, self.n, pool)
                yield counterfactual_frame(model, chunk.index, answer.warn_and_unwrap())

        return Counterfactuals(frames(), rows.facts.target, rows.is_regression)


def _parse_range(text: str) -> list[float | None]:
    """Return the ends of a range such as "100..200". An open end is None."""
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(".."))
    except ValueError:
        raise UsageError(
            "The model is a regressor, so ",
            Option("want"),
            f" must be a range such as 100..200, 100.. or ..200, not {text!r}.",
        ) from None
    return [low, high]
