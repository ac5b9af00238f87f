"""Whether the rows of an evaluation are training rows, which would flatter the score."""

import numpy as np

from farmetric.analysis.evaluation import Evaluation
from farmetric.search.exact import nearest
from farmetric.tables import as_table
from farmetric.tables.matrix import sample_rows

_PROBES = 200
# In the learned space, where neighbours are about 1 apart, float32 rounds by less than this.
_SAME_PLACE = 1e-4
# Of 200 rows, chance does not put so much larger a share on top of training rows.
_SURPLUS = 0.25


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
