"""Read and write the contents of a model file, and check them when they are read.

Nothing here needs scikit-learn, which is slow to import. `model_file` converts between these
contents and an estimator.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from farmetric import __version__
from farmetric._core.array_checks import require
from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import one_line
from farmetric.predictor.capabilities import (
    Capability,
    HasColumns,
    HoldsData,
    InputColumns,
    require_capability,
)
from farmetric.predictor.columns.record import check_path
from farmetric.predictor.model import Model
from farmetric.storage import archive, layout
from farmetric.storage.codec import check_type, decode, encode
from farmetric.storage.facts import check_facts
from farmetric.storage.migrations.manifest import upgrade_manifest
from farmetric.storage.migrations.records import upgrade_facts, upgrade_records

_ZIP_SIGNATURE = b"PK\x03\x04"


@dataclass(frozen=True, eq=False)
class SavedModel:
    """This holds the contents of a model file.

    Attributes
    ----------
    path : str
    name : str
        The name of the estimator's class.
    parameters : dict
        The arguments of its constructor.
    fitted : dict
        Its fitted attributes, by their names without the underscores at either end.
    output : str or None
        The container that ``set_output`` chose for ``transform``.
    facts : dict
        What a front end recorded about the fit, such as the name of the target.
    """

    path: str
    name: str
    parameters: dict[str, Any]
    fitted: dict[str, Any]
    output: str | None
    facts: dict[str, Any]

    @property
    def record(self) -> Any:
        """Return the estimator's fitted record, or None for a `FARM` or `FARMCV`."""
        return self.fitted.get("record")

    def require(
        self, capability: Callable[..., Capability], action: str = "this command"
    ) -> Capability:
        """Return the record if it has this capability, or raise an InputError naming the file."""
        return require_capability(self.record, capability, action, self.name, self.path)

    @property
    def n_jobs(self) -> int | None:
        n_jobs = self.parameters.get("n_jobs")
        return n_jobs if isinstance(n_jobs, int) else None

    @property
    def is_named(self) -> bool:
        """Tell whether the training table had column names."""
        return self._input_columns.is_named

    @property
    def kinds(self) -> dict[str, str]:
        """Return the kind that each column of the training table was read as, in their order."""
        return dict(self._input_columns.kinds)

    @property
    def needed(self) -> list[str]:
        """Return the columns that the model uses."""
        return list(self._input_columns.needed)

    @cached_property
    def _input_columns(self) -> InputColumns:
        if self.record is None:
            return _linear_input_columns(self.fitted)
        if isinstance(self.record, HasColumns):
            return InputColumns.of(self.record.columns)
        input_columns: InputColumns = self.record.input_columns
        return input_columns


def read(path: str | os.PathLike[str]) -> SavedModel:
    """Read a model file of any format up to the current one, or raise an InputError."""
    name = os.fspath(path)
    with open(path, "rb") as stream:
        reader, manifest = _open_archive(stream, name)
        with reporting_damage(name):
            return _decode_contents(name, upgrade_manifest(manifest), reader)


def write(saved: SavedModel, path: str | os.PathLike[str]) -> None:
    """Write a model file in the current format, atomically."""
    arrays: list[Array] = []
    records: dict[int, int] = {}

    def section(values: dict[str, Any]) -> dict[str, Any]:
        return {key: encode(value, arrays, records) for key, value in values.items()}

    manifest = {
        "application": layout.APPLICATION,
        "format": layout.FORMAT,
        "written_by": __version__,
        "estimator": saved.name,
        "parameters": section(saved.parameters),
        "output": saved.output,
        "facts": section(saved.facts),
        "fitted": section(saved.fitted),
    }
    holds_rows = isinstance(saved.record, HoldsData)
    archive.write(path, manifest, arrays, holds_rows)


@contextmanager
def reporting_damage(path: str) -> Iterator[None]:
    """Report any error within the block as damage to the file.

    Bad bytes raise a dozen kinds of error in zipfile, zlib, json and NumPy.
    """
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        reason = one_line(reason[:120]).rstrip(". ")
        raise InputError(
            f"{path!r} is damaged or incomplete ({reason}). Copy it again, or fit the model again."
        ) from error


def _open_archive(stream: IO[bytes], path: str) -> tuple[archive.ArchiveReader, dict[str, Any]]:
    """Return a reader and the manifest, if this is a model file that this version can load."""
    not_a_model = InputError(
        f"{path!r} is not a farmetric model file. Give one that `farmetric fit` or "
        "farmetric.save wrote."
    )
    if not stream.seekable():
        raise InputError(f"{path!r} is a pipe, and a model cannot be read from one. Give a file.")
    if stream.read(len(_ZIP_SIGNATURE)) != _ZIP_SIGNATURE:
        raise not_a_model
    with reporting_damage(path):
        zipped = _open_zip(stream)
    if archive.MANIFEST not in zipped.namelist():
        raise not_a_model
    if excess := archive.exceeded_limit(zipped):
        raise InputError(f"{path!r} is too large to load: {excess}. Fit on fewer rows.")
    reader = archive.ArchiveReader(zipped)
    with reporting_damage(path):
        manifest = reader.manifest()
    if not isinstance(manifest, dict) or manifest.get("application") != layout.APPLICATION:
        raise not_a_model
    _check_format(manifest.get("format"), path)
    return reader, manifest


def _open_zip(stream: IO[bytes]) -> ZipFile:
    """Open a stream that starts as a zip file does."""
    try:
        return ZipFile(stream)
    except BadZipFile as error:
        # This looks for the record that ends a zip file.
        if not is_zipfile(stream):
            raise InputError("its end is missing") from error
        raise


def _check_format(number: Any, path: str) -> None:
    with reporting_damage(path):
        if type(number) is not int or number < 1:
            raise InputError("it has no format number")
    if number > layout.FORMAT:
        raise InputError(
            f"{path!r} has the newer format {number}, and farmetric {__version__} reads up to "
            f"format {layout.FORMAT}. Upgrade farmetric."
        )


def _decode_contents(
    path: str, manifest: dict[str, Any], reader: archive.ArchiveReader
) -> SavedModel:
    """Decode a manifest's sections, migrate them to the current format, and check them."""
    # Two parts may share an array, which is then read once.
    read_array = cache(reader.array)
    records: dict[int, Any] = {}

    def section(name: str) -> dict[str, Any]:
        return {key: decode(node, read_array, records) for key, node in manifest[name].items()}

    name = manifest["estimator"]
    if name not in layout.ESTIMATORS:
        raise InputError(f"it holds an unknown estimator, {name!r}")
    fitted = section("fitted")
    facts = section("facts")
    if manifest["format"] < layout.FORMAT:
        facts = upgrade_facts(facts)
        fitted = upgrade_records(manifest["format"], name, fitted, facts)
    fitted = _checked_attributes(name, fitted)
    if manifest["output"] not in (None, "default", "pandas", "polars"):
        raise InputError(f"it asks for an unknown output, {manifest['output']!r}")
    check_facts(facts)
    return SavedModel(path, name, section("parameters"), fitted, manifest["output"], facts)


def _checked_attributes(estimator_name: str, fitted: dict[str, Any]) -> dict[str, Any]:
    """Return the fitted attributes that this estimator has, after checking types and shapes."""
    hints = {key.strip("_"): hint for key, hint in layout.ESTIMATORS[estimator_name].items()}
    fitted = {key: fitted[key] for key in hints}
    for key, hint in hints.items():
        check_type(fitted[key], hint, key)
    record = fitted.get("record")
    if record is None:
        _check_linear(fitted)
    else:
        record.check()
    if isinstance(record, Model):
        # A classifier and a regressor have the same type of record.
        require(record.target.estimator_name == estimator_name, "the targets")
    return fitted


def _check_linear(fitted: dict[str, Any]) -> None:
    """Check the attributes that a `FARM` or `FARMCV` has in place of a record."""
    width = fitted["n_features_in"]
    names = fitted["feature_names_in"]
    if names is not None:
        require(
            names.shape == (width,) and all(isinstance(name, str) for name in names), "the names"
        )
    if "path" in fitted:
        check_path(fitted["path"], width)
    require(fitted["metric"].n_inputs == width, "the metric's inputs")


def _linear_input_columns(fitted: dict[str, Any]) -> InputColumns:
    """Describe the input of a `FARM` or `FARMCV`, whose columns are all numbers."""
    given_names = fitted["feature_names_in"]
    numbered = (f"x{position}" for position in range(fitted["n_features_in"]))
    kinds = dict.fromkeys(numbered if given_names is None else given_names, "number")
    names = list(kinds)
    needed = tuple(names[position] for position in fitted["metric"].inputs)
    return InputColumns(kinds, needed, is_named=given_names is not None)
