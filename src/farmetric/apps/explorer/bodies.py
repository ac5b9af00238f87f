"""Define the JSON bodies that the page sends.

No field names a file, so a request cannot reach any file but those that were opened or uploaded.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Body(BaseModel):
    """Every body refuses fields that it does not know."""

    model_config = ConfigDict(extra="forbid")


class EmptyBody(Body):
    """This is the body of a question that has no options."""


class ReadOptions(Body):
    """These options are passed to `read_table`."""

    sheet: str | None = None
    header: bool | None = None
    skip_rows: int | None = Field(default=None, ge=0)
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None


class FitPlan(Body):
    """A plan says how to read the open table, and what to learn from it.

    ``kinds`` maps a column's name to its kind, or to "drop".
    """

    reading: ReadOptions = ReadOptions()
    kinds: dict[str, str] = {}
    target: str | None = None
    task: Literal["classification", "regression"] | None = None
    positive: str | None = None
    group: str | None = None
    time: str | None = None


class LayoutChoice(Body):
    """A ``quick`` map shows two principal components, and does not wait for t-SNE."""

    quick: bool = False


class Colouring(Body):
    """A colouring says what the colours of the map stand for.

    ``by`` is "target", "prediction", "error", "segment", "none", or "column:" and a column's name.
    ``segments`` is the number of segments, which by default is chosen to suit the rows.
    """

    by: str
    segments: int | None = None


class RowSelection(Colouring):
    """A selection has the stored rows that meet all of its conditions.

    ``where`` is a filter, ``only`` a position in the legend, and ``drawn`` the key of a `Lasso`.
    """

    where: str | None = Field(None, max_length=2000)
    only: int | None = None
    drawn: str | None = None


class Lasso(Body):
    """A lasso has the positions of the stored rows that the user has circled on the map."""

    rows: list[int] = Field(min_length=1)


class RowRequest(Body):
    """This names a row by its position among the stored rows, or if ``new`` the uploaded ones.

    ``edits`` maps a column's name to the text that was typed into its cell.
    """

    row: int = Field(ge=0)
    new: bool = False
    edits: dict[str, str] = {}


class MappedRowRequest(RowRequest, LayoutChoice):
    """This names a row, and the layout of the map on which to place it."""


class CounterfactualRequest(RowRequest):
    """This asks which changes would give a row another prediction.

    The goal is the class at the position ``label``, or the range from ``low`` to ``high``.
    ``limits`` maps a column's name to the way in which it may change.
    """

    label: int | None = Field(None, ge=0)
    low: str | None = None
    high: str | None = None
    limits: dict[str, Literal["fixed", "up", "down", "free"]] = {}


class SegmentCount(Body):
    """This gives the number of segments, which by default is chosen to suit the rows."""

    segments: int | None = None


class ScoreOptions(Body):
    """These options split the scores into subgroups, and set the positive class's threshold.

    ``by`` is "target", "segment", or "column:" and a column's name. ``cutoff`` is in percent.
    """

    by: str | None = None
    cutoff: int = Field(50, ge=1, le=99)
