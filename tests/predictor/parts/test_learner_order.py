from graphlib import CycleError
from types import SimpleNamespace

import pytest

from farmetric.predictor.parts.learner import fit_in_order, in_waves


def test_each_key_is_in_the_first_wave_after_all_that_it_needs():
    needs = {"last": ("left", "right"), "left": ("root",), "right": (), "root": ()}
    assert [set(wave) for wave in in_waves(needs)] == [{"root", "right"}, {"left"}, {"last"}]


def test_learners_that_need_each_other_are_refused():
    with pytest.raises(CycleError):
        list(in_waves({"hen": ("egg",), "egg": ("hen",)}))


def test_parts_are_fitted_after_their_needs_and_returned_in_the_order_given():
    fits = {
        "c": SimpleNamespace(name="c", needs=("b",)),
        "a": SimpleNamespace(name="a", needs=()),
        "b": SimpleNamespace(name="b", needs=("a",)),
    }

    def fit_part(fit, earlier):
        return "".join(earlier[key] for key in fit.needs) + fit.name

    assert list(fit_in_order(fits, fit_part).items()) == [("c", "abc"), ("a", "a"), ("b", "ab")]
