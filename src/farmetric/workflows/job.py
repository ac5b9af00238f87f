"""Define what all jobs share: their base class, and the listener that they report to."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from farmetric._core.effort import HasEffort
from farmetric._core.errors import Option, UsageError, message_of
from farmetric.estimators.progress import progress_listener

Estimator = TypeVar("Estimator", bound=HasEffort)

_DEVELOPER_WARNINGS = (
    DeprecationWarning,
    PendingDeprecationWarning,
    FutureWarning,
    ResourceWarning,
)


@dataclass(frozen=True, kw_only=True)
class Job(HasEffort):
    """A job specifies a piece of work. Each subclass has a method ``run(listener)``."""

    def with_effort(self, estimator: Estimator) -> Estimator:
        """Give an estimator this job's effort, and return it."""
        estimator.effort = self.effort
        return estimator


class Listener:
    """A listener hears what a job has to say while it runs. This base class shows none of it.

    A front end overrides the ``on_`` methods, and runs its jobs inside `listening`.

    Attributes
    ----------
    warnings : list of str
        The distinct warnings so far. A result's notes do not include them.
    """

    # Whether an estimator draws its own bar on a terminal, instead of calling `on_progress`.
    allows_progress_bar = False

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._seen_problems: set[str] = set()
        self._muted_sentences: tuple[str, ...] = ()
        self._muted_categories: tuple[type[Warning], ...] = ()

    def on_note(self, message: str) -> None:
        """Receive a remark on how the input was understood."""

    def on_warning(self, message: str) -> None:
        """Receive one of the library's warnings, the first time that it arises."""

    def on_status(self, activity: str) -> None:
        """Receive the step that the job starts, such as "Reading 100 rows"."""

    def on_progress(self, stage: str, share: float) -> None:
        """Receive a fit's stage and the share of the fit just completed, from any thread."""

    def note(self, *messages: str) -> None:
        """Pass each message to `on_note`."""
        for message in messages:
            self.on_note(message)

    def mute_sentences(self, sentences: Iterable[str]) -> None:
        """Drop later warnings that only repeat one of these sentences."""
        self._muted_sentences += tuple(sentences)

    def mute_category(self, category: type[Warning]) -> None:
        """Drop later warnings of this category."""
        self._muted_categories += (category,)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Direct the library's warnings and progress here. This acts on the whole process."""
        with warnings.catch_warnings(), ExitStack() as stack:
            warnings.simplefilter("always", UserWarning)
            for category in _DEVELOPER_WARNINGS:
                warnings.simplefilter("ignore", category)
            warnings.showwarning = self._receive_warning
            if not self.allows_progress_bar:
                stack.callback(progress_listener.reset, progress_listener.set(self.on_progress))
            yield

    def _receive_warning(self, message: Warning | str, *_: object, **__: object) -> None:
        """Pass on a warning, unless it is muted or repeats one with other example cells."""
        text = message_of(message)
        if isinstance(message, self._muted_categories) or text.startswith(self._muted_sentences):
            return
        problem = text.without_examples()
        if problem not in self._seen_problems:
            self._seen_problems.add(problem)
            self.warnings.append(text)
            self.on_warning(text)


def refuse_beside(option: str, /, **others: object) -> None:
    """Raise a `UsageError` if any of the ``others`` is set, since it contradicts ``option``."""
    for name, value in others.items():
        if value:
            raise UsageError(
                Option(name), " does not go with ", Option(option), ". Leave one of them out."
            )
