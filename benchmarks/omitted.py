"""Predictions for rows that give only a few of their columns, as `predict --query` allows."""

import warnings

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks import command
from benchmarks.real_tables import FLOOR, TARGETS, Split, farm, split
from benchmarks.tables import N_SPLITS
from farmetric.data.tables import as_table
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.model import Model
from farmetric.questions.imputation import Donors, predict_with_imputation
from farmetric.questions.predictions import Predictions, predict

N_QUERIES = 200
MAX_GIVEN = 4
MAX_TRAINING_ROWS = 3000
COVERAGE = 0.9


def multiple(model: Model, given: pd.DataFrame) -> Predictions:
    """Predict as farmetric does."""
    return predict_with_imputation(model, as_table(given), SERIAL, COVERAGE).data


def single(model: Model, given: pd.DataFrame) -> Predictions:
    """Predict the one row that has the donors' median or mode in each omitted column."""
    donors = Donors.of(model, as_table(given), SERIAL)
    typical = {name: donors.typical_cell(name) for name in donors.cells if name not in given}
    row = pd.DataFrame([given.to_dict("records")[0] | typical])
    return predict(model, row, SERIAL, COVERAGE).data


METHODS = {"multiple": multiple, "single": single}


def relative_loss(rows: Split, values: np.ndarray) -> float:
    """Return the loss of the first test rows, over that of the training mean or class shares."""
    truth = rows.truth[: len(values)]
    if rows.is_number:
        constant = DummyRegressor().fit(rows.X, rows.y).predict(truth)
        return root_mean_squared_error(truth, values) / root_mean_squared_error(truth, constant)
    shares = DummyClassifier().fit(rows.X, rows.y).predict_proba(truth)
    labels = np.unique(rows.y)
    loss = log_loss(truth, values.clip(FLOOR), labels=labels)
    return loss / log_loss(truth, shares, labels=labels)


def measure(dataset, method, folder, results):
    losses = []
    coverages = []
    for seed in range(N_SPLITS):
        rows = split(dataset, folder, seed, MAX_TRAINING_ROWS)
        model = farm(rows, seed)._record
        kept = model.columns.encoding.names
        rng = np.random.default_rng(seed)
        answers = []
        for row in range(N_QUERIES):
            n_given = rng.integers(1, min(MAX_GIVEN + 1, len(kept)))
            given = rows.test.iloc[[row]][rng.choice(kept, n_given, replace=False)]
            answers.append(METHODS[method](model, given))
        losses.append(relative_loss(rows, np.vstack([answer.values for answer in answers])))
        if rows.is_number:
            lower, upper = np.vstack([answer.ranges for answer in answers]).T
            truth = rows.truth[:N_QUERIES]
            coverages.append(float(np.mean((lower <= truth) & (truth <= upper))))
    return [{"set": dataset, "method": method, "losses": losses, "coverages": coverages}]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    command.run("omitted", __doc__, TARGETS, METHODS, measure)
