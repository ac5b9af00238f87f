"""`save` and `load`."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any
from zipfile import ZipFile

from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from farmetric import __version__
from farmetric.arrays import Array
from farmetric.estimators.checks import check_parameters
from farmetric.model.fitted import Model
from farmetric.model.targets import Classes
from farmetric.storage import archive, format_1, layout
from farmetric.storage.codec import UnstorableError, check_type, decode, encode
from farmetric.storage.consistency import check_linear, check_record, require
from farmetric.storage.facts import get_facts, set_facts
from farmetric.wording import one_line

_APPLICATION = "farmetric"
_ZIP_START = b"PK\x03\x04"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that holds no code, and that later versions can open.

    A classifier's or regressor's file holds its training rows' kept columns, ids and targets:
    share it as you would share those. If the save fails or is interrupted, an existing file stays
    as it was.

    Parameters
    ----------
    model : FARM, FARMCV, FARMClassifier, FARMRegressor or FARMSelector
    path : str or path-like
        By convention it ends in ``.farm``.

    Warns
    -----
    UserWarning
        If a parameter is code or state, such as your own `Loss`, a splitter or a RandomState. It
        is saved as its default, which matters only if the loaded model is fitted again.
    """
    name = next((n for n, (kind, _) in layout.ESTIMATORS.items() if type(model) is kind), None)
    if name is None:
        raise TypeError(
            f"save(model, path) takes one of {', '.join(layout.ESTIMATORS)}, not a "
            f"{type(model).__name__}. Use joblib for a pipeline or a subclass."
        )
    check_is_fitted(model)
    arrays: list[Array] = []
    manifest = {
        "application": _APPLICATION,
        "format": layout.FORMAT,
        "written_by": __version__,
        "estimator": name,
        "parameters": _parameters(model, arrays),
        "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
        "facts": {key: encode(fact, arrays) for key, fact in get_facts(model).items()},
        "fitted": {
            attribute.strip("_"): encode(_fitted(model, attribute), arrays)
            for attribute in layout.ESTIMATORS[name][1]
        },
    }
    archive.write(path, manifest, arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or the command line wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    FARM, FARMCV, FARMClassifier, FARMRegressor or FARMSelector
        Fitted, and with the same results as the model that was saved.

    Raises
    ------
    ValueError
        If the file is no model file, or is damaged, too large or from a newer format.
    OSError
        If it cannot be opened.
    """
    shown = repr(os.fspath(path))
    with open(path, "rb") as stream:
        reader, manifest = _open(stream, shown)
        with _damage(shown):
            return _build(manifest, reader)


def _parameters(model: Any, arrays: list[Array]) -> dict[str, Any]:
    given, stored = model.get_params(deep=False), {}
    check_parameters(given)
    for name, value in given.items():
        before = len(arrays)
        try:
            stored[name] = encode(value, arrays)
        except UnstorableError as error:
            del arrays[before:]
            default = type(model)().get_params()[name]
            stored[name] = encode(default, arrays)
            warnings.warn(
                f"{name} is saved as {default!r}, since {error}. The loaded model gives the same "
                f"results; set {name} again before you refit it.",
                stacklevel=3,
            )
    return stored


def _fitted(model: Any, attribute: str) -> Any:
    if attribute == "feature_names_in_":
        return getattr(model, attribute, None)
    value = getattr(model, attribute)
    if isinstance(value, Model) and isinstance(value.target, Classes):
        try:
            encode(value.target.labels, [])
        except UnstorableError as error:
            warnings.warn(f"The labels are saved as text, since {error}.", stacklevel=3)
            labels = value.target.labels.astype(str).astype(object)
            return replace(value, target=replace(value.target, labels=labels))
    return value


def _open(stream: IO[bytes], shown: str) -> tuple[archive.Reader, dict[str, Any]]:
    foreign = ValueError(
        f"{shown} is not a farmetric model file. Give one that `farmetric fit` or "
        "farmetric.save wrote."
    )
    if not stream.seekable():
        raise ValueError(f"{shown} is a pipe, and a model cannot be read from one. Give a file.")
    if stream.read(len(_ZIP_START)) != _ZIP_START:
        raise foreign
    with _damage(shown):
        zipped = ZipFile(stream)
    if archive.MANIFEST not in zipped.namelist():
        raise foreign
    if why := archive.excess(zipped):
        raise ValueError(f"{shown} is too large to load: {why}. Fit on fewer rows.")
    reader = archive.Reader(zipped)
    with _damage(shown):
        manifest = reader.manifest()
    if not isinstance(manifest, dict) or manifest.get("application") != _APPLICATION:
        raise foreign
    version = manifest.get("format")
    with _damage(shown):
        if type(version) is not int or version < 1:
            raise ValueError("it has no format number")
    if version > layout.FORMAT:
        raise ValueError(
            f"{shown} has the newer format {version}, and farmetric {__version__} reads up to "
            f"format {layout.FORMAT}. Upgrade farmetric."
        )
    return reader, manifest


@contextmanager
def _damage(shown: str) -> Iterator[None]:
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
        raise ValueError(
            f"{shown} is damaged or incomplete ({why}). Copy it again, or fit the model again."
        ) from error


def _build(manifest: dict[str, Any], reader: archive.Reader) -> Any:
    def section(name: str) -> dict[str, Any]:
        return {key: decode(node, reader.array) for key, node in manifest[name].items()}

    if manifest["estimator"] not in layout.ESTIMATORS:
        raise ValueError(f"it holds an unknown estimator, {manifest['estimator']!r}")
    kind, attributes = layout.ESTIMATORS[manifest["estimator"]]
    parameters, fitted = section("parameters"), section("fitted")
    check_parameters(parameters)
    model, is_old = kind(**parameters), manifest["format"] == 1
    if is_old:
        fitted = format_1.upgrade(manifest["estimator"], fitted)
    for attribute, hint in attributes.items():
        value = fitted[attribute.strip("_")]
        check_type(value, hint, attribute.strip("_"))
        if value is not None or attribute != "feature_names_in_":
            setattr(model, attribute, value)
    if (record := fitted.get("record")) is None:
        check_linear(model)
    else:
        check_record(record)
        if isinstance(record, Model):
            require(isinstance(record.target, Classes) == is_classifier(model), "the targets")
            record = format_1.with_directions(record) if is_old else record
        model._adopt(record)
    if manifest["output"] not in (None, "default", "pandas", "polars"):
        raise ValueError(f"it asks for an unknown output, {manifest['output']!r}")
    model.set_output(transform=manifest["output"])
    if facts := section("facts"):
        set_facts(model, facts)
    return model
