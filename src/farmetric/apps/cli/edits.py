"""Apply an edit of the rows to a model file, for `add` and `remove`."""

from argparse import Namespace
from dataclasses import replace

from farmetric._core.wording import format_count
from farmetric.apps.cli.messages import note, status
from farmetric.apps.cli.saved import estimator, numbered_from_1, open_model, searchable
from farmetric.numerics.threads import SERIAL
from farmetric.questions.editing.plan import Edit, what_remains, why_no_refit
from farmetric.questions.editing.store_only import store_only
from farmetric.storage.facts import get_facts
from farmetric.storage.saved import Saved, write


def open_to_edit(path: str) -> Saved:
    """Open a model that stores rows, with those numbered as the commands number them."""
    saved = open_model(path)
    return replace(saved, fitted={"record": numbered_from_1(searchable(saved))})


def save_edited(saved: Saved, edit: Edit, options: Namespace) -> str:
    """Write the edited model, and return the sentences that say what the file now is."""
    record = saved.record
    is_refitted = edit.changes_rows and not options.store_only and not why_no_refit(record, edit)
    if is_refitted:
        # Only a refit loads scikit-learn.
        from farmetric.estimators.editing import apply_edit

        status(f"Refitting to {format_count(len(edit.rows), 'row')}")
        model = estimator(saved)
        apply_edit(model, edit, relearn=True)
        if saved.facts.get("held_out"):
            note("The stored scores were of the earlier model. To score this one, run `evaluate`.")
        saved = replace(saved, fitted={"record": model._record}, facts=get_facts(model))
    elif edit.changes_rows:
        edited = store_only(record, edit, SERIAL, was_refit_wanted=not options.store_only)
        if options.store_only and (remains := what_remains(record, edit)):
            note(remains)
        saved = replace(saved, fitted={"record": edited})
    write(saved, options.output)
    row_store = saved.record.row_store
    holding = f"{options.output} now holds {0 if row_store is None else len(row_store.points):,}"
    return f"{holding}, and was refitted." if is_refitted else f"{holding}."
