"""Upgrade the decoded sections of a file of formats 1 to 3."""

from dataclasses import replace
from typing import Any

from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes
from farmetric.storage.migrations import format_1, format_2, format_3


def upgrade_records(
    version: int, estimator: str, fitted: dict[str, Any], facts: dict[str, Any]
) -> dict[str, Any]:
    """Return today's fitted section, given the sections of a file of this format."""
    if version == 1:
        fitted = format_1.upgrade(estimator, fitted)
    elif version == 2:
        fitted = format_2.upgrade(fitted)
    fitted = format_3.upgrade(fitted)
    model = fitted.get("record")
    if not isinstance(model, Model):
        return fitted
    if version == 1:
        model = format_1.with_summaries(model)
    if isinstance(model.target, Classes) and model.target.named_positive is None:
        # These files name the positive class among the facts alone.
        model = replace(model, target=model.target.with_positive(facts.get("positive")))
    return {"record": model}


def upgrade_facts(facts: dict[str, Any]) -> dict[str, Any]:
    """Return the facts with the held-out scores of release 0.1 in today's form.

    Those lack the name of the headline score, and compare the model with plain k-NN by a flag.
    """
    held_out = facts.get("held_out")
    if not isinstance(held_out, dict):
        return facts
    held_out = dict(held_out)
    plain_is_as_good = held_out.pop("plain_is_as_good", None)
    compared_on = held_out.pop("compared_on", None)
    if "headline" not in held_out:
        held_out["headline"] = compared_on
        held_out["beats"] = {"plain k-NN": not plain_is_as_good}
        held_out["positive"] = None
    return facts | {"held_out": held_out}
