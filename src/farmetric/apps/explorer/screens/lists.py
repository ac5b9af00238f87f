"""List the segments, and the stored rows whose targets are suspect."""

import numpy as np
import pandas as pd

from farmetric._core.wording import format_class, format_number, percent, whole_percent
from farmetric.apps.explorer.bodies import EmptyBody, SegmentCount
from farmetric.apps.explorer.grid import (
    GridColumn,
    Json,
    build_grid,
    cell_columns,
    format_target_value,
    id_column,
)
from farmetric.apps.explorer.screens.map import stored_rows_file
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell
from farmetric.numerics.threads import threads
from farmetric.questions.output_formats import append_columns
from farmetric.questions.segments.groups import typical_rows
from farmetric.questions.suspects import rank_suspects, suspects_as_written


def segments(workspace: Workspace, body: SegmentCount) -> Json:
    """Return a grid with a line for each segment, which links to its most typical row."""
    segmentation = workspace.segments(body.segments)
    summary = segmentation.summary
    linked_rows = []
    for segment in summary.index:
        members = np.flatnonzero(segmentation.labels == segment)
        linked_rows.append(typical_rows(workspace.row_store.points, members, 1)[0])
    columns = [
        GridColumn("segment", summary.index + 1),
        GridColumn("who is in it", summary["rule"], lambda rule: rule or "No short rule fits"),
        GridColumn("rows", summary["size"], "{:,}".format),
        *_mean_target_columns(summary, workspace.target_name),
        GridColumn("covers", summary["recall"], _format_share),
        GridColumn("exact", summary["precision"], _format_share),
        GridColumn("typical row", summary["typical"], format_cell),
    ]
    return build_grid(columns, linked_rows)


def segments_file(workspace: Workspace, body: SegmentCount) -> pd.DataFrame:
    """Return all the stored rows, sorted by segment, each with its segment's number and rule."""
    segmentation = workspace.segments(body.segments)
    rows = np.argsort(segmentation.labels, kind="stable")
    row_segments = segmentation.labels[rows]
    rules = segmentation.summary["rule"].to_numpy()
    segment_columns = pd.DataFrame({"segment": row_segments + 1, "rule": rules[row_segments]})
    return append_columns(segment_columns, stored_rows_file(workspace, rows))


def suspects(workspace: Workspace, _: EmptyBody, *, max_rows: int = 200, n_inputs: int = 4) -> Json:
    """Return a grid of the most doubtful rows, with their ``n_inputs`` most important cells."""
    ranking = _rank_suspects(workspace, max_rows)
    has_classes = workspace.model.target.has_classes
    format_expected = format_target_value if has_classes else format_number
    format_doubt = percent if has_classes else "{:.1f}".format
    columns = [
        id_column(workspace.ids[ranking.index]),
        GridColumn("given", ranking["given"], format_target_value),
        GridColumn("expected", ranking["expected"], format_expected),
        GridColumn("doubt", ranking["doubt"], format_doubt),
        GridColumn("near rows against", ranking["neighbors"].map(len), "{} of 5".format),
        *cell_columns(workspace.cells.iloc[ranking.index, :n_inputs]),
    ]
    return build_grid(columns, ranking.index)


def suspects_file(workspace: Workspace, _: EmptyBody) -> pd.DataFrame:
    """Return the whole ranking of the suspects."""
    return suspects_as_written(_rank_suspects(workspace, None))


def _mean_target_columns(summary: pd.DataFrame, target_name: str | None) -> list[GridColumn]:
    """Return the columns that show each segment's mean target, or its share of a class."""
    if "label" in summary:
        labels = summary["label"]
        if labels.nunique() > 1:
            return [
                GridColumn(f"commonest {target_name or 'label'}", labels),
                GridColumn("its share", summary["mean"], _format_share),
            ]
        class_name = format_class(target_name, format_cell(labels.iloc[0]))
        return [GridColumn(class_name, summary["mean"], _format_share)]
    if "mean" in summary:
        return [GridColumn(f"mean {target_name or 'target'}", summary["mean"], format_number)]
    return []


def _rank_suspects(workspace: Workspace, count: int | None) -> pd.DataFrame:
    with threads(None) as pool:
        return rank_suspects(workspace.model, workspace.held_out, count, pool)


def _format_share(share: float) -> str:
    return "" if pd.isna(share) else whole_percent(share)
