"""These helpers build the inputs of the fitting components from frames and arrays."""

import numpy as np

from farmetric.data.tables import as_table, fit_encoding, infer_schema
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.fitting.rows.groups import GivenRowInfo
from farmetric.predictor.fitting.rows.training_set import prepare_training_set
from farmetric.predictor.targets import Classes, Numbers
from tests.efforts import BRIEF


def classes(codes, weights=None):
    codes = np.asarray(codes, np.intp)
    n_classes = codes.max() + 1
    weights = np.ones(len(codes)) if weights is None else np.asarray(weights, float)
    return Classes.of(np.arange(n_classes), codes, weights, np.ones(n_classes))


def numbers(values):
    return Numbers.of(np.asarray(values, float), np.ones(len(values)))


def table_and_schema(frame):
    table = as_table(frame)
    return table, infer_schema(table, np.zeros(len(frame), int))


def table_and_encoding(frame):
    table, schema = table_and_schema(frame)
    return table, fit_encoding(table, schema)


def training_set_of(frame, target, given=None, effort=BRIEF, **arguments):
    table, schema = table_and_schema(frame)
    given = given or GivenRowInfo()
    return prepare_training_set(table, schema, target, 0, given, SERIAL, effort, **arguments)
