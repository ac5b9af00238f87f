"""What the user should know about an answer: collected beside it, or else given as a warning."""

import inspect
import traceback
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Generic, ParamSpec, TypeVar

from farmetric._core.errors import InputError

Data = TypeVar("Data")
Arguments = ParamSpec("Arguments")

# Python's warnings belong to the whole process, so two questions at once would share them.
_collected: ContextVar[list[Warning] | None] = ContextVar("notes", default=None)


class TableWarning(UserWarning):
    """Something in the data was worked round, and the user should know."""


class UnreadWarning(TableWarning):
    """A cell is not of its column's kind."""


class OwnRowWarning(TableWarning):
    """A row is a stored one. The server says so only to those who may see stored rows."""


@dataclass(frozen=True, eq=False)
class Answer(Generic[Data]):
    data: Data
    notes: tuple[Warning, ...]

    def warned(self) -> Data:
        """The data, with each note given as a warning."""
        for note in self.notes:
            warn(str(note), type(note))
        return self.data


def refuse_unread(notes: tuple[Warning, ...]) -> None:
    """A cell that someone has just typed or sent is better corrected than taken for missing."""
    for note in notes:
        if isinstance(note, UnreadWarning):
            raise InputError(str(note).replace(", treated as missing", ""))


def with_notes(question: Callable[Arguments, Data]) -> Callable[Arguments, Answer[Data]]:
    """Make a function return what it would have warned of."""

    @wraps(question)
    def ask(*arguments: Arguments.args, **options: Arguments.kwargs) -> Answer[Data]:
        notes: list[Warning] = []
        token = _collected.set(notes)
        try:
            return Answer(question(*arguments, **options), tuple(notes))
        finally:
            _collected.reset(token)

    return ask


def warn(message: str, category: type[Warning] = TableWarning) -> None:
    """Note something for the answer in hand, or else warn at the caller's own line."""
    if (notes := _collected.get()) is not None:
        notes.append(category(message))
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("farmetric.", "sklearn.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def is_called_from(package: str) -> bool:
    return any(
        frame.f_globals.get("__name__", "").startswith(package)
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
