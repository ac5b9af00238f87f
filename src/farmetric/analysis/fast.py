"""The trees behind `explain(fast=True)`, which are taught once for each fitted model."""

import threading
from weakref import WeakKeyDictionary

from farmetric.answers.shapley import background_rows
from farmetric.effort import Effort, current_effort
from farmetric.model.compact import Compact
from farmetric.model.fitted import Model
from farmetric.model.student import Student
from farmetric.search.threads import threads
from farmetric.training.distillation import explainer

_students: WeakKeyDictionary[Model, tuple[Effort, Student]] = WeakKeyDictionary()
_lock = threading.Lock()


def student_of(model: Model | Compact, n_jobs: int | None) -> Student:
    if isinstance(model, Compact):
        return model.student
    effort = current_effort()
    with _lock:
        if model not in _students or _students[model][0] != effort:
            with threads(n_jobs) as pool:
                _students[model] = effort, explainer(model, background_rows(model, effort), pool)
        return _students[model][1]
