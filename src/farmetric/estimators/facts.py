"""Attach to an estimator what the command line knows about its fit, such as the target's name."""

from typing import Any

from farmetric.embeddings.model import Adapter


def set_facts(model: Any, facts: dict[str, Any]) -> None:
    """Attach JSON-like facts to a fitted model. They are saved and loaded with it."""
    model._facts = (_fit_token(model), facts)


def get_facts(model: Any) -> dict[str, Any]:
    """Return the facts of a model. They are empty once it has been fitted again."""
    token, facts = getattr(model, "_facts", (None, {}))
    return facts if facts and token is _fit_token(model) else {}


def refitted_facts(facts: dict[str, Any], n_rows: int, has_new_rows: bool) -> dict[str, Any]:
    """Return the facts that hold after a refit. The held-out scores were another model's."""
    if not facts:
        return {}
    source = None if has_new_rows else facts.get("source")
    return facts | {"held_out": None, "n_rows": n_rows, "source": source}


def _fit_token(model: Any) -> object:
    """Return an object that every fit replaces, and so shows whether the facts are stale."""
    if hasattr(model, "_metric"):
        return model._metric
    record = model._record
    return record.adaptation if isinstance(record, Adapter) else record.columns.importances
