"""Apply an edit of the rows to a fitted estimator."""

from typing import Any

from farmetric.estimators.facts import get_facts, refitted_facts, set_facts
from farmetric.estimators.refit import Refit
from farmetric.numerics.threads import threads
from farmetric.questions.editing.plan import Edit, why_no_refit
from farmetric.questions.editing.store_only import store_only


def apply_edit(estimator: Any, edit: Edit, relearn: bool) -> None:
    """Refit an estimator to the edited rows, or else change only the rows that it stores.

    If that fails, the estimator stays as it was.
    """
    record = estimator._record
    if not edit.changes_rows:
        return
    if not relearn or why_no_refit(record, edit):
        with threads(estimator.n_jobs) as pool:
            estimator._set_record(store_only(record, edit, pool, was_refit_wanted=relearn))
        return
    n_learned = int(edit.rows.has_label.sum())
    facts = refitted_facts(get_facts(estimator), n_learned, bool(edit.n_added))
    estimator._set_record(estimator._refit(Refit(record, edit)))
    set_facts(estimator, facts)
