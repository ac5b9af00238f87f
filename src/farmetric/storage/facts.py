"""What the command line remembers about a fit, such as the target's name and the scores."""

from typing import Any


def set_facts(model: Any, facts: dict[str, Any]) -> None:
    """Attach JSON-like facts to a fitted model. They are saved and loaded with it."""
    model._facts = _fit(model), facts


def get_facts(model: Any) -> dict[str, Any]:
    """The facts of a model; none once it has been fitted again, since they would be stale."""
    fit, facts = getattr(model, "_facts", (None, {}))
    return facts if fit is _fit(model) else {}


def _fit(model: Any) -> object:
    """An object that every fit replaces."""
    return model._metric if hasattr(model, "_metric") else model._record.columns
