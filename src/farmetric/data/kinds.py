"""The kinds of columns. The command line imports this before it has loaded any library."""

from farmetric._core.errors import InputError
from farmetric._core.wording import quote

NUMERIC_KINDS = frozenset({"number", "boolean", "date"})
USED_KINDS = NUMERIC_KINDS | {"category", "text", "vector"}
# Those that a user can give a column. "constant", "empty" and "leak" are only ever found.
CHOICES = ("number", "category", "boolean", "date", "text", "vector", "id")


def check_kind(name: object, kind: object) -> None:
    """Refuse a kind that a user cannot give."""
    if not isinstance(kind, str) or kind not in CHOICES:
        raise InputError(
            f"{quote(kind)} is no kind for column {quote(name)}. Use one of {', '.join(CHOICES)}."
        )
