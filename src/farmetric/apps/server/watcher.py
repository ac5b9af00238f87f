"""Hold the model that is being served, and reload it when its file changes."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from farmetric._core.effort import HasEffort
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.capabilities import Predicts
from farmetric.predictor.stack import COVERAGE
from farmetric.questions.predictions import predict
from farmetric.storage.saved import SavedModel
from farmetric.workflows.summaries.model import ModelSummary, summarise_saved


@dataclass(frozen=True, eq=False)
class ServedModel:
    """This holds one version of the model file: its contents, their record and their summary."""

    saved: SavedModel
    record: Predicts
    summary: ModelSummary


class ModelWatcher(HasEffort):
    """This holds the latest version of a model file that could be loaded.

    Parameters
    ----------
    path : str
    read : callable
        It reads the model file at a path.
    say : callable
        It receives a message after each attempt to reload.

    Attributes
    ----------
    model : ServedModel
        A request reads this once, and so is answered by one version throughout.
    is_stale : bool
        Whether the file has since been deleted, or replaced by one that cannot be served.
    """

    def __init__(
        self, path: str, read: Callable[[str], SavedModel], say: Callable[[str], None]
    ) -> None:
        self.path = path
        self._read = read
        self._say = say
        self._last_signature = self._file_signature()
        self.is_stale = False
        self.model = self._load()

    def refresh(self) -> None:
        """Reload the file if it has changed. If that fails, keep the earlier model."""
        signature = self._file_signature()
        if signature == self._last_signature:
            return
        self._last_signature = signature
        try:
            self.model = self._load()
        except Exception as error:
            # Whatever is wrong with the file, the service must go on.
            self.is_stale = True
            self._say(f"Warning: Still serving the earlier model. {error}")
        else:
            self.is_stale = False
            self._say(f"Now serving the new {self.path}.")

    @contextmanager
    def watching(self, poll_seconds: float = 0.25) -> Iterator[None]:
        """Poll the file from a background thread, until the context ends."""
        stopped = threading.Event()

        def watch() -> None:
            while not stopped.wait(poll_seconds):
                self.refresh()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def _load(self) -> ServedModel:
        """Read the model file, and warm the model up."""
        saved = self._read(self.path)
        record = saved.require(Predicts)
        # Blank rows show that it answers, and load its kernels before a client waits for them.
        blank_row = dict.fromkeys(saved.needed if saved.is_named else saved.kinds)
        for n_rows in (1, 100):
            predict(record, [blank_row] * n_rows, SERIAL, COVERAGE, novelty=True)
        return ServedModel(saved, record, summarise_saved(saved))

    def _file_signature(self) -> tuple[int, ...] | None:
        """Return numbers that change whenever the file does, or None if it is gone."""
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
