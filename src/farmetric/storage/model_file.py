"""Save a fitted estimator to a model file, and load it again."""

import os
import warnings
from dataclasses import replace
from typing import Any

from sklearn.utils.validation import check_is_fitted

from farmetric.estimators.adapter import FARMAdapter
from farmetric.estimators.classifier import FARMClassifier
from farmetric.estimators.compact import CompactModel
from farmetric.estimators.farm import FARM
from farmetric.estimators.farm_cv import FARMCV
from farmetric.estimators.linker import FARMLinker
from farmetric.estimators.metric import FARMMetric
from farmetric.estimators.parameters import check_parameters
from farmetric.estimators.regressor import FARMRegressor
from farmetric.estimators.selector import FARMSelector
from farmetric.predictor.targets import Classes
from farmetric.storage import layout
from farmetric.storage.codec import UnstorableError, encode
from farmetric.storage.facts import get_facts, set_facts
from farmetric.storage.saved import SavedModel, read, reporting_damage, write

_ESTIMATOR_CLASSES = {
    kind.__name__: kind
    for kind in (
        CompactModel,
        FARM,
        FARMAdapter,
        FARMCV,
        FARMClassifier,
        FARMLinker,
        FARMMetric,
        FARMRegressor,
        FARMSelector,
    )
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that holds no code, and that later versions can open.

    The file of a classifier, a regressor or a `FARMMetric` holds its training rows' kept columns,
    ids and targets, and a linker's holds its records: share it as you would share those. Only its
    owner can read a new file that holds rows, and a file that is replaced keeps its permissions. If
    the save fails or is interrupted, an existing file stays as it was.

    Parameters
    ----------
    model : estimator
        Any of this package's, or a `CompactModel`.
    path : str or path-like
        By convention it ends in ``.farm``.

    Warns
    -----
    UserWarning
        If a parameter is code or state, such as your own `Loss`, a splitter or a RandomState. It
        is saved as its default, which matters only if the loaded model is fitted again.
    """
    name = type(model).__name__
    if name not in layout.ESTIMATORS or type(model) is not _ESTIMATOR_CLASSES[name]:
        raise TypeError(
            f"save(model, path) takes one of {', '.join(layout.ESTIMATORS)}, not a "
            f"{type(model).__name__}. Use joblib for a pipeline or a subclass."
        )
    check_is_fitted(model)
    fitted = {key.strip("_"): _storable_attribute(model, key) for key in layout.ESTIMATORS[name]}
    output = getattr(model, "_output", None)
    parameters = _storable_parameters(model)
    write(SavedModel(os.fspath(path), name, parameters, fitted, output, get_facts(model)), path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or the command line wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator
        Fitted, and with the same results as the model that was saved.

    Raises
    ------
    ValueError
        If the file is no model file, or is damaged, too large or from a newer format.
    OSError
        If it cannot be opened.
    """
    return estimator_from_saved(read(path))


def estimator_from_saved(saved: SavedModel) -> Any:
    """Build the fitted estimator from the checked contents of a model file."""
    with reporting_damage(saved.path):
        check_parameters(saved.parameters)
        model: Any = _ESTIMATOR_CLASSES[saved.name](**saved.parameters)
        if saved.record is not None:
            model._set_record(saved.record)
        else:
            for attribute in layout.ESTIMATORS[saved.name]:
                value = saved.fitted[attribute.strip("_")]
                if value is not None:
                    setattr(model, attribute, value)
        if hasattr(model, "set_output"):
            model.set_output(transform=saved.output)
    if saved.facts:
        set_facts(model, saved.facts)
    return model


def _storable_parameters(model: Any) -> dict[str, Any]:
    """Return the parameters, with a warning and the default for any that a file cannot hold."""
    parameters: dict[str, Any] = model.get_params(deep=False)
    check_parameters(parameters)
    for name, value in parameters.items():
        try:
            encode(value, [], {})
        except UnstorableError as error:
            if isinstance(value, os.PathLike):
                parameters[name] = os.fspath(value)
                continue
            default = type(model)().get_params()[name]
            parameters[name] = default
            warnings.warn(
                f"{name} is saved as {default!r}, since {error}. The loaded model gives the same "
                f"results; set {name} again before you refit it.",
                stacklevel=3,
            )
    return parameters


def _storable_attribute(model: Any, attribute: str) -> Any:
    """Return a fitted attribute. Labels that a file cannot hold become text, with a warning."""
    if attribute == "feature_names_in_":
        return getattr(model, attribute, None)
    value = getattr(model, attribute)
    target = getattr(value, "target", None)
    if isinstance(target, Classes):
        try:
            encode(target.labels, [], {})
        except UnstorableError as error:
            warnings.warn(f"The labels are saved as text, since {error}.", stacklevel=3)
            labels = target.labels.astype(str).astype(object)
            return replace(value, target=replace(target, labels=labels))
    return value
