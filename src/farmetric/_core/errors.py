"""Define the errors that blame the user's input, and the messages that mention options.

A message that advises an option holds it as data, so that each front end can spell it::

    raise InputError(f"Sheet {name} is empty. Choose another with ", Option("sheet"), ".")
    warn(Message("Use ", Option("time", "row"), ForPrograms(" (in Python, time=)"), "."))

As a string, such a message has the flags of the command line: "Choose another with --sheet."
The explorer calls `Message.spell` to put the labels of its fields in their place.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Option:
    """An option that a message mentions has its Python ``name``, and perhaps a ``value`` to set.

    The shell and Python show it as a flag, unless another ``text`` is given.
    """

    name: str
    value: str | None = None
    text: str | None = None

    def __str__(self) -> str:
        if self.text is not None:
            return self.text
        flag = "--" + self.name.replace("_", "-")
        return flag if self.value is None else f"{flag} {self.value}"


class ForPrograms(str):
    """This part of a message helps only in the shell or in Python, so a page omits it."""


class QuotedCells(str):
    """This part of a message quotes some cells, which differ from one chunk to the next."""


class Message(str):
    """A message is a string that remembers the ``parts`` that it was joined from.

    The parts survive `format` with named fields, and pickling. `str` and an f-string give plain
    text, so nest: ``Message(name, ": ", inner)``. `message_of` takes one out of an exception.
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        flattened: list[str | Option] = []
        for part in parts:
            flattened.extend(part.parts if isinstance(part, Message) else [part])
        message = super().__new__(cls, "".join(map(str, flattened)))
        message.parts = tuple(flattened)
        return message

    @property
    def options(self) -> list[str]:
        """Return the names of the options that the message mentions."""
        return [part.name for part in self.parts if isinstance(part, Option)]

    def format(self, *arguments: object, **fields: object) -> "Message":
        """Fill the named placeholders in the plain text, and keep the other parts."""
        filled = [
            part.format(*arguments, **fields) if type(part) is str else part for part in self.parts
        ]
        return Message(*filled)

    def spell(self, spell_option: Callable[[Option], str]) -> str:
        """Return the text for a front end that has no flags, and its own names for the options."""
        shown = [part for part in self.parts if not isinstance(part, ForPrograms)]
        return "".join(spell_option(part) if isinstance(part, Option) else part for part in shown)

    def without_examples(self) -> str:
        """Return the text that all messages about the same problem have in common."""
        return "".join(str(part) for part in self.parts if not isinstance(part, QuotedCells))


def message_of(problem: BaseException | str) -> Message:
    """Return the text of an exception or a warning, with its parts if it was given a `Message`."""
    if isinstance(problem, str):
        return Message(problem)
    if len(problem.args) == 1 and isinstance(problem.args[0], Message):
        return problem.args[0]
    return Message(str(problem))


class InputError(ValueError):
    """The data, a file or an option cannot be used. The message says why, and what to do.

    The arguments are the parts of one `Message`.
    """

    def __init__(self, *parts: str | Option) -> None:
        super().__init__(Message(*parts))


class UsageError(InputError):
    """The options are wrong in themselves or contradict each other, whatever the files hold."""
