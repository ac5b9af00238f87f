"""What the command line remembers about a fit, such as the target's name and the scores."""

from typing import Any

import numpy as np

from farmetric.model.adapter import Adapter

_NAME, _NUMBER = str | None, int | float | np.integer
# The form of each fact that the program reads: a type, or a list or a dict of one type.
_FORMS: dict[str, Any] = {
    **dict.fromkeys(["source", "target", "id", "positive"], _NAME),
    **{key: [str] for key in ("columns", "dropped", "text")},
    **{key: {str: str} for key in ("conventions", "roles")},
    "n_rows": int | np.integer | None,
    "held_out": dict | None,
}
_HELD_OUT: dict[str, Any] = {"n_rows": int, "scores": {str: {str: _NUMBER}}}
_SINCE_FORMAT_2 = {"headline": str, "beats": {str: bool}, "positive": object}
_IN_FORMAT_1 = {"compared_on": str, "plain_is_as_good": bool}
_HEADLINES = "accuracy", "balanced_accuracy", "auc", "rmse"


def check_facts(facts: dict[str, Any]) -> None:
    """Refuse facts that were edited into a form that the commands could not use."""
    for key, form in _FORMS.items():
        if key in facts and not _has_form(facts[key], form):
            raise ValueError(f"the fact {key!r} has the wrong type")
    if (held_out := facts.get("held_out")) is not None and not _are_scores(held_out):
        raise ValueError("the held-out scores are incomplete")


def _are_scores(held_out: dict[str, Any]) -> bool:
    forms = _HELD_OUT | (_SINCE_FORMAT_2 if "headline" in held_out else _IN_FORMAT_1)
    if not all(key in held_out and _has_form(held_out[key], form) for key, form in forms.items()):
        return False
    scores, headline = held_out["scores"], held_out.get("headline", held_out.get("compared_on"))
    return (
        headline in _HEADLINES
        and "FARM" in scores
        and all(headline in each for each in scores.values())
        and ("coverage" not in scores["FARM"] or "mae" in scores["FARM"])
        and all(each.keys() >= scores["FARM"].keys() for each in scores.values())
    )


def _has_form(value: Any, form: Any) -> bool:
    if isinstance(form, list):
        return isinstance(value, list) and all(isinstance(item, form[0]) for item in value)
    if isinstance(form, dict):
        return isinstance(value, dict) and all(
            isinstance(key, str) and _has_form(item, form[str]) for key, item in value.items()
        )
    return isinstance(value, form)


def set_facts(model: Any, facts: dict[str, Any]) -> None:
    """Attach JSON-like facts to a fitted model. They are saved and loaded with it."""
    model._facts = _fit(model), facts


def get_facts(model: Any) -> dict[str, Any]:
    """The facts of a model; none once it has been fitted again, since they would be stale."""
    fit, facts = getattr(model, "_facts", (None, {}))
    return facts if fit is _fit(model) else {}


def _fit(model: Any) -> object:
    """An object that every fit replaces."""
    if hasattr(model, "_metric"):
        return model._metric
    record = model._record
    return record.adaptation if isinstance(record, Adapter) else record.columns.importances
