"""The library's messages name flags and whole paths. A page has fields, and files have names."""

import os
import re
from pathlib import Path

from farmetric.data.tables.notes import SET_KIND_ADVICE

_FIELDS = {
    "sheet": "Sheet",
    "header": "First row",
    "no-header": "First row",
    "skip-rows": "Rows to skip",
    "delimiter": "Delimiter",
    "decimal": "Decimal mark",
    "date-order": "Date order",
    "encoding": "Encoding",
    "target": "Column to predict",
    "task": "Treat it as",
    "positive": "Look for",
    "group": "Keep rows together by",
    "time": "Order in time by",
    "kind": "Read as",
    "drop": "Read as",
    "id": "Read as",
}
_FLAG = re.compile(rf"(?<![\w'-])--({'|'.join(_FIELDS)})\b(?: (classification|regression)\b)?")
_TASKS = {"classification": " classes", "regression": " a number", None: ""}
_FOR_PROGRAMS = re.compile(
    r" \(in Python[^)]*\)| Or leave out --report.*| Store other columns with .*"
)


def for_the_page(message: str, folder: Path) -> str:
    message = re.sub(re.escape(f"{folder}{os.sep}") + r"\w+[/\\]", "", message)
    message = _FOR_PROGRAMS.sub("", message.replace(SET_KIND_ADVICE, "change how it is read"))
    return _FLAG.sub(lambda found: f"“{_FIELDS[found[1]]}{_TASKS[found[2]]}”", message)
