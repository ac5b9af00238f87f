"""Rows that the model has in effect seen already, and that would flatter its score."""

import numpy as np
from scipy import sparse

from farmetric.analysis.evaluation import Evaluation
from farmetric.arrays import Array, Rows
from farmetric.estimators.copies import _repeat_by_chance, distinct_rows
from farmetric.objective.search import Request, all_but, nearest, search
from farmetric.tables import Schema, Table, as_table, fit_encoding
from farmetric.tables.matrix import sample_rows

# More equal rows than both this count and this share are a common case, such as a blank form.
_MOST_COPIES, _MOST_SHARE = 10, 0.01
_PROBES = 200
# In the learned space, where neighbours are about 1 apart, float32 rounds by less than this.
_SAME_PLACE = 1e-4
# Of 200 rows, chance does not put so much larger a share on top of training rows.
_SURPLUS = 0.25


def find_originals(table: Table, schema: Schema, codes: Array) -> Array:
    """For each row, the position of the row that it is a copy of, or else its own.

    Ids and other unused columns may differ. Equal rows are no copies where their labels differ,
    or where the columns have so few values that new rows will often equal old ones too.
    """
    encoding, own = fit_encoding(table, schema), np.arange(len(codes))
    inputs = encoding.transform(table, quiet=True)
    if _repeat_by_chance(inputs, encoding.groups):
        return own
    distinct = distinct_rows(inputs, codes, encoding.groups)
    if len(distinct) < len(codes):
        anywhere = all_but(np.full(len(codes), len(distinct)), len(distinct))
        [(_, found)] = search(inputs, inputs[distinct], [Request(1, anywhere)])
        first = distinct[found[:, 0]]
        first[distinct] = distinct
    else:
        first = _first_equal(inputs)
        if _nearly_as_alike(inputs, encoding.groups, len(np.unique(first))):
            return own
        common = np.bincount(first) > max(_MOST_COPIES, _MOST_SHARE * len(codes))
        first = np.where(common[first], own, first)
    return np.where(np.isin(first, first[codes[first] != codes]), own, first)


def _nearly_as_alike(inputs: Rows, groups: Array, n_distinct: int) -> bool:
    """Whether rows that are almost equal are as usual as equal ones, as among party votes.

    Columns that agree with each other make equal rows likelier than their values alone suggest.
    """
    n_equal, quarters = inputs.shape[0] - n_distinct, np.unique(groups, return_inverse=True)[1] % 4
    return n_equal > 0 and all(
        n_distinct - len(np.unique(_first_equal(inputs[:, quarters != quarter]))) > n_equal / 4
        for quarter in np.unique(quarters)
    )


def _first_equal(inputs: Rows) -> Array:
    if sparse.issparse(inputs):
        keys = inputs @ np.random.default_rng(0).random(inputs.shape[1])
    else:
        # A dense product may round equal rows differently.
        keys = np.array([hash(row.tobytes()) for row in inputs])
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first[places])


def seen_share(evaluation: Evaluation) -> float:
    """About what share of the scored rows are training rows; 0 if chance explains the likeness.

    Under a few columns of categories, nearly every new row equals a training row, just as the
    training rows equal each other.
    """
    model, table = evaluation.model, as_table(evaluation.rows)
    distances, _ = model.kneighbors(table.take(sample_rows(table.n_rows, _PROBES)), 1)
    share = float(np.mean(distances < _SAME_PLACE))
    own = np.arange(len(model._codes))[sample_rows(len(model._codes), _PROBES)]
    usual = np.mean(nearest(model._points[own], model._points, 1, own=own)[0] < _SAME_PLACE)
    same_labels = evaluation.predictions["label"].tolist() == model.classes_[model._codes].tolist()
    return share if share >= usual + _SURPLUS or (share == 1 and same_labels) else 0.0
