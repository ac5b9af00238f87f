"""Check that pandas arguments which describe the same rows list them in the same order.

Rows are paired by position, as in scikit-learn. An index that says otherwise is refused, and never
used to align them: a shuffled frame beside a Series whose index was reset is right by position, a
sorted frame beside the original Series is right by label, and their indexes look alike.
"""

from typing import Any

import pandas as pd

from farmetric._core.errors import InputError
from farmetric._core.wording import quote


def check_row_order(*values: Any) -> None:
    """Raise an InputError if two frames or Series have the same index labels in another order."""
    indexed = []
    for value in values:
        members = value.values() if isinstance(value, dict) else [value]
        indexed += [member for member in members if isinstance(member, pd.DataFrame | pd.Series)]
    for other in indexed[1:]:
        if _is_reordered(indexed[0].index, other.index):
            raise InputError(_mismatch_message(indexed[0], other))


def _is_reordered(first: pd.Index, second: pd.Index) -> bool:
    """Tell whether the labels that two indexes of one length share come in different orders."""
    if len(first) != len(second) or first.equals(second):
        return False
    first = first.to_flat_index()
    second = second.to_flat_index()
    shared_first = first[first.isin(second)]
    shared_second = second[second.isin(first)]
    # After a split and a reset, row numbers overlap by chance, and name different rows.
    if len(shared_first) < len(first) and (_is_row_numbers(first) or _is_row_numbers(second)):
        return False
    if len(shared_first) != len(shared_second):
        return False
    return bool(shared_first.tolist() != shared_second.tolist())


def _is_row_numbers(index: pd.Index) -> bool:
    """Tell whether an index is unnamed and holds integers."""
    return index.name is None and index.dtype.kind in "iu"


def _mismatch_message(first: pd.DataFrame | pd.Series, second: pd.DataFrame | pd.Series) -> str:
    names = [quote(name) for name in first.index.names if name is not None]
    index = f"index {', '.join(names)}" if names else "index"
    return (
        f"The {_describe(first)} and the {_describe(second)} have the same {index} in different "
        "orders, and rows are paired by position. To pair them by the index, pass "
        "y.loc[X.index]. If the positions are right, pass y.set_axis(X.index)."
    )


def _describe(value: pd.DataFrame | pd.Series) -> str:
    """Return the words by which a message refers to a frame or a Series."""
    if isinstance(value, pd.DataFrame):
        return "frame"
    return "Series" if value.name is None else f"Series {quote(value.name)}"
