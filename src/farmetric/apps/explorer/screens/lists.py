"""List the segments, and the stored rows whose targets are suspect."""

import numpy as np
import pandas as pd

from farmetric._core.wording import format_class, format_number, percent, whole_percent
from farmetric.apps.explorer.bodies import Settings
from farmetric.apps.explorer.paging import Json, PagedTable, TableColumn
from farmetric.apps.explorer.screens.map import stored_rows_file
from farmetric.apps.explorer.table_columns import cell_columns, format_target_value, id_column
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell
from farmetric.numerics.threads import threads
from farmetric.questions.output_formats import append_columns
from farmetric.questions.segments.groups import typical_rows
from farmetric.questions.suspects import rank_suspects, suspects_as_written


def segments(workspace: Workspace, body: Settings) -> Json:
    """Return a table with a line for each segment, which links to its most typical row."""
    segmentation = workspace.segments(body.segments)
    summary = segmentation.summary
    linked_rows = []
    for segment in summary.index:
        members = np.flatnonzero(segmentation.labels == segment)
        linked_rows.append(typical_rows(workspace.row_store.points, members, 1)[0])
    columns = [
        TableColumn("segment", summary.index + 1),
        TableColumn("rule", summary["rule"], lambda rule: rule or "No short rule fits"),
        TableColumn("rows", summary["size"], "{:,}".format),
        *_mean_target_columns(summary, workspace.target_name),
        TableColumn("recall", summary["recall"], _format_share),
        TableColumn("precision", summary["precision"], _format_share),
        TableColumn("typical row", summary["typical"], format_cell),
    ]
    return {"table": PagedTable(columns, linked_rows)}


def segments_file(workspace: Workspace, body: Settings) -> pd.DataFrame:
    """Return all the stored rows, sorted by segment, each with its segment's number and rule."""
    segmentation = workspace.segments(body.segments)
    rows = np.argsort(segmentation.labels, kind="stable")
    row_segments = segmentation.labels[rows]
    rules = segmentation.summary["rule"].to_numpy()
    segment_columns = pd.DataFrame({"segment": row_segments + 1, "rule": rules[row_segments]})
    return append_columns(segment_columns, stored_rows_file(workspace, rows, body.cutoff))


def suspects(workspace: Workspace, _: Settings, *, n_inputs: int = 4) -> Json:
    """Return a table of the doubtful rows, with their ``n_inputs`` most important cells."""
    ranking = _doubtful_rows(workspace)
    has_classes = workspace.model.target.has_classes
    format_expected = format_target_value if has_classes else format_number
    format_doubt = percent if has_classes else "{:.1f}".format
    columns = [
        id_column(workspace.ids[ranking.index]),
        TableColumn("given", ranking["given"], format_target_value),
        TableColumn("expected", ranking["expected"], format_expected),
        TableColumn("doubt", ranking["doubt"], format_doubt),
        TableColumn("neighbours that disagree", map(len, ranking["neighbors"]), "{} of 5".format),
        *cell_columns(workspace.cells.iloc[ranking.index, :n_inputs]),
    ]
    return {"table": PagedTable(columns, ranking.index)}


def suspects_file(workspace: Workspace, _: Settings) -> pd.DataFrame:
    """Return the rows of `suspects`, with all their cells."""
    return suspects_as_written(_doubtful_rows(workspace))


def _mean_target_columns(summary: pd.DataFrame, target_name: str | None) -> list[TableColumn]:
    """Return the columns that show each segment's mean target, or its share of a class."""
    if "label" in summary:
        labels = summary["label"]
        if labels.nunique() > 1:
            return [
                TableColumn(f"most frequent {target_name or 'label'}", labels),
                TableColumn("its share", summary["mean"], _format_share),
            ]
        class_name = format_class(target_name, format_cell(labels.iloc[0]))
        return [TableColumn(class_name, summary["mean"], _format_share)]
    if "mean" in summary:
        return [TableColumn(f"mean {target_name or 'target'}", summary["mean"], format_number)]
    return []


def _doubtful_rows(workspace: Workspace) -> pd.DataFrame:
    """Rank the rows for which another class is likelier, or whose doubt is above 1."""
    target = workspace.model.target
    predictions = workspace.held_out.predictions
    doubts = target.doubts(predictions.values, predictions.ranges)
    if target.has_classes:
        is_doubtful = predictions.values.argmax(axis=1) != target.values
    else:
        is_doubtful = doubts > 1
    # With three classes a correct row can outrank a wrong one, so rank down to the last wrong one.
    count = max(int(np.sum(doubts >= doubts[is_doubtful].min(initial=np.inf))), 1)
    with threads(None) as pool:
        ranking = rank_suspects(workspace.model, workspace.held_out, count, pool)
    return ranking[is_doubtful[ranking.index]]


def _format_share(share: float) -> str:
    return "" if pd.isna(share) else whole_percent(share)
