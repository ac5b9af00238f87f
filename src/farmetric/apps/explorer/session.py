"""A `Session` holds what one explorer has: its uploads, a fit and a model.

Each of those has a random key, by which a page names it. So a request that comes from another tab,
or that comes late, is refused and changes nothing.
"""

import re
import secrets
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

from farmetric._core.errors import InputError
from farmetric.apps.explorer.bodies import FitPlan
from farmetric.apps.explorer.fitting import Fit
from farmetric.apps.explorer.paging import PagedTable
from farmetric.apps.explorer.workspace import Workspace
from farmetric.storage.saved import read
from farmetric.workflows.fitting.predictor import PredictorJob


class Confirmation(Exception):
    """An action would discard what has this ``key``, so the page must ask the ``question``."""

    def __init__(self, question: str, key: str) -> None:
        super().__init__(question)
        self.question = question
        self.key = key


class Session:
    """A session replaces its fit or its model only by one that works, and never unasked.

    Attributes
    ----------
    folder : Path
        The temporary folder for uploads, fitted models and downloads.
    table_keys : list of str
        The uploads that were opened as tables, the latest last.
    fit : Fit or None
        The latest fit, until its model is opened.
    max_paged_tables : int
        So many of the tables that were last shown can still be paged.
    """

    max_paged_tables = 200

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.table_keys: list[str] = []
        self.fit: Fit | None = None
        self._files: dict[str, Path] = {}
        self._paged_tables: dict[str, PagedTable] = {}
        self._workspace: Workspace | None = None
        self._lock = threading.RLock()

    def state(self) -> dict[str, Any]:
        """Describe the tables, the fit and the model for the page."""
        with self._lock:
            workspace = self._workspace
            return {
                "tables": [
                    {"key": key, "name": self._files[key].name, "version": self.version(key)}
                    for key in self.table_keys
                ],
                "fit": None if self.fit is None else self.fit.state(),
                "model": None if workspace is None else workspace.overview(),
            }

    def close(self) -> None:
        """End the session, and leave no process behind."""
        if self.fit is not None:
            self.fit.cancel()

    # Files.

    def new_path(self, name: str, max_bytes: int = 200) -> Path:
        """Return a path for a new file, in a folder of its own.

        The name loses any special characters, so it cannot leave that folder. Of a name that is too
        long, the end is kept, since that tells the format.
        """
        safe_name = re.sub(r'[\0-\x1f<>:"/\\|?*]', "_", name).strip(". ")
        short_name = safe_name.encode()[-max_bytes:].decode(errors="ignore")
        return self._new_folder() / (short_name or "table")

    def add_file(self, path: Path) -> str:
        """Give a file a key, and return that."""
        if not path.exists():
            raise InputError(f"{path}: There is no such file. Check the name and folder.")
        key = new_key()
        self._files[key] = path.absolute()
        return key

    def file(self, key: str) -> Path:
        """Return the path of the file with this key."""
        if key not in self._files:
            raise InputError("That file is no longer open. Choose it again.")
        return self._files[key]

    def version(self, key: str) -> str:
        """Return a text that changes with the file. One that was not uploaded can be edited."""
        try:
            status = self._files[key].stat()
        except OSError:
            return "absent"
        return f"{status.st_mtime_ns}-{status.st_size}"

    def forget_file(self, key: str) -> None:
        """Drop a file that was refused, and delete it if it was uploaded."""
        path = self._files.pop(key)
        if path.is_relative_to(self.folder):
            shutil.rmtree(path.parent)

    # The model.

    def workspace(self, key: str) -> Workspace:
        """Return the open model, provided that it is the one with this key."""
        workspace = self._workspace
        if workspace is None:
            raise InputError("No model is open. Open one, or learn one from a table.")
        if workspace.key != key:
            raise InputError("Another model has been opened since. Reload this page.")
        return workspace

    def open_model(self, path: Path, discard: str | None, fit_notes: list[str] | None) -> None:
        """Replace the open model. One that was fitted here comes with the notes of its fit."""
        opened = Workspace(read(path), new_key(), fit_notes)
        with self._lock:
            current = self._workspace
            if current is not None and not current.is_saved and discard != current.key:
                raise Confirmation(
                    f"The open model, of {current.title}, has not been saved. Discard it?",
                    current.key,
                )
            self._workspace = opened

    # The fit.

    def start_fit(self, job: PredictorJob, plan: FitPlan) -> None:
        """Start a fit, in place of any other."""
        with self._lock:
            fit = self.fit
            if fit is not None and fit.status in ("running", "done") and plan.discard != fit.key:
                state = "is still running" if fit.status == "running" else "has not been opened"
                raise Confirmation(f"The fit of {fit.subject} {state}. Discard it?", fit.key)
            started = Fit(job, plan, new_key(), self._new_folder())
            self.close()
            self.fit = started

    def discard_fit(self, key: str) -> None:
        """Stop the fit with this key if it runs, and forget it."""
        with self._lock:
            self._fit_with(key).cancel()
            self.fit = None

    def open_fit(self, key: str, discard: str | None) -> None:
        """Open the model of the fit with this key, which must be done."""
        with self._lock:
            fit = self._fit_with(key)
            if fit.status != "done":
                raise InputError("That fit has no model yet.")
            self.open_model(fit.model_path, discard, fit.notes)
            self.fit = None

    def _fit_with(self, key: str) -> Fit:
        if self.fit is None or self.fit.key != key:
            raise InputError("That fit has been opened or discarded in another tab.")
        return self.fit

    # The tables that pages show.

    def add_paged_table(self, table: PagedTable) -> str:
        """Keep a table so that the page can sort, filter and page it, and return its key."""
        key = new_key()
        with self._lock:
            self._paged_tables[key] = table
            if len(self._paged_tables) > self.max_paged_tables:
                del self._paged_tables[next(iter(self._paged_tables))]
        return key

    def paged_table(self, key: str) -> PagedTable:
        """Return the table with this key."""
        table = self._paged_tables.get(key)
        if table is None:
            raise InputError("This table is out of date. Reload this page.")
        return table

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))


def new_key() -> str:
    """Return a random key, which is short enough for the page's address."""
    return secrets.token_hex(4)
