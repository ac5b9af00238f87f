"""Cache the trees behind `explain(fast=True)`, which are distilled once for each fitted model."""

import threading
from weakref import WeakKeyDictionary

from farmetric._core.effort import Effort
from farmetric.distillation.fitting.student import fit_explainer
from farmetric.distillation.model import Compact
from farmetric.distillation.student import Student
from farmetric.numerics.threads import threads
from farmetric.predictor.model import Model
from farmetric.questions.explain.shapley import background_rows

_students: WeakKeyDictionary[Model, tuple[Effort, Student]] = WeakKeyDictionary()
_lock = threading.Lock()


def student_of(model: Model | Compact, n_jobs: int | None, effort: Effort) -> Student:
    """Return trees that follow the model. They are fitted again only if the effort has changed."""
    if isinstance(model, Compact):
        return model.student
    with _lock:
        if model in _students:
            cached_effort, student = _students[model]
            if cached_effort == effort:
                return student
        with threads(n_jobs) as pool:
            student = fit_explainer(model, background_rows(model, effort), pool, effort)
        _students[model] = (effort, student)
        return student
