"""The segments, and the suspect targets."""

import numpy as np
import pandas as pd

from farmetric._core.wording import format_class, format_number, percent, whole_percent
from farmetric.apps.explorer.bodies import Count, Nothing
from farmetric.apps.explorer.grid import Field, Json, cell_fields, figure, grid, id_field
from farmetric.apps.explorer.screens.map import stored_file
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell
from farmetric.numerics.threads import threads
from farmetric.predictor.targets import Classes
from farmetric.questions.output_formats import append_columns
from farmetric.questions.segments.groups import typical_rows
from farmetric.questions.suspects import rank_suspects, suspects_as_written

_LISTED = 200


def segments(space: Workspace, body: Count) -> Json:
    found = space.segments(body.segments)
    summary, points = found.summary, space.row_store.points
    typical = [typical_rows(points, np.flatnonzero(found.labels == i), 1)[0] for i in summary.index]
    fields = [
        Field("segment", summary.index + 1),
        Field("who is in it", summary["rule"], lambda rule: rule or "No short rule fits"),
        Field("rows", summary["size"], "{:,}".format),
    ]
    if "label" in summary and summary["label"].nunique() > 1:
        fields += [
            Field(f"commonest {space.target or 'label'}", summary["label"]),
            Field("its share", summary["mean"], _share),
        ]
    elif "label" in summary:
        fields.append(
            Field(
                format_class(space.target, format_cell(summary["label"].iloc[0])),
                summary["mean"],
                _share,
            )
        )
    elif "mean" in summary:
        fields.append(Field(f"mean {space.target or 'target'}", summary["mean"], format_number))
    fields += [
        Field("covers", summary["recall"], _share),
        Field("exact", summary["precision"], _share),
        Field("typical row", summary["typical"], format_cell),
    ]
    return grid(fields, typical)


def segments_file(space: Workspace, body: Count) -> pd.DataFrame:
    found = space.segments(body.segments)
    rows = np.argsort(found.labels, kind="stable")
    labels = found.labels[rows]
    first = pd.DataFrame({"segment": labels + 1, "rule": found.summary["rule"].to_numpy()[labels]})
    return append_columns(first, stored_file(space, rows))


def suspects(space: Workspace, _: Nothing) -> Json:
    found, is_classes = _ranked(space, _LISTED), isinstance(space.model.target, Classes)
    fields = [
        id_field(space.ids[found.index]),
        Field("given", found["given"], figure),
        Field("expected", found["expected"], figure if is_classes else format_number),
        Field("doubt", found["doubt"], percent if is_classes else "{:.1f}".format),
        Field("near rows against", found["neighbors"].map(len), "{} of 5".format),
    ]
    return grid(fields + cell_fields(space.cells.iloc[found.index, :4]), found.index)


def suspects_file(space: Workspace, _: Nothing) -> pd.DataFrame:
    return suspects_as_written(_ranked(space, None))


def _ranked(space: Workspace, count: int | None) -> pd.DataFrame:
    with threads(None) as pool:
        return rank_suspects(space.model, space.held_out, count, pool)


def _share(share: float) -> str:
    return "" if pd.isna(share) else whole_percent(share)
