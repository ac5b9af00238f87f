"""Open a file or the model of a fit, and answer the questions that belong to no screen."""

import zipfile
from contextlib import closing
from pathlib import Path

from farmetric._core.errors import InputError, message_of
from farmetric.apps.explorer.bodies import (
    EmptyBody,
    FileChoice,
    FitChoice,
    PageRequest,
    ReadOptions,
)
from farmetric.apps.explorer.paging import Json
from farmetric.apps.explorer.session import Session
from farmetric.data.files import read_chunks
from farmetric.storage.archive import MANIFEST


def state(session: Session, _: EmptyBody) -> Json:
    """Return the tables, the fit and the model."""
    return session.state()


def open_file(session: Session, body: FileChoice) -> Json:
    """Open a model or a table, and name the screen to show. A refused file changes nothing."""
    path = session.file(body.file)
    try:
        if _is_model_file(path):
            session.open_model(path, body.discard, fit_notes=None)
            return {"screen": "map"}
        _refuse_unless_table(path)
    except InputError:
        session.forget_file(body.file)
        raise
    if body.file not in session.table_keys:
        session.table_keys.append(body.file)
    return {"screen": "table"}


def open_fit(session: Session, body: FitChoice) -> Json:
    """Open the model of a fit that is done."""
    session.open_fit(body.fit, body.discard)
    return {}


def discard_fit(session: Session, body: FitChoice) -> Json:
    """Cancel a fit, or drop one that has ended."""
    session.discard_fit(body.fit)
    return {}


def page(session: Session, body: PageRequest) -> Json:
    """Return another page of a table that some screen shows."""
    return session.paged_table(body.key).page(body.page, body.sort, body.descending, body.search)


def _refuse_unless_table(path: Path) -> None:
    """Raise the error of a file's first rows, unless the Table screen has an option for it."""
    try:
        with closing(read_chunks(path, keeps_text=True)) as chunks:
            next(chunks)
    except InputError as error:
        if ReadOptions.model_fields.keys().isdisjoint(message_of(error).options):
            raise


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
