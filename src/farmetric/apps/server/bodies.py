"""Define the JSON that clients send and get back.

The classes' names and docstrings, and the fields' descriptions, appear on the OpenAPI page.
"""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

# These limits on one request are part of the server's published interface.
MAX_PREDICTED_ROWS = 10_000
# This one holds for /explain and /similar.
MAX_QUERY_ROWS = 1000
# This one holds for /explain without ``fast``.
MAX_SAMPLED_ROWS = 20
# This one holds for the reasons or the neighbours of each row.
MAX_COUNT = 100


def _whole_float_to_int(value: Any) -> Any:
    """Convert such as 4.0 to an int, since JSON Schema counts it as an integer."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


Scalar = str | bool | int | float
# A cell that is a list is a vector.
Row = dict[str, Scalar | list[float] | None]
Probability = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=1, le=MAX_COUNT), BeforeValidator(_whole_float_to_int)]

_ROWS_DESCRIPTION = "Each has every column that GET /model lists, with null for a missing value."


class Question(BaseModel):
    """Every request refuses unknown fields, and values of the wrong type."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Predict(Question):
    """Ask for the predictions of some rows."""

    rows: list[Row] = Field(
        min_length=1, max_length=MAX_PREDICTED_ROWS, description=_ROWS_DESCRIPTION
    )
    coverage: Probability | None = Field(
        None, description="The coverage of the prediction intervals, for regression (0.9)."
    )
    threshold: Probability | None = Field(
        None, description="Predict the positive class at or above this probability."
    )


class Explain(Question):
    """Ask for the reasons behind some rows' predictions."""

    rows: list[Row] = Field(min_length=1, max_length=MAX_QUERY_ROWS, description=_ROWS_DESCRIPTION)
    label: Scalar | None = Field(None, description="By default the positive class.")
    reasons: Count = 4
    fast: bool = Field(
        True,
        description=(
            "If false, Shapley values are sampled from the full model, for at most "
            f"{MAX_SAMPLED_ROWS} rows."
        ),
    )


class Similar(Question):
    """Ask for the nearest stored rows to some rows."""

    rows: list[Row] | None = Field(None, min_length=1, max_length=MAX_QUERY_ROWS)
    ids: list[Scalar] | None = Field(
        None, min_length=1, max_length=MAX_QUERY_ROWS, description="Stored rows, in place of rows."
    )
    n_neighbors: Count = 5
    where: str | None = Field(None, max_length=2000, description="Such as `sold >= 2024-01-01`.")


class Results(BaseModel):
    """These are the answers to a request's rows."""

    results: list[dict[str, Any]] = Field(description="One for each row, in their order.")
    notes: list[str] = Field(description="Warnings about these rows, such as drift.")


class InputColumn(BaseModel):
    """The model needs this column."""

    name: str
    kind: str
    importance: float


class Description(BaseModel):
    """This describes the model that is being served."""

    estimator: str
    target: str | None
    classes: list[Scalar] | None
    positive: Scalar | None
    columns: list[InputColumn]
    n_rows: int
    holds_training_rows: bool
    monotone: dict[str, int]


class Health(BaseModel):
    """The server is ready to answer."""

    status: str
    stale: bool = Field(description="The model file was replaced by an invalid one, or is missing.")


class Refusal(BaseModel):
    """The request was refused, for this reason."""

    detail: str
