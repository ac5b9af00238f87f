"""Define the JSON bodies that the page sends.

A file goes by the key of its upload and never by a path, so a request cannot reach any other file.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Body(BaseModel):
    """Every body refuses fields that it does not know."""

    model_config = ConfigDict(extra="forbid")


# Questions about the session.


class EmptyBody(Body):
    """This is the body of a question that has no options."""


class Confirmable(Body):
    """An action that would discard something needs its key, which a `Confirmation` gives."""

    discard: str | None = None


class FileChoice(Confirmable):
    """This names an upload."""

    file: str


class FitChoice(Confirmable):
    """This names a fit."""

    fit: str


class PageRequest(Body):
    """This asks a `PagedTable`, which goes by its ``key``, for another page."""

    key: str
    page: int = Field(0, ge=0)
    sort: int | None = Field(None, ge=0)
    descending: bool = False
    search: str = Field("", max_length=200)


class ReadOptions(Body):
    """These options are passed to `read_table`."""

    sheet: str | None = None
    header: bool | None = None
    skip_rows: int | None = Field(default=None, ge=0)
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    transpose: bool | None = None


class FitPlan(FileChoice):
    """A plan says how to read an uploaded table, and what to learn from it.

    ``version`` is that of the file which the user has seen. ``kinds`` maps a column's name to its
    kind, or to "drop".
    """

    version: str | None = None
    reading: ReadOptions = ReadOptions()
    kinds: dict[str, str] = {}
    target: str | None = None
    task: Literal["classification", "regression"] | None = None
    positive: str | None = None
    group: str | None = None
    time: str | None = None


# Questions about the model.


class Settings(Body):
    """The page sends these with every question about the model, so they hold on every screen.

    Attributes
    ----------
    cutoff : int
        The probability in percent from which the positive class is predicted.
    segments : int or None
        The number of segments, which by default is chosen to suit the rows.
    new_rows : str or None
        The key of the `UploadedRows`.
    """

    cutoff: int = Field(50, ge=1, le=99)
    segments: int | None = None
    new_rows: str | None = None


class NewRowsChoice(Settings):
    """This names an upload of new rows, and says how to read it."""

    file: str
    reading: ReadOptions = ReadOptions()


class ColumnChoice(Settings):
    """This names the unused columns to save with the model."""

    columns: list[str] = []


class LayoutChoice(Settings):
    """A ``quick`` map shows two principal components, and does not wait for t-SNE."""

    quick: bool = False


class Grouping(Settings):
    """A grouping says what the colours of the map stand for, or which subgroups are scored.

    ``by`` is "target", "segment", or "column:" and a column's name. For the map it may also be
    "prediction", "error" or "none".
    """

    by: str


class RowSelection(Grouping):
    """A selection has the stored rows that meet all of its conditions.

    ``where`` is a filter, ``only`` a position in the legend, and ``drawn`` the key of a `Lasso`.
    """

    where: str | None = Field(None, max_length=2000)
    only: int | None = None
    drawn: str | None = None


class Lasso(Settings):
    """A lasso has the positions of the stored rows that the user has circled on the map."""

    rows: list[int] = Field(min_length=1)


class RowSearch(Settings):
    """This looks for stored rows by a part of their id, or of a cell of text."""

    text: str = Field(min_length=1, max_length=200)


class RowRequest(Settings):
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
