"""What clients send and get back. The OpenAPI page is made of these."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MOST_ROWS, MOST_EXPLAINED, MOST_SAMPLED, MOST_LISTED = 10_000, 1000, 20, 100

Name = str | bool | int | float
# A list is a vector.
Row = dict[str, Name | list[float] | None]
Share = Annotated[float, Field(gt=0, lt=1)]
# To JSON, 4.0 is a whole number too.
Count = Annotated[
    int,
    Field(ge=1, le=MOST_LISTED),
    BeforeValidator(lambda x: int(x) if isinstance(x, float) and x.is_integer() else x),
]
_ROWS = "Each has every column that GET /model lists, with null for a missing value."


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Predict(Question):
    rows: list[Row] = Field(min_length=1, max_length=MOST_ROWS, description=_ROWS)
    coverage: Share | None = Field(None, description="How often a number's range holds it (0.9).")
    threshold: Share | None = Field(
        None, description="Predict the class that is looked for from this probability up."
    )


class Explain(Question):
    rows: list[Row] = Field(min_length=1, max_length=MOST_EXPLAINED, description=_ROWS)
    label: Name | None = Field(None, description="By default the class that is looked for.")
    reasons: Count = 4
    fast: bool = Field(True, description=f"Sampling instead takes at most {MOST_SAMPLED} rows.")


class Similar(Question):
    rows: list[Row] | None = Field(None, min_length=1, max_length=MOST_EXPLAINED)
    ids: list[Name] | None = Field(
        None, min_length=1, max_length=MOST_EXPLAINED, description="Stored rows, in place of rows."
    )
    n_neighbors: Count = 5
    where: str | None = Field(None, max_length=2000, description="Such as `sold >= 2024-01-01`.")


class Results(BaseModel):
    results: list[dict[str, Any]] = Field(description="One for each row, in their order.")
    notes: list[str] = Field(description="What is odd in these rows, such as drift.")


class InputColumn(BaseModel):
    name: str
    kind: str
    importance: float


class Description(BaseModel):
    estimator: str
    target: str | None
    classes: list[Name] | None
    positive: Name | None
    columns: list[InputColumn]
    n_rows: int
    holds_training_rows: bool
    monotone: dict[str, int]


class Health(BaseModel):
    status: str
    stale: bool = Field(description="The file was replaced by a bad one, or is gone.")


class Refusal(BaseModel):
    detail: str
