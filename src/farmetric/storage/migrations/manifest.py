"""Upgrade the JSON of formats 1 to 3, before any record is built from it."""

from typing import Any

from farmetric.storage.layout import FORMAT
from farmetric.storage.migrations.column_notes import parse_note

# By estimator, the parameters that it no longer takes. They had no part in a fitted model's
# answers.
_REMOVED_PARAMETERS = {"FARMClassifier": ("weight_alpha", "n_targets")}

# Today's tag of each record that had another.
_NEW_TAGS = {
    "catalogue": "row_store",
    "class_stack": "old_class_stack",
    "course": "old_training_log",
    "ensemble": "old_ensemble",
    "number_stack": "old_number_stack",
    "stacked_model": "old_stacked_model",
    "twins": "duplicate_vote",
}

# By a record's old tag, today's name of each field that had another.
_NEW_FIELD_NAMES: dict[str, dict[str, str]] = {
    "adaptation": {"lengths": "norm_bounds"},
    "adapter": {"catalogue": "row_store"},
    "classes": {"looked_for": "named_positive", "places": "appearance_ranks"},
    "columns": {"stand_ins": "proxies"},
    "compact": {"clock": "time_column", "latest": "latest_time", "worded": "columns_given_as_text"},
    "dependence": {"families": "groups", "clock": "time_source"},
    "profile": {"commonest": "mode_shares", "missing": "n_missing", "sizes": "magnitudes"},
    "trees": {"numbers": "numeric_positions"},
}


def upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return the manifest with today's parameters, tags and fields."""
    if manifest["format"] == FORMAT:
        return manifest
    removed = _REMOVED_PARAMETERS.get(manifest["estimator"], ())
    parameters = {
        name: value for name, value in manifest["parameters"].items() if name not in removed
    }
    fitted = {name: _upgraded(node) for name, node in manifest["fitted"].items()}
    if manifest["estimator"] in ("FARM", "FARMCV"):
        fitted["shrinkage"] = 0.0
    return manifest | {"parameters": parameters, "fitted": fitted}


def _upgraded(node: Any) -> Any:
    """Return an encoded value in which every record has today's tag and fields."""
    if isinstance(node, list):
        return [_upgraded(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "items" in node:
        return node | {"items": _upgraded(node["items"])}
    if "fields" not in node:
        return node
    tag = node["type"]
    new_names = _NEW_FIELD_NAMES.get(tag, {})
    fields = {new_names.get(name, name): _upgraded(value) for name, value in node["fields"].items()}
    if tag == "schema":
        # Decoding leaves a record that is already built as it is.
        fields["notes"] = list(map(parse_note, fields["notes"]))
    return node | {"type": _NEW_TAGS.get(tag, tag), "fields": fields}
