"""Each record has the capabilities that are documented, and a refusal says what would serve."""

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from farmetric import FARM, CompactModel, FARMAdapter, FARMClassifier, FARMMetric
from farmetric._core.errors import InputError
from farmetric.distillation.model import Compact
from farmetric.embeddings.model import Adapter
from farmetric.estimators.questions.records import record_with
from farmetric.predictor.capabilities import (
    Embeds,
    HasColumns,
    Predicts,
    StoresRows,
    StoresTable,
    require_capability,
)
from farmetric.predictor.columns.record import Selection
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Numbers, Target
from farmetric.questions.counterfactuals.goals import Goal
from farmetric.storage.saved import SavedModel
from farmetric.table_metric.model import TableMetric

RECORDS = (Model, Compact, TableMetric, Adapter, Selection)


def blank(record_type):
    """Return a record without fields, which is enough to test its type."""
    return None if record_type is None else object.__new__(record_type)


@pytest.mark.parametrize(
    ("capability", "expected"),
    [
        (HasColumns, {Model, Compact, TableMetric, Selection}),
        (Predicts, {Model, Compact}),
        (Embeds, {Model, TableMetric, Adapter}),
        (StoresRows, {Model, TableMetric, Adapter}),
        (StoresTable, {Model, TableMetric}),
    ],
)
def test_the_records_with_each_capability(capability, expected):
    assert {kind for kind in RECORDS if issubclass(kind, capability)} == expected
    for record in map(blank, expected):
        assert require_capability(record, capability, "f", "Estimator") is record


@pytest.mark.parametrize(
    ("record_type", "name", "in_shell", "in_python"),
    [
        (Compact, "CompactModel", "a compact model.* For --novelty, give", "pass the full model"),
        (TableMetric, "FARMMetric", "a metric alone", "Fit one"),
        (Adapter, "FARMAdapter", "a FARMAdapter.* without --adapter", "Fit one"),
        (Selection, "FARMSelector", "a FARMSelector, which has no labelled rows", "Fit one"),
        (None, "FARM", "a FARM, which has no labelled rows", "Fit one"),
    ],
)
def test_a_refusal_says_what_would_serve(record_type, name, in_shell, in_python):
    record = blank(record_type)
    with pytest.raises(InputError, match=f"^m.farm holds {in_shell}"):
        SavedModel("m.farm", name, {}, {"record": record}, None, {}).require(Model, "--novelty")
    with pytest.raises(TypeError, match=f"^suspects needs .* not a {name}\\. .*{in_python}"):
        require_capability(record, Model, "suspects", name)


@pytest.mark.parametrize(
    ("estimator", "capability", "error", "message"),
    [
        (FARMClassifier(), Predicts, NotFittedError, "not fitted"),
        (CompactModel(), Predicts, NotFittedError, "farmetric.compact"),
        (FARMAdapter(), StoresRows, NotFittedError, "not fitted"),
        (FARMMetric(), StoresRows, NotFittedError, "not fitted"),
        (FARMMetric(), Predicts, TypeError, "Fit one"),
        (FARM(), StoresRows, TypeError, "Fit one"),
        (make_pipeline(FARMClassifier()), Predicts, TypeError, "pass that step"),
    ],
)
def test_a_fit_is_asked_for_only_if_it_would_help(estimator, capability, error, message):
    with pytest.raises(error, match=message):
        record_with(estimator, capability, "f")


def test_a_target_without_an_optional_feature_names_the_method_that_it_lacks():
    class Durations(Numbers):
        task = "survival"
        read_goal = Target.read_goal

    target = Durations.of(np.arange(5.0), np.ones(5))
    with pytest.raises(NotImplementedError, match=r"survival .* define Durations\.read_goal"):
        Goal.of(target, (1, None))
