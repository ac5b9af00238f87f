"""A `Session` holds what one explorer has open: a table, a fit and a model."""

import re
import secrets
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from farmetric._core.errors import InputError
from farmetric.apps.explorer.bodies import FitPlan
from farmetric.apps.explorer.fitting import Fit
from farmetric.apps.explorer.workspace import Workspace
from farmetric.storage.archive import MANIFEST
from farmetric.storage.saved import read


class Session:
    """A session keeps its model until another has been read or fitted without an error.

    Attributes
    ----------
    folder : Path
        The temporary folder for uploads, fitted models and downloads.
    table : Path or None
        The table to fit.
    new_rows_file : Path or None
        The latest upload of rows for the open model to predict.
    fit : Fit or None
        The latest fit of the table, which may have ended.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.table: Path | None = None
        self.new_rows_file: Path | None = None
        self.fit: Fit | None = None
        self._workspace: Workspace | None = None

    @property
    def workspace(self) -> Workspace:
        """Return the open model, or raise an InputError if there is none."""
        if self._workspace is None:
            raise InputError("No model is open. Open one, or learn one from a table.")
        return self._workspace

    def state(self) -> dict[str, Any]:
        """Describe the table, the fit and the model for the page."""
        # The fit is read first, so that one which is done always comes with its model.
        return {
            "table": None if self.table is None else self.table.name,
            "fit": None if self.fit is None else self.fit.state(),
            "model": None if self._workspace is None else self._workspace.overview(),
        }

    def open(self, path: Path) -> str:
        """Open a model file or a table, and return the name of the screen to show next.

        A table is not read until that screen, where its options can be set.
        """
        if not path.exists():
            raise InputError(f"{path}: There is no such file. Check the name and folder.")
        if _is_model_file(path):
            self._open_model(path)
            return "map"
        self.cancel_fit()
        self.table = path.absolute()
        self.fit = None
        return "table"

    def start_fit(self, plan: FitPlan, columns: list[str]) -> None:
        """Start to fit the table, which has these columns, in place of any running fit."""
        assert self.table is not None
        self.cancel_fit()
        self.fit = Fit(self.table, plan, columns, self._new_folder(), self._open_model)

    def cancel_fit(self) -> None:
        """Stop the fit, if one is running."""
        if self.fit is not None:
            self.fit.cancel()

    def close(self) -> None:
        """End the session, and leave no process behind."""
        self.cancel_fit()

    def new_path(self, name: str) -> Path:
        """Return a path for a new file, in a folder of its own.

        The name is shortened and loses any special characters, so it cannot leave that folder.
        """
        safe_name = re.sub(r'[\0-\x1f<>:"/\\|?*]', "_", name).strip(". ")
        stem, dot, suffixes = safe_name.partition(".")
        short_name = (stem[:40] or "table") + dot + suffixes[-20:]
        return self._new_folder() / short_name

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def _open_model(
        self, path: Path, report: Path | None = None, notes: list[str] | None = None
    ) -> None:
        """Replace the open model. One that was fitted here comes with its report and notes."""
        stamp = secrets.token_hex(4)
        self._workspace = Workspace(read(path), stamp, report, notes or [])
        self.new_rows_file = None


def _is_model_file(path: Path) -> bool:
    """Tell a model file from a table, by its suffix or else by its manifest."""
    if path.suffix.lower() == ".farm":
        return True
    if not zipfile.is_zipfile(path):
        return False
    # A workbook is a zip file too.
    try:
        with zipfile.ZipFile(path) as zipped:
            return MANIFEST in zipped.namelist()
    except zipfile.BadZipFile:
        return False
