from types import SimpleNamespace

import numpy as np
import pytest

from farmetric.predictor.shifts import Shift, UnseenValue
from farmetric.scoring.cases import harder_cases


@pytest.mark.parametrize(("relative_loss", "columns"), [(1.05, []), (1.12, ["patient"])])
def test_new_subjects_get_a_score_from_a_tenth_more_loss(relative_loss, columns):
    shift = Shift(UnseenValue(0, np.arange(3.0)), None, relative_loss, {"auc": 0.8}, 300)
    ensemble = SimpleNamespace(shifts=(shift,))
    model = SimpleNamespace(ensemble=ensemble, column_of=["patient"].__getitem__)
    assert [case.column for case in harder_cases(model)] == columns
