"""Issue warnings about the user's data, or collect them as notes beside a result.

Library code calls `warn`. By default that is an ordinary Python warning. Inside a function that is
wrapped by `with_notes`, it becomes a note of the returned `Answer` instead, which a front end can
show in its own way.
"""

import inspect
import traceback
import warnings
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from types import FrameType
from typing import Generic, ParamSpec, Self, TypeVar

from farmetric._core.errors import InputError, Message, QuotedCells
from farmetric._core.wording import quote_list

Data = TypeVar("Data")
Arguments = ParamSpec("Arguments")

# `warnings.catch_warnings` acts on the whole process, so concurrent calls would mix their notes.
_collected_notes: ContextVar[list[Warning] | None] = ContextVar("notes", default=None)


class TableWarning(UserWarning):
    """A problem in the data was handled automatically, and should be checked."""


class UnparsedCellWarning(TableWarning):
    """A cell could not be parsed as its column's type, and was treated as missing.

    ``refusal`` states the same problem for a front end that refuses such a cell instead.
    """

    def __init__(self, message: str, refusal: str | None = None) -> None:
        super().__init__(message)
        self.refusal = message if refusal is None else refusal

    @classmethod
    def about(cls, column: str, kind: str, cells: Iterable[str]) -> Self:
        """Return the warning that these cells of a column are not of its kind."""
        problem = f"Column {column!r} has cells that are not {kind}s"
        examples = QuotedCells(quote_list(cells))
        message = Message(problem, ", treated as missing: ", examples, ".")
        return cls(message, refusal=f"{problem}: {examples}.")


class StoredRowWarning(TableWarning):
    """A query row is one of the model's stored rows.

    The server passes this on only to clients who may see stored rows.
    """


@dataclass(frozen=True, eq=False)
class Answer(Generic[Data]):
    """An answer pairs a function's result, ``data``, with the warnings that arose on the way."""

    data: Data
    notes: tuple[Warning, ...]

    def warn_and_unwrap(self) -> Data:
        """Pass each note on to `warn`, and return the data."""
        for note in self.notes:
            warn(note)
        return self.data


def refuse_unparsed_cells(notes: tuple[Warning, ...]) -> None:
    """Raise an `InputError` if one of the notes is an `UnparsedCellWarning`.

    A cell that someone has just typed or sent is better corrected than treated as missing.
    """
    for note in notes:
        if isinstance(note, UnparsedCellWarning):
            raise InputError(note.refusal)


def with_notes(function: Callable[Arguments, Data]) -> Callable[Arguments, Answer[Data]]:
    """Wrap a function so that it returns an `Answer`, with its calls of `warn` as the notes."""

    @wraps(function)
    def collecting(*arguments: Arguments.args, **options: Arguments.kwargs) -> Answer[Data]:
        notes: list[Warning] = []
        token = _collected_notes.set(notes)
        try:
            data = function(*arguments, **options)
            return Answer(data, tuple(notes))
        finally:
            _collected_notes.reset(token)

    return collecting


def warn(message: str | Warning, category: type[Warning] = TableWarning) -> None:
    """Add a note to the `Answer` being computed, or else issue a warning.

    The warning points at the user's line: the first one outside farmetric and scikit-learn.
    A ``message`` that is a warning already keeps its own category.
    """
    warning = message if isinstance(message, Warning) else category(message)
    notes = _collected_notes.get()
    if notes is not None:
        notes.append(warning)
        return

    frame = inspect.currentframe()
    stack_level = 1
    while frame and _module_name(frame).startswith(("farmetric.", "sklearn.")):
        frame = frame.f_back
        stack_level += 1
    warnings.warn(warning, stacklevel=stack_level)


def is_called_from(package: str) -> bool:
    """Tell whether the call stack includes a module whose name starts with ``package``."""
    stack = traceback.walk_stack(inspect.currentframe())
    return any(_module_name(frame).startswith(package) for frame, _ in stack)


def _module_name(frame: FrameType) -> str:
    name: str = frame.f_globals.get("__name__", "")
    return name
