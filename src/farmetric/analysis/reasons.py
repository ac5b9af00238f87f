"""One row of an explanation, cut down to what the terminal, a plot and the report show."""

from dataclasses import dataclass

import numpy as np

from farmetric.analysis.explanation import Explanation
from farmetric.tables.cells import shown
from farmetric.wording import counted

# By ``decided_by``: why a row got a class that it is no nearer to.
UPSETS = {
    "class_weight": "it won because its class was given more weight",
    "class_size": "it won because the other class has few training rows",
    "tie": "the two are tied",
}


@dataclass(frozen=True)
class Reason:
    """A column with its cell, or without a ``value`` all the lesser columns together."""

    name: str
    value: str | None
    share: float


def reasons(explanation: Explanation, row: int, max_columns: int) -> list[Reason]:
    """The shares that are largest either way, and then the rest, so that they still add up.

    A rest of one column is shown by name.
    """
    shares = explanation.shares.iloc[row].to_numpy()
    order = np.argsort(-np.abs(shares), kind="stable")
    max_columns += len(shares) == max_columns + 1
    names, cells = explanation.shares.columns, explanation.values
    found = [
        Reason(str(names[i]), shown(cells.iat[row, i], "(missing)"), float(shares[i]))
        for i in sorted(order[:max_columns], key=lambda i: -shares[i])
    ]
    if len(rest := order[max_columns:]):
        found.append(Reason(counted(len(rest), "other column"), None, float(shares[rest].sum())))
    return found
