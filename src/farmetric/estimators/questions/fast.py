"""The trees behind `explain(fast=True)`, which are taught once for each fitted model."""

import threading
from weakref import WeakKeyDictionary

from farmetric._core.effort import Effort
from farmetric.distillation.fitting.student import explainer
from farmetric.distillation.model import Compact
from farmetric.distillation.student import Student
from farmetric.numerics.threads import threads
from farmetric.predictor.model import Model
from farmetric.questions.explain.shapley import background_rows

_students: WeakKeyDictionary[Model, tuple[Effort, Student]] = WeakKeyDictionary()
_lock = threading.Lock()


def student_of(model: Model | Compact, n_jobs: int | None, effort: Effort) -> Student:
    if isinstance(model, Compact):
        return model.student
    with _lock:
        if model not in _students or _students[model][0] != effort:
            with threads(n_jobs) as pool:
                _students[model] = (
                    effort,
                    explainer(model, background_rows(model, effort), pool, effort),
                )
        return _students[model][1]
