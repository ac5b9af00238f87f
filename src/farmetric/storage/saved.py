"""A model file's checked contents. Handling them needs no scikit-learn, which is slow to import."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import IO, Any
from zipfile import ZipFile

from farmetric import __version__
from farmetric._core.array_checks import require
from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import one_line
from farmetric.distillation.model import Compact
from farmetric.embeddings.model import Adapter
from farmetric.predictor.columns.record import Selection, check_path
from farmetric.predictor.model import Model
from farmetric.storage import archive, layout
from farmetric.storage.codec import check_type, decode, encode
from farmetric.storage.facts import check_facts
from farmetric.storage.migrations.manifest import upgrade_manifest
from farmetric.storage.migrations.records import upgrade_facts, upgrade_records
from farmetric.table_metric.model import TableMetric

_ZIP_START = b"PK\x03\x04"
_WITH_COLUMNS = Model, Compact, Selection, TableMetric


@dataclass(frozen=True, eq=False)
class Saved:
    """``name`` is the estimator's class, and ``fitted`` its attributes by their names in a file."""

    path: str
    name: str
    parameters: dict[str, Any]
    fitted: dict[str, Any]
    output: str | None
    facts: dict[str, Any]

    @property
    def record(self) -> Any:
        """All that the estimator learned, unless it is a `FARM` or `FARMCV`."""
        return self.fitted.get("record")

    @property
    def n_jobs(self) -> int | None:
        n_jobs = self.parameters.get("n_jobs")
        return n_jobs if isinstance(n_jobs, int) else None

    @property
    def is_named(self) -> bool:
        """Whether the training table had names."""
        if isinstance(self.record, _WITH_COLUMNS):
            return self.record.columns.encoding.named
        if isinstance(self.record, Adapter):
            return bool(self.record.names)
        return self.fitted["feature_names_in"] is not None

    @property
    def kinds(self) -> dict[str, str]:
        """The training table's columns in their order, and what each was read as."""
        if isinstance(self.record, _WITH_COLUMNS):
            schema = self.record.columns.schema
            return dict(zip(schema.names, schema.kinds, strict=True))
        if isinstance(self.record, Adapter):
            names = self.record.names or ("x0",)
            return dict.fromkeys(names, "vector" if len(names) == 1 else "number")
        numbered = (f"x{position}" for position in range(self.fitted["n_features_in"]))
        return dict.fromkeys(
            self.fitted["feature_names_in"] if self.is_named else numbered, "number"
        )

    @property
    def needed(self) -> list[str]:
        """The columns that the model uses."""
        if isinstance(self.record, _WITH_COLUMNS):
            return list(self.record.columns.encoding.names)
        names = list(self.kinds)
        if isinstance(self.record, Adapter):
            return names
        return [names[position] for position in self.fitted["metric"].inputs]


def read(path: str | os.PathLike[str]) -> Saved:
    name = os.fspath(path)
    with open(path, "rb") as stream:
        reader, manifest = _open(stream, name)
        with damage(name):
            return _contents(name, upgrade_manifest(manifest), reader)


def write(saved: Saved, path: str | os.PathLike[str]) -> None:
    """In the current format, whole or not at all."""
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
    holds_rows = isinstance(saved.record, Model | Adapter | TableMetric)
    archive.write(path, manifest, arrays, holds_rows)


@contextmanager
def damage(path: str) -> Iterator[None]:
    """Bad bytes raise a dozen kinds of error in zipfile, zlib, json and NumPy; all mean this."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        why = one_line(why[:120]).rstrip(". ")
        if why == "File is not a zip file":
            why = "its end is missing"
        raise InputError(
            f"{path!r} is damaged or incomplete ({why}). Copy it again, or fit the model again."
        ) from error


def _open(stream: IO[bytes], path: str) -> tuple[archive.ArchiveReader, dict[str, Any]]:
    foreign = InputError(
        f"{path!r} is not a farmetric model file. Give one that `farmetric fit` or "
        "farmetric.save wrote."
    )
    if not stream.seekable():
        raise InputError(f"{path!r} is a pipe, and a model cannot be read from one. Give a file.")
    if stream.read(len(_ZIP_START)) != _ZIP_START:
        raise foreign
    with damage(path):
        zipped = ZipFile(stream)
    if archive.MANIFEST not in zipped.namelist():
        raise foreign
    if why := archive.excess(zipped):
        raise InputError(f"{path!r} is too large to load: {why}. Fit on fewer rows.")
    reader = archive.ArchiveReader(zipped)
    with damage(path):
        manifest = reader.manifest()
    if not isinstance(manifest, dict) or manifest.get("application") != layout.APPLICATION:
        raise foreign
    version = manifest.get("format")
    with damage(path):
        if type(version) is not int or version < 1:
            raise InputError("it has no format number")
    if version > layout.FORMAT:
        raise InputError(
            f"{path!r} has the newer format {version}, and farmetric {__version__} reads up to "
            f"format {layout.FORMAT}. Upgrade farmetric."
        )
    return reader, manifest


def _contents(path: str, manifest: dict[str, Any], reader: archive.ArchiveReader) -> Saved:
    # Two parts may share an array, which is then read once.
    array, records = cache(reader.array), dict[int, Any]()

    def section(name: str) -> dict[str, Any]:
        return {key: decode(node, array, records) for key, node in manifest[name].items()}

    name = manifest["estimator"]
    if name not in layout.ESTIMATORS:
        raise InputError(f"it holds an unknown estimator, {name!r}")
    fitted = section("fitted")
    facts = section("facts")
    if manifest["format"] < layout.FORMAT:
        facts = upgrade_facts(facts)
        fitted = upgrade_records(manifest["format"], name, fitted, facts)
    hints = {key.strip("_"): hint for key, hint in layout.ESTIMATORS[name].items()}
    fitted = {key: fitted[key] for key in hints}
    for key, hint in hints.items():
        check_type(fitted[key], hint, key)
    if (record := fitted.get("record")) is None:
        _check_linear(fitted)
    else:
        record.check()
    if isinstance(record, Model):
        require(record.target.estimator_name == name, "the targets")
    if manifest["output"] not in (None, "default", "pandas", "polars"):
        raise InputError(f"it asks for an unknown output, {manifest['output']!r}")
    check_facts(facts)
    return Saved(path, name, section("parameters"), fitted, manifest["output"], facts)


def _check_linear(fitted: dict[str, Any]) -> None:
    """A `FARM` or `FARMCV` has its attributes in place of a record."""
    width = fitted["n_features_in"]
    if (names := fitted["feature_names_in"]) is not None:
        require(names.shape == (width,) and all(isinstance(n, str) for n in names), "the names")
    if "path" in fitted:
        check_path(fitted["path"], width)
    require(fitted["metric"].n_inputs == width, "the metric's inputs")
