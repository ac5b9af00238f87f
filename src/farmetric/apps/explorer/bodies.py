"""What the page sends. No field names a file."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Nothing(Body):
    pass


class ReadOptions(Body):
    """Options of `read_table`."""

    sheet: str | None = None
    header: bool | None = None
    skip_rows: int | None = Field(default=None, ge=0)
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None


class Plan(Body):
    reading: ReadOptions = ReadOptions()
    # By column, a kind or "drop".
    kinds: dict[str, str] = {}
    target: str | None = None
    task: Literal["classification", "regression"] | None = None
    positive: str | None = None
    group: str | None = None
    time: str | None = None


class Arrangement(Body):
    quick: bool = False


class Colouring(Body):
    by: str
    segments: int | None = None


class Subset(Colouring):
    """The rows that meet the filter, have the colour ``only``, and were ``drawn`` round."""

    where: str | None = Field(None, max_length=2000)
    only: int | None = None
    drawn: str | None = None


class Lasso(Body):
    rows: list[int] = Field(min_length=1)


class Row(Body):
    """A stored row's position, or a new one's, with what was typed into its cells."""

    row: int = Field(ge=0)
    new: bool = False
    edits: dict[str, str] = {}


class Placed(Row, Arrangement):
    pass


class Wish(Row):
    """A class's position, or a range. ``limits`` go by column."""

    label: int | None = Field(None, ge=0)
    low: str | None = None
    high: str | None = None
    limits: dict[str, Literal["fixed", "up", "down", "free"]] = {}


class Count(Body):
    segments: int | None = None


class Scoring(Body):
    by: str | None = None
    cutoff: int = Field(50, ge=1, le=99)
