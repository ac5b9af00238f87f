"""List the kinds that a column can have.

The command line imports this module before it has loaded any library, so it must stay light.
"""

from farmetric._core.errors import InputError
from farmetric._core.wording import quote

# The kinds whose cells are read as one number each.
NUMERIC_KINDS = frozenset({"number", "boolean", "date"})
# The kinds that a model learns from.
USED_KINDS = NUMERIC_KINDS | {"category", "text", "vector"}
# The kinds that a user can assign. "constant", "empty" and "leak" are only ever inferred.
ASSIGNABLE_KINDS = ("number", "category", "boolean", "date", "text", "vector", "id")


def check_kind(name: object, kind: object) -> None:
    """Raise an InputError unless a user may assign ``kind`` to the column called ``name``."""
    if not isinstance(kind, str) or kind not in ASSIGNABLE_KINDS:
        raise InputError(
            f"{quote(kind)} is not a valid kind for column {quote(name)}. Use one of "
            f"{', '.join(ASSIGNABLE_KINDS)}."
        )
