"""Map new rows to a model's learned space."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from farmetric.predictor.capabilities import Embeds, Predicts
from farmetric.questions.output_formats import VECTOR_COLUMN
from farmetric.workflows.answers.frames import with_ids
from farmetric.workflows.job import Job, Listener
from farmetric.workflows.models import load_estimator, open_model
from farmetric.workflows.reading.files import NewRowsFile
from farmetric.workflows.reading.new_rows import NewRows


@dataclass(frozen=True, kw_only=True)
class TransformJob(Job):
    """This job embeds the rows of a file, with their ids unless it gives ``numbers_only``.

    With ``vector``, a row's coordinates are one cell.
    """

    model: str
    file: NewRowsFile
    numbers_only: bool = False
    vector: bool = False

    def run(self, listener: Listener) -> Iterator[pd.DataFrame]:
        """Return the embedded rows in chunks."""
        saved = open_model(self.model)
        # Every other estimator is a transformer, whether or not it has a record that embeds.
        if isinstance(saved.record, Predicts):
            saved.require(Embeds, "`transform`")
        if self.vector and saved.record is not None:
            saved.require(Embeds, "a vector")
        estimator = load_estimator(saved)
        rows = NewRows(saved, self.file, listener)
        names = estimator.get_feature_names_out()

        def transform(chunk: pd.DataFrame) -> pd.DataFrame:
            X = chunk[rows.needed]
            if saved.record is None:
                # FARM and FARMCV want every column, though those that they dropped do not count.
                X = X.astype(float).reindex(columns=rows.inputs, fill_value=0.0)
                if not hasattr(estimator, "feature_names_in_"):
                    X = X.to_numpy()
            points = pd.DataFrame(estimator.transform(X), columns=names)
            if self.numbers_only:
                return points
            if self.vector:
                points = pd.DataFrame({VECTOR_COLUMN: list(points.to_numpy(np.float32))})
            return with_ids(chunk, rows.carried, points)

        return map(transform, rows.chunks(max(len(names), len(rows.inputs))))
