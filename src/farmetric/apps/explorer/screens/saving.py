"""Write the model and its report, for the user to download."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from farmetric._core.errors import InputError
from farmetric.apps.explorer.bodies import ColumnChoice, Settings
from farmetric.apps.explorer.spelling import spell_for_page
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.row_store import store_carried
from farmetric.storage.saved import write

# A question that answers with such a function is sent as the file that it writes.
FileWriter = Callable[[Path], None]


def model_file(workspace: Workspace, body: ColumnChoice) -> FileWriter:
    """Save the model. One that was fitted here has only those unused columns that are chosen."""
    saved = workspace.saved
    if workspace.fit_notes is not None and saved.record.carried is not None:
        carried = store_carried(saved.record.carried.table(), body.columns)
        saved = replace(saved, fitted={"record": replace(saved.record, carried=carried)})

    def write_model(path: Path) -> None:
        write(saved, path)
        workspace.is_saved = True

    return write_model


def report_file(workspace: Workspace, body: Settings) -> FileWriter:
    """Write the report, with the scores and the cut-off of the Quality screen."""
    from farmetric.apps.explorer import scores
    from farmetric.apps.report.page import write_findings, write_metric_report
    from farmetric.apps.report.summary import summarise_stored_scores

    if not workspace.has_columns:
        raise InputError("An adapter has no report.")
    estimator = workspace.estimator()
    target = workspace.target_name
    source = workspace.summary.source

    def write_report(path: Path) -> None:
        notes = [spell_for_page(note, path.parent) for note in workspace.table_notes]
        if not workspace.predicts:
            write_metric_report(estimator, None, path, target, source, notes)
            return
        evaluation = scores.scored_rows_as_evaluation(workspace, body.cutoff)
        findings = summarise_stored_scores(
            scores.held_out_scores(workspace),
            evaluation,
            scores.describe_scored_rows(workspace, len(evaluation.predictions)),
            workspace.threshold(body.cutoff),
        )
        write_findings(estimator, findings, evaluation, True, path, target, source, notes)

    return write_report
