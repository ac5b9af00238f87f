"""Spell a message for the page, which has fields in place of flags and knows files by name."""

import os
import re
from pathlib import Path

from farmetric._core.errors import Message, Option

# By option, the label of the field that sets it.
_FIELD_LABELS = {
    "sheet": "Sheet",
    "header": "First row",
    "skip_rows": "Rows to skip",
    "delimiter": "Delimiter",
    "decimal": "Decimal mark",
    "date_order": "Date order",
    "encoding": "Encoding",
    "transpose": "Samples are",
    "target": "Column to predict",
    "task": "Treat it as",
    "positive": "Positive class",
    "group": "Group rows by",
    "time": "Order in time by",
    "kind": "Read as",
    "drop": "Read as",
    "id": "Read as",
}


def spell_for_page(message: str, scratch: Path) -> str:
    """Return the message with the page's labels, and without the folders of uploaded files."""
    separator = re.escape(os.sep)
    upload_folder = rf"{re.escape(str(scratch))}{separator}\w+{separator}"
    return re.sub(upload_folder, "", Message(message).spell(_spell_option))


def _spell_option(option: Option) -> str:
    """Return the page's words for an option. One that has no field stays a flag."""
    if option.name == "column_kinds":
        return "change how it is read"
    if option.name not in _FIELD_LABELS:
        return f"{option} of the command line"
    if option == Option("time", "row"):
        return f"“{_FIELD_LABELS['time']} the order of the rows”"
    label = _FIELD_LABELS[option.name]
    if option.value is None:
        return f"“{label}”"
    if option.name == "task":
        return f"“{label} {option.value}”"
    return f"“{label}” {option.value}"
