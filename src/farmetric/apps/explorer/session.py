"""What one explorer has open: a table, a fit that is running, and a model."""

import re
import secrets
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from farmetric._core.errors import InputError
from farmetric.apps.explorer.bodies import Plan
from farmetric.apps.explorer.fitting import Fit
from farmetric.apps.explorer.workspace import Workspace
from farmetric.storage.archive import MANIFEST
from farmetric.storage.saved import read


class Session:
    """Nothing replaces the model until its successor is whole."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.table: Path | None = None
        self.new_rows: Path | None = None
        self.fit: Fit | None = None
        self._workspace: Workspace | None = None

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            raise InputError("No model is open. Open one, or learn one from a table.")
        return self._workspace

    def state(self) -> dict[str, Any]:
        return {
            "table": self.table and self.table.name,
            "fit": self.fit and self.fit.state(),
            "model": self._workspace and self._workspace.overview(),
        }

    def open(self, path: Path) -> str:
        """Return the screen to go on to. A table is read there, where its options can be set."""
        if not path.exists():
            raise InputError(f"{path}: There is no such file. Check the name and folder.")
        if _is_model(path):
            self._set_record(path)
            return "map"
        self.close()
        self.table, self.fit = path.absolute(), None
        return "table"

    def learn(self, plan: Plan, columns: list[str]) -> None:
        assert self.table is not None
        self.close()
        self.fit = Fit(self.table, plan, columns, self.place("model").parent, self._set_record)

    def place(self, name: str) -> Path:
        """For a new file, in a folder of its own. The name is only ever a last part."""
        stem, dot, suffixes = re.sub(r'[\0-\x1f<>:"/\\|?*]', "_", name).strip(". ").partition(".")
        name = (stem[:40] or "table") + dot + suffixes[-20:]
        return Path(tempfile.mkdtemp(dir=self.folder), name)

    def close(self) -> None:
        if self.fit is not None:
            self.fit.cancel()

    def _set_record(
        self, path: Path, report: Path | None = None, notes: list[str] | None = None
    ) -> None:
        stamp = secrets.token_hex(4)
        self._workspace, self.new_rows = Workspace(read(path), stamp, report, notes or []), None


def _is_model(path: Path) -> bool:
    """A workbook is a zip file too."""
    if path.suffix.lower() == ".farm" or not zipfile.is_zipfile(path):
        return path.suffix.lower() == ".farm"
    try:
        with zipfile.ZipFile(path) as zipped:
            return MANIFEST in zipped.namelist()
    except zipfile.BadZipFile:
        return False
