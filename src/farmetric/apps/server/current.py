"""The model that is being served, which follows its file."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from farmetric._core.effort import HasEffort
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.stack import COVERAGE
from farmetric.questions.predictions import predict
from farmetric.storage.saved import SavedModel
from farmetric.workflows.summaries.model import ModelSummary, summarise_saved

_POLL_SECONDS = 0.25


class Current(HasEffort):
    """A request takes ``saved`` once, and so is answered by one model throughout."""

    def __init__(
        self, path: str, read: Callable[[str], SavedModel], say: Callable[[str], None]
    ) -> None:
        self.path, self._read, self._say = path, read, say
        self._seen, self.is_stale = self._stamp(), False
        self.saved, self.summary = self._loaded()

    def refresh(self) -> None:
        if (stamp := self._stamp()) == self._seen:
            return
        self._seen = stamp
        try:
            self.saved, self.summary = self._loaded()
            self.is_stale = False
        except Exception as error:  # whatever is wrong with the file, the service must go on
            self.is_stale = True
            self._say(f"Warning: Still serving the earlier model. {error}")
        else:
            self._say(f"Now serving the new {self.path}.")

    @contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_POLL_SECONDS):
                self.refresh()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _loaded(self) -> tuple[SavedModel, ModelSummary]:
        """Read the model file, and return it with its summary."""
        saved = self._read(self.path)
        # Blank rows show that it answers, and load its kernels before a client waits for them.
        blank = dict.fromkeys(saved.needed if saved.is_named else saved.kinds)
        for count in 1, 100:
            predict(saved.record, [blank] * count, SERIAL, COVERAGE, novelty=True)
        return saved, summarise_saved(saved)

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            found = os.stat(self.path)
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
