from types import SimpleNamespace

import numpy as np
import pytest

from farmetric.analysis.cases import harder_cases
from farmetric.model.shifts import Shift, UnseenValue


@pytest.mark.parametrize(("relative_loss", "columns"), [(1.05, []), (1.12, ["patient"])])
def test_new_subjects_get_a_score_from_a_tenth_more_loss(relative_loss, columns):
    shift = Shift(UnseenValue(0, np.arange(3.0)), None, relative_loss, {"auc": 0.8}, 300)
    ensemble = SimpleNamespace(shifts=(shift,))
    model = SimpleNamespace(ensemble=ensemble, column_of=["patient"].__getitem__)
    assert [case.column for case in harder_cases(model)] == columns
