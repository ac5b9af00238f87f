"""Show which columns matter, which way they point, and how the distance combines them."""

from typing import Any

from farmetric._core.errors import InputError
from farmetric._core.wording import format_count, percent
from farmetric.apps.explorer.bodies import Settings
from farmetric.apps.explorer.paging import Json, PagedTable, TableColumn
from farmetric.apps.explorer.workspace import Workspace
from farmetric.estimators.questions.records import ranked_columns
from farmetric.estimators.questions.relations import (
    format_strength,
    relations_among,
    strongest_relations,
)
from farmetric.predictor.capabilities import HasColumns
from farmetric.workflows.summaries.columns import ColumnSummary


def columns(
    workspace: Workspace,
    _: Settings,
    *,
    max_ranked: int = 20,
    max_directions: int = 9,
    max_related: int = 12,
) -> Json:
    """Return the ranking, the directions, the relations and the columns that are not kept.

    The keywords say how many columns each of the three charts has room for.
    """
    record = workspace.record
    if not isinstance(record, HasColumns):
        raise InputError("An adapter has no columns to rank.")
    summary = workspace.summary
    # The summary goes on to the file's columns that the model was never given.
    inputs = summary.columns[: len(record.columns.schema.names)]
    kept = summary.kept_columns()
    ranked = kept[:max_ranked]
    dropped = [column for column in inputs if not column.is_kept]
    caption = f"The model keeps {len(kept):,} of {format_count(summary.n_candidates, 'column')}"
    if len(kept) > len(ranked):
        caption += f"; these are the first {len(ranked)}"
    has_errors = record.columns.errors is not None

    estimator = workspace.estimator()
    relations = relations_among(estimator, ranked_columns(estimator)[:max_related])
    return {
        "count": caption,
        "meaning": summary.importance_meaning,
        "names": [column.name for column in ranked],
        "importances": [column.importance for column in ranked],
        "errors": [column.uncertainty for column in ranked] if has_errors else None,
        "directions": [
            _direction_chart(column, summary.target) for column in summary.drivers[:max_directions]
        ],
        "relations": {
            "names": [column.name for column in kept[:max_related]],
            "strengths": relations.strengths,
            "signed": relations.ordered,
        },
        "kept": PagedTable(
            [
                TableColumn("column", [column.name for column in kept]),
                TableColumn("importance", [column.importance for column in kept], percent),
            ],
            page_size=10,
        ),
        "strongest": _relations_table(strongest_relations(estimator)),
        "dropped": PagedTable(
            [
                TableColumn("column", [column.name for column in dropped]),
                TableColumn("why", map(_why_not_kept, dropped)),
            ],
            page_size=10,
        ),
    }


def _direction_chart(column: ColumnSummary, target_name: str | None) -> Json:
    """Return the mean target in each group of a column's values."""
    direction = column.direction
    assert direction is not None
    return {
        "name": column.name,
        "subject": direction.subject(target_name),
        "groups": direction.groups,
        "means": direction.means,
        "texts": direction.format_means(),
    }


def _relations_table(pairs: list[dict[str, Any]]) -> PagedTable:
    sizes = [abs(pair["strength"]) for pair in pairs]
    return PagedTable(
        [
            TableColumn("columns", [f"{pair['first']} and {pair['second']}" for pair in pairs]),
            TableColumn("the distance uses", [pair["reads"] for pair in pairs]),
            TableColumn("strength", map(format_strength, pairs), sort_keys=sizes),
        ]
    )


def _why_not_kept(column: ColumnSummary) -> str:
    if column.is_left_out:
        return column.note.description.text
    if column.substitute is None:
        return "not needed"
    return f"redundant with {column.substitute}"
