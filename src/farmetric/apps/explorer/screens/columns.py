"""Which columns matter, which way they point, and how the distance combines them."""

import numpy as np

from farmetric._core.errors import InputError
from farmetric._core.wording import format_count
from farmetric.apps.explorer.bodies import Nothing
from farmetric.apps.explorer.grid import Field, Json, grid
from farmetric.apps.explorer.workspace import Workspace
from farmetric.embeddings.model import Adapter
from farmetric.estimators.questions.records import ranked_columns
from farmetric.estimators.questions.relations import (
    relations_among,
    strongest_relations,
    written_strength,
)
from farmetric.workflows.summaries.drivers import importance_meaning, shown_directions

_RANKED, _DIRECTIONS, _RELATED, _MOST_DROPPED = 20, 9, 12, 200


def columns(space: Workspace, _: Nothing) -> Json:
    if isinstance(space.record, Adapter):
        raise InputError("An adapter has no columns to rank.")
    estimator, learned = space.estimator(), space.record.columns
    names, ranked = np.array(learned.schema.names, object), ranked_columns(estimator)
    top, related = ranked[:_RANKED], ranked[:_RELATED]
    relations, dropped = (
        relations_among(estimator, related),
        np.flatnonzero(~estimator.get_support()),
    )
    strongest = strongest_relations(estimator)

    def why(column: int) -> str:
        if (note := learned.schema.notes[column]).startswith("left out"):
            return note.removeprefix("left out: ").partition(" (")[0]
        other = learned.stand_ins[column]
        return "not needed" if other < 0 else f"{names[other]} says much the same"

    listed = dropped[:_MOST_DROPPED]
    return {
        "count": f"The model keeps {len(ranked):,} of {format_count(len(names), 'column')}"
        + f"; these are the first {len(top)}" * (len(ranked) > len(top)),
        "meaning": importance_meaning(estimator),
        "names": names[top],
        "importances": learned.importances[top],
        "errors": None if learned.errors is None else learned.errors[top],
        "directions": [
            {
                "name": names[each.column],
                "subject": each.subject(space.target),
                "groups": each.groups,
                "means": each.means,
                "texts": each.texts(),
            }
            for each in shown_directions(estimator, getattr(estimator, "positive_", None))[
                :_DIRECTIONS
            ]
        ],
        "relations": {
            "names": names[related],
            "strengths": relations.strengths,
            "signed": relations.ordered,
        },
        "strongest": grid(
            [
                Field("columns", [f"{x['first']} and {x['second']}" for x in strongest]),
                Field("the distance reads", [x["reads"] for x in strongest]),
                Field("strength", map(written_strength, strongest)),
            ]
        ),
        "dropped": grid([Field("column", names[listed]), Field("why", map(why, listed))]),
    }
