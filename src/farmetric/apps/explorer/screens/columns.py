"""Show which columns matter, which way they point, and how the distance combines them."""

from farmetric._core.errors import InputError
from farmetric._core.wording import format_count
from farmetric.apps.explorer.bodies import Nothing
from farmetric.apps.explorer.grid import Field, Json, grid
from farmetric.apps.explorer.workspace import Workspace
from farmetric.embeddings.model import Adapter
from farmetric.estimators.questions.records import ranked_columns
from farmetric.estimators.questions.relations import (
    format_strength,
    relations_among,
    strongest_relations,
)
from farmetric.workflows.summaries.columns import ColumnSummary

# The screen has room for so many columns in each of its panels.
_MAX_RANKED = 20
_MAX_DIRECTIONS = 9
_MAX_RELATED = 12
_MAX_DROPPED = 200


def columns(space: Workspace, _: Nothing) -> Json:
    """Return the ranking, the directions, the relations and the columns that are not kept."""
    if isinstance(space.record, Adapter):
        raise InputError("An adapter has no columns to rank.")
    summary = space.summary
    # The summary goes on to the file's columns that the model was never given.
    inputs = summary.columns[: len(space.record.columns.schema.names)]
    kept = summary.kept_columns()
    top = kept[:_MAX_RANKED]
    dropped = [column for column in inputs if not column.is_kept][:_MAX_DROPPED]
    count = f"The model keeps {len(kept):,} of {format_count(len(inputs), 'column')}"
    if len(kept) > len(top):
        count += f"; these are the first {len(top)}"
    has_errors = space.record.columns.errors is not None

    estimator = space.estimator()
    relations = relations_among(estimator, ranked_columns(estimator)[:_MAX_RELATED])
    strongest = strongest_relations(estimator)
    return {
        "count": count,
        "meaning": summary.importance_meaning,
        "names": [column.name for column in top],
        "importances": [column.importance for column in top],
        "errors": [column.uncertainty for column in top] if has_errors else None,
        "directions": [
            _direction(column, summary.target) for column in summary.drivers[:_MAX_DIRECTIONS]
        ],
        "relations": {
            "names": [column.name for column in kept[:_MAX_RELATED]],
            "strengths": relations.strengths,
            "signed": relations.ordered,
        },
        "strongest": grid(
            [
                Field("columns", [f"{pair['first']} and {pair['second']}" for pair in strongest]),
                Field("the distance reads", [pair["reads"] for pair in strongest]),
                Field("strength", map(format_strength, strongest)),
            ]
        ),
        "dropped": grid(
            [
                Field("column", [column.name for column in dropped]),
                Field("why", map(_why_not_kept, dropped)),
            ]
        ),
    }


def _direction(column: ColumnSummary, target: str | None) -> Json:
    direction = column.direction
    assert direction is not None
    return {
        "name": column.name,
        "subject": direction.subject(target),
        "groups": direction.groups,
        "means": direction.means,
        "texts": direction.format_means(),
    }


def _why_not_kept(column: ColumnSummary) -> str:
    if column.is_left_out:
        return column.short_reason
    return "not needed" if column.substitute is None else f"{column.substitute} says much the same"
